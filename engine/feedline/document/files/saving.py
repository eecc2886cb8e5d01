"""Writing files, atomically: a full disk or a kill leaves the old one whole."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO

from feedline.document.files import file_format
from feedline.document.files.paths import relative, with_paths
from feedline.document.importers.drawing import draw
from feedline.document.model.graph import Document
from feedline.errors import DocumentError
from feedline.passes.pipeline import Pipeline
from feedline.storage.atomic import atomic_path, write_atomically
from feedline.storage.urls import refuse_url


def document_bytes(document: Document, path: str | os.PathLike[str] | None = None) -> bytes:
    """What a file at `path` would hold. Without one, paths stay absolute, as for the clipboard."""
    return file_format.to_bytes(
        document if path is None else with_paths(document, lambda p: relative(p, path))
    )


def write_document(document: Document, path: str | os.PathLike[str]) -> None:
    data = document_bytes(document, path)
    try:
        write_atomically(path, data)
    except OSError as error:
        raise _not_saved(error, path) from None


def save_pipeline(pipeline: Pipeline, path: str | os.PathLike[str]) -> None:
    """Data that is only in memory goes into the folder NAME.data beside the file."""
    refuse_url(path, "a pipeline's file")
    folder = Path(path).absolute().with_suffix(".data")
    pending: list[tuple[Path, Callable[[IO[bytes]], object]]] = []

    def keep(suffix: str, write: Callable[[IO[bytes]], object]) -> str:
        # Named by content, so that the old document's data is still there if this save fails.
        hashed = _Hashed()
        write(hashed)  # type: ignore[arg-type]
        pending.append((folder / f"{hashed.hash.hexdigest()[:16]}{suffix}", write))
        return str(pending[-1][0])

    document = draw(pipeline, keep)
    try:
        for target, write in pending:
            folder.mkdir(exist_ok=True)
            if not target.exists():
                with atomic_path(target) as temporary, temporary.open("wb") as file:
                    write(file)
    except OSError as error:
        raise _not_saved(error, path) from None
    write_document(document, path)


class _Hashed:
    """A file that keeps only a hash of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return len(data)

    def flush(self) -> None:
        """Nothing is buffered."""


def _not_saved(error: OSError, path: str | os.PathLike[str]) -> DocumentError:
    reason = (
        f"it could not be saved: {error.strerror or error}. Any earlier file is as it was; try another place."
    )
    return DocumentError(reason, place=str(path))
