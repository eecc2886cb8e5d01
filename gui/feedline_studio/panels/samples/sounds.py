"""Waveforms and spectrograms between their axes, and listening to a sound."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QRect, Qt, QTemporaryDir, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from feedline.formats.audio.decoding import wav_bytes
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.plots import Plot
from feedline_studio import theme

_TICK = 3


def paint_plot(painter: QPainter, rect: QRect, image: QImage, plot: Plot) -> QRect:
    """Returns where the picture lies."""
    painter.save()
    if rect.height() < 240:
        font = painter.font()
        font.setPointSizeF(max(font.pointSizeF() * 0.8, 6))
        painter.setFont(font)
    metrics = painter.fontMetrics()
    line, left = metrics.height(), metrics.horizontalAdvance("000 Hz") + 2 * _TICK + 2
    area = rect.adjusted(left, 0, 0, -line - _TICK)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, area.width() <= 2 * image.width())
    painter.drawImage(area, image)
    painter.setPen(theme.current().muted)
    for place, text in plot.x.ticks(metrics.horizontalAdvance("00.00 s0") / max(area.width(), 1)):
        x, width = area.left() + round(place * (area.width() - 1)), metrics.horizontalAdvance(text)
        painter.drawLine(x, area.bottom() + 1, x, area.bottom() + _TICK)
        painter.drawText(min(x - width // 2, rect.right() - width), rect.bottom() - metrics.descent(), text)
    height = area.height() / plot.lanes
    for lane in range(plot.lanes):
        top = area.top() + lane * height
        for place, text in plot.y.ticks(1.5 * line / max(height, 1)):
            y = round(top + (1 - place) * (height - 1))
            painter.drawLine(area.left() - _TICK, y, area.left() - 1, y)
            label = QRect(
                rect.left(), round(min(max(y - line / 2, top), top + height - line)), left - 5, line
            )
            painter.drawText(label, Qt.AlignmentFlag.AlignRight | Qt.TextFlag.TextDontClip, text)
    painter.restore()
    return area


class PlotView(QWidget):
    """Pointing at it tells the time, the frequency and the value."""

    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self._image, self.area = QImage(), QRect()
        self._folder: QTemporaryDir | None = None
        self._heard = 0
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(240, 200)

    def show_picture(self, picture: Picture, image: QImage) -> None:
        self.picture, self._image = picture, image
        self.update()

    def listen(self) -> None:
        """In the system's player. The file goes when the editor closes."""
        plot = None if self.picture is None else self.picture.plot
        if plot is None or plot.samples is None:
            return
        self._folder, self._heard = self._folder or QTemporaryDir(), self._heard + 1
        file = Path(self._folder.filePath(f"sample-{self._heard}.wav"))
        file.write_bytes(wav_bytes(plot.samples, plot.sample_rate))
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(file)):
            self.pointed.emit(f"No program here plays WAV files. It is saved as {file}")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current().panel)
            if self.picture is not None and self.picture.plot is not None:
                self.area = paint_plot(
                    painter, self.rect().adjusted(8, 8, -8, -4), self._image, self.picture.plot
                )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, area, picture = event.position().toPoint(), self.area, self.picture
        if picture is None or (plot := picture.plot) is None or not area.contains(point):
            return
        across, down = (point.x() - area.left()) / area.width(), (point.y() - area.top()) / area.height()
        parts = [plot.x.label(plot.x.at(across), 4), plot.y.label(plot.y.at(1 - down * plot.lanes % 1), 3)]
        if (values := picture.values) is not None:
            parts.append(
                f"{values[int(down * len(values)), int(across * values.shape[1]), 0]:.5g} {plot.unit}"
            )
        self.pointed.emit("    ".join(parts))
