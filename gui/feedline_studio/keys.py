"""Deciding whether a key goes to the widget that has the focus, or to a shortcut."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget

EXPORT = "Ctrl+E"
_WHILE_FOCUSED = Qt.ShortcutContext.WidgetShortcut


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


class LocalKeys(QObject):
    """Keeps a widget's own shortcuts from firing while another has the focus.

    The menu bar of macOS ignores their context: Copy in the Code panel would copy the selected node.
    """

    def __init__(self, window: QWidget, owner: QWidget) -> None:
        super().__init__(window)
        self._owner = owner
        local = (each for each in owner.actions() if each.shortcutContext() == _WHILE_FOCUSED)
        self._keys = [keys for action in local for keys in action.shortcuts()]
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.ShortcutOverride:
            return False
        if self._owner.hasFocus() or QKeySequence(event.keyCombination()) not in self._keys:
            return False
        event.accept()
        return True
