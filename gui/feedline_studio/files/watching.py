"""Noticing that another program has changed the open file."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from feedline.service.requests.files import Digest
from feedline_studio.files.disk import Disk

_SETTLE_MS = 150
_CHANNEL = "watch"


class DiskWatch(QObject):
    touched = Signal(str)
    """The file's digest as it is now, which is empty if it is gone."""

    def __init__(self, parent: QObject, disk: Disk) -> None:
        super().__init__(parent)
        self._disk = disk
        self.path: Path | None = None
        self.digest = ""
        self._watcher = QFileSystemWatcher(self)
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._watcher.fileChanged.connect(self.look_soon)
        self._watcher.directoryChanged.connect(self.look_soon)
        self._settle.timeout.connect(self._look)

    def follow(self, path: Path | None, digest: str) -> None:
        """Take the file as it was when it had this digest for the known state."""
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        self.path = path
        self.digest = digest
        self._look()

    def look_soon(self) -> None:
        if not self._settle.isActive():
            self._settle.start()

    def _look(self) -> None:
        self._disk.cancel(_CHANNEL)
        if self.path is None:
            self.touched.emit("")
            return
        if not self._disk.host:
            # A program that saves by replacing the file ends the watch on it, but not that on its folder.
            self._watcher.addPaths([str(self.path), str(self.path.parent)])
        self._disk.ask_later(_CHANNEL, Digest(self.path), self.touched.emit)
