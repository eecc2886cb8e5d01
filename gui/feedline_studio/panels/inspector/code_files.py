"""Following the Python files that nodes name, so that saving one refreshes the preview."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.document.model.graph import DocNode
from feedline.service.requests.export import ReadCode
from feedline.storage.urls import is_url
from feedline_studio.editing.session import Session
from feedline_studio.preview.bridge import Bridge

_HERE_MS, _REMOTE_MS = 400, 1500


def code_file(node: DocNode | None) -> str:
    file = node.params.get("file") if node is not None and node.type == "Python" else None
    return file if isinstance(file, str) and not is_url(file) else ""


class CodeFiles(QObject):
    """It asks again and again, since neither a host nor a network drive tells of a change."""

    changed = Signal()

    def __init__(self, parent: QObject, session: Session, bridge: Bridge) -> None:
        super().__init__(parent)
        self._session, self._bridge = session, bridge
        self.texts: dict[str, str] = {}
        self._files: set[str] = set()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._look)
        session.document_changed.connect(self._follow)

    def _follow(self) -> None:
        files = set(filter(None, map(code_file, self._session.document.nodes.values())))
        if files != self._files:
            self._files = files
            self.texts = {file: text for file, text in self.texts.items() if file in files}
            self._look()

    def _look(self) -> None:
        disk = self._session.disk
        for file in self._files:
            if f"code {file}" not in self._session.requests.pending():
                disk.ask_later(f"code {file}", ReadCode(Path(file)), partial(self._take, file))
        if self._files:
            self._timer.start(_REMOTE_MS if disk.host else _HERE_MS)

    def _take(self, file: str, text: str) -> None:
        before, self.texts[file] = self.texts.get(file), text
        if text != before:
            self.changed.emit()
            if before is not None and self._session.live:
                self._bridge.refresh()
