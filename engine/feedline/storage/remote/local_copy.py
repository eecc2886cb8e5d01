"""Keeping what was fetched on this machine's disk, in pages, up to a size."""

from __future__ import annotations

import hashlib
import io
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from feedline.storage.folders import cache_folder
from feedline.storage.remote.reading import RangedFile
from feedline.storage.urls import unsigned

if TYPE_CHECKING:
    from feedline.storage.remote.location import RemoteLocation

PAGE = 2**18


class LocalCopy:
    """One run's use of the folder, which all processes share.

    Room is made only by deleting pages that this run has not used. An epoch that does not fit would
    otherwise push out each page just before the next epoch needs it.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._folder = limit, cache_folder("copies")
        self._began = time.time_ns()
        self._is_full = False

    def get(self, name: str, size: int) -> bytes | None:
        path = self._folder / name[:2] / name
        with suppress(OSError):
            if len(data := path.read_bytes()) == size:
                os.utime(path, ns=(now := time.time_ns(), now))
                return data
        return None

    def keep(self, name: str, data: bytes) -> None:
        from filelock import FileLock

        if self._is_full:
            return
        path, tally = self._folder / name[:2] / name, self._folder / "total"
        with suppress(OSError):  # a full disk only costs the copy
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / "lock"):
                total = self._limit
                with suppress(OSError, ValueError):
                    total = int(tally.read_text())
                if total + len(data) > self._limit:
                    total = self._made_room(self._limit - max(self._limit // 8, len(data)))
                self._is_full = total + len(data) > self._limit
                tally.write_text(str(total + len(data) * (not self._is_full)))
                if not self._is_full and not path.exists():
                    (partial := self._folder / "partial").write_bytes(data)
                    os.utime(partial, ns=(now := time.time_ns(), now))
                    partial.replace(path)

    def _made_room(self, wanted: int) -> int:
        pages: list[tuple[int, int, Path]] = sorted(
            ((status := page.stat()).st_mtime_ns, status.st_size, page) for page in self._folder.glob("*/*")
        )
        total = sum(size for _, size, _ in pages)
        for used, size, page in pages:
            if total <= wanted or used >= self._began:
                break
            page.unlink()
            total -= size
        return total


class CopiedFile(RangedFile):
    """It takes each page from the copy if it is there, and from the server if not."""

    def __init__(self, location: RemoteLocation, start: int, stop: int | None, copy: LocalCopy) -> None:
        super().__init__(location, start, stop)
        self._pages, self._size = copy, location.size()
        self._name = hashlib.sha256(
            f"{unsigned(location.address)} {location.version()}".encode()
        ).hexdigest()[:32]
        self._server = io.BufferedReader(RangedFile(location, 0, stop and -(-stop // PAGE) * PAGE), 1)
        self._number, self._page = -1, b""

    def _read(self, count: int) -> bytes:
        if self._position >= self._size:
            return b""
        number, offset = divmod(self._position, PAGE)
        if number != self._number:
            name, size = f"{self._name}.{number}", min(PAGE, self._size - number * PAGE)
            if (page := self._pages.get(name, size)) is None:
                self._server.seek(number * PAGE)
                self._pages.keep(name, page := self._server.read(size))
            self._number, self._page = number, page
        return self._page[offset : offset + count]

    def close(self) -> None:
        self._server.close()
        super().close()
