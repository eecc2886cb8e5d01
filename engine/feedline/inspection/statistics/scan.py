"""Reading a pipeline's rows into Statistics: a sample from all over its sources, or every row."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from feedline.data import Chunk
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.evaluator import without_members
from feedline.inspection.preview.sampling import Probe, pad_values
from feedline.inspection.preview.spreading import KEPT_ROWS, Thinned
from feedline.inspection.reading import SourceOf
from feedline.inspection.statistics.augmentation import boxes_before_augmentation
from feedline.inspection.statistics.summaries import Statistics
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS, Cache, Mix, Node, Repeat, Shuffle, walk
from feedline.plan.batching import Padding
from feedline.plan.node import rewrite
from feedline.roles import role_of
from feedline.runtime.skips import SkipLog
from feedline.runtime.tree import ExecutionTree

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

Coverage = Literal["spread", "first", "all"]
Report = Callable[[Statistics, Coverage], object]

_PIECE_SECONDS = 0.15
_PIECE_BYTES = 2**25
_CACHE_BYTES = 96 * 2**20
"""Enough to hold on to the rows that were thinned out of a stream."""


@dataclass(frozen=True)
class Cap:
    """A sample ends at whichever comes first."""

    rows: int = 20_000
    bytes: int = 2**30
    seconds: float = 10.0


@dataclass(frozen=True)
class Scan:
    """Bad rows are counted and left out. `report` is called after each chunk."""

    pipeline: Pipeline
    cancel: Cancel
    epoch: int = 0
    processes: ProcessPool | None = None
    report: Report = lambda statistics, coverage: None
    observe: Callable[[Chunk, SourceOf], object] = lambda chunk, source_of: None
    """It gets the rows of a pass in order."""

    def sample(self, cap: Cap) -> tuple[Statistics, Coverage]:
        nodes = list(walk(self.pipeline.plan))
        # How much is padding depends on which rows share a batch, so an unshuffled order must be kept.
        if any(isinstance(n, Padding) for n in nodes) and not any(isinstance(n, Shuffle) for n in nodes):
            return self.in_order(cap)
        probe = self._probe(spread=True)
        statistics = self._started(probe.plan, cap)
        if not self._fill(statistics, _pieces(probe, statistics), cap, "spread"):
            return statistics, "spread"
        if not any(isinstance(node, Thinned | Mix) for node in walk(probe.plan)):
            return statistics, "all"
        if statistics.rows < KEPT_ROWS:  # only a second reading can tell whether that was all of them
            whole = replace(self, report=lambda *_: None).in_order(replace(cap, rows=KEPT_ROWS))
            if whole[1] == "all":
                return whole
        return statistics, "spread"

    def in_order(self, cap: Cap | None = None) -> tuple[Statistics, Coverage]:
        """One pass over the rows."""
        probe = self._probe(spread=False)
        plan = one_pass(probe.plan)
        statistics = self._started(plan, cap)
        chunks = self._streamed(Pipeline(plan, probe.pipeline.options), statistics)
        return statistics, "all" if self._fill(statistics, chunks, cap, "first") else "first"

    def _started(self, plan: Node, cap: Cap | None) -> Statistics:
        """Empty, but for what the boxes were before any augmentation."""
        statistics = Statistics(plan.schema, pad_values(plan))
        if (earlier := boxes_before_augmentation(self.pipeline.plan)) is not None:
            scan = Scan(self.pipeline.over(earlier), self.cancel, self.epoch, self.processes)
            before, _ = (
                scan.in_order() if cap is None else scan.sample(replace(cap, seconds=cap.seconds / 10))
            )
            boxes = next(each for each in statistics.columns.values() if role_of(each.spec).drops_objects)
            (boxes.before,) = before.columns.values()
        return statistics

    def _probe(self, spread: bool) -> Probe:
        options = self.pipeline.options.replace(on_error="skip", max_skipped=None)
        pipeline = replace(self.pipeline, plan=_with_lengths(self.pipeline.plan), options=options)
        cache = ResultCache(_CACHE_BYTES)
        return Probe(
            pipeline, self.epoch, spread=spread, cache=cache, processes=self.processes, cancel=self.cancel
        )

    def _streamed(self, pipeline: Pipeline, statistics: Statistics) -> Generator[Chunk, None, None]:
        log = SkipLog()
        statistics.follow(log.notices)
        tree = ExecutionTree(
            pipeline, start=self.epoch, keep_failures=True, processes=self.processes, skip_log=log
        )
        try:
            with tree, self.cancel.calling(tree.close):
                for chunk in tree.chunks():
                    for piece in pieces_of(chunk):
                        self.observe(piece, tree.context.source_of)
                        yield piece
        finally:
            statistics.bad_rows += len(log.rows())

    def _fill(
        self,
        statistics: Statistics,
        chunks: Generator[Chunk, None, None],
        cap: Cap | None,
        coverage: Coverage,
    ) -> bool:
        """Whether the rows ended before the cap."""
        start = math.inf
        with closing(chunks):
            for chunk in chunks:
                start = min(start, time.monotonic())
                for piece in pieces_of(chunk):
                    self.cancel.check()
                    statistics.add(piece)
                    self.report(statistics, coverage)
                    if cap is not None and (
                        statistics.rows + statistics.bad_rows >= cap.rows
                        or statistics.bytes >= cap.bytes
                        or time.monotonic() - start > cap.seconds
                    ):
                        return False
        return True


def one_pass(plan: Node) -> Node:
    """The plan without its caches, and with an endless repeat counted once."""

    def once(node: Node) -> Node:
        is_loop = plan.size == ENDLESS and isinstance(node, Repeat) and node.count == ENDLESS
        return node.input if is_loop or isinstance(node, Cache) else node

    return rewrite(plan, once)


def pieces_of(chunk: Chunk) -> list[Chunk]:
    """Slices that are quick to add, even where each row is a file to decode."""
    rows = max(1, min(2048, 2**19 * len(chunk) // max(chunk.nbytes, 1)))
    return [chunk.slice(start, start + rows) for start in range(0, len(chunk), rows)]


def _pieces(probe: Probe, statistics: Statistics) -> Generator[Chunk, None, None]:
    """Runs of rows sized by time, which also bounds what is held of the rows upstream."""
    size = least = 1 if probe.is_batched else 8
    position, quickest = 0, math.inf
    with probe.evaluator() as evaluator:
        statistics.follow(evaluator.context.skip_log.notices)
        try:
            while True:
                start = time.monotonic()
                chunks = evaluator.rows(probe.plan, probe.iteration, position, position + size)
                if not chunks:
                    return
                position += sum(map(len, chunks))
                spent = max(time.monotonic() - start, 1e-4)
                quickest = min(quickest, spent)  # what any run costs, however few its rows
                size = max(least, min(4 * size, int(size * max(_PIECE_SECONDS, 3 * quickest) / spent)))
                size = min(size, max(least, _PIECE_BYTES // max(chunks[0].slice(0, 1).nbytes, 1)))
                yield without_members(Chunk.concat(chunks))
        finally:
            statistics.bad_rows += len(evaluator.context.skip_log.rows())


def _with_lengths(plan: Node) -> Node:
    """A last padding is asked for the true lengths, since a row may end in the pad value itself."""
    if isinstance(plan, Padding) and not any(
        f"{name}_length" in plan.input.schema for name in plan.input.schema
    ):
        return plan.replace(lengths=True)
    return plan
