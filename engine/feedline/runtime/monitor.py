"""Statistics of a run. Operators know nothing of them unless a Monitor is given."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from feedline.plan import Source

if TYPE_CHECKING:
    from feedline.data import Chunk


@dataclass
class NodeStats:
    name: str
    origin: str
    parallel: bool = False
    """Its time is spent on the worker threads, rather than the one that drives the tree."""
    seconds: float = 0.0
    rows: int = 0
    storage_seconds: float = 0.0
    """The part of `seconds` that went by in waiting for a disk or a server."""
    queue_fill: float | None = None
    """How much of the work that it may do ahead lies ready, from 0 to 1."""


class Monitor:
    """Time, rows and queue fill for each op as the user drew it. Any thread may take a `snapshot`."""

    def __init__(self) -> None:
        self.workers = 0
        self.output_fill = 0.0
        """How full the queue to the consumer is. Near 1, the pipeline is waiting for the consumer."""
        self.shares: dict[int, list[float]] = {}
        """For each fused step, by id, how its time is divided among its parts."""
        self._stats: dict[Hashable, NodeStats] = {}
        self._lock = threading.Lock()
        self._nested = threading.local()

    def snapshot(self) -> list[NodeStats]:
        with self._lock:
            return [replace(stats) for stats in self._stats.values()]

    def stats_for(self, op: object, name: str, origin: str) -> NodeStats:
        key = origin or id(op.reader if isinstance(op, Source) else op)  # a pass's copies share the reader
        with self._lock:
            return self._stats.setdefault(key, NodeStats(name, origin))

    def add(self, stats: NodeStats, seconds: float, rows: int) -> None:
        with self._lock:
            stats.seconds += seconds
            stats.rows += rows
            if waited := min(getattr(self._nested, "waited", 0.0), max(seconds, 0.0)):
                stats.storage_seconds += waited
                self._nested.waited -= waited

    def add_wait(self, seconds: float) -> None:
        """It counts for the op whose time this thread adds next."""
        self._nested.waited = getattr(self._nested, "waited", 0.0) + seconds

    @contextmanager
    def own_time(self, report: Callable[[float], None] = lambda seconds: None) -> Iterator[None]:
        """Report the time spent inside, less that of the blocks nested in it."""
        outer, self._nested.seconds = getattr(self._nested, "seconds", 0.0), 0.0
        start = time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - start
            report(spent - self._nested.seconds)
            self._nested.seconds = outer + spent

    def timed(self, chunks: Iterator[Chunk], stats: NodeStats, counted: bool = True) -> Iterator[Chunk]:
        while True:
            with self.own_time(lambda seconds: self.add(stats, seconds, 0)):
                chunk = next(chunks, None)
            if chunk is None:
                return
            self.add(stats, 0.0, len(chunk) * counted)
            yield chunk
