"""Looking at the scene: pan, zoom and the level of detail."""

from __future__ import annotations

import math

from PySide6.QtCore import QEvent, QLineF, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QInputDevice,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsView, QStyleOptionGraphicsItem, QWidget

from feedline_studio import theme
from feedline_studio.canvas.overview import Overview
from feedline_studio.canvas.scene import GraphScene
from feedline_studio.editing.session import Session

MIN_ZOOM, MAX_ZOOM = 0.005, 2.5
GRID = 20
_CROWD = 100
"""With more nodes than this, the overview takes over sooner."""
_FIT_MARGIN = 28
_LOOK_AHEAD = 170
"""Pixels left free to the right of what is scrolled in, so that the minimap does not cover it."""
_SETTLE_MS = 120


class Camera(QGraphicsView):
    moved = Signal()

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.session = session
        self.graph = GraphScene(session, self)
        self.overview = Overview(self.graph)
        self.zoom = 1.0
        self._fitted = True
        """Nothing has moved since the view was fitted, so it fits again when the window is resized."""
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self.redraw)
        self.setScene(self.graph)
        self.setInteractive(False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        self.graph.reshaped.connect(self.redraw)
        self.graph.restyled.connect(self.redraw)
        session.document_changed.connect(self._stop_fitting)
        session.was_reset.connect(self.zoom_to_fit)

    def redraw(self) -> None:
        self.viewport().update()

    def to_scene(self, point: QPointF) -> QPointF:
        return self.viewportTransform().inverted()[0].map(point)

    def visible_area(self) -> QRectF:
        return self.viewportTransform().inverted()[0].mapRect(QRectF(self.viewport().rect()))

    def pan_by(self, pixels: QPointF) -> None:
        """Shift what is shown by this much."""
        for bar, distance in (
            (self.horizontalScrollBar(), pixels.x()),
            (self.verticalScrollBar(), pixels.y()),
        ):
            bar.setValue(bar.value() - round(distance))
        self._fitted = False
        self._settling.start()
        self.moved.emit()

    def look_at(self, point: QPointF, zoom: float | None = None, at: QPointF | None = None) -> None:
        """Put a point of the scene at a place in the view, by default the middle."""
        if zoom is not None:
            self.zoom = max(MIN_ZOOM, min(zoom, MAX_ZOOM))
            self.setTransform(QTransform.fromScale(self.zoom, self.zoom))
        place = QRectF(self.viewport().rect()).center() if at is None else at
        self.pan_by(place - self.viewportTransform().map(point))

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        at = QRectF(self.viewport().rect()).center() if at is None else at
        self.look_at(self.to_scene(at), self.zoom * factor, at)

    def frame_area(self, area: QRectF) -> None:
        room = self.viewport().size().toSizeF()
        across = (room.width() - 2 * _FIT_MARGIN) / max(area.width(), 1)
        down = (room.height() - 2 * _FIT_MARGIN) / max(area.height(), 1)
        self.look_at(area.center(), 1.0 if area.isEmpty() else min(across, down, 1.0))
        self._settling.stop()

    def zoom_to_fit(self) -> None:
        self.frame_area(self.graph.room())
        self._fitted = True

    def bring_into_view(self, area: QRectF) -> None:
        """Pan only if it is not in view."""
        margin = _FIT_MARGIN / self.zoom
        seen = self.visible_area().adjusted(margin, margin, -margin, -margin)
        beyond = area.right() - seen.right()
        down = max(min(0.0, seen.bottom() - area.bottom()), seen.top() - area.top())
        ahead = min(-beyond - _LOOK_AHEAD / self.zoom, 0.0) if beyond > 0 or down < 0 else 0.0
        right = max(ahead, seen.left() - area.left())
        if right or down:
            self.pan_by(QPointF(right, down) * self.zoom)

    def _stop_fitting(self) -> None:
        self._fitted = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._fitted:
            self.zoom_to_fit()
        self.moved.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms. Two fingers pan, and zoom with Ctrl, which is how Windows sends a pinch."""
        angle = event.angleDelta()
        is_wheel = (
            event.phase() == Qt.ScrollPhase.NoScrollPhase
            and event.deviceType() != QInputDevice.DeviceType.TouchPad
            and angle.x() == 0
            and angle.y() != 0
        )
        if is_wheel or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.18 ** ((angle.y() or event.pixelDelta().y()) / 120), event.position())
        else:
            self.pan_by(QPointF(angle) / 2 if event.pixelDelta().isNull() else QPointF(event.pixelDelta()))
        event.accept()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom_by(1 + event.value(), event.position())
            elif event.gestureType() == Qt.NativeGestureType.PanNativeGesture:
                self.pan_by(event.delta())
            elif event.gestureType() == Qt.NativeGestureType.SmartZoomNativeGesture:
                self.zoom_to_fit()
            return True
        return super().viewportEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        sprites = self.graph.sprites
        sprites.begin_frame(self.zoom, self.devicePixelRatioF(), moving=self._settling.isActive())
        if self.zoom < (0.4 if len(self.graph.nodes) > _CROWD else 0.12):
            self._paint_from_afar()
        else:
            super().paintEvent(event)
        if sprites.behind:
            QTimer.singleShot(0, self, self.redraw)

    def _paint_from_afar(self) -> None:
        seen, transform = self.visible_area(), self.viewportTransform()
        with QPainter(self.viewport()) as painter:
            painter.setTransform(transform)
            self.drawBackground(painter, seen)
            for item in (*self.graph.frames.values(), *self.graph.notes.values()):
                if item.box().intersects(seen):
                    painter.setTransform(item.deviceTransform(transform))
                    item.paint(painter, QStyleOptionGraphicsItem())
            painter.setTransform(transform)
            self.overview.paint(painter)
            self.drawForeground(painter, seen)

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        colours, area = theme.current(), QRectF(rect)
        step = 2 * GRID * 4 ** max(0, math.ceil(math.log(0.45 / self.zoom, 4)))
        xs = range(math.floor(area.left() / step) * step, math.ceil(area.right()), step)
        ys = range(math.floor(area.top() / step) * step, math.ceil(area.bottom()), step)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.fillRect(area.adjusted(-step, -step, step, step), colours.canvas)
        painter.setPen(QPen(theme.mix(colours.canvas, colours.grid, 0.4), 0))
        lines = [QLineF(x, area.top(), x, area.bottom()) for x in xs]
        painter.drawLines(lines + [QLineF(area.left(), y, area.right(), y) for y in ys])
        painter.restore()
