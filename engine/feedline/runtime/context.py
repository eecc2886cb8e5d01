"""What the operators of one execution tree share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from feedline.data import Array
from feedline.data.chunk import SOURCE
from feedline.notices import Notice
from feedline.ops.stopping import Stopped as Stopped
from feedline.plan import Source
from feedline.plan.options import Options
from feedline.runtime.monitor import Monitor
from feedline.runtime.scheduling.arena import Arena
from feedline.runtime.scheduling.pool import WorkerPool, usable_cpus
from feedline.runtime.skips import SkipLog
from feedline.storage.waiting import PROGRESS

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool


def source_notice(source: Source) -> Notice | None:
    """All that a source has to say of what it passed over."""
    said = " ".join(getattr(source.reader, "notices", ()))
    return Notice(said, source.kind, source.origin) if said else None


class Context:
    def __init__(
        self,
        options: Options,
        *,
        tuned: bool = False,
        monitor: Monitor | None = None,
        processes: ProcessPool | None = None,
        skip_log: SkipLog | None = None,
    ) -> None:
        self.options = options
        self.tuned = tuned
        self.consumer_load = 0.0
        """The share of recent time that the loop which takes the rows has spent on a CPU."""
        self.monitor = monitor
        self.skip_log = skip_log or SkipLog()
        self.pool = WorkerPool(options.workers or usable_cpus())
        self.arena = Arena()
        self.sources: list[Source] = []
        self.files_read: dict[str, str] | None = None
        """Once a cache asks for it: the version of each file that transforms have opened."""
        self.stopped = False
        self.progress = PROGRESS.get()
        """That of the thread which made the tree."""
        self._asides: list[Context] = []
        self._processes = processes
        self._owns_processes = processes is None

    @property
    def memory(self) -> int:
        return (self.options.memory_mb or min(max(512, 128 * self.pool.size), 4096)) << 20

    @property
    def processes(self) -> ProcessPool:
        if self._processes is None:
            from feedline.runtime.scheduling.processes import ProcessPool

            self._processes = ProcessPool()
        return self._processes

    def check_stop(self) -> None:
        if self.stopped:
            raise Stopped

    def stop(self) -> None:
        self.stopped = True
        self.pool.close()
        for other in list(self._asides):
            other.stop()
        if self._processes is not None:
            if self._owns_processes:
                self._processes.close()
            else:
                self._processes.interrupt(self)

    @contextmanager
    def aside(self, options: Options) -> Iterator[Context]:
        """A context for a side run on this tree's threads, which stops with it and is not recorded."""
        other = Context(options, tuned=True, processes=self.processes)
        other.pool = self.pool
        self._asides.append(other)
        try:
            self.check_stop()
            yield other
        finally:
            self._asides.remove(other)

    def add_source(self, source: Source) -> int:
        self.sources.append(source)
        if notice := source_notice(source):
            self.skip_log.notices.add(notice.message, notice)
        return len(self.sources) - 1

    def source_of(self, number: int) -> Source | None:
        """The source that has this number in rows' tags."""
        return self.sources[number] if 0 <= number < len(self.sources) else None

    def place(self, tags: Array) -> str:
        """The file and row, or for zipped rows each of them, that one row's tags stand for."""
        pairs = tags[SOURCE:].reshape(-1, 2).tolist()
        places = (source.reader.locate(i) for s, i in pairs if (source := self.source_of(s)))
        return " + ".join(dict.fromkeys(places))
