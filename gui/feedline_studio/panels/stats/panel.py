"""Distributions of a node's rows, which grow in the background."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QSizePolicy, QVBoxLayout

from feedline.errors import FeedlineError
from feedline.inspection.finding.query import Condition, Field
from feedline.inspection.statistics.cards import number
from feedline.inspection.statistics.comparing import overlaid
from feedline.inspection.statistics.normalize import NORMALIZE, Placement
from feedline.service.request import Target
from feedline.service.requests.runs import RunNews
from feedline.service.requests.statistics import Gather, MeasureInput, Summary
from feedline_studio import plain
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import Panel
from feedline_studio.panels.browsing import Browsing, Pinned
from feedline_studio.panels.chips import Chips, tool
from feedline_studio.panels.samples.bar import COMPARE_TIP
from feedline_studio.panels.stats.board import Board
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

_SCAN, _INPUT, _PINNED = "stats", "stats input", "stats pinned"


class StatsPanel(Panel):
    title = "Stats"

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.summary: Summary | None = None
        """Of the node, as opposed to the run."""
        self.scanning = self._measuring = self._everything = False
        self._shown: Target | None = None
        self._place: Placement | None = None
        self._run = 0
        """The number of the run whose rows are counted."""
        self._run_summary: Summary | None = None
        self.pinned_summary: Summary | None = None
        self._pinned_state = ""
        self._gathered: tuple[Pinned | None, bool] = None, False
        self.browsing, self.chips = Browsing.of(bridge), Chips(bridge)

        self.heading, self.scope, self.faults = (plain.label(role=r) for r in ("strong", "muted", "error"))
        self.heading.setMaximumWidth(220)
        self.scope.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.run_button = tool("Run", "play-circle-outline", "The rows that the run has delivered")
        self.run_button.setCheckable(True)
        self.run_button.hide()
        self.all_button = tool("All rows", "database-search-outline", "Go through every row, not a sample")
        self.compare_button = tool("Compare", "compare", COMPARE_TIP, checkable=True)
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedWidth(120)
        self.normalize_button = plain.button()
        self.board = Board()
        bar = QHBoxLayout()
        bar.setContentsMargins(4, 2, 6, 2)
        bar.setSpacing(6)
        for widget in (self.pin_button, self.heading, self.scope, self.faults, self.progress):
            bar.addWidget(widget, widget is self.scope)
        for button in (self.run_button, self.compare_button, self.all_button, self.normalize_button):
            bar.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        layout.addLayout(bar)
        layout.addWidget(self.chips)
        layout.addWidget(self.board, 1)

        self.run_button.clicked.connect(self._switch_view)
        self.all_button.clicked.connect(self._toggle_all)
        self.normalize_button.clicked.connect(self._normalize)
        self.compare_button.clicked.connect(self._compare)
        self.board.chosen.connect(self._choose)
        self.browsing.query_changed.connect(self._show_query)
        self.browsing.pinned_changed.connect(self._follow_pinned)
        bridge.stopped.connect(self._halt)
        runner.state_changed.connect(self._follow_run)
        runner.reported.connect(self._take_run)
        session.was_reset.connect(self._forget_run)
        self._show_buttons()

    def refresh(self) -> None:
        self.run_button.setChecked(False)
        self._scan(everything=False)

    def hideEvent(self, event: QHideEvent) -> None:
        """A sample that nobody sees is put off. A reading that was asked for goes on."""
        super().hideEvent(event)
        self.runner.steer(counting=False)
        if not event.spontaneous() and self._drop_sample():
            self.invalidate()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.runner.steer(counting=True)
        self._follow_pinned()
        self._follow_run()

    def _drop_sample(self) -> bool:
        """Whether one was being read."""
        if not self.scanning or self._everything:
            return False
        self.bridge.cancel(_SCAN)
        self.scanning, self.summary = False, None
        return True

    def _scan(self, everything: bool) -> None:
        target, snapshot = self.target, self.bridge.snapshot
        self.bridge.cancel(_INPUT)
        self.bridge.cancel(_SCAN)
        self.summary, self._place, self._measuring = None, None, False
        self.scanning, self._everything = target is not None, everything
        if target is None:
            self.board.show_message("Select a node to see the statistics of its rows.")
        else:
            if target != self._shown or not self.board.cards:
                self.board.show_message("Reading rows…")
            self.bridge.submit(
                _SCAN,
                Gather(target, everything),
                self._finish,
                self._take,
                lambda error: self._fail(*snapshot.explain(target, error)),
            )
        self._shown = target
        self._show_query()
        self._follow_pinned()

    def _show_query(self) -> None:
        self.chips.show_for(self._shown)
        self.board.show_conditions(self.browsing.query(self._shown).conditions)

    def _choose(self, choice: Condition | Field, stays: bool) -> None:
        if (target := self._shown) is None:
            return
        if isinstance(choice, Condition):
            self.browsing.narrow(target, choice)
        else:
            self.browsing.ask(target, replace(self.browsing.query(target), order=choice, descending=True))
        if not stays:
            self.browsing.rows_wanted.emit(target)

    def _compare(self, comparing: bool) -> None:
        self.browsing.compare(self.target if comparing else None)

    def _follow_pinned(self) -> None:
        pinned, (before, had_all) = self.browsing.pinned, self._gathered
        self.compare_button.setChecked(pinned is not None)
        if self.isVisible() and (pinned is not before or (self._everything and not had_all)):
            self.bridge.cancel(_PINNED)
            self._gathered, self.pinned_summary = (pinned, self._everything), None
            self._pinned_state = "reading…"
            if pinned is not None:
                request, take = Gather(pinned.target, self._everything), self._take_pinned
                self.bridge.submit(_PINNED, request, take, take, self._fail_pinned, pinned.snapshot)
        self._show_node()

    def _take_pinned(self, news: Summary | Placement | None) -> None:
        if isinstance(news, Summary):
            self.pinned_summary, self._pinned_state = news, news.scope
            self._show_node()

    def _fail_pinned(self, error: FeedlineError) -> None:
        self.pinned_summary, self._pinned_state = None, error.reason
        self._show_node()

    def _take(self, news: Summary | Placement | None) -> None:
        if isinstance(news, Summary):
            self.summary = news
        else:
            self._place = news
        self._show_node()

    def _finish(self, summary: Summary) -> None:
        self.scanning = False
        self._take(summary)

    def _fail(self, message: str, is_fault: bool) -> None:
        self.scanning, self.summary = False, None
        if not self.run_button.isChecked():
            self.board.show_message(message, is_fault)
        self._show_node()

    def _halt(self) -> None:
        if self.scanning and self.summary is None and not self.run_button.isChecked():
            self.board.show_message("Stopped before any row was read.")
        self.scanning = self._measuring = False
        self._pinned_state = self._pinned_state if self.pinned_summary else "stopped"
        self._show_node()

    def _toggle_all(self) -> None:
        if self.scanning and self._everything:
            for channel in (_SCAN, _INPUT, _PINNED):
                self.bridge.cancel(channel)
            self._halt()
        else:
            self.run_button.setChecked(False)
            self._scan(everything=True)

    def _show_node(self) -> None:
        if not self.run_button.isChecked():
            self._show(self.node_title, self.summary, self.scanning)
        self._show_buttons()

    def _show(self, title: str, summary: Summary | None, growing: bool) -> None:
        self.heading.setText(title)
        self.faults.setText(summary.faults if summary else "")
        if summary is None:
            self.scope.setText("reading…" * growing)
            return
        clean = " · no NaN or infinite values" * (not summary.faults and bool(summary.cards))
        scope, pinned = summary.scope + " so far" * growing, self.browsing.pinned
        self.scope.setText(
            f"is B, {scope} · {pinned.title} is A, {self._pinned_state}" if pinned else scope + clean
        )
        self.board.is_filter = not self.run_button.isChecked()
        if not summary.cards:
            self.board.show_message("There are no rows with values to count here.")
        elif pinned and self.pinned_summary:
            self.board.show_cards(overlaid(self.pinned_summary.cards, summary.cards))
        elif summary.cards is not self.board.cards:
            self.board.show_cards(summary.cards)

    def _show_buttons(self) -> None:
        reading_all, place = self.scanning and self._everything, self._place
        self.all_button.setText("Stop" if reading_all else "All rows")
        is_complete = bool(self.summary and self.summary.is_complete)
        is_complete &= not self.pinned_summary or self.pinned_summary.is_complete
        self.all_button.setEnabled(reading_all or (self.node is not None and not is_complete))
        self.progress.setVisible(reading_all)
        done = self.summary.share if self.summary else None
        self.progress.setRange(0, 0 if done is None else 1000)
        self.progress.setValue(round(1000 * (done or 0)))
        button = self.normalize_button
        button.setVisible(place is not None and not self.run_button.isChecked())
        if place is None:
            return
        button.setEnabled(not self._measuring)
        action = f"Put mean and std into {NORMALIZE}" if place.nodes else f"Add {NORMALIZE} with mean and std"
        button.setText("Measuring its input…" if self._measuring else action)
        source = self.bridge.snapshot.title(place.wire.source)
        tip = f"They are measured on {place.column!r} as it leaves {source}"
        tip += ", with the random transforms left out." if place.is_augmented else "."
        twins = " Other branches that use the same numbers get them too." * (len(place.nodes) > 1)
        twins += " The other Outputs of this data get the same one." * bool(place.elsewhere)
        button.setToolTip(plain.tooltip(tip + twins))

    def _normalize(self) -> None:
        place, target, summary, everything = self._place, self._shown, self.summary, self._everything
        if place is None or target is None:
            return
        if self.bridge.held:
            self.session.message.emit(
                "Refresh the preview first: the pipeline has changed since it was measured."
            )
            return
        is_input = target.node == place.wire.source and target.port in (None, place.wire.source_port)
        is_input = is_input and not place.is_augmented
        if is_input and summary is not None and place.column in summary.moments and not self.scanning:
            self._put(place, summary)
            return
        self._measuring, snapshot = True, self.bridge.snapshot
        self._show_buttons()

        def put(measured: Summary) -> None:
            self._measuring = False
            self._show_buttons()
            if self.bridge.snapshot is snapshot:
                self._put(place, measured)

        self.bridge.submit(
            _INPUT,
            MeasureInput(target, place, everything),
            put,
            on_error=self._refuse,
        )

    def _put(self, place: Placement, summary: Summary) -> None:
        found = summary.moments[place.column]
        document, node = place.apply(self.session.document, found)
        self.session.apply("Set mean and std" if place.nodes else f"Add {NORMALIZE}", document)
        if not place.nodes:
            self.session.reveal(node)
        mean, std = (", ".join(map(number, each)) for each in found)
        count = len(place.nodes) or 1 + len(place.elsewhere)
        where = f"{count} {NORMALIZE} nodes now have" if count > 1 else f"{NORMALIZE} now has"
        self.session.message.emit(f"{where} mean {mean} and std {std}, measured on {summary.scope}.")

    def _refuse(self, error: FeedlineError) -> None:
        self._measuring = False
        self._show_buttons()
        self.session.message.emit(str(error))

    def _follow_run(self) -> None:
        """A run's rows are counted while the panel is in view."""
        node = self.runner.request.target.node
        if self.runner.active and self.runner.number != self._run:
            self._forget_run()
            if self.isVisible():
                self._run = self.runner.number
                self.run_button.show()
                # Any other node goes on showing its own rows, with the run's a click away.
                wires = self.session.document.wires_into(node)
                self.run_button.setChecked(self.node in (node, *(wire.source for wire in wires)))
                if self.run_button.isChecked():
                    self._drop_sample()
                self._show_run()
                self._show_buttons()
        else:
            self._show_run()

    def _take_run(self, news: RunNews) -> None:
        if news.summary is not None and self._run == self.runner.number:
            self._run_summary = news.summary
            self._show_run()

    def _switch_view(self) -> None:
        self.board.show_message("Reading rows…")
        if not self.run_button.isChecked() and self.summary is None and not self.scanning:
            self.refresh()
        self._show_run()
        self._show_node()

    def _show_run(self) -> None:
        if self._run and self.run_button.isChecked():
            title = self.bridge.snapshot.title(self.runner.request.target.node)
            self._show(title, self._run_summary, self.runner.active)

    def _forget_run(self) -> None:
        self._run, self._run_summary = 0, None
        self.run_button.hide()
        if self.run_button.isChecked():
            self.invalidate()
