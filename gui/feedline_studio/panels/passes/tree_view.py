"""A plan as indented lines, the changed ones tinted and labelled."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from feedline.service.requests.passes import Marked
from feedline_studio import plain, theme

_INDENT, _STEP_INDENT = 9, 12


class TreeView(QListWidget):
    chosen = Signal(str)
    """The id of the node that a clicked line stands for."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Marked] = ()
        self.setItemDelegate(_Painter(self))
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMouseTracking(True)
        self.clicked.connect(self._choose)

    def show_lines(self, lines: Sequence[Marked]) -> None:
        """It scrolls so that as many marked lines show as can."""
        if lines == self.lines:
            return
        self.clear()
        self.lines = lines
        self.addItems([each.line.text for each in lines])
        for row, each in enumerate(lines):
            self.item(row).setToolTip(plain.tooltip(each.line.text))
        marked = [row for row, each in enumerate(lines) if each.mark]
        for row in marked[-1:] + marked[:1]:
            self.scrollToItem(self.item(row))

    def _choose(self, index: QModelIndex) -> None:
        """A map stands for its first step."""
        origins = (origin for each in self.lines[index.row() :][:2] for origin in each.line.origins)
        if origin := next(origins, ""):
            self.chosen.emit(origin)


def _colour(mark: str) -> QColor:
    look = theme.current()
    named = {
        "fused": look.port_colour("passes"),
        "moved": look.accent,
        "removed": look.error,
        "injected": look.ok,
    }
    return named.get(mark, look.warning)


class _Painter(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(50, option.fontMetrics.height() + 2)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        view, look, metrics = self.parent(), theme.current(), option.fontMetrics
        assert isinstance(view, TreeView)
        marked, box = view.lines[index.row()], QRect(option.rect)
        ground = (
            look.hover
            if option.state & (QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_Selected)
            else look.panel
        )
        painter.fillRect(box, theme.mix(ground, _colour(marked.mark), 0.16) if marked.mark else ground)
        box.adjust(6 + min(marked.line.depth * _INDENT, box.width() // 3), 0, -6, 0)
        if marked.mark:
            painter.setPen(_colour(marked.mark))
            painter.drawText(box, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, marked.mark)
            box.setRight(box.right() - metrics.horizontalAdvance(marked.mark) - 8)
        if marked.line.is_step:
            painter.fillRect(box.left() + 3, box.top(), 1, box.height(), look.muted)
            box.setLeft(box.left() + _STEP_INDENT)
        painter.setPen(look.text)
        text = metrics.elidedText(marked.line.text, Qt.TextElideMode.ElideRight, box.width())
        painter.drawText(box, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
