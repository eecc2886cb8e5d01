"""Each node's cost, share of the time and queue."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from feedline.inspection.profiling.profile import Profile
from feedline_studio import theme

_DATA = Qt.ItemDataRole.UserRole
_NAME, _COST, _TIME, _QUEUE, _STORAGE = range(5)


class CostTable(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setHeaderLabels(["Node", "Cost", "Time", "Queue", "Storage"])
        self.headerItem().setToolTip(_STORAGE, "How much of its own time it waited for a disk or a server")
        self.hideColumn(_STORAGE)
        self.headerItem().setToolTip(_TIME, "Its share of the time spent in all nodes")
        self.headerItem().setToolTip(_QUEUE, "How much of the work that it may do ahead lies ready")
        self.headerItem().setTextAlignment(_COST, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setItemDelegate(_Meter(self))
        self.setStyleSheet("QTreeView::item { padding: 1px 4px; }")
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        digit = self.fontMetrics().horizontalAdvance("0")
        for column, digits in ((_COST, 16), (_TIME, 10), (_QUEUE, 8), (_STORAGE, 9)):
            self.setColumnWidth(column, digits * digit)
        self.setMinimumWidth(300)

    def show_profile(self, profile: Profile | None, title: Callable[[str], str]) -> None:
        """Rows are changed in place, so that the scroll position and a click survive."""
        nodes = profile.nodes if profile else ()
        while self.topLevelItemCount() > len(nodes):
            self.takeTopLevelItem(len(nodes))
        self.setColumnHidden(_STORAGE, not (profile and profile.waits))
        for row, node in enumerate(nodes):
            item = self.topLevelItem(row) or QTreeWidgetItem(self)
            item.setText(_NAME, title(node.origin) or node.name)
            item.setData(_NAME, _DATA, node.origin)
            item.setText(_COST, node.cost)
            item.setTextAlignment(_COST, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            item.setData(_TIME, _DATA, (node.share, profile is not None and node is profile.bottleneck))
            item.setData(_QUEUE, _DATA, None if node.queue_fill is None else (node.queue_fill, False))
            item.setData(_STORAGE, _DATA, (node.storage, False) if node.storage else None)

    @staticmethod
    def origin(item: QTreeWidgetItem) -> str:
        return str(item.data(_NAME, _DATA))


class _Meter(QStyledItemDelegate):
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        if index.column() < _TIME or not (data := index.data(_DATA)):
            return
        (share, is_bottleneck), look = data, theme.current()
        box = QRectF(option.rect).adjusted(6, 2, -2, -2)
        painter.fillRect(box, theme.mix(look.panel, look.border, 0.4))
        colour = theme.mix(look.panel, look.warning if is_bottleneck else look.accent, 0.5)
        painter.fillRect(box.adjusted(0, 0, -box.width() * (1 - share), 0), colour)
        painter.setPen(look.text)
        painter.drawText(
            box.adjusted(0, -2, -4, 2),
            Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
            f"{share:.0%}",
        )
