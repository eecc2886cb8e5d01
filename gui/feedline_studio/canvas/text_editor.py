"""Edits a note's text, or the title of a node or frame, in its place."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from feedline.document.model import edits
from feedline.document.model.catalog import node_type, title_of
from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.face import HEADER, WIDTH

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class TextEditor(QPlainTextEdit):
    """Each key goes into the document at once, so a save has it, and all of them merge into one undo step.

    Enter ends a title and Ctrl+Enter a note, as does a click elsewhere. Escape puts the old text back.
    """

    def __init__(self, camera: Camera) -> None:
        super().__init__(camera)
        self._camera, self._session = camera, camera.session
        self._edited: str | None = None
        self._original = ""
        self._step = object()
        self._writing = False
        self.setProperty("role", "editor")
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.hide()
        self.textChanged.connect(self._write)
        camera.moved.connect(self._close)
        self._session.document_changed.connect(self._close)

    def edit(self, item_id: str) -> None:
        self._close()
        graph = self._camera.graph
        if item_id in graph.nodes:
            text = title_of(self._session.document.nodes[item_id])
            area = QRectF(graph.nodes[item_id].x(), graph.nodes[item_id].y(), WIDTH, HEADER)
        else:
            item = graph.notes.get(item_id) or graph.frames[item_id]
            text, area = item.text, item.handle()
        self._camera.bring_into_view(area)
        is_note = item_id in graph.notes
        box, line = self._camera.mapFromScene(area).boundingRect(), self.fontMetrics().lineSpacing() + 12
        height = max(box.height(), 4 * line) if is_note else line
        self.setGeometry(box.x(), box.y(), max(box.width(), 170), height)
        self.setLineWrapMode(self.LineWrapMode.WidgetWidth if is_note else self.LineWrapMode.NoWrap)
        self.setPlainText(text)
        if is_note:
            self.moveCursor(QTextCursor.MoveOperation.End)
        else:
            self.selectAll()
        self._edited, self._original, self._step = item_id, text, object()
        self.show()
        self.setFocus()

    def _write(self) -> None:
        key, document = self._edited, self._session.document
        if key is None:
            return
        if key in document.notes:
            name, change = "Edit note", {"text": self.toPlainText()}
        else:
            title = " ".join(self.toPlainText().split())
            is_default = key in document.nodes and title == node_type(document.nodes[key].type).title
            name, change = "Rename", {"title": "" if is_default else title}
        self._writing = True
        self._session.apply(name, edits.update(document, key, **change), self._step)
        self._writing = False

    def _close(self) -> None:
        if self._edited is not None and not self._writing:
            self._edited = None
            if self.hasFocus():
                self._camera.setFocus()
            self.hide()

    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if isinstance(event, QKeyEvent) and is_override and event.key() in (Qt.Key.Key_Escape, *_ENTER):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_title = self._edited not in self._session.document.notes
        if event.key() == Qt.Key.Key_Escape:
            self.setPlainText(self._original)
            self._close()
        elif event.key() in _ENTER and (is_title or event.modifiers() & Qt.KeyboardModifier.ControlModifier):
            self._close()
        else:
            super().keyPressEvent(event)
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self._close()
