"""The files that the user opens, saves and chooses, on the machine where the engine is."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model.graph import Document
from feedline.errors import DocumentError
from feedline.service.request import FileRequest
from feedline.storage.atomic import write_atomically

MOST_LISTED = 5000


@dataclass(frozen=True)
class Digest(FileRequest[str]):
    """Empty for a file that is gone."""

    path: Path

    def perform(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return ""


@dataclass(frozen=True)
class Exists(FileRequest[bool]):
    path: Path

    def perform(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110 (Path's raises for a long name)


@dataclass(frozen=True)
class ReadDocument(FileRequest[tuple[Document, str]]):
    """With its file's digest."""

    path: Path

    def perform(self) -> tuple[Document, str]:
        return read_document(self.path), Digest(self.path).perform()


@dataclass(frozen=True)
class WriteDocument(FileRequest[str]):
    """The reply is the file's digest."""

    document: Document
    path: Path

    def perform(self) -> str:
        write_document(self.document, self.path)
        return Digest(self.path).perform()


@dataclass(frozen=True)
class WriteFile(FileRequest[None]):
    path: Path
    data: bytes

    def perform(self) -> None:
        try:
            write_atomically(self.path, self.data)
        except OSError as error:
            raise DocumentError(f"{error.strerror}. Try another place.", place=str(self.path)) from None


@dataclass(frozen=True)
class Listing:
    folder: Path
    folders: tuple[str, ...]
    files: tuple[str, ...]
    is_whole: bool


@dataclass(frozen=True)
class ListFolder(FileRequest[Listing]):
    """The nearest folder at or above `path`, less its hidden entries and the files with other endings."""

    path: Path
    endings: tuple[str, ...] = ()

    def perform(self) -> Listing:
        folder = next(filter(os.path.isdir, (self.path, *self.path.parents)), self.path)
        folders: list[str] = []
        files: list[str] = []
        try:
            with os.scandir(folder) as entries:
                for entry in (each for each in entries if not each.name.startswith(".")):
                    with suppress(OSError):
                        if entry.is_dir():
                            folders.append(entry.name)
                        elif entry.name.lower().endswith(self.endings or ""):
                            files.append(entry.name)
        except OSError as error:
            raise DocumentError(f"{error.strerror}.", place=str(folder)) from None
        shown = (tuple(sorted(names, key=str.casefold)[:MOST_LISTED]) for names in (folders, files))
        return Listing(folder, next(shown), next(shown), max(len(folders), len(files)) <= MOST_LISTED)
