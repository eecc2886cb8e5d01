"""Histograms, and which bins lie under the pointer."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from feedline.inspection.statistics.cards import Series, number
from feedline_studio import theme

_LEFT, _RIGHT, _BOTTOM, _TOP = 40, 14, 18, 7
_LARGEST = 1e300
"""Beyond it, the width of a range overflows."""


class Plot:
    """Each series as shares of its own values, so that sets of different sizes compare."""

    def __init__(self, series: Sequence[Series], box: QRect) -> None:
        self.series, self._box = series, box
        self.area = QRectF(box.adjusted(_LEFT, _TOP, -_RIGHT, -_BOTTOM))
        shown = [each for each in series if each.counts]
        self.is_whole = all(each.is_whole for each in series)
        self._edges = sorted({_clipped(edge) for each in shown for edge in each.edges}) or [0.0, 1.0]
        low, high = self._edges[0], self._edges[-1]
        margin = (high - low) * 0.02
        if len(self._edges) <= 2:  # one value: a bar in the middle of some room
            margin = max(2.0, abs(low) * 1e-3)
        self._low, self._high = low - margin, high + margin
        self._top = 1.06 * max((max(each.counts) / sum(each.counts) for each in shown), default=1)

    def x_of(self, edge: float) -> float:
        share = (_clipped(edge) - self._low) / (self._high - self._low)
        return self.area.left() + min(max(share, 0), 1) * self.area.width()

    def bins_between(self, x: float, other: float) -> tuple[float, float]:
        """The outer edges of the bins under two places, and of all between."""
        edges, (left, right) = self._edges, sorted((x, other))
        low = max((edge for edge in edges[:-1] if self.x_of(edge) <= left), default=edges[0])
        high = min((edge for edge in edges if edge > low and self.x_of(edge) >= right), default=edges[-1])
        return -math.inf if low <= -_LARGEST else low, math.inf if high >= _LARGEST else high

    def paint(self, painter: QPainter, colours: Sequence[QColor], chosen: tuple[float, float] | None) -> None:
        look, area = theme.current(), self.area
        painter.save()
        self._paint_axes(painter)
        if chosen is not None:
            left, right = map(self.x_of, chosen)
            band = QRectF(left, area.top(), max(right - left, 2), area.height())
            painter.fillRect(band, theme.mix(look.node, look.warning, 0.3))
        for each, colour in zip(self.series, colours, strict=True):
            xs, scale = list(map(self.x_of, each.edges)), area.height() / (sum(each.counts) or 1) / self._top
            # A single value among thousands is the very one to click on.
            ys = [area.bottom() - max(count * scale, 2 * bool(count)) for count in each.counts]
            steps = [QPointF(x, y) for k, y in enumerate(ys) for x in xs[k : k + 2]]
            outline = [QPointF(xs[0], area.bottom()), *steps, QPointF(xs[-1], area.bottom())]
            fill = QColor(colour)
            fill.setAlphaF(0 if each.is_pinned else 0.22 if len(self.series) > 1 else 0.45)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setPen(QPen(colour, 0, Qt.PenStyle.DashLine if each.is_pinned else Qt.PenStyle.SolidLine))
            painter.setBrush(fill)
            painter.drawPolygon(outline)
        painter.restore()

    def _paint_axes(self, painter: QPainter) -> None:
        look, area, metrics = theme.current(), self.area, painter.fontMetrics()
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for share in ticks(0, 100 * self._top, max(area.height() // 30, 2), whole=False):
            y = area.bottom() - area.height() * share / 100 / self._top
            painter.setPen(theme.mix(look.node, look.border, 0.7))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            painter.setPen(look.muted)
            painter.drawText(QRectF(self._box.left(), y - 8, _LEFT - 5, 16), right, f"{share:g}%")
        is_fine = self._high - self._low < 0.01 * max(abs(self._low), abs(self._high))
        taken = float(self._box.left())
        for value in ticks(self._low, self._high, max(area.width() // 40, 3), self.is_whole):
            text = f"{value:.12g}" if is_fine else number(value)
            width = metrics.horizontalAdvance(text)
            left = self.x_of(value + 0.5 * self.is_whole) - width / 2
            if left >= taken and left + width <= self._box.right():
                painter.drawText(QRectF(left, area.bottom() + 2, width + 2, _BOTTOM - 2), 0, text)
                taken = left + width + 8


def ticks(low: float, high: float, most: float, whole: bool) -> list[float]:
    """Round numbers in a range."""
    least = max((high - low) / most, 1.0 if whole else 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next((power * each for each in (1, 2, 5) if power * each >= least), power * 10)
    return [each * step for each in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _clipped(value: float) -> float:
    return min(max(value, -_LARGEST), _LARGEST)
