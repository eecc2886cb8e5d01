"""Writing an epoch of rows as a record or table file."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from feedline._wording import counted
from feedline.data.spec import is_batched
from feedline.runtime import probing
from feedline.runtime.skips import SkipLog
from feedline.runtime.tree import ExecutionTree
from feedline.service.job import Job
from feedline.service.request import FileRequest, Request, Target
from feedline.writing import earlier_shards, shard_paths, write_epoch

_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Count:
    done: int
    total: int | None
    batched: bool
    skipped: int = 0

    def __str__(self) -> str:
        return counted(self.done, "batch" if self.batched else "row")


@dataclass(frozen=True)
class Write(Request[Count]):
    """Through a tree of its own, so that a cancel also ends a Python node that never returns."""

    reports = Count
    target: Target
    path: Path | str
    shards: int

    def answer(self, job: Job) -> Count:
        pipeline = job.pipeline(self.target).without_device()
        skips, due = SkipLog(), 0.0
        count = Count(0, probing.size(pipeline), is_batched(pipeline.plan.schema))

        def report(done: int) -> None:
            nonlocal due
            job.check()
            if time.monotonic() >= due:
                job.report(replace(count, done=done))
                due = time.monotonic() + _REPORT_SECONDS

        tree = ExecutionTree(pipeline, start=self.target.epoch, processes=job.processes, skip_log=skips)
        with tree, job.calling(tree.close):
            rows = (chunk.row(k) for chunk in tree.chunks() for k in range(len(chunk)))
            done = write_epoch(pipeline, rows, self.path, shards=self.shards, progress=report)
        return replace(count, done=done, skipped=len(skips.rows()))


@dataclass(frozen=True)
class FirstReplaced(FileRequest[Path | str | None]):
    """A file that such a Write would replace or remove."""

    path: Path | str
    shards: int

    def perform(self) -> Path | str | None:
        taken = [file for file in shard_paths(self.path, self.shards) if file.exists()]
        with suppress(OSError):  # the folder may not be there yet
            taken += earlier_shards(self.path, self.shards)
        return next((str(file) if file.is_remote else Path(str(file)) for file in taken), None)
