"""Rows as Parquet, with arrays as nested lists."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feedline.data import Array, TensorSpec
from feedline.formats.records.stored import describe_spec
from feedline.writing.rows import Cell, FlatRow, Output, byte_strings, is_byte_string

_GROUP_BYTES = 2**24
_CELL_OVERHEAD = 250


def write(output: Output) -> None:
    fields = [
        pa.field(name, _column(spec, []).type, metadata={"feedline": json.dumps(describe_spec(spec))})
        for name, spec in output.schema.items()
    ]
    schema = pa.schema(fields)
    # Dictionaries and bounds are of no use for files and arrays, and would hold copies of them.
    scalars = [name for name, spec in output.schema.items() if not spec.shape]
    options = {"use_dictionary": scalars, "write_statistics": scalars, "write_batch_size": 64}
    for part in output.parts:
        with (
            output.stage(part.target).open("wb") as file,
            pq.ParquetWriter(file, schema, **options) as writer,
        ):
            for group in _groups(islice(output.rows, part.count)):
                columns = [
                    _column(spec, [row[name] for row in group]) for name, spec in output.schema.items()
                ]
                writer.write_table(pa.table(columns, schema=schema))


def _groups(rows: Iterable[FlatRow]) -> Iterator[list[FlatRow]]:
    group, size = [], 0
    for row in rows:
        # A cell may be a view that keeps a whole chunk alive, or that a generator writes to again.
        group.append({name: (items.copy(), dimensions) for name, (items, dimensions) in row.items()})
        for items, _ in row.values():
            size += _CELL_OVERHEAD + items.nbytes + (sum(map(len, items)) if items.dtype.kind == "O" else 0)
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _column(spec: TensorSpec, cells: Sequence[Cell]) -> Any:
    assert spec.dtype is not None
    if is_byte_string(spec):
        return pa.array([items.tobytes() for items, _ in cells], pa.binary())
    if spec.dtype.kind in "US":
        strings = [string for items, _ in cells for string in byte_strings(items)]
        column = pa.array(strings, pa.string() if spec.is_text else pa.binary())
    else:
        column = pa.array(np.concatenate([np.empty(0, spec.dtype), *(items for items, _ in cells)]))
    for lengths in reversed(_list_lengths(spec, [dimensions for _, dimensions in cells])):
        column = pa.ListArray.from_arrays(
            pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int32()), column
        )
    return column


def _list_lengths(spec: TensorSpec, dimensions: Sequence[list[int]]) -> list[Array]:
    """For each depth of nesting, from the outside in, the length of every list."""
    rank = len(spec.shape or ()) - spec.ragged
    levels, count = [], len(dimensions)
    if spec.ragged:
        levels.append(np.array([sizes[0] for sizes in dimensions], np.int64))
        count = int(levels[0].sum())
    shapes = np.array([n for sizes in dimensions for n in sizes[spec.ragged :]], np.int64).reshape(
        count, rank
    )
    return levels + [shapes[:, axis].repeat(shapes[:, :axis].prod(axis=1)) for axis in range(rank)]
