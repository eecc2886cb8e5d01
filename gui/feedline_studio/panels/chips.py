"""A node's filters as chips to remove, and the buttons that make a Filter node of them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QWidget

from feedline.document.model import edits
from feedline.document.model.catalog import ports_of
from feedline.document.model.excluding import added_after
from feedline.inspection.finding.query import Query
from feedline.service.request import Target
from feedline.service.requests.finding import WriteFilter
from feedline_studio import plain, theme
from feedline_studio.files.trust import Trust
from feedline_studio.panels.browsing import Browsing
from feedline_studio.preview.bridge import Bridge

_WIDEST = 240


def tool(text: str, icon: str, tip: str, checkable: bool = False) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setCheckable(checkable)
    button.setText(text)
    button.setIcon(theme.icon(icon))
    button.setToolTip(plain.tooltip(tip))
    button.setAccessibleName(text or tip)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


class Chips(QWidget):
    """It is hidden while there are none."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge, self._browsing = bridge, Browsing.of(bridge)
        self._target: Target | None = None
        self._query = Query()
        self.chips: list[QToolButton] = []
        self.keep = tool("Keep only these", "filter-check-outline", "Add a Filter node that keeps these rows")
        self.drop = tool(
            "Filter these out", "filter-remove-outline", "Add a Filter node that drops these rows"
        )
        holder = QWidget()
        holder.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._row, layout = QHBoxLayout(holder), QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self._row.addStretch()
        layout.setContentsMargins(6, 0, 4, 2)
        for widget in (holder, self.keep, self.drop):
            layout.addWidget(widget, widget is holder)
        self.keep.clicked.connect(self._keep)
        self.drop.clicked.connect(self._drop)
        self._browsing.query_changed.connect(self._fill)
        self.hide()

    def show_for(self, target: Target | None) -> None:
        self._target = target
        self._fill()

    def _fill(self) -> None:
        query = self._browsing.query(self._target)
        if query == self._query:
            return
        self._query = query
        for chip in self.chips:
            chip.hide()
            chip.deleteLater()
        self.chips = []
        for condition in query.conditions:
            others = tuple(each for each in query.conditions if each is not condition)
            self._add(condition.caption, replace(query, conditions=others))
        if query.search:
            self._add(f"contains “{query.search}”", replace(query, search=""))
        self.setVisible(query.selects)

    def _add(self, caption: str, without: Query) -> None:
        short = self.fontMetrics().elidedText(" ".join(caption.split()), Qt.TextElideMode.ElideRight, _WIDEST)
        chip = tool(plain.caption(short), "close", f"{caption}\nClick to remove this filter.")
        chip.setProperty("role", "chip")
        chip.clicked.connect(lambda: self._browsing.ask(self._target, without))
        self._row.insertWidget(len(self.chips), chip)
        self.chips.append(chip)

    def _keep(self) -> None:
        self._write(drop=False)

    def _drop(self) -> None:
        self._write(drop=True)

    def _write(self, drop: bool) -> None:
        if (target := self._target) is not None:
            request = WriteFilter(target, self._query, drop)
            self._bridge.submit("filter", request, partial(self._add_filter, request, self._bridge.snapshot))

    def _add_filter(self, asked: WriteFilter, snapshot: object, reply: tuple[Target, str, list[str]]) -> None:
        """It goes only into the branch whose rows were looked at."""
        session, (after, code, columns) = self._bridge.session, reply
        if snapshot is not self._bridge.snapshot:
            return
        document, shown = session.document, asked.target.node
        port = after.port or ports_of(document, after.node).outputs[0].name
        branch = {shown, *document.upstream(shown)}
        wires = [
            w for w in document.wires_out_of(after.node, port) if after.node == shown or w.target in branch
        ]
        document, node = added_after(document, after.node, port, "filter", wires)
        for name, value in (("function", code), ("columns", columns), ("pure", True)):
            document = edits.set_param(document, node, name, value)
        with (session.findChild(Trust) or Trust(session)).typing():
            session.apply("Add Filter", document)
        self._browsing.ask(asked.target, replace(asked.query, conditions=(), search=""))
        session.reveal(node)
