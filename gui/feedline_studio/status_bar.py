"""Messages on the left; on the right, how the run and the previews are doing."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QDialog,
    QPlainTextEdit,
    QProgressBar,
    QSizePolicy,
    QStatusBar,
    QToolButton,
    QVBoxLayout,
)

from feedline.errors import FeedlineError
from feedline_studio import plain, theme
from feedline_studio.activity import StorageActivity
from feedline_studio.editing.session import Session
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

_STEPS = 1000
_MESSAGE_MS = 10_000
_SLOW_PREVIEW_MS = 400


class StatusBar(QStatusBar):
    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__()
        self._session, self._bridge, self._runner = session, bridge, runner
        self._figures = ""
        self.setSizeGripEnabled(False)
        self.message = plain.label()
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.setContentsMargins(6, 0, 0, 0)
        self.preview = plain.label(role="muted")
        self.skipped = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.skipped.setIcon(theme.icon("alert-outline", "warning"))
        self.skipped.setStyleSheet("padding: 0 4px")
        self.skipped.setToolTip("List the rows that the run skipped")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedWidth(170)
        self.rate = plain.label()
        self.rate.setContentsMargins(0, 0, 6, 0)
        self.addWidget(self.message, 1)
        self.activity = StorageActivity(session, bridge)
        for widget in (self.activity, self.preview, self.skipped, self.progress, self.rate):
            self.addPermanentWidget(widget)
        self._expiry = QTimer(self, singleShot=True, interval=_MESSAGE_MS)
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_PREVIEW_MS)

        self._expiry.timeout.connect(self.message.clear)
        self._slow.timeout.connect(self._show_preview)
        self.skipped.clicked.connect(self._list_skipped)
        session.message.connect(self.say)
        session.was_reset.connect(self._forget_run)
        bridge.busy_changed.connect(self._follow_preview)
        bridge.held_changed.connect(self._show_preview)
        runner.progress.connect(self._show_progress)
        runner.state_changed.connect(self._show_state)
        runner.finished.connect(self._show_finished)
        runner.failed.connect(self._show_failure)
        runner.skipped_changed.connect(self._show_skipped)
        self.skipped.hide()
        self.progress.hide()

    def say(self, text: str) -> None:
        self.message.setText(" ".join(text.split()))
        self.message.setToolTip(plain.tooltip(text))
        self._expiry.start()

    def _follow_preview(self, busy: bool) -> None:
        """A quick preview says nothing, or the bar would flicker at every key."""
        if busy:
            self._slow.start()
        else:
            self._show_preview()

    def _show_preview(self) -> None:
        working = "Previewing…" if self._bridge.busy and not self._runner.active else ""
        self.preview.setText("Live preview is off: samples are out of date" if self._bridge.held else working)

    def _forget_run(self) -> None:
        self.progress.hide()
        self.rate.clear()

    def _show_progress(self, rows: int, total: int | None, per_second: float, epoch: int) -> None:
        self.progress.setRange(0, _STEPS if total is not None else 0)
        self.progress.setValue(min(rows * _STEPS // total, _STEPS) if total else 0)
        count = f"{rows:,}" if total is None else f"{rows:,} of {total:,}"
        self._figures = f"Epoch {epoch}  ·  {count}  ·  {per_second:,.0f} rows/s"
        self.rate.setText(self._figures)

    def _show_state(self, state: str) -> None:
        if state == "running":
            self.progress.reset()
            self.rate.setText("Starting…")
        else:
            self.rate.setText(f"{'Paused' if state == 'paused' else 'Stopped'}  ·  {self._figures}")
            self.progress.setMaximum(_STEPS)  # ends the animation of a run without a length
        self.progress.show()

    def _show_finished(self) -> None:
        self.progress.setValue(_STEPS)
        self.rate.setText(f"Done  ·  {self._figures}")

    def _show_failure(self, error: FeedlineError) -> None:
        self.progress.hide()
        self.rate.setText("The run failed")
        self.say(str(error))
        self._session.reveal(error.origin)

    def _show_skipped(self) -> None:
        self.skipped.setText(f"{len(self._runner.skipped):,} skipped")
        self.skipped.setVisible(bool(self._runner.skipped))

    def _list_skipped(self) -> None:
        dialog = QDialog(self)
        dialog.setWindowTitle("Skipped rows")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.resize(760, 360)
        listing = QPlainTextEdit(readOnly=True)
        listing.setPlainText("\n".join(map(str, self._runner.skipped)))
        QVBoxLayout(dialog).addWidget(listing)
        dialog.show()
