"""The disk cache: format version 1.

After the magic line come frames, one per chunk: two little-endian uint64 lengths and a CRC-32, a JSON header,
and the bytes of the arrays that the header describes. An empty frame ends the file. It holds no pickle.
"""

from __future__ import annotations

import json
import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from feedline.data import Chunk, Failure, TensorList
from feedline.errors import DataError

MAGIC = b"feedline cache 1"
_FRAME = struct.Struct("<QQI12x")
_ALIGN = 16


def write_chunk(file: BinaryIO, chunk: Chunk | None) -> None:
    """None ends the file."""
    body = bytearray()

    def encode(value: Any) -> Any:
        if isinstance(value, list):
            return [encode(item) for item in value]
        if isinstance(value, Failure):
            return {"failure": [value.reason, value.place, value.node, value.origin]}
        if isinstance(value, TensorList):
            return {"elements": encode(list(value)), "dtype": str(value.dtype), "shape": value.element_shape}
        if value.dtype.hasobject:
            return {"text": value.ravel().tolist(), "shape": value.shape}
        body.extend(bytes(-len(body) % _ALIGN))
        described = {"offset": len(body), "dtype": value.dtype.str, "shape": value.shape}
        body.extend(value.tobytes())
        return described

    header = b""
    if chunk is not None:
        header = json.dumps(
            [encode(chunk.tags), {name: encode(c) for name, c in chunk.columns.items()}]
        ).encode()
    header += b" " * (-len(header) % _ALIGN)
    body.extend(bytes(-len(body) % _ALIGN))
    file.writelines([_FRAME.pack(len(header), len(body), zlib.crc32(body, zlib.crc32(header))), header, body])


def read_chunks(path: Path) -> Iterator[Chunk]:
    """The arrays are views of the mapped file, so holding them takes no memory."""
    try:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if data[: len(MAGIC)] != MAGIC:
            raise ValueError("it is of another format")
        offset = len(MAGIC)
        while True:
            header_size, body_size, checksum = _FRAME.unpack_from(data, offset)
            if not header_size:
                return
            start, offset = offset + _FRAME.size, offset + _FRAME.size + header_size + body_size
            if zlib.crc32(data[start:offset]) != checksum:
                raise ValueError("a checksum is wrong")
            tags, columns = json.loads(bytes(data[start : start + header_size]))
            body = data[start + header_size : offset]
            tags = _decode(tags, body)
            yield Chunk({name: _decode(column, body) for name, column in columns.items()}, tags, tags[:, :0])
    except (OSError, ValueError, struct.error) as error:
        raise DataError(f"the cache cannot be read: {error}", place=str(path)) from None


def _decode(described: Any, body: memoryview) -> Any:
    if isinstance(described, list):
        return [_decode(item, body) for item in described]
    if "failure" in described:
        return Failure(*described["failure"])
    shape = described["shape"]
    if "elements" in described:
        elements = _decode(described["elements"], body)
        return TensorList(
            elements, None if elements or described["dtype"] == "None" else described["dtype"], shape
        )
    if "text" in described:
        return np.array(described["text"], object).reshape(shape)
    return np.frombuffer(body, described["dtype"], math.prod(shape), described["offset"]).reshape(shape)
