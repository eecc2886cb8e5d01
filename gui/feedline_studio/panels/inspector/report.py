"""What the engine found out about the node: its error, findings, rows and the files that it left out."""

from __future__ import annotations

import html
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from feedline._wording import counted
from feedline.data import Schema, TensorSpec
from feedline.data.spec import is_batched
from feedline.plan.node import ENDLESS
from feedline.roles import role_of
from feedline.service.requests.facts import Facts
from feedline_studio import plain, theme
from feedline_studio.editing.naming import sentence, size_caption
from feedline_studio.editing.status import NodeStatus

_TALLEST = 230
_MOST_COLUMNS, _MOST_IGNORED = 24, 30


class Report(QScrollArea):
    """It sits under the form, so that an error never pushes the field being edited from under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "footer")
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or its buttons take the keys from the canvas
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.error = plain.label(wrap=True, selectable=True)
        self.locate_button = plain.button("Locate…", theme.icon("folder-search-outline"))
        self.locate_button.setToolTip("Show where the data is now. Other paths that moved with it follow.")
        self._problem = QFrame()
        self._problem.setProperty("role", "problem")
        inside = QVBoxLayout(self._problem)
        inside.setContentsMargins(8, 6, 8, 6)
        inside.addWidget(self.error)
        inside.addWidget(self.locate_button, 0, Qt.AlignmentFlag.AlignLeft)
        self.findings = plain.label(role="warning", wrap=True)
        self.fix_button = plain.button("", theme.icon("auto-fix"))
        self.fix_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.rows = plain.label(role="heading", wrap=True)
        self.columns = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.columns.setMinimumWidth(1)
        self.columns.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.ignored = plain.label(role="help", wrap=True)
        self.save_button = plain.button("Save the vocabulary…", theme.icon("content-save-outline"))
        self.save_button.setToolTip("A Vocab file or SentencePiece file node loads it again")
        self._body = QWidget()
        layout = QVBoxLayout(self._body)
        layout.setContentsMargins(12, 8, 10, 8)
        layout.setSpacing(4)
        problems = (self._problem, self.findings, self.fix_button)
        for widget in (*problems, self.rows, self.save_button, self.columns, self.ignored):
            layout.addWidget(widget)
        self.setWidget(self._body)

    def show_status(self, status: NodeStatus, facts: Facts) -> None:
        ignored = facts.ignored
        self.error.setText(sentence(status.error))
        self._problem.setVisible(bool(status.error))
        self.locate_button.setVisible(bool(facts.missing))
        fix = next((each.fix for each in status.findings if each.fix), "")
        self.fix_button.setText(plain.caption(f"Fix: {fix}"))
        self.fix_button.setToolTip(plain.tooltip(f"{fix}. Undo takes it back."))
        self.fix_button.setVisible(bool(fix))
        names = [Path(each).name for each in ignored[:_MOST_IGNORED]]
        listed = ", ".join(names[:3]) + ", …" * (len(ignored) > 3)
        self.ignored.setToolTip(plain.tooltip("\n".join(ignored[:_MOST_IGNORED])))
        rows = _rows(status, facts.size if status.size is None else status.size)
        columns = _table(status.schema) if status.schema else ""
        if facts.vocabulary is not None and not status.error:
            count, first = facts.vocabulary
            rows = f"Gives a vocabulary of {counted(count, 'token')}"
            columns = _numbered(first) + " …" * (count > len(first))
        self.save_button.setVisible(facts.vocabulary is not None and not status.error)
        texts = {
            self.findings: "\n".join(sentence(each.message) for each in status.findings),
            self.rows: rows,
            self.columns: columns,
            self.ignored: f"{len(ignored):,} ignored: {listed}" if ignored else "",
        }
        for label, text in texts.items():
            label.setText(text)
            label.setVisible(bool(text))
        self.setVisible(bool(status.error) or any(texts.values()))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._body.heightForWidth(self.viewport().width()) + 2, _TALLEST))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)


def _rows(status: NodeStatus, size: int | None) -> str:
    if status.blocked and not status.error and size is None:
        return "Waiting for a node upstream that has a problem."
    if status.schema is None:
        return ""
    many = "batches" if is_batched(status.schema) else "rows"
    if size is None or size == ENDLESS:
        return f"Gives {many} without end" if size == ENDLESS else f"Gives an unknown number of {many}"
    return f"Gives {size_caption(size, status.schema)}"


def _table(schema: Schema) -> str:
    muted = theme.current().muted.name()
    lines = (
        f"<tr><td style='padding-right:10px'>{html.escape(name[:40])}</td>"
        f"<td style='color:{muted}'>{html.escape(_described(spec))}</td></tr>"
        for name, spec in islice(schema.items(), _MOST_COLUMNS)
    )
    table = f"<table cellspacing='0' cellpadding='1'>{''.join(lines)}</table>"
    if (more := len(schema) - _MOST_COLUMNS) > 0:
        table += f"<div style='color:{muted}'>and {more:,} more. Schema, in Samples, lists them all.</div>"
    return table


def _numbered(tokens: Sequence[str]) -> str:
    muted = theme.current().muted.name()
    return "&nbsp; ".join(
        f"{html.escape(token[:40])}&nbsp;<span style='color:{muted}'>{number}</span>"
        for number, token in enumerate(tokens)
    )


def _described(spec: TensorSpec) -> str:
    count = len(spec.class_names or ())
    names = (
        f", {count:,} in the vocabulary"
        if role_of(spec).is_tokens
        else f", {counted(count, 'class', 'classes')}"
    )
    return str(spec).replace("_", " ") + names * bool(count)
