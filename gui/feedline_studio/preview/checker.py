"""Runs the checker after each edit, and keeps the list of everything that is wrong with the document."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.service.request import EngineError, Snapshot
from feedline.service.requests.checks import ApplyFix, Check, Found
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner

_PAUSE_MS = 700
"""How long the document must rest before rows are read for it."""
_GRAPH, _SAMPLED = "check graph", "check rows"
_NOTICE, _WHY = "data-notice", "Training goes on, and gives this as a DataWarning."


class Checker(QObject):
    """It works whether or not the Problems panel is shown, since findings also appear on the nodes."""

    changed = Signal()

    def __init__(self, bridge: Bridge, runner: Runner) -> None:
        super().__init__(bridge)
        self._bridge, self._runner, self._session = bridge, runner, bridge.session
        self.errors: dict[str, str] = {}
        """By node."""
        self.findings: list[Found] = []
        """With those that are silenced."""
        self.sampled = False
        """Whether rows of the document as it is now have been checked."""
        self._from_graph: list[Found] = []
        self._from_rows: list[Found] = []
        self._snapshot: Snapshot | None = None
        self._found_in: dict[Found, Snapshot | None] = {}
        """The engine keeps a fix with the version that it was found in."""
        self._running = False
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._check_rows)

        bridge.changed.connect(self._check_graph)
        bridge.notices_changed.connect(self._publish)
        bridge.stopped.connect(self._halt)
        runner.skipped_changed.connect(self.changed)
        self._session.document_changed.connect(self._follow_edit)
        self._session.was_reset.connect(self._forget)
        self._session.status_changed.connect(self._follow_status)
        for node in self._session.document.nodes:
            self._follow_status(node)
        self._check_graph()

    @classmethod
    def of(cls, bridge: Bridge, runner: Runner) -> Checker:
        """The one that belongs to this bridge."""
        return bridge.findChild(cls) or cls(bridge, runner)

    @property
    def count(self) -> int:
        """Errors and findings, and one for all skipped rows."""
        return (
            len(self.errors) + sum(not each.silenced for each in self.findings) + bool(self._runner.skipped)
        )

    @property
    def working(self) -> bool:
        return self._pause.isActive() or self._running

    def fix(self, finding: Found) -> None:
        before, plain = self._session.document, replace(finding, silenced=False)

        def apply(fixed: Document) -> None:
            if self._session.document is not before:  # an edit made meanwhile must not be lost
                if plain in self._found_in:
                    self.fix(finding)
                return
            self._from_graph = [each for each in self._from_graph if each != plain]
            self._from_rows = [each for each in self._from_rows if each != plain]
            self._session.apply(finding.fix, fixed)

        self._bridge.submit(
            f"fix {finding.rule} {finding.origin}",
            ApplyFix(plain, before),
            apply,
            on_error=lambda error: self._session.message.emit(f"The fix does not apply: {error}"),
            snapshot=self._found_in.get(plain),
        )

    def silence(self, finding: Found, silenced: bool = True) -> None:
        document = self._session.document
        rules = [rule for rule in document.nodes[finding.origin].silenced if rule != finding.rule]
        self._session.apply(
            f"{'Silence' if silenced else 'Unsilence'} {finding.rule}",
            edits.update(document, finding.origin, silenced=(*rules, *[finding.rule] * silenced)),
        )

    def _follow_edit(self) -> None:
        self._check_graph()
        self._publish()

    def _follow_status(self, node: str) -> None:
        if (error := self._session.status(node).error) != self.errors.get(node, ""):
            self.errors = {key: text for key, text in {**self.errors, node: error}.items() if text}
            self.changed.emit()

    def _forget(self) -> None:
        self.errors, self._from_graph, self._from_rows = {}, [], []
        self._publish()

    def _halt(self) -> None:
        self._pause.stop()
        self._running = False
        self.changed.emit()

    def _check_graph(self) -> None:
        if self._snapshot is self._bridge.snapshot:
            return
        self._snapshot, self.sampled, self._running = self._bridge.snapshot, False, True
        self._pause.stop()
        self._bridge.cancel(_SAMPLED)
        self._bridge.submit(_GRAPH, Check(sample=False), self._take_graph, on_error=self._give_up)

    def _take_graph(self, findings: list[Found]) -> None:
        self._from_graph, self._running = findings, False
        self._found_in |= dict.fromkeys(findings, self._snapshot)
        if self._bridge.held:
            self._from_rows = []
        elif self._session.document.nodes:
            self._pause.start()
        self._publish()

    def _check_rows(self) -> None:
        self._running = True
        self._bridge.submit(_SAMPLED, Check(sample=True), self._take_rows, on_error=self._give_up)

    def _take_rows(self, findings: list[Found]) -> None:
        self._from_rows = [each for each in findings if each not in self._from_graph]
        self._found_in |= dict.fromkeys(findings, self._snapshot)
        self.sampled, self._running = True, False
        self._publish()

    def _give_up(self, error: EngineError) -> None:
        if not error.is_lost:
            self._session.message.emit(f"The checker stopped: {error}")
        self._from_rows, self._running = [], False
        self._publish()

    def _publish(self) -> None:
        """What rows showed earlier stays until they are checked again, so that the list does not flicker."""
        nodes = self._session.document.nodes
        self.errors = {node: text for node, text in self.errors.items() if node in nodes}
        self._found_in = {each: self._found_in[each] for each in (*self._from_graph, *self._from_rows)}
        checked = {(each.origin, each.message) for each in (*self._from_graph, *self._from_rows)}
        notices = (each for each in self._bridge.notices if (each.origin, each.message) not in checked)
        said = (Found(_NOTICE, "warning", n.node, n.origin, n.message, _WHY, ()) for n in notices)
        present = (each for each in (*self._from_graph, *self._from_rows, *said) if each.origin in nodes)
        marked = (replace(each, silenced=each.rule in nodes[each.origin].silenced) for each in present)
        self.findings = sorted(dict.fromkeys(marked), key=lambda f: (f.silenced, f.severity != "warning"))
        by_node: dict[str, list[Found]] = {}
        for each in self.findings:
            if not each.silenced:
                by_node.setdefault(each.origin, []).append(each)
        for node in nodes:
            if (findings := tuple(by_node.get(node, ()))) != self._session.status(node).findings:
                self._session.update_status(node, findings=findings)
        self.changed.emit()
