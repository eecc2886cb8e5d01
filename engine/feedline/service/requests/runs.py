"""One epoch of an Output, with its progress, profile, statistics and latest samples."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice

from feedline.data import Chunk, Schema
from feedline.data.spec import is_batched
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancelled
from feedline.inspection.preview.sampling import pad_values, values_of
from feedline.inspection.profiling.profile import Profile, Profiler, rows_in
from feedline.inspection.views.rendering import members, render
from feedline.notices import Notice
from feedline.plan import ENDLESS
from feedline.runtime import probing
from feedline.runtime.monitor import Monitor
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree
from feedline.service.job import Job
from feedline.service.request import Request, Target
from feedline.service.requests.statistics import RunTap, Summary
from feedline.service.tiles import PAGE, Tile

__all__ = ["Run", "RunNews", "SkippedRow"]

_TICK_SECONDS = 0.1
_TICKS_A_PROFILE = 3
_SAMPLE_SECONDS = 0.4
_MOST_READINGS = 240


@dataclass(frozen=True)
class RunNews:
    rows: int = 0
    """Rows or batches so far."""
    total: int | None = None
    samples: int = 0
    """Each row of a batch counts."""
    seconds: float = 0.0
    """Without the pauses."""
    skipped: tuple[SkippedRow, ...] = ()
    """Since the last news."""
    notices: tuple[Notice, ...] = ()
    profile: Profile | None = None
    """This and the rest come only now and then."""
    readings: tuple[tuple[float, int], ...] = ()
    summary: Summary | None = None


@dataclass(frozen=True)
class Run(Request[None]):
    """All but `target` can be steered. The last report has the final figures, even if the run fails."""

    reports = RunNews | tuple[list[Tile], str]
    target: Target
    paused: bool = False
    sample_side: int = 0
    """The size of the latest rows' thumbnails, or 0 for none."""
    counting: bool = False
    """Gather statistics of the rows."""

    def answer(self, job: Job) -> None:
        _Running(job).run()


class RowCounter:
    """Notes the rows delivered over time, ever more coarsely. A pause stops its clock."""

    def __init__(self) -> None:
        self.rows = 0
        self.readings = [(0.0, 0)]
        """Seconds, and the rows by then."""
        self._interval = 0.01
        self._clock: tuple[float, float | None] = 0.0, None

    @property
    def seconds(self) -> float:
        before, since = self._clock
        return before if since is None else before + time.monotonic() - since

    def set_running(self, running: bool) -> None:
        self._clock = self.seconds, time.monotonic() if running else None

    def add(self, chunk: Chunk, schema: Schema) -> None:
        self.rows += rows_in(chunk, schema)
        if (now := self.seconds) - self.readings[-1][0] >= self._interval:
            if len(self.readings) >= _MOST_READINGS:
                self.readings, self._interval = (
                    self.readings[::2],
                    max(2 * self._interval, now / _MOST_READINGS),
                )
            self.readings = [*self.readings, (now, self.rows)]


class _Running:
    def __init__(self, job: Job) -> None:
        self._job, self._counter = job, RowCounter()
        self._unpaused, self._ended = threading.Event(), threading.Event()
        self._steering = threading.Lock()
        job.on_steer = self._steer
        self._steer()
        pipeline = job.pipeline(self._asked.target)
        self._pipeline = pipeline.over(pipeline.without_device().plan)
        size = probing.size(self._pipeline)
        self._rows, self._total = 0, None if size == ENDLESS else size
        self._monitor, self._skips, self._skips_sent = Monitor(), SkipLog(), 0
        self._profiler: Profiler | None = None
        self._tap: RunTap | None = None
        self._summary_sent: Summary | None = None

    @property
    def _asked(self) -> Run:
        assert isinstance(self._job.request, Run)
        return self._job.request

    def _steer(self) -> None:
        with self._steering:
            paused = self._asked.paused
            self._counter.set_running(not paused and not self._ended.is_set())
            (self._unpaused.clear if paused else self._unpaused.set)()

    def run(self) -> None:
        """A second thread reports, since this one may wait long for a row."""
        reporter = threading.Thread(target=self._keep_reporting, name="feedline-run", daemon=True)
        reporter.start()
        try:
            self._stream()
            self._total = self._rows
        finally:
            self._ended.set()
            self._steer()
            reporter.join()
            if self._tap is not None and not self._job.cancelled:
                self._tap.sum_up()
            self._report(with_profile=True)

    def _stream(self) -> None:
        job, plan, due = self._job, self._pipeline.plan, 0.0
        tree = ExecutionTree(
            self._pipeline,
            start=self._asked.target.epoch,
            monitor=self._monitor,
            processes=job.processes,
            skip_log=self._skips,
        )
        with tree, job.calling(tree.close):
            for chunk in tree.chunks():
                while not self._unpaused.wait(0.02):
                    job.check()
                asked = self._asked
                self._counter.add(chunk, plan.schema)
                if asked.counting and self._tap is None:
                    self._tap = RunTap(plan)
                if self._tap is not None:
                    self._tap.add(chunk, asked.counting)
                if asked.sample_side and time.monotonic() >= due:
                    job.report(self._latest(chunk, asked))
                    due = time.monotonic() + _SAMPLE_SECONDS
                self._rows += len(chunk)

    def _keep_reporting(self) -> None:
        # The advice is for training, where functions run in processes only if the document says so.
        asked = self._job.document.nodes[self._asked.target.node].params.get("processes") is True
        pipeline = replace(self._pipeline, options=self._pipeline.options.replace(processes=asked))
        with suppress(FeedlineError):  # the run itself reports it
            self._profiler = Profiler(pipeline)
        with suppress(Cancelled):
            for tick in count():
                before = self._counter.seconds
                if self._ended.wait(_TICK_SECONDS):
                    return
                if self._counter.seconds != before:
                    self._report(with_profile=tick % _TICKS_A_PROFILE == 0 or self._asked.paused)

    def _report(self, with_profile: bool) -> None:
        samples, seconds = self._counter.rows, self._counter.seconds
        skipped = tuple(self._skips.rows()[self._skips_sent :])
        self._skips_sent += len(skipped)
        notices = tuple(self._skips.notices.found.copy().values())
        news = RunNews(self._rows, self._total, samples, seconds, skipped, notices)
        if with_profile and self._profiler is not None:
            profile = self._profiler.read(self._monitor, samples, seconds)
            news = replace(news, profile=profile, readings=tuple(self._counter.readings))
        if self._tap is not None and (summary := self._tap.latest) is not self._summary_sent:
            news, self._summary_sent = replace(news, summary=summary), summary
        self._job.report(news)

    def _latest(self, chunk: Chunk, asked: Run) -> tuple[list[Tile], str]:
        plan = self._pipeline.plan
        schema, pads, batched = plan.schema, pad_values(plan), is_batched(plan.schema)
        rows = (values_of(chunk.slice(row, row + 1)) for row in range(1 if batched else len(chunk)))
        shown = islice((member for row in rows for member in members(row, schema)), PAGE)
        tiles = [
            Tile.of(render(each, schema, pads), asked.sample_side, str(k))
            for k, each in enumerate(shown, 0 if batched else self._rows)
        ]
        return tiles, f"Epoch {asked.target.epoch}, {'batch' if batched else 'from row'} {self._rows:,}"
