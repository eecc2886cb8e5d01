"""A copy of unsaved work that outlives a crash. Each editor writes and locks a file of its own."""

from __future__ import annotations

import json
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal

from feedline.document.files.loading import parse_document
from feedline.document.files.saving import document_bytes
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.storage.atomic import write_atomically
from feedline_studio import settings

_SUFFIX = ".autosave"
_REST_SECONDS = 0.05
"""Between two writes, so that a drag does not keep the writer busy."""


@dataclass(frozen=True)
class Draft:
    document: Document
    name: str
    path: Path | None
    disk_digest: str
    """Of the file at `path`, as the editor last knew it."""
    host: str = ""
    """Where that file and the data are. Empty for this computer."""


@dataclass(frozen=True)
class Orphan:
    """The draft of an editor that did not close. Its lock is held, so no other editor offers it too."""

    draft: Draft
    modified: float
    file: Path
    lock: QLockFile

    def discard(self) -> None:
        with suppress(OSError):
            self.file.unlink()
            for half_written in self.file.parent.glob(f".{self.file.name}.*.tmp"):
                half_written.unlink()
        self.lock.unlock()


def _folder() -> Path:
    return settings.home() / "autosave"


def _lock_of(file: Path) -> QLockFile:
    lock = QLockFile(str(file.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only once its process is gone, however long that has run
    return lock


def claim_orphans() -> list[Orphan]:
    """The newest first. One that cannot be read is left alone: a newer Feedline may have written it."""
    orphans = []
    for file in _folder().glob(f"*{_SUFFIX}"):
        lock = _lock_of(file)
        # Qt never finds the lock of another host name stale, as after a crash in a container. Removing it
        # fails while its editor runs, since that also holds it through the operating system.
        if lock.tryLock(0) or (lock.removeStaleLockFile() and lock.tryLock(0)):
            try:
                orphans.append(Orphan(_read(file), file.stat().st_mtime, file, lock))
            except (OSError, ValueError, TypeError, FeedlineError):
                lock.unlock()
    return sorted(orphans, key=lambda orphan: -orphan.modified)


def _read(file: Path) -> Draft:
    header, _, body = file.read_bytes().partition(b"\n")
    name, path, disk_digest, *host = json.loads(header)
    return Draft(parse_document(body), name, Path(path) if path else None, disk_digest, *host)


class Autosave(QObject):
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._file = _folder() / f"{secrets.token_hex(8)}{_SUFFIX}"
        self._lock = _lock_of(self._file)
        self._guard = threading.Lock()
        self._waiting: list[Draft | None] = []
        self._writer: threading.Thread | None = None
        self._hurry = threading.Event()
        self._written = False

    def keep(self, draft: Draft | None) -> None:
        """Write it at once, in the background. None removes the copy."""
        with self._guard:
            self._waiting[:] = [draft]
            if self._writer is None:
                self._writer = threading.Thread(target=self._work, name="feedline-autosave")
                self._writer.start()

    def wait(self) -> bool:
        """Whether the latest draft has reached the disk."""
        if (writer := self._writer) is not None:
            self._hurry.set()
            writer.join()
            self._hurry.clear()
        return self._written

    def _work(self) -> None:
        while True:
            with self._guard:
                if not self._waiting:
                    self._writer = None
                    return
                draft = self._waiting.pop()
            try:
                self._write(draft)
                self._written = True
            except Exception as error:  # whatever it is, later drafts must still be tried
                self._written = False
                self.failed.emit(f"Autosave failed: {error}. Save your work.")
            self._hurry.wait(_REST_SECONDS)

    def _write(self, draft: Draft | None) -> None:
        if draft is None:
            if self._lock.isLocked():
                self._file.unlink(missing_ok=True)
                self._lock.unlock()
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)
        facts = [draft.name, str(draft.path or ""), draft.disk_digest]
        header = json.dumps(facts + [draft.host] * bool(draft.host)).encode()
        write_atomically(self._file, header + b"\n" + document_bytes(draft.document))
