"""The inspector: the current node's name, help, form and report."""

from __future__ import annotations

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QLineEdit,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from feedline.document.files.paths import with_paths
from feedline.document.model import edits
from feedline.document.model.catalog import NodeType, node_type, title_of
from feedline.document.model.graph import IN, OUTPUT, PASSES, DocNode, Document
from feedline.ops.params import Param
from feedline.service.requests.facts import Facts, FindFacts, SaveVocabulary
from feedline.service.requests.relocation import Locate, fixed_part
from feedline_studio import plain, theme
from feedline_studio.editing.session import Session
from feedline_studio.files.controller import working_folder
from feedline_studio.files.trust import Trust
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector.code_dock import CodeDock
from feedline_studio.panels.inspector.code_files import CodeFiles, code_file
from feedline_studio.panels.inspector.columns import ColumnsField
from feedline_studio.panels.inspector.fields import Context
from feedline_studio.panels.inspector.form import Form
from feedline_studio.panels.inspector.report import Report
from feedline_studio.panels.inspector.text import CodeField
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.checker import Checker

_NOTHING_SELECTED = "Select a node to see its parameters and what it gives."


class Inspector(QWidget):
    def __init__(self, session: Session, bridge: Bridge, trust: Trust) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._session, self._bridge, self._trust = session, bridge, trust
        self._context = Context(Form, partial(working_folder, session), session.disk, self._open_code)
        self.code_dock: CodeDock | None = None
        self._code_files = CodeFiles(self, session, bridge)
        self._node: DocNode | None = None
        self._facts = Facts()
        self._gesture: tuple[str, Document, Document] | None = None
        """The parameter being edited, and the documents before the gesture and after its latest edit."""
        self._gestures = 0
        self.form = Form((), self._context)

        self.title = QLineEdit()
        self.title.setProperty("role", "title")
        self.title.setAccessibleName("Title of the node")
        WindowKeys(self.title)
        self.help = plain.label(role="muted", wrap=True)
        self.passes_button = plain.button(
            "Lay out the default passes as nodes", theme.icon("sitemap-outline")
        )
        self.report = Report()
        self.report.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        body = QWidget()
        self._stack = QVBoxLayout(body)
        self._stack.setContentsMargins(12, 8, 6, 10)
        for widget in (self.title, self.help, self.passes_button, self.form):
            self._stack.addWidget(widget)
        self._stack.addStretch()
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setWidget(body)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.scroller, 1)
        layout.addWidget(self.report)
        self.setMinimumWidth(270)

        self.title.editingFinished.connect(self._rename)
        self.passes_button.clicked.connect(self._lay_out_passes)
        self.report.locate_button.clicked.connect(self._locate)
        self.report.fix_button.clicked.connect(self._fix)
        self.report.save_button.clicked.connect(self._save_vocabulary)
        session.selection_changed.connect(self._follow)
        session.document_changed.connect(self._follow)
        session.status_changed.connect(self._follow_status)
        bridge.changed.connect(self._look_into)
        theme.themes.changed.connect(self._show_status)
        self._code_files.changed.connect(self._show_code)
        self._build(None)

    def flush(self) -> None:
        """Put what is half typed into the document."""
        self.form.flush()
        self._rename()

    def _follow(self) -> None:
        session, shown = self._session, self._node
        node = session.document.nodes.get(session.current or session.output or "")
        if (node and (node.id, node.type)) != (shown and (shown.id, shown.type)):
            self._build(node)
        elif node is not None:
            self._show(node)

    def _build(self, node: DocNode | None) -> None:
        old, left = self.form, self._node
        kind = node_type(node.type) if node else None
        self._node, self._facts = None, Facts()
        self.form = Form(_params_of(node) if node else (), self._context)
        self._stack.replaceWidget(old, self.form)
        self.help.setText(_help_of(kind) if kind else _NOTHING_SELECTED)
        self.title.setVisible(node is not None)
        self.passes_button.hide()
        self.report.hide()
        if node is not None and kind is not None:
            self.title.setToolTip(plain.tooltip(f"Click to rename. On the command line it is {node.id}."))
            self.form.edited.connect(partial(self._edit, node.id))
            self.form.finished.connect(self._end_gesture)
            self._show(node)
            self._look_into()
        # Last, since it edits the document: what was typed into the old form belongs to the old node.
        if left is not None and left == self._session.document.nodes.get(left.id):
            old.flush()
        old.blockSignals(True)
        old.hide()
        old.deleteLater()
        self._show_code()
        self._end_gesture()

    def _show(self, node: DocNode) -> None:
        if node is not self._node:
            if self._node is None or title_of(node) != title_of(self._node):
                self.title.setText(title_of(node))
                self.title.setCursorPosition(0)
            self._node = node
            self.form.show_values(node.params, node.lost)
        unwired = node.type == OUTPUT and not self._session.document.wires_into(node.id, PASSES)
        self.passes_button.setVisible(unwired)
        self._show_status()

    def _feeder(self) -> str | None:
        wires = self._session.document.wires_into(self._node.id, IN) if self._node else []
        return wires[0].source if wires else None

    def _follow_status(self, node_id: str) -> None:
        if self._node is not None and node_id in (self._node.id, self._feeder()):
            self._show_status()

    def _show_status(self) -> None:
        if self._node is None:
            return
        status = self._session.status(self._node.id)
        self.form.show_schema(self._session.status(self._feeder() or "").schema)
        self.form.show_error(status.error)
        self.report.show_status(status, self._facts)
        code = self.form.findChildren(CodeField)
        for field in code:  # among several functions, a line number alone does not say whose it is
            field.editor.mark_line(
                status.error_line if len(code) == 1 and not code_file(self._node) else None
            )
        self._show_code()

    def _open_code(self, field: CodeField) -> None:
        window = self.window()
        if self.code_dock is None and isinstance(window, QMainWindow):
            self.code_dock = CodeDock(window)
        if self.code_dock is not None:
            self.code_dock.show()
            self._show_code(field)
            self.code_dock.editor.setFocus()

    def _show_code(self, chosen: CodeField | None = None) -> None:
        dock, node = self.code_dock, self._node
        if dock is None:
            return
        fields = self.form.findChildren(CodeField)
        if node is None:
            dock.show_field(None, "", None)
        elif file := code_file(node):
            dock.show_file(file, self._code_files.texts.get(file, ""), self._session.status(node.id))
        else:
            field = chosen or (dock.field if dock.field in fields else next(iter(fields), None))
            dock.show_field(field, title_of(node), self._session.status(node.id))

    def _look_into(self) -> None:
        if self._node is not None:
            request = FindFacts(self._node.id, not self._bridge.held)
            self._bridge.submit("inspector", request, self._take_facts)

    def _take_facts(self, facts: Facts) -> None:
        self._facts = facts
        if facts.columns and (row := self.form.rows.get("columns")) and isinstance(row.field, ColumnsField):
            row.field.show_automatic(facts.columns)
        self._show_status()

    def _edit(self, node_id: str, name: str, value: Any) -> None:
        """Each edit starts from the gesture's first document, so a value typed on the way cuts no wire."""
        before = self._session.document
        if node_id not in before.nodes:
            return
        if self._gesture and self._gesture[0] == name and self._gesture[2] is before:
            before = self._gesture[1]
        after = edits.set_param(before, node_id, name, value)
        with self._trust.typing():
            self._session.apply(f"Change {name}", after, merge_key=(node_id, name, self._gestures))
        self._gesture = name, before, self._session.document

    def _end_gesture(self) -> None:
        self._gesture = None
        self._gestures += 1

    def _rename(self) -> None:
        node, text = self._node, self.title.text().strip()
        if node is not None and text != title_of(node) and self.title.isModified():
            title = "" if text == node_type(node.type).title else text
            self._session.apply("Rename", edits.update(self._session.document, node.id, title=title))
            self.title.setText(title or node_type(node.type).title)

    def _lay_out_passes(self) -> None:
        assert self._node is not None
        document, ids = edits.lay_out_default_passes(self._session.document, self._node.id)
        self._session.apply("Lay out the default passes", document)
        self._session.reveal(ids[-1])

    def _save_vocabulary(self) -> None:
        assert self._node is not None
        node_id, say = self._node.id, self._session.message.emit
        start = str(self._context.folder() / self._facts.vocabulary_file)
        for chosen in self._session.disk.choose(self, "save", "Save the vocabulary", start):
            request = SaveVocabulary(node_id, Path(chosen))
            self._bridge.submit("save vocabulary", request, say, on_error=lambda error: say(str(error)))

    def _fix(self) -> None:
        findings = self._session.status(self._node.id).findings if self._node else ()
        finding = next((each for each in findings if each.fix), None)
        if finding and (checker := self._bridge.findChild(Checker)):
            checker.fix(finding)

    def _locate(self) -> None:
        old = fixed_part(self._facts.missing[0])
        caption, start = f"Where is {old.name}?", str(self._context.folder())
        for chosen in self._session.disk.choose(self, "file" if old.suffix else "folder", caption, start):
            self._bridge.submit("locate", Locate(old, Path(chosen)), self._repoint)

    def _repoint(self, moves: dict[str, str]) -> None:
        self._session.apply(
            "Locate data", with_paths(self._session.document, lambda path: moves.get(path, path))
        )
        self._session.message.emit(
            f"{len(moves)} path{' now points' if len(moves) == 1 else 's now point'} there."
        )


def _params_of(node: DocNode) -> list[Param]:
    """Keyword-only ones are seldom set and go last, apart from the choice of columns."""
    kind = node_type(node.type)
    known = sorted(kind.params, key=lambda each: (each.kw_only, each.kw_only and each.editor != "column"))
    advice = "" if kind.is_placeholder else "This version does not know it. Reset it to remove it."
    return known + [Param(name, help=advice, default=None) for name in node.params if not kind.param(name)]


def _help_of(kind: NodeType) -> str:
    paragraphs = inspect.cleandoc(kind.op.__doc__ or "").split("\n\n") if kind.op else [kind.summary]
    return " ".join(" ".join(paragraphs).split()).replace("`", "")
