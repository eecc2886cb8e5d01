"""The Problems panel: errors, the checker's findings with their fixes, and the rows that a run skipped."""

from __future__ import annotations

from functools import partial
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QSplitter,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from feedline._wording import counted
from feedline.service.requests.checks import Found
from feedline_studio import plain, theme
from feedline_studio.editing.naming import node_caption, sentence
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import Panel
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.checker import Checker
from feedline_studio.preview.runner import Runner

_MOST_CARDS = 100
_MOST_SKIPPED = 5000
_ICONS = {
    "error": ("close-circle", "error"),
    "warning": ("alert", "warning"),
    "advice": ("lightbulb-on-outline", "accent"),
    "silenced": ("bell-off-outline", "muted"),
}


class Card(QFrame):
    """One problem. Clicking it anywhere but on a button reveals its node."""

    clicked = Signal()

    def __init__(self, kind: str, title: str, message: str) -> None:
        super().__init__()
        self.setProperty("role", "problem" if kind == "error" else "group")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.buttons: dict[str, QPushButton] = {}
        mark = QToolButton()
        mark.setIcon(theme.icon(*_ICONS[kind]))
        mark.setIconSize(QSize(18, 18))
        mark.setAccessibleName(f"Show {title}")
        mark.setToolTip(f"{kind.capitalize()}. Click to show the node.")
        mark.clicked.connect(self.clicked)
        self.message = plain.label(message, role="muted" if kind == "silenced" else "", wrap=True)
        self._heading, self._text = QHBoxLayout(), QVBoxLayout()
        self._heading.addWidget(plain.label(title[:60], role="strong"))
        self._heading.addStretch()
        self._text.setSpacing(2)
        self._text.addLayout(self._heading)
        self._text.addWidget(self.message)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 5, 8, 7)
        layout.setSpacing(4)
        layout.addWidget(mark, 0, Qt.AlignmentFlag.AlignTop)
        layout.addLayout(self._text, 1)

    def add_tag(self, text: str) -> None:
        self._heading.insertWidget(1, plain.label(text, role="help"))
        self._heading.insertSpacing(1, 8)

    def add_text(self, text: str, role: str = "") -> None:
        self._text.addWidget(plain.label(text, role=role, wrap=True))

    def add_button(self, name: str, caption: str, tip: str, role: str = "") -> QPushButton:
        self.buttons[name] = button = plain.button(caption)
        button.setProperty("role", role)
        button.setToolTip(plain.tooltip(tip))
        self._heading.addSpacing(4)
        self._heading.addWidget(button)
        return button

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()


class ProblemsPanel(Panel):
    title = "Problems"
    follows_node = False

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.checker = Checker.of(bridge, runner)
        self.cards: list[Card] = []
        self.summary = plain.label(role="muted", wrap=True)
        self._shown: tuple[Any, ...] = ()
        self._skipped_shown: object = None

        content = QWidget()
        self._list = QVBoxLayout(content)
        self._list.setContentsMargins(10, 8, 10, 8)
        self._list.addWidget(self.summary)
        self._list.addStretch()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(content)
        self.skipped = QTreeWidget()
        self.skipped.setRootIsDecorated(False)
        self.skipped.setUniformRowHeights(True)
        self.skipped.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.skipped.setHeaderLabels(["", "Reason"])
        self.skipped.setColumnWidth(0, 240)
        self.skipped.itemClicked.connect(self._reveal_skipped)
        self.skipped.itemActivated.connect(self._reveal_skipped)
        splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        splitter.addWidget(scroll)
        splitter.addWidget(self.skipped)
        splitter.setSizes([10_000, 10_000])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(splitter)
        self.checker.changed.connect(self.invalidate)

    def refresh(self) -> None:
        self.summary.setText(self._summary())
        self._show_skipped()
        errors, findings = self.checker.errors, self.checker.findings
        titles = [self._title(node) for node in (*errors, *(each.origin for each in findings))]
        shown = dict(errors), [(each, each.fix) for each in findings], titles
        if shown == self._shown:
            return
        self._shown = shown
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = [self._card("error", *error) for error in list(errors.items())[:_MOST_CARDS]]
        self.cards += map(self._finding_card, findings[:_MOST_CARDS])
        for card in self.cards:
            self._list.insertWidget(self._list.count() - 1, card)

    def _summary(self) -> str:
        checker = self.checker
        kinds = ["silenced" if each.silenced else each.severity for each in checker.findings]
        counts = [
            (len(checker.errors), "error", "errors"),
            (kinds.count("warning"), "warning", "warnings"),
            (kinds.count("advice"), "piece of advice", "pieces of advice"),
            (kinds.count("silenced"), "silenced", "silenced"),
        ]
        found = ", ".join(counted(count, one, many) for count, one, many in counts if count)
        if checker.working:
            return f"{found or 'Nothing so far'}. Checking…"
        if not checker.sampled and self.session.document.nodes:
            return f"{found or 'No problems in the graph'}. Refresh to check its rows too."
        return f"{found or 'No problems found'}."

    def _title(self, node: str) -> str:
        nodes = self.session.document.nodes
        return node_caption(nodes[node]) if node in nodes else node

    def _card(self, kind: str, node: str, message: str) -> Card:
        card = Card(kind, self._title(node), sentence(message))
        card.clicked.connect(partial(self.session.reveal, node))
        return card

    def _finding_card(self, finding: Found) -> Card:
        card = self._card(
            "silenced" if finding.silenced else finding.severity, finding.origin, finding.message
        )
        card.add_tag(finding.rule)
        if finding.silenced:
            button = card.add_button("unsilence", "Unsilence", "Report this on this node again.")
            button.clicked.connect(partial(self.checker.silence, finding, False))
            return card
        if finding.details:
            card.add_text("\n".join(finding.details), "help")
        card.add_text(finding.why, "muted")
        if finding.fix:
            button = card.add_button("fix", f"Fix: {finding.fix}", "Undo takes it back.", "primary")
            button.clicked.connect(partial(self.checker.fix, finding))
        button = card.add_button("silence", "Silence", "Stop reporting this on this node.")
        button.clicked.connect(partial(self.checker.silence, finding, True))
        return card

    def _show_skipped(self) -> None:
        rows = self.runner.skipped
        self.skipped.setVisible(bool(rows))
        if rows is self._skipped_shown:
            return
        self._skipped_shown = rows
        cut = f", first {_MOST_SKIPPED:,}" * (len(rows) > _MOST_SKIPPED)
        self.skipped.headerItem().setText(0, f"Skipped by the last run ({len(rows):,}{cut})")
        self.skipped.clear()
        for row in rows[:_MOST_SKIPPED]:
            item = QTreeWidgetItem(self.skipped, [row.place, row.reason])
            item.setData(0, Qt.ItemDataRole.UserRole, row.origin)
            for column in range(2):
                item.setToolTip(column, plain.tooltip(str(row)))

    def _reveal_skipped(self, item: QTreeWidgetItem) -> None:
        self.session.reveal(item.data(0, Qt.ItemDataRole.UserRole))
