"""A table's column of paths that is not read as the sounds or images that it names."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, sources, step_of
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.row_reader import RowReader, only
from feedline.data import Chunk, Failure
from feedline.data.columns import cells
from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.formats.audio.decoding import encoded_spec
from feedline.formats.audio.names import AUDIO_SUFFIXES
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.plan import Map, Node
from feedline.roles import role_of
from feedline.sources._listing import visible_folders
from feedline.sources._table import TableSource
from feedline.storage import Location
from feedline.storage.whole_file import read_whole
from feedline.transforms.generic.files import ReadFile

UNREAD = Mistake("paths-not-read", "A path is only text until ReadFile has loaded its file.")
_DECODERS = ("Decode", "DecodeAudio")
_ROWS, _FOLDERS = 8, 50


@dataclass(frozen=True)
class FileColumn:
    name: str
    is_sound: bool
    paths: tuple[str, ...]
    """Those of the first rows."""
    root: str | None
    """The folder that they were found in, if they need one."""

    def __str__(self) -> str:
        where = f", which are in {self.root}" if self.root else ""
        return f"The column {self.name!r} names {'sound' if self.is_sound else 'image'} files{where}."

    @property
    def decoder(self) -> str:
        return _DECODERS[self.is_sound]

    def first_rate(self) -> int | None:
        first = read_whole(str(Path(self.root or "", self.paths[0])), "") if self.is_sound else None
        return None if first is None or isinstance(first, Failure) else encoded_spec(first).sample_rate

    def reading(self) -> dict[str, Any]:
        return {"columns": [self.name], "sound": self.is_sound, **({"root": self.root} if self.root else {})}


def file_columns(rows: Node, reader: RowReader) -> list[FileColumn]:
    names = [name for name, spec in rows.schema.items() if spec.is_text and spec.shape == ()]
    if not names:
        return []
    texts = only(rows, *names)
    found = []
    for name, paths in reader.remembered("texts", texts, partial(_first_texts, texts, reader)).items():
        for suffixes in (AUDIO_SUFFIXES, IMAGE_SUFFIXES):
            if paths and all(each.lower().endswith(suffixes) and "://" not in each for each in paths):
                found.append(FileColumn(name, suffixes is AUDIO_SUFFIXES, tuple(paths), _root(rows, paths)))
    return found


def missing(
    error: FeedlineError, rows: Node, columns: Sequence[str], reader: RowReader | None
) -> Finding | None:
    """For a decoder that has no file to decode."""
    if reader is None or error.node not in _DECODERS or any(role_of(s).is_file for s in rows.schema.values()):
        return None
    found = sorted(file_columns(rows, reader), key=lambda each: each.decoder != error.node)
    if (column := _likeliest(found, columns)) is None:
        return None

    def edit(document: Document) -> Document:
        kept = document.nodes[error.origin].params if column.decoder == error.node else {}
        # After ReadFile nothing else tells the rate, and previews would count samples instead of seconds.
        params = {**({"sample_rate": rate} if rate else {}), **kept, "columns": [column.name]}
        document = edits.update(document, error.origin, type=column.decoder, params=params)
        return fixes.adding_before(error.origin, ReadFile.kind, **column.reading())(document)

    rate = column.first_rate()
    fix = Fix(
        "Add ReadFile for them" if column.decoder == error.node else f"Use ReadFile and {column.decoder}",
        edit,
    )
    return Finding(UNREAD.rule, "warning", error.node, error.origin, str(column), UNREAD.why, fix=fix)


def misread(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """A ReadFile on the wrong column, in the wrong folder, or for the wrong kind of file."""
    for node in checked.all(Map):
        step = step_of(node)
        if not isinstance(read := step.transform, ReadFile) or len(step.columns) != 1:
            continue
        if (column := _likeliest(file_columns(node.input, reader), step.columns)) is None:
            continue
        own = only(node.input, *step.columns)
        paths = reader.remembered("texts", own, partial(_first_texts, own, reader)).get(step.columns[0], ())
        if _count_in(read.root or "", paths):
            is_decoded = any(isinstance(each, Map) for each in checked.downstream(node))
            if column.name in step.columns and column.is_sound and not read.sound and not is_decoded:
                message = f"The column {column.name!r} names sound files, but previews take them for images."
                yield UNREAD.at(
                    node, message, Fix("Set sound", fixes.setting(node.origin, sound=True)), advice=True
                )
        elif _count_in(column.root or "", column.paths):
            yield UNREAD.at(
                node, str(column), Fix("Read those", fixes.setting(node.origin, **column.reading()))
            )


def _likeliest(found: Sequence[FileColumn], chosen: Sequence[str]) -> FileColumn | None:
    return min(found, key=lambda each: each.name not in chosen, default=None)


def _first_texts(rows: Node, reader: RowReader) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in rows.schema}

    def take(chunk: Chunk) -> None:
        for name, texts in found.items():
            good = (each for each in cells(chunk.columns[name]) if not isinstance(each, Failure))
            texts.extend(str(text) for each in good for text in each.flat if text)

    reader.scan(rows, take, _ROWS)
    return found


def _root(rows: Node, paths: Sequence[str]) -> str | None:
    """The table's folder, one in it, or one of the two above it."""
    if all(Path(each).is_absolute() for each in paths):
        return None
    folders: list[Path] = []
    for source in sources(rows):
        with suppress(OSError, FeedlineError):
            if isinstance(source, TableSource) and not (file := source.shards().files[0]).is_remote:
                home = Path(str(file)).absolute().parent
                inside = visible_folders(Location(home))[:_FOLDERS]
                folders += [home, *(home / name for name in inside), *home.parents[:2]]
    best = max(folders, key=lambda folder: _count_in(folder, paths), default=None)
    return best.as_posix() if best is not None and _count_in(best, paths) else None


def _count_in(folder: str | Path, paths: Sequence[str]) -> int:
    return sum(os.path.isfile(Path(folder, each)) for each in paths)  # noqa: PTH113 (it never raises)
