"""What a drag can be. A gesture changes only the scene until it is dropped, and then makes one edit."""

from __future__ import annotations

from typing import ClassVar

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from feedline.document.model import edits
from feedline.document.model.catalog import title_of
from feedline.document.model.graph import Document, Point
from feedline_studio import theme
from feedline_studio.canvas import placing
from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.face import HEADER
from feedline_studio.canvas.items import AnnotationItem, WireItem
from feedline_studio.editing import wiring

_SMALLEST = (120.0, 60.0)


class Gesture:
    """Points are in the scene. A press ends in one of `click`, `drop` and `cancel`."""

    cursor: ClassVar[Qt.CursorShape] = Qt.CursorShape.ArrowCursor
    scrolls: ClassVar[bool] = True
    """Whether the view follows a drag past its edge."""

    def __init__(self, camera: Camera, start: QPointF) -> None:
        self.camera, self.graph, self.session = camera, camera.graph, camera.session
        self.start = start

    def drag(self, point: QPointF) -> None:
        """The pointer moved."""

    def drop(self) -> None:
        """The button was released after a drag."""

    def click(self) -> None:
        """The button was released where it was pressed."""

    def cancel(self) -> None:
        """Put the scene back as the document has it."""

    def paint(self, painter: QPainter) -> None:
        """Draw over the scene."""


class Pan(Gesture):
    cursor = Qt.CursorShape.ClosedHandCursor
    scrolls = False

    def drag(self, point: QPointF) -> None:
        self.camera.pan_by((point - self.start) * self.camera.zoom)


class BoxSelect(Gesture):
    """It takes the nodes and notes that it touches, and the frames that it holds whole."""

    def __init__(self, camera: Camera, start: QPointF, extend: bool) -> None:
        super().__init__(camera, start)
        self._kept = self.session.selection if extend else ()
        self._chosen = list(self._kept)
        self._box = QRectF()

    def drag(self, point: QPointF) -> None:
        box = self._box = QRectF(self.start, point).normalized()
        inside = (
            key
            for key, item in self.graph.boxes().items()
            if (box.contains if key in self.graph.frames else box.intersects)(item.box())
        )
        self._chosen = [*self._kept, *inside]
        self.graph.show_selected(self._chosen)

    def drop(self) -> None:
        self.graph.select_wire(None)
        self.session.select(self._chosen)

    def click(self) -> None:
        self.drop()

    def cancel(self) -> None:
        self.graph.show_selected(self.session.selection)

    def paint(self, painter: QPainter) -> None:
        colour = theme.current().selection
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(colour, 0))
        painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 30))
        painter.drawRect(self._box)


class Move(Gesture):
    """Moves the selection. A loose node dropped on a wire goes into it; `lift` makes it loose first."""

    def __init__(self, camera: Camera, start: QPointF, grabbed: str, extend: bool, lift: bool) -> None:
        super().__init__(camera, start)
        self._grabbed, self._extend, self._lift = grabbed, extend, lift
        self._whole = self.graph.fold_of.get(grabbed, [grabbed])
        self._was_selected = grabbed in self.session.selection
        if not self._was_selected:
            self.session.select([*(self.session.selection if extend else ()), *self._whole])
        boxes = self.graph.boxes()
        self._origins = {key: boxes[key].pos() for key in self.graph.with_contents(self.session.selection)}
        self._positions: dict[str, Point] = {}
        self._base = self.session.document
        if lift:
            self._base = wiring.detach(self._base, self._origins)
        self._can_insert = (
            len(self._origins) == 1 and grabbed in self._base.nodes and wiring.is_loose(self._base, grabbed)
        )
        self._inserted: Document | None = None

    def drag(self, point: QPointF) -> None:
        grabbed = self._origins[self._grabbed]
        shift = QPointF(*placing.snapped(grabbed + point - self.start)) - grabbed
        self._positions = {key: (at.x() + shift.x(), at.y() + shift.y()) for key, at in self._origins.items()}
        if self._lift:
            kept = set(self._base.wires)
            for item in self.graph.wires.values():
                item.setVisible(item.wire in kept)
        self.graph.place(self._positions)
        if self._can_insert:
            self._aim(point)

    def _aim(self, point: QPointF) -> None:
        """The wire under the pointer, or else one that crosses the middle of the node."""
        box = self.graph.nodes[self._grabbed].box()
        middle = box.adjusted(box.width() / 4, 0, -box.width() / 4, 0)
        near = self.graph.wire_at(point, HEADER / 2)
        candidates: list[WireItem] = [*([near] if near else []), *self.graph.wires_in(middle)]
        for item in candidates:
            self._inserted = (
                wiring.inserted(self._base, self._grabbed, item.wire) if item.isVisible() else None
            )
            if self._inserted is not None:
                self.graph.light([item])
                return
        self._inserted = None
        self.graph.light(())

    def drop(self) -> None:
        self._restore_wires()
        document = edits.move(self._inserted or self._base, self._positions)
        if self._inserted is not None:
            text = f"Insert {title_of(document.nodes[self._grabbed])}"
            document = placing.make_room(self.graph, document, self._grabbed)
        else:
            text = "Detach" if self._lift else "Move"
        self.session.apply(text, document)

    def click(self) -> None:
        if not self._extend:
            item = self.graph.nodes.get(self._grabbed)
            member = item.face.member_at(self.start.y() - item.y()) if item else None
            self.session.select([member] if member else self._whole)
        elif self._was_selected:
            self.session.select(key for key in self.session.selection if key not in self._whole)

    def cancel(self) -> None:
        self._restore_wires()
        self.graph.place({key: (at.x(), at.y()) for key, at in self._origins.items()})

    def _restore_wires(self) -> None:
        for item in self.graph.wires.values():
            item.show()
        self.graph.light(())


class Resize(Gesture):
    cursor = Qt.CursorShape.SizeFDiagCursor

    def __init__(self, camera: Camera, start: QPointF, item: AnnotationItem) -> None:
        super().__init__(camera, start)
        self._item, self._corner = item, item.body.bottomRight()
        self.session.select([item.id])

    def drag(self, point: QPointF) -> None:
        self._item.resize(*map(max, placing.snapped(self._corner + point - self.start), _SMALLEST))
        self.graph.reshaped.emit()

    def drop(self) -> None:
        size = (self._item.body.width(), self._item.body.height())
        self.session.apply("Resize", edits.update(self.session.document, self._item.id, size=size))

    def cancel(self) -> None:
        self._item.resize(self._corner.x(), self._corner.y())
        self.graph.reshaped.emit()
