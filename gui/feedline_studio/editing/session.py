"""The one state that the canvas, the inspector and the panels share."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from feedline.document.model.catalog import ports_of
from feedline.document.model.graph import Document
from feedline_studio.editing.status import NodeStatus
from feedline_studio.files.disk import Disk
from feedline_studio.preview.requests import Requests

__all__ = ["NodeStatus", "Session"]

UNDO_LIMIT = 2000
_UNKNOWN = NodeStatus()


class Session(QObject):
    """Use it on the GUI thread only. Every `*_changed` signal but the first three carries the new value."""

    document_changed = Signal(object, object)
    """The old document and the new."""
    selection_changed = Signal()
    history_changed = Signal()
    """Listen here, not on the undo stack, which still announces changes while it is being destroyed."""
    was_reset = Signal()
    """Another document was opened. It follows that document's `document_changed`."""
    reveal_requested = Signal(str)
    status_changed = Signal(str)
    output_changed = Signal(object)
    epoch_changed = Signal(int)
    live_changed = Signal(bool)
    trusted_changed = Signal(bool)
    path_changed = Signal(object)
    message = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.requests = Requests(self)
        """To the engine. Those about the document go through the Bridge."""
        self.disk = Disk(self.requests)
        self.undo_stack = QUndoStack(self)
        self.undo_stack.setUndoLimit(UNDO_LIMIT)
        self.undo_stack.indexChanged.connect(self.history_changed)
        self.undo_stack.cleanChanged.connect(self.history_changed)
        self.document = Document()
        self.selection: tuple[str, ...] = ()
        """Ids of nodes, notes and frames."""
        self.current: str | None = None
        """The node selected last. It stays when the selection is cleared, so the panels do not go blank."""
        self.current_port: str | None = None
        """Which output of the current node to show. None stands for its first."""
        self.output: str | None = None
        """The Output selected last, or else the document's first."""
        self.epoch = 0
        self.live = True
        self.trusted = True
        self.path: Path | None = None
        self._statuses: dict[str, NodeStatus] = {}

    def apply(self, text: str, document: Document, merge_key: Hashable | None = None) -> None:
        """Make one undo step. Steps in a row with one `merge_key` become a single step."""
        if document != self.document:
            self.undo_stack.push(_Edit(self, text, document, merge_key))

    def reset(self, document: Document, path: Path | None = None, trusted: bool = True) -> None:
        """Open another document, with no history."""
        self.undo_stack.clear()
        self._statuses.clear()
        # Nobody may hear of a trust that belongs to one document while the other is in place.
        trust_changed, path_changed = trusted != self.trusted, path != self.path
        self.trusted, self.path = trusted, path
        self._show(document, forget_selection=True)
        if trust_changed:
            self.trusted_changed.emit(trusted)
        if path_changed:
            self.path_changed.emit(path)
        self.set_epoch(0)
        self.was_reset.emit()

    def select(self, ids: Iterable[str], port: str | None = None) -> None:
        """The last node among `ids` becomes the current one."""
        selection = tuple(dict.fromkeys(each for each in ids if each in self.document))
        current = next((each for each in reversed(selection) if each in self.document.nodes), None)
        if current is None or (current == self.current and port is None):
            current, port = self.current, self.current_port
        if (selection, current, port) == (self.selection, self.current, self.current_port):
            return
        self.selection, self.current, self.current_port = selection, current, port
        if current in selection and current in self._outputs():
            self.set_output(current)
        self.selection_changed.emit()

    def reveal(self, node_id: str) -> None:
        """Select a node and bring it into view."""
        if node_id in self.document:
            self.select([node_id])
            self.reveal_requested.emit(node_id)

    def status(self, node_id: str) -> NodeStatus:
        return self._statuses.get(node_id, _UNKNOWN)

    def update_status(self, node_id: str, **fields: Any) -> None:
        """News of a node that has been deleted meanwhile is dropped."""
        old = self.status(node_id)
        new = replace(old, **fields)
        if node_id in self.document.nodes and new != old:
            self._statuses[node_id] = new
            self.status_changed.emit(node_id)

    def set_output(self, output: str | None) -> None:
        self._set("output", output)

    def set_epoch(self, epoch: int) -> None:
        self._set("epoch", epoch)

    def set_live(self, live: bool) -> None:
        self._set("live", live)

    def set_trusted(self, trusted: bool) -> None:
        self._set("trusted", trusted)

    def set_path(self, path: Path | None) -> None:
        self._set("path", path)

    def _set(self, name: str, value: object) -> None:
        if getattr(self, name) != value:
            setattr(self, name, value)
            getattr(self, f"{name}_changed").emit(value)

    def _outputs(self) -> list[str]:
        return [node.id for node in self.document.outputs]

    def _show(self, document: Document, forget_selection: bool = False) -> None:
        """Everything is made consistent before the first signal, since any listener may read all of it."""
        old, chosen, output = self.document, (self.selection, self.current, self.current_port), self.output
        self.document = document
        self._statuses = {key: status for key, status in self._statuses.items() if key in document.nodes}
        self.selection = (
            () if forget_selection else tuple(each for each in self.selection if each in document)
        )
        if forget_selection or self.current not in document.nodes:
            self.current = self.current_port = None
        if self.current and self.current_port not in [
            p.name for p in ports_of(document, self.current).outputs
        ]:
            self.current_port = None
        outputs = self._outputs()
        if forget_selection or output not in outputs:
            self.output = next(iter(outputs), None)
        self.document_changed.emit(old, document)
        if self.output != output:
            self.output_changed.emit(self.output)
        if (self.selection, self.current, self.current_port) != chosen:
            self.selection_changed.emit()


class _Edit(QUndoCommand):
    """Documents are immutable and share their parts, so a step is just the two of them."""

    def __init__(self, session: Session, text: str, after: Document, merge_key: Hashable | None) -> None:
        super().__init__(text)
        self._session = session
        self._before, self._after = session.document, after
        self._merge_key = merge_key
        self._selected = session.selection, session.current_port

    def id(self) -> int:
        return -1 if self._merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _Edit) or other._merge_key != self._merge_key:
            return False
        self._after = other._after
        vars(other).clear()  # Qt deletes a merged command, but PySide keeps its Python side for good
        self.setObsolete(self._after == self._before)
        return True

    def redo(self) -> None:
        self._session._show(self._after)

    def undo(self) -> None:
        """Taking back a node selects what was selected before it, so that typing goes on from there."""
        session = self._session
        takes_current = session.current is not None and session.current not in self._before.nodes
        session._show(self._before)
        if takes_current:
            session.select(*self._selected)
