"""The columns of a Parquet file, with what Feedline's and Hugging Face's writers noted about them."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline.data import TEXT, TensorSpec
from feedline.data.spec import common_shape
from feedline.errors import DataError
from feedline.formats.records.stored import NOTE_KEY, described_columns
from feedline.formats.tables.arrow_columns import BYTES, Leaf, leaves

_IMAGE_NAMES = ("image", "img", "jpg", "jpeg", "png", "photo")


class FileColumn(NamedTuple):
    leaf: Leaf
    spec: TensorSpec
    is_noted: bool
    """Feedline's writer described it."""

    @property
    def is_null(self) -> bool:
        """The file has no value from which its writer could tell a type."""
        return bool(pa.types.is_null(self.leaf.type))


def columns_of(
    schema: pa.Schema, whole: Container[str] = (), declared: Container[str] = ()
) -> Iterator[tuple[str, FileColumn]]:
    """The names in `whole` are not taken apart, and those in `declared` are not left out."""
    features = _member(_parsed(schema.metadata, b"huggingface"), "info", "features")
    for field in schema:
        found = list(leaves(field.type, (field.name,), (), whole))
        note = _parsed(field.metadata, b"feedline")
        for leaf in found:
            keys = leaf.keys
            if leaf.is_whole:
                yield leaf.name, FileColumn(leaf, TensorSpec(TEXT, ()), False)
                continue
            # Hugging Face keeps a file as {bytes, path}, where the path is only the name that it once had.
            siblings = {other.keys[-1]: other for other in found if other.keys[:-1] == keys[:-1]}
            is_file = len(keys) > 1 and siblings.keys() == {"bytes", "path"} and siblings["bytes"].is_binary
            if is_file and keys[-1] == "path" and leaf.name not in declared:
                continue
            keys = keys[:-1] if is_file and leaf.is_binary else keys
            feature = _member(features, *keys)
            spec = TensorSpec(leaf.dtype, (*leaf.dims, -1) if leaf.is_binary else leaf.dims)
            if leaf.is_binary and not leaf.dims:
                kind = _member(feature, "_type")
                named = keys[-1].lower().startswith(_IMAGE_NAMES)
                if kind == "Audio" or (kind is None and is_file and keys[-1] == "audio"):
                    spec = spec.replace(role="encoded_audio")
                elif kind == "Image" or (kind is None and (named or is_file)):
                    spec = spec.replace(role="encoded_image")
            elif spec.dtype is not None and spec.dtype.kind in "iu":
                names = _names(_member(feature, "names") or _member(feature, "feature", "names"))
                spec = spec.replace(role="label", class_names=names) if names else spec
            if isinstance(field.type, pa.FixedShapeTensorType):
                order = field.type.permutation or []
                spec = spec.replace(shape=tuple(field.type.shape)) if order == sorted(order) else spec
            yield ".".join(keys), FileColumn(leaf, _noted(leaf, spec, note), isinstance(note, dict))


def united(
    files: Sequence[tuple[str, dict[str, FileColumn]]], declared: Container[str]
) -> dict[str, FileColumn]:
    """The columns of all these files, each with a type that holds its values in every one."""
    typed: dict[str, tuple[str, FileColumn]] = {}
    for file, columns in files:
        for name, column in columns.items():
            if not column.is_null:
                first, before = typed.setdefault(name, (file, column))
                if (both := _both(before, column, name in declared)) is None:
                    raise DataError(_conflict(name, column, before, first), place=file)
                typed[name] = first, both
    found: dict[str, FileColumn] = {}
    for _, columns in files:
        for name, column in columns.items():
            if not column.is_null:
                found[name] = typed[name][1]
            elif others := {other: each for other, (_, each) in typed.items() if stands_for(column, each)}:
                found |= others
            elif name not in found or len(column.leaf.dims) > len(found[name].leaf.dims):
                found[name] = column
    return found


def check_fit(
    known: dict[str, FileColumn], first: str, own: dict[str, FileColumn], file: str, declared: Container[str]
) -> None:
    """Refuse a file whose values the columns of others cannot take. Numbers are checked as they are read."""
    for name, column in own.items():
        if (before := known.get(name)) and not column.is_null and not _both(before, column, name in declared):
            raise DataError(_conflict(name, column, before, first), place=file)


def stands_for(null: FileColumn, column: FileColumn) -> bool:
    """Whether a file's column without a type takes the place of this one."""
    keys = null.leaf.keys
    return (
        null.is_null
        and column.leaf.keys[: len(keys)] == keys
        and len(null.leaf.dims) <= len(column.leaf.dims)
    )


def _both(a: FileColumn, b: FileColumn, is_declared: bool) -> FileColumn | None:
    x, y = a.spec, b.spec
    if (
        a.leaf.keys != b.leaf.keys
        or len(a.leaf.dims) != len(b.leaf.dims)
        or a.leaf.is_binary != b.leaf.is_binary
    ):
        return None
    if x == y:
        return a
    assert x.dtype is not None and y.dtype is not None
    are_numbers = x.dtype.kind in "iuf" and y.dtype.kind in "iuf"
    shape = common_shape(x.shape, y.shape)
    if shape is None or not (x.dtype == y.dtype or are_numbers or is_declared):
        return None
    dtype = np.result_type(x.dtype, y.dtype) if are_numbers else x.dtype
    x, y = (
        replace(
            p, dtype=dtype, shape=shape, role=p.role or q.role, class_names=p.class_names or q.class_names
        )
        for p, q in ((x, y), (y, x))
    )
    return a._replace(spec=x) if x == y else None


def _conflict(name: str, here: FileColumn, there: FileColumn, other: str) -> str:
    a, b = str(here.spec), str(there.spec)
    if a == b:
        return f"the column {name!r} has other classes than in {other}. Read the files apart."
    advice = f"Give it one type, as in types={{{name!r}: 'str'}}, or read the files apart."
    is_alike = here.leaf.dims == there.leaf.dims and not (here.leaf.is_binary or there.leaf.is_binary)
    advice = advice if is_alike else "Read the files apart."
    return f"the column {name!r} is {a} here, but {b} in {other}. {advice}"


def _noted(leaf: Leaf, spec: TensorSpec, note: Any) -> TensorSpec:
    """The spec that Feedline's writer noted. A note that does not fit the file's own type is passed over."""
    if not isinstance(note, dict) or len(leaf.keys) > 1:
        return spec
    known = {key: value for key, value in note.items() if value is not None}
    if not (described := described_columns(json.dumps({NOTE_KEY: {leaf.name: known}}))):
        return spec
    noted = described[leaf.name].spec
    assert noted.dtype is not None and noted.shape is not None
    if leaf.is_binary:
        fits = noted.dtype == BYTES or noted.dtype.kind == "S"
    else:
        fits = noted.is_text == spec.is_text and noted.dtype.kind != "S"
    depth = len(leaf.dims) + (leaf.is_binary and noted.dtype == BYTES)
    is_flattened = depth == 1 and noted.shape.count(-1) < 2 and not noted.ragged
    return noted if fits and (is_flattened or len(noted.shape) == depth >= noted.ragged) else spec


def _parsed(metadata: dict[bytes, bytes] | None, key: bytes) -> Any:
    try:
        return json.loads((metadata or {}).get(key, b"null"))
    except (ValueError, RecursionError):
        return None


def _member(value: Any, *keys: str) -> Any:
    for key in keys:
        if isinstance(value, dict) and key not in value:
            value = value.get("feature") if key != "feature" else None  # a list of structs
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _names(value: Any) -> tuple[str, ...] | None:
    return tuple(value) if isinstance(value, list) and all(isinstance(n, str) for n in value) else None
