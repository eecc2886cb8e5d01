"""Run, Pause and Stop: one epoch of the selected Output, streamed in the background."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from PySide6.QtCore import QObject, Signal

from feedline.errors import FeedlineError
from feedline.service.request import EngineError, Snapshot, Target
from feedline.service.requests.runs import Run, RunNews, SkippedRow
from feedline.service.tiles import Tile
from feedline_studio.preview.bridge import RUN_CHANNEL, Bridge
from feedline_studio.preview.cells import Cell

State: TypeAlias = Literal["idle", "running", "paused"]
_RATE_SECONDS = 2.0


class Runner(QObject):
    """A run goes on with the document as it was at the start, whatever is edited meanwhile."""

    state_changed = Signal(str)
    progress = Signal(object, object, float, int)
    """Rows or batches so far, their total or None, single rows per second, and the epoch."""
    reported = Signal(object)
    """Each RunNews."""
    sampled = Signal(object, str)
    """Cells of the latest rows, and their title."""
    failed = Signal(object)
    """The FeedlineError that ended the run."""
    finished = Signal()
    """The epoch came to its end."""
    skipped_changed = Signal()

    def __init__(self, bridge: Bridge, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self.state: State = "idle"
        self.number = 0
        """Of the latest run, counted from 1."""
        self.request = Run(Target(""))
        """Of the latest run, as it was last steered."""
        self.skipped: list[SkippedRow] = []
        self._news: deque[RunNews] = deque()
        bridge.session.was_reset.connect(self._forget)

    @property
    def active(self) -> bool:
        return self.state != "idle"

    def steer(self, **changes: Any) -> None:
        """Set fields of the Run request, for this run and the next."""
        if (request := replace(self.request, **changes)) != self.request:
            self.request = request
            self._bridge.steer(RUN_CHANNEL, request)

    def start(self) -> None:
        """Run the selected Output, or without one the current node. It resumes a paused run."""
        session = self._bridge.session
        if self.active:
            self.resume()
            return
        if (node := session.output or session.current) is None:
            self.failed.emit(FeedlineError("There is nothing to run. Add a source and wire it to an Output."))
            return
        snapshot = self._bridge.snapshot
        target = self._bridge.target(node, None if session.output else session.current_port)
        self.number, self._news = self.number + 1, deque([RunNews()])
        self.steer(target=target, paused=False)
        self._set_skipped([])
        self._set_state("running")
        self._bridge.submit(
            RUN_CHANNEL,
            self.request,
            self._finish,
            lambda news: self._take(snapshot, news),
            lambda error: self._fail(snapshot, target, error),
            snapshot,
        )

    def pause(self) -> None:
        """The engine rests once its queues are full."""
        if self.state == "running":
            self.steer(paused=True)
            self._set_state("paused")

    def resume(self) -> None:
        if self.state == "paused":
            self.steer(paused=False)
            self._set_state("running")

    def stop(self) -> None:
        """End the run, and any preview that is under way."""
        self._bridge.stop()
        self._end()

    def _end(self) -> None:
        """The rate is now that of the whole run."""
        self._bridge.cancel(RUN_CHANNEL)
        if self.active:
            self._show_progress(since=RunNews())
        self._set_state("idle")

    def _forget(self) -> None:
        self._end()
        self._set_skipped([])

    def _finish(self, _: None) -> None:
        self._end()
        self.finished.emit()

    def _fail(self, snapshot: Snapshot, target: Target, error: EngineError) -> None:
        self._end()
        self._bridge.report_error(snapshot, target, error)
        self.failed.emit(error)

    def _take(self, snapshot: Snapshot, news: RunNews | tuple[list[Tile], str]) -> None:
        if not isinstance(news, RunNews):
            self.sampled.emit(list(map(Cell.of, news[0])), news[1])
            return
        while len(self._news) > 1 and news.seconds - self._news[1].seconds > _RATE_SECONDS:
            self._news.popleft()
        self._news.append(news)
        self._show_progress(since=self._news[0])
        if news.skipped:
            self._set_skipped([*self.skipped, *news.skipped])
        self._bridge.report_notices(snapshot, news.notices)
        self.reported.emit(news)

    def _show_progress(self, since: RunNews) -> None:
        now = self._news[-1]
        rate = (now.samples - since.samples) / max(now.seconds - since.seconds, 1e-3)
        self.progress.emit(now.rows, now.total, rate, self.request.target.epoch)

    def _set_skipped(self, rows: list[SkippedRow]) -> None:
        if len(rows) != len(self.skipped):
            self.skipped = rows
            self.skipped_changed.emit()

    def _set_state(self, state: State) -> None:
        if state != self.state:
            self.state = state
            self.state_changed.emit(state)
