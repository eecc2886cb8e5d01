"""A table that names a folder's files and says more about each, as the Hub's metadata.csv does."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._wording import some
from feedline.data import Array, Column, Failure, TensorSpec
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.plan.source import Columns, StreamReader
from feedline.sources._listing import files_at, is_split_name, named, split_folders, stem, visible_folders
from feedline.sources._paths import as_param
from feedline.storage import Location

if TYPE_CHECKING:
    from feedline.sources._class_folders import ClassFolders

_FILE_COLUMN = re.compile(r"(?:(.+)_)?file[ _-]?name", re.IGNORECASE)
_ADVICE = "The table names it. Restore it, or remove its row."


def table_for(folder: Location) -> Location | None:
    """One table above the folders of the splits may serve them all."""
    for place in [folder, *([folder.parent] if is_split_name(folder.name) else [])]:
        names = (f"metadata.{ending}" for ending in ("csv", "jsonl", "tsv", "parquet"))
        if name := named(place.listing().files, *names):
            return place / name
    return None


def _advised(reason: str) -> str:
    """The table's own source advises options that a folder does not have."""
    advice = " For such options, read the table with its own source, and then its files with ReadFile."
    return reason + advice * bool(re.search(r"\b[Ss]et \w|\w=", reason))


def _reader(file: Location, **options: Any) -> StreamReader:
    from feedline.sources.csv import Csv
    from feedline.sources.jsonl import JsonLines
    from feedline.sources.parquet import Parquet

    kind = next((each for each in (Csv, Parquet) if each.is_named_so(file.name)), JsonLines)
    try:
        reader = kind(as_param(file), **options).open()
    except DataError as error:
        error.reason = _advised(error.reason)
        raise
    assert isinstance(reader, StreamReader)
    return reader


class Table:
    """It is held in memory, so that its rows can be read in any order."""

    def __init__(self, source: ClassFolders, file: Location) -> None:
        self._file, self._folder = file, file.parent
        schema = _reader(file).schema
        self._further = {name: found[1] for name in schema if (found := _FILE_COLUMN.fullmatch(name))}
        if not self._further:
            raise DataError(
                f'it has no column "file_name", only {some(list(schema), 8)}. Rename one.', place=str(file)
            )
        key = min(self._further, key=lambda name: self._further[name] not in (None, "image", "audio"))
        options: dict[str, Any] = {
            "types": {name: "str" for name in self._further if not schema[name].is_text}
        }
        self.label = label = named(schema, "label") or "label"
        has_words = source.labels and label in schema and schema[label].is_text
        if source.classes and (isinstance(source.classes, Mapping) or not has_words):
            raise PlanError(
                'with metadata, classes must list the words of its column "label". Correct or remove it.'
            )
        if source.classes:
            options["class_names"] = {label: source.classes}
        elif has_words:
            options["types"][label] = "class"
        self._reader = reader = _reader(file, **options)
        self._cells: dict[str, list[Any]] = {name: [] for name in reader.schema}
        for run in reader.scan(list(reader.schema), False):
            for name, column in (run() if callable(run) else run).items():
                self._cells[name] += (
                    replace(cell, reason=_advised(cell.reason)) if isinstance(cell, Failure) else cell
                    for cell in cells(column)
                )
        self._names = [self._path_in(cell, row) for row, cell in enumerate(self._cells.pop(key))]
        del self._further[key]
        self.ignored, self.notices = list(reader.ignored), list(reader.notices)
        self.specs = {name: reader.schema[name] for name in self._cells if name not in self._further}
        for name, shown in self._further.items():
            column = self._cells.pop(name)
            self._cells[shown or name] = [self._path_in(cell, row) for row, cell in enumerate(column)]
            role = "mask" if "mask" in name.lower() else "encoded_image" if source.noun == "image" else None
            self.specs[shown or name] = TensorSpec(np.dtype(np.uint8), (-1,), role)
        self._file_columns = [shown or name for name, shown in self._further.items()]

    def _path_in(self, cell: Any, row: int) -> str:
        if isinstance(cell, Failure):
            raise cell.error()
        if cell.shape or not (text := str(cell).strip()):
            raise DataError(
                "it does not name one file. Fill in its file_name.", place=self._reader.locate(row)
            )
        return posixpath.normpath(text.replace("\\", "/"))

    def keep_rows_in(self, root: Location, there: Sequence[str]) -> list[str]:
        """Their paths from `root`, where these files are. A row for a missing file fails when it is read."""
        inner = (
            root.address.replace("\\", "/").removeprefix(self._folder.address.replace("\\", "/") + "/") + "/"
        )
        rows = list(range(len(self._names)))
        if any(name.startswith(inner) for name in self._names):
            others = tuple(
                name + "/" for name in visible_folders(self._folder) if not inner.startswith(name + "/")
            )
            rows = [row for row in rows if not self._names[row].startswith(others)]
            names = [posixpath.relpath("/" + self._names[row], "/" + inner) for row in rows]
        else:
            names, self._folder = self._names, root
        self._cells = {name: [column[row] for row in rows] for name, column in self._cells.items()}
        # macOS stores accented letters in two parts, and some tables leave the ending out.
        known = {unicodedata.normalize("NFC", path): path for path in there}
        if len(stems := {stem(name): path for name, path in known.items()}) == len(known):
            known = stems | known
        names = [known.get(unicodedata.normalize("NFC", name), name) for name in names]
        if set(there).isdisjoint(names):
            example = f", such as {names[0]}," if names else ""
            raise DataError(
                f"none of the files that it names{example} is in {root}. Check both.", place=str(self._file)
            )
        parts = sorted({str(cell) for cell in self._cells.get("split", ()) if not isinstance(cell, Failure)})
        if len(split_folders(parts)) > 1:
            self.notices.append(
                f"The rows of the splits {some(parts)} are read as one. Filter by the column 'split'."
            )
        return names

    def further_paths(self) -> set[str]:
        return {path for name in self._file_columns for path in self._cells[name]}

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        rows, found = indices.tolist(), dict[str, Column]()
        for name in self.specs.keys() & columns:
            values = [self._cells[name][row] for row in rows]
            found[name] = self._folder.read_files(values, _ADVICE) if name in self._file_columns else values
        return found

    def files(self) -> list[Any]:
        return [*self._reader.files(), *files_at(self._folder, sorted(self.further_paths()))]
