"""One sample at every node on its way, and one sample under many draws."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from feedline.data import Chunk, Schema
from feedline.data.spec import is_batched
from feedline.inspection.preview.evaluator import Evaluator
from feedline.inspection.preview.lineage import Hop, lineage
from feedline.inspection.preview.sampling import Member, Probe, pad_values, values_of
from feedline.inspection.preview.spreading import Thinned
from feedline.inspection.views.rendering import Sample, members, render, values_text
from feedline.plan import Cache, DeviceQueue, Map, Node, Repeat, Source, Step, walk
from feedline.plan.row_maps import ManyToOne, OneToMany
from feedline.plan.selecting import Selection
from feedline.runtime.iteration import Iteration
from feedline.runtime.steps import apply_step

Drawn = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class TraceStep:
    name: str
    origin: str
    """The node's id in a document."""
    sample: Sample
    draws: Drawn = ()
    """The name of each random value, and the value in words."""


def trace(probe: Probe, member: Member) -> list[TraceStep]:
    """The sample after each op, from its source onward."""
    seen: list[TraceStep] = []
    with probe.evaluator() as evaluator:
        for hop in lineage(evaluator, probe.plan, probe.iteration, member.position, member.item):
            node = hop.node
            if isinstance(node, Map):
                for step, schema, row, draws in _through_steps(
                    evaluator, node, hop.iteration, hop.inputs[0].row
                ):
                    last = step.unfused()[-1]
                    seen.append(TraceStep(last.name, last.origin, _sample(row, schema, hop), draws))
            elif not hop.inputs:
                for source in (each for each in walk(node) if isinstance(each, Source)):
                    seen.append(TraceStep(source.kind, source.origin, _sample(hop.row, node.schema, hop)))
            elif not isinstance(node, Selection | Repeat | Thinned):
                seen.append(TraceStep(node.kind, node.origin, _sample(hop.row, node.schema, hop)))
    return _as_drawn(probe.pipeline.plan, seen)


def _as_drawn(plan: Node, seen: list[TraceStep]) -> list[TraceStep]:
    """Ops that only choose rows ran early or not at all. They go back in place, showing their input."""
    by_origin = {each.origin: each for each in seen}
    if "" in by_origin or len(by_origin) < len(seen):
        return seen
    ordered: list[TraceStep] = []
    latest: dict[int, TraceStep] = {}
    for node in walk(plan):
        found = [latest[id(child)] for child in node.inputs if id(child) in latest][:1]
        origins = [step.origin for step in node.steps] if isinstance(node, Map) else [node.origin]
        own = [by_origin[origin] for origin in origins if origin in by_origin]
        if not own and found and isinstance(node, Cache | DeviceQueue | Repeat | Selection):
            own = [replace(found[0], name=node.kind, origin=node.origin, draws=())]
        ordered += own
        if own or found:
            latest[id(node)] = (own or found)[-1]
    return ordered


def variations(probe: Probe, member: Member, count: int = 16) -> list[TraceStep]:
    """The sample as this epoch and the next ones transform it, up to where it joins a batch."""
    with probe.evaluator() as evaluator:
        hops = lineage(evaluator, probe.plan, probe.iteration, member.position, member.item)
        hops = [hop for hop in hops if not is_batched(hop.node.schema)] or hops
        return [_varied(evaluator, hops, later) for later in range(count if hops else 0)]


def _varied(evaluator: Evaluator, hops: Sequence[Hop], later: int) -> TraceStep:
    changed: dict[Hop, tuple[Chunk, Drawn]] = {}
    for hop in hops:
        node = hop.node
        if isinstance(node, Cache) or not hop.inputs:
            continue
        makes_rows = node.row_wise or isinstance(node.row_map, OneToMany | ManyToOne)
        may_vary = makes_rows and (node.is_random or not node.is_pure)
        if not may_vary and not any(each in changed for each in hop.inputs):
            continue
        given = [changed.get(each, (each.row, ())) for each in hop.inputs]
        rows, draws = [row for row, _ in given], tuple(pair for _, drawn in given for pair in drawn)
        iteration = replace(hop.iteration, epoch=hop.iteration.epoch + later)
        if isinstance(node, Map):
            steps = list(_through_steps(evaluator, node, iteration, rows[0]))
            rows, draws = [steps[-1][2]], (*draws, *(pair for step in steps for pair in step[3]))
        elif makes_rows:
            rows = [_made_again(evaluator, hop, iteration, rows) if later else hop.row]
            draws = (*draws, (node.kind, "draws anew")) if node.is_random else draws
        columns = {name: column for row in rows for name, column in row.columns.items()}
        row = hop.row.with_columns({n: columns.get(n, old) for n, old in hop.row.columns.items()})
        if not node.is_pure and not draws and not _are_equal(row, hop.row):
            draws = (("your function", "gives another result each time"),)
        changed[hop] = row, draws
    last = hops[-1]
    row, draws = changed.get(last, (last.row, ()))
    return TraceStep(f"Epoch {last.iteration.epoch + later}", "", _sample(row, last.node.schema, last), draws)


def _made_again(evaluator: Evaluator, hop: Hop, iteration: Iteration, rows: Sequence[Chunk]) -> Chunk:
    """What a node makes of these rows in place of the hop's. Of several, the one with the same number."""
    made = evaluator.applied(hop.node, iteration, rows)
    number = hop.row.cursors[0, -1] - 1 if isinstance(hop.node.row_map, OneToMany) else 0
    if not made:
        return hop.row
    whole = Chunk.concat(made)
    return whole.take(np.array([min(number, len(whole) - 1)]))


def _are_equal(a: Chunk, b: Chunk) -> bool:
    """Of single rows. NaN equals NaN, and cells that are no arrays count as equal."""
    pairs = zip(values_of(a).values(), values_of(b).values(), strict=True)
    return all(
        np.array_equal(x, y, equal_nan=x.dtype.kind == y.dtype.kind == "f")
        for x, y in pairs
        if isinstance(x, np.ndarray) and isinstance(y, np.ndarray)
    )


def _through_steps(
    evaluator: Evaluator, node: Map, iteration: Iteration, row: Chunk
) -> Iterator[tuple[Step, Schema, Chunk, Drawn]]:
    """Each step with the schema and the row after it, and what it drew."""
    for step, before, after in node.bound_steps:
        made = apply_step(step, before, row, evaluator.context, iteration)
        draws: Drawn = ()
        if step.transform.is_random and not made.failures(step.written):
            stream = getattr(step.transform, "stream", None) or 0
            dice = iteration.dice(evaluator.context.options.seed, stream, row.identities)
            drawn = step.transform.draw(
                dice, [row.columns[c] for c in step.columns], before.require(step.columns)
            )
            draws = tuple((name, _in_words(values[0])) for name, values in drawn.items())
        yield step, after, made, draws
        row = made


def _in_words(value: Any) -> str:
    if isinstance(value, np.random.Generator):
        return f"starts {value.random():.3f}"
    array = np.asarray(value)
    if array.dtype == np.uint64 and array.ndim == 0:
        return f"{int(array):016x}"[:8]
    return values_text(array.round(3) if array.dtype.kind == "f" else array)


def _sample(row: Chunk, schema: Schema, hop: Hop) -> Sample:
    parts = list(islice(members(values_of(row), schema), hop.item + 1))
    return render(parts[-1] if parts else {}, schema, pad_values(hop.node))
