"""Edits a note's text, or the title of a node or frame, in its place."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from feedline.document import edits
from feedline.document.catalog import node_type, title_of
from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.face import HEADER, WIDTH


class TextEditor(QPlainTextEdit):
    """Enter keeps a title and Ctrl+Enter a note, as does a click elsewhere. Escape drops the change."""

    def __init__(self, camera: Camera) -> None:
        super().__init__(camera)
        self._camera, self._session = camera, camera.session
        self._edited: str | None = None
        self.setProperty("role", "editor")
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.hide()
        camera.moved.connect(self.commit)
        self._session.document_changed.connect(self._check_still_there)
        self._session.was_reset.connect(self._close)

    def edit(self, item_id: str) -> None:
        graph = self._camera.graph
        if item_id in graph.nodes:
            text = title_of(self._session.document.nodes[item_id])
            area = QRectF(graph.nodes[item_id].x(), graph.nodes[item_id].y(), WIDTH, HEADER)
        else:
            item = graph.notes.get(item_id) or graph.frames[item_id]
            text, area = item.text, item.handle()
        self._camera.bring_into_view(area)
        is_note = item_id in graph.notes
        box = self._camera.mapFromScene(area).boundingRect()
        line = self.fontMetrics().lineSpacing() + 12
        self.setGeometry(
            box.x(), box.y(), max(box.width(), 170), max(box.height(), 4 * line) if is_note else line
        )
        self.setLineWrapMode(self.LineWrapMode.WidgetWidth if is_note else self.LineWrapMode.NoWrap)
        self.setPlainText(text)
        if is_note:
            self.moveCursor(QTextCursor.MoveOperation.End)
        else:
            self.selectAll()
        self._edited = item_id
        self.show()
        self.setFocus()

    def commit(self) -> None:
        key, document, changed = self._edited, self._session.document, self.document().isModified()
        self._close()
        if key is None or not changed:
            return
        if key in document.notes:
            self._session.apply("Edit note", edits.update(document, key, text=self.toPlainText()))
            return
        title = " ".join(self.toPlainText().split())
        if key in document.nodes and title == node_type(document.nodes[key].type).title:
            title = ""
        self._session.apply("Rename", edits.update(document, key, title=title))

    def _check_still_there(self) -> None:
        if self._edited is not None and self._edited not in self._session.document:
            self._close()

    def _close(self) -> None:
        if self._edited is not None:
            self._edited = None
            if self.hasFocus():
                self._camera.setFocus()
            self.hide()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter):
                event.accept()
                return True
            if event.key() == Qt.Key.Key_S and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.commit()  # so that what is on screen is what gets saved
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        one_line = self._edited not in self._session.document.notes
        if event.key() == Qt.Key.Key_Escape:
            self._close()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (
            one_line or event.modifiers() & Qt.KeyboardModifier.ControlModifier
        ):
            self.commit()
        else:
            super().keyPressEvent(event)
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.commit()
