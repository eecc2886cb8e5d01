"""Columns: the values of one field over a run of rows.

A column is one array with the rows on its first axis, or a list with a cell per row where shapes differ or
a row has failed. Inside the engine text is an object array of `str`, since a fixed-width dtype would depend
on which rows happen to share a chunk. Cells are never changed in place: sources and caches share them.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline.data.spec import TensorSpec
from feedline.data.tensor_list import TensorList
from feedline.errors import DataError
from feedline.notices import notify

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = Array | TensorList
Column: TypeAlias = Array | list[Any]

_LARGE_TEXT_BYTES = 2**25
_WIDE_TEXT = (
    "One long text makes every text in its batch as wide, which takes far more memory than the text itself. "
    "Set with_options(text='object') to get arrays of str, or cut or filter out long texts."
)


@dataclass(frozen=True)
class Failure:
    """It takes the place of a cell that could not be made, and keeps the row in its position."""

    reason: str
    place: str = ""
    node: str = ""
    origin: str = ""
    cause: BaseException | None = None

    def error(self) -> DataError:
        error = DataError(self.reason, node=self.node, origin=self.origin, place=self.place)
        error.__cause__ = self.cause
        return error


def to_value(thing: Any) -> Value:
    """Anything that a user may hand over as one cell, in the engine's form."""
    if isinstance(thing, TensorList):
        return thing
    if isinstance(thing, bytes | bytearray):
        return np.frombuffer(thing, np.uint8)
    try:
        array = np.asarray(os.fspath(thing) if isinstance(thing, os.PathLike) else thing)
    except ValueError:
        raise DataError("a value is a list of unequal lengths. Pad it or make it a TensorList.") from None
    if array.dtype.kind in "UT":
        return array.astype(object)
    if array.dtype.kind == "O" and (others := [item for item in array.flat if not isinstance(item, str)]):
        culprit = next((item for item in others if not isinstance(item, Number)), others[0])
        if isinstance(culprit, Number):
            raise DataError("a number is too large, or is held as an object. Give it a numeric dtype.")
        raise DataError(f"a value must be an array, a number or text, not {type(culprit).__name__}.")
    return array


def to_column(column: Column) -> Column:
    """A column as a plugin's reader may give it, in the engine's form. Only its first cell is looked at."""
    first = column[0] if isinstance(column, list) and column else column
    if isinstance(first, Failure | TensorList) or (
        type(first) is np.ndarray and first.dtype.kind not in "UT"
    ):
        return column
    return [to_value(item) for item in column] if isinstance(column, list) else np.asarray(to_value(column))


def to_public(value: Value) -> Value:
    """A cell as users get it: text as NumPy unicode."""
    if isinstance(value, TensorList):
        if value.dtype is None or value.dtype.kind != "U":
            return value
        return TensorList([e.astype(str) for e in value], value.dtype, value.element_shape)
    if value.dtype.kind != "O":
        return value
    if value.size < 2:
        return value.astype(str)
    width = max(map(len, value.flat)) or 1
    if (size := 4 * width * value.size) > _LARGE_TEXT_BYTES and size > 32 * sum(map(len, value.flat)):
        notify("wide text", _WIDE_TEXT)
    try:
        return value.astype(f"U{width}")
    except (MemoryError, TypeError):  # NumPy has no dtype past 2 GiB a value
        raise DataError(f"{size:,} bytes are too many. {_WIDE_TEXT}") from None


def spec_of(value: Value) -> TensorSpec:
    if isinstance(value, TensorList):
        return TensorSpec(value.dtype, (len(value), *(value.element_shape or ())), ragged=True, batch_dims=1)
    return TensorSpec(value.dtype, value.shape)


def cell(column: Column, row: int) -> Any:
    """One row's value. Scalars stay 0-d arrays."""
    return column[row] if isinstance(column, list) else column[row, ...]


def cells(column: Column) -> list[Any]:
    return column if isinstance(column, list) else [column[row, ...] for row in range(len(column))]


def take(column: Column, rows: Array) -> Column:
    return [column[row] for row in rows.tolist()] if isinstance(column, list) else column.take(rows, axis=0)


def are_alike(a: Column, b: Column) -> bool:
    """Whether both are arrays that can be joined without changing a dtype or shape."""
    if isinstance(a, list) or isinstance(b, list):
        return False
    return a.dtype == b.dtype and a.shape[1:] == b.shape[1:]


def concat(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    if all(are_alike(parts[0], part) for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(map(cells, parts)))


def stacked(column: Column) -> Column:
    """One array if every cell is an array of the same dtype and shape; otherwise the column as it is."""
    if not isinstance(column, list) or not column or not isinstance(first := column[0], np.ndarray):
        return column
    shape, dtype = first.shape, first.dtype
    if not all(isinstance(c, np.ndarray) and c.shape == shape and c.dtype == dtype for c in column):
        return column
    array = np.empty((len(column), *shape), dtype)
    for row, value in enumerate(column):
        array[row, ...] = value
    return array


def copied(column: Column) -> Column:
    """A column that shares no memory with this one."""
    if isinstance(column, list):
        return [value if isinstance(value, Failure) else value.copy() for value in column]
    return column.copy()


def nbytes(column: Column) -> int:
    if isinstance(column, list):
        return sum(_CELL_OVERHEAD + (0 if isinstance(c, Failure) else _value_bytes(c)) for c in column)
    return _value_bytes(column)


_CELL_OVERHEAD = 112


def _value_bytes(value: Value) -> int:
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return value.size * 56 + sum(map(len, value.flat))
    return value.nbytes
