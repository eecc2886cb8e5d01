"""Steps through what each pass does to the selected Output's plan, and measures what it gains."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QGridLayout, QListWidget, QListWidgetItem, QToolButton

from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import PASSES, output_name
from feedline.errors import FeedlineError
from feedline.inspection.profiling.measure import Measurement
from feedline.inspection.profiling.remedies import pass_chain
from feedline.service.request import Snapshot, Target
from feedline.service.requests.passes import Change, ListPasses, MeasurePass
from feedline_studio import plain, theme
from feedline_studio.editing.session import Session
from feedline_studio.panels.base import ReportPanel
from feedline_studio.panels.passes.tree_view import TreeView
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

MEASURE_SECONDS = 6.0
_CHANGES, _MEASURE = "passes", "measure a pass"


class PassesPanel(ReportPanel):
    title = "Passes"

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.changes: list[Change] = []
        self.results: dict[int, tuple[str, str]] = {}
        """For each measured row of the list, the text and its look."""
        self._output: str | None = None
        self._listed: tuple[Snapshot, Target] | None = None
        self._measured: int | None = None
        self._loading = False

        self.previous_button, self.next_button = QToolButton(), QToolButton()
        for button, icon, where in (
            (self.previous_button, "up", "previous"),
            (self.next_button, "down", "next"),
        ):
            button.setIcon(theme.icon(f"chevron-{icon}"))
            button.setToolTip(f"The {where} pass that changes the plan")
        self.lay_out_button, self.measure_button = plain.button("Lay out as nodes"), plain.button("Measure")
        self.lay_out_button.setToolTip(
            "Put the default passes on the canvas, to reorder, bypass or remove them"
        )
        self.measure_button.setToolTip(
            "Run your data with and without this pass, and compare speed and outputs"
        )
        self.bar.insertWidget(0, self.previous_button)
        self.bar.insertWidget(1, self.next_button)
        self.bar.addWidget(self.lay_out_button)
        self.bar.addWidget(self.measure_button)

        self.list = QListWidget()
        self.list.setIconSize(QSize(14, 14))
        self.list.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * 27)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setStyleSheet("QListWidget::item { padding: 1px 4px; }")
        self.sentence, self.result = (plain.label(wrap=True, selectable=True) for _ in range(2))
        self.before, self.after = TreeView(), TreeView()
        grid = QGridLayout(self.body)
        grid.setContentsMargins(4, 0, 4, 0)
        grid.setHorizontalSpacing(10)
        grid.setVerticalSpacing(2)
        grid.addWidget(self.list, 0, 0, 4, 1)
        grid.addWidget(self.sentence, 0, 1, 1, 2)
        grid.addWidget(self.result, 1, 1, 1, 2)
        for column, (name, view) in enumerate((("Before", self.before), ("After", self.after)), 1):
            grid.addWidget(plain.label(name, role="heading"), 2, column)
            grid.addWidget(view, 3, column)
            grid.setColumnStretch(column, 1)
            view.chosen.connect(session.reveal)
        grid.setRowStretch(3, 1)

        self.list.currentRowChanged.connect(self._show_change)
        self.previous_button.clicked.connect(self._step_back)
        self.next_button.clicked.connect(self._step_on)
        self.lay_out_button.clicked.connect(self._lay_out)
        self.measure_button.clicked.connect(self._toggle_measuring)
        session.selection_changed.connect(self._follow_selection)
        bridge.stopped.connect(self._halt)

    @property
    def change(self) -> Change | None:
        row = self.list.currentRow()
        return self.changes[row] if 0 <= row < len(self.changes) else None

    def refresh(self) -> None:
        self.bridge.cancel(_MEASURE)
        self.bridge.cancel(_CHANGES)
        self._output, self._measured, self.results = self._wanted_output(), None, {}
        self._loading = self._output is not None
        if self._output is None:
            self._show_nothing("Add an Output to see what the passes do to its pipeline.")
            return
        snapshot, target = self._listed = self.bridge.snapshot, self.bridge.target(self._output)
        self.bridge.submit(
            _CHANGES,
            ListPasses(target),
            self._take,
            on_error=lambda error: self._show_nothing(snapshot.explain(target, error)[0]),
        )
        self._show_change()

    def _wanted_output(self) -> str | None:
        """The selected Output, unless a pass that is wired into another is selected."""
        document, current, output = self.session.document, self.session.current, self.session.output
        served = [each.id for each in document.outputs if current in pass_chain(document, each.id)]
        return served[0] if served and output not in served else output

    def _take(self, found: list[Change]) -> None:
        kind = self.change.kind if self.change else None
        self.changes, self._loading = [], False
        self.list.clear()
        for each in found:
            title = (
                node_type(each.kind).title if each.is_optional else each.kind.replace("_", " ").capitalize()
            )
            look = "accent" if each.modified and each.is_on else "muted"
            item = QListWidgetItem(
                theme.icon("circle" if each.modified else "minus", look),
                title + " (off)" * (not each.is_on),
            )
            item.setToolTip(plain.tooltip(each.summary))
            self.list.addItem(item)
        self.changes = found
        self.show_body()
        self.body.layout().activate()  # type: ignore[union-attr]
        same = (row for row, each in enumerate(found) if each.kind == kind)
        self.list.setCurrentRow(next(same, next((r for r, each in enumerate(found) if each.modified), 0)))
        self._show_selected_pass()

    def _show_nothing(self, message: str) -> None:
        self.changes, self._loading = [], False
        self.list.clear()
        self.show_hint(message)
        self._show_change()

    def _follow_selection(self) -> None:
        if self._wanted_output() != self._output:
            self.invalidate()
        else:
            self._show_selected_pass()

    def _show_selected_pass(self) -> None:
        document, current = self.session.document, self.session.current
        chain = pass_chain(document, self._output) if self._output else []
        if current is None or current not in chain:
            return
        kind = document.nodes[current].type
        alike = [
            n
            for n in chain[: chain.index(current)]
            if document.nodes[n].type == kind and not document.nodes[n].bypassed
        ]
        if rows := [row for row, each in enumerate(self.changes) if each.kind == kind]:
            self.list.setCurrentRow(rows[min(len(alike), len(rows) - 1)])

    def _changing(self, step: int) -> int | None:
        """The nearest row in this direction whose pass changes the plan."""
        rows = range(self.list.currentRow() + step, len(self.changes) if step > 0 else -1, step)
        return next((row for row in rows if row < len(self.changes) and self.changes[row].modified), None)

    def _step_back(self) -> None:
        self.list.setCurrentRow(self._changing(-1) or 0)

    def _step_on(self) -> None:
        self.list.setCurrentRow(self._changing(1) or 0)

    def _show_change(self) -> None:
        change, document = self.change, self.session.document
        output = document.nodes.get(self._output or "")
        wired = output is not None and bool(document.wires_into(output.id, PASSES))
        on = [each for each in self.changes if each.is_on]
        whose = (
            "optimizer off"
            if output and output.params.get("optimize") is False
            else "passes as wired"
            if wired
            else "default passes"
        )
        self.heading.setText(output_name(output) if output else "")
        self.remark.setText(
            f"{whose} · {sum(each.modified for each in on)} of {len(on)} change the plan" * bool(on)
        )
        self.lay_out_button.setVisible(output is not None and not wired)
        self.enable(self.previous_button, self._changing(-1) is not None)
        self.enable(self.next_button, self._changing(1) is not None)
        measurable = change is not None and change.is_optional and change.modified and not self._loading
        self.enable(self.measure_button, measurable or self._measured is not None)
        self.measure_button.setText("Measure" if self._measured is None else "Cancel")
        if change is None:
            return
        lead = "" if change.is_on else "Off. If it were on: "
        self.sentence.setText(lead + change.sentence)
        text, role = self.results.get(self.list.currentRow(), ("", ""))
        self.result.setText(text)
        self.result.setVisible(bool(text))
        self.result.setProperty("role", role)
        self.result.style().polish(self.result)
        self.before.show_lines(change.before)
        self.after.show_lines(change.after)

    def _lay_out(self) -> None:
        if self._output is not None and self._output in self.session.document.nodes:
            kind = self.change.kind if self.change else None
            document, ids = edits.lay_out_default_passes(self.session.document, self._output)
            self.session.apply("Show the default passes", document)
            self.session.reveal(next((each for each in ids if document.nodes[each].type == kind), ids[0]))
            self._show_change()

    def _toggle_measuring(self) -> None:
        change, row = self.change, self.list.currentRow()
        if self._measured is not None:
            self.bridge.cancel(_MEASURE)
            self._halt()
        elif change is not None and self._listed is not None:
            snapshot, target = self._listed

            def say(text: str, role: str, goes_on: bool = False) -> None:
                self.results[row], self._measured = (text, role), row if goes_on else None
                self._show_change()

            def finish(found: Measurement) -> None:
                differing = "warning" if change.approximate else "error"
                say(found.text(), "ok" if found.comparison.identical else differing)

            def fail(error: FeedlineError) -> None:
                say(f"It cannot be measured: {error}", "error")

            say("Comparing the outputs…", "muted", goes_on=True)
            self.bridge.submit(
                _MEASURE,
                MeasurePass(target, row, MEASURE_SECONDS),
                finish,
                lambda share: say(f"Timing it on and off in turns… {share:.0%}", "muted", goes_on=True),
                fail,
                snapshot,
            )

    def _halt(self) -> None:
        if self._measured is not None:
            del self.results[self._measured]
        self._measured = None
        if self._loading:
            self._show_nothing("Stopped. Refresh the preview to see the passes.")
        self._show_change()
