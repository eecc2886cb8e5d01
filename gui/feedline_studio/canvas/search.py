"""The box that opens on the canvas to find a node by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from feedline.data import Schema
from feedline.document.model.catalog import NodeType
from feedline_studio import plain, theme
from feedline_studio.editing import choices

_WIDTH, _HEIGHT, _INSET = 400, 330, 6
_PASSING = (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason)
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class SearchBox(QFrame):
    """A child of the canvas rather than a window, so that no keystroke is lost while it opens."""

    closed = Signal()

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._kinds: Sequence[NodeType] = ()
        self._schema: Schema | None = None
        self.matches: list[NodeType] = []
        self._on_choice: Callable[[str], object] | None = None
        self.field = QLineEdit(placeholderText="Type to find a node")
        self.field.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.results = QTreeWidget(columnCount=2)
        self.results.setRootIsDecorated(False)
        self.results.setUniformRowHeights(True)
        self.results.setHeaderHidden(True)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results.setMouseTracking(True)
        self.results.header().setStretchLastSection(False)
        self.results.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.results.header().resizeSection(1, 170)
        self._help = plain.label(role="muted", wrap=True)
        self._help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._help.setFixedHeight(2 * self._help.fontMetrics().lineSpacing() + 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 6)
        for widget in (self.field, self.results, self._help):
            layout.addWidget(widget)
        self.setObjectName("search")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setFocusProxy(self.field)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.hide()
        self.field.textChanged.connect(self._list)
        self.field.installEventFilter(self)
        self.results.itemClicked.connect(self._choose)
        self.results.itemEntered.connect(self.results.setCurrentItem)
        self.results.currentItemChanged.connect(self._explain)

    def open(
        self,
        at: QPoint,
        kinds: Sequence[NodeType],
        schema: Schema | None,
        on_choice: Callable[[str], object],
        text: str,
    ) -> None:
        """`schema` is that of the rows which the chosen node will get."""
        colours, room = theme.current(), self._canvas.size()
        self._kinds, self._schema, self._on_choice = kinds, schema, on_choice
        self.setStyleSheet(
            f"#search {{ background: {colours.panel.name()}; border: 1px solid {colours.accent.name()};"
            " border-radius: 8px; }"
        )
        self.resize(min(_WIDTH, room.width() - 2 * _INSET), min(_HEIGHT, room.height() - 2 * _INSET))
        self.move(
            max(_INSET, min(at.x(), room.width() - self.width() - _INSET)),
            max(_INSET, min(at.y(), room.height() - self.height() - _INSET)),
        )
        self.field.setText(text)
        self._list()
        self.show()
        self.raise_()
        self.field.setFocus()

    def dismiss(self) -> None:
        if self._on_choice is not None:
            self._on_choice = None
            if self.field.hasFocus():
                self._canvas.setFocus()
            self.hide()
            self.closed.emit()

    def _list(self) -> None:
        colours = theme.current()
        self.results.clear()
        self.matches = choices.search(self.field.text(), self._kinds, self._schema)
        for kind in self.matches:
            row = QTreeWidgetItem(self.results, [kind.title, kind.category])
            row.setForeground(1, theme.mix(colours.muted, colours.category_colour(kind.category), 0.6))
        if first := self.results.topLevelItem(0):
            self.results.setCurrentItem(first)
        self._explain()

    def _current(self) -> NodeType | None:
        row = self.results.currentIndex().row()
        return self.matches[row] if 0 <= row < len(self.matches) else None

    def _explain(self) -> None:
        kind = self._current()
        self._help.setText(
            choices.explained(kind, self.field.text()) if kind else "No node that fits here has such a name."
        )

    def _choose(self) -> None:
        kind, on_choice = self._current(), self._on_choice
        if kind and on_choice:
            self.dismiss()
            on_choice(kind.kind)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus() and event.reason() not in _PASSING:
            self.dismiss()
        if not isinstance(event, QKeyEvent):
            return False
        if event.type() == QEvent.Type.ShortcutOverride and event.key() == Qt.Key.Key_Escape:
            event.accept()
        elif event.type() != QEvent.Type.KeyPress:
            return False
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            self._choose()
        elif event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() in _LIST_KEYS:
            QApplication.sendEvent(self.results, event)
        else:
            return False
        return True
