"""The plan before and after each pass, as lines marked with what happened to them, and what it gains."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from feedline.inspection.profiling.measure import Measurement, measure
from feedline.ops import Transform
from feedline.passes.explain import Line, lines
from feedline.passes.order import ORDER, default_passes, switched
from feedline.passes.pipeline import Pipeline, Stage
from feedline.plan import Map, Node, walk
from feedline.service.job import Job
from feedline.service.request import Request, Target

Mark = Literal["", "fused", "moved", "removed", "injected", "changed"]
Key = tuple[str, bool, int]
"""An op as drawn, whether it is a step, and which of its appearances in the tree."""

_STREAM = re.compile(r"(, )?\bstream=\d+")
_MAP = "map"


@dataclass(frozen=True)
class Marked:
    line: Line
    mark: Mark = ""


@dataclass(frozen=True)
class Change:
    kind: str
    summary: str
    sentence: str
    modified: bool
    approximate: bool
    before: list[Marked]
    after: list[Marked]
    is_on: bool
    is_optional: bool
    """False for a pass that always runs."""


@dataclass(frozen=True)
class ListPasses(Request[list[Change]]):
    """Each pass in order, and then what each of ours that is off would do."""

    target: Target

    def answer(self, job: Job) -> list[Change]:
        return changes(job.pipeline(self.target))


@dataclass(frozen=True)
class MeasurePass(Request[Measurement]):
    """Reports the share of the time that has gone by."""

    reports = float
    target: Target
    row: int
    """In the reply to ListPasses."""
    seconds: float

    def answer(self, job: Job) -> Measurement:
        rivals = list(_stages(job.pipeline(self.target)))[self.row][2]
        assert rivals is not None
        return measure(*rivals, job, self.seconds, job.processes, job.report)


def changes(pipeline: Pipeline) -> list[Change]:
    return [_change(*each) for each in _stages(pipeline)]


def _stages(pipeline: Pipeline) -> Iterator[tuple[Stage, bool, tuple[Pipeline, Pipeline] | None]]:
    """Each with whether it is on, and the pipeline with that pass and without it."""
    chosen = default_passes() if pipeline.passes is None else pipeline.passes
    for position, stage in enumerate(pipeline.stages(-1), -1):
        without = replace(pipeline, passes=(*chosen[:position], *chosen[position + 1 :]))
        yield stage, True, (pipeline, without) if 0 <= position < len(chosen) else None
    for kind in ORDER:
        if all(each.kind != kind for each in chosen):
            tried = replace(pipeline, passes=switched(chosen, [kind], ()))
            yield next(each for each in tried.stages() if each.applied.kind == kind), False, (tried, pipeline)


def _change(stage: Stage, is_on: bool, rivals: tuple[Pipeline, Pipeline] | None) -> Change:
    applied, (plan, modified, note) = stage.applied, stage.result
    sentence = (note or "Changed the plan.") if modified else f"No change here. {applied.summary()}"
    before, after = compared(stage.before, plan)
    return Change(
        applied.kind,
        applied.summary(),
        sentence,
        modified,
        applied.approximate,
        before,
        after,
        is_on,
        bool(rivals),
    )


@dataclass(frozen=True)
class _Entry:
    line: Line
    keys: tuple[Key, ...]
    group: int
    """The number of the map that a step is in."""
    later: frozenset[str]
    """The ops that its rows go on to."""


def compared(before: Node, after: Node) -> tuple[list[Marked], list[Marked]]:
    old, new = _entries(before), _entries(after)
    was = {key: entry for entry in old for key in entry.keys}
    groups: dict[int, set[int]] = {}
    for entry in new:
        groups.setdefault(entry.group, set()).update(was[key].group for key in entry.keys if key in was)
    known = {key[0] for key in was}
    old_steps, new_steps = _transforms(before), _transforms(after)
    marks: dict[Key, Mark] = {}
    for entry in new:
        earlier = [was[key] for key in entry.keys if key in was]
        mark: Mark = ""
        if not earlier:
            mark = "injected"
        elif entry.line.is_step and (len(groups[entry.group]) > 1 or _is_fusion(earlier[0].line, entry.line)):
            mark = "fused"
        elif (entry.later - earlier[0].later - {key[0] for key in entry.keys}) & known:
            mark = "moved"
        elif entry.line.text != earlier[0].line.text or (
            entry.line.is_step and old_steps.get(entry.line.origins) != new_steps.get(entry.line.origins)
        ):
            mark = "changed"
        marks.update(dict.fromkeys(entry.keys, mark))

    def marked(entries: list[_Entry]) -> list[Marked]:
        return [Marked(e.line, marks.get(e.keys[0], "removed") if e.keys else "") for e in entries]

    return _with_maps(marked(old), marked(new))


def _transforms(plan: Node) -> dict[tuple[str, ...], Transform]:
    """Those of fused steps, whose lines name only their parts."""
    steps = (step for node in walk(plan) if isinstance(node, Map) for step in node.steps if step.parts)
    return {tuple(part.origin for part in step.unfused()): step.transform for step in steps}


def _is_fusion(old: Line, new: Line) -> bool:
    return len(new.origins) > len(old.origins) or old.text.partition("(")[0] != new.text.partition("(")[0]


def _entries(plan: Node) -> list[_Entry]:
    entries: list[_Entry] = []
    seen: Counter[tuple[str, bool]] = Counter()
    above: list[frozenset[str]] = [frozenset()]
    group = 0
    for line in lines(plan):
        line = replace(line, text=_STREAM.sub("", line.text).replace("(, ", "("))
        names = () if _is_map(line) else line.origins or (line.text.partition("(")[0],)
        if not line.is_step:
            group, above = group + 1, [*above[: line.depth + 1], above[line.depth]]
        seen.update((name, line.is_step) for name in names)
        keys = tuple((name, line.is_step, seen[name, line.is_step]) for name in names)
        entries.append(_Entry(line, keys, group, above[line.depth]))
        above[-1] |= frozenset(names)
    return entries


def _is_map(line: Line) -> bool:
    return not line.is_step and line.text.partition(" ")[0] == _MAP


def _with_maps(old: list[Marked], new: list[Marked]) -> tuple[list[Marked], list[Marked]]:
    """A map is known by its first step. One with a single step and nothing more to say shares its line."""
    titles = {
        old[k + 1].line.origins: each.line.text for k, each in enumerate(old[:-1]) if _is_map(each.line)
    }
    for k, each in enumerate(new[:-1]):
        if _is_map(each.line) and titles.get(new[k + 1].line.origins, each.line.text) != each.line.text:
            new[k] = replace(each, mark="changed")
    return _folded(old), _folded(new)


def _folded(marked: list[Marked]) -> list[Marked]:
    result: list[Marked] = []
    for k, each in enumerate(marked):
        is_last = k + 1 == len(marked) or not marked[k + 1].line.is_step
        if each.line.is_step and is_last and result[-1].line.text == _MAP and not result[-1].line.is_step:
            result[-1] = replace(
                each, line=replace(each.line, text=f"{_MAP}: {each.line.text}", is_step=False)
            )
        else:
            result.append(each)
    return result
