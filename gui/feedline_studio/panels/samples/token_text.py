"""Tokens drawn as running text: each on its own ground, and grey where a model does not learn it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from feedline.inspection.views.rendering import Field, Token
from feedline_studio import theme

_MARGIN = 3
_MOST_PADS = 200
_END_WIDTH = 12
_CENTRED = Qt.AlignmentFlag.AlignCenter
_VISIBLE = str.maketrans({"\n": "↵", "\t": "⇥", "\r": "␍"})
KEY = "Coloured: learnt. Grey: not learnt. Framed: special. A red bar ends a document. Dotted: padding."


class Chip(NamedTuple):
    """`token` is None for padding."""

    token: Token | None
    text: str
    ident: str
    x: int
    line: int
    width: int


def counts_of(field: Field) -> list[str]:
    lines = [f"{field.length:,}" + f" + {field.padding:,} pad" * bool(field.padding)]
    lines += [f"{field.learnt:,} learnt"] if field.learnt is not None else []
    return lines + ["padding is learnt"] * bool(field.learnt_padding)


def chips_of(field: Field, metrics: QFontMetrics, room: int, breaks: bool = False) -> Iterator[Chip]:
    """A model's pieces touch, as in the text. Words stand apart, with their ids. `breaks` keeps its lines."""
    x = line = 0
    for token in (*field.tokens, *[None] * min(field.padding, _MOST_PADS)):
        text = "" if token is None else token.text[:60].translate(_VISIBLE)
        ident = "" if token is None or token.number is None or field.joins else str(token.number)
        is_piece = field.joins and token is not None and not token.special
        width = metrics.horizontalAdvance(text) + (2 if is_piece else 2 * _MARGIN + 2)
        width = max(width, 4) + (metrics.horizontalAdvance(ident) + _MARGIN + 1 if ident else 0)
        if x and x + width > room:
            x, line = 0, line + 1
        yield Chip(token, text, ident, x, line, width)
        x += width + (1 if field.joins and token is not None else 3)
        if token is not None:
            x += _END_WIDTH * token.ends_document
            if breaks and (token.ends_document or "\n" in token.text):
                x, line = 0, line + 1


def paint_chip(painter: QPainter, rect: QRect, chip: Chip, field: Field, number: int) -> None:
    colours, token = theme.current(), chip.token
    if token is None:
        painter.setPen(QPen(colours.error if field.learnt_padding else colours.muted, 1, Qt.PenStyle.DotLine))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(rect.adjusted(0, 0, -1, -1), 2, 2)
        return
    hue = colours.muted if not token.learnt else colours.accent if field.learnt is None else colours.ok
    strength = (0.26 if token.learnt else 0.1) + 0.1 * (field.joins and number % 2)
    if not token.stands_for:
        painter.setPen(QPen(colours.warning, 1) if token.special else Qt.PenStyle.NoPen)
        painter.setBrush(theme.mix(colours.panel, hue, strength))
        painter.drawRoundedRect(rect.adjusted(0, 0, -token.special, -token.special), 2, 2)
    ident = painter.fontMetrics().horizontalAdvance(chip.ident) + _MARGIN + 1 if chip.ident else 0
    _write(
        painter, rect.adjusted(0, 0, -ident, 0), chip.text, colours.text if token.learnt else colours.muted
    )
    _write(painter, rect.adjusted(rect.width() - ident - _MARGIN, 0, 0, 0), chip.ident, colours.muted)
    if token.ends_document:
        painter.fillRect(
            QRect(rect.right() + _END_WIDTH // 2, rect.top() - 1, 3, rect.height() + 2), colours.error
        )


def _write(painter: QPainter, rect: QRect, text: str, colour: QColor) -> None:
    if text:
        painter.setPen(colour)
        painter.drawText(rect, _CENTRED, text)


class TokenText(QAbstractScrollArea):
    """All tokens of a sample. Pointing at one tells its id."""

    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.fields: Sequence[Field] = ()
        self.placed: list[tuple[QRect, Field, int, Chip | None]] = []
        """A field's heading has no chip."""
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.viewport().setMouseTracking(True)

    def show_fields(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        self._lay_out()

    def _lay_out(self) -> None:
        metrics, room = self.fontMetrics(), self.viewport().width() - 16
        step, top = metrics.height() + 6, 6
        self.placed = []
        for field in self.fields:
            self.placed.append((QRect(8, top, room, step), field, 0, None))
            for number, chip in enumerate(chips_of(field, metrics, room, breaks=True)):
                rect = QRect(8 + chip.x, top + (chip.line + 1) * step, chip.width, step - 3)
                self.placed.append((rect, field, number, chip))
            top = self.placed[-1][0].bottom() + step // 2
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(top - height, 0))
        bar.setPageStep(height)
        bar.setSingleStep(step)
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, scrolled = theme.current(), self.verticalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), colours.panel)
            painter.translate(0, -scrolled)
            seen = self.viewport().rect().translated(0, scrolled)
            for rect, field, number, chip in self.placed:
                if chip is None:
                    shown = [f"the first {len(field.tokens):,} are shown"] * (
                        len(field.tokens) < field.length
                    )
                    painter.setPen(colours.accent)
                    painter.drawText(rect, "    ".join([field.column, *counts_of(field), *shown]))
                elif rect.intersects(seen):
                    paint_chip(painter, rect, chip, field, number)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        point.setY(point.y() + self.verticalScrollBar().value())
        under = ((number, chip) for rect, _, number, chip in self.placed if chip and rect.contains(point))
        self.pointed.emit(next((_described(*each) for each in under), KEY))


def _described(number: int, chip: Chip) -> str:
    if (token := chip.token) is None:
        return "padding"
    parts = [f"token {number}", repr(token.text[:60]), *[f"id {token.number}"] * (token.number is not None)]
    marks = {"special": token.special, "not learnt": not token.learnt, "ends a document": token.ends_document}
    return "    ".join([*parts, *(name for name, is_so in marks.items() if is_so)])
