"""A file or folder at a URL."""

from __future__ import annotations

import io
import posixpath
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NoReturn
from urllib.parse import quote, unquote

import numpy as np

from feedline.data import Array, Failure
from feedline.limits import MAX_RECORD_BYTES
from feedline.notices import notify
from feedline.storage.faults import POINTER, POINTER_BYTES, FileChangedError, StorageError, refuse_stand_in
from feedline.storage.location import Listing, Location
from feedline.storage.remote.local_copy import CopiedFile
from feedline.storage.remote.reading import RangedFile
from feedline.storage.remote.service import Entries, Service, Stat, retried, service_for
from feedline.storage.urls import checked, is_url, split, without_secrets
from feedline.storage.waiting import LOCAL_COPY, READ_AHEAD, at_once

_SMALL_BUFFER, _LARGE_BUFFER = 2**14, 2**17
"""A larger one makes the first request larger, but hands the GIL over less often."""
_UNQUOTED = "/{},*[]=:@!$&'();"
"""Not +, which S3 reads as a space."""
_NO_PATH = re.compile(r"(?:^|/)(?:/|\.\.?(?:/|$))")
"""A bucket allows such keys, but as paths they would name other files."""


@dataclass
class _Seen:
    """What servers have said so far. The locations that are derived from one URL share it."""

    stats: dict[str, Stat] = field(default_factory=dict)
    listings: dict[str, Listing] = field(default_factory=dict)
    ignores_ranges: bool = False


class RemoteLocation(Location):
    """It is pinned to the first version that a listing or a reply shows."""

    __slots__ = ("_seen",)
    _seen: _Seen
    is_remote = True

    @classmethod
    def at(cls, url: str, seen: _Seen | None = None) -> RemoteLocation:
        made = object.__new__(cls)
        made.address, made._seen = str(url), seen or _Seen()
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteLocation.at, (self.address, self._seen)

    def __fspath__(self) -> NoReturn:
        raise StorageError("only a local file will do here. Download it first.", place=str(self))

    def __str__(self) -> str:
        return without_secrets(self.address)

    @property
    def service(self) -> Service:
        return service_for(split(self.address)[0])

    @property
    def _is_web(self) -> bool:
        return self.address[:4].lower() == "http"

    @property
    def written(self) -> str:
        """The path as the URL spells it, which must be kept: to servers, %2F is not /, nor %2B +."""
        return split(self.address)[2].rstrip("/")

    @property
    def _path(self) -> str:
        return unquote(self.written) if self._is_web else self.written

    def spelled(self, written: str) -> RemoteLocation:
        """Another path on the same host. A query stays, since a signature may cover a whole folder."""
        protocol, host, _, query = split(self.address)
        path = posixpath.normpath("/" + written.lstrip("/"))
        return self.at(f"{protocol}://{host}{path}{'?' * bool(query)}{query}", self._seen)

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return self.spelled("".join(re.split("(/|%2[Ff])" if self._is_web else "(/)", self.written)[:-2]))

    def __truediv__(self, relative: str) -> RemoteLocation:
        if not is_url(relative):
            written = quote(relative, _UNQUOTED, errors="surrogateescape") if self._is_web else relative
            return self.spelled(f"{self.written}/{written}")
        if split(relative)[:2] != split(self.address)[:2]:  # nobody has agreed to the hosts that data names
            reason = f"it is on another host than {self}. Name a folder on its own host."
            raise StorageError(reason, place=without_secrets(relative))
        return self.at(checked(relative), self._seen)

    @property
    def _key(self) -> str:
        """Two queries may name two files."""
        return f"{self._path}?{split(self.address)[3]}"

    @property
    def known_size(self) -> int | None:
        stat = self._seen.stats.get(self._key)
        return stat and stat.size

    @property
    def ignores_ranges(self) -> bool:
        return self._seen.ignores_ranges

    def require_version(self, stat: Stat, is_ranged: bool = True) -> None:
        """Take note of what a reply says of the file, and refuse another version than the first."""
        self._seen.ignores_ranges |= not is_ranged and bool(stat.size != 0)
        first = self._seen.stats.setdefault(self._key, stat)
        if any(
            a != b and a not in (None, "") and b not in (None, "") for a, b in zip(first, stat, strict=True)
        ):
            raise FileChangedError(place=str(self))
        if first.size is None and stat.size is not None:
            self._seen.stats[self._key] = first._replace(size=stat.size)

    def _stat(self) -> Stat:
        if self._key not in self._seen.stats:
            if (stat := retried(partial(self.service.stat, self.address), self.address)) is None:
                raise IsADirectoryError(21, "It is a folder, where a file is needed", str(self))
            self.require_version(stat)
        return self._seen.stats[self._key]

    def is_file(self) -> bool:
        if self._path in self._seen.listings:
            return False
        if self._path and (around := self._seen.listings.get(self._path.rpartition("/")[0])):
            return self._key in self._seen.stats or self.name in around.files
        try:
            self._stat()
        except (FileNotFoundError, IsADirectoryError):
            return False
        return True

    def is_dir(self) -> bool:
        if self._path in self._seen.listings:
            return True
        if self._path and (around := self._seen.listings.get(self._path.rpartition("/")[0])):
            return self.name in around.folders
        return not self.is_file() and self.service.is_folder(self.address)

    def _entries(self, deep: bool) -> Entries:
        entries = self.service.entries(self.address, deep)
        folder, query = self._path + "/" * bool(self._path), split(self.address)[3]
        for name in [name for name in entries if _NO_PATH.search(name)]:
            del entries[name]
            notify("key", f"Keys with //, /./ or /../ are left out, such as {folder + name!r}. Rename them.")
        for name, stat in entries.items():
            if stat is not None and not name.endswith("/"):
                self._seen.stats.setdefault(f"{folder}{name}?{query}", stat)
        return entries

    def listing(self) -> Listing:
        if self._path not in self._seen.listings:
            names = self._entries(deep=False)
            folders = [name[:-1] for name in names if name.endswith("/")]
            self._seen.listings[self._path] = Listing([n for n in names if not n.endswith("/")], folders, [])
        return Listing(*map(list, self._seen.listings[self._path]))

    def glob(self, pattern: str) -> list[Location]:
        parts = pattern.split("/")
        try:
            names = (
                list(self._entries(deep=True)) if len(parts) > 1 or "**" in parts else self.listing().files
            )
        except FileNotFoundError:
            if self._is_web:
                reason = "the server lists no files here, so * cannot work. Name them, as in {000..127}."
                raise StorageError(reason, place=str(self)) from None
            return []
        return [self / name for name in sorted(names) if name[-1] != "/" and _matches(name.split("/"), parts)]

    def size(self) -> int:
        size = self._stat().size
        return self.local().stat().st_size if size is None else size

    def version(self) -> str:
        try:
            size, tag = self._stat()
        except (FileNotFoundError, IsADirectoryError):
            return "missing"
        return f"{'unknown' if size is None else size} {tag}"

    def pinned(self) -> Location:
        return self

    def has_changed(self) -> bool:
        return False

    def _open(self, start: int, stop: int | None) -> BinaryIO:
        copy, size = LOCAL_COPY.get(), self.known_size
        if may_be_tiny := (not start if size is None else size in POINTER_BYTES):
            stop = stop and max(stop, POINTER_BYTES.stop)
        is_copied, first = copy and all(self._stat()), 0 if may_be_tiny else start
        raw = CopiedFile(self, first, stop, copy) if copy and is_copied else RangedFile(self, first, stop)
        expected = READ_AHEAD.get() if stop is None else stop - first
        file = io.BufferedReader(raw, min(max(expected, _SMALL_BUFFER), _LARGE_BUFFER))
        try:
            if may_be_tiny and file.peek() and (self.known_size or 0) in POINTER_BYTES:
                refuse_stand_in(content := file.read(), str(self))
                file.close()
                (file := io.BufferedReader(io.BytesIO(content))).seek(start)  # type: ignore[arg-type]
        except BaseException:
            file.close()
            raise
        return file

    def read_files(self, names: Sequence[str], advice: str) -> list[Array | Failure]:
        """A server that keeps failing is an error, not a bad row that might be skipped."""

        def cell(name: str) -> Array | Failure:
            file = self / name
            try:
                with file.open(stop=MAX_RECORD_BYTES + 1) as opened:
                    if (file.known_size or 0) > MAX_RECORD_BYTES:
                        reason = f"the file is past the limit of {MAX_RECORD_BYTES:,} bytes. Leave it out."
                        return Failure(reason, str(file))
                    return np.frombuffer(opened.read(), np.uint8)
            except OSError as error:
                return Failure(f"the file cannot be read: {error.strerror}. {advice}", str(file))
            except StorageError as error:
                if error.reason != POINTER:
                    raise
                return Failure(POINTER, str(file))

        return at_once(cell, names)

    def local(self) -> Path:
        key = self.address, self.version()
        with _downloading.setdefault(key, threading.Lock()):
            if key not in _downloads:
                path = Path(
                    tempfile.mkdtemp(dir=_download_folder().name), posixpath.basename(self.name) or "file"
                )
                with self.open(stop=2**62) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target, 2**20)
                _downloads[key] = path
        return _downloads[key]

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="feedline-") as folder:
            (path := Path(folder, "upload")).touch()
            yield path
            self.upload(path)

    def upload(self, path: Path) -> None:
        self._forget()
        retried(partial(self.service.put, self.address, path), self.address)

    def unlink(self) -> None:
        self._forget()
        with suppress(FileNotFoundError):
            retried(partial(self.service.delete, self.address), self.address)

    def _forget(self) -> None:
        self._seen.stats.pop(self._key, None)
        self._seen.listings.clear()


_downloads: dict[tuple[str, str], Path] = {}
_downloading: dict[tuple[str, str], threading.Lock] = {}


@cache
def _download_folder() -> tempfile.TemporaryDirectory[str]:
    """It is deleted when the program ends."""
    return tempfile.TemporaryDirectory(prefix="feedline-", ignore_cleanup_errors=True)


def _matches(names: list[str], parts: list[str]) -> bool:
    if not names or not parts:
        return not names and not parts
    is_hidden = names[0].startswith(".") and not parts[0].startswith(".")
    if parts[0] == "**":
        return _matches(names, parts[1:] or ["*"]) or (not is_hidden and _matches(names[1:], parts))
    return not is_hidden and fnmatchcase(names[0], parts[0]) and _matches(names[1:], parts[1:])
