"""Files on this machine's disks."""

# os.path takes half the time of Path, and does not raise for a name that is too long.
# ruff: noqa: PTH110, PTH112, PTH113, PTH116, PTH117, PTH118, PTH207
from __future__ import annotations

import glob
import io
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

from feedline.data import Array, Failure
from feedline.storage.faults import POINTER_BYTES, FileChangedError, refuse_stand_in
from feedline.storage.location import Listing, Location
from feedline.storage.versions import file_version, version_of
from feedline.storage.waiting import WAITED, timed_wait
from feedline.storage.whole_file import read_each


class LocalLocation(Location):
    __slots__ = ("_path", "_pin")
    _path: Path
    _pin: os.stat_result | None

    @classmethod
    def at(cls, path: Path, pin: os.stat_result | None = None) -> LocalLocation:
        made = object.__new__(cls)
        made.address, made._path, made._pin = str(path), path, pin
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalLocation.at, (self._path, self._pin)

    def __fspath__(self) -> str:
        return self.address

    @property
    def name(self) -> str:
        return self._path.name

    @property
    def parent(self) -> Location:
        return self.at(self._path.parent)

    def __truediv__(self, relative: str) -> Location:
        return self.at(self._path / relative)

    def resolve(self) -> Location:
        return self.at(Path(os.path.realpath(self.address)))

    def is_file(self) -> bool:
        return os.path.isfile(self.address)

    def is_dir(self) -> bool:
        return os.path.isdir(self.address)

    def exists(self) -> bool:
        return os.path.exists(self.address)

    def listing(self) -> Listing:
        files, folders, others = found = Listing([], [], [])
        with os.scandir(self.address) as entries:
            for entry in entries:  # only links cost a stat
                if entry.is_file():
                    files.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
                else:
                    (others if os.path.exists(entry.path) else files).append(entry.name)
        return found

    def glob(self, pattern: str) -> list[Location]:
        names = glob.glob(pattern, root_dir=self.address, recursive=True)
        names.sort(key=lambda name: name.replace(os.sep, "/"))  # the same order on Windows
        return [file for name in names if (file := self / name).is_file()]

    def size(self) -> int:
        return (self._pin or os.stat(self.address)).st_size

    def version(self) -> str:
        return file_version(self.address) if self._pin is None else version_of(self._pin)

    def pinned(self) -> Location:
        return self.at(self._path, os.stat(self.address))

    def has_changed(self) -> bool:
        try:
            return self._pin is not None and _differ(self._pin, os.stat(self.address))
        except OSError:
            return True

    def _open(self, start: int, stop: int | None) -> BinaryIO:
        file = io.BufferedReader(_WatchedFile(self.address, self._pin), 2**16)
        try:
            if file.raw.first.st_size in POINTER_BYTES:
                refuse_stand_in(file.peek(), self.address)
            if start:
                file.seek(start)
        except BaseException:
            file.close()
            raise
        return file

    def read_files(self, names: Sequence[str], advice: str) -> list[Array | Failure]:
        prefix = os.path.join(self.address, "")
        return read_each([name if os.path.isabs(name) else prefix + name for name in names], advice)

    def local(self) -> Path:
        self.open().close()  # refuses a pointer, or a file that has changed
        return self._path

    def writing(self) -> AbstractContextManager[Path]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        from feedline.storage.atomic import atomic_path  # slow to import, and most runs only read

        return atomic_path(self._path)

    def unlink(self) -> None:
        self._path.unlink(missing_ok=True)


def _differ(a: os.stat_result, b: os.stat_result) -> bool:
    """Not by ctime, which a new link or permission moves. A pipe's time moves with every write."""
    return a.st_size != b.st_size or (a.st_mtime_ns != b.st_mtime_ns and a.st_size > 0)


class _WatchedFile(io.FileIO):
    """It looks after each read, so no byte of a newer version is handed on."""

    def __init__(self, path: str, pin: os.stat_result | None) -> None:
        super().__init__(path)
        self.first = os.fstat(self.fileno())
        if pin is not None and _differ(pin, self.first):
            self.close()
            raise FileChangedError(place=path)

    def _check(self) -> None:
        if _differ(self.first, os.fstat(self.fileno())):
            raise FileChangedError(place=str(self.name))

    def readinto(self, buffer: Any) -> int:
        if WAITED.get() is None:
            count = super().readinto(buffer)
        else:
            with timed_wait():
                count = super().readinto(buffer)
        self._check()
        return count or 0

    def readall(self) -> bytes:
        content = super().readall()
        self._check()
        return content
