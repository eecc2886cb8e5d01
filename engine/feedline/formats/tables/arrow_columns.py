"""Arrow arrays as columns: structs are taken apart, and lists become dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.data import TEXT, Array, Column, Failure, TensorList
from feedline.errors import DataError
from feedline.formats.tables.cells import CellType

BYTES: np.dtype[Any] = np.dtype(np.uint8)


@dataclass(frozen=True)
class Leaf:
    """One column inside a nested type: the keys that lead to it, and the lists around it (-1: any length)."""

    keys: tuple[str, ...]
    dims: tuple[int, ...]
    type: pa.DataType

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    @property
    def is_binary(self) -> bool:
        kinds = pa.types
        return (
            bool(
                kinds.is_binary(self.type)
                or kinds.is_large_binary(self.type)
                or kinds.is_fixed_size_binary(self.type)
            )
            or self.type == pa.binary_view()
        )

    @property
    def dtype(self) -> np.dtype[Any]:
        """Dates and whatever else is not a number become text."""
        if self.is_binary:
            return BYTES
        if pa.types.is_boolean(self.type):
            return np.dtype(bool)
        if pa.types.is_decimal(self.type):
            return np.dtype(np.float64)
        if pa.types.is_integer(self.type) or pa.types.is_floating(self.type):
            # Older pyarrows need pandas for to_pandas_dtype.
            name = str(self.type) if pa.types.is_integer(self.type) else f"float{self.type.bit_width}"
            return np.dtype(name)
        return TEXT


def leaves(kind: pa.DataType, keys: tuple[str, ...] = (), dims: tuple[int, ...] = ()) -> Iterator[Leaf]:
    if isinstance(kind, pa.BaseExtensionType):
        yield from leaves(kind.storage_type, keys, dims)
    elif pa.types.is_dictionary(kind):
        yield from leaves(kind.value_type, keys, dims)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaves(field.type, (*keys, field.name), dims)
    elif _is_list(kind):
        yield from leaves(kind.field(0).type, keys, (*dims, getattr(kind, "list_size", -1)))
    else:
        yield Leaf(keys, dims, kind)


def to_column(
    array: pa.Array,
    keys: tuple[str, ...],
    cells: CellType,
    place: Callable[[int], str],
    shape: tuple[int, ...] | None = None,
    ragged: bool = False,
) -> Column:
    """The leaf under `keys`. A row with a bad value gets a Failure. Rows are made to fit `shape`."""
    values, levels, null_rows = _unnest(array, keys)
    bad: dict[int, str] = {}
    if Leaf((), (), values.type).is_binary and cells.dtype == BYTES:
        values = values.cast(pa.large_binary())
        _, offsets, data = values.buffers()
        levels.append(np.frombuffer(offsets, np.int64)[values.offset :][: len(values) + 1])
        flat = np.frombuffer(data or b"", np.uint8)
        if len(levels) == 1:
            null_rows = _null_rows(values)
    elif cells.dtype.kind == "S":
        flat = values.fill_null(b"").to_numpy(zero_copy_only=False)
    else:
        flat, bad = cells.convert(values)
    for offsets in reversed(levels):
        rows = np.searchsorted(offsets, list(bad), side="right") - 1
        bad = dict(reversed(list(zip(rows.tolist(), bad.values(), strict=True))))
    if cells.fill is None:
        reason = f"the column {cells.name!r} has no value here. With fill={{{cells.name!r}: 0}} it is empty."
        bad |= dict.fromkeys(null_rows, reason)
    is_regular = not (bad or ragged or cells.dtype.kind == "S")
    if is_regular and (whole := _as_one_array(flat, levels, len(array), shape)) is not None:
        return whole

    def finished(value: Array) -> Array:
        return np.array(value.tolist(), bytes).reshape(value.shape) if cells.dtype.kind == "S" else value

    column: list[Any] = []
    for row in range(len(array)):
        try:
            if row in bad:
                column.append(Failure(bad[row], place(row)))
            elif ragged and shape:
                elements = (_row(flat, levels[1:], k, shape[1:]) for k in range(*levels[0][row : row + 2]))
                column.append(TensorList(map(finished, elements), cells.dtype, shape[1:]))
            else:
                column.append(finished(_row(flat, levels, row, shape)))
        except (ValueError, DataError):
            reason = (
                f"the lists in the column {cells.name!r} do not make one array: their lengths differ"
                f"{f' from {shape}' if shape and -1 not in shape else ''}. "
                "Leave the column out with project()."
            )
            column.append(Failure(reason, place(row)))
    return column


def _unnest(array: pa.Array, keys: tuple[str, ...]) -> tuple[pa.Array, list[Array], list[int]]:
    """The innermost values, the offsets of each level of lists, and the rows whose outermost list is null."""
    levels: list[Array] = []
    null_rows: list[int] = []
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        elif pa.types.is_struct(array.type):
            array, keys = array.flatten()[array.type.get_all_field_indices(keys[0])[0]], keys[1:]
        elif _is_list(array.type):
            if pa.types.is_map(array.type):
                array = pa.ListArray.from_arrays(array.offsets, array.values)
            null_rows = null_rows if levels else _null_rows(array)
            lengths = array.value_lengths().fill_null(0).to_numpy()
            levels.append(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))
            array = array.flatten()
        else:
            return array, levels, null_rows


def _as_one_array(flat: Array, levels: list[Array], rows: int, shape: tuple[int, ...] | None) -> Array | None:
    """Only for a column whose shape is fixed, so that its form does not depend on the rows at hand."""
    if not levels:
        return flat
    if shape is None or -1 in shape:
        return None
    lengths = [np.unique(np.diff(offsets)).tolist() for offsets in levels]
    if lengths in ([[size] for size in shape], [[math.prod(shape)]]):
        return flat[levels[-1][0] : levels[-1][-1]].reshape(rows, *shape)
    return None


def _row(flat: Array, levels: list[Array], row: int, shape: tuple[int, ...] | None) -> Array:
    start, stop, found = row, row + 1, []
    for depth, offsets in enumerate(levels):
        first, last = int(offsets[start]), int(offsets[stop])
        if stop == start:  # an empty list cannot show how long its items would be
            found.append(max(shape[depth], 0) if shape and len(shape) == len(levels) else 0)
        else:
            found.append((last - first) // (stop - start))
            if stop - start > 1 and (np.diff(offsets[start : stop + 1]) != found[-1]).any():
                raise ValueError
        start, stop = first, last
    # A copy, since a view that waits in a shuffle buffer would keep the whole batch alive.
    value = flat[start:stop].reshape(found).copy()
    if shape is None or (len(shape) == len(found) and -1 in shape):
        return value
    return value.reshape(shape)


def _null_rows(array: pa.Array) -> list[int]:
    if not array.null_count:
        return []
    return [int(row) for row in np.flatnonzero(array.is_null().to_numpy(zero_copy_only=False))]


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.MapType
    )
