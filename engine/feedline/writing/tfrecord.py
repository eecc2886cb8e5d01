"""Rows as `tf.train.Example` records."""

from __future__ import annotations

import gzip
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import islice

import numpy as np

from feedline import limits
from feedline.data import Array, Schema
from feedline.errors import DataError
from feedline.formats.records import example
from feedline.formats.records.stored import NOTE_KEY, Stored, describe_columns
from feedline.formats.records.tfrecord import framed
from feedline.writing.rows import FlatRow, Output, byte_strings, shape_field

_NOTED_RECORDS = 2
"""How many records of a file describe its columns, so that one damaged record changes no other row."""


def write(output: Output) -> None:
    columns = {name: _stored(output.schema, name) for name in output.schema}
    note = describe_columns(columns).encode()
    for part in output.parts:
        compressed = part.target.suffix.lower() == ".gz"
        with (
            output.stage(part.target).open("wb") as file,
            gzip.GzipFile("", "wb", 6, file, mtime=0) if compressed else nullcontext(file) as stream,
        ):
            for number, row in enumerate(islice(output.rows, part.count)):
                record = _record(columns, row, note if number < _NOTED_RECORDS else None)
                if len(record) > limits.MAX_RECORD_BYTES:
                    reason = f"it takes {len(record):,} bytes, and the limit is {limits.MAX_RECORD_BYTES:,}."
                    raise DataError(reason, place=f"{part.target}, record {number}")
                stream.write(framed(record))


def _stored(schema: Schema, name: str) -> Stored:
    exact_field = f"{NOTE_KEY}/{name}" if schema[name].dtype == np.float64 else None
    return Stored(schema[name], shape_field(schema, name), exact_field)


def _record(columns: Mapping[str, Stored], row: FlatRow, note: bytes | None) -> bytes:
    features: dict[str, Array | list[bytes]] = {}
    private: dict[str, Array | list[bytes]] = {NOTE_KEY: [note]} if note else {}
    for name, (items, dimensions) in row.items():
        column = columns[name]
        features[name] = _values(items, is_scalar=not dimensions)
        if column.shape_field:
            features[column.shape_field] = np.array(dimensions, np.int64)
        if column.exact_field:
            private[column.exact_field] = [items.astype("<f8").tobytes()]
    return example.encode(features, private)


def _values(items: Array, is_scalar: bool) -> Array | list[bytes]:
    if items.dtype.kind in "OS":
        return byte_strings(items)
    if items.dtype == np.uint8 and not is_scalar:
        return [items.tobytes()]
    with np.errstate(over="ignore"):
        return items.astype(np.float32 if items.dtype.kind == "f" else np.int64)
