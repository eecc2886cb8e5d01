"""The form fields for Python source and for text of several lines."""

from __future__ import annotations

from typing import Any

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QBoxLayout, QPlainTextEdit

from feedline.errors import FeedlineError
from feedline.ops.params import UNSET, Param
from feedline.ops.stored_function import parse
from feedline_studio import plain, theme
from feedline_studio.code_editor import CodeEditor
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector import notation
from feedline_studio.panels.inspector.fields import Context, Field

_FEWEST_LINES, _MOST_LINES = 5, 22


def text_of(editor: QPlainTextEdit) -> str:
    """`toPlainText` would turn the no-break spaces in the user's strings into spaces."""
    return editor.document().toRawText().replace("\u2029", "\n")


class LinesField(Field):
    """It grows with its text, and gives it after each pause in typing."""

    wide = True

    def __init__(self, param: Param, editor: QPlainTextEdit | None = None) -> None:
        super().__init__(param)
        self.editor = editor or QPlainTextEdit()
        self.editor.setProperty("role", "editor")
        self.editor.textChanged.connect(self._typed)
        self.editor.installEventFilter(self)
        text = self.editor.document()
        WindowKeys(self.editor, lambda: text.isUndoAvailable() or text.isRedoAvailable())
        self._text = ""
        self.row(self.editor)
        self._typed()

    def display(self, value: Any) -> None:
        self._text = value if isinstance(value, str) else ""
        self.editor.setPlainText(self._text)

    def _typed(self) -> None:
        lines = min(max(self.editor.blockCount() + 1, _FEWEST_LINES), _MOST_LINES)
        self.editor.setFixedHeight(lines * self.editor.fontMetrics().lineSpacing() + 22)
        text = text_of(self.editor)
        if text != self._text.replace("\r\n", "\n"):  # highlighting also counts as a change to Qt
            self._text = text
            self.hold(None if not text.strip() and notation.is_optional(self.param) else text)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.finish()
        return False


class ListField(LinesField):
    """An item on each line, for a list that may be long."""

    def __init__(self, param: Param) -> None:
        super().__init__(param)
        self.editor.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)

    def display(self, value: Any) -> None:
        super().display("\n".join(map(str, value)) if isinstance(value, list) else "")

    def hold(self, value: Any, until_finished: bool = False) -> None:
        super().hold([line for line in value.split("\n") if line.strip()], until_finished)


class CodeField(LinesField):
    editor: CodeEditor

    def __init__(self, param: Param, context: Context) -> None:
        super().__init__(param, CodeEditor())
        self.editor.setPlaceholderText("def function(value):")
        self.expand_button = plain.button("Open in the large editor", theme.icon("arrow-expand"))
        self.expand_button.clicked.connect(self._expand)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.setDirection(QBoxLayout.Direction.TopToBottom)
        layout.addWidget(self.expand_button)
        self._open = context.open_code

    def _expand(self) -> None:
        self._open(self)

    def problem(self) -> str:
        if self.value is UNSET or self.value is None:
            return super().problem()
        try:
            parse(str(self.value))
        except FeedlineError as error:
            return str(error)
        return ""
