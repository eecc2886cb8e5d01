"""Reads each run's Monitor, for the meters on the canvas and for the Profile panel."""

from __future__ import annotations

import time
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.data import Chunk, Schema
from feedline.inspection.profiling.profile import Profile, Profiler, rows_in
from feedline.runtime.monitor import Monitor
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.requests import Token
from feedline_studio.preview.runner import Runner
from feedline_studio.preview.snapshot import Snapshot, Target

_CHANNEL = "profile"
_TICK_MS = 300
_MOST_READINGS = 240
_MOST_EARLIER_RUNS = 3


class RowCounter:
    """A chunk hook that notes the rows delivered over time, ever more coarsely. A pause stops its clock."""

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

    def __call__(self, chunk: Chunk, schema: Schema) -> None:
        self.rows += rows_in(chunk, schema)
        if (now := self.seconds) - self.readings[-1][0] >= self._interval:
            if len(self.readings) >= _MOST_READINGS:
                self.readings, self._interval = (
                    self.readings[::2],
                    max(2 * self._interval, now / _MOST_READINGS),
                )
            self.readings = [*self.readings, (now, self.rows)]


class ProfileFeed(QObject):
    """The window makes it, so that the canvas has its meters whether or not the panel was ever shown."""

    changed = Signal()

    def __init__(self, bridge: Bridge, runner: Runner) -> None:
        super().__init__(runner)
        self.profile: Profile | None = None
        self.row_counter = RowCounter()
        self.node = ""
        """What was run."""
        self.is_outdated = False
        """The pipeline has been edited since."""
        self.earlier_rates: list[float] = []
        """Rows per second of the runs of that node before this one, the oldest first."""
        self._bridge, self._runner, self._session = bridge, runner, bridge.session
        self._monitor: Monitor | None = None
        self._profiler: Profiler | None = None
        self._metered: set[str] = set()
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._read)
        runner.state_changed.connect(self._follow_run)
        bridge.changed.connect(self._follow_edit)
        self._session.was_reset.connect(self._forget)

    @classmethod
    def of(cls, bridge: Bridge, runner: Runner) -> ProfileFeed:
        return runner.findChild(cls) or cls(bridge, runner)

    def _follow_run(self, state: str) -> None:
        if self._runner.monitor is not self._monitor and self._runner.active:
            self._begin()
        self.row_counter.set_running(state == "running")
        if state == "running":
            self._timer.start()
        else:
            self._timer.stop()
        self._read()

    def _begin(self) -> None:
        node = self._session.output or self._session.current or ""
        last, rates = self.profile, self.earlier_rates
        self._forget()
        if node == self.node:
            rates += [last.rows_per_second] if last and last.rows else []
            self.earlier_rates = rates[-_MOST_EARLIER_RUNS:]
        self._monitor, self.node = self._runner.monitor, node
        self._runner.chunk_hooks.append(self.row_counter)
        target = self._bridge.target(self.node, None if self._session.output else self._session.current_port)
        # The run itself reports a pipeline that cannot be built.
        self._bridge.submit(
            _CHANNEL, lambda s, token: _profiler(s, token, target), self._take, on_error=lambda error: None
        )

    def _take(self, profiler: Profiler) -> None:
        self._profiler = profiler
        self._read()

    def _read(self) -> None:
        if self._profiler is not None and self._monitor is not None:
            self.profile = self._profiler.read(self._monitor, self.row_counter.rows, self.row_counter.seconds)
        self._show()

    def _follow_edit(self) -> None:
        if self._monitor is not None:
            self.is_outdated = True
            self._show()

    def _forget(self) -> None:
        self._bridge.cancel(_CHANNEL)
        if self.row_counter in self._runner.chunk_hooks:
            self._runner.chunk_hooks.remove(self.row_counter)
        self.profile = self._profiler = self._monitor = None
        self.row_counter, self.is_outdated, self.earlier_rates = RowCounter(), False, []
        self._show()

    def _show(self) -> None:
        """After a run its times stay on the canvas until the next edit. Its queues are gone."""
        active = self._runner.active
        nodes = self.profile.nodes if self.profile and (active or not self.is_outdated) else ()
        metered = {node.origin for node in nodes}
        for origin in self._metered - metered:
            self._session.update_status(origin, time_share=None, queue_fill=None)
        for node in nodes:
            fill = node.queue_fill if active else None
            self._session.update_status(node.origin, time_share=round(node.share, 2), queue_fill=fill)
        self._metered = metered
        self.changed.emit()


def _profiler(snapshot: Snapshot, token: Token, target: Target) -> Profiler:
    """The advice is for training, where functions run in processes only if the document says so."""
    pipeline = snapshot.pipeline(target, token)
    asked = snapshot.document.nodes[target.node].params.get("processes") is True
    return Profiler(replace(pipeline, options=pipeline.options.replace(processes=asked)))
