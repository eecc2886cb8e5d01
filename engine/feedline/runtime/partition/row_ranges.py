"""Cutting an epoch into consecutive ranges of rows, each of which a process can make without the others."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TypeAlias

from feedline.data import Row
from feedline.errors import DataError, PlanError
from feedline.passes.pipeline import Pipeline
from feedline.plan import (
    ENDLESS,
    Cache,
    Map,
    Node,
    Repeat,
    Source,
    StreamReader,
    walk,
)
from feedline.plan.batching import Batching
from feedline.plan.node import chain, rewrite
from feedline.plan.row_maps import Groups, Kept, OneToMany, Repeated, RowMap, Span
from feedline.plan.source import Reading
from feedline.plan.windows import FixedWindow, LastRepetition, Window
from feedline.runtime import probing
from feedline.runtime.blocks.building import Indexes, adopt, indexes_of
from feedline.runtime.partition.ranks import ahead_of_windows, divisible, split_tail
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree

_FEWEST_ROWS = 16
"""In a job that counts. A pass with only bad rows is an error, which a tiny one could be by chance."""


@dataclass(frozen=True)
class Piece:
    """A range of an epoch's rows: those of these pipelines, one after another."""

    pipelines: Sequence[Pipeline]
    epoch: int
    size: int
    indexes: Indexes = ()

    def rows(self) -> Iterator[Row]:
        adopt(self.indexes)
        given = 0
        for pipeline in self.pipelines:
            with ExecutionTree(pipeline, 1, self.epoch) as tree:
                for chunk in tree.chunks():
                    given += len(chunk)
                    yield from map(chunk.row, range(len(chunk)))
        if given != self.size:
            raise DataError(
                f"a part of the pipeline gave {given} rows where {self.size} were counted. Check that every "
                "machine sees the same files, that functions are deterministic and that no batch fails."
            )


@dataclass(frozen=True)
class Count:
    """A job that counts a pipeline's rows: all of them, or only the good ones."""

    pipeline: Pipeline
    epoch: int
    only_good: bool
    indexes: Indexes = ()

    def run(self) -> tuple[int, list[SkippedRow]]:
        adopt(self.indexes)
        rows, log = 0, SkipLog()
        with ExecutionTree(self.pipeline, 1, self.epoch, keep_failures=True, skip_log=log) as tree:
            for chunk in tree.chunks():
                failures = chunk.failures().values() if self.only_good else ()
                rows += len(chunk) - len(failures)
                for failure in failures:
                    log.add(failure)
        return rows, log.rows()


RunCounts: TypeAlias = Callable[[list[Count]], list[tuple[int, list[SkippedRow]]]]


class RowRanges:
    """Where a filter or a bad row decides which row lands where, up to `parts` jobs first count what is left.

    Positions are "good" where they leave out bad rows, as a batch and the output do. All else counts them.
    """

    def __init__(self, pipeline: Pipeline, epoch: int, run_counts: RunCounts, parts: int) -> None:
        self._pipeline = _splittable(pipeline, epoch)
        self._epoch, self._run_counts, self._parts = epoch, run_counts, parts
        self._indexes = indexes_of(self._pipeline.plan)
        self._skips = pipeline.options.on_error == "skip"
        self._tables: dict[tuple[int, bool], tuple[list[int], list[int]]] = {}
        self._sizes: dict[int, int] = {}
        self._skipped: dict[SkippedRow, None] = {}
        self.size = self._size(self._pipeline.plan, self._skips)
        self.skipped = list(self._skipped)
        budget = pipeline.options.max_skipped
        if self.skipped and (not self.size if budget is None else len(self.skipped) > budget):
            last = self.skipped[-1]
            remark = "Nothing is left after skipping" if budget is None else f"max_skipped is {budget}"
            reason = f"{last.reason} ({len(self.skipped)} rows are bad. {remark}.)"
            raise DataError(reason, node=last.node, origin=last.origin, place=last.place)

    def piece(self, start: int, stop: int) -> Piece:
        stop = min(stop, self.size)
        plans = self._cut(self._pipeline.plan, start, stop, self._skips, several=True) if start < stop else []
        return Piece(
            [self._checked(plan) for plan in plans], self._epoch, max(stop - start, 0), self._indexes
        )

    def _size(self, node: Node, good: bool) -> int:
        node, good = self._deciding(node, good)
        if good or _is_per_row(node.row_map):
            return self._table(node, good)[1][-1]
        if (rows := node.row_map).input_range(0, 0) is not None:
            ends_here = node.input.size == ENDLESS != node.size
            given = ENDLESS if ends_here else self._size(node.input, self._skips and rows.has_members)
            return rows.size(given) or 0
        if isinstance(node, Repeat) and node.count != -1 and self._repeats_batches(node):
            return node.count * self._size(node.input, False)
        if id(node) not in self._sizes:
            self._sizes[id(node)] = self._whole_size(node)
        return self._sizes[id(node)]

    def _whole_size(self, node: Node) -> int:
        """Of a node that can only be cut from outside."""
        size = probing.size(self._pipeline.over(node), index_all=True)
        if size == ENDLESS:
            raise _refusal(node, "its rows never end. Give it a count, or put a take right after it")
        self._checked(Window().over(node))
        if size is None:
            untransformed, _ = split_tail(self._pipeline.over(node).optimized())
            job = Count(Pipeline(untransformed, self._pipeline.options, ()), self._epoch, only_good=False)
            (size,) = self._counted([job])
        return size

    def _cut(self, node: Node, start: int, stop: int, good: bool, several: bool = False) -> list[Node]:
        """Plans that give these rows of a node, one after another. It is a single one unless `several`."""
        deciding, good = self._deciding(node, good)
        if deciding is not node:
            above = split_tail(node)[1]
            return [chain(plan, above) for plan in self._cut(deciding, start, stop, good, several)]
        if good or _is_per_row(node.row_map):
            edges, counts = self._table(node, good)
            first, last = bisect_right(counts, start) - 1, min(bisect_left(counts, stop), len(edges) - 1)
            first = min(first, last)
            plan = self._segment(node, edges[first], edges[last])
            return [FixedWindow(start - counts[first], stop - counts[first], good).over(plan)]
        if isinstance(rows := node.row_map, Span):
            return self._cut(node.input, *rows.input_range(start, stop), False, several)
        if isinstance(rows, Groups):
            plan = node.over(*self._cut(node.input, *rows.input_range(start, stop), self._skips))
            spare = start % rows.rows_out
            return [
                plan if rows.rows_out == 1 else FixedWindow(spare, spare + stop - start, False).over(plan)
            ]
        if several and self._repeats_batches(node):
            each = self._size(node.input, False)
            return [
                LastRepetition(number + 1).over(plan)
                for number in range(start // each, -(-stop // each))
                for plan in self._cut(
                    node.input, max(start - number * each, 0), min(stop - number * each, each), False, True
                )
            ]
        return [Window(start, stop).over(node)]

    def _deciding(self, node: Node, good: bool) -> tuple[Node, bool]:
        """The last node that decides where rows land, and whether bad rows can still come out of it."""
        below, _ = split_tail(node)
        ahead, _ = split_tail(node, lambda rows: isinstance(rows, Span | Repeated))
        if good and not isinstance(ahead, Batching):
            return node, True
        return below, False

    def _repeats_batches(self, node: Node) -> bool:
        """Whether it is a repeat that no pass can move ahead of the work, with repetitions of one length."""
        if not isinstance(node, Repeat) or self._skips:
            return False
        size, ahead = probing.size(self._pipeline.over(node.input)), list(walk(node.input))
        by_position = all(not each.changes_count or each.row_map.by_position for each in ahead)
        is_even = by_position if size is None else size != ENDLESS
        return is_even and any(each.row_map.has_members for each in ahead)

    def _table(self, node: Node, good: bool) -> tuple[list[int], list[int]]:
        """Positions ahead of the last filters, and how many rows come out of the node before each."""
        if (id(node), good) not in self._tables:
            rows = self._size(split_tail(node, _is_per_row)[0], False)
            parts = max(min(self._parts, rows // _FEWEST_ROWS), 1)
            edges = [rows * part // parts for part in range(parts + 1)]
            jobs = [
                Count(self._checked(self._segment(node, *ends)), self._epoch, good)
                for ends in pairwise(edges)
            ]
            self._tables[id(node), good] = edges, list(accumulate(self._counted(jobs), initial=0))
        return self._tables[id(node), good]

    def _segment(self, node: Node, start: int, stop: int) -> Node:
        below, above = split_tail(node, _is_per_row)
        return chain(self._cut(below, start, stop, False)[0], above)

    def _counted(self, jobs: list[Count]) -> list[int]:
        results = self._run_counts([replace(job, indexes=self._indexes) for job in jobs])
        self._skipped.update((row, None) for _, skipped in results for row in skipped)
        return [rows for rows, _ in results]

    def _checked(self, plan: Node) -> Pipeline:
        pipeline = self._pipeline.over(plan)
        ahead = ahead_of_windows(pipeline)
        for node in ahead:
            steps = node.steps if isinstance(node, Map) else ()
            if node.row_map.has_members or not all(isinstance(step.transform, Reading) for step in steps):
                raise _refusal(
                    next(each for each in reversed(ahead) if not each.row_wise),
                    f"where it puts a row depends on all rows before, so every task would repeat the work "
                    f"of {steps[-1].name if steps else node.kind}. Move it ahead of that, or leave it to the "
                    "pipeline that reads the result",
                )
        return pipeline


def _is_per_row(rows: RowMap) -> bool:
    """Whether each input row alone decides how many rows come of it."""
    return isinstance(rows, Kept | OneToMany)


def _splittable(pipeline: Pipeline, epoch: int) -> Pipeline:
    """Without the caches that change no draw: no task would read one twice."""
    pipeline = divisible(pipeline)
    repeats = any(isinstance(node, Repeat) for node in walk(pipeline.plan))

    def simplified(node: Node) -> Node:
        if isinstance(node, Source) and node.kind == "generator" and isinstance(node.reader, StreamReader):
            raise _refusal(node, "tasks cannot share a Python generator. Write its rows to a file first")
        if isinstance(node, Cache) and not ((epoch or repeats) and any(n.is_random for n in walk(node))):
            return node.input
        return node

    return pipeline.over(rewrite(pipeline.plan, simplified))


def _refusal(node: Node, reason: str) -> PlanError:
    return PlanError(f"the pipeline cannot be split here: {reason}.", node=node.kind, origin=node.origin)
