"""Noticing that another program has changed the open file."""

from __future__ import annotations

import hashlib
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

_SETTLE_MS = 150


def digest_of(path: Path) -> str:
    """Empty for a file that is gone."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


class DiskWatch(QObject):
    touched = Signal()
    """The file may have changed: ask `differs`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.path: Path | None = None
        self.digest = ""
        self._watcher = QFileSystemWatcher(self)
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._watcher.fileChanged.connect(self.look_soon)
        self._watcher.directoryChanged.connect(self.look_soon)
        self._settle.timeout.connect(self._look)

    def follow(self, path: Path | None, digest: str | None = None) -> None:
        """Take the file as it is now, or as it was when it had this digest, for the known state."""
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        self.path = path
        self.digest = "" if path is None else digest_of(path) if digest is None else digest
        self._look()

    def differs(self) -> bool:
        return self.path is not None and digest_of(self.path) != self.digest

    def look_soon(self) -> None:
        if not self._settle.isActive():
            self._settle.start()

    def _look(self) -> None:
        if self.path is not None:
            # A program that saves by replacing the file ends the watch on it, but not that on its folder.
            self._watcher.addPaths([str(self.path), str(self.path.parent)])
        self.touched.emit()
