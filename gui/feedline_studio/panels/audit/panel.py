"""The rows that an audit flags, by fault, to look through and to exclude."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QMenu,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
)

from feedline._wording import counted
from feedline.errors import FeedlineError
from feedline.inspection.audit.listing import OF_GROUPS, TITLES, Flagged, by_fault
from feedline.inspection.views.rendering import Field, file_name
from feedline.service.request import EngineError
from feedline.service.requests.audit import Audited, AuditReport, FlaggedTiles, RunAudit
from feedline.service.tiles import PAGE, Tile
from feedline.storage.atomic import write_atomically
from feedline_studio import plain
from feedline_studio.editing.naming import sentence
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import ReportPanel
from feedline_studio.panels.chips import tool
from feedline_studio.panels.samples import cleaning
from feedline_studio.panels.samples.grid import Address, Grid, Group
from feedline_studio.preview.bridge import Bridge, Prepared
from feedline_studio.preview.cells import Cell
from feedline_studio.preview.runner import Runner

_SCAN, _TILES = "audit", "audit tiles"
_SIDE, _KEPT_CELLS = 144, 600
_HINT = (
    "The audit reads every row of your sources once. It flags images that are unreadable, repeated, blurry, "
    "dark, bright, blank, tiny or oddly shaped, and text that is empty or repeated."
)


class AuditPanel(ReportPanel):
    """Once started it follows the edits, reading only what has changed."""

    title = "Audit"

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.audited: Audited | None = None
        self.scanning = self._wanted = False
        self.fault = ""
        self._by_fault: dict[str, list[Flagged]] = {}
        self._snapshot = bridge.snapshot
        self._cells: dict[Address, Cell] = {}
        self._asked: list[Address] = []

        self.heading.setText("Audit")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedWidth(140)
        self.start_button = plain.button("Audit the data")
        self.exclude_button = tool("Exclude", "minus-circle-outline", "Leave the selected rows out (Del)")
        self.all_button = tool("Exclude all", "minus-circle-multiple-outline", "")
        self.report_button = tool("Report…", "file-document-outline", "Save one HTML page with the pictures")
        self._tools = self.exclude_button, self.all_button, self.report_button
        for widget in (self.progress, *self._tools, self.start_button):
            self.bar.addWidget(widget)
        self.faults = QTreeWidget(columnCount=2)
        self.faults.setRootIsDecorated(False)
        self.faults.setHeaderHidden(True)
        self.faults.setFrameShape(QFrame.Shape.NoFrame)
        self.faults.setFixedWidth(
            self.fontMetrics().horizontalAdvance(TITLES["crosses_split"] + "0,000") + 44
        )
        self.faults.header().setStretchLastSection(False)
        self.faults.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.faults.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.grid = Grid(headed=True, selects=True)
        self.grid.set_side(_SIDE)
        layout = QHBoxLayout(self.body)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.faults)
        layout.addWidget(self.grid, 1)

        self.start_button.clicked.connect(self._toggle)
        self.exclude_button.clicked.connect(self._exclude_selected)
        self.all_button.clicked.connect(self._exclude_all)
        self.report_button.clicked.connect(self._report)
        self.faults.currentItemChanged.connect(self._choose)
        self.grid.scrolled.connect(self._fill)
        self.grid.picked.connect(self._describe)
        self.grid.removal_requested.connect(self._exclude_selected)
        self.grid.menu_requested.connect(self._show_menu)
        bridge.stopped.connect(self._halt)
        session.was_reset.connect(self._start_over)
        self._start_over()

    @property
    def rows(self) -> list[Flagged]:
        """Those with the chosen fault."""
        return self._by_fault.get(self.fault, [])

    def refresh(self) -> None:
        if self._wanted:
            self.scanning, self._snapshot, self._asked = True, self.bridge.snapshot, []
            self.bridge.cancel(_TILES)
            self.progress.setRange(0, 0)
            self.remark.setText("Looking for what has changed…")
            self.grid.expect_cells()
            self.bridge.submit(_SCAN, RunAudit(), Prepared(_sorted, self._take), self._advance, self._fail)
        self._describe()

    def _toggle(self) -> None:
        if self.scanning:
            self._halt()
        else:
            self._wanted = True
            self.show_hint("Auditing…")
            self.refresh()

    def _advance(self, news: tuple[int, int | None]) -> None:
        done, total = news
        self.progress.setRange(0, 1000 if total and done < total else 0)
        self.progress.setValue(1000 * done // (total or 1))
        rows = counted(done, "row") if total is None else f"{done:,} of {counted(total, 'row')}"
        self.remark.setText("Looking for copies…" if done == total else f"Measured {rows}…")

    def _halt(self) -> None:
        self._asked = []
        if self.scanning:
            self._end("Stopped. The files measured so far will not be read again.")

    def _fail(self, error: EngineError) -> None:
        self._end(sentence(error.reason if error.node == "audit" else str(error)))

    def _start_over(self) -> None:
        self._end(_HINT)

    def _end(self, hint: str) -> None:
        for channel in (_SCAN, _TILES):
            self.bridge.cancel(channel)
        self.audited, self._by_fault, self.scanning, self._wanted = None, {}, False, False
        self.grid.show_message("")
        self.remark.setText("")
        self.show_hint(hint)
        self._describe()

    def _take(self, result: tuple[Audited, dict[str, list[Flagged]]]) -> None:
        (audited, self._by_fault), self.scanning = result, False
        self.audited, fault = audited, self.fault
        summary = f"{len(audited.flagged):,} flagged in all {counted(audited.rows, 'row')}"
        self.remark.setText(". ".join([summary, *audited.remarks]))
        self.remark.setToolTip(plain.tooltip("\n".join(audited.remarks)))
        self.faults.clear()
        for name, rows in self._by_fault.items():
            item = QTreeWidgetItem(self.faults, [TITLES[name], f"{len(rows):,}"])
            item.setData(0, Qt.ItemDataRole.UserRole, name)
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        place = list(self._by_fault).index(fault) if fault in self._by_fault else 0
        if item_there := self.faults.topLevelItem(place):
            self.show_body()
            self.faults.setCurrentItem(item_there)
        else:
            self.show_hint("No row is flagged.")
        self._describe()

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        fault = item.data(0, Qt.ItemDataRole.UserRole)
        self._cells, self._asked, is_other, self.fault = {}, [], fault != self.fault, fault
        self.bridge.cancel(_TILES)
        self.grid.pick(None)
        self.grid.show_cells([Group(len(self.rows))], {})
        if is_other:
            self.grid.verticalScrollBar().setValue(0)
        self._fill()

    def _fill(self) -> None:
        seen = (each for each in self.grid.in_view(margin=100) if each[1] < len(self.rows))
        missing = [each for each in seen if each not in self._cells][:PAGE]
        if missing and not self._asked and not self.scanning:
            self._asked = missing
            side = round(_SIDE * self.devicePixelRatioF())
            request = FlaggedTiles(tuple(self.rows[index] for _, index in missing), side)
            self.bridge.submit(_TILES, request, self._show_tiles, None, self._fail, self._snapshot)

    def _show_tiles(self, tiles: list[Tile]) -> None:
        cells = {at: self._cell(self.rows[at[1]], tile) for at, tile in zip(self._asked, tiles, strict=True)}
        if not self._cells:
            self.grid.fit_to(list(cells.values()))
        self._cells, self._asked = dict([*self._cells.items(), *cells.items()][-_KEPT_CELLS:]), []
        self.grid.show_cells(self.grid.groups, self._cells)
        self._fill()

    def _cell(self, row: Flagged, tile: Tile) -> Cell:
        label = [Field("label", row.label, "label")] * bool(row.label)
        pictures = tuple(replace(each, notes=()) for each in tile.sample.pictures)
        sample = replace(tile.sample, pictures=pictures, fields=(*tile.sample.fields, *label))
        details = () if row.error else tuple(row.remarks(self.fault))
        return replace(Cell.of(tile), sample=sample, heading=file_name(row.path), details=details)

    def _describe(self) -> None:
        is_current = self.audited is not None and not self.scanning
        self.progress.setVisible(self.scanning)
        self.start_button.setText("Stop" if self.scanning else "Audit the data")
        self.start_button.setVisible(not is_current)
        count, surplus = len(self.grid.selected), len(self._surplus())
        self.exclude_button.setText(f"Exclude {count:,}" if count else "Exclude")
        copies = self.fault in OF_GROUPS
        self.all_button.setText(
            f"Exclude {counted(surplus, 'copy', 'copies')}" if copies else f"Exclude all {surplus:,}"
        )
        self.all_button.setToolTip("The best row of each group stays" * copies)
        for button, enabled in zip(self._tools, (count, surplus, True), strict=True):
            button.setVisible(self.audited is not None and bool(self.rows or button is self.report_button))
            self.enable(button, is_current and bool(enabled))

    def _surplus(self) -> list[Flagged]:
        return [row for row in self.rows if row.is_copy or self.fault not in OF_GROUPS]

    def _exclude_selected(self) -> None:
        self._exclude([self.rows[index] for _, index in sorted(self.grid.selected)])

    def _exclude_all(self) -> None:
        self._exclude(self._surplus())

    def _exclude(self, rows: Sequence[Flagged]) -> None:
        if rows and self.audited is not None and not self.scanning:
            names: dict[str, list[str]] = {}
            for row in rows:
                names.setdefault(self.audited.sources[row.source], []).append(row.path)
            cleaning.exclude(self.session, names)
            if self.bridge.held:
                self.refresh()

    def _show_menu(self, position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if (cell := self.grid.cells.get(self.grid.current or (0, 0))) is not None:
            cleaning.add_file_actions(menu, self.session, cell.place)
        menu.addAction(self.exclude_button.text(), self._exclude_selected)
        menu.popup(position)

    def _report(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save the report", "audit.html", "Web pages (*.html)")
        if path:
            self.bridge.submit(
                "audit report", AuditReport(), partial(self._save, path), snapshot=self._snapshot
            )

    def _save(self, path: str, page: bytes) -> None:
        try:
            write_atomically(path, page)
        except (OSError, FeedlineError) as error:
            plain.warn(self, "The report could not be saved.", str(error))
        else:
            self.session.message.emit(f"Saved the report as {path}.")


def _sorted(audited: Audited) -> tuple[Audited, dict[str, list[Flagged]]]:
    return audited, by_fault(audited.flagged)
