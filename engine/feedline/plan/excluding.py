"""Leaving out rows by name. A row's name is its path, or "row 12" in a source whose rows have none."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from feedline.data import Array, Failure, Schema
from feedline.errors import PlanError
from feedline.ops import param
from feedline.plan.node import ENDLESS, Node, inferred, walk
from feedline.plan.row_maps import EndToEnd
from feedline.plan.selecting import Selection
from feedline.plan.source import IndexedReader, Reader, Source, StreamReader, Unread

PATH = "path"
_NUMBERED = "row "
_PATHS: WeakKeyDictionary[Reader, list[str] | None] = WeakKeyDictionary()


class Exclude(Selection, kind="exclude"):
    """Leave out the listed rows, without reading them. No file is changed."""

    paths: Sequence[str] = param(
        'Each as in the column "path", or in full. Where rows have no path, write "row 12", from 0.',
        initial=(),
        editor="multiline",
    )

    @property
    def does_nothing(self) -> bool:
        return not self.paths

    def infer_schema(self) -> Schema:
        if any(node.row_map.has_members for node in walk(self)):
            raise PlanError("the rows before it are joined from several. Move it next to the source.")
        return self.input.schema

    def infer_size(self) -> int | None:
        """Known where each row of the sources comes once."""
        size, before = self.input.size, list(walk(self))[:-1]
        if size in (None, 0, ENDLESS) or self.does_nothing:
            return size
        if _forks(before) or not all(map(_gives_each_row_once, before)):
            return None
        return sum((each.size or 0) - len(left_out_of(self, each)) for each in sources_of(self))

    def left_out(self, source: Source) -> Array:
        """The sorted numbers of this source's rows that are listed."""
        return self._matched(source)[0]

    def unmatched(self) -> list[str]:
        """The entries that name no row."""
        matched = {name for source in sources_of(self) for name in self._matched(source)[1]}
        return [name for name in self.paths if name not in matched]

    @inferred
    def _matches(self) -> WeakKeyDictionary[Reader, tuple[Array, set[str]]]:
        return WeakKeyDictionary()

    def _matched(self, source: Source) -> tuple[Array, set[str]]:
        if (found := self._matches.get(source.reader)) is None:
            rows = _rows_named(source, self.paths)
            numbers = np.unique(np.array([n for each in rows.values() for n in each], np.int64))
            found = self._matches[source.reader] = numbers, set(rows)
        return found


def left_out_of(plan: Node, source: Source) -> Array:
    """The sorted numbers of a source's rows that any Exclude in a plan lists."""
    nodes = (node for node in walk(plan) if isinstance(node, Exclude) and reads(node, source))
    return np.unique(np.concatenate([np.empty(0, np.int64), *(node.left_out(source) for node in nodes)]))


def reads(plan: Node, source: Source) -> bool:
    return any(each.reader is source.reader for each in sources_of(plan))


def _gives_each_row_once(node: Node) -> bool:
    """But for those that are listed, and with no stream to scan for their paths."""
    if not node.inputs:
        return all(isinstance(each.reader, IndexedReader) for each in sources_of(node))
    return not node.changes_count or isinstance(node.row_map, EndToEnd) or isinstance(node, Exclude)


def _forks(nodes: Sequence[Node]) -> bool:
    fed = [id(child) for node in nodes for child in node.inputs]
    fed += [id(source.reader) for node in nodes if not node.inputs for source in sources_of(node)]
    return len(set(fed)) < len(fed)


def sources_of(plan: Node) -> Iterator[Source]:
    """Also those that passes have turned into row numbers or records."""
    for node in walk(plan):
        if isinstance(source := node.source if isinstance(node, Unread) else node, Source):
            yield source


def has_file_per_row(source: Source) -> bool:
    return any(each.name == "paths" and each.annotation is bool for each in source.params())


def row_paths(source: Source) -> list[str] | None:
    """What the column "path" holds, or would with `paths=True`. None if the source has no such column."""
    if source.reader not in _PATHS:
        _PATHS[source.reader] = _read_paths(source)
    return _PATHS[source.reader]


def row_name(source: Source, index: int) -> str:
    paths = row_paths(source)
    return paths[index] if paths and index < len(paths) and paths[index] else f"{_NUMBERED}{index}"


def _read_paths(source: Source) -> list[str] | None:
    reader = source.reader
    if PATH not in reader.schema and has_file_per_row(source):
        reader = source.replace(paths=True).reader
        if reader.count != source.reader.count:
            reason = "files have come or gone since it was opened. Open it again, or refresh the preview."
            raise PlanError(reason, node=source.kind, origin=source.origin)
    if PATH not in reader.schema or not reader.schema[PATH].is_text or reader.schema[PATH].shape:
        return None
    if isinstance(reader, IndexedReader):
        runs = [reader.read(np.arange(reader.count), [PATH])]
    else:
        assert isinstance(reader, StreamReader)
        runs = [run() if callable(run) else run for run in reader.scan([PATH], False)]
    return ["" if isinstance(cell, Failure) else str(cell) for run in runs for cell in run[PATH]]


def _plain(path: str) -> str:
    """macOS stores accented letters in two parts."""
    return unicodedata.normalize("NFC", path.replace(os.sep, "/")).removeprefix("./")


def _rows_named(source: Source, names: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each name that has any."""
    paths, count = row_paths(source) or [], source.reader.count
    wanted: dict[str, list[int]] = {_plain(name): [] for name in names}
    for number, path in enumerate(paths):
        if (rows := wanted.get(_plain(path))) is not None:
            rows.append(number)
    found = {name: rows for name in names if (rows := wanted[_plain(name)])}
    rest = [name for name in names if name not in found]
    for name in rest:
        digits = name.removeprefix(_NUMBERED)
        if (
            name != digits
            and digits.isdecimal()
            and len(digits) < 19
            and (count is None or int(digits) < count)
        ):
            found[name] = [int(digits)]
    if has_file_per_row(source) and (rest := [name for name in rest if name not in found]):
        in_full = {_in_full(source.reader.locate(number)): number for number in range(len(paths))}
        found |= {name: [in_full[full]] for name in rest if (full := _in_full(name)) in in_full}
    return found


def _in_full(path: str) -> str:
    return _plain(os.path.abspath(path))  # noqa: PTH100 (resolve() would follow links)
