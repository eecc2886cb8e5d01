"""A file's index, which says where its rows start, and the places where one is kept."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feedline.data import Array
from feedline.limits import MAX_RECORD_BYTES
from feedline.plan.blocks import FILE_START, BlockReader, Mark, RowRun
from feedline.storage import Location
from feedline.storage.atomic import write_atomically
from feedline.storage.faults import StorageError
from feedline.storage.folders import cache_folder
from feedline.storage.urls import unsigned
from feedline.storage.waiting import POLL_SECONDS, check_stop

_FORMAT = 1
_MARKS_IN_A_FILE, _LEAST_SPACING, _MOST_SPACING = 128, 2**12, 2**24
_LEAST_KEPT_BYTES = 2**18
"""A smaller local file is scanned about as fast as its index is found."""


class FileIndex(NamedTuple):
    marks: Array
    """A row for each Mark, from FILE_START on. Of the last, only the count of rows has a meaning."""
    size: int

    @property
    def rows(self) -> int:
        return int(self.marks[-1, 0])

    def before(self, row: int) -> Mark:
        number = int(np.searchsorted(self.marks[:-1, 0], row, side="right")) - 1
        return Mark(*self.marks[number].tolist())

    def after(self, row: int) -> Mark | None:
        """The first mark from that row on, or None for the end of the file."""
        number = int(np.searchsorted(self.marks[:, 0], row))
        return Mark(*self.marks[number].tolist()) if number < len(self.marks) - 1 else None


class Indexer:
    """It marks the first row in each stretch of bytes, so the marks do not depend on how runs were cut."""

    def __init__(self, file: Location) -> None:
        self.marks = [FILE_START]
        self._file, self._rows, self._stretch = file, 0, -1

    def add(self, run: RowRun) -> None:
        if run.rows and run.starts is not None:
            offsets, lines = run.starts()
            spacing = min(max(self._file.size() // _MARKS_IN_A_FILE, _LEAST_SPACING), _MOST_SPACING)
            stretches = offsets // spacing
            rows = np.flatnonzero(np.diff(stretches, prepend=self._stretch if self._rows else stretches[0]))
            self.marks += map(
                Mark, (rows + self._rows).tolist(), offsets[rows].tolist(), lines[rows].tolist()
            )
            self._stretch = stretches[-1]
        self._rows += run.rows

    def finished(self) -> FileIndex:
        return FileIndex(np.array([*self.marks, Mark(self._rows)], np.int64), self._file.size())


def rule_of(reader: BlockReader) -> str:
    """A digest of all that decides where a reader finds rows."""
    return _digest(f"{_FORMAT} {type(reader).__module__} {reader.row_rule}")


def key_of_file(rule: str, file: Location) -> str:
    """Empty where nothing would show that the file has changed."""
    size, _, tag = file.version().partition(" ")
    return _digest(f"{rule} {unsigned(file.address)} {size} {tag}") if tag and size != "0" else ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:32]


def _cache_path(rule: str, file: Location) -> Path | None:
    key = key_of_file(rule, file) if file.is_remote or file.size() >= _LEAST_KEPT_BYTES else ""
    return cache_folder("indexes") / key[:2] / key if key else None


def cached(rule: str, file: Location) -> FileIndex | None:
    with suppress(OSError, ValueError):
        if path := _cache_path(rule, file):
            return _checked(np.frombuffer(path.read_bytes(), "<i8"), file.size())
    return None


def keep(rule: str, file: Location, index: FileIndex) -> None:
    with suppress(OSError):  # without a cache folder, each run scans again
        if path := _cache_path(rule, file):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _stored(index))


@contextmanager
def scanning_alone(rule: str, file: Location) -> Iterator[None]:
    """Other processes on this machine wait for the scan, and then find its result."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # the latter where the file system has no locks
            if path := _cache_path(rule, file):
                from filelock import FileLock, Timeout

                path.parent.mkdir(parents=True, exist_ok=True)
                lock = FileLock(path.with_suffix(".lock"))
                while not lock.is_locked:
                    check_stop()
                    with suppress(Timeout):
                        stack.enter_context(lock.acquire(POLL_SECONDS))
        yield


class Published(NamedTuple):
    found: FileIndex
    address: str
    version: str
    """Both are digests, of the file as it was when indexed."""

    def fits(self, file: Location) -> bool:
        """A copy made since has another version, so there only the size can tell."""
        address, version = _seen_as(file)
        return self.found.size == file.size() and (address != self.address or version == self.version)


def _seen_as(file: Location) -> tuple[str, str]:
    return _digest(unsigned(file.address)), _digest(file.version())


def _published_in(folder: Location, rule: str) -> Location:
    return folder / f".feedline-index-{rule[:8]}"


def publish(folder: Location, rule: str, indexes: Mapping[Location, FileIndex]) -> Location:
    """A line of JSON that lists the files, and then their marks. Other files' entries stay."""
    entries = read_published(folder, rule)
    entries |= {file.name: Published(index, *_seen_as(file)) for file, index in indexes.items()}
    header = [[name, index.size, len(index.marks), *seen] for name, (index, *seen) in entries.items()]
    target = _published_in(folder, rule)
    with target.writing() as path:
        body = b"".join(_stored(entry.found) for entry in entries.values())
        path.write_bytes(json.dumps({"rule": rule, "files": header}).encode() + b"\n" + body)
    return target


def read_published(folder: Location, rule: str) -> dict[str, Published]:
    """Nothing if there is no such file, or it is damaged: a scan gives the same."""
    with suppress(OSError, StorageError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
        if (file := _published_in(folder, rule)).size() > MAX_RECORD_BYTES:
            return {}
        line, _, body = file.read_bytes(0, file.size()).partition(b"\n")
        header, numbers, entries = json.loads(line), np.frombuffer(body, "<i8"), {}
        for name, size, count, address, version in header["files"] if header["rule"] == rule else ():
            entries[name] = Published(_checked(numbers[: 3 * count + 1], size), address, version)
            numbers = numbers[3 * count + 1 :]
        return entries
    return {}


def _stored(index: FileIndex) -> bytes:
    return np.append(index.marks, _sum_of(index.marks)).astype("<i8").tobytes()


def _sum_of(marks: Array) -> int:
    return int.from_bytes(hashlib.sha256(marks.astype("<i8").tobytes()).digest()[:7], "little")


def _checked(numbers: Array, size: int) -> FileIndex:
    marks = numbers[:-1].reshape(-1, 3)
    is_whole = len(marks) > 1 and numbers[-1] == _sum_of(marks)
    if not is_whole or marks[0].any() or marks.min() < 0 or (np.diff(marks[:, 0]) < 0).any():
        raise ValueError
    return FileIndex(marks, size)
