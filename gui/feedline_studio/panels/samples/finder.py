"""The second bar of Samples: search, order and jump, and the scan that they take."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QRegularExpression, Qt, QTimer, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QMenu, QSizePolicy, QWidget

from feedline._wording import counted
from feedline.inspection.finding.query import Field, Query
from feedline.inspection.statistics.measures import VALUE
from feedline.service.request import EngineError, Target
from feedline.service.requests.finding import FindRows, Found, ListMeasures
from feedline_studio import plain, theme
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.browsing import Browsing
from feedline_studio.panels.chips import tool
from feedline_studio.preview.bridge import Bridge

_CHANNEL = "find"
_TYPING_MS = 250


def field_caption(field: Field) -> str:
    return field.column if field.measure == VALUE else f"{field.column} {field.measure}".strip()


class Finder(QWidget):
    arrived = Signal(object)
    """A Found, and later ones with more rows."""
    failed = Signal(object)
    jumped = Signal(object)
    """To the row or batch with this number."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge, self._browsing = bridge, Browsing.of(bridge)
        self._target: Target | None = None
        self.query = Query()
        self.found: Found | None = None
        self.scanning = False

        self.search = QLineEdit(placeholderText="Search text and paths", clearButtonEnabled=True)
        self.search.addAction(theme.icon("magnify", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.search.setMaximumWidth(210)
        self.jump = QLineEdit(placeholderText="Go to row")
        self.jump.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,12}"), self))
        self.jump.setFixedWidth(100)
        self.order = tool("Sort", "sort", "Sort all rows by a column or a measure")
        self.order_menu = QMenu(self)
        self.reverse = tool("", "sort-descending", "The largest first", checkable=True)
        self.status = plain.label(role="muted")
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.place = plain.label(role="muted")
        self.place.setSizePolicy(self.status.sizePolicy())
        self.place.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.stop = tool("Stop", "stop", "End the scan, and keep what it has found")
        self.exclude = tool("Exclude", "minus-circle-outline", "Leave the selected rows out (Del)")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 0, 4, 2)
        layout.setSpacing(4)
        for widget in (self.search, self.jump, self.order, self.reverse, self.stop, self.status):
            layout.addWidget(widget, {self.search: 3, self.status: 4}.get(widget, 0))
        layout.addWidget(self.place, 3)
        layout.addWidget(self.exclude)
        for field in (self.search, self.jump):
            WindowKeys(field)

        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._search)
        self.search.textEdited.connect(self._wait_for_typing)
        self.search.returnPressed.connect(self._search)
        self.jump.returnPressed.connect(self._jump)
        self.order.clicked.connect(self._list_orders)
        self.reverse.clicked.connect(self._reverse)
        self.stop.clicked.connect(self.halt)
        bridge.stopped.connect(self.halt)
        self._describe()

    def start(self, target: Target | None) -> None:
        """Look for the rows that the node's query asks for, if it has one."""
        old, query = self._target, self._browsing.query(target)
        if query.search != self.query.search or (old and old.node) != (target and target.node):
            self._typing.stop()
            if self.search.text().strip() != query.search:
                self.search.setText(query.search)
        self._target, self.query, self.found = target, query, None
        self.scanning = bool(query)
        self._bridge.cancel(_CHANNEL)
        if target is not None and query:
            self._bridge.submit(_CHANNEL, FindRows(target, query), self._finish, self._take, self._fail)
        self._describe()

    def show_place(self, place: str) -> None:
        """The picked sample's file."""
        self.place.setText(
            self.fontMetrics().elidedText(place, Qt.TextElideMode.ElideLeft, self.place.width())
        )
        self.place.setToolTip(plain.tooltip(place))

    def halt(self) -> None:
        self._bridge.cancel(_CHANNEL)
        was_scanning, self.scanning = self.scanning, False
        self._describe()
        if was_scanning and self.found is None:
            self.failed.emit(EngineError("Stopped. Refresh the preview to look again.", is_lost=True))
        elif was_scanning:
            self.arrived.emit(self.found)

    def _finish(self, found: Found) -> None:
        self.scanning = False
        self._take(found)

    def _take(self, found: Found) -> None:
        self.found = found
        self._describe()
        self.arrived.emit(found)

    def _fail(self, error: EngineError) -> None:
        self.scanning, self.found = False, None
        self._describe()
        self.failed.emit(error)

    def _describe(self) -> None:
        query, found = self.query, self.found
        self.stop.setVisible(self.scanning)
        name = self.fontMetrics().elidedText(
            field_caption(query.order) if query.order else "Sort", Qt.TextElideMode.ElideRight, 150
        )
        self.order.setText(plain.caption(name))
        self.reverse.setVisible(query.order is not None)
        self.reverse.setChecked(query.descending)
        for widget in (self.search, self.jump, self.order):
            widget.setEnabled(self._target is not None)
        if found is None:
            self.status.setText("Reading rows…" * self.scanning)
            return
        rows = counted(found.rows_seen, "row")
        if found.total is not None and not found.is_complete:
            rows = f"{found.rows_seen:,} of {counted(found.total, 'row')}"
        text = f"{'all' if found.is_complete else 'the first'} {rows}"
        text = f"{len(found.positions):,} found in {text}" if query.selects else f"Sorted {text}"
        if self._target is not None and found.target.node != self._target.node:
            text += f" of {self._bridge.snapshot.title(found.target.node)}"
        self.status.setText(text + "…" * self.scanning)

    def _wait_for_typing(self) -> None:
        self._typing.start()

    def _search(self) -> None:
        self._typing.stop()
        self._browsing.ask(self._target, replace(self.query, search=self.search.text().strip()))

    def _reverse(self) -> None:
        self._browsing.ask(self._target, replace(self.query, descending=self.reverse.isChecked()))

    def _jump(self) -> None:
        if self.jump.text():
            self.jumped.emit(int(self.jump.text()))

    def _list_orders(self) -> None:
        if self._target is not None:
            self._bridge.submit("measures", ListMeasures(self._target), self._offer)

    def _offer(self, fields: list[Field]) -> None:
        self.order_menu.clear()
        for field in (None, *fields):
            caption = "As they come" if field is None else plain.caption(field_caption(field)[:80])
            action = self.order_menu.addAction(caption, partial(self._sort, field))
            action.setCheckable(True)
            action.setChecked(field == self.query.order)
        self.order_menu.popup(self.order.mapToGlobal(self.order.rect().bottomLeft()))

    def _sort(self, field: Field | None) -> None:
        self._browsing.ask(self._target, replace(self.query, order=field))
