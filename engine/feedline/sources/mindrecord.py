"""MindSpore's MindRecord files."""

from __future__ import annotations

import json
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import msgpack
import numpy as np

from feedline.data import Array, Failure, TensorSpec, Value
from feedline.data import columns as col
from feedline.data.budget import spend
from feedline.errors import DataError
from feedline.formats.records import mindrecord as layout
from feedline.formats.records import stored
from feedline.formats.records.mindrecord import Field, Shard
from feedline.formats.records.stored import Stored
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader
from feedline.sources._fields import BYTE_STRING, chosen, locate_in, schema_of, with_evident_role
from feedline.sources._shards import FileSource, Shards
from feedline.storage import Location
from feedline.storage.faults import StorageError
from feedline.storage.finding import named
from feedline.storage.waiting import at_once

_DAMAGED = "so the file is damaged. Copy or write it again."
_Frame: TypeAlias = dict[str, Any] | Failure


class MindRecord(FileSource, kind="mindrecord"):
    """Rows from MindRecord files, with random access.

    One file stands for all the shards written with it; a list means just those files, in that order.
    The columns are sorted by name, unless Feedline wrote the files.
    """

    suffixes = (".mindrecord",)
    stands_alone = False
    paths: PathLike | Sequence[PathLike] = param("A shard, folder or glob pattern, or a list.", editor="file")
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())
    bytes_as: Literal["uint8", "S"] = param(
        "A bytes field is a uint8 vector, or as in MindSpore a NumPy S array of shape (1,).", default="uint8"
    )

    @classmethod
    def is_named_so(cls, name: str) -> bool:
        return name.lower().rstrip("0123456789").endswith(".mindrecord")

    @classmethod
    def usual_files(cls, files: Sequence[Location]) -> list[Location]:
        indexed = {file.with_name(file.stem) for file in files if file.suffix == ".db"}
        likely = (file for file in files if file in indexed or ".mindrecord" in file.name)
        return [f for f in likely if cls.is_named_so(f.name) or (f.suffix != ".db" and cls.looks_like(f))]

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return layout.index_path(file).is_file() and cls.looks_like(file)

    @classmethod
    def looks_like(cls, file: Location) -> bool:
        return file.read_bytes(layout.LENGTH_BYTES, 32).startswith(
            (b'{"compression_size"', b'{"header_size"')
        )

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        return super().recognize(
            path.with_suffix("") if isinstance(path, Path) and path.suffix == ".db" else path
        )

    def open(self) -> IndexedReader:
        given = named(self.paths)
        is_one = isinstance(self.paths, str | Path) and len(given) == 1
        if is_one and not given[0].exists() and (first := given[0].with_name(given[0].name + "0")).is_file():
            given = [first]  # the name that the shards were written under
        found = self.shards(given)
        files = [file for file in found.files if file.suffix != ".db"]
        if not files:
            reason = "there is no MindRecord shard here. Choose a file beside its .db index."
            raise DataError(reason, place=str(given[0]))
        shards = _in_order(at_once(_checked_shard, files, "Reading headers"), found)
        shards = _with_siblings(shards[0]) if is_one and not found.origins else shards
        for shard in shards:
            if _contents(shard) != _contents(shards[0]):
                reason = f"its fields differ from those of {shards[0].path.name}. Read the two separately."
                raise DataError(reason, place=str(shard.path))
        reader = _Reader(shards, self.columns, self.bytes_as == "S")
        indexes = {str(layout.index_path(shard.path)) for shard in shards}
        reader.ignored, reader.notices = (
            [name for name in found.ignored if name not in indexes],
            found.notices,
        )
        return reader


def _checked_shard(path: Location) -> Shard:
    shard = layout.read_shard(path)
    if not (index := layout.index_path(path)).is_file():
        reason = f"its index {index.name} is missing. Copy that file too: MindSpore needs both."
        raise DataError(reason, place=str(path))
    return shard


def _in_order(shards: list[Shard], found: Shards) -> list[Shard]:
    """Those of one folder or pattern come as they were written, with name2 before name10."""
    runs = groupby(enumerate(shards), lambda pair: found.origins.get(pair[1].path, -1 - pair[0]))
    ordered = (
        sorted((s for _, s in run), key=lambda s: (s.path.parent, s.siblings[0], s.number)) for _, run in runs
    )
    return [shard for run in ordered for shard in run]


def _with_siblings(shard: Shard) -> list[Shard]:
    path, siblings = shard.path, [shard.path.with_name(name) for name in shard.siblings]
    if len(siblings) == 1:
        return [shard]

    def read(sibling: Location) -> Shard:
        if sibling != path and not sibling.is_file():
            reason = f"its fellow shard {sibling.name} is missing. Put it back, or give a list of files."
            raise DataError(reason, place=str(path))
        return shard if sibling == path else _checked_shard(sibling.pinned())

    shards = at_once(read, siblings, "Reading headers")
    if path not in siblings:
        reason = f"it was written as {siblings[shard.number].name}. Use that file, or give a list of files."
        raise DataError(reason, place=str(path))
    return shards


def _contents(shard: Shard) -> tuple[Any, ...]:
    """What shards must have in common to be read together."""
    kinds = {name: (field.type, field.is_blob) for name, field in shard.fields.items()}
    return kinds, shard.blob_fields, _noted(shard) or shard.fields


def _noted(shard: Shard) -> dict[str, Stored]:
    """The columns as Feedline wrote them, if it did."""
    described = stored.described_columns(shard.description)
    return described if described.keys() <= shard.fields.keys() else {}


def _spec(field: Field) -> TensorSpec:
    if field.type == "bytes":
        return BYTE_STRING
    return TensorSpec(np.dtype(field.type.replace("string", "str")), field.shape or ())


class _Run(NamedTuple):
    """Rows whose frames follow each other, and where those start and end."""

    path: Location
    group: int
    indices: list[int]
    bounds: list[int]


class _Reader(IndexedReader):
    def __init__(self, shards: Sequence[Shard], names: Sequence[str], fixed_bytes: bool) -> None:
        self._paths = [shard.path for shard in shards]
        self._fields, self._blob_fields = shards[0].fields, shards[0].blob_fields
        self._groups = [group for shard in shards for group in shard.groups]
        self._group_rows = list(accumulate((group.count for group in self._groups), initial=0))
        self._shard_rows = list(accumulate((sum(g.count for g in s.groups) for s in shards), initial=0))
        self._frame_starts: dict[tuple[int, bool], array[int] | Failure] = {}
        self.count = self._group_rows[-1]

        plain = {name: Stored(_spec(field)) for name, field in self._fields.items()}
        self._columns = chosen(_noted(shards[0]) or plain, names)
        byte_fields = [name for name in self._columns if self._fields[name].type == "bytes"]
        if fixed_bytes:
            self._columns |= dict.fromkeys(byte_fields, Stored(TensorSpec(np.dtype(bytes), (1,))))
        first = self.read(np.zeros(1, int), byte_fields) if self.count and not fixed_bytes else {}
        for name, column in self._columns.items():
            cell = first[name][0] if name in first else None
            spec = with_evident_role(
                name, column.spec, cell.tobytes() if isinstance(cell, np.ndarray) else b""
            )
            self._columns[name] = replace(column, spec=spec)
        self.schema = schema_of(self._columns)

    def files(self) -> Sequence[Location]:
        return self._paths

    def locate(self, index: int) -> str:
        return locate_in(self._paths, self._shard_rows, index, "row")

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        rows = [(bisect_right(self._group_rows, index) - 1, index) for index in indices.tolist()]
        kinds = {is_blob for name in columns for is_blob in self._pages_of(name)}
        frames = {is_blob: self._frames(rows, is_blob) for is_blob in kinds}
        return {name: col.stacked([self._cell(name, frames, *row) for row in rows]) for name in columns}

    def _pages_of(self, name: str) -> tuple[bool, ...]:
        """Whether each of the frames that a column needs is a blob."""
        is_blob = self._fields[name].is_blob
        return (is_blob, False) if self._columns[name].shape_field else (is_blob,)

    def _frames(self, rows: list[tuple[int, int]], is_blob: bool) -> dict[int, _Frame]:
        """By index, for these pairs of a group and an index. Neighbours are read in one go."""
        unknown = list({number for number, _ in rows if (number, is_blob) not in self._frame_starts})
        at_once(partial(self._find_starts, is_blob), unknown)
        found: dict[int, _Frame] = {}
        runs: list[_Run] = []
        for number, index in sorted(rows):
            if isinstance(starts := self._frame_starts[number, is_blob], Failure):
                found[index] = starts
                continue
            row, path = index - self._group_rows[number], self._groups[number].path
            spend(starts[row + 1] - starts[row])
            if not (runs and runs[-1].group == number and index <= runs[-1].indices[-1] + 1):
                runs.append(_Run(path, number, [index], [starts[row], starts[row + 1]]))
            elif index > runs[-1].indices[-1]:
                runs[-1].indices.append(index)
                runs[-1].bounds.append(starts[row + 1])
        for (_, _, indices, bounds), data in _fetched(runs):
            for index, (start, stop) in zip(indices, pairwise(bounds), strict=True):
                frame = data[start - bounds[0] + layout.LENGTH_BYTES : stop - bounds[0]]
                found[index] = self._fields_in(frame, is_blob)
        return found

    def _find_starts(self, is_blob: bool, number: int) -> None:
        group = self._groups[number]
        span = group.blob if is_blob else group.raw
        try:
            with group.path.open(start=span.start, stop=span.stop) as file:
                self._frame_starts[number, is_blob] = layout.frame_starts(file, group, span)
        except StorageError:
            raise
        except DataError as error:  # kept, or each row of a damaged group would walk it again
            self._frame_starts[number, is_blob] = Failure(error.reason, error.place)

    def _fields_in(self, frame: bytes, is_blob: bool) -> _Frame:
        try:
            if is_blob:
                parts = layout.split_blob(frame, len(self._blob_fields))
                return dict(zip(self._blob_fields, parts, strict=True))
            if isinstance(values := msgpack.unpackb(frame), dict):
                return values
        except DataError as error:
            return Failure(error.reason)
        except (ValueError, TypeError):
            pass
        return Failure(f"the row's scalars cannot be decoded, {_DAMAGED}")

    def _cell(
        self, name: str, frames: dict[bool, dict[int, _Frame]], group: int, index: int
    ) -> Value | Failure:
        field, column = self._fields[name], self._columns[name]
        own = frames[field.is_blob][index]
        scalars = frames[False][index] if column.shape_field else own
        if isinstance(own, Failure):
            return Failure(own.reason, own.place or self.locate(index))
        if isinstance(scalars, Failure):
            return Failure(scalars.reason, scalars.place or self.locate(index))
        try:
            items = _items(field, column.spec, own.get(name), self._groups[group].packs_integers)
            sizes = _json_list(scalars.get(column.shape_field), int) if column.shape_field else None
            return stored.unflatten(items, column.spec, sizes)
        except DataError as error:
            return Failure(f"the field {name!r} {error.reason}", self.locate(index))


def _fetched(runs: list[_Run]) -> Iterator[tuple[_Run, bytes]]:
    """All requests to a server go out at once, and a local file is opened once."""
    remote = [run for run in runs if run.path.is_remote]
    parts = at_once(lambda run: run.path.read_bytes(run.bounds[0], run.bounds[-1]), remote)
    yield from zip(remote, parts, strict=True)
    for path, local in groupby((run for run in runs if not run.path.is_remote), attrgetter("path")):
        with path.open() as file:
            for run in local:  # read1 does not fill the buffer with rows that are not wanted
                data = file.read1(run.bounds[-1] - file.seek(run.bounds[0]))
                yield run, data + file.read(run.bounds[-1] - run.bounds[0] - len(data))


def _items(field: Field, spec: TensorSpec, value: Any, packs_integers: bool) -> Array:
    """A field's value as a flat array of the column's dtype."""
    dtype = spec.dtype
    assert dtype is not None
    if field.type == "bytes":
        return np.array([value]) if dtype.kind == "S" else np.frombuffer(value, np.uint8)
    if field.type == "string" and isinstance(value, str) and dtype.kind == "U":
        return np.array(_json_list(value, str) if spec.shape else [value], object)
    if field.type != "string" and dtype.kind in "biuf":
        with suppress(OverflowError, ValueError):
            if field.is_blob and field.type.startswith("int") and packs_integers:
                return stored.narrowed(layout.unpack_integers(value), dtype)
            if field.is_blob:
                return stored.narrowed(np.frombuffer(value, field.type), dtype)
            if type(value) is int or (type(value) is float and dtype.kind == "f"):
                return stored.narrowed(
                    np.array([value], np.float64 if dtype.kind == "f" else np.int64), dtype
                )
    raise DataError(f"does not hold {field.type}, {_DAMAGED}")


def _json_list(text: Any, item: type) -> list[Any]:
    with suppress(ValueError, TypeError, RecursionError):
        found = json.loads(text)
        if isinstance(found, list) and all(type(each) is item for each in found):
            return found
    raise DataError(f"does not hold the list that was written, {_DAMAGED}")
