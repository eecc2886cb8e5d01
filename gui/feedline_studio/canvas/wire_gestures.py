"""Drags that draw, move and cut wires."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QPainterPath, QPainterPathStroker, QPen

from feedline.document.model import edits
from feedline_studio import theme
from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.face import WRAPPED, font
from feedline_studio.canvas.gestures import Gesture
from feedline_studio.canvas.items import NodeItem, WireItem, wire_path
from feedline_studio.editing import wiring
from feedline_studio.editing.wiring import End

_SNAP = 18


class DrawWire(Gesture):
    """From a port to another. Dropped in empty space, it calls `ask` for a node to put there."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(
        self, camera: Camera, start: QPointF, fixed: End, ask: Callable[[QPointF, End], None]
    ) -> None:
        super().__init__(camera, start)
        self.fixed, self._ask = fixed, ask
        self.base = self.session.document
        self.point = start
        self.target: End | None = None
        self.refusal = ""
        cycling = {fixed.node, *(self.base.upstream if fixed.is_output else self.base.downstream)(fixed.node)}
        self._fitting = [
            socket.end
            for key, item in self.graph.nodes.items()
            for socket in item.face.sockets
            if key not in cycling
            and socket.end.is_output != fixed.is_output
            and socket.end.port.type == fixed.port.type
        ]

    def drag(self, point: QPointF) -> None:
        self.point = point
        self.target = self._end_near(point)
        self.refusal = ""
        if self.target is not None and self.target not in self._fitting:
            reason = "a wire must lead from an output port to an input port."
            if self.target.is_output != self.fixed.is_output:
                reason = edits.why_not_connect(self.base, wiring.between(self.fixed, self.target)) or reason
            self.refusal = reason[0].upper() + reason[1:]

    def _end_near(self, point: QPointF) -> End | None:
        """A port, or if the pointer is over a node, the best of that node's."""
        end = self.graph.end_at(point, max(_SNAP, _SNAP / 2 / self.camera.zoom))
        item = self.graph.nodes[end.node] if end else self.graph.box_at(point)
        if not isinstance(item, NodeItem) or (end and end.is_output != self.fixed.is_output):
            return end
        best = min(
            item.face.sockets,
            key=lambda s: (
                s.end not in self._fitting,
                s.end.is_output == self.fixed.is_output,
                s.wired and s.end.port.many,
                abs(item.y() + s.y - point.y()),
            ),
            default=None,
        )
        return best.end if best else None

    def drop(self) -> None:
        if self.target is None:
            self.drop_in_space()
        elif not self.refusal:
            document = wiring.plug(self.base, self.fixed, self.target)
            if document.wires_into(self.target.node) != self.session.document.wires_into(
                self.target.node
            ) or (set(document.wires) != set(self.session.document.wires)):
                fed = wiring.between(self.fixed, self.target).target
                self.session.apply(
                    "Connect", wiring.with_weights_following(self.session.document, document, fed)
                )
        elif self.target.node != self.fixed.node:
            self.session.message.emit(self.refusal)

    def drop_in_space(self) -> None:
        self._ask(self.point, self.fixed)

    def click(self) -> None:
        """A click on an output shows what leaves by it."""
        self.session.select([self.fixed.node], self.fixed.port.name if self.fixed.is_output else None)

    def paint(self, painter: QPainter) -> None:
        colours, seen = theme.current(), self.camera.visible_area()
        colour = colours.port_colour(self.fixed.port.type.value)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(colour, 1.5))
        for end in self._fitting:
            if seen.contains(centre := self.graph.anchor(end)):
                radius = 11 if end == self.target else 8.5
                painter.drawEllipse(centre, radius, radius)
        loose = self.graph.anchor(self.target) if self.target and not self.refusal else self.point
        refused = self.refusal and self.target and self.target.node != self.fixed.node
        ends = (self.graph.anchor(self.fixed), loose)
        path = wire_path(*(ends if self.fixed.is_output else reversed(ends)))
        painter.strokePath(path, QPen(colours.error if refused else colour, max(2.5, 1.5 / self.camera.zoom)))
        if refused:
            self._paint_refusal(painter)

    def _paint_refusal(self, painter: QPainter) -> None:
        colours, corner = theme.current(), painter.worldTransform().map(self.point) + QPointF(20, 22)
        painter.resetTransform()
        box = QFontMetricsF(font(12)).boundingRect(QRectF(0, 0, 240, 0), WRAPPED, self.refusal)
        box.moveTo(min(corner.x(), self.camera.width() - box.width() - 12), corner.y())
        painter.setPen(QPen(colours.error, 1))
        painter.setBrush(colours.panel)
        painter.drawRoundedRect(box.adjusted(-7, -5, 7, 5), 5, 5)
        painter.setFont(font(12))
        painter.setPen(colours.text)
        painter.drawText(box.adjusted(0, 0, 2, 2), WRAPPED, self.refusal)


class Rewire(DrawWire):
    """Picks up a wire by its input end. Dropped in empty space, the wire is gone."""

    def __init__(self, camera: Camera, start: QPointF, item: WireItem, source: End) -> None:
        super().__init__(camera, start, source, lambda point, end: None)
        self._item = item
        self.base = wiring.unplug(self.base, item.wire)

    def drag(self, point: QPointF) -> None:
        if self._item.isVisible():
            self._item.hide()
            self.graph.reshaped.emit()
        super().drag(point)

    def drop(self) -> None:
        self.cancel()
        super().drop()

    def drop_in_space(self) -> None:
        self.session.apply("Disconnect", self.base)

    def click(self) -> None:
        self.session.select(())
        self.graph.select_wire(self._item)

    def cancel(self) -> None:
        self._item.show()
        self.graph.reshaped.emit()


class CutWires(Gesture):
    """A stroke that removes the wires it crosses."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, camera: Camera, start: QPointF) -> None:
        super().__init__(camera, start)
        self._stroke = QPainterPath(start)
        self._crossed: set[WireItem] = set()

    def drag(self, point: QPointF) -> None:
        step = QPainterPath(self._stroke.currentPosition())
        step.lineTo(point)
        self._stroke.lineTo(point)
        blade = QPainterPathStroker().createStroke(step)
        self._crossed.update(
            item for item in self.graph.wires_in(blade.boundingRect()) if item.touches(blade)
        )
        self.graph.light(self._crossed)

    def drop(self) -> None:
        self.cancel()
        document = self.session.document
        for item in self._crossed:
            document = wiring.unplug(document, item.wire)
        self.session.apply("Cut wires", document)

    def cancel(self) -> None:
        self.graph.light(())

    def paint(self, painter: QPainter) -> None:
        painter.strokePath(
            self._stroke, QPen(theme.current().error, 1.5 / self.camera.zoom, Qt.PenStyle.DashLine)
        )
