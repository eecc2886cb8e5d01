"""A scrolling grid that paints only the cells in view, however many there are."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import TypeAlias

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QGuiApplication,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from feedline_studio import plain, theme
from feedline_studio.panels.samples.painting import PAD, Style, draw_line, style_for
from feedline_studio.preview.cells import Cell

Address: TypeAlias = tuple[int, int]
"""A group, and a position in it."""
_TALLEST = 2**30  # a scroll bar counts in 32 bits
_VEIL_DELAY_MS = 500
_KEYS = Qt.KeyboardModifier
_MOST_SELECTED = 100_000
"""At one stroke. More rows are better left to a Filter than listed by name."""


@dataclass(frozen=True)
class Group:
    """A batch under its title, or all rows under none."""

    count: int
    title: str = ""


class Grid(QAbstractScrollArea):
    scrolled = Signal()
    """Other cells may be in view."""
    picked = Signal()
    activated = Signal()
    menu_requested = Signal(QPoint)
    removal_requested = Signal()

    def __init__(self, headed: bool = False, selects: bool = False) -> None:
        super().__init__()
        self.cells: Mapping[Address, Cell] = {}
        self.groups: Sequence[Group] = ()
        self.current: Address | None = None
        self.selected: set[Address] = set()
        self._selects, self._anchor = selects, (0, 0)
        self.message, self.message_is_error = "", False
        self.veiled = False
        self._veil_timer = QTimer(self, singleShot=True, interval=_VEIL_DELAY_MS)
        self._veil_timer.timeout.connect(self._veil)
        self._headed = headed
        self._side = 112
        self._models: Sequence[Cell] = ()
        self._style = Style((), self.fontMetrics())
        self._tops: list[int] = [0]
        self._across = 1
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        theme.themes.changed.connect(self.viewport().update)

    def show_cells(self, groups: Sequence[Group], cells: Mapping[Address, Cell]) -> None:
        """Cells that are missing show as blanks."""
        self.groups, self.cells, self.message = groups, cells, ""
        self._unveil()
        self._lay_out()

    def show_all(self, cells: Sequence[Cell], title: str = "") -> None:
        self.fit_to(cells)
        self.show_cells([Group(len(cells), title)], {(0, index): cell for index, cell in enumerate(cells)})

    def show_message(self, message: str, is_error: bool = False) -> None:
        self.groups, self.cells, self.message, self.message_is_error = (), {}, message, is_error
        self.selected = set()
        self._unveil()
        self._lay_out()

    def expect_cells(self) -> None:
        """Those on show are out of date. They fade if new ones are slow to come."""
        self._veil_timer.start()

    def _veil(self) -> None:
        self.veiled = True
        self.viewport().update()

    def _unveil(self) -> None:
        self._veil_timer.stop()
        self.veiled = False

    def fit_to(self, cells: Sequence[Cell]) -> None:
        """Take the look and size of all cells from these."""
        self._models = cells
        self._style = style_for(cells, metrics := self.fontMetrics(), self._side, self._headed)
        over = self._pitch + metrics.height() + 2 * PAD - self.viewport().height()
        if self._headed and 0 < over <= self._side // 2:  # smaller pictures keep the values drawn in view
            self._style = style_for(cells, metrics, self._side - over, headed=True)

    def set_side(self, side: int) -> None:
        first = next(iter(self.in_view()), None)
        self._side = side
        self.fit_to(self._models)
        self._lay_out()
        if first is not None:
            self.scroll_to(first)

    def in_view(self, margin: int = 0) -> Iterator[Address]:
        """The addresses on screen, and up to `margin` pixels below."""
        top = self.verticalScrollBar().value()
        bottom = top + self.viewport().height() + margin
        for group in range(max(bisect_right(self._tops, top) - 1, 0), len(self.groups)):
            start = self._tops[group] + self._title_height(group)
            if self._tops[group] >= bottom:
                return
            first, last = max(top - start, 0) // self._pitch, max(bottom - start, 0) // self._pitch
            for index in range(
                first * self._across, min((last + 1) * self._across, self.groups[group].count)
            ):
                yield group, index

    @property
    def shared_notes(self) -> str:
        """How all pictures differ from what is stored. Tiles have a badge only for what is their own."""
        return " ".join(self._style.shared_notes)

    def rect_of(self, address: Address) -> QRect:
        """In the viewport's coordinates."""
        (group, index), style = address, self._style
        line, column = divmod(index, self._across)
        x = style.gap + column * (style.size.width() + style.gap) - self.horizontalScrollBar().value()
        y = (
            self._tops[group]
            + self._title_height(group)
            + line * self._pitch
            - self.verticalScrollBar().value()
        )
        width = max(style.size.width(), self.viewport().width() * style.fills_width)
        return QRect(x, min(y, _TALLEST), width, style.size.height())

    def address_at(self, point: QPoint) -> Address | None:
        if point.y() < self._style.header_height:
            return None
        return next((each for each in self.in_view() if self.rect_of(each).contains(point)), None)

    def neighbour(self, address: Address, steps: int) -> Address:
        """So many cells on, or back, across the ends of groups."""
        group, index = address[0], address[1] + steps
        while index < 0 < group:
            group -= 1
            index += self.groups[group].count
        while index >= self.groups[group].count and group + 1 < len(self.groups):
            index -= self.groups[group].count
            group += 1
        return group, min(max(index, 0), max(self.groups[group].count - 1, 0))

    def pick(self, address: Address | None, held: Qt.KeyboardModifier = _KEYS.NoModifier) -> None:
        """With Ctrl it is added to the selection or taken from it, and with Shift all up to it are added."""
        self.current = address
        if address is None or not self._selects:
            self.selected = set()
        elif held & _KEYS.ShiftModifier:
            self._select_between(*sorted((self._anchor if self.selected else address, address)))
        else:
            self.selected = self.selected ^ {address} if held & _KEYS.ControlModifier else {address}
            self._anchor = address
        self.viewport().update()
        self.picked.emit()

    def _select_between(self, first: Address, last: Address) -> None:
        spans = (
            (group, first[1] * (group == first[0]), last[1] + 1 if group == last[0] else each.count)
            for group, each in enumerate(self.groups[first[0] : last[0] + 1], first[0])
        )
        addresses = ((group, index) for group, start, stop in spans for index in range(start, stop))
        self.selected |= set(islice(addresses, _MOST_SELECTED))

    def scroll_to(self, address: Address, to_top: bool = False) -> None:
        rect, bar = self.rect_of(address), self.verticalScrollBar()
        above = rect.top() - self._style.header_height
        least = min(above, max(rect.bottom() - self.viewport().height(), 0))
        bar.setValue(
            min(bar.value() + (above - self._title_height(address[0]) if to_top else least), _TALLEST)
        )

    @property
    def _pitch(self) -> int:
        return self._style.size.height() + self._style.gap

    def _title_height(self, group: int) -> int:
        return self.fontMetrics().height() + 2 * PAD if self.groups[group].title else 0

    def _lay_out(self) -> None:
        style, area = self._style, self.viewport().size()
        fitting = (area.width() - style.gap) // (style.size.width() + style.gap)
        self._across = 1 if style.fills_width else max(fitting, 1)
        title, across, pitch = self.fontMetrics().height() + 2 * PAD, self._across, self._pitch
        heights = [title * bool(each.title) - (-each.count // across) * pitch for each in self.groups]
        self._tops = list(accumulate(heights, initial=style.header_height + style.gap))
        if self.groups and self.current is not None:
            group, index = self.current
            self.current = (
                self.current if group < len(self.groups) and index < self.groups[group].count else None
            )
        for bar, length, shown in (
            (self.verticalScrollBar(), min(self._tops[-1], _TALLEST), area.height()),
            (self.horizontalScrollBar(), style.size.width() * bool(self.groups), area.width()),
        ):
            bar.setRange(0, max(length - shown, 0))
            bar.setPageStep(shown)
            bar.setSingleStep(24)
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._headed:
            self.fit_to(self._models)
        self._lay_out()
        self.scrolled.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().update()
        self.scrolled.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, area = theme.current(), self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(area, colours.panel)
            if self.message:
                painter.setPen(colours.error if self.message_is_error else colours.muted)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(area.adjusted(32, 8, -32, -8), flags, self.message[:1500])
                return
            shown = list(self.in_view())
            painter.setOpacity(0.35 if self.veiled else 1)
            for group in dict.fromkeys(group for group, _ in shown):
                top = self._tops[group] - self.verticalScrollBar().value()
                title = QRect(2 * PAD, top, area.width() - 4 * PAD, self._title_height(group))
                draw_line(painter, title, self.groups[group].title, colours.accent)
            for address in shown:
                self._paint_cell(painter, address)
            if shown:
                left = -self.horizontalScrollBar().value()
                self._style.paint_header(
                    painter, QRect(left, 0, area.width() - left, self._style.header_height)
                )

    def _paint_cell(self, painter: QPainter, address: Address) -> None:
        colours, rect = theme.current(), self.rect_of(address)
        if address == self.current or address in self.selected:
            painter.setPen(QPen(colours.accent, 1))
            painter.setBrush(theme.mix(colours.panel, colours.accent, 0.3 * (address in self.selected)))
            painter.drawRoundedRect(rect.adjusted(0, 0, -1, -1), 3, 3)
        if (cell := self.cells.get(address)) is None:
            painter.fillRect(
                rect.adjusted(PAD, PAD, -PAD, -PAD), theme.mix(colours.panel, colours.border, 0.3)
            )
        else:
            self._style.paint(painter, rect, cell)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        address = self.address_at(event.position().toPoint())
        if event.button() == Qt.MouseButton.RightButton and address in self.selected:
            self.current = address
        elif address is not None or not event.modifiers():
            self.pick(address, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        if self.current is not None:
            self.activated.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.current is not None:
            self.menu_requested.emit(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        moves = {
            Qt.Key.Key_Left: -1,
            Qt.Key.Key_Right: 1,
            Qt.Key.Key_Up: -self._across,
            Qt.Key.Key_Down: self._across,
        }
        if key in moves and self.groups:
            address = (0, 0) if self.current is None else self.neighbour(self.current, moves[key])
            self.pick(address, event.modifiers() & _KEYS.ShiftModifier)
            self.scroll_to(address)
        elif event.matches(QKeySequence.StandardKey.SelectAll) and self.groups and self._selects:
            self._select_between((0, 0), (len(self.groups) - 1, self.groups[-1].count - 1))
            self.viewport().update()
            self.picked.emit()
        elif event.matches(QKeySequence.StandardKey.Copy) and self.current in self.cells:
            QGuiApplication.clipboard().setText(self.cells[self.current or (0, 0)].place)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and self.selected:
            self.removal_requested.emit()
        elif key in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self.verticalScrollBar().setValue(_TALLEST * (key == Qt.Key.Key_End))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.current is not None:
            self.activated.emit()
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        address = self.address_at(event.pos())
        cell = None if address is None else self.cells.get(address)
        QToolTip.showText(event.globalPos(), "" if cell is None else plain.tooltip(describe(cell, 200)), self)
        return True


def describe(cell: Cell, limit: int) -> str:
    """All that is known of a sample, with at most `limit` characters of each column."""
    sample = cell.sample
    texts = {field.column: field.text[:limit] for field in sample.fields}
    texts |= {picture.column: " ".join(picture.notes) for picture in sample.pictures}
    lines = [cell.place, "" if sample.failure is None else str(sample.failure.error())]
    lines += [
        f"{name}  {shape}  {texts.get(name, '')}".strip()
        for name, shape in list(sample.shapes.items())[:limit]
    ]
    return "\n".join(line for line in [*lines, *cell.details] if line)
