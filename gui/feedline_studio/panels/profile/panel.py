"""Where a run's time goes, and what to try."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from feedline.inspection.profiling.advice import Advice
from feedline.inspection.profiling.remedies import AddCache, Remedy
from feedline_studio import plain, theme
from feedline_studio.editing.naming import node_caption
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import ReportPanel
from feedline_studio.panels.profile.feed import ProfileFeed
from feedline_studio.panels.profile.table import CostTable
from feedline_studio.panels.profile.throughput import Throughput
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

_SHORT_RUN_SECONDS = 0.5
_INVITATION = "Run the pipeline to see where its time goes, and what to try."


class ProfilePanel(ReportPanel):
    title = "Profile"

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.feed = ProfileFeed.of(bridge, runner)
        self.remedies: dict[QPushButton, Remedy] = {}
        self._advice: tuple[Advice, ...] | None = None

        self.run_button = plain.button("Run and profile", theme.icon("play", "ok"))
        self.bar.addWidget(self.run_button)

        self.table, self.throughput = CostTable(), Throughput()
        self.verdict = plain.label(role="strong", wrap=True, selectable=True)
        self._tries = QScrollArea(widgetResizable=True)
        self._tries.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        words = QVBoxLayout()
        words.setContentsMargins(0, 4, 4, 0)
        words.setSpacing(4)
        words.addWidget(self.verdict)
        words.addWidget(self._tries, 1)
        body = QHBoxLayout(self.body)
        body.setContentsMargins(4, 0, 0, 0)
        body.setSpacing(10)
        body.addWidget(self.table, 42)
        body.addWidget(self.throughput, 21)
        body.addLayout(words, 37)

        self.run_button.clicked.connect(runner.start)
        self.table.itemClicked.connect(self._reveal)
        self.feed.changed.connect(self.invalidate)
        session.document_changed.connect(self._enable_remedies)

    def refresh(self) -> None:
        profile, feed, active = self.feed.profile, self.feed, self.runner.active
        self.enable(self.run_button, not active)
        self.table.show_profile(profile, self.bridge.snapshot.title)
        if profile is None or not profile.nodes:
            self.show_hint("Waiting for the first rows…" if active else _INVITATION)
            self.heading.clear()
            self.remark.clear()
            return
        self.show_body()
        node = self.session.document.nodes.get(feed.node)
        self.heading.setText(node_caption(node) if node else "")
        parts = [profile.totals, profile.kernels]
        if feed.earlier_rates:
            parts.append(f"earlier runs: {', '.join(f'{rate:,.0f}' for rate in feed.earlier_rates)} rows/s")
        if feed.is_outdated:
            parts.append("from before the last change")
        elif not active and profile.seconds < _SHORT_RUN_SECONDS:
            parts.append("so short a run is mostly start-up")
        self.remark.setText(" · ".join(parts))
        self.throughput.show_readings(feed.readings)
        self.verdict.setText(profile.verdict)
        if profile.advice != self._advice:
            self._show_advice(profile.advice)

    def _show_advice(self, advice: tuple[Advice, ...]) -> None:
        self._advice, self.remedies = advice, {}
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 2, 4)
        layout.setSpacing(4)
        for each in advice:
            layout.addWidget(plain.label(f"• {each.text}", wrap=True, selectable=True))
            if each.remedy is not None:
                button = plain.button(each.remedy.label)
                button.clicked.connect(partial(self._apply, each.remedy))
                layout.addWidget(button, 0, Qt.AlignmentFlag.AlignLeft)
                self.remedies[button] = each.remedy
        layout.addStretch(1)
        self.keep_keys_from(self._tries)
        self._tries.setWidget(page)
        self._enable_remedies()

    def _enable_remedies(self) -> None:
        document, ran = self.session.document, self.feed.node
        is_output = any(each.id == ran for each in document.outputs)
        for button, remedy in self.remedies.items():
            self.enable(button, is_output and remedy.apply(document, ran) != document)

    def _apply(self, remedy: Remedy) -> None:
        self.session.apply(remedy.label, remedy.apply(self.session.document, self.feed.node))
        runs = "twice, since the first run fills it," if isinstance(remedy, AddCache) else "again"
        self.session.message.emit(f"{remedy.label}: done. Run {runs} to see what it gains.")

    def _reveal(self, item: QTreeWidgetItem) -> None:
        self.session.reveal(self.table.origin(item))
