"""Keeping the window's shortcuts working while a text field has the focus."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget

EXPORT = "Ctrl+E"


class WindowKeys(QObject):
    """Qt's text fields swallow Undo and Redo even with nothing to undo, and on X11 Export's Ctrl+E too."""

    def __init__(self, field: QWidget, keeps_undo: Callable[[], bool] = lambda: False) -> None:
        super().__init__(field)
        self._keeps_undo = keeps_undo
        field.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.ShortcutOverride:
            return False
        if QKeySequence(event.keyCombination()) == QKeySequence(EXPORT):
            return True
        keys = QKeySequence.StandardKey
        return (event.matches(keys.Undo) or event.matches(keys.Redo)) and not self._keeps_undo()
