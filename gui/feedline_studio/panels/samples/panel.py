"""The Samples panel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QMenu, QSizePolicy, QSplitter, QStackedWidget, QVBoxLayout, QWidget

from feedline.service.request import EngineError
from feedline.service.requests.closer_looks import Trace, Variations, Zoom
from feedline.service.requests.finding import Found
from feedline_studio import plain
from feedline_studio.banner import Banner
from feedline_studio.editing.naming import node_caption, size_caption
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import Panel
from feedline_studio.panels.browsing import Browsing
from feedline_studio.panels.chips import Chips
from feedline_studio.panels.samples import cleaning
from feedline_studio.panels.samples.bar import Bar
from feedline_studio.panels.samples.feed import Feed, Shown
from feedline_studio.panels.samples.finder import Finder
from feedline_studio.panels.samples.grid import Grid
from feedline_studio.panels.samples.overlay import Legend
from feedline_studio.panels.samples.schema_view import SchemaView
from feedline_studio.panels.samples.zoom import Closeup, ZoomView
from feedline_studio.preview.bridge import SAMPLES_CHANNEL, Bridge, Prepared
from feedline_studio.preview.cells import Cell
from feedline_studio.preview.checker import Checker
from feedline_studio.preview.runner import Runner

_NOTHING = "Select a node to see its samples. To start a pipeline, drop a folder or a file on the canvas."
_HELD = "Live preview is off. Refresh the preview to see this node's samples."
_SIDE_STEP = 64
"""Thumbnails are made in steps of this size, so that a drag of the slider seldom needs new ones."""


class SamplesPanel(Panel):
    title = "Samples"

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.bar = Bar(self.pin_button)
        self.browsing, self.finder, self.chips = Browsing.of(bridge), Finder(bridge), Chips(bridge)
        self.grid, self.pinned_grid, self.live_grid = Grid(selects=True), Grid(), Grid()
        self.closer_grid = Grid(headed=True)
        self.feed = Feed(self.grid, bridge, SAMPLES_CHANNEL)
        self.pinned_feed = Feed(self.pinned_grid, bridge, "samples-a")
        self.schema_view = SchemaView()
        self.legend = Legend()
        self.remedies = Banner()
        self.remedies.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._culprit = ""
        """The node whose error is shown in place of the samples."""
        self.zoom: ZoomView | None = None
        self._zoomed = self.feed
        self._made_side = 0
        self._lay_out()

        self.bar.views.buttonClicked.connect(self._show_view)
        self.bar.compare.clicked.connect(self._compare)
        self.browsing.pinned_changed.connect(self._show_pinned)
        self.browsing.query_changed.connect(self._follow_query)
        self.finder.arrived.connect(self._show_found)
        self.finder.failed.connect(self._fail_search)
        self.finder.jumped.connect(self._jump)
        self.finder.exclude.clicked.connect(self._exclude)
        self.grid.removal_requested.connect(self._exclude)
        self.grid.picked.connect(self._describe_pick)
        self.bar.order.currentIndexChanged.connect(self._reload)
        self.bar.side.valueChanged.connect(self._resize)
        self.bar.schema.toggled.connect(self.schema_view.setVisible)
        self.feed.page_arrived.connect(self._describe)
        self.feed.failed.connect(self._fail)
        self.pinned_feed.failed.connect(self._fail_pinned)
        self.grid.activated.connect(self._zoom_current)
        self.pinned_grid.activated.connect(self._zoom_pinned)
        self.grid.menu_requested.connect(self._show_menu)
        self.closer_grid.activated.connect(self._reveal_traced)
        self.grid.verticalScrollBar().valueChanged.connect(self.pinned_grid.verticalScrollBar().setValue)
        self.pinned_grid.verticalScrollBar().actionTriggered.connect(self._scroll_with_pinned)
        runner.state_changed.connect(self._follow_run)
        runner.sampled.connect(self._show_live)
        bridge.stopped.connect(self._say_stopped)
        session.status_changed.connect(self._follow_status)
        session.was_reset.connect(self._start_over)
        self._follow_run()
        self._show_pinned()

    def _lay_out(self) -> None:
        self._label_a, self._label_b = plain.label(role="heading"), plain.label(role="heading")
        self._side_a = _labelled(self._label_a, self.pinned_grid)
        self._both = QSplitter()
        self._both.addWidget(self._side_a)
        self._both.addWidget(_labelled(self._label_b, self.grid))
        self._side_a.hide()
        self._label_b.hide()
        self._views = QStackedWidget()
        for view in (self._both, self.closer_grid, self.live_grid):
            self._views.addWidget(view)
        body = QSplitter()
        body.addWidget(self._views)
        body.addWidget(self.schema_view)
        self.schema_view.hide()  # the inspector lists the columns too
        body.setStretchFactor(0, 1)
        body.setCollapsible(0, False)
        body.setSizes([900, 270])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for row in (self.bar, self.finder, self.chips, self.remedies):
            layout.addWidget(row)
        layout.addWidget(body, 1)
        layout.addWidget(self.legend)

    @property
    def _side(self) -> int:
        """In device pixels, so that thumbnails are sharp on a scaled screen."""
        return math.ceil(self.bar.side.value() * self.devicePixelRatioF() / _SIDE_STEP) * _SIDE_STEP

    def refresh(self) -> None:
        target, self._culprit = self.target, ""
        self.bar.heading.setText(self.node_title)
        self.chips.show_for(target)
        self.finder.start(None if self.bridge.held else target)
        self.bar.order.setEnabled(not self.finder.query)
        if target is None or self.bridge.held:
            self.feed.clear()
            for grid in (self.grid, self.closer_grid):
                grid.show_message(_NOTHING if target is None else _HELD)
            self._describe()
            return
        old = self.feed.shown
        if old is not None and old.target.node != target.node and self.bar.live.isChecked():
            self.bar.grid.setChecked(True)
        if self.finder.query:
            self.feed.clear()
            self.grid.expect_cells()
            self._describe()
        else:
            self._show(Shown(self.bridge.snapshot, target, self.bar.order.currentIndex() == 1))

    def _follow_query(self) -> None:
        if self.browsing.query(self.target) != self.finder.query:
            self.bar.grid.setChecked(True)
            self.invalidate()

    def _show_found(self, found: Found) -> None:
        if len(found.positions):
            self._show(Shown(self.bridge.snapshot, found.target, False, self.finder.query, found))
        else:
            self._show_no_rows("No row matches." if found.is_complete else "No row has matched so far.")

    def _fail_search(self, error: EngineError) -> None:
        if (target := self.target) is not None:
            self._show_no_rows(*self.bridge.snapshot.explain(target, error))

    def _show_no_rows(self, message: str, is_fault: bool = False) -> None:
        self.feed.clear()
        self.grid.show_message(message, is_fault)
        self.bar.grid.click()
        self._describe()

    def _jump(self, number: int) -> None:
        if (address := self.feed.jump(number)) is None:
            self.session.message.emit(f"Row {number} is not among those shown.")
        else:
            self.grid.pick(address)
            self.grid.scroll_to(address, to_top=True)

    def _exclude(self) -> None:
        if (shown := self.feed.shown) is not None and self.grid.selected:
            request, then = shown.naming(sorted(self.grid.selected)), partial(cleaning.exclude, self.session)
            self.bridge.submit("exclude", request, then, snapshot=shown.snapshot)

    def _show(self, shown: Shown) -> None:
        self._made_side, self._culprit = self._side, ""
        if not self.grid.groups:
            self.grid.show_message("Loading…")
        self.feed.show(shown, self._side)
        self._describe()
        self._label_b.setText(f"B  {self.node_title}, as it is now" + ", filtered" * shown.query.selects)
        self._show_view()
        if self.zoom is not None and self.zoom.isVisible():
            self._load_zoom()

    def _reload(self) -> None:
        """The same versions of the document, in another order or size."""
        spread = self.bar.order.currentIndex() == 1
        if (pinned := self.pinned_feed.shown) is not None:
            self.pinned_feed.show(Shown(pinned.snapshot, pinned.target, spread), self._side)
        if (shown := self.feed.shown) is not None:
            self._show(replace(shown, spread=spread and shown.found is None))

    def _resize(self, side: int) -> None:
        for grid in (self.pinned_grid, self.grid, self.closer_grid, self.live_grid):
            grid.set_side(side)
        if self._side != self._made_side:
            self._reload()

    def _start_over(self) -> None:
        self.bridge.cancel("exclude")
        self.bar.grid.setChecked(True)
        self.feed.clear()
        self.grid.show_message("")
        if self.zoom is not None:
            self.zoom.close()
        self.invalidate()

    def _follow_status(self, node: str) -> None:
        if node in (self.node, self._culprit):
            self._describe()

    def _describe(self) -> None:
        status = self.session.status(self.node or "")
        schema = status.schema if self.finder.query else self.feed.schema or status.schema
        self.schema_view.show_schema(schema)
        self.legend.show_for(self.grid.cells.values())
        count = size_caption(status.size, schema)
        notes = self.grid.shared_notes if self.grid.groups else ""
        self.bar.count.setText(" · ".join(filter(None, (count, notes, "loading…" * self.feed.waiting))))
        is_batched = any(group.title for group in self.grid.groups[:1])
        self.finder.jump.setPlaceholderText("Go to batch" if is_batched else "Go to row")
        self._describe_pick()
        self._offer_remedies()

    def _offer_remedies(self) -> None:
        """One bad row ends its whole batch, so its node's samples and fixes are put a click away."""
        node = self.session.document.nodes.get(self._culprit)
        choices: dict[str, Callable[[], object]] = {}
        if node is not None and node.id != self.node:
            choices["Show its samples"] = self._show_culprit
        for finding in self.session.status(self._culprit).findings:
            if finding.fix:
                choices[f"Fix: {finding.fix}"] = partial(Checker.of(self.bridge, self.runner).fix, finding)
        if node is not None and choices:
            self.remedies.say(f"Training would stop at {node_caption(node)}.", choices)
        else:
            self.remedies.hide()

    def _show_culprit(self) -> None:
        culprit = self._culprit
        self.pin_button.setChecked(False)
        self.session.reveal(culprit)

    def _describe_pick(self) -> None:
        count, cell = len(self.grid.selected), self.grid.cells.get(self.grid.current or (-1, 0))
        self.finder.exclude.setText(f"Exclude {count:,}" if count else "Exclude")
        self.finder.exclude.setEnabled(bool(count) and self.feed.shown is not None)
        self.finder.show_place(cell.place if cell else "")

    def _fail(self, error: EngineError) -> None:
        if (shown := self.feed.shown) is not None:
            self.bridge.report_error(shown.snapshot, shown.target, error)
            self.grid.show_message(*shown.snapshot.explain(shown.target, error))
            self._culprit = error.origin if error.place and self.grid.message_is_error else ""
        self._describe()

    def _fail_pinned(self, error: EngineError) -> None:
        if (shown := self.pinned_feed.shown) is not None:
            self.pinned_grid.show_message(*shown.snapshot.explain(shown.target, error))

    def _say_stopped(self) -> None:
        for feed in (self.feed, self.pinned_feed):
            if feed.waiting:
                feed.grid.show_message("Stopped. Edit the pipeline or refresh the preview to try again.")
            feed.interrupt()
        self._describe()

    # Compare

    def _compare(self, comparing: bool) -> None:
        self.browsing.compare(self.target if comparing else None)

    def _show_pinned(self) -> None:
        pinned = self.browsing.pinned
        self.bar.compare.setChecked(pinned is not None)
        self._side_a.setVisible(pinned is not None)
        self._label_b.setVisible(pinned is not None)
        self.pinned_feed.clear()
        self.pinned_grid.show_message("")
        if pinned is not None:
            self._both.setSizes([1000, 1000])
            self._label_a.setText(f"A  {pinned.title}, as pinned")
            spread = self.bar.order.currentIndex() == 1
            self.pinned_feed.show(Shown(pinned.snapshot, pinned.target, spread), self._side)
            self.bar.grid.click()

    def _scroll_with_pinned(self) -> None:
        self.grid.verticalScrollBar().setValue(self.pinned_grid.verticalScrollBar().sliderPosition())

    # Trace and Variations

    def _show_view(self) -> None:
        bar, shown = self.bar, self.feed.shown
        closer = bar.trace.isChecked() or bar.variations.isChecked()
        self._views.setCurrentWidget(
            self.closer_grid if closer else self.live_grid if bar.live.isChecked() else self._both
        )
        self._ask_for_live_samples()
        if not closer or shown is None:
            self.bridge.cancel("closer-look")
            return
        look = Trace if bar.trace.isChecked() else Variations
        address, side = self.grid.current or (0, 0), self._side
        if not self.closer_grid.groups:
            self.closer_grid.show_message("Loading…")
        self.bridge.submit(
            "closer-look",
            look(shown.at(address), side),
            lambda result: self.closer_grid.show_all(list(map(Cell.of, result[0])), result[1]),
            on_error=lambda error: self.closer_grid.show_message(
                *shown.snapshot.explain(shown.target, error)
            ),
            snapshot=shown.snapshot,
        )

    def _reveal_traced(self) -> None:
        cell = self.closer_grid.cells.get(self.closer_grid.current or (0, 0))
        if cell is not None and cell.node and self.bar.trace.isChecked():
            self.pin_button.setChecked(True)  # or the trace would end at that node
            self.session.reveal(cell.node)

    def _show_menu(self, position: QPoint) -> None:
        cell = self.grid.cells.get(self.grid.current or (0, 0))
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Zoom", self._zoom_current)
        menu.addAction("Trace", self.bar.trace.click)
        menu.addAction("Variations", self.bar.variations.click)
        cleaning.add_file_actions(menu, self.session, cell.place if cell else "")
        menu.addAction(self.finder.exclude.text(), self._exclude)
        menu.popup(position)

    # Zoom

    def _zoom_current(self) -> None:
        self._open_zoom(self.feed)

    def _zoom_pinned(self) -> None:
        self._open_zoom(self.pinned_feed)

    def _open_zoom(self, feed: Feed) -> None:
        if self.zoom is None:
            self.zoom = ZoomView(self)
            self.zoom.stepped.connect(self._step_zoom)
        self._zoomed = feed
        self.zoom.show()
        self.zoom.raise_()
        self._load_zoom()

    def _step_zoom(self, step: int) -> None:
        grid = self._zoomed.grid
        if grid.groups:
            address = grid.neighbour(grid.current or (0, 0), step)
            grid.pick(address)
            grid.scroll_to(address)
            self._load_zoom()

    def _load_zoom(self) -> None:
        zoom, shown, address = self.zoom, self._zoomed.shown, self._zoomed.grid.current or (0, 0)
        if zoom is not None and shown is not None:
            title = f"{shown.snapshot.title(shown.target.node)}: sample {shown.at(address).address[1]}"
            self.bridge.submit(
                "zoom",
                Zoom(shown.at(address)),
                Prepared(lambda reply: Closeup.of(*reply), lambda closeup: zoom.show_closeup(closeup, title)),
                on_error=lambda error: zoom.show_problem(shown.snapshot.explain(shown.target, error)[0]),
                snapshot=shown.snapshot,
            )

    # During a run

    def _follow_run(self) -> None:
        running, live = self.runner.active, self.bar.live
        if running and live.isHidden():
            self.live_grid.show_message("Waiting for the first rows…")
            live.click()
        elif not running and live.isChecked():
            self.bar.grid.click()
        live.setVisible(running)

    def _show_live(self, cells: Sequence[Cell], title: str) -> None:
        self.live_grid.show_all(cells, title)

    def _ask_for_live_samples(self) -> None:
        self.runner.steer(sample_side=self._side if self.isVisible() and self.bar.live.isChecked() else 0)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._ask_for_live_samples()

    def hideEvent(self, event: QHideEvent) -> None:
        self._ask_for_live_samples()


def _labelled(label: QLabel, grid: Grid) -> QWidget:
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    label.setContentsMargins(8, 0, 8, 2)
    label.setMinimumWidth(1)
    layout.addWidget(label)
    layout.addWidget(grid, 1)
    return holder
