"""Work that waits on storage: doing several at once, showing progress, stopping, and timing the wait."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import count
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from feedline.storage.remote.local_copy import LocalCopy

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 32
"""How many requests it takes to hide a bucket's latency."""
POLL_SECONDS = 0.05
THREAD_NAME = "feedline-storage"

STOP_WANTED: ContextVar[Callable[[], bool]] = ContextVar("stop_wanted", default=bool)
"""Set by a thread whose work can be cancelled, for code that it calls which cannot be handed the means."""
PROGRESS: ContextVar[Callable[[str, int, int | None], None]] = ContextVar(
    "progress", default=lambda doing, done, total: None
)
"""It is told, from any thread, what is being done, for how many files so far, and out of how many."""
WAITED: ContextVar[Callable[[float], None] | None] = ContextVar("waited", default=None)
"""It is told the seconds of each wait for storage."""
READ_AHEAD: ContextVar[int] = ContextVar("read_ahead", default=0)
"""The least that a request asks for, in bytes. Whoever means to read files through raises it."""
LOCAL_COPY: ContextVar[LocalCopy | None] = ContextVar("local_copy", default=None)


class Stopped(BaseException):
    """The work was called off. It is no Exception, so that it passes the handlers of row errors."""


def check_stop() -> None:
    if STOP_WANTED.get()():
        raise Stopped


@contextmanager
def using(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def timed_wait() -> Iterator[None]:
    """The block's time on the CPU does not count."""
    if (report := WAITED.get()) is None:
        yield
        return
    start = time.perf_counter() - time.thread_time()
    try:
        with using(WAITED, None):
            yield
    finally:
        report(max(time.perf_counter() - time.thread_time() - start, 0.0))


def at_once(work: Callable[[T], R], items: Sequence[T], doing: str = "", threads: int = AT_ONCE) -> list[R]:
    """`work` for each item, on several threads. The error of the first item that fails is raised.

    `doing`, such as "Reading footers", is shown with the progress.
    """
    if len(items) < 2 and not (items and doing and STOP_WANTED.get() is not bool):
        return [work(item) for item in items]
    return _on_threads(work, items, doing, threads)


def stoppably(work: Callable[[], R]) -> R:
    """Where this thread may be told to stop, another makes the call, which may hang."""
    if STOP_WANTED.get() is bool or threading.current_thread().name == THREAD_NAME:
        with timed_wait():
            return work()
    return _on_threads(lambda call: call(), [work], "", 1)[0]


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    with timed_wait():
        while (left := end - time.monotonic()) > 0:
            check_stop()
            time.sleep(min(left, POLL_SECONDS))


def _on_threads(work: Callable[[T], R], items: Sequence[T], doing: str, threads: int) -> list[R]:
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    numbers, stop_wanted, abandoned = count(), STOP_WANTED.get(), threading.Event()

    def serve(done: threading.Event) -> None:
        WAITED.set(None)
        STOP_WANTED.set(lambda: abandoned.is_set() or stop_wanted())
        while not errors and (number := next(numbers)) < len(items):
            try:
                check_stop()
                results[number] = work(items[number])
            except BaseException as error:
                errors[number] = error
        done.set()

    events = [threading.Event() for _ in range(min(threads, len(items)))]
    try:
        for event in events:
            run = copy_context().run
            threading.Thread(target=run, args=(serve, event), name=THREAD_NAME, daemon=True).start()
        for event in events:
            with timed_wait():
                while not event.wait(POLL_SECONDS):
                    check_stop()
                    if doing:  # also while the first of them takes long
                        PROGRESS.get()(doing, len(results), len(items))
    finally:
        abandoned.set()
    if errors:
        raise errors[min(errors)]
    if doing:
        PROGRESS.get()(doing, len(items), len(items))
    return [results[number] for number in range(len(items))]
