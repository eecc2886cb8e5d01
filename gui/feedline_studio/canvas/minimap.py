"""A small map of the graph in the view's corner. A click or drag on it moves the view."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from feedline_studio import theme
from feedline_studio.canvas.camera import Camera

_SIZE, _INSET, _PADDING = (168, 104), 10, 8
_LAG_MS = 80


class Minimap(QWidget):
    """It steps aside while the whole graph is in view."""

    def __init__(self, camera: Camera) -> None:
        super().__init__(camera)
        self._camera = camera
        self._wanted = True
        self._dragging = False
        self._picture: QPixmap | None = None
        self._outdated = QTimer(self, singleShot=True, interval=_LAG_MS)
        self._outdated.timeout.connect(self._forget)
        self.setFixedSize(*_SIZE)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Minimap")
        self.hide()
        camera.moved.connect(self._follow)
        camera.graph.reshaped.connect(self._forget_soon)

    def set_wanted(self, wanted: bool) -> None:
        self._wanted = wanted
        self._follow()

    def _forget_soon(self) -> None:
        """Previews arrive node by node and drags move by the pixel, so it catches up only now and then."""
        if not self._outdated.isActive():
            self._outdated.start()

    def _forget(self) -> None:
        self._picture = None
        self._follow()

    def _follow(self) -> None:
        camera, whole = self._camera, self._camera.overview.bounds
        useful = self._dragging or not (whole.isEmpty() or camera.visible_area().contains(whole))
        self.move(camera.width() - self.width() - _INSET, camera.height() - self.height() - _INSET)
        self.setVisible(self._wanted and useful and camera.height() > 2 * self.height())
        self.update()

    def _from_scene(self) -> QTransform:
        whole = self._camera.overview.bounds
        scale = min(
            (self.width() - 2 * _PADDING) / max(whole.width(), 1),
            (self.height() - 2 * _PADDING) / max(whole.height(), 1),
        )
        transform = QTransform.fromTranslate(self.width() / 2, self.height() / 2).scale(scale, scale)
        return transform.translate(-whole.center().x(), -whole.center().y())

    def _painted(self) -> QPixmap:
        colours, graph = theme.current(), self._camera.graph
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colours.border)
            painter.setBrush(colours.panel)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            painter.setTransform(self._from_scene())
            for item in (*graph.frames.values(), *graph.notes.values()):
                painter.fillRect(item.box(), colours.hover)
            self._camera.overview.paint(painter)
        return picture

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture is None:
            self._picture = self._painted()
        accent = theme.current().accent
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(QPen(accent, 1))
            painter.setBrush(QColor(accent.red(), accent.green(), accent.blue(), 28))
            seen = self._from_scene().mapRect(self._camera.visible_area())
            painter.drawRect(seen & QRectF(self.rect()).adjusted(2, 2, -3, -3))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragging = True
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragging:
            self._camera.look_at(self._from_scene().inverted()[0].map(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragging = False
        self._follow()
