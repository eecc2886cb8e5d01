"""The items for a session's document, kept in step by comparing each document with the one before."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import TypeVar

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QGraphicsScene

from feedline.document.model.folding import folds
from feedline.document.model.graph import Document, Point, Wire
from feedline_studio import theme
from feedline_studio.canvas.face import face_of, fold_face
from feedline_studio.canvas.items import AnnotationItem, BoxItem, FrameItem, NodeItem, NoteItem, WireItem
from feedline_studio.canvas.sprites import Sprites
from feedline_studio.editing.session import Session
from feedline_studio.editing.wiring import End

EXTENT = 4_000_000.0
"""How far the scene reaches from its middle. Scroll positions are 32-bit, whatever a file says."""
Item = TypeVar("Item")


def _clamped(point: Point) -> QPointF:
    x, y = (max(-EXTENT * 0.9, min(value, EXTENT * 0.9)) for value in point)
    return QPointF(x, y)


class GraphScene(QGraphicsScene):
    about_to_change = Signal()
    """The document was edited, and the items are still those of the one before."""
    reshaped = Signal()
    """Something moved, came, went or changed colour."""
    wire_selected = Signal()
    restyled = Signal()
    """Something changed that cannot be seen from afar."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(-EXTENT, -EXTENT, 2 * EXTENT, 2 * EXTENT, parent)
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.session = session
        self.sprites = Sprites()
        self.nodes: dict[str, NodeItem] = {}
        self.notes: dict[str, NoteItem] = {}
        self.frames: dict[str, FrameItem] = {}
        self.wires: dict[tuple[Wire, int], WireItem] = {}
        self.selected_wire: WireItem | None = None
        self._wires_of: dict[str, list[WireItem]] = {}
        self._shown = Document()
        self.fold_of: dict[str, list[str]] = {}
        """For each node in a fold, all of that fold's. Their items lie alike, and only the last shows."""
        session.document_changed.connect(self._sync)
        session.selection_changed.connect(self._follow_selection)
        session.status_changed.connect(self._follow_status)
        session.was_reset.connect(self._refresh_all)
        theme.themes.changed.connect(self._refresh_all)
        self._sync()

    def boxes(self) -> dict[str, BoxItem]:
        return {**self.frames, **self.notes, **self.nodes}

    def bounds(self, ids: Iterable[str] | None = None) -> QRectF:
        boxes = self.boxes()
        return reduce(QRectF.united, (boxes[key].box() for key in (boxes if ids is None else ids)), QRectF())

    def room(self, ids: Iterable[str] | None = None) -> QRectF:
        """The bounds once all previews have arrived."""
        boxes = self.boxes()
        return reduce(QRectF.united, (boxes[key].room() for key in (boxes if ids is None else ids)), QRectF())

    def with_contents(self, ids: Iterable[str]) -> list[str]:
        """These, and whatever lies in the frames and folds among them."""
        found = list(ids)
        for frame in [self.frames[key].box() for key in found if key in self.frames]:
            for key, item in self.boxes().items():
                if frame.contains(item.box() if key in self.frames else item.box().center()):
                    found.append(key)
        return list(dict.fromkeys(each for key in found for each in self.fold_of.get(key, [key])))

    def box_at(self, point: QPointF) -> BoxItem | None:
        """The inside of a frame counts as empty space."""
        for item in self._around(point, 4, BoxItem):
            if isinstance(item, AnnotationItem):
                if item.handle().contains(point) or item.grip().contains(point):
                    return item
            elif item.box().contains(point):
                return item
        return None

    def end_at(self, point: QPointF, reach: float) -> End | None:
        """The nearest port within reach that no other node covers."""
        for item in self._around(point, reach, NodeItem):
            local = point - item.pos()
            distances = {
                s.end: math.hypot(s.point.x() - local.x(), s.y - local.y()) for s in item.face.sockets
            }
            nearest = min(distances, key=distances.__getitem__, default=None)
            if nearest and distances[nearest] <= reach:
                return nearest
            if item.body.contains(local):
                break
        return None

    def wires_in(self, area: QRectF) -> list[WireItem]:
        near = self.items(area, Qt.ItemSelectionMode.IntersectsItemBoundingRect)
        return [item for item in near if isinstance(item, WireItem) and item.touches(area)]

    def wire_at(self, point: QPointF, reach: float) -> WireItem | None:
        return next(iter(self.wires_in(_square(point, reach))), None)

    def anchor(self, end: End) -> QPointF:
        return self.nodes[end.node].anchor(end.port.name, end.is_output, end.slot)

    def place(self, positions: Mapping[str, Point]) -> None:
        """Move items without editing the document, as a drag does until it is dropped."""
        boxes = self.boxes()
        for key, position in positions.items():
            boxes[key].setPos(_clamped(position))
        self._route(positions)
        self.reshaped.emit()

    def show_selected(self, ids: Iterable[str]) -> None:
        chosen = {each for key in ids for each in self.fold_of.get(key, [key])}
        changed = [item for key, item in self.boxes().items() if item.selected != (key in chosen)]
        for item in changed:
            item.selected = not item.selected
            if isinstance(item, NodeItem):
                item.setZValue(1 + item.selected)
        if changed:
            self.reshaped.emit()

    def light(self, wires: Iterable[WireItem]) -> None:
        lit = {*wires, self.selected_wire}
        for item in self.wires.values():
            item.lit = item in lit
        self.restyled.emit()

    def select_wire(self, wire: WireItem | None) -> None:
        self.selected_wire = wire
        self.light(())
        self.wire_selected.emit()

    def _around(self, point: QPointF, reach: float, kind: type[Item]) -> list[Item]:
        near = self.items(_square(point, reach), Qt.ItemSelectionMode.IntersectsItemBoundingRect)
        return [item for item in near if isinstance(item, kind)]

    def _sync(self) -> None:
        self.about_to_change.emit()
        old, new = self._shown, self.session.document
        self._shown = new
        changed = {key for key, node in new.nodes.items() if old.nodes.get(key) is not node}
        changed |= {wire.target for key in changed for wire in new.wires_out_of(key)}  # they show its title
        if new.wires is not old.wires:
            changed |= self._sync_wires(new)
        changed |= self.fold_of.keys() & new.nodes.keys()
        self.fold_of = {key: chain for chain in folds(new).values() for key in chain}
        changed |= self.fold_of.keys()
        for key in self.nodes.keys() - new.nodes.keys():
            self.removeItem(self.nodes.pop(key))
            self.sprites.forget(key)
        for key in [key for key in new.nodes if key in changed]:
            self._refresh(key)
            last = self.fold_of.get(key, [key])[-1]
            self.nodes[key].setPos(_clamped(new.nodes[last].position))
            self.nodes[key].setVisible(key == last)
        self._route(changed)
        self._sync_annotations(new)
        self.show_selected(self.session.selection)
        self.reshaped.emit()

    def _sync_wires(self, document: Document) -> set[str]:
        """Returns the nodes whose wires changed."""
        counts: Counter[tuple[str, str]] = Counter()
        wanted = set()
        for wire in document.wires:
            wanted.add((wire, counts[wire.target, wire.target_port]))
            counts[wire.target, wire.target_port] += 1
        differing = wanted ^ self.wires.keys()
        for key in differing:
            if key in wanted:
                self.wires[key] = WireItem(*key, self.sprites)
                self.addItem(self.wires[key])
            else:
                gone = self.wires.pop(key)
                self.removeItem(gone)
                if gone is self.selected_wire:
                    self.select_wire(None)
        self._wires_of = {}
        for item in self.wires.values():
            for node_id in (item.wire.source, item.wire.target):
                self._wires_of.setdefault(node_id, []).append(item)
        return {node_id for wire, _ in differing for node_id in (wire.source, wire.target)}

    def _sync_annotations(self, document: Document) -> None:
        for key in self.notes.keys() - document.notes.keys():
            self.removeItem(self.notes.pop(key))
        for key in self.frames.keys() - document.frames.keys():
            self.removeItem(self.frames.pop(key))
        for key, note in document.notes.items():
            if key not in self.notes:
                self.notes[key] = NoteItem(key)
            self.notes[key].show_state(note)
            self._put(self.notes[key], note.position, note.size)
        for key, frame in document.frames.items():
            if key not in self.frames:
                self.frames[key] = FrameItem(key)
            self.frames[key].show_state(frame)
            self._put(self.frames[key], frame.position, frame.size)

    def _put(self, item: AnnotationItem, position: Point, size: Point) -> None:
        item.setPos(_clamped(position))
        item.resize(*(max(40, min(side, EXTENT)) for side in size))
        if item.scene() is None:
            self.addItem(item)

    def _refresh(self, node_id: str) -> bool:
        """Returns whether the node's face changed."""
        status = self.session.status(node_id)
        chain = self.fold_of.get(node_id, [node_id])
        faces = {key: face_of(self._shown, key, self.session.status(key)) for key in chain}
        current = self.session.current if len(self.session.selection) == 1 else None
        face = fold_face(faces, current) if len(chain) > 1 else faces[node_id]
        if node_id not in self.nodes:
            self.nodes[node_id] = NodeItem(node_id, face, self.sprites)
            self.addItem(self.nodes[node_id])
        item = self.nodes[node_id]
        item.busy, item.time_share, item.queue_fill = status.busy, status.time_share, status.queue_fill
        if len(chain) > 1 and node_id == chain[-1]:
            shares = [share for key in chain if (share := self.session.status(key).time_share) is not None]
            item.time_share = sum(shares) if shares else None
        if face == item.face:
            return False
        item.set_face(face)
        return True

    def _route(self, node_ids: Iterable[str]) -> None:
        for item in {item for node_id in node_ids for item in self._wires_of.get(node_id, ())}:
            source = item.wire.source
            item.route(
                self.nodes[source],
                self.nodes[item.wire.target],
                self.fold_of.get(source, [source])[-1] != source,
            )

    def _refresh_all(self) -> None:
        self.sprites.clear()
        for node_id in self.nodes:
            self._refresh(node_id)
        self._route(self.nodes)
        self.reshaped.emit()

    def _follow_status(self, node_id: str) -> None:
        if node_id in self.nodes:
            is_new = self._refresh(self.fold_of.get(node_id, [node_id])[-1])
            (self.reshaped if is_new else self.restyled).emit()

    def _follow_selection(self) -> None:
        if self.session.selection and self.selected_wire:
            self.select_wire(None)
        for last in {chain[-1] for chain in self.fold_of.values()}:
            self._follow_status(last)
        self.show_selected(self.session.selection)


def _square(point: QPointF, reach: float) -> QRectF:
    return QRectF(point.x() - reach, point.y() - reach, 2 * reach, 2 * reach)
