"""The worker threads."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.1
"""Longer than a task, since waking takes the GIL from a worker. A task that is stopped ends by itself."""


def usable_cpus() -> int:
    """The CPUs that this process may really use: its affinity, within its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    root = Path("/sys/fs/cgroup")
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((root / name).read_text() for name in names).split())
            if quota > 0:
                cpus = min(cpus, math.ceil(quota / period))
    return cpus


class Task(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._variables = copy_context()  # so that the work sees a stop, and can give notices
        self._pending = threading.Lock()
        self._pending.acquire()
        self._error: BaseException | None = None
        self.seconds = self.cpu_seconds = 0.0

    @property
    def done(self) -> bool:
        return not self._pending.locked()

    def cancel(self) -> None:
        self._work = None

    def run(self) -> None:
        work, self._work = self._work, None
        start, cpu_start = time.perf_counter(), time.thread_time()
        try:
            if work is not None:
                self._result = self._variables.run(work)
        except BaseException as error:
            self._error = error
        self.seconds, self.cpu_seconds = time.perf_counter() - start, time.thread_time() - cpu_start
        self._pending.release()

    def result(self, check_stop: Callable[[], None]) -> T:
        while not self._pending.acquire(timeout=_POLL_SECONDS):
            check_stop()
        if self._error is not None:
            raise self._error
        return self._result


class WorkerPool:
    """Threads start when needed. They are daemons, so a function that never returns cannot block exit."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.threads: list[threading.Thread] = []
        self._tasks: SimpleQueue[Task[object] | None] = SimpleQueue()

    def submit(self, task: Task[T]) -> None:
        self._tasks.put(task)  # type: ignore[arg-type]
        if len(self.threads) < self.size:
            thread = threading.Thread(
                target=self._serve, name=f"feedline-worker-{len(self.threads)}", daemon=True
            )
            thread.start()
            self.threads.append(thread)

    def close(self) -> None:
        self._tasks.put(None)

    def _serve(self) -> None:
        while (task := self._tasks.get()) is not None:
            task.run()
            del task  # or its result would live on while this thread waits
        self._tasks.put(None)
