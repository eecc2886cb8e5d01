"""Arrays in memory, or in .npy and .npz files."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Array, Column, Role, Schema, TensorList, TensorSpec
from feedline.data import columns as col
from feedline.data.spec import common_shape
from feedline.data.tensor_list import with_typed_empties
from feedline.errors import DataError, PlanError
from feedline.ops import PathLike, param
from feedline.ops.function import exact_value, refuse_loss
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.storage import Location
from feedline.storage.faults import FileChangedError


class Arrays(Source, kind="arrays"):
    """Rows from arrays of equal length, one array per column.

    A list of arrays that differ in shape is a column too. An .npy file is mapped, not loaded, and gives the
    column "data".
    """

    suffixes = (".npy", ".npz")
    data: PathLike | Mapping[str, Any] = param(
        "An .npy or .npz file, or a dict from column name to an array or an .npy file.", editor="file"
    )

    def open(self) -> IndexedReader:
        if not isinstance(self.data, Mapping):
            file = Location(self.data).pinned()
            return ArraysReader(load_arrays(file), [file])
        files = {n: Location(v).pinned() for n, v in self.data.items() if isinstance(v, str | Path)}
        loaded = {name: load_arrays(file) for name, file in files.items()}
        firsts = {name: next(iter(arrays.values())) for name, arrays in loaded.items()}
        reader = ArraysReader({**self.data, **firsts}, list(files.values()))
        reader.ignored = [f"{files[n]}: {key}" for n, arrays in loaded.items() for key in list(arrays)[1:]]
        if reader.ignored:
            reader.notices = [f"A column is its file's first array, which leaves out {reader.ignored[0]}."]
        return reader


def load_arrays(file: Location) -> dict[str, Array]:
    try:
        loaded = np.load(file.local(), mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"data": loaded}
        with loaded:
            return {name: loaded[name] for name in loaded.files}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        reason = "it is not a whole NumPy file of plain arrays (pickled objects are never read)."
        raise DataError(reason, place=str(file)) from error


def as_column(name: str, values: Any) -> Column:
    try:
        return _column(name, values)
    except DataError as error:
        raise DataError(error.reason, place=f"column {name!r}") from None


def _column(name: str, values: Any) -> Column:
    if isinstance(values, TensorList | list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        values = list(values)
        kinds = set(map(type, values))
        if not all(issubclass(kind, str | int | float | np.generic) for kind in kinds):
            return col.stacked(with_typed_empties([exact_value(value) for value in values]))
        if len({issubclass(kind, str) for kind in kinds}) > 1:
            raise PlanError(f"{name!r} mixes text with numbers or NaN. Make its values all of one kind.")
    array = np.asarray(values)
    if array.ndim == 0:
        raise PlanError(f"{name!r} is not a list or an array. Give it one, with a value per row.")
    refuse_loss(values, array)
    return array if array.dtype.kind == "U" else np.asarray(col.to_value(array))


def _spec(name: str, column: Column) -> TensorSpec:
    shape: tuple[int, ...] | None
    if isinstance(column, list):
        shape = column[0].shape
        for value in column:
            shape = common_shape(shape, value.shape)
        spec = TensorSpec(column[0].dtype if len({value.dtype for value in column}) == 1 else None, shape)
    else:
        spec = TensorSpec(column.dtype, column.shape[1:])
    return spec.replace(role=_role(name, spec))


def _role(name: str, spec: TensorSpec) -> Role | None:
    """Only a plain name with a fitting shape counts; `with_roles` declares the rest."""
    name, shape = name.lower(), spec.shape or ()
    if name in ("image", "images") and len(shape) in (2, 3):
        return "image"
    if name in ("label", "labels") and spec.shape == ():
        return "label"
    return "text" if spec.is_text and spec.shape == () else None


class ArraysReader(IndexedReader):
    def __init__(self, data: Mapping[str, Any], files: Sequence[Location]) -> None:
        self._columns = {name: as_column(name, values) for name, values in data.items()}
        self._files = files
        lengths = {name: len(column) for name, column in self._columns.items()}
        if len(set(lengths.values())) != 1:
            raise PlanError(f"it needs one or more arrays of the same length, but the lengths are {lengths}.")
        self.count = max(lengths.values())
        self.schema = Schema((name, _spec(name, column)) for name, column in self._columns.items())

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        for file in self._files:
            if file.has_changed() and file.exists():  # a mapping would give the new rows, or crash
                raise FileChangedError(place=str(file))
        return {name: _gather(self._columns[name], indices) for name in columns}

    def content(self, most_bytes: int) -> Iterator[str | bytes]:
        """Its values, or as many evenly spaced rows of each column as fit, for a digest."""
        for name, column in self._columns.items():
            # Text takes other bytes in memory than in a file, and the digest must be the same for both.
            size = self.count * (256 if self.schema[name].is_text else col.nbytes(column[:1]))
            rows = _gather(column, np.arange(0, self.count, size // most_bytes + 1))
            for value in rows if isinstance(rows, list) else [rows]:
                for array in value if isinstance(value, TensorList) else [value]:
                    yield f"{name} {self.count} {array.dtype} {array.shape}"
                    yield repr(array.tolist()) if array.dtype.hasobject else array.tobytes()

    def locate(self, index: int) -> str:
        return f"{self._files[0]}, row {index}" if len(self._files) == 1 else f"row {index}"

    def files(self) -> Sequence[Location]:
        return self._files


def _gather(column: Column, indices: Array) -> Column:
    if isinstance(column, list):
        return col.take(column, indices)
    # take() would first copy the whole of an array that is not contiguous.
    rows = (
        column.take(indices, axis=0) if column.flags.c_contiguous else np.ascontiguousarray(column[indices])
    )
    return rows.astype(object) if rows.dtype.kind == "U" else rows
