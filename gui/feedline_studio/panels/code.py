"""The exported script, live: as a panel, and in the dialog that writes it."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from feedline.document.model.catalog import title_of
from feedline.document.model.graph import output_name
from feedline.errors import FeedlineError
from feedline.export import TARGETS
from feedline.export.trainers import TRAINERS
from feedline.service.request import sentence
from feedline.service.requests.export import Export
from feedline.service.requests.files import WriteFile
from feedline_studio import plain, theme
from feedline_studio.code_editor import CodeEditor
from feedline_studio.editing.session import Session
from feedline_studio.files.controller import working_folder
from feedline_studio.panels.base import Panel
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner


def _usual_script(session: Session) -> Path:
    """With a name that a training script can import."""
    stem = (
        "".join(c if c.isalnum() else "_" for c in session.path.stem) + "_data"
        if session.path
        else "pipeline"
    )
    return working_folder(session) / f"{stem}.py"


class ScriptView(QWidget):
    """The choice of a target, a trainer and an Output, over the script or the reason why there is none."""

    options_changed = Signal()
    ready_changed = Signal(bool)
    revealed = Signal()

    def __init__(self, session: Session, bridge: Bridge) -> None:
        super().__init__()
        self._session, self._bridge = session, bridge
        self._culprit = ""
        self._shown_trainer: str | None = None
        self.script = ""
        self.target, self.output = QComboBox(), QComboBox()
        self.output.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.output.setMaximumWidth(220)
        for name, target in TARGETS.items():
            self.target.addItem(target.title, name)
        self.trainer = QComboBox()
        self.trainer.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.trainer.setToolTip("Add a function fit() that hands the pipeline to a trainer.")
        self.editor = CodeEditor(read_only=True)
        self.problem = plain.label(wrap=True, selectable=True)
        self.reveal_button = QPushButton("Show the node", autoDefault=False)
        self._problem_box = QFrame()
        self._problem_box.setProperty("role", "problem")
        inside = QHBoxLayout(self._problem_box)
        inside.addWidget(self.problem, 1)
        inside.addWidget(self.reveal_button)
        self._problem_box.hide()
        self.bar = QHBoxLayout()
        for widget in (plain.label("For", role="muted"), self.target, self.trainer, self.output):
            self.bar.addWidget(widget)
        self.bar.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(self.bar)
        layout.addWidget(self._problem_box)
        layout.addWidget(self.editor, 1)
        self.target.currentIndexChanged.connect(self._list_trainers)
        self.target.activated.connect(self.options_changed)
        self.trainer.activated.connect(self.options_changed)
        self.output.activated.connect(self.options_changed)
        self.reveal_button.clicked.connect(self._reveal)
        self.list_outputs()
        self._list_trainers()

    def _list_trainers(self) -> None:
        chosen = self.trainer.currentData()
        self.trainer.clear()
        self.trainer.addItem("No trainer", None)
        for name, trainer in TRAINERS.items():
            if self.target.currentData() in trainer.lines:
                self.trainer.addItem(trainer.title, name)
        self.trainer.setCurrentIndex(max(self.trainer.findData(chosen), 0))

    def list_outputs(self) -> None:
        chosen, outputs = self.output.currentData(), self._session.document.outputs
        self.output.clear()
        self.output.addItem("All outputs", None)
        for node in outputs:
            self.output.addItem(output_name(node), output_name(node))
        self.output.setCurrentIndex(max(self.output.findData(chosen), 0))
        self.output.setHidden(len(outputs) < 2)

    def generate(self, path: Path) -> None:
        """In the background, since an export opens the sources to learn their columns."""
        document, target, output = (
            self._session.document,
            self.target.currentData(),
            self.output.currentData(),
        )
        self.script = ""
        self.ready_changed.emit(False)
        self._bridge.submit(
            f"script {id(self)}",
            Export(document, target, path, output, self.trainer.currentData()),
            self._take,
            on_error=self._refuse,
        )

    def cancel(self) -> None:
        self._bridge.cancel(f"script {id(self)}")

    def _take(self, script: str) -> None:
        self.script = script
        self._problem_box.hide()
        self.editor.show_text(script)
        if self.trainer.currentData() != self._shown_trainer:  # its lines are the last, and out of sight
            self._shown_trainer = self.trainer.currentData()
            self.editor.go_to_line(self.editor.blockCount())
        self.ready_changed.emit(True)

    def _refuse(self, error: FeedlineError) -> None:
        node = self._session.document.nodes.get(error.origin)
        self._culprit = error.origin
        self.problem.setText(f"{title_of(node)}: {sentence(error)}" if node else f"No script: {error}")
        self.reveal_button.setVisible(node is not None)
        self._problem_box.show()
        self.editor.show_text("")

    def _reveal(self) -> None:
        self._session.reveal(self._culprit)
        self.revealed.emit()


class CodePanel(Panel):
    title = "Code"
    follows_node = False

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.view = ScriptView(session, bridge)
        self._where = plain.label(role="help")
        self.copy_button = QPushButton(theme.icon("content-copy"), "Copy")
        self.save_button = QPushButton(theme.icon("content-save-outline"), "Save…")
        for widget in (self._where, self.copy_button, self.save_button):
            self.view.bar.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 5, 8, 0)
        layout.addWidget(self.view)
        self.view.options_changed.connect(self.invalidate)
        self.view.ready_changed.connect(self.copy_button.setEnabled)
        self.copy_button.clicked.connect(self._copy)
        self.save_button.clicked.connect(self._save)
        session.path_changed.connect(self.invalidate)
        session.document_changed.connect(self._follow_held_edit)

    def refresh(self) -> None:
        script = _usual_script(self.session)
        folder = self.fontMetrics().elidedText(str(script.parent), Qt.TextElideMode.ElideLeft, 220)
        self._where.setText(f"Paths are for a script in {folder}")
        self.view.list_outputs()
        self.view.generate(script)

    def _follow_held_edit(self) -> None:
        """A script reads no rows, so it stays current with live preview off."""
        if self.bridge.held:
            self.invalidate()

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.view.script)
        self.session.message.emit("Copied the script.")

    def _save(self) -> None:
        dialog = ExportDialog(self, self.session, self.bridge)
        dialog.view.target.setCurrentIndex(self.view.target.currentIndex())
        dialog.view.trainer.setCurrentIndex(self.view.trainer.currentIndex())
        dialog.view.output.setCurrentIndex(self.view.output.currentIndex())
        dialog.open()


class ExportDialog(QDialog):
    """Export can be clicked only while the script for these very choices is on show."""

    def __init__(self, parent: QWidget, session: Session, bridge: Bridge) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export a script")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(780, 540)
        self._session = session
        self._confirmed: Path | None = None
        self.view = ScriptView(session, bridge)
        self.file = QLineEdit(str(_usual_script(session)))
        browse = QPushButton("Browse…", autoDefault=False)
        cancel = QPushButton("Cancel", autoDefault=False)
        self.export_button = QPushButton("Export", default=True)
        row = QHBoxLayout()
        for widget in (plain.label("Save to", role="muted"), self.file, browse):
            row.addWidget(widget)
        row.addSpacing(16)
        row.addWidget(cancel)
        row.addWidget(self.export_button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.view, 1)
        layout.addLayout(row)
        self.view.options_changed.connect(self._generate)
        self.view.ready_changed.connect(self.export_button.setEnabled)
        self.view.revealed.connect(self.reject)
        self.file.textChanged.connect(self._generate)
        browse.clicked.connect(self._browse)
        cancel.clicked.connect(self.reject)
        self.export_button.clicked.connect(self._write)
        self.finished.connect(self.view.cancel)

    def open(self) -> None:
        self._generate()
        super().open()

    def _path(self) -> Path:
        typed = self.file.text().strip() or _usual_script(self._session).name
        typed += "" if typed.lower().endswith(".py") else ".py"
        return Path(self._session.disk.resolve(typed, working_folder(self._session)))

    def _generate(self) -> None:
        self.view.generate(self._path())

    def _browse(self) -> None:
        for chosen in self._session.disk.choose(self, "save", "Export to", self._path(), "Python (*.py)"):
            self._confirmed = Path(chosen)
            self.file.setText(chosen)

    def _write(self) -> None:
        path, script = self._path(), self.view.script
        try:
            if path != self._confirmed and not self._session.disk.may_replace(self, path):
                return
            self._session.disk.ask(WriteFile(path, script.encode()))
        except FeedlineError as error:
            plain.warn(self, f"{path.name} was not written.", str(error))
            return
        self._session.message.emit(f"Exported {path}")
        self.accept()
