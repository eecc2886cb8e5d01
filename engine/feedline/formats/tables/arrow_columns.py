"""Arrow arrays as columns: structs are taken apart, and lists become dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from feedline.data import TEXT, Array, Column, Failure, TensorList
from feedline.errors import DataError
from feedline.formats.tables.cells import CellType
from feedline.formats.tables.json_text import json_texts, plain_values

BYTES: np.dtype[Any] = np.dtype(np.uint8)


@dataclass(frozen=True)
class Leaf:
    """One column inside a nested type: the keys that lead to it, and the lists around it (-1: any length)."""

    keys: tuple[str, ...]
    dims: tuple[int, ...]
    type: pa.DataType
    is_whole: bool = False
    """Whatever lies under the keys is one cell of JSON text."""

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def whole(self) -> Leaf:
        return Leaf(self.keys, (), pa.string(), True)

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


def leaves(
    kind: pa.DataType, keys: tuple[str, ...] = (), dims: tuple[int, ...] = (), whole: Container[str] = ()
) -> Iterator[Leaf]:
    """The names in `whole` are not taken apart."""
    if keys and ".".join(keys) in whole:
        yield Leaf(keys, dims, kind).whole()
    elif isinstance(kind, pa.BaseExtensionType):
        yield from leaves(kind.storage_type, keys, dims, whole)
    elif pa.types.is_dictionary(kind):
        yield from leaves(kind.value_type, keys, dims, whole)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaves(field.type, (*keys, field.name), dims, whole)
    elif _is_list(kind):
        yield from leaves(kind.field(0).type, keys, (*dims, getattr(kind, "list_size", -1)), whole)
    else:
        yield Leaf(keys, dims, kind)


def innermost(array: pa.Array, leaf: Leaf) -> pa.Array:
    """A leaf's values end to end. `array` is the field that its first key names, here and below."""
    return _unnest(array, leaf)[0]


def form_of(array: pa.Array, leaf: Leaf) -> Literal["array", "ragged", "nested"]:
    """Whether each row's lists make an array, a list of arrays, or not even that."""
    levels = _unnest(array, leaf)[1]
    for outer in (1, 0):
        bounds = levels[outer] if outer < len(levels) else np.zeros(1, int)
        for offsets in levels[outer + 1 :]:
            owners = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            if ((np.diff(offsets, 2) != 0) & (np.diff(owners) == 0)).any():
                return "nested" if outer else "ragged"
            bounds = offsets[bounds]
    return "array"


def to_column(
    array: pa.Array,
    leaf: Leaf,
    cells: CellType,
    place: Callable[[int], str],
    shape: tuple[int, ...],
    ragged: bool = False,
) -> Column:
    """A row with a bad value gets a Failure. Rows are made to fit `shape`."""
    if leaf.is_whole:
        return _whole(array, leaf, cells, place)
    values, levels, nulls = _unnest(array, leaf)
    bad: dict[int, str] = {}
    if leaf.is_binary and cells.dtype == BYTES:
        flat = np.frombuffer(values.buffers()[2] or b"", np.uint8)
    elif cells.dtype.kind == "S":
        flat, levels = values.to_numpy(zero_copy_only=False), levels[: len(leaf.dims)]
    else:
        flat, bad = cells.convert(values)
    advice = f"the column {cells.name!r} has no value here. With fill={{{cells.name!r}: []}} it is empty."
    if leaf.is_binary and leaf.keys[1:][-1:] == ("bytes",):
        advice = (
            f"the column {cells.name!r} holds no file here. If the table only names its files, read their "
            f"names with types={{'{cells.name}.path': 'str'}}; otherwise give it a fill."
        )
    for offsets, absent in reversed(list(zip(levels, nulls, strict=False))):
        rows = np.searchsorted(offsets, list(bad), side="right") - 1
        bad = dict(reversed(list(zip(rows.tolist(), bad.values(), strict=True))))
        if cells.fill is None:
            bad |= dict.fromkeys(absent, advice)
    filling = _list_filling(cells, shape) if levels and nulls[0] and cells.fill is not None else None
    filled = set() if filling is None else set(nulls[0])
    is_regular = not (bad or filled or ragged or cells.dtype.kind == "S")
    if is_regular and (whole := _as_one_array(flat, levels, len(array), shape)) is not None:
        return whole
    if is_regular and shape == (-1,) and len(levels) == 1:
        return [flat[start:stop].copy() for start, stop in pairwise(levels[0].tolist())]

    def finished(value: Array) -> Array:
        return np.array(value.tolist(), bytes).reshape(value.shape) if cells.dtype.kind == "S" else value

    def cell(row: int) -> Any:
        if row in filled and filling is not None:
            return TensorList(filling, cells.dtype, shape[1:]) if ragged else filling
        if not (ragged and shape):
            try:
                return finished(_row(flat, levels, row, shape))
            except ValueError:
                if not 1 < len(levels) == len(shape):
                    raise
        elements = (_row(flat, levels[1:], k, shape[1:]) for k in range(*levels[0][row : row + 2]))
        return TensorList(map(finished, elements), cells.dtype, shape[1:])

    column: list[Any] = []
    for row in range(len(array)):
        try:
            column.append(Failure(bad[row], place(row)) if row in bad else cell(row))
        except (ValueError, DataError):
            reason = (
                f"the lists in the column {cells.name!r} do not make arrays: their lengths differ"
                f"{f' from {shape}' if shape and -1 not in shape else ''}. "
                f"To keep them as they are, set types={{{cells.name!r}: 'json'}}."
            )
            column.append(Failure(reason, place(row)))
    return column


def text_column(
    texts: pa.Array, faults: dict[int, str], cells: CellType, place: Callable[[int], str]
) -> Column:
    """The column of what `json_texts` gave, which needs no second look."""
    filled = replace(cells, is_json=False, fill=cells.filling).convert(texts)[0]
    return _with_failures(filled, faults, place)


def _whole(array: pa.Array, leaf: Leaf, cells: CellType, place: Callable[[int], str]) -> Column:
    stored = next(leaves(array.type), None)
    if stored and not stored.keys and not stored.dims and stored.dtype == TEXT:
        return _with_failures(*cells.convert(innermost(array, stored)), place)  # JSON text already
    return text_column(*json_texts(plain_values(array), leaf.keys[1:], cells.name), cells, place)


def _with_failures(values: Array, faults: dict[int, str], place: Callable[[int], str]) -> Column:
    if not faults:
        return values
    return [Failure(faults[r], place(r)) if r in faults else values[r, ...] for r in range(len(values))]


def _list_filling(cells: CellType, shape: tuple[int, ...]) -> Array | None:
    """What a null list becomes, or None if it is simply empty."""
    if (given := cells.list_filling) is not None:
        return given if given.size else None
    return (
        np.full(shape, cells.filling, object if cells.dtype == TEXT else cells.dtype)
        if -1 not in shape
        else None
    )


def _unnest(array: pa.Array, leaf: Leaf) -> tuple[pa.Array, list[Array], list[list[int]]]:
    """The innermost values and, for each level of lists, its offsets and which of its lists are null.

    The bytes of a binary value are one more level.
    """
    keys, levels, nulls = leaf.keys[1:], list[Array](), list[list[int]]()
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        elif pa.types.is_struct(array.type):
            found = array.type.get_all_field_indices(keys[0])
            array, keys = array.flatten()[found[0]] if found else pa.nulls(len(array)), keys[1:]
        elif pa.types.is_null(array.type) and len(levels) < len(leaf.dims):  # a shard with no value at all
            array = array.cast(pa.list_(pa.null()))
        elif _is_list(array.type):
            if pa.types.is_map(array.type):
                array = pa.ListArray.from_arrays(array.offsets, array.values)
            nulls.append(_null_rows(array))
            lengths = array.value_lengths().fill_null(0).to_numpy()
            levels.append(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))
            array = array.flatten()
        else:
            break
    if leaf.is_binary:
        nulls.append(_null_rows(array))
        if pa.types.is_fixed_size_binary(array.type):  # pyarrow 16 can crash in casting these
            array = pa.array(array.to_pylist(), pa.large_binary())
        array = array.cast(pa.large_binary())
        if array.null_count:  # the bytes under a null are arbitrary
            array = array.fill_null(b"")
        levels.append(np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset))
    return array, levels, nulls


def _as_one_array(flat: Array, levels: list[Array], rows: int, shape: tuple[int, ...]) -> Array | None:
    """Only for a column whose shape is fixed, so that its form does not depend on the rows at hand."""
    if not levels:
        return flat
    if -1 in shape:
        return None
    lengths = [np.unique(np.diff(offsets)).tolist() for offsets in levels]
    if lengths in ([[size] for size in shape], [[math.prod(shape)]]):
        return flat[levels[-1][0] : levels[-1][-1]].reshape(rows, *shape)
    return None


def _row(flat: Array, levels: list[Array], row: int, shape: tuple[int, ...]) -> Array:
    start, stop, found = row, row + 1, []
    for depth, offsets in enumerate(levels):
        first, last = int(offsets[start]), int(offsets[stop])
        if stop == start:  # an empty list cannot show how long its items would be
            found.append(max(shape[depth], 0) if len(shape) == len(levels) else 0)
        else:
            found.append((last - first) // (stop - start))
            if stop - start > 1 and (np.diff(offsets[start : stop + 1]) != found[-1]).any():
                raise ValueError
        start, stop = first, last
    # A copy, since a view that waits in a shuffle buffer would keep the whole batch alive.
    value = flat[start:stop].reshape(found).copy()
    if len(shape) == len(found) and -1 in shape:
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
