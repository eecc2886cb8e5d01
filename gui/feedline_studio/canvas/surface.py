"""Turns the mouse into gestures."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.gestures import BoxSelect, Gesture, Move, Pan, Resize
from feedline_studio.canvas.items import AnnotationItem, WireItem
from feedline_studio.canvas.wire_gestures import CutWires, DrawWire, Rewire
from feedline_studio.editing.session import Session
from feedline_studio.editing.wiring import End

_Button, _Modifier = Qt.MouseButton, Qt.KeyboardModifier


class Surface(Camera):
    wire_let_go = Signal(QPointF, object)
    """In empty space: where, and the End that it was drawn from."""

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(session, parent)
        self.gesture: Gesture | None = None
        self._button = _Button.NoButton
        self._pressed_at = QPointF()
        self._pointer: QPointF | None = None
        self._dragging = self._space_held = False
        self._edge_scroll = QTimer(self, interval=16)
        self._edge_scroll.timeout.connect(self._scroll_at_edge)
        self.viewport().setMouseTracking(True)
        self.graph.about_to_change.connect(self.cancel_gesture)

    def pointer(self) -> QPointF:
        """In the scene: where the mouse is, or the middle of the view if it is elsewhere."""
        return self.visible_area().center() if self._pointer is None else self.to_scene(self._pointer)

    def wire_at(self, point: QPointF) -> WireItem | None:
        return self.graph.wire_at(point, 6 / self.zoom)

    def end_at(self, point: QPointF) -> End | None:
        return self.graph.end_at(point, min(max(10, 8 / self.zoom), 24))

    def cancel_gesture(self) -> None:
        if gesture := self._end_gesture():
            gesture.cancel()

    def _end_gesture(self) -> Gesture | None:
        gesture, self.gesture = self.gesture, None
        self._dragging = False
        self._edge_scroll.stop()
        self.viewport().unsetCursor()
        self.redraw()
        return gesture

    def _gesture_for(self, event: QMouseEvent) -> Gesture | None:
        point, button, held = self.to_scene(event.position()), event.button(), event.modifiers()
        if button == _Button.MiddleButton or (button == _Button.LeftButton and self._space_held):
            return Pan(self, point)
        if button != _Button.LeftButton:
            return (
                CutWires(self, point)
                if button == _Button.RightButton and held & _Modifier.ControlModifier
                else None
            )
        extend = bool(held & (_Modifier.ShiftModifier | _Modifier.ControlModifier))
        if end := self.end_at(point):
            plugged = (
                item
                for (wire, slot), item in self.graph.wires.items()
                if (wire.target, wire.target_port, slot, False)
                == (end.node, end.port.name, end.slot, end.is_output)
            )
            return self._rewire(point, next(plugged, None)) or DrawWire(
                self, point, end, self.wire_let_go.emit
            )
        item = self.graph.box_at(point)
        if isinstance(item, AnnotationItem) and item.grip().contains(point):
            return Resize(self, point, item)
        if item is not None:
            return Move(self, point, item.id, extend, lift=bool(held & _Modifier.AltModifier))
        return self._rewire(point, None if extend else self.wire_at(point)) or BoxSelect(self, point, extend)

    def _rewire(self, point: QPointF, item: WireItem | None) -> Rewire | None:
        socket = item and self.graph.nodes[item.wire.source].socket(item.wire.source_port, True)
        return Rewire(self, point, item, socket.end) if item and socket else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        self._pointer = event.position()
        if self.gesture is not None:
            self.cancel_gesture()
            return
        self.gesture = self._gesture_for(event)
        self._button, self._pressed_at = event.button(), event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if self.gesture is None:
            self.viewport().setCursor(self._cursor_at(self.pointer()))
            return
        if not self._dragging:
            if (self._pointer - self._pressed_at).manhattanLength() < QApplication.startDragDistance() / 2:
                return
            self._dragging = True
            self.viewport().setCursor(self.gesture.cursor)
            if self.gesture.scrolls:
                self._edge_scroll.start()
        self.gesture.drag(self.pointer())
        self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.gesture is None or event.button() != self._button:
            return
        self.mouseMoveEvent(event)
        dragged = self._dragging
        if gesture := self._end_gesture():
            (gesture.drop if dragged else gesture.click)()

    def _cursor_at(self, point: QPointF) -> Qt.CursorShape:
        if self._space_held:
            return Qt.CursorShape.OpenHandCursor
        if self.end_at(point):
            return DrawWire.cursor
        item = self.graph.box_at(point)
        return (
            Resize.cursor
            if isinstance(item, AnnotationItem) and item.grip().contains(point)
            else Gesture.cursor
        )

    def _scroll_at_edge(self) -> None:
        if self.gesture is None or self._pointer is None:
            return
        x, y, view = self._pointer.x(), self._pointer.y(), self.viewport()
        past = (x - max(0, min(x, view.width())), y - max(0, min(y, view.height())))
        if any(past):
            across, down = (max(-24, min(-distance / 3, 24)) for distance in past)
            self.pan_by(QPointF(across, down))
            self.gesture.drag(self.pointer())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._hold_space(True)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._hold_space(False)

    def _hold_space(self, held: bool) -> None:
        self._space_held = held
        if self.gesture is None:
            self.viewport().setCursor(self._cursor_at(self.pointer()))

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._hold_space(False)
        if event.reason() != Qt.FocusReason.MenuBarFocusReason:  # Alt, which is part of a gesture
            self.cancel_gesture()
        super().focusOutEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        if self.gesture is None:
            self._pointer = None

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        if self.gesture is not None and self._dragging:
            painter.save()
            self.gesture.paint(painter)
            painter.restore()
