"""The shares that the inputs of a mix really get: of its rows, and of their tokens."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline._wording import counted
from feedline.data import TensorSpec
from feedline.inspection.cancel import Cancel
from feedline.inspection.statistics.cards import Card
from feedline.inspection.statistics.scan import Cap
from feedline.ops import Draws, Transform, param
from feedline.passes.pipeline import Pipeline
from feedline.plan import Map, Mix, Node, Project, Source, Step, walk
from feedline.plan.control import without_caches
from feedline.plan.streams import settle_streams
from feedline.roles import role_of
from feedline.runtime.scheduling.processes import ProcessPool
from feedline.runtime.tree import ExecutionTree


class _Count(Transform, internal=True):
    """Gives the number of the input that a row is from, and the size of one of its cells."""

    number: int = param()

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        return [TensorSpec(np.dtype(np.int64), (2,))]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Any]:
        return [np.array([self.number, getattr(values[0], "size", 0)], np.int64)]


def mix_cards(
    pipeline: Pipeline, epoch: int, cap: Cap | None, cancel: Cancel, processes: ProcessPool | None = None
) -> Iterator[Card]:
    """For each mix that leads to its output, from the rows that the mix gives first."""
    for mix in (node for node in walk(settle_streams(pipeline.plan)) if isinstance(node, Mix)):
        roles = {name: role_of(spec) for name, spec in mix.schema.items()}
        column = min(roles, key=lambda name: (not roles[name].is_tokens, not roles[name].is_label))
        inputs = (
            Map([Step(_Count(number), (column,))]).over(Project([column]).over(each))
            for number, each in enumerate(mix.inputs)
        )
        plan = without_caches(mix.over(*inputs))
        options = pipeline.options.replace(on_error="skip", max_skipped=None)
        tree = ExecutionTree(Pipeline(plan, options), start=epoch, processes=processes)
        with tree, cancel.calling(tree.close):
            rows, tokens, is_all = _counted(tree, column, len(mix.inputs), cap or _cap_for(mix))
        cancel.check()
        scope = ("all " if is_all else "the first ") + counted(int(rows.sum()), "row")
        asked = " : ".join(f"{weight / sum(mix.shares):.0%}" for weight in mix.shares)
        yield _card(mix, "real shares of rows", f"weights {asked} · {scope}", rows)
        if roles[column].is_tokens:
            yield _card(
                mix, "real shares of tokens", f"{counted(int(tokens.sum()), 'token')} in {scope}", tokens
            )


def _cap_for(mix: Mix) -> Cap | None:
    return Cap() if mix.size is not None and mix.size < 0 else None


def _counted(tree: ExecutionTree, column: str, inputs: int, cap: Cap | None) -> tuple[Any, Any, bool]:
    rows, tokens, start = np.zeros(inputs), np.zeros(inputs), time.monotonic()
    for chunk in tree.chunks():
        numbers, sizes = np.array(chunk.columns[column]).reshape(-1, 2).T
        rows += np.bincount(numbers, minlength=inputs)
        tokens += np.bincount(numbers, sizes, inputs)
        if cap is not None and (rows.sum() > cap.rows or time.monotonic() - start > cap.seconds / 2):
            return rows, tokens, False
    return rows, tokens, True


def _card(mix: Mix, topic: str, caption: str, counts: Any) -> Card:
    names = (f"{number} {_name(each)}" for number, each in enumerate(mix.inputs, 1))
    bars = tuple(zip(names, counts.tolist(), strict=True))
    return Card(mix.origin or "mix", topic, caption, bars=bars, total=float(counts.sum()))


def _name(node: Node) -> str:
    source = next(each for each in walk(node) if isinstance(each, Source))
    given = source.arguments()
    path = given.get("path") or given.get("paths")
    path = path[0] if isinstance(path, list | tuple) else path
    return PurePath(str(path)).name if path else source.origin or source.kind
