"""The cards, in rows that fill the panel. Only those in view have their histograms drawn."""

from __future__ import annotations

import threading
import traceback
from collections import deque
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, QRect, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from feedline.inspection.statistics.cards import Card
from feedline_studio import plain, theme
from feedline_studio.panels.stats.painting import Plot, description, least_width, paint_card, plot_of

_GAP = 6
_TINIEST, _LEAST_HEIGHT, _MOST_HEIGHT = 80, 130, 340
_PEEK = 34
"""So much of the next row shows, to tell that there is one."""

Key = tuple[str, str]


class Board(QAbstractScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.cards: Sequence[Card] = ()
        self.boxes: list[QRect] = []
        self.message, self._is_fault = "", False
        self.images: dict[Key, tuple[Plot, QImage]] = {}
        self._drawing: threading.Thread | None = None
        self._drawn: deque[tuple[Key, Plot, QImage]] = deque()
        self._soon = QTimer(self, singleShot=True, interval=30)
        self._soon.timeout.connect(self._draw_plots)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(self.Shape.NoFrame)
        self.verticalScrollBar().setSingleStep(24)
        theme.themes.changed.connect(self._restyle)

    def show_cards(self, cards: Sequence[Card]) -> None:
        self.cards, self.message = cards, ""
        keys = set(map(_key, cards))
        self.images = {key: image for key, image in self.images.items() if key in keys}
        self._arrange()

    def show_message(self, message: str, is_fault: bool = False) -> None:
        self.show_cards(())
        self.message, self._is_fault = message, is_fault

    def outdated(self) -> dict[Key, Plot]:
        """The histograms in view that are not drawn as they should be."""
        scale = self.devicePixelRatioF()
        plots = {_key(card): plot_of(card, box, scale) for card, box in self._in_view() if card.series}
        return {
            key: plot for key, plot in plots.items() if key not in self.images or self.images[key][0] != plot
        }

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
                drawn = self.images.get(_key(card))
                paint_card(painter, card, box, None if drawn is None else drawn[1])
        if not self._soon.isActive():
            self._soon.start()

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

    def _draw_plots(self) -> None:
        """One batch at a time, so that statistics that keep growing cannot starve the drawing."""
        busy = self._drawing is not None and self._drawing.is_alive()
        while self._drawn:
            key, plot, image = self._drawn.popleft()
            if plot.background == theme.current().node.name():
                self.images[key] = plot, image
                self.viewport().update()
        if busy:
            self._soon.start()
        elif self.isVisible() and (plots := self.outdated()):
            self._drawing = threading.Thread(target=_draw, args=(plots, self._drawn), name="feedline-plots")
            self._drawing.start()
            self._soon.start()

    def _restyle(self) -> None:
        self.images = {}
        self.viewport().update()


def _key(card: Card) -> Key:
    return card.column, card.topic


def _draw(plots: Mapping[Key, Plot], into: deque[tuple[Key, Plot, QImage]]) -> None:
    from feedline_studio.panels.stats.plots import drawn

    for key, plot in plots.items():
        try:
            image = drawn(plot)
        except Exception:  # it stays blank, or it would be tried again and again
            traceback.print_exc()
            image = QImage()
        into.append((key, plot, image))
