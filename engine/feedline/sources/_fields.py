"""What the sources of records share: choosing columns and telling their roles."""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from feedline.data import Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import encoded_spec
from feedline.formats.records.stored import Stored

BYTE_STRING = TensorSpec(np.dtype(np.uint8), (-1,))
_MASK_NAME = re.compile(r"(?<![a-z])(mask|seg|segm|segmentation|annotation|label)s?(?![a-z])", re.I)
_SOUND = re.compile(rb"(RIFF|RF64)....WAVE|FORM....AIF[FC]|fLaC[\0\x80]|OggS\0|ID3[\2-\4]\0", re.DOTALL)
_IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")


def chosen(columns: Mapping[str, Stored], names: Sequence[str]) -> dict[str, Stored]:
    """The named columns in that order, or all for no names."""
    schema_of(columns).require(names)
    if len(set(names)) < len(names):
        raise PlanError("columns names a column twice. List each one once.")
    return {name: columns[name] for name in names or columns}


def schema_of(columns: Mapping[str, Stored]) -> Schema:
    return Schema((name, column.spec) for name, column in columns.items())


def with_evident_role(name: str, spec: TensorSpec, first_bytes: bytes = b"") -> TensorSpec:
    """`first_bytes` is the first row's value, if the column holds byte strings."""
    if spec == BYTE_STRING and _is_image(first_bytes):
        return spec.replace(role="mask" if is_mask(name, first_bytes) else "encoded_image")
    if spec == BYTE_STRING and _SOUND.match(first_bytes):
        return encoded_spec(first_bytes)
    if spec.role or spec.shape != () or spec.dtype is None:
        return spec
    if spec.dtype.kind in "iu" and name.lower().rpartition("/")[2] in ("label", "labels"):
        return spec.replace(role="label")
    return spec.replace(role="text") if spec.is_text else spec


def is_mask(name: str, file: bytes) -> bool:
    """Whether a column is named as masks are, and its first image has one number for each pixel."""
    if not _MASK_NAME.search(name):
        return False
    from PIL import Image

    with suppress(Exception), Image.open(io.BytesIO(file)) as image:  # Decode reports a bad file
        return image.mode in ("P", "L", "1", "I", "I;16")
    return False


def locate_in(files: Sequence[object], first_rows: Sequence[int], index: int, noun: str) -> str:
    """Where a row lies, given the index of each file's first row."""
    number = bisect_right(first_rows, index) - 1
    return f"{files[number]}, {noun} {index - first_rows[number]}"


def as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise DataError("holds bytes that are not UTF-8 text.") from None


def _is_image(data: bytes) -> bool:
    is_bitmap = data[:2] == b"BM" and int.from_bytes(data[2:6], "little") == len(data)
    return data.startswith(_IMAGE_SIGNATURES) or (data[:4], data[8:12]) == (b"RIFF", b"WEBP") or is_bitmap
