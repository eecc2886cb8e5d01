"""The Samples panel."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QMenu, QSplitter, QStackedWidget, QVBoxLayout, QWidget

from feedline.service.request import EngineError
from feedline.service.requests.closer_looks import Trace, Variations, Zoom
from feedline_studio import plain
from feedline_studio.editing.naming import size_caption
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import Panel
from feedline_studio.panels.samples.bar import Bar
from feedline_studio.panels.samples.feed import Feed, Shown
from feedline_studio.panels.samples.grid import Grid
from feedline_studio.panels.samples.schema_view import SchemaView
from feedline_studio.panels.samples.zoom import Closeup, ZoomView
from feedline_studio.preview.bridge import SAMPLES_CHANNEL, Bridge, Prepared
from feedline_studio.preview.cells import Cell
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
        self.grid, self.pinned_grid, self.live_grid = Grid(), Grid(), Grid()
        self.closer_grid = Grid(headed=True)
        self.feed = Feed(self.grid, bridge, SAMPLES_CHANNEL)
        self.pinned_feed = Feed(self.pinned_grid, bridge, "samples-a")
        self.schema_view = SchemaView()
        self.zoom: ZoomView | None = None
        self._zoomed = self.feed
        self._made_side = 0
        self._lay_out()

        self.bar.views.buttonClicked.connect(self._show_view)
        self.bar.compare.toggled.connect(self._compare)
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
        layout.addWidget(self.bar)
        layout.addWidget(body, 1)

    @property
    def _side(self) -> int:
        """In device pixels, so that thumbnails are sharp on a scaled screen."""
        return math.ceil(self.bar.side.value() * self.devicePixelRatioF() / _SIDE_STEP) * _SIDE_STEP

    def refresh(self) -> None:
        target = self.target
        self.bar.heading.setText(self.node_title)
        if target is None or self.bridge.held:
            self.feed.clear()
            for grid in (self.grid, self.closer_grid):
                grid.show_message(_NOTHING if target is None else _HELD)
            self._describe()
            return
        old = self.feed.shown
        if old is not None and old.target.node != target.node and self.bar.live.isChecked():
            self.bar.grid.setChecked(True)
        self._show(Shown(self.bridge.snapshot, target, self.bar.order.currentIndex() == 1))

    def _show(self, shown: Shown) -> None:
        self._made_side = self._side
        if not self.grid.groups:
            self.grid.show_message("Loading…")
        self.feed.show(shown, self._side)
        self._describe()
        self._label_b.setText(f"B  {self.node_title}, as it is now")
        self._show_view()
        if self.zoom is not None and self.zoom.isVisible():
            self._load_zoom()

    def _reload(self) -> None:
        """The same versions of the document, in another order or size."""
        spread = self.bar.order.currentIndex() == 1
        if (pinned := self.pinned_feed.shown) is not None:
            self.pinned_feed.show(Shown(pinned.snapshot, pinned.target, spread), self._side)
        if (shown := self.feed.shown) is not None:
            self._show(Shown(shown.snapshot, shown.target, spread))

    def _resize(self, side: int) -> None:
        for grid in (self.pinned_grid, self.grid, self.closer_grid, self.live_grid):
            grid.set_side(side)
        if self._side != self._made_side:
            self._reload()

    def _start_over(self) -> None:
        self.bar.compare.setChecked(False)
        self.bar.grid.setChecked(True)
        self.feed.clear()
        self.grid.show_message("")
        if self.zoom is not None:
            self.zoom.close()
        self.invalidate()

    def _follow_status(self, node: str) -> None:
        if node == self.node:
            self._describe()

    def _describe(self) -> None:
        status = self.session.status(self.node or "")
        schema = self.feed.schema or status.schema
        self.schema_view.show_schema(schema)
        count = size_caption(status.size, schema)
        self.bar.count.setText(f"{count}  loading…" if self.feed.waiting else count)

    def _fail(self, error: EngineError) -> None:
        if (shown := self.feed.shown) is not None:
            self.bridge.report_error(shown.snapshot, shown.target, error)
            self.grid.show_message(*shown.snapshot.explain(shown.target, error))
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
        shown = self.feed.shown
        if comparing and shown is None:
            self.bar.compare.setChecked(False)
            return
        self._side_a.setVisible(comparing)
        self._label_b.setVisible(comparing)
        if comparing and shown is not None:
            self._both.setSizes([1000, 1000])
            self._label_a.setText(f"A  {self.node_title}, as pinned")
            self.pinned_feed.show(shown, self._side)
            self.bar.grid.click()
        else:
            self.pinned_feed.clear()
            self.pinned_grid.show_message("")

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
        if cell is not None and (place := cell.place):
            menu.addAction("Copy its location", lambda: QGuiApplication.clipboard().setText(place))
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
            title = f"{shown.snapshot.title(shown.target.node)}: sample {address[1]}"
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
