"""Reading ahead on threads that mostly wait, a bounded number of bytes for each open file."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextvars import copy_context
from typing import NamedTuple, Self

from feedline.notices import RUNNING_NODE
from feedline.plan import Source
from feedline.plan.blocks import RowRun
from feedline.runtime.scheduling.pool import Task, WorkerPool
from feedline.storage.waiting import POLL_SECONDS, READ_AHEAD, STOP_WANTED, THREAD_NAME, WAITED

_JOIN_SECONDS = 0.3


class Item(NamedTuple):
    run: RowRun
    first: int = 0
    """The source row at which the run starts, where that is known ahead."""
    wanted: range = range(0)
    may_pause: bool = True
    """False where little is left of an open file, which is better read and closed."""


class Readers:
    """The threads of one pass over a source."""

    def __init__(self, source: Source, threads: int, check_stop: Callable[[], None]) -> None:
        self.pool, self.check_stop = WorkerPool(threads), check_stop
        self.node = source.kind, source.origin
        self.open: set[Feed] = set()
        self.is_closed = False
        self.waited = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.is_closed = True
        for feed in list(self.open):
            feed.close()
        self.pool.close()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self.pool.threads if threading.current_thread() not in self.pool.threads else ():
            thread.join(max(deadline - time.monotonic(), 0))


class Feed:
    """A generator's items, made ahead until they hold `quota` bytes. An error comes in its turn."""

    def __init__(self, readers: Readers, items: Generator[Item, None, None], request: int = 0) -> None:
        self.quota = 0
        """With none, `take` does the reading itself."""
        self._readers, self._items, self._request = readers, items, request
        self._ready: deque[Item] = deque()
        self._held, self._waited = 0, 0.0
        self._error: BaseException | None = None
        self._is_running = self._has_ended = False
        self._changed = threading.Condition()
        readers.open.add(self)

    def wake(self) -> None:
        with self._changed:
            if not (self._is_running or self._has_ended) and self._held < self.quota:
                self._is_running = True
                self._readers.pool.submit(Task(self._fill_aside))

    def take(self) -> Item | None:
        with self._changed:
            self.wake()
            is_idle = not (self._ready or self._is_running or self._has_ended)
            self._is_running |= is_idle
        if is_idle:
            start = time.perf_counter() - time.thread_time()
            copy_context().run(self._fill)
            self._report(time.perf_counter() - time.thread_time() - start)
        with self._changed:
            if not (self._ready or self._has_ended):
                start, self._waited = time.perf_counter(), 0.0
                while not (self._ready or self._has_ended):
                    self._readers.check_stop()
                    self._changed.wait(POLL_SECONDS)
                self._report(time.perf_counter() - start)
            if not self._ready:
                self._readers.open.discard(self)
                if self._error is not None:
                    raise self._error
                return None
            item = self._ready.popleft()
            self._held -= item.run.nbytes
        self.wake()
        return item

    def close(self) -> None:
        with self._changed:
            self._has_ended = True
            self._ready.clear()
            self._readers.open.discard(self)
            if not self._is_running:
                self._items.close()

    def _report(self, seconds: float) -> None:
        """The reading also takes time on the CPU, which is no wait for storage."""
        self._readers.waited += seconds
        if report := WAITED.get():
            report(max(min(seconds, self._waited), 0.0))
        self._waited = 0.0

    def _add_wait(self, seconds: float) -> None:
        self._waited += seconds

    def _fill_aside(self) -> None:
        threading.current_thread().name = THREAD_NAME  # nobody waits for it, so it may make calls that hang
        self._fill()

    def _fill(self) -> None:
        readers, stop_wanted = self._readers, STOP_WANTED.get()
        STOP_WANTED.set(lambda: readers.is_closed or stop_wanted())
        WAITED.set(WAITED.get() and self._add_wait)
        RUNNING_NODE.set(readers.node)
        READ_AHEAD.set(self._request)
        while True:
            item = None
            try:
                item = None if self._has_ended else next(self._items, None)
            except BaseException as error:
                self._error = error
            with self._changed:
                self._changed.notify()
                if item is None or self._has_ended:
                    self._has_ended, self._is_running = True, False
                    self._items.close()
                    return
                self._ready.append(item)
                self._held += item.run.nbytes
                if self._held >= self.quota and item.may_pause:
                    self._is_running = False
                    return
