"""`Location`: a data file or folder, on a disk or at a URL."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

from feedline.storage.compression import COMPRESSIONS, unpacked
from feedline.storage.urls import checked, is_url

if TYPE_CHECKING:
    from feedline.data import Array, Failure


class Listing(NamedTuple):
    """The names in a folder, hidden ones too, in no particular order."""

    files: list[str]
    """With broken links, which should fail when they are read and not go missing."""
    folders: list[str]
    others: list[str]
    """Pipes, sockets and devices."""


class Location:
    """A file or folder, given as a path or a URL. Its names are those of `pathlib.Path` where both have one.

    `str()` of it is safe to show, as it lacks a URL's query. `address` is the whole of it.
    A missing file is a FileNotFoundError. A file that has changed while in use, a Git LFS pointer and a
    server that keeps failing are DataErrors.
    """

    __slots__ = ("address",)
    address: str
    is_remote = False

    def __new__(cls, where: str | os.PathLike[str] | Location) -> Location:
        if isinstance(where, Location):
            return where
        if is_url(where):
            from feedline.storage.remote.location import RemoteLocation

            return RemoteLocation.at(checked(str(where)))
        from feedline.storage.local import LocalLocation

        return LocalLocation.at(Path(where))

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def parent(self) -> Location:
        raise NotImplementedError

    def __truediv__(self, relative: str) -> Location:
        raise NotImplementedError

    @property
    def written(self) -> str:
        """The part of the address in which a pattern can stand: a URL's path, with its escapes."""
        return self.address

    def spelled(self, written: str) -> Location:
        """The URL whose `written` is this instead."""
        raise NotImplementedError

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def compression(self) -> str | None:
        """By the name's ending: "gzip", "bz2", "xz" or "zstd"."""
        return COMPRESSIONS.get(self.suffix.lower())

    def with_name(self, name: str) -> Location:
        return self.parent / name

    def resolve(self) -> Location:
        """Where links lead."""
        return self

    def is_file(self) -> bool:
        raise NotImplementedError

    def is_dir(self) -> bool:
        raise NotImplementedError

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def listing(self) -> Listing:
        raise NotImplementedError

    def glob(self, pattern: str) -> list[Location]:
        """The files below that match, sorted. `**` is any depth, and wildcards match no hidden name."""
        raise NotImplementedError

    def size(self) -> int:
        raise NotImplementedError

    def version(self) -> str:
        """Text that starts with the size and changes when the file does, or "missing".

        Of a pinned file it is the version that was pinned, which is the only one that can be read.
        """
        raise NotImplementedError

    def pinned(self) -> Location:
        """The file as it is now. Reading it after it has changed is an error."""
        raise NotImplementedError

    def has_changed(self) -> bool:
        """Whether a pinned file is known to have changed. It asks no server."""
        raise NotImplementedError

    def _open(self, start: int, stop: int | None) -> BinaryIO:
        raise NotImplementedError

    def open(
        self, mode: Literal["rb"] = "rb", *, start: int = 0, stop: int | None = None, unpack: bool = False
    ) -> BinaryIO:
        """A buffered file that can seek, at `start`. A change to the file while it is read is an error.

        `stop` says that nothing from there on is needed, so it is not fetched ahead; it can still be read.
        With `unpack`, a file that has a `compression` gives its plain bytes, and cannot seek.
        """
        file = self._open(start, stop)
        return unpacked(file, self.compression, str(self)) if unpack and self.compression else file

    def read_bytes(self, start: int = 0, stop: int | None = None) -> bytes:
        """Fewer than asked for only where the file ends. A negative `start` counts from its end."""
        start = start if start >= 0 else max(self.size() + start, 0)
        with self.open(start=start, stop=stop) as file:
            return file.read(-1 if stop is None else max(min(stop, self.size()) - start, 0))

    def read_files(self, names: Sequence[str], advice: str) -> list[Array | Failure]:
        """Files below this folder as cells, in one go. `advice` says what to do about an unreadable one."""
        raise NotImplementedError

    def local(self) -> Path:
        """The file on this machine, for code that must map it or takes only a path. A URL is downloaded."""
        raise NotImplementedError

    def writing(self) -> AbstractContextManager[Path]:
        """An empty local file, which takes this one's place in one step if the block ends well."""
        raise NotImplementedError

    def unlink(self) -> None:
        """Delete the file if it is there."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.address == other.address

    def __lt__(self, other: Location) -> bool:
        return self.address.replace(os.sep, "/").split("/") < other.address.replace(os.sep, "/").split("/")

    def __hash__(self) -> int:
        return hash(self.address)
