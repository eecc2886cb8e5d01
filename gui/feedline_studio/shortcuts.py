"""The list in Help of every shortcut and gesture. The shortcuts are read from the menus."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QHBoxLayout, QTreeWidget, QTreeWidgetItem, QWidget

from feedline_studio import theme
from feedline_studio.canvas.view import GESTURES

Listing = Mapping[str, Sequence[tuple[str, str]]]

_GESTURES: Listing = {
    "Canvas": [*GESTURES, ("Drop a folder or file", "Add the source that reads it")],
    "Palette": [("Drag, double-click, Enter", "Add the node")],
    "Inspector": [
        ("Drag a number or its label", "Change it smoothly"),
        ("Up, Down", "Step a number; with Shift, by ten steps"),
        ("Tab, Shift+Tab in code", "Indent, or take the indent back"),
    ],
    "Samples": [
        ("Arrow keys", "Choose a sample"),
        ("Double-click, Enter", "Zoom in on it, with pixel values"),
    ],
}


class ShortcutsDialog(QDialog):
    def __init__(self, parent: QWidget, menus: Mapping[str, Sequence[QAction]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Shortcuts and gestures")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1120, 620)
        keys = {
            title: [(_keys(action), action.iconText()) for action in actions if action.shortcuts()]
            for title, actions in menus.items()
        }
        layout = QHBoxLayout(self)
        layout.addWidget(_tree(keys), 3)
        layout.addWidget(_tree(_GESTURES), 6)


def _keys(action: QAction) -> str:
    return ", ".join(each.toString(QKeySequence.SequenceFormat.NativeText) for each in action.shortcuts())


def _as_on_keyboard(keys: str) -> str:
    """What Qt calls Ctrl is Command on macOS, where the key marked Control does something else."""
    return keys.replace("Ctrl+", "⌘ ").replace("Alt+", "⌥ ") if sys.platform == "darwin" else keys


def _tree(listing: Listing) -> QTreeWidget:
    tree = QTreeWidget(columnCount=2)
    tree.setRootIsDecorated(False)
    tree.setIndentation(10)
    tree.setHeaderHidden(True)
    tree.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
    bold = tree.font()
    bold.setBold(True)
    for title, rows in listing.items():
        heading = QTreeWidgetItem(tree, [title])
        heading.setFont(0, bold)
        for keys, effect in rows:
            QTreeWidgetItem(heading, [_as_on_keyboard(keys), effect]).setForeground(0, theme.current().accent)
    tree.expandAll()
    tree.resizeColumnToContents(0)
    return tree
