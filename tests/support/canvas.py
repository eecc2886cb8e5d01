"""Works a canvas with the mouse and keys, at points of its scene."""

import warnings

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, Document, Wire

LEFT, RIGHT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.MiddleButton
PLAIN, CTRL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier
SHIFT, ALT = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.AltModifier


def chain(*kinds, document=None, y=0):
    """Nodes in a row, each wired to the next."""
    document, previous = document or Document(), None
    for number, kind in enumerate(kinds):
        node = new_node(document, kind, (number * 280, y))
        document = edits.add(document, node)
        if previous:
            document = edits.connect(document, Wire(previous, OUT, node.id, IN))
        previous = node.id
    return document


class Hand:
    def __init__(self, canvas):
        self.canvas, self.session = canvas, canvas.session

    def open(self, document):
        self.session.reset(document)
        self.canvas.look_at(QPointF(450, 200), 1.0)
        self.canvas.setFocus()

    @property
    def document(self):
        return self.session.document

    @property
    def links(self):
        return {(wire.source, wire.target) for wire in self.document.wires}

    @property
    def steps(self):
        return self.session.undo_stack.count()

    def on(self, item_id):
        return self.canvas.graph.boxes()[item_id].pos() + QPointF(100, 14)

    def output(self, node_id, port=OUT):
        return self.canvas.graph.nodes[node_id].anchor(port, True)

    def input(self, node_id, port=IN, slot=0):
        return self.canvas.graph.nodes[node_id].anchor(port, False, slot)

    def wire_into(self, node_id):
        wires = self.canvas.graph.wires.values()
        return next(item for item in wires if item.wire.target == node_id).path.pointAtPercent(0.5)

    def _pixel(self, point):
        return self.canvas.mapFromScene(point)

    def press(self, point, button=LEFT, held=PLAIN):
        QTest.mousePress(self.canvas.viewport(), button, held, self._pixel(point))

    def move(self, point, button=LEFT, held=PLAIN):
        at, viewport = QPointF(self._pixel(point)), self.canvas.viewport()
        kind, none = QMouseEvent.Type.MouseMove, Qt.MouseButton.NoButton
        QApplication.sendEvent(viewport, QMouseEvent(kind, at, viewport.mapToGlobal(at), none, button, held))

    def release(self, point, button=LEFT, held=PLAIN):
        QTest.mouseRelease(self.canvas.viewport(), button, held, self._pixel(point))

    def click(self, point, held=PLAIN):
        self.press(point, LEFT, held)
        self.release(point, LEFT, held)

    def double_click(self, point):
        self.click(point)
        QTest.mouseDClick(self.canvas.viewport(), LEFT, PLAIN, self._pixel(point))

    def drag(self, start, end, button=LEFT, held=PLAIN):
        self.press(start, button, held)
        for share in (0.3, 0.7, 1):
            self.move(start + (end - start) * share, button, held)
        self.canvas.viewport().repaint()
        self.release(end, button, held)

    def key(self, key, held=PLAIN):
        QTest.keyClick(self.canvas.focusWidget(), getattr(Qt.Key, f"Key_{key}"), held)

    def type(self, text):
        for character in text:
            if character == "\n":
                self.key("Return")
            else:
                QTest.keyClick(self.canvas.focusWidget(), character)

    def choose_from_menu(self, point, *entries):
        at, viewport = self._pixel(point), self.canvas.viewport()
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, viewport.mapToGlobal(at), PLAIN)
        QApplication.sendEvent(viewport, event)
        menu = QApplication.activePopupWidget()
        for entry in entries:
            action = next(action for action in menu.actions() if action.text().startswith(entry))
            menu.setActiveAction(action)
            if entry is entries[-1]:
                QTest.keyClick(menu, Qt.Key.Key_Return)  # Qt 6.8 misses a click that is made up
            menu = QApplication.activePopupWidget()

    def drop(self, point, *paths, kind=None):
        data, at, copy = QMimeData(), QPointF(self._pixel(point)), Qt.DropAction.CopyAction
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        if kind:
            data.setData("application/x-feedline-op", kind.encode())
        with warnings.catch_warnings(action="ignore"):  # new Qts deprecate the only form that old ones have
            entering = QDragEnterEvent(at.toPoint(), copy, data, LEFT, PLAIN)
        QApplication.sendEvent(self.canvas.viewport(), entering)
        QApplication.sendEvent(self.canvas.viewport(), QDropEvent(at, copy, data, LEFT, PLAIN))
