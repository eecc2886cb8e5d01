"""The tabs under the canvas. A panel is made when it is first shown, since some import heavy libraries."""

from __future__ import annotations

from pkgutil import resolve_name

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from feedline.service.request import Target
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import Panel
from feedline_studio.panels.bottom import PANELS
from feedline_studio.panels.browsing import Browsing
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.checker import Checker
from feedline_studio.preview.runner import Runner


class PanelTabs(QTabWidget):
    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__()
        self._shared = session, bridge, runner
        self._panels: dict[str, Panel] = {}
        for title in PANELS:
            holder = QWidget()
            QVBoxLayout(holder).setContentsMargins(0, 0, 0, 0)
            self.addTab(holder, title)
        self.setMinimumHeight(150)
        self.currentChanged.connect(self._fill)
        self._checker = Checker.of(bridge, runner)
        self._checker.changed.connect(self._count_problems)
        Browsing.of(bridge).rows_wanted.connect(self._show_rows)

    def _show_rows(self, target: Target) -> None:
        samples = self.select("Samples")
        if samples.target != target:
            samples.pin_button.setChecked(False)
            samples.session.select([target.node], target.port)

    def select(self, title: str) -> Panel:
        self.setCurrentIndex(list(PANELS).index(title))
        return self._fill()

    def showEvent(self, event: QShowEvent) -> None:
        self._fill()
        super().showEvent(event)

    def _count_problems(self) -> None:
        count = self._checker.count
        self.setTabText(list(PANELS).index("Problems"), f"Problems ({count})" if count else "Problems")

    def _fill(self) -> Panel:
        title = list(PANELS)[self.currentIndex()]
        if title not in self._panels:
            self._panels[title] = panel = resolve_name(PANELS[title])(*self._shared)
            layout = self.currentWidget().layout()
            assert layout is not None
            layout.addWidget(panel)
            panel.show()
        return self._panels[title]
