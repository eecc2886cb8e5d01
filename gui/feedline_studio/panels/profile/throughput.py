"""Rows per second over a run. Qt draws it, since matplotlib would take time from the run that it shows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from feedline_studio import theme

_SMOOTHING = 6
"""Readings that a rate is taken over, since batches come in bursts."""


def rates(readings: Sequence[tuple[float, int]]) -> list[tuple[float, float]]:
    """Seconds, and the rows per second up to then."""
    spans = ((readings[max(k - _SMOOTHING, 0)], readings[k]) for k in range(1, len(readings)))
    return [(now, (rows - before) / (now - then)) for (then, before), (now, rows) in spans if now > then]


class Throughput(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.points: list[tuple[float, float]] = []
        self.setMinimumSize(150, 70)

    def show_readings(self, readings: Sequence[tuple[float, int]]) -> None:
        self.points = rates(readings)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        look = theme.current()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(look.muted)
            painter.drawText(QRectF(4, 0, self.width(), 24), Qt.AlignmentFlag.AlignVCenter, "Rows per second")
            if self.points:
                self._paint_curve(painter)

    def _paint_curve(self, painter: QPainter) -> None:
        look, font = theme.current(), painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        top, end = _rounded_up(max(rate for _, rate in self.points)), self.points[-1][0]
        left = painter.fontMetrics().horizontalAdvance(_short(top / 2) + "0") + 10
        area = QRectF(self.rect()).adjusted(left, 32, -8, -22)
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for share in (0, 0.5, 1):
            y = round(area.bottom() - share * area.height()) + 0.5
            painter.setPen(look.border)
            painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
            painter.setPen(look.muted)
            painter.drawText(QRectF(0, y - 8, left - 5, 16), right, _short(top * share))
        below = QRectF(area.left(), area.bottom() + 2, area.width(), 16)
        painter.drawText(below, Qt.AlignmentFlag.AlignVCenter, "0")
        painter.drawText(below, right, f"{end:,.{2 if end < 1 else 1}f} s")
        curve = [
            QPointF(area.left() + area.width() * seconds / end, area.bottom() - area.height() * rate / top)
            for seconds, rate in [(0.0, self.points[0][1]), *self.points]
        ]
        wash = QColor(look.accent)
        wash.setAlpha(50)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(wash)
        painter.drawPolygon(QPolygonF([area.bottomLeft(), *curve, area.bottomRight()]))
        painter.setPen(QPen(look.accent, 1))
        painter.drawPolyline(QPolygonF(curve))


def _rounded_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(max(value, 1e-3)))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * unit >= value)


def _short(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e4 else f"{value:,g}"
