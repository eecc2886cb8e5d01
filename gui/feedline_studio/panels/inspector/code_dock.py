"""A large editor for the selected node's code, docked in the window or floating."""

from __future__ import annotations

import re
from pathlib import PurePath

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QDockWidget, QHBoxLayout, QMainWindow, QSizePolicy, QVBoxLayout, QWidget
from shiboken6 import isValid

from feedline_studio import plain
from feedline_studio.code_editor import CodeEditor
from feedline_studio.editing.status import NodeStatus
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector.fields import small_button
from feedline_studio.panels.inspector.text import CodeField, text_of

_SHARE_OF_WINDOW = 0.34


class CodeDock(QDockWidget):
    """What is typed here goes through the form's own field, and so makes the same edits."""

    def __init__(self, window: QMainWindow) -> None:
        super().__init__("Code", window)
        self.field: CodeField | None = None
        self._is_file = self._showing = False
        self.editor = CodeEditor()
        self.editor.setPlaceholderText("Select a node with code, such as Python, Filter or Foreign.")
        self.heading = plain.label(role="strong")
        self.heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.complaint = plain.label(role="error", wrap=True, selectable=True)
        self.float_button = small_button("dock-window", "Float, or dock again")
        self.close_button = small_button("close", "Close")
        bar, body = QWidget(), QWidget()
        row, column = QHBoxLayout(bar), QVBoxLayout(body)
        row.setContentsMargins(8, 8, 6, 4)
        column.setContentsMargins(6, 0, 6, 8)
        for widget in (self.heading, self.float_button, self.close_button):
            row.addWidget(widget)
        column.addWidget(self.editor, 1)
        column.addWidget(self.complaint)
        self.setTitleBarWidget(bar)
        self.setWidget(body)
        self.setMinimumSize(260, 160)

        text = self.editor.document()
        WindowKeys(self.editor, lambda: text.isUndoAvailable() or text.isRedoAvailable())
        self.editor.installEventFilter(self)
        self.editor.textChanged.connect(self._typed)
        self.float_button.clicked.connect(lambda: self.setFloating(not self.isFloating()))
        self.close_button.clicked.connect(self.hide)
        window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self)
        window.resizeDocks([self], [round(window.width() * _SHARE_OF_WINDOW)], Qt.Orientation.Horizontal)

    def show_field(self, field: CodeField | None, title: str, status: NodeStatus | None) -> None:
        is_other, self.field, self._is_file = field is not self.field or self._is_file, field, False
        self._show(title if field else "Code", text_of(field.editor) if field else "", is_other)
        self._complain(status.error if field and status else "", field.editor.error_line if field else None)

    def show_file(self, file: str, text: str, status: NodeStatus) -> None:
        self.field, self._is_file = None, True
        self._show(f"{PurePath(file).name}: edit it in your own editor, and save", text, False)
        named = re.match(rf"{re.escape(file)}, line (\d+)", status.error)
        line = int(named[1]) if named else status.error_line
        is_new = line is not None and line != self.editor.error_line
        self._complain(status.error, line)
        if line is not None and is_new:
            self.editor.go_to_line(line)

    def _show(self, heading: str, text: str, is_other: bool) -> None:
        self.heading.setText(heading)
        self.editor.setReadOnly(self.field is None)
        self._showing = True
        if is_other:  # which also ends the undo history of the last node's text
            self.editor.setPlainText(text)
        elif text != text_of(self.editor):
            self.editor.show_text(text)
        self._showing = False

    def _complain(self, error: str, line: int | None) -> None:
        self.complaint.setText(error)
        self.complaint.setVisible(bool(error))
        self._showing = True
        self.editor.mark_line(line)
        self._showing = False

    def _typed(self) -> None:
        if self._showing or self.field is None or not isValid(self.field):
            return
        if (text := text_of(self.editor)) != text_of(self.field.editor):
            self.field.editor.setPlainText(text)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and self.field is not None and isValid(self.field):
            self.field.finish()
        return False
