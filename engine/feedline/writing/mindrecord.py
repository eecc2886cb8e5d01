"""Rows as MindRecord shards, each with the SQLite index that MindSpore needs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgpack
import numpy as np

from feedline.data import Array, Schema, TensorSpec
from feedline.data.spec import common_shape
from feedline.errors import DataError
from feedline.formats.records import mindrecord as layout
from feedline.formats.records.mindrecord import Field
from feedline.formats.records.mindrecord_pages import Frames, Sizes, write_header, write_pages
from feedline.formats.records.stored import Stored, describe_columns
from feedline.roles import role_of
from feedline.writing.rows import FlatRow, Output, byte_strings, is_byte_string, shape_field

_USUAL_PAGE_BYTES = 2**25
_MOST_INDEXES = 16
_WIDER = {"float16": "float32", "uint32": "int64", "uint64": "int64"}


def write(output: Output) -> None:
    encoder = _Encoder(output.schema)
    names = [part.target.name for part in output.parts]
    listed_bytes = len(json.dumps([encoder.header_schema(), names]))
    sizes, rows = _choose_sizes(map(encoder.encode, output.rows), listed_bytes)
    written = []
    for number, part in enumerate(output.parts):
        path, index = output.stage(part.target), output.stage(layout.index_path(part.target))
        shard_rows = islice(rows, part.count)
        pages = write_pages(path, index, part.target.name, number, sizes, encoder.indexed, shard_rows)
        written.append((path, pages))
    # Only now is it known which shapes the rows have.
    shared = {
        "index_fields": [{"index_field": name, "schema_id": 0} for name in encoder.indexed],
        "schema": [encoder.header_schema()],
        "shard_addresses": names,
    }
    for number, (path, pages) in enumerate(written):
        write_header(path, sizes, {**shared, "page": pages, "shard_id": number})


def _choose_sizes(rows: Iterator[Frames], listed_bytes: int) -> tuple[Sizes, Iterator[Frames]]:
    """Look ahead, since MindSpore's usual sizes would make even one row a file of 48 MiB."""
    ahead, total, largest = [], 0, 0
    for row in rows:
        ahead.append(row)
        total += row.nbytes + 200  # what Python takes to hold it
        largest = max(largest, row.nbytes)
        if total > _USUAL_PAGE_BYTES:
            page, header = max(_USUAL_PAGE_BYTES, 4 * largest), 2**23
            break
    else:
        page, header = max(2**15, largest, total // 16), 2**15
    header += listed_bytes
    sizes = Sizes(_power_of_two(header, layout.MAX_HEADER_BYTES), _power_of_two(page, layout.MAX_PAGE_BYTES))
    return sizes, chain(ahead, rows)


def _power_of_two(at_least: int, at_most: int) -> int:
    return min(1 << (at_least - 1).bit_length(), at_most)


def _field(name: str, spec: TensorSpec) -> Field:
    assert spec.dtype is not None
    if spec.is_text:
        return Field("string")
    if is_byte_string(spec) or (spec.dtype.kind == "S" and spec.shape in ((), (1,))):
        return Field("bytes")
    if spec.dtype.kind == "S":
        raise DataError(f"the column {name!r} holds several byte strings a row. Write it before batching.")
    kind = _WIDER.get(spec.dtype.name, spec.dtype.name if spec.dtype.itemsize >= 4 else "int32")
    return Field(kind, spec.shape or None)


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self._columns = {name: Stored(spec, shape_field(schema, name)) for name, spec in schema.items()}
        self._fields = {name: _field(name, schema[name]) for name in sorted(schema)}
        self._seen_shapes: dict[str, tuple[int, ...] | None] = {}
        # An index field is an SQL column too, beside INC_0 and its like, whatever its case.
        plain = {
            name.lower(): name
            for name, field in self._fields.items()
            if field in (Field("int32"), Field("int64"))
            and re.fullmatch(r"(?!inc$)[a-z]\w*", name, re.I | re.A)
        }
        labels_first = sorted(plain.values(), key=lambda name: not role_of(schema[name]).is_label)
        self.indexed = labels_first[:_MOST_INDEXES]

    def encode(self, row: FlatRow) -> Frames:
        raw: dict[str, Any] = {}
        blobs = []
        for name, field in self._fields.items():
            (items, dimensions), column = row[name], self._columns[name]
            if items.dtype == np.uint64 and (items >> np.uint64(63)).any():
                raise DataError(
                    f"the column {name!r} holds a number past int64, the widest that MindRecord has."
                )
            if column.shape_field:
                raw[column.shape_field] = json.dumps(dimensions)
                self._seen_shapes[name] = common_shape(
                    self._seen_shapes.get(name, (*dimensions,)), (*dimensions,)
                )
            if field.is_blob:
                blobs.append(_blob(field, items))
            elif field.type == "string":
                raw[name] = json.dumps(items.tolist(), ensure_ascii=False) if dimensions else items[0]
            else:
                raw[name] = int(items[0]) if field.type.startswith("int") else float(items[0])
        scalars = msgpack.packb(dict(sorted(raw.items())) or {"id": 0})
        return Frames(scalars, layout.join_blob(blobs), [raw[name] for name in self.indexed])

    def header_schema(self) -> dict[str, Any]:
        fields: dict[str, dict[str, Any]] = {}
        for name, field in self._fields.items():
            fields[name] = {"type": field.type}
            if field.shape is not None:
                fields[name]["shape"] = self._declared_shape(name, field.shape)
            if helper := self._columns[name].shape_field:
                fields[helper] = {"type": "string"}
        blob_fields = [name for name, field in self._fields.items() if field.is_blob]
        return {"blob_fields": blob_fields, "desc": describe_columns(self._columns), "schema": fields}

    def _declared_shape(self, name: str, shape: tuple[int, ...]) -> list[int]:
        """MindRecord allows one dimension to vary. With more, MindSpore gets a flat vector."""
        shape = self._seen_shapes.get(name) or shape
        flat = self._columns[name].spec.ragged or shape.count(-1) > 1 or 0 in shape
        return [-1] if flat else list(shape)


def _blob(field: Field, items: Array) -> bytes:
    if field.type == "bytes":
        return byte_strings(items)[0] if items.dtype.kind == "S" else items.tobytes()
    return layout.pack_integers(items) if field.type.startswith("int") else items.astype(field.type).tobytes()
