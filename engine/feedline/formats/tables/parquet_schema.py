"""The columns of a Parquet file, with what Feedline's and Hugging Face's writers noted about them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from feedline.data import TensorSpec
from feedline.formats.records.stored import NOTE_KEY, described_columns
from feedline.formats.tables.arrow_columns import BYTES, Leaf, leaves

_IMAGE_NAMES = ("image", "img", "jpg", "jpeg", "png", "photo")


def columns_of(schema: pa.Schema) -> Iterator[tuple[str, Leaf, TensorSpec]]:
    """Each column's name, its place in the file and its spec."""
    features = _member(_parsed(schema.metadata, b"huggingface"), "info", "features")
    for field in schema:
        found = list(leaves(field.type, (field.name,)))
        for leaf in found:
            keys = leaf.keys
            # Hugging Face keeps a file as {bytes, path}, where the path is only the name that it once had.
            siblings = {other.keys[-1]: other for other in found if other.keys[:-1] == keys[:-1]}
            is_file = len(keys) > 1 and siblings.keys() == {"bytes", "path"} and siblings["bytes"].is_binary
            if is_file and keys[-1] == "path":
                continue
            keys = keys[:-1] if is_file else keys
            feature = _member(features, *keys)
            spec = TensorSpec(leaf.dtype, (*leaf.dims, -1) if leaf.is_binary else leaf.dims)
            if leaf.is_binary and not leaf.dims:
                kind = _member(feature, "_type")
                named = keys[-1].lower().startswith(_IMAGE_NAMES)
                if kind == "Image" or (kind is None and (named or (is_file and keys[-1] != "audio"))):
                    spec = spec.replace(role="encoded_image")
            elif spec.dtype is not None and spec.dtype.kind in "iu":
                names = _names(_member(feature, "names") or _member(feature, "feature", "names"))
                spec = spec.replace(role="label", class_names=names) if names else spec
            if isinstance(field.type, pa.FixedShapeTensorType):
                order = field.type.permutation or []
                spec = spec.replace(shape=tuple(field.type.shape)) if order == sorted(order) else spec
            yield ".".join(keys), leaf, _noted(leaf, spec, _parsed(field.metadata, b"feedline"))


def noted_columns(schema: pa.Schema) -> set[str]:
    """The columns that Feedline's writer described."""
    return {field.name for field in schema if isinstance(_parsed(field.metadata, b"feedline"), dict)}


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
