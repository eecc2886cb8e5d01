"""The columns of a Parquet file, with what Feedline's and Hugging Face's writers noted about them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from feedline.data import TEXT, Role, TensorSpec
from feedline.formats.arrow_columns import BYTES, Leaf, leaves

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
            if isinstance(field.type, pa.FixedShapeTensorType) and not field.type.permutation:
                spec = spec.replace(shape=tuple(field.type.shape))
            yield ".".join(keys), leaf, _noted(spec, _parsed(field.metadata, b"feedline"))


def _noted(spec: TensorSpec, note: Any) -> TensorSpec:
    """What does not make sense in a note is passed over: the file's own types still hold."""
    shape, role = _member(note, "shape"), _member(note, "role")
    if isinstance(shape, list) and all(type(size) is int and -1 <= size < 2**31 for size in shape):
        stored = spec.shape or ()
        if len(shape) == len(stored) or (len(stored) == 1 and shape.count(-1) < 2):
            spec = spec.replace(shape=tuple(shape))
    if isinstance(name := _member(note, "dtype"), str) and spec.dtype not in (TEXT, BYTES):
        with suppress(TypeError, ValueError, SyntaxError):
            spec = spec.replace(dtype=np.dtype(name)) if np.dtype(name).kind in "biuf" else spec
    if role in get_args(Role):
        spec = spec.replace(role=role)
    return spec.replace(class_names=_names(_member(note, "class_names")) or spec.class_names)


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
