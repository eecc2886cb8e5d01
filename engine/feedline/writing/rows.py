"""Rows in the form that every writer takes: checked against one schema, with each value flattened."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import msgpack
import numpy as np

from feedline.data import Array, Schema, TensorList, TensorSpec, Value
from feedline.data import columns as col
from feedline.data.spec import plain_dtype
from feedline.errors import DataError
from feedline.formats.records import stored
from feedline.roles import role_of
from feedline.storage import Location

Cell: TypeAlias = tuple[Array, list[int]]
"""A value's items and dimensions, as `stored.flatten` gives them."""
FlatRow: TypeAlias = dict[str, Cell]
_MOST_ROWS_HELD = 64


@dataclass(frozen=True)
class Part:
    """A shard. With no `count` it takes all the rows that are left."""

    target: Location
    count: int | None


@dataclass(frozen=True)
class Output:
    """A writer's job. `stage` gives the temporary file that will replace a target once all is written."""

    schema: Schema
    rows: Iterator[FlatRow]
    parts: Sequence[Part]
    stage: Callable[[Location], Path]


def flat_rows(
    schema: Schema, rows: Iterable[Mapping[str, Any]], on_row: Callable[[], None]
) -> tuple[Schema, Iterator[FlatRow]]:
    """The schema with every dtype and rank known, and the rows."""
    rest = iter(rows)
    first = list(islice(rest, 1))
    if first:
        models = {name: col.to_value(value) for name, value in first[0].items()}
        while any(map(_is_untyped, models.values())) and len(first) < _MOST_ROWS_HELD:
            if (row := next(rest, None)) is None:
                break
            first.append(row)
            models = {n: col.to_value(row.get(n, v)) if _is_untyped(v) else v for n, v in models.items()}
        schema = Schema((n, _settled(schema.get(n, TensorSpec()), v)) for n, v in models.items())
    else:
        schema = Schema((n, _settled(spec, np.zeros(0, np.float32))) for n, spec in schema.items())
    for name, spec in schema.items():
        if spec.dtype is None or spec.dtype.name not in stored.DTYPE_NAMES:
            raise DataError(f"the column {name!r} holds {spec.dtype}. Convert it to numbers or text first.")

    def flattened() -> Iterator[FlatRow]:
        for number, row in enumerate(chain(first, rest)):
            if row.keys() != schema.keys():
                raise DataError(f"it has the columns {list(row)}, not {list(schema)}.", place=f"row {number}")
            yield {name: _cell(name, spec, col.to_value(row[name]), number) for name, spec in schema.items()}
            on_row()

    return schema, flattened()


def shape_field(schema: Schema, name: str) -> str | None:
    """The name for a further field with each row's dimensions, if the number of items cannot tell them."""
    spec = schema[name]
    shape = spec.shape or ()
    if not spec.ragged and shape.count(-1) + (0 in shape) <= 1:
        return None
    field = f"{name}_shape"
    while field in schema:
        field += "_"
    return field


def is_byte_string(spec: TensorSpec) -> bool:
    """Whether a column is the contents of a file, rather than a vector of small numbers."""
    return (
        spec.dtype == np.uint8
        and spec.shape == (-1,)
        and (spec.role is None or role_of(spec).is_file)
        and not spec.ragged
    )


def byte_strings(items: Array) -> list[bytes]:
    """The items of a text or S array. A lone S item keeps the zeros at its end, which NumPy would drop."""
    if items.dtype.kind == "S":
        return [items.tobytes()] if len(items) == 1 and items.tobytes() != b"\0" else items.tolist()
    return [item.encode() for item in items.tolist()]


def spooled(schema: Schema, rows: Iterator[FlatRow], file: IO[bytes]) -> Iterator[FlatRow]:
    """Take all the rows now, and give them again from `file`."""
    for row in rows:
        cells = [
            (a.dtype.str, a.tolist() if a.dtype.kind == "O" else a.tobytes(), d) for a, d in row.values()
        ]
        file.write(msgpack.packb(cells))
    file.seek(0)
    return (
        {
            name: (
                np.array(data, object) if isinstance(data, list) else np.frombuffer(data, dtype),
                dimensions,
            )
            for name, (dtype, data, dimensions) in zip(schema, cells, strict=True)
        }
        for cells in msgpack.Unpacker(file, max_buffer_size=0)
    )


def _is_untyped(value: Value) -> bool:
    """NumPy makes float64 of an empty list."""
    return value.dtype == np.float64 and not value.nbytes


def _settled(spec: TensorSpec, first: Value) -> TensorSpec:
    seen = col.spec_of(first)
    if spec.shape is None:
        shape = (-1,) * len(seen.shape or ())
        spec = spec.replace(shape=shape, ragged=seen.ragged, batch_dims=min(spec.batch_dims, len(shape)))
    return spec.replace(dtype=(seen.dtype if spec.dtype is None else spec.dtype).newbyteorder("="))  # type: ignore[union-attr]


def _cell(name: str, spec: TensorSpec, value: Value, number: int) -> Cell:
    items, dimensions = stored.flatten(value)
    if not items.dtype.isnative:
        items = items.astype(items.dtype.newbyteorder("="))
    shape = spec.shape or ()
    if isinstance(value, TensorList):
        fits = spec.ragged and all(_fits(element.shape, shape[1:]) for element in value)
    else:
        fits = not spec.ragged and _fits(value.shape, shape)
    if not len(items):
        items = np.empty(0, object if spec.is_text else spec.dtype)  # an empty Python list has no dtype
    if not fits or plain_dtype(items.dtype) != spec.dtype:
        reason = f"the column {name!r} holds {col.spec_of(value)} here, but the file takes {spec}. "
        raise DataError(reason + "Give every row the same dtype and rank.", place=f"row {number}")
    if spec.is_text:
        items = items.astype(object, copy=False)
        try:
            "".join(items.tolist()).encode()
        except UnicodeEncodeError:
            reason = f"the column {name!r} holds text that is not valid Unicode. Clean it first."
            raise DataError(reason, place=f"row {number}") from None
    return items, dimensions


def _fits(shape: tuple[int, ...], known: tuple[int, ...]) -> bool:
    return shape == known or (
        len(shape) == len(known) and all(k in (-1, n) for n, k in zip(shape, known, strict=True))
    )
