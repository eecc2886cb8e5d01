"""The chunks of a PNG file."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from feedline.data import Array

_START = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_BITS_OFFSET = 24
_TELLING_ORIENTATION = (b"Raw profile type exif", b"XML:com.adobe.xmp", b"exif")


def is_png(data: Array) -> bool:
    return data[:8].tobytes() == _START


def bits(data: Array) -> int:
    return int(data[_BITS_OFFSET])


def _chunks(data: Array) -> Iterator[tuple[bytes, memoryview]]:
    """The type of each, and the whole of it with its length and checksum."""
    view, at = data.data, len(_START)
    while at + 8 <= len(view):
        length, kind = struct.unpack_from(">I4s", view, at)
        if kind == b"IEND":
            return
        yield kind, view[at : at + length + 12]
        at += length + 12


def size_if_upright(data: Array) -> tuple[int, int] | None:
    """Height and width, unless a chunk may turn the image. Pillow decodes the pixels to look for one."""
    if len(data) <= _BITS_OFFSET or data[12:16].tobytes() != b"IHDR":
        return None
    for kind, chunk in _chunks(data):
        if kind == b"eXIf" or (kind.endswith(b"Xt") and bytes(chunk[8:32]).startswith(_TELLING_ORIENTATION)):
            return None
    width, height = struct.unpack_from(">II", data.data, 16)
    return height, width


def essentials(data: Array) -> Array:
    """The file without comments, profiles and damaged extras, which browsers step over and Pillow refuses."""
    kept = [
        chunk
        for kind, chunk in _chunks(data)
        if (kind[:1].isupper() and kind.isalpha())
        or (kind in (b"tRNS", b"eXIf") and zlib.crc32(chunk[4:-4]).to_bytes(4, "big") == bytes(chunk[-4:]))
    ]
    return np.frombuffer(b"".join([_START, *kept, _END]), np.uint8)
