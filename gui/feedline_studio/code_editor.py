"""A Python editor with highlighting, line numbers and a mark on the line at fault."""

from __future__ import annotations

from functools import cache
from typing import Any

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import (
    QFont,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from feedline_studio import theme

_INDENT = "    "
_LONGEST_HIGHLIGHTED_LINE = 2000
_QUOTES = ("", '"""', "'''")
"""A line's state is the place here of the long string that it leaves open."""
_SERIES_OF_TOKEN = {
    "Keyword": 4,
    "Word": 4,
    "String": 2,
    "Number": 1,
    "Function": 0,
    "Class": 0,
    "Builtin": 6,
}


class CodeEditor(QPlainTextEdit):
    def __init__(self, read_only: bool = False) -> None:
        super().__init__()
        self.setReadOnly(read_only)
        self.setProperty("role", "" if read_only else "editor")
        self.setFont(theme.code_font())
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.error_line: int | None = None
        self._highlighter = _Highlighter(self.document())
        self._gutter = _Gutter(self)
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(self._repaint_gutter)
        theme.themes.changed.connect(self._restyle)
        self._place_gutter()

    def show_text(self, text: str) -> None:
        """Replace the text, leaving the cursor and the view where they are."""
        if text != self.toPlainText():
            cursor, scrolled = self.textCursor(), self.verticalScrollBar().value()
            position = cursor.position()
            self.setPlainText(text)
            cursor.setPosition(min(position, self.document().characterCount() - 1))
            self.setTextCursor(cursor)
            self.verticalScrollBar().setValue(scrolled)

    def go_to_line(self, line: int) -> None:
        if (block := self.document().findBlockByNumber(line - 1)).isValid():
            self.setTextCursor(QTextCursor(block))
            self.centerCursor()

    def mark_line(self, line: int | None) -> None:
        """Lines count from 1."""
        self.error_line = line
        marks = []
        if line is not None and (block := self.document().findBlockByNumber(line - 1)).isValid():
            look = QTextCharFormat()
            look.setBackground(theme.mix(theme.current().field, theme.current().error, 0.28))
            look.setProperty(QTextFormat.Property.FullWidthSelection, True)
            mark: Any = QTextEdit.ExtraSelection()
            mark.cursor, mark.format = QTextCursor(block), look
            marks.append(mark)
        self.setExtraSelections(marks)
        self._gutter.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cursor = self.textCursor()
        before = cursor.block().text()[: cursor.positionInBlock()]
        if self.isReadOnly():
            super().keyPressEvent(event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            indent = before[: len(before) - len(before.lstrip())]
            self.insertPlainText("\n" + indent + _INDENT * before.rstrip().endswith(":"))
        elif event.key() == Qt.Key.Key_Tab and not cursor.hasSelection():
            self.insertPlainText(_INDENT[len(before) % len(_INDENT) :])
        elif event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab):
            self._shift_lines(inward=event.key() == Qt.Key.Key_Tab)
        elif event.key() == Qt.Key.Key_Backspace and before.isspace() and not cursor.hasSelection():
            step = (len(before) - 1) % len(_INDENT) + 1
            cursor.movePosition(QTextCursor.MoveOperation.Left, QTextCursor.MoveMode.KeepAnchor, step)
            cursor.removeSelectedText()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()

    def _shift_lines(self, inward: bool) -> None:
        cursor, text = self.textCursor(), self.document()
        first = text.findBlock(cursor.selectionStart()).blockNumber()
        last = text.findBlock(cursor.selectionEnd() - cursor.hasSelection()).blockNumber()
        cursor.beginEditBlock()
        for block in map(text.findBlockByNumber, range(first, last + 1)):
            start = QTextCursor(block)
            if inward:
                start.insertText(_INDENT)
            else:
                for _ in range(min(len(_INDENT), len(block.text()) - len(block.text().lstrip(" ")))):
                    start.deleteChar()
        cursor.endEditBlock()

    def _place_gutter(self) -> None:
        width = self.fontMetrics().horizontalAdvance("9" * max(2, len(str(self.blockCount())))) + 12
        self.setViewportMargins(width, 0, 0, 0)
        inside = self.contentsRect()
        self._gutter.setGeometry(inside.left(), inside.top(), width, inside.height())

    def _repaint_gutter(self) -> None:
        self._gutter.update()

    def _restyle(self) -> None:
        self._highlighter.rehighlight()
        self.mark_line(self.error_line)


class _Gutter(QWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        editor, colours = self.parent(), theme.current()
        assert isinstance(editor, CodeEditor)
        block = editor.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setFont(editor.font())
            while block.isValid():
                box = editor.blockBoundingGeometry(block).translated(editor.contentOffset()).toRect()
                if box.top() > self.height():
                    break
                number = block.blockNumber() + 1
                painter.setPen(colours.error if number == editor.error_line else colours.muted)
                cell = QRect(0, box.top(), self.width() - 5, box.height())
                painter.drawText(cell, Qt.AlignmentFlag.AlignRight, str(number))
                block = block.next()


class _Highlighter(QSyntaxHighlighter):
    def __init__(self, text: QTextDocument) -> None:
        super().__init__(text)

    def highlightBlock(self, text: str) -> None:
        opened = _QUOTES[max(self.previousBlockState(), 0)]
        quote, position = "", -len(opened)
        if len(text) <= _LONGEST_HIGHLIGHTED_LINE:
            for _, token, piece in _lexer().get_tokens_unprocessed(f"{opened}{text}\n"):
                if "String" in tuple(token) and piece in _QUOTES and quote in ("", piece):
                    quote = "" if quote else piece
                length = len(piece.encode("utf-16-le", "surrogatepass")) // 2  # Qt counts UTF-16 units
                start = max(position, 0)
                position += length
                self.setFormat(start, position - start, _look(tuple(token), theme.current().name))
        self.setCurrentBlockState(_QUOTES.index(quote))


@cache
def _lexer() -> Any:
    from pygments.lexers.python import PythonLexer

    return PythonLexer()


@cache
def _look(token: tuple[str, ...], theme_name: str) -> QTextCharFormat:
    look, colours = QTextCharFormat(), theme.current()
    if "Comment" in token:
        look.setForeground(colours.muted)
        look.setFontItalic(True)
    elif kind := next((part for part in token if part in _SERIES_OF_TOKEN), None):
        look.setForeground(colours.series[_SERIES_OF_TOKEN[kind]])
        if kind in ("Function", "Class"):
            look.setFontWeight(QFont.Weight.DemiBold)
    return look
