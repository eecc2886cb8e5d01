"""Work that waits on storage: doing several at once, showing progress, stopping, and timing the wait."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import count
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 32
"""How many requests it takes to hide a bucket's latency."""
POLL_SECONDS = 0.05

CHECK_STOP: ContextVar[Callable[[], None]] = ContextVar("check_stop", default=lambda: None)
"""It raises once this thread's work is called off. Every wait calls it."""
PROGRESS: ContextVar[Callable[[str, int, int | None], None]] = ContextVar(
    "progress", default=lambda doing, done, total: None
)
"""It is told, from any thread, what is being done, for how many files so far, and out of how many."""
WAITED: ContextVar[Callable[[float], None] | None] = ContextVar("waited", default=None)
"""It is told the seconds of each wait for storage."""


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


def wait_for(event: threading.Event) -> None:
    if not event.is_set():
        with timed_wait():
            while not event.wait(POLL_SECONDS):
                CHECK_STOP.get()()


def at_once(work: Callable[[T], R], items: Sequence[T], doing: str = "", threads: int = AT_ONCE) -> list[R]:
    """`work` for each item, on several threads. The error of the first item that fails is raised.

    `doing`, such as "Reading footers", is shown with the progress.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    numbers, check_stop, abandoned = count(), CHECK_STOP.get(), threading.Event()

    def check() -> None:
        if abandoned.is_set():
            raise _Abandoned
        check_stop()

    def serve(done: threading.Event) -> None:
        WAITED.set(None)
        CHECK_STOP.set(check)
        while not errors and (number := next(numbers)) < len(items):
            try:
                check()
                results[number] = work(items[number])
                if doing:
                    PROGRESS.get()(doing, len(results), len(items))
            except BaseException as error:
                errors[number] = error
        done.set()

    events = [threading.Event() for _ in range(min(threads, len(items)))]
    try:
        for event in events:
            run = copy_context().run
            threading.Thread(target=run, args=(serve, event), name="feedline-storage", daemon=True).start()
        for event in events:
            wait_for(event)
    finally:
        abandoned.set()
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in range(len(items))]


class _Abandoned(BaseException):
    """Whoever wanted the result has left."""
