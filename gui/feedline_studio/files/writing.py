"""The dialog that writes an epoch of rows as a record or table file."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from feedline.document.model.graph import output_name
from feedline.errors import FeedlineError
from feedline.formats.records.mindrecord import MAX_SHARDS
from feedline.service.request import EngineError
from feedline.service.requests.writing import Count, FirstReplaced, Write
from feedline.storage import Location
from feedline.storage.urls import is_url
from feedline.writing import SUFFIXES
from feedline_studio import plain
from feedline_studio.editing.naming import node_caption
from feedline_studio.editing.session import Session
from feedline_studio.files.controller import working_folder
from feedline_studio.files.disk import confirm_replacing
from feedline_studio.preview.bridge import Bridge

_CHANNEL = "write"
_FORMATS = {
    ".mindrecord": "MindRecord",
    ".tfrecord": "TFRecord",
    ".tfrecord.gz": "TFRecord, gzipped",
    ".parquet": "Parquet",
    ".bin": "Token file",
}


class WriteDialog(QDialog):
    """Closing it cancels the writing, which leaves all files as they were."""

    def __init__(self, parent: QWidget, session: Session, bridge: Bridge) -> None:
        super().__init__(parent)
        self.setWindowTitle("Write data")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(560)
        self._session, self._bridge = session, bridge
        self.node, self.format = QComboBox(), QComboBox()
        self.node.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        nodes = session.document.nodes
        for key in dict.fromkeys([*(node.id for node in session.document.outputs), session.current]):
            if key is not None:
                self.node.addItem(node_caption(nodes[key]), key)
        self.node.setCurrentIndex(max(self.node.findData(session.output), 0))
        for suffix, title in _FORMATS.items():
            self.format.addItem(title, suffix)
        stem = output_name(nodes[session.output]) if session.output else "rows"
        stem = "".join(c if c.isalnum() else "_" for c in stem)
        self.file = QLineEdit(str(working_folder(session) / f"{stem}{self.format.currentData()}"))
        self.shards = QSpinBox(minimum=1, maximum=MAX_SHARDS)
        self.progress = QProgressBar(textVisible=False)
        self.news = plain.label(
            f"Epoch {session.epoch} is written as the previews show it. A batch becomes one record.",
            role="muted",
            wrap=True,
        )
        self.problem = plain.label(role="error", wrap=True, selectable=True)
        self.cancel_button = QPushButton("Cancel", autoDefault=False)
        self.write_button = QPushButton("Write", default=True)
        browse = QPushButton("Browse…", autoDefault=False)
        self._choices = QWidget()
        self._lay_out(browse)
        self._show_writing(False)
        self.problem.hide()

        self.format.activated.connect(self._follow_format)
        self.file.textChanged.connect(self._follow_name)
        browse.clicked.connect(self._browse)
        self.cancel_button.clicked.connect(self.reject)
        self.write_button.clicked.connect(self._start)
        self.rejected.connect(self._cancel)

    def _lay_out(self, browse: QPushButton) -> None:
        place, buttons = QHBoxLayout(), QHBoxLayout()
        place.addWidget(self.file)
        place.addWidget(browse)
        form = QFormLayout(self._choices)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Rows of", self.node)
        form.addRow("Format", self.format)
        form.addRow("Save to", place)
        form.addRow("Shards", self.shards)
        buttons.addWidget(self.progress, 1)
        buttons.addStretch()
        buttons.addWidget(self.cancel_button)
        buttons.addWidget(self.write_button)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        for widget in (self._choices, self.news, self.problem):
            layout.addWidget(widget)
        layout.addStretch()
        layout.addLayout(buttons)

    def _typed_suffix(self) -> str:
        return next((each for each in SUFFIXES if self.file.text().strip().lower().endswith(each)), "")

    def _path(self) -> Path | str:
        typed = self.file.text().strip() + ("" if self._typed_suffix() else self.format.currentData())
        place = self._session.disk.resolve(typed, working_folder(self._session))
        return place if is_url(place) else Path(place)

    def _follow_format(self) -> None:
        typed = self.file.text().strip()
        self.file.setText(typed[: len(typed) - len(self._typed_suffix())] + self.format.currentData())

    def _follow_name(self) -> None:
        if suffix := self._typed_suffix():
            self.format.setCurrentIndex(self.format.findData(suffix))

    def _browse(self) -> None:
        kinds = f"{self.format.currentText()} (*{self.format.currentData()})"
        # Write asks about replacing, once it knows the shards' names.
        for chosen in self._session.disk.choose(self, "name", "Write to", self._path(), kinds):
            self.file.setText(chosen)

    def _start(self) -> None:
        node, path, shards = self.node.currentData(), self._path(), self.shards.value()
        try:
            taken = self._session.disk.ask(FirstReplaced(path, shards))
        except FeedlineError as error:
            self._fail(error)
            return
        if taken and not confirm_replacing(self, Path(taken)):
            return
        session = self._session
        target = self._bridge.target(node, session.current_port if node == session.current else None)
        self.problem.hide()
        self.news.setText("Starting…")
        self.progress.setRange(0, 0)
        self._show_writing(True)
        self._bridge.submit(
            _CHANNEL,
            Write(target, path, shards),
            self._finish,
            self._advance,
            self._fail,
        )

    def _show_writing(self, writing: bool) -> None:
        self._choices.setEnabled(not writing)
        self.write_button.setEnabled(not writing)
        self.progress.setVisible(writing)

    def _advance(self, count: Count) -> None:
        self.news.setText(f"Written {count}" + (f" of {count.total:,}" if count.total else ""))
        if count.total:
            self.progress.setRange(0, 1000)
            self.progress.setValue(1000 * count.done // count.total)

    def _finish(self, count: Count) -> None:
        shards = self.shards.value()
        place = Location(self._path())
        where = place if shards == 1 else f"{shards} shards in {place.parent}"
        skipped = f" Bad rows skipped: {count.skipped:,}." if count.skipped else ""
        self._session.message.emit(f"Wrote {count} to {where}.{skipped}")
        self.accept()

    def _fail(self, error: FeedlineError) -> None:
        self._show_writing(False)
        is_unknown = isinstance(error, EngineError) and error.is_lost
        self.news.setText("It may not have been written." if is_unknown else "No file was changed.")
        culprit = self._bridge.snapshot.title(error.origin) or "Not written"
        self.problem.setText(": ".join(filter(None, (culprit, error.place, error.reason))))
        self.problem.show()

    def _cancel(self) -> None:
        if not self.write_button.isEnabled():
            self._bridge.cancel(_CHANNEL)
            self._session.message.emit("Writing was cancelled.")
