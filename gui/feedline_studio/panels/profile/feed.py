"""Keeps each run's profile, for the meters on the canvas and for the Profile panel."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal

from feedline.inspection.profiling.profile import Profile
from feedline.service.requests.runs import RunNews
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

_MOST_EARLIER_RUNS = 3


class ProfileFeed(QObject):
    """The window makes it, so that the canvas has its meters whether or not the panel was ever shown."""

    changed = Signal()

    def __init__(self, bridge: Bridge, runner: Runner) -> None:
        super().__init__(runner)
        self.profile: Profile | None = None
        self.readings: Sequence[tuple[float, int]] = ()
        """Seconds, and the rows by then."""
        self.node = ""
        """What was run."""
        self.is_outdated = False
        """The pipeline has been edited since."""
        self.earlier_rates: list[float] = []
        """Rows per second of the runs of that node before this one, the oldest first."""
        self._bridge, self._runner, self._session = bridge, runner, bridge.session
        self._run = 0
        self._metered: set[str] = set()
        runner.reported.connect(self._take)
        runner.state_changed.connect(self._follow_run)
        bridge.changed.connect(self._follow_edit)
        self._session.was_reset.connect(self._forget)

    @classmethod
    def of(cls, bridge: Bridge, runner: Runner) -> ProfileFeed:
        return runner.findChild(cls) or cls(bridge, runner)

    def _follow_run(self) -> None:
        if self._runner.number != self._run and self._runner.active:
            self._begin()
        self._show()

    def _begin(self) -> None:
        node = self._session.output or self._session.current or ""
        last, rates = self.profile, self.earlier_rates
        self._forget()
        if node == self.node:
            rates += [last.rows_per_second] if last and last.rows else []
            self.earlier_rates = rates[-_MOST_EARLIER_RUNS:]
        self._run, self.node = self._runner.number, node

    def _take(self, news: RunNews) -> None:
        if news.profile is not None:
            self.profile, self.readings = news.profile, news.readings
            self._show()

    def _follow_edit(self) -> None:
        if self._run:
            self.is_outdated = True
            self._show()

    def _forget(self) -> None:
        self.profile, self.readings, self._run = None, (), 0
        self.is_outdated, self.earlier_rates = False, []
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
