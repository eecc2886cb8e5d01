"""Keeping Undo and Redo working while a text field has the focus."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget


class SharedUndo(QObject):
    """Qt's text fields swallow these keys even with nothing to undo. This leaves them to the document."""

    def __init__(self, field: QWidget, field_keeps: Callable[[], bool] = lambda: False) -> None:
        super().__init__(field)
        self._field_keeps = field_keeps
        field.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.ShortcutOverride:
            return False
        keys = QKeySequence.StandardKey
        return (event.matches(keys.Undo) or event.matches(keys.Redo)) and not self._field_keeps()
