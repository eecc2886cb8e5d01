"""One sample at full size, down to the numbers in its pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QShortcut, QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QHBoxLayout,
    QPlainTextEdit,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.rendering import MAX_TEXT, Sample, values_text
from feedline_studio import plain, theme
from feedline_studio.panels.samples.grid import describe
from feedline_studio.panels.samples.overlay import draw_legend, draw_shapes
from feedline_studio.panels.samples.sounds import PlotView
from feedline_studio.panels.samples.token_text import KEY, TokenText
from feedline_studio.preview.cells import Cell, to_image

_NUMBERS_FROM = 56
"""The size on screen from which a pixel has room for its values."""
_MAX_SCALE = 160.0
_PIXELS_HINT = "Scroll to zoom, drag to pan, point at a pixel for its values."


@dataclass(frozen=True)
class Closeup:
    """Made off the GUI thread."""

    sample: Sample
    images: tuple[tuple[QImage, QImage], ...]
    """Each picture, plain and with its mask."""
    place: str

    @classmethod
    def of(cls, sample: Sample, place: str) -> Closeup:
        images = []
        for picture in sample.pictures:
            bare = to_image(picture.rgb)
            images.append((bare, bare if picture.mask is None else to_image(picture.tinted())))
        return cls(sample, tuple(images), place)


class PixelView(QWidget):
    """The wheel zooms about the pointer, a drag pans, and a double click fits."""

    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self._image = QImage()
        self._overlays = True
        self._zoom: tuple[float, QPointF] | None = None
        self._grabbed = QPointF()
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(240, 200)

    def show_picture(self, picture: Picture, image: QImage, overlays: bool) -> None:
        if self.picture is None or self.picture.size != picture.size:
            self._zoom = None
        self.picture, self._image, self._overlays = picture, image, overlays
        self.update()

    def placement(self) -> tuple[float, QPointF]:
        """The scale, and where the picture's corner lies."""
        if self._zoom is not None:
            return self._zoom
        width, height = max(self._image.width(), 1), max(self._image.height(), 1)
        scale = min(self.width() / width, self.height() / height)
        return scale, QPointF(self.width() - width * scale, self.height() - height * scale) / 2

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current().canvas)
            if self.picture is None:
                return
            scale, corner = self.placement()
            left, top = (max(math.floor(-edge / scale), 0) for edge in (corner.x(), corner.y()))
            right = min(math.ceil((self.width() - corner.x()) / scale), self._image.width())
            bottom = min(math.ceil((self.height() - corner.y()) / scale), self._image.height())
            if right <= left or bottom <= top:
                return
            seen = QRectF(left, top, right - left, bottom - top)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, scale < 1)
            painter.drawImage(QRectF(corner + seen.topLeft() * scale, seen.size() * scale), self._image, seen)
            if self._overlays:
                draw_shapes(painter, QRectF(corner, QSizeF(self._image.size()) * scale), self.picture)
                line = self.fontMetrics().height()
                draw_legend(
                    painter, QRectF(6, self.height() - line - 6, self.width() - 12, line), self.picture.legend
                )
            if scale >= _NUMBERS_FROM and self.picture.values is not None:
                for y in range(top, bottom):
                    for x in range(left, right):
                        light = self._image.pixelColor(x, y).lightness() > 127
                        painter.setPen(Qt.GlobalColor.black if light else Qt.GlobalColor.white)
                        numbers = "\n".join(
                            f"{number:.5g}" for number in self.picture.values[y, x, :4].tolist()
                        )
                        square = QRectF(corner + QPointF(x, y) * scale, QSizeF(scale, scale))
                        painter.drawText(square, Qt.AlignmentFlag.AlignCenter, numbers)

    def wheelEvent(self, event: QWheelEvent) -> None:
        scale, corner = self.placement()
        least = min(scale, 32 / max(self._image.width(), self._image.height(), 1))
        wanted = min(max(scale * 1.3 ** (event.angleDelta().y() / 120), least), max(_MAX_SCALE, scale))
        self._zoom = wanted, event.position() - (event.position() - corner) * (wanted / scale)
        self._point(event.position())
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = event.position()
        self._point(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._zoom = None
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            scale, corner = self.placement()
            self._zoom, self._grabbed = (scale, corner + event.position() - self._grabbed), event.position()
            self.update()
        self._point(event.position())

    def _point(self, position: QPointF) -> None:
        scale, corner = self.placement()
        x, y = (
            math.floor((position.x() - corner.x()) / scale),
            math.floor((position.y() - corner.y()) / scale),
        )
        picture, parts = self.picture, [f"{scale:.0%}"]
        if picture is not None and picture.values is not None and self._image.rect().contains(x, y):
            parts += [f"x {x}, y {y}", values_text(picture.values[y, x])]
            if picture.mask is not None:
                number = int(picture.mask[y, x])
                key = picture.mask_keys.get(number)
                name = key.name if key and key.name != str(number) else ""
                parts.append(f"mask {number} {name}".strip())
        self.pointed.emit("    ".join(parts))


class ZoomView(QDialog):
    """It stays open beside the editor and follows edits."""

    stepped = Signal(int)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._closeup: Closeup | None = None
        self.pixels, self.plot, self.tokens = PixelView(), PlotView(), TokenText()
        self.readout = plain.label(role="muted")
        self.readout.setMinimumWidth(1)
        for pointed in (self.pixels.pointed, self.plot.pointed, self.tokens.pointed):
            pointed.connect(self.readout.setText)
        self.listen = plain.button("Listen", theme.icon("play"))
        self.listen.setToolTip("Play it in the system's player (Space)")
        self.listen.clicked.connect(self.plot.listen)
        QShortcut(QKeySequence("Space"), self.listen).activated.connect(self.listen.click)
        self.details = QPlainTextEdit(readOnly=True)
        self.column = QComboBox()
        self.column.activated.connect(self._show_picture)
        self.overlays = QCheckBox("Annotations")
        self.overlays.setChecked(True)
        self.overlays.toggled.connect(self._show_picture)
        self.previous, self.next = (
            self._stepper("left", "Previous sample", -1),
            self._stepper("right", "Next sample", 1),
        )

        bar = QHBoxLayout()
        for widget in (self.previous, self.next, self.column, self.overlays, self.listen):
            bar.addWidget(widget)
        bar.addWidget(self.readout, 1)
        split = QSplitter(Qt.Orientation.Vertical)
        for number, view in enumerate((self.pixels, self.plot, self.tokens)):
            split.addWidget(view)
            split.setStretchFactor(number, 1)
        split.addWidget(self.details)
        split.setSizes([480, 480, 480, 120])
        layout = QVBoxLayout(self)
        layout.addLayout(bar)
        layout.addWidget(split, 1)
        self.details.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.resize(760, 640)

    def _stepper(self, direction: str, tip: str, step: int) -> QToolButton:
        button = QToolButton()
        button.setIcon(theme.icon(f"chevron-{direction}"))
        button.setToolTip(f"{tip} ({direction.capitalize()})")
        button.clicked.connect(lambda: self.stepped.emit(step))
        QShortcut(QKeySequence(direction.capitalize()), self).activated.connect(button.click)
        return button

    def show_closeup(self, closeup: Closeup, title: str) -> None:
        self._closeup, sample = closeup, closeup.sample
        self.setWindowTitle(title)
        chosen = self.column.currentText()
        self.column.clear()
        self.column.addItems([picture.column for picture in sample.pictures])
        self.column.setCurrentText(chosen)
        self.column.setVisible(len(sample.pictures) > 1)
        self.overlays.setVisible(any(each.shapes or each.mask is not None for each in sample.pictures))
        tokens = [field for field in sample.fields if field.tokens]
        self.tokens.show_fields(tokens)
        self.tokens.setVisible(bool(tokens))
        self.readout.setText(KEY if tokens else "")
        lines = [describe(Cell(sample, (), place=closeup.place), MAX_TEXT)]
        for picture in sample.pictures:
            lines += [str(shape) for shape in picture.shapes if shape.kind not in ("line", "name")]
        for field in sample.fields:
            if ids := [str(token.number) for token in field.tokens if token.number is not None]:
                lines.append(f"{field.column} ids: {' '.join(ids)}")
        self.details.setPlainText("\n".join(lines))
        self._show_picture()

    def show_problem(self, sentence: str) -> None:
        self.show_closeup(Closeup.of(Sample(), sentence), self.windowTitle())

    def _show_picture(self) -> None:
        picture = None
        if self._closeup is not None and self._closeup.images:
            number, overlays = max(self.column.currentIndex(), 0), self.overlays.isChecked()
            picture, image = self._closeup.sample.pictures[number], self._closeup.images[number][overlays]
            if picture.plot is None:
                self.pixels.show_picture(picture, image, overlays)
            else:
                self.plot.show_picture(picture, image)
            self.readout.setText(_PIXELS_HINT if picture.plot is None else " · ".join(picture.notes))
        plot = None if picture is None else picture.plot
        self.pixels.setVisible(picture is not None and plot is None)
        self.plot.setVisible(plot is not None)
        self.listen.setVisible(plot is not None and plot.samples is not None)
