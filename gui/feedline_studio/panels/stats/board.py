"""The cards, in rows that fill the panel. A click on a bar or a drag over a histogram chooses rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QMenu, QToolTip

from feedline.inspection.finding.query import Condition
from feedline.inspection.statistics.cards import Card
from feedline_studio import plain, theme
from feedline_studio.panels.stats import choosing
from feedline_studio.panels.stats.painting import bar_lines, description, least_width, paint_card, plot_of
from feedline_studio.panels.stats.plots import Plot

_GAP = 6
_TINIEST, _LEAST_HEIGHT, _MOST_HEIGHT = 80, 130, 340
_PEEK = 34
"""So much of the next row shows, to tell that there is one."""


class Board(QAbstractScrollArea):
    chosen = Signal(object, bool)
    """A Condition, or a Field to sort by, and whether more are to follow."""

    def __init__(self) -> None:
        super().__init__()
        self.cards: Sequence[Card] = ()
        self.boxes: list[QRect] = []
        self.message, self._is_fault = "", False
        self.is_filter = True
        self._conditions: Sequence[Condition] = ()
        self._drag: tuple[Card, Plot, float] | None = None
        self._dragged: list[Condition] = []
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(self.Shape.NoFrame)
        self.verticalScrollBar().setSingleStep(24)
        self.viewport().setMouseTracking(True)
        theme.themes.changed.connect(self.viewport().update)

    def show_cards(self, cards: Sequence[Card]) -> None:
        self.cards, self.message = cards, ""
        self._arrange()

    def show_message(self, message: str, is_fault: bool = False) -> None:
        self.show_cards(())
        self.message, self._is_fault = message, is_fault

    def show_conditions(self, conditions: Sequence[Condition]) -> None:
        self._conditions = conditions
        self.viewport().update()

    def _under(self, event: QMouseEvent) -> tuple[Card, QRect] | None:
        point = event.position().toPoint()
        found = ((card, box) for card, box in self._in_view() if card.measure and box.contains(point))
        return next(found, None) if self.is_filter else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or (under := self._under(event)) is None:
            return
        (card, box), point, stays = under, event.position(), bool(event.modifiers())
        if card.series:
            if (plot := plot_of(card, box)).area.adjusted(-20, -4, 10, 16).contains(point):
                self._drag = card, plot, point.x()
                self.mouseMoveEvent(event)
        elif not card.keys:
            self.chosen.emit(choosing.field_of(card), stays)
        elif point.y() >= (lines := bar_lines(card, box))[0].top():
            bar = (int(point.y()) - lines[0].top()) // lines[0].height()
            if bar < min(len(lines), len(card.keys)):
                self._choose_bar(card, bar, stays)
            elif len(lines) < len(card.keys):
                menu = QMenu(self)
                menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
                for bar, (name, count) in list(enumerate(card.bars))[len(lines) : len(card.keys)]:
                    caption = plain.caption(f"{' '.join(name[:60].split())}  ({count:,.0f})")
                    menu.addAction(caption, partial(self._choose_bar, card, bar, stays))
                menu.popup(event.globalPosition().toPoint())

    def _choose_bar(self, card: Card, bar: int, stays: bool) -> None:
        besides = choosing.condition_on(card, self._conditions) if stays else None
        self.chosen.emit(choosing.of_bar(card, bar, besides), stays)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag is not None:
            card, plot, start = self._drag
            self._dragged = [choosing.of_range(card, *plot.bins_between(start, event.position().x()))]
            self.viewport().update()
        shapes = Qt.CursorShape
        self.viewport().setCursor(shapes.PointingHandCursor if self._under(event) else shapes.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        dragged, self._drag, self._dragged = self._dragged, None, []
        for condition in dragged:
            self.chosen.emit(condition, bool(event.modifiers()))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), theme.current().panel)
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(theme.current().error if self._is_fault else theme.current().muted)
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.viewport().rect().adjusted(24, 0, -24, 0), flags, self.message)
            for card, box in self._in_view():
                paint_card(
                    painter, card, box, choosing.condition_on(card, [*self._dragged, *self._conditions])
                )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            under = (description(card) for card, box in self._in_view() if box.contains(event.pos()))
            QToolTip.showText(event.globalPos(), plain.tooltip(next(under, "")), self)
            return True
        return super().viewportEvent(event)

    def _in_view(self) -> list[tuple[Card, QRect]]:
        offset, view = self.verticalScrollBar().value(), self.viewport().rect()
        shifted = view.translated(0, offset)
        pairs = zip(self.cards, self.boxes, strict=True)
        return [(card, box.translated(0, -offset)) for card, box in pairs if box.intersects(shifted)]

    def _arrange(self) -> None:
        # The scroll bar always has its room, or showing it would change the rows that call for it.
        bar = self.verticalScrollBar()
        width, room = self.width() - bar.sizeHint().width() - _GAP, self.viewport().height()
        rows: list[list[int]] = []
        for least in map(least_width, self.cards):
            if not rows or sum(rows[-1]) + least > width:
                rows.append([])
            rows[-1].append(least)
        height = room // max(len(rows), 1) - _GAP
        if height < _LEAST_HEIGHT:
            height = max(
                (room - _PEEK) // max((room - _PEEK) // (_LEAST_HEIGHT + 30), 1) - _GAP, _LEAST_HEIGHT
            )
        height, self.boxes = min(height, _MOST_HEIGHT, max(room - _GAP, _TINIEST)), []
        for number, row in enumerate(rows):
            left, stretch = _GAP, min(width / sum(row), 1.9)
            for least in row:
                self.boxes.append(
                    QRect(
                        left, number * (height + _GAP), max(int(least * stretch) - _GAP, least - 60), height
                    )
                )
                left += int(least * stretch)
        bar.setRange(0, max(len(rows) * (height + _GAP) - room, 0))
        bar.setPageStep(room)
        self.viewport().update()
