"""In the status bar: how far listing or indexing files has come, and a way to stop it."""

from __future__ import annotations

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QToolButton, QWidget

from feedline.service.request import Activity
from feedline_studio import plain
from feedline_studio.editing.session import Session
from feedline_studio.preview.bridge import Bridge

_STEPS = 1000


class StorageActivity(QWidget):
    def __init__(self, session: Session, bridge: Bridge) -> None:
        super().__init__()
        self._session, self._bridge = session, bridge
        self._channel = ""
        self.label = plain.label()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(120)
        self.stop_button = QToolButton()
        self.stop_button.setText("Stop")
        self.stop_button.setStyleSheet("padding: 0 6px")
        self.stop_button.setToolTip("Stop reading. Files that are already indexed stay so.")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.label, self.bar, self.stop_button):
            layout.addWidget(widget)
        self.hide()

        self.stop_button.clicked.connect(self._stop)
        session.requests.active.connect(self._follow)
        session.requests.settled.connect(self._end)

    def _follow(self, channel: str, activity: Activity) -> None:
        done, total = activity.done, activity.total
        self._channel = channel
        count = f"{done:,} of {total:,}" if total else f"{done:,} so far"
        self.label.setText(f"{activity.doing[:40]}: {count}")
        self.bar.setRange(0, _STEPS if total else 0)
        self.bar.setValue(min(max(done * _STEPS // total, 0), _STEPS) if total else 0)
        self.setVisible(done != total)

    def _end(self, channel: str) -> None:
        if channel == self._channel:
            self.hide()

    def _stop(self) -> None:
        self._bridge.stop()
        self._session.message.emit("Reading was stopped. Refresh, or make an edit, to go on.")
