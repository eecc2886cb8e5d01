"""Reading rows for the rules, within bounds of time and memory."""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from feedline.data import Array, Chunk, Failure
from feedline.data.columns import cells
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel, Cancelled
from feedline.inspection.preview.cache import ResultCache, content_keys
from feedline.inspection.preview.evaluator import without_members
from feedline.inspection.preview.sampling import Probe
from feedline.notices import COLLECTING, Notices
from feedline.passes.order import pass_named
from feedline.passes.pipeline import Pipeline
from feedline.plan import Cache, DeviceQueue, IndexedReader, Map, Node, Project, Source, walk
from feedline.plan.node import rewrite
from feedline.plan.options import Options
from feedline.runtime.context import Stopped
from feedline.runtime.skips import SkipLog
from feedline.runtime.tree import ExecutionTree

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

T = TypeVar("T")
SECONDS = 8.0
"""For one measurement. The bounds on rows and bytes usually come first, so results do not vary with speed."""
SCANNED_ROWS = 200_000
SAMPLED_ROWS = 50_000
SAMPLED_BYTES = 2**29
_PIECE_BYTES = 2**24


@dataclass(frozen=True)
class Labels:
    values: Array
    complete: bool
    """Whether they are those of a whole pass."""


class RowReader:
    """A measurement that fails or runs out of time gives what it has so far. Only a cancel is raised."""

    def __init__(
        self, options: Options, cancel: Cancel, cache: ResultCache, processes: ProcessPool | None
    ) -> None:
        self.options = options.replace(on_error="skip", max_skipped=2**62, purpose="train", memory_mb=64)
        self._cancel, self._cache, self._processes = cancel, cache, processes

    def remembered(self, name: object, node: Node, measure: Callable[[], T], nbytes: int = 0) -> T:
        """A measurement, made once for plans of the same content."""
        self._cancel.check()
        key = "check", name, content_keys(node)[id(node)], self.options.seed
        if (kept := self._cache.get(key)) is None:
            self._cache.put(key, kept := (measure(),), nbytes)
        return cast(T, kept[0])

    @contextmanager
    def in_time(self) -> Iterator[Cancel]:
        """Ends the block quietly when its time is up, if the block heeds the Cancel that it is given."""
        limit = Cancel()
        timer = threading.Timer(SECONDS, limit.cancel)
        timer.name, timer.daemon = "feedline-check", True
        with self._cancel.calling(limit.cancel):
            timer.start()
            try:
                with suppress(Cancelled, Stopped):
                    yield limit
            finally:
                timer.cancel()
                timer.join()

    def scan(self, node: Node, take: Callable[[Chunk], object], rows: int = SCANNED_ROWS) -> bool:
        """Hand over the first rows in their own order. Returns whether they were all."""
        with suppress(FeedlineError), self.in_time() as limit:
            tree = ExecutionTree(self._pipeline(node), keep_failures=True, processes=self._processes)
            with tree, limit.calling(tree.close):
                for chunk in tree.chunks():
                    take(chunk.slice(0, rows))
                    if (rows := rows - len(chunk)) < 0:
                        return False
            return True
        return False

    def sample(
        self,
        node: Node,
        take: Callable[[Chunk, Callable[[int], str]], object],
        rows: int = SAMPLED_ROWS,
        nbytes: int = SAMPLED_BYTES,
        log: Callable[[SkipLog], object] = lambda log: None,
    ) -> FeedlineError | None:
        """Hand over rows from all over the sources, with a way to get each one's place.

        `log` gets the record, still empty, of the rows that are dropped on the way and of the notices.
        Returns the error that ended the reading, if one did.
        """
        try:
            with self.in_time() as limit:
                # Rows are kept for this measurement only, or they would push the previews out of the cache.
                probe = Probe(self._pipeline(node), spread=True, processes=self._processes, cancel=limit)
                with probe.evaluator() as evaluator:
                    log(evaluator.context.skip_log)
                    start, size, place = 0, 4, evaluator.context.place
                    while start < rows and nbytes > 0:
                        chunks = evaluator.rows(probe.plan, probe.iteration, start, min(start + size, rows))
                        for chunk in map(without_members, chunks):
                            take(chunk, lambda row, tags=chunk.tags: place(tags[row]))  # type: ignore[misc]
                        count, held = sum(map(len, chunks)), sum(chunk.nbytes for chunk in chunks)
                        if count < size:
                            break
                        start, nbytes = start + count, nbytes - held
                        size = max(min(size * 4, _PIECE_BYTES * count // held), 2)
        except FeedlineError as error:
            return error
        return None

    def count(self, node: Node) -> int | None:
        """Its size, by a scan if need be. None if the scan does not reach the end."""
        if node.size is not None:
            return node.size
        plan, lengths = only(node, next(iter(node.schema))), []
        return self.remembered(
            "count", plan, lambda: sum(lengths) if self.scan(plan, lambda c: lengths.append(len(c))) else None
        )

    def labels(self, node: Node, column: str) -> Labels:
        """The labels of the first rows, in order."""

        def measure() -> Labels:
            found: list[Any] = []
            complete = self.scan(only(node, column), lambda chunk: found.extend(_labels(chunk, column)))
            return Labels(_as_classes(found), complete)

        return self.remembered(("labels", column), node, measure, 8 * SCANNED_ROWS)

    def spread_labels(self, node: Node, column: str) -> Array:
        """All labels if a scan reaches them, or else some from all over the sources."""
        first = self.labels(node, column)
        if first.complete or not has_random_access(node):
            return first.values

        def measure() -> Array:
            found: list[Any] = []
            self.sample(only(node, column), lambda chunk, _: found.extend(_labels(chunk, column)))
            return _as_classes(found)

        return self.remembered(("spread labels", column), node, measure, 8 * SAMPLED_ROWS)

    def _pipeline(self, node: Node) -> Pipeline:
        return Pipeline(rewrite(node, _for_sampling), self.options)


def only(node: Node, *columns: str) -> Node:
    """With the other columns left unread, and their transforms left out."""
    plan = Project(columns).over(node)
    return Pipeline(rewrite(plan, _for_sampling), passes=(pass_named("prune_columns"),)).optimized()


def has_random_access(node: Node) -> bool:
    return all(isinstance(each.reader, IndexedReader) for each in walk(node) if isinstance(each, Source))


def _for_sampling(node: Node) -> Node:
    """No cache is filled, and functions are called only for the rows and columns that are wanted."""
    if isinstance(node, Cache | DeviceQueue):
        return node.input
    return node.as_pure() if isinstance(node, Map) else node


def _labels(chunk: Chunk, name: str) -> list[Any]:
    column = chunk.columns[name]
    if not isinstance(column, list):
        return list(column.ravel().tolist())
    good = (each for each in cells(column) if not isinstance(each, Failure))
    return [label for each in good if isinstance(each, np.ndarray) for label in each.ravel().tolist()]


def _as_classes(labels: list[Any]) -> Array:
    """Empty if they are measurements rather than classes."""
    distinct = set(labels)
    are_text = {isinstance(each, str | bytes) for each in distinct}
    if len(are_text) > 1 or any(isinstance(each, float) and not each.is_integer() for each in distinct):
        return np.empty(0)
    return np.array(labels, object if True in are_text else None)


def are_classes(distinct: int, rows: int) -> bool:
    """Values that are mostly unique are ids."""
    return 1 < distinct <= rows // 2


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Whatever users' functions draw meanwhile, their next run draws as if there had been no check.

    Their notices become findings, so they give no warning either.
    """
    collecting = COLLECTING.set(Notices())
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        COLLECTING.reset(collecting)
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch is not None:
            torch.set_rng_state(states[2])
