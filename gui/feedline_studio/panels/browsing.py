"""What Samples and Stats share: which rows are asked for, and the node pinned to compare with."""

from __future__ import annotations

from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from feedline.inspection.finding.query import Condition, Query
from feedline.service.request import Snapshot, Target
from feedline_studio.editing.naming import node_caption
from feedline_studio.preview.bridge import Bridge


@dataclass(frozen=True)
class Pinned:
    snapshot: Snapshot
    target: Target

    @property
    def title(self) -> str:
        return node_caption(self.snapshot.document.nodes[self.target.node])


class Browsing(QObject):
    query_changed = Signal()
    pinned_changed = Signal()
    rows_wanted = Signal(object)
    """Samples is to come to the front, with the rows of this Target."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self._bridge = bridge
        self._queries: dict[tuple[str, str | None], Query] = {}
        self.pinned: Pinned | None = None
        bridge.session.was_reset.connect(self._start_over)
        bridge.session.document_changed.connect(self._forget_removed)

    @classmethod
    def of(cls, bridge: Bridge) -> Browsing:
        """The one that belongs to this bridge."""
        return bridge.findChild(cls) or cls(bridge)

    def query(self, target: Target | None) -> Query:
        """Each node has its own, since a range means nothing in another's units."""
        return Query() if target is None else self._queries.get((target.node, target.port), Query())

    def ask(self, target: Target | None, query: Query) -> None:
        if target is not None and query != self.query(target):
            self._queries[target.node, target.port] = query
            self.query_changed.emit()

    def narrow(self, target: Target, condition: Condition) -> None:
        """In place of any other condition on the same measure."""
        query = self.query(target)
        others = (each for each in query.conditions if each.field != condition.field)
        self.ask(target, replace(query, conditions=(*others, condition)))

    def compare(self, target: Target | None) -> None:
        """Pin this node as it is now or, of two selected nodes, the other. None ends the comparison."""
        session = self._bridge.session
        nodes = session.document.nodes
        chosen = [key for key in session.selection if key in nodes and not nodes[key].folded]
        if target is not None and len(chosen) == 2 and target.node in chosen:
            target = self._bridge.target(next(key for key in chosen if key != target.node))
        self.pinned = None if target is None else Pinned(self._bridge.snapshot, target)
        self.pinned_changed.emit()

    def _forget_removed(self) -> None:
        nodes = self._bridge.session.document.nodes
        self._queries = {key: query for key, query in self._queries.items() if key[0] in nodes}

    def _start_over(self) -> None:
        self._queries = {}
        self.compare(None)
        self.query_changed.emit()
