"""The canvas as the window sees it: the graph, with its search box, drops, tooltips and menus."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
)
from PySide6.QtWidgets import QToolTip, QWidget

from feedline.document.model import edits
from feedline.document.model.catalog import new_node, node_type
from feedline.document.model.graph import Point
from feedline.service.requests.recognition import Recognized
from feedline_studio import plain, theme
from feedline_studio.canvas import adding, menus
from feedline_studio.canvas.commands import Commands
from feedline_studio.canvas.face import HEADER, font
from feedline_studio.canvas.items import NodeItem, WireItem, wire_path
from feedline_studio.canvas.minimap import Minimap
from feedline_studio.canvas.recipes import Recipes
from feedline_studio.canvas.search import SearchBox
from feedline_studio.canvas.surface import Surface
from feedline_studio.canvas.text_editor import TextEditor
from feedline_studio.canvas.tooltips import describe_node, describe_port
from feedline_studio.editing import choices, wiring
from feedline_studio.editing.dropping import Recognizer
from feedline_studio.editing.session import Session
from feedline_studio.editing.wiring import End

OP_MIME = "application/x-feedline-op"
GESTURES = (
    ("Type a name, or Tab", "Add a node, after the selected one"),
    ("Drag from a port", "Draw a wire; let go in empty space for the nodes that fit"),
    ("Drag a wire", "Plug it in elsewhere, or let go in empty space to remove it"),
    ("Drag a node onto a wire", "Insert it there"),
    ("Alt+drag a node", "Lift it out of its wire"),
    ("Ctrl+right-drag", "Cut wires"),
    ("Drag in empty space", "Select with a box; Shift adds"),
    ("Double-click", "Rename a node or frame, edit a note, open a fold, or add a node there"),
    ("Middle-drag, Space+drag, two fingers", "Pan"),
    ("Wheel, pinch", "Zoom"),
    ("Arrow keys", "Select the next node that way; with Shift, nudge the selection"),
    ("Escape", "Cancel a drag, or clear the selection"),
)
"""For the list of shortcuts in Help, beside the actions."""
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class Canvas(Surface):
    open_requested = Signal(object)
    """The Path of a dropped .feedline file or MindSpore pipeline."""

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(session, parent)
        self.minimap = Minimap(self)
        self.editor = TextEditor(self)
        self.search = SearchBox(self)
        self.recipes = Recipes(self)
        self.commands = Commands(self)
        self._waiting_wire: tuple[End, QPointF] | None = None
        self._recognizer = Recognizer(session, self)
        self.setAcceptDrops(True)
        self.setAccessibleName("Canvas")
        self.setMinimumSize(360, 200)
        self._recognizer.finished.connect(self._add_recognized)
        self.search.closed.connect(self.redraw)
        self.wire_let_go.connect(self._offer_for_wire)
        self.graph.about_to_change.connect(self.search.dismiss)
        session.was_reset.connect(self._recognizer.abandon)
        session.reveal_requested.connect(self._reveal)

    def actions_by_menu(self) -> dict[str, list[QAction]]:
        """For the window's Edit, Node and View menus."""
        return self.commands.by_menu

    def add_node(self, kind: str, column: str = "") -> str:
        """Add a node, wired in after the selected one if it fits there. Returns its id."""
        return adding.after_selection(self, kind, self.pointer(), column)

    def add_paths(self, paths: Sequence[Path], point: QPointF | None = None) -> None:
        """Add the source that reads each file or folder, once they have been looked at."""
        point = self.pointer() if point is None else point
        self._recognizer.start(paths, (point.x(), point.y()))

    def add_files_in(self, data: QMimeData, point: QPointF) -> bool:
        """False if the drop or the clipboard holds no files."""
        if paths := _paths_in(data):
            self.add_paths(paths, point)
        return bool(paths)

    def visible_nodes(self) -> list[str]:
        seen = self.visible_area()
        return [key for key, item in self.graph.nodes.items() if seen.intersects(item.box())]

    def offer_nodes(self, text: str = "") -> None:
        point, session = self.pointer(), self.session
        schema = (
            session.status(session.current or "").schema if session.current in session.selection else None
        )
        self._waiting_wire = None

        def add(kind: str) -> None:
            if kind in self.recipes:
                self.recipes.add(kind)
            else:
                adding.after_selection(self, kind, point)

        kinds = [*choices.offered(), *self.recipes.entries()]
        self.search.open(self.mapFromScene(point), kinds, schema, add, text)

    def offer_nodes_at(self, point: QPointF, item: WireItem | None = None) -> None:
        """To go exactly there, inside the wire if one is given."""
        wire = item.wire if item else None
        socket = wire and self.graph.nodes[wire.source].socket(wire.source_port, True)
        self._offer(
            point, socket.end if socket else None, lambda kind: adding.at_point(self, kind, point, wire)
        )

    def _offer_for_wire(self, point: QPointF, end: End) -> None:
        self._offer(point, end, lambda kind: adding.at_end_of_wire(self, kind, point, end))
        self._waiting_wire = (end, point)

    def _offer(self, point: QPointF, end: End | None, add: Callable[[str], str]) -> None:
        self._waiting_wire = None
        schema = self.session.status(end.node).schema if end and end.is_output else None
        self.search.open(self.mapFromScene(point), choices.offered(end, schema), schema, add, "")

    def _add_recognized(self, found: list[Recognized], point: Point) -> None:
        if readable := [each for each in found if each.kind]:
            adding.sources(self, readable, point)
        if problems := [each.problem for each in found if each.problem]:
            self.session.message.emit(" ".join(problems[:3]))
        if pipeline := next((each for each in found if each.is_pipeline), None):
            self.open_requested.emit(pipeline.path)

    def _reveal(self, item_id: str) -> None:
        box = self.graph.bounds([item_id])
        if self.zoom < 0.5 or not self.visible_area().contains(box):
            self.look_at(box.center(), max(self.zoom, 0.8))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and self.hasFocus():
            if (
                event.type() == QEvent.Type.ShortcutOverride
                and self.gesture
                and event.key() == Qt.Key.Key_Escape
            ):
                event.accept()
                return True
            if (
                event.type() == QEvent.Type.KeyPress
                and event.key() == Qt.Key.Key_Tab
                and not event.modifiers()
            ):
                self.offer_nodes()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, held = Qt.Key(event.key()), event.modifiers()
        if key == Qt.Key.Key_Escape and self.gesture:
            self.cancel_gesture()
        elif key == Qt.Key.Key_Escape:
            self.graph.select_wire(None)
            self.session.select(())
        elif self.gesture or self.search.isVisible():
            event.ignore()
        elif key in _ARROWS and not held & held.ControlModifier:
            (self.commands.nudge if held & Qt.KeyboardModifier.ShiftModifier else self.commands.step)(
                *_ARROWS[key]
            )
        elif event.text().isalnum() and not held & (
            held.ControlModifier | held.AltModifier | held.MetaModifier
        ):
            self.offer_nodes(event.text())
        else:
            super().keyPressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = self.to_scene(event.position())
        item = self.graph.box_at(point)
        below_title = isinstance(item, NodeItem) and point.y() > item.y() + HEADER
        if (
            event.button() != Qt.MouseButton.LeftButton
            or event.modifiers()
            or self.end_at(point)
            or below_title
        ):
            self.mousePressEvent(event)
        elif item is not None and item.id in self.graph.fold_of:
            self.commands.fold.trigger()
        elif item is not None:
            self.editor.edit(item.id)
        else:
            self.offer_nodes_at(point, self.wire_at(point))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.gesture or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return
        point = self.to_scene(QPointF(event.pos()))
        if event.reason() == QContextMenuEvent.Reason.Keyboard and self.session.selection:
            point = self.graph.boxes()[self.session.selection[-1]].pos() + QPointF(HEADER, HEADER / 2)
        menus.menu_at(self, point).popup(self.viewport().mapToGlobal(self.mapFromScene(point)))

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        point, text = self.to_scene(QPointF(event.pos())), ""
        if end := self.end_at(point):
            text = describe_port(end)
        elif isinstance(item := self.graph.box_at(point), NodeItem):
            text = describe_node(self.session.document.nodes[item.id], self.session.status(item.id))
        QToolTip.showText(event.globalPos(), plain.tooltip(text), self)
        return True

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        kind = _kind_in(event.mimeData())
        if kind or _paths_in(event.mimeData()):
            wire = self._wire_for(kind, self.to_scene(event.position())) if kind else None
            self.graph.light([wire] if wire else [])
            # Never a move, after which a file manager would delete the files.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
        else:
            event.ignore()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.graph.light(())

    def dropEvent(self, event: QDropEvent) -> None:
        point = self.to_scene(event.position())
        self.graph.light(())
        if kind := _kind_in(event.mimeData()):
            item = self._wire_for(kind, point)
            adding.at_point(self, kind, point, item.wire if item else None)
        elif not self.add_files_in(event.mimeData(), point):
            return
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.setFocus()

    def _wire_for(self, kind: str, point: QPointF) -> WireItem | None:
        item = self.graph.wire_at(point, max(HEADER / 2, 8 / self.zoom))
        if item is None:
            return None
        node = new_node(self.session.document, kind)
        return item if wiring.inserted(edits.add(self.session.document, node), node.id, item.wire) else None

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        super().drawForeground(painter, rect)
        if self._waiting_wire and self.search.isVisible():
            end, point = self._waiting_wire
            ends = (self.graph.anchor(end), point)
            pen = QPen(theme.current().port_colour(end.port.type.value), 2, Qt.PenStyle.DashLine)
            painter.strokePath(wire_path(*(ends if end.is_output else reversed(ends))), pen)
        if not (self.graph.nodes or self.graph.notes or self.graph.frames):
            self._paint_hint(painter)

    def _paint_hint(self, painter: QPainter) -> None:
        colours, box = theme.current(), QRectF(0, 0, min(440, self.viewport().width() - 24), 130)
        box.moveCenter(QRectF(self.viewport().rect()).center())
        painter.save()
        painter.resetTransform()
        painter.setPen(QPen(colours.border, 1.5, Qt.PenStyle.DashLine))
        painter.setBrush(colours.canvas)
        painter.drawRoundedRect(box, 12, 12)
        centred = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
        painter.setFont(font(16, True))
        painter.setPen(colours.text)
        on_host = self.session.disk.host  # whose files cannot be dragged here
        lead = "Choose File > Add a data folder" if on_host else "Drop a folder or a data file here"
        painter.drawText(box.adjusted(12, 30, -12, 0), centred, lead)
        painter.setFont(font(13))
        painter.setPen(colours.muted)
        advice = (
            "Or just start typing the name of a node.\nEach one you add is wired in after the selected one."
        )
        painter.drawText(box.adjusted(12, 64, -12, 0), centred, advice)
        painter.restore()


def _kind_in(data: QMimeData) -> str:
    kind = bytes(data.data(OP_MIME).data()).decode(errors="replace")
    return kind if kind and not node_type(kind).is_placeholder else ""


def _paths_in(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
