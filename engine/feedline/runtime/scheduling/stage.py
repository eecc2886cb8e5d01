"""Handing work to the pool and getting it back in order, sized by what it is measured to cost."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import TypeAlias

from feedline.data import Chunk
from feedline.runtime.context import Context
from feedline.runtime.monitor import NodeStats
from feedline.runtime.scheduling.pool import Task

Job: TypeAlias = Callable[[], Chunk]

_UNTUNED_ROWS = 16
_TASK_SECONDS = 0.02
"""Long enough to hide the cost of a task, and short enough to keep the end of a pass balanced."""
_TASK_BYTES = 2**23
"""Smaller chunks hand the GIL over more often. Larger ones leave holes in the heap, which keeps growing."""
_FEW_WORKERS, _MOST_GROWTH = 4, 4
"""Each task holds the GIL for a while whatever its size, so with more workers than this, tasks grow."""
_SLIGHT_DELAY, _LONG_DELAY = 1.4, 1.6
"""A task's time over its CPU time. Between these they grow too, to wait less often for a busy loop's GIL."""
_BUSY = 0.2
_FEW_BATCHES = 4
"""With so many in flight, one more adds too little memory to be worth smaller tasks."""
_INLINE_SECONDS = 0.0001
"""Work quicker than this costs less than waking a thread."""


def _once(held: list[Chunk]) -> Iterator[Chunk]:
    """It keeps no hold on the chunk, whose memory is reused once nothing refers to it."""
    yield held.pop()


class TooLarge(Exception):
    """A job of so many rows passed its budget. `parts` are jobs for the same rows, sized when taken."""

    def __init__(self, rows: int, parts: Iterable[Job]) -> None:
        super().__init__()
        self.rows, self.parts = rows, parts


class Stage:
    """One operator's use of the pool. It lasts across passes, so what it has learned is kept."""

    def __init__(self, context: Context, stats: Sequence[NodeStats] = (), may_block: bool = False) -> None:
        self.rows = 1
        """How many rows the next job should have."""
        self.reuses_memory = False
        """Its results lie in the arena and leave no holes, so its jobs may be larger."""
        workers = context.pool.size
        self.most_job_bytes = max(2 * _TASK_BYTES, context.memory // (4 * workers))
        """For each step of a job."""
        self._most_rows = float("inf")
        self._context = context
        self._stats = stats
        self._may_block = may_block
        self._growth = self._least_growth = min(max(workers / _FEW_WORKERS, 1), _MOST_GROWTH)
        self._delay = 1.0
        self._window = self._most_tasks = workers + max(min(workers, _FEW_WORKERS), workers // 2)
        self._seconds_per_row = float("inf")
        self._inline = False

    def ordered(self, jobs: Iterable[Job | Chunk]) -> Iterator[Chunk]:
        """The jobs' results in order. An error from `jobs` itself comes after the results before it.

        A chunk among the jobs is a result that is ready.
        """
        pending: deque[Task[Chunk]] = deque()
        jobs, error = iter(jobs), None
        try:
            while True:
                self._context.check_stop()
                try:
                    job = next(jobs)
                except StopIteration:
                    break
                except Exception as raised:
                    error = raised
                    break
                pending.append(self._start(job))
                del job
                while pending and (len(pending) >= self._window or pending[0].done):
                    yield from self._finish(pending)
            while pending:
                yield from self._finish(pending)
        finally:
            for unwanted in pending:
                unwanted.cancel()
        if error is not None:
            raise error

    def rows_within(self, batch: int) -> int:
        """Rows for a job, such that those in flight stop short of a whole batch that they would open."""
        flight = self.rows * self._window
        if self.rows >= batch or not batch <= flight < _FEW_BATCHES * batch:
            return self.rows
        return max((flight - flight % batch - 1) // self._window, 1)

    def _start(self, job: Job | Chunk) -> Task[Chunk]:
        task = Task((lambda: job) if isinstance(job, Chunk) else job)
        if self._inline or isinstance(job, Chunk):
            task.run()
        else:
            self._context.pool.submit(task)
        return task

    def _finish(self, pending: deque[Task[Chunk]]) -> Iterable[Chunk]:
        context = self._context
        for stats in self._stats:
            stats.queue_fill = sum(task.done for task in pending) / self._window
        task = pending.popleft()
        try:
            with nullcontext() if context.monitor is None else context.monitor.own_time():
                chunk = task.result(context.check_stop)
        except TooLarge as job:
            self.rows = self._most_rows = max(job.rows // 8, 1)
            return self.ordered(job.parts)
        if len(chunk):
            if not self._may_block:
                self._delay += (min(task.seconds / max(task.cpu_seconds, 1e-6), 3) - self._delay) / 8
                held_up = min((self._delay - _SLIGHT_DELAY) / (_LONG_DELAY - _SLIGHT_DELAY), 1)
                is_busy = context.consumer_load > _BUSY  # or else other programs have the CPUs
                self._growth = max(self._least_growth, _MOST_GROWTH * held_up * is_busy)
            # Waiting for the GIL or a CPU is no reason for smaller jobs, which would only wait more often.
            self._learn(
                chunk,
                task.seconds if self._may_block else max(task.cpu_seconds, task.seconds / 8 / self._growth),
            )
        return _once([chunk])

    def _learn(self, chunk: Chunk, seconds: float) -> None:
        context, rows = self._context, len(chunk)
        if not context.tuned:
            self.rows = min(2 * self.rows, _UNTUNED_ROWS)
            return
        latest = seconds / rows
        self._seconds_per_row = min(latest, (self._seconds_per_row + latest) / 2)
        row_bytes = max(chunk.slice(0, 4).nbytes / min(rows, 4), 1)
        share = context.memory / 4
        most_bytes = min(
            _TASK_BYTES * (2 * self._growth if self.reuses_memory else 1), share / self._most_tasks
        )
        wanted = min(_TASK_SECONDS * self._growth / max(self._seconds_per_row, 1e-9), most_bytes / row_bytes)
        self._most_rows *= 1.05
        self.rows = max(1, int(min(wanted, max(self.rows, 16 * rows), self._most_rows)))
        self._window = max(2, min(self._most_tasks, int(share / (self.rows * row_bytes))))
        self._inline = not self._may_block and seconds < _INLINE_SECONDS
