"""The shapes and legend of a picture, drawn with Qt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from feedline.inspection.views import overlay
from feedline.inspection.views.overlay import Colour, Key, Point
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.rendering import legend_of
from feedline_studio.preview.cells import Cell


def draw_shapes(painter: QPainter, area: QRectF, picture: Picture) -> None:
    """Over a picture that fills `area`."""
    if picture.shapes:
        with _pen(painter, area) as pen:
            scale = area.width() / picture.size[0]
            overlay.draw_shapes(pen, picture.shapes, scale, (area.width(), area.height()))


def draw_legend(painter: QPainter, area: QRectF, keys: Sequence[Key]) -> None:
    with _pen(painter, area) as pen:
        overlay.draw_legend(pen, keys, area.width())


class Legend(QWidget):
    """A line that names the colours drawn over some samples. Where there are none, it takes no room."""

    def __init__(self) -> None:
        super().__init__()
        self.keys: list[Key] = []
        self.hide()

    def show_for(self, cells: Iterable[Cell]) -> None:
        self.keys = legend_of(cell.sample for cell in cells)
        self.setFixedHeight(self.fontMetrics().height() + 8)
        self.setVisible(bool(self.keys))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_legend(painter, QRectF(self.rect()).adjusted(8, 4, -8, -4), self.keys)


@contextmanager
def _pen(painter: QPainter, area: QRectF) -> Iterator[_Pen]:
    painter.save()
    try:
        clip = Qt.ClipOperation
        painter.setClipRect(area, clip.IntersectClip if painter.hasClipping() else clip.ReplaceClip)
        painter.translate(area.topLeft())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = painter.font()
        font.setPointSizeF(max(font.pointSizeF() * (0.75 if area.width() < 300 else 1), 6))
        painter.setFont(font)
        yield _Pen(painter)
    finally:
        painter.restore()


class _Pen:
    def __init__(self, painter: QPainter) -> None:
        self._painter = painter

    def line(self, points: Sequence[Point], colour: Colour) -> None:
        self._painter.setPen(QPen(QColor(*colour), 1.5))
        self._painter.drawPolyline([QPointF(*point) for point in points])

    def dot(self, centre: Point, radius: float, colour: Colour, filled: bool) -> None:
        self._painter.setPen(QPen(QColor("black"), 0.5) if filled else QPen(QColor(*colour), 1.2))
        self._painter.setBrush(QColor(*colour) if filled else Qt.BrushStyle.NoBrush)
        self._painter.drawEllipse(QPointF(*centre), radius + 0.5, radius + 0.5)

    def tag(self, corner: Point, text: str, colour: Colour) -> None:
        box = QRectF(QPointF(*corner), QSizeF(*self.tag_size(text)))
        self._painter.fillRect(box, QColor(*colour))
        self._painter.setPen(QColor(*overlay.ink_on(colour)))
        self._painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def tag_size(self, text: str) -> Point:
        metrics = self._painter.fontMetrics()
        return metrics.horizontalAdvance(text) + 4, metrics.height()
