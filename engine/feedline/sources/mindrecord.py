"""MindSpore's MindRecord files."""

from __future__ import annotations

import json
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgpack
import numpy as np

from feedline.data import Array, Failure, TensorSpec, Value
from feedline.data import columns as col
from feedline.errors import DataError
from feedline.formats.records import mindrecord as layout
from feedline.formats.records import stored
from feedline.formats.records.mindrecord import Field, Shard
from feedline.formats.records.stored import Stored
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._fields import BYTE_STRING, chosen, locate_in, schema_of, with_evident_role
from feedline.sources._files import expand, files_in, files_named, is_flat

_DAMAGED = "so the file is damaged. Copy or write it again."


class MindRecord(Source, kind="mindrecord"):
    """Rows from MindRecord files, with random access.

    One file stands for all the shards written with it; a list means just those files, in that order.
    The columns are sorted by name, unless Feedline wrote the files.
    """

    suffixes = (".mindrecord",)
    paths: PathLike | Sequence[PathLike] = param("A shard, folder or glob pattern, or a list.", editor="file")
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())
    bytes_as: Literal["uint8", "S"] = param(
        "A bytes field is a uint8 vector, or as in MindSpore a NumPy S array of shape (1,).", default="uint8"
    )

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if path.is_dir():
            return {"paths": path} if _shards_in(path) and is_flat(path) else None
        shard = path.with_suffix("") if path.suffix == ".db" else path
        return {"paths": shard} if shard.is_file() and _is_shard(shard) else None

    def open(self) -> IndexedReader:
        shards = (
            _with_siblings(Path(self.paths)) if isinstance(self.paths, str | Path) else _listed(self.paths)
        )
        for shard in shards:
            if not (index := layout.index_path(shard.path)).is_file():
                reason = f"its index {index.name} is missing. Copy that file too: MindSpore needs both."
                raise DataError(reason, place=str(shard.path))
            if _contents(shard) != _contents(shards[0]):
                reason = f"its fields differ from those of {shards[0].path.name}. Read the two separately."
                raise DataError(reason, place=str(shard.path))
        return _Reader(shards, self.columns, self.bytes_as == "S")


def _is_shard(path: Path) -> bool:
    if path.name.lower().rstrip("0123456789").endswith(".mindrecord"):
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(32)[layout.LENGTH_BYTES :].startswith((b'{"compression_size"', b'{"header_size"'))
    return False


def _shards_in(folder: Path) -> list[Path]:
    indexed = {file.stem for file in files_in(folder, (".db",))}
    return list(filter(_is_shard, files_named(folder, lambda name: name in indexed or ".mindrecord" in name)))


def _listed(paths: Sequence[PathLike]) -> list[Shard]:
    if not paths:
        raise DataError("the list of files is empty. Give at least one file.")
    return [shard for path in paths for shard in _found_at(Path(path))]


def _found_at(path: Path) -> list[Shard]:
    """The shards that a file, folder or pattern stands for, with name2 before name10."""
    files = _shards_in(path) if path.is_dir() else [file for file in expand(path) if file.suffix != ".db"]
    if not files:
        raise DataError(
            "there is no MindRecord shard here. Choose a file beside its .db index.", place=str(path)
        )
    # By parts, since Windows compares paths without their case.
    return sorted(map(layout.read_shard, files), key=lambda s: (s.path.parent.parts, s.siblings[0], s.number))


def _with_siblings(path: Path) -> list[Shard]:
    if not path.exists() and (first := path.with_name(path.name + "0")).is_file():
        path = first  # the name that the shards were written under
    found = _found_at(path)
    if not path.is_file() or len(found[0].siblings) == 1:
        return found
    siblings = [path.with_name(name) for name in found[0].siblings]
    for sibling in siblings:
        if not sibling.is_file():
            reason = f"its fellow shard {sibling.name} is missing. Put it back, or give a list of files."
            raise DataError(reason, place=str(path))
    if path not in siblings:
        reason = (
            f"it was written as {siblings[found[0].number].name}. Use that file, or give a list of files."
        )
        raise DataError(reason, place=str(path))
    return [found[0] if sibling == path else layout.read_shard(sibling) for sibling in siblings]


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

    def files(self) -> Sequence[str | Path]:
        return self._paths

    def locate(self, index: int) -> str:
        return locate_in(self._paths, self._shard_rows, index, "row")

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        cells: dict[str, list[Any]] = {name: [None] * len(indices) for name in columns}
        order = np.argsort(indices, kind="stable")
        rows = (
            (bisect_right(self._group_rows, i) - 1, i, at)
            for i, at in zip(indices[order].tolist(), order, strict=True)
        )
        for path, of_shard in groupby(rows, lambda row: self._groups[row[0]].path):
            with path.open("rb") as file:
                for group, index, at in of_shard:
                    frames: dict[bool, dict[str, Any]] = {}
                    for name in columns:
                        cells[name][at] = self._cell(name, file, group, index, frames)
        return {name: col.stacked(column) for name, column in cells.items()}

    def _cell(
        self, name: str, file: BinaryIO, group: int, index: int, frames: dict[bool, dict[str, Any]]
    ) -> Value | Failure:
        """`frames` keeps the row's blob and raw frame, each read when a column first needs it."""
        field, column = self._fields[name], self._columns[name]
        checked = ""
        try:
            for is_blob in (field.is_blob, False) if column.shape_field else (field.is_blob,):
                if is_blob not in frames:
                    frames[is_blob] = self._frame(file, group, index, is_blob)
            checked = f"the field {name!r} "
            items = _items(field, column.spec, frames[field.is_blob].get(name))
            sizes = _json_list(frames[False].get(column.shape_field), int) if column.shape_field else None
            return stored.unflatten(items, column.spec, sizes)
        except DataError as error:
            return Failure(checked + error.reason, error.place or self.locate(index))

    def _frame(self, file: BinaryIO, number: int, index: int, is_blob: bool) -> dict[str, Any]:
        group, row = self._groups[number], index - self._group_rows[number]
        starts = self._frame_starts.get((number, is_blob))
        if starts is None:
            try:
                starts = layout.frame_starts(file, group, group.blob if is_blob else group.raw)
            except DataError as error:  # kept, or each row of a damaged group would walk it again
                starts = Failure(error.reason, error.place)
            self._frame_starts[number, is_blob] = starts
        if isinstance(starts, Failure):
            raise starts.error()
        frame = file.read(starts[row + 1] - file.seek(starts[row] + layout.LENGTH_BYTES))
        if is_blob:
            return dict(zip(self._blob_fields, layout.split_blob(frame, len(self._blob_fields)), strict=True))
        with suppress(ValueError, TypeError):
            if isinstance(values := msgpack.unpackb(frame), dict):
                return values
        raise DataError(f"the row's scalars cannot be decoded, {_DAMAGED}")


def _items(field: Field, spec: TensorSpec, value: Any) -> Array:
    """A field's value as a flat array of the column's dtype."""
    dtype = spec.dtype
    assert dtype is not None
    if field.type == "bytes":
        return np.array([value]) if dtype.kind == "S" else np.frombuffer(value, np.uint8)
    if field.type == "string" and isinstance(value, str) and dtype.kind == "U":
        return np.array(_json_list(value, str) if spec.shape else [value], object)
    if field.type != "string" and dtype.kind in "biuf":
        with suppress(OverflowError, ValueError):
            if field.is_blob and field.type.startswith("int"):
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
