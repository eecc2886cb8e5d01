"""Every type of node, by category, to search and to add."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

from PySide6.QtCore import QEvent, QMimeData, QObject, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QLineEdit,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from feedline.data import Schema
from feedline.document.model.catalog import NodeType, PortType, node_type, node_types
from feedline.ops import Transform
from feedline_studio import plain, theme
from feedline_studio.canvas.view import OP_MIME
from feedline_studio.editing import choices
from feedline_studio.editing.session import Session
from feedline_studio.keys import WindowKeys

_KIND = Qt.ItemDataRole.UserRole
_SUITED, _MOST_COLUMNS = "Suggested", 100
_HINT = "Search, or open a group. Drag a node onto the canvas, or double-click it."


def _stage(kind: NodeType) -> int:
    """Categories are listed in the order in which a pipeline meets them."""
    if kind.outputs and kind.outputs[0].type is not PortType.DATASET:
        return 3 if kind.outputs[0].type is PortType.VOCABULARY else 5
    return 0 if not kind.inputs else 4 if not kind.outputs else 2 if kind.is_a(Transform) else 1


@cache
def _dot(rgb: int) -> QIcon:
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(rgb))
        painter.drawRoundedRect(QRectF(14, 14, 36, 36), 11, 11)
    return QIcon(pixmap)


class _Tree(QTreeWidget):
    def mimeData(self, items: Sequence[QTreeWidgetItem]) -> QMimeData:
        data = QMimeData()
        data.setData(OP_MIME, str(items[0].data(0, _KIND)).encode())
        return data


class Palette(QWidget):
    chosen = Signal(str, str)
    """The kind of node to add, and the column if the user chose one."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._schema, self._is_chosen = session, Schema(), False
        self.column = QComboBox()
        self.column.setToolTip("The selected node's column to find transforms for")
        self.column.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.column.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setProperty("role", "panel")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._toggled: set[str] = set()
        """The groups that are not as they start: the first open, and the others folded."""
        self.search = QLineEdit(placeholderText="Search nodes", clearButtonEnabled=True)
        self.search.addAction(theme.icon("magnify", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        WindowKeys(self.search)
        self.tree = _Tree()
        self.tree.setHeaderHidden(True)
        self.tree.setRootIsDecorated(False)
        self.tree.setIndentation(8)
        self.tree.setDragEnabled(True)
        self.tree.setMouseTracking(True)
        self.tree.setExpandsOnDoubleClick(False)
        self.help = plain.label(_HINT, role="help", wrap=True)
        self.help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.help.setFixedHeight(self.help.fontMetrics().lineSpacing() * 3)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(7, 7, 5, 4)
        for widget in (self.search, self.column, self.tree, self.help):
            layout.addWidget(widget)
        self.column.hide()

        self.search.textChanged.connect(self._list)
        self.search.installEventFilter(self)
        self.tree.installEventFilter(self)
        self.tree.itemClicked.connect(self._fold)
        self.tree.itemDoubleClicked.connect(self._choose)
        self.tree.itemEntered.connect(self._explain)
        self.tree.currentItemChanged.connect(self._explain)
        theme.themes.changed.connect(self._list)
        self.column.activated.connect(self._choose_column)
        self._painted = False
        session.selection_changed.connect(self._follow_selection)
        session.status_changed.connect(self._follow_selection)

    def _follow_selection(self) -> None:
        session = self._session
        node = session.document.nodes.get(session.current or "")
        is_open = node is not None and node.id in session.selection and bool(node_type(node.type).outputs)
        schema = session.status(session.current or "").schema if is_open else Schema()
        if schema is None:  # it is not built yet, and the list should not flicker meanwhile
            return
        roles = [[(name, spec.role) for name, spec in each.items()] for each in (schema, self._schema)]
        if roles[0] == roles[1]:
            return
        self._schema, chosen = schema, self.column.currentData() if self._is_chosen else None
        self._is_chosen = chosen in schema
        self.column.clear()
        for name in sorted(schema, key=lambda name: schema[name].role in (None, "label"))[:_MOST_COLUMNS]:
            self.column.addItem(f"For {name}", name)
        self.column.setCurrentIndex(max(self.column.findData(chosen), 0))
        self.column.setVisible(len(schema) > 1)
        self._list()

    def _choose_column(self) -> None:
        self._is_chosen = True
        self._list()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._painted:
            self._painted = True
            QTimer.singleShot(0, self, self._list)  # listing imports every op, so the window shows first
        super().paintEvent(event)

    @cached_property
    def _kinds(self) -> list[NodeType]:
        return sorted(node_types().values(), key=lambda kind: kind.title.lower())

    def reload(self) -> None:
        """The engine is on another machine, with other plugins."""
        vars(self).pop("_kinds", None)
        self._list()

    def begin_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _list(self) -> None:
        self.tree.clear()
        name = self.column.currentData()
        if query := self.search.text().strip():
            schema = Schema({name: self._schema[name]}) if name else None
            found = choices.search(query, self._kinds, schema if self._is_chosen else self._schema or None)
            self.tree.addTopLevelItems([self._item(kind) for kind in found])
            if best := self.tree.topLevelItem(0):
                self.tree.setCurrentItem(best)
            else:
                self.help.setText("No node matches. A Python node can do anything else.")
            return
        self.help.setText(_HINT)
        groups: dict[str, list[NodeType]] = {}
        for kind in self._kinds:
            groups.setdefault(kind.category, []).append(kind)
        bold = self.font()
        bold.setBold(True)
        order = sorted(groups, key=lambda name: (max(map(_stage, groups[name])), name))
        if name and (suited := choices.suited(self._kinds, self._schema[name])):
            order.insert(0, _SUITED)
            groups[_SUITED] = suited
        for category in order:
            heading = QTreeWidgetItem(self.tree, [category])
            heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
            heading.setFont(0, bold)
            heading.addChildren([self._item(kind) for kind in groups[category]])
            self._show_fold(heading)

    def _item(self, kind: NodeType) -> QTreeWidgetItem:
        item = QTreeWidgetItem([kind.title])
        item.setData(0, _KIND, kind.kind)
        item.setIcon(0, _dot(theme.current().category_colour(kind.category).rgb()))
        item.setToolTip(0, plain.tooltip(f"{kind.title}\n{kind.summary}"))
        return item

    def _fold(self, item: QTreeWidgetItem) -> None:
        if item.childCount():
            self._toggled ^= {item.text(0)}
            self._show_fold(item)

    def _show_fold(self, heading: QTreeWidgetItem) -> None:
        is_first = self.tree.indexOfTopLevelItem(heading) == 0
        heading.setExpanded(is_first != (heading.text(0) in self._toggled))
        heading.setIcon(0, theme.icon("chevron-down" if heading.isExpanded() else "chevron-right", "muted"))

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and (kind := item.data(0, _KIND)):
            self.chosen.emit(kind, self.column.currentData() if self._is_chosen else "")

    def _explain(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and (kind := item.data(0, _KIND)):
            self.help.setText(choices.explained(node_type(kind), self.search.text()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self.tree.currentItem())
            if watched is self.search:
                self.begin_search()  # so that the next name can be typed straight away
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
        elif watched is self.search and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self.tree, event)
        else:
            return False
        return True
