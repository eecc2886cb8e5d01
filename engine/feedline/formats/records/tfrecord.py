"""TFRecord framing: a length, its checksum, the data and its checksum, perhaps compressed."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
from google_crc32c import value as crc32c

from feedline import limits
from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.records.packing import compression_of
from feedline.storage.compression import unpacked

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_FRAME_BYTES = _HEADER.size + _CHECKSUM_BYTES
_FIRST_BLOCK, _LARGEST_BLOCK = 2**14, 2**21
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MASK_DELTA = 0xA282EAD8
_RESET = 0x9BE09BAB
"""The four bytes whose CRC is 0."""
_FEW_RECORDS = 32


class Run(NamedTuple):
    """Whole records that lie in `data`."""

    data: Array
    starts: Array
    lengths: Array
    offsets: Array
    """Where each one's header lies in the uncompressed file."""
    damaged: Array
    """Whether each one fails its checksum."""
    is_packed: bool


def place(path: object, offset: int) -> str:
    return f"{path}, offset {offset}"


def framed(record: bytes) -> bytes:
    """A record as it stands in a file."""
    length = len(record).to_bytes(8, "little")
    checksum = _masked(crc32c(record)).to_bytes(_CHECKSUM_BYTES, "little")
    return b"".join([_HEADER.pack(len(record), _masked(crc32c(length))), record, checksum])


def starts_with_record(head: bytes) -> bool:
    """Whether these bytes begin with a length and its checksum."""
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == _masked(crc32c(head[:8]))


def read_runs(
    file: BinaryIO, path: str, stop: int | None = None, largest: int = _LARGEST_BLOCK
) -> Generator[Run, None, None]:
    """The records from where `file` stands. Damaged framing is raised after the records before it."""
    offset, pending, held, needed = file.tell(), [], 0, _HEADER.size
    sizes = _block_sizes(largest if offset else _FIRST_BLOCK, min(largest, _LARGEST_BLOCK))
    with ExitStack() as stack:
        head = b"" if offset else file.peek(_HEADER.size)[: _HEADER.size]  # type: ignore[attr-defined]
        # A plain file's first length can look like a signature, so its checksum has the last word.
        compression = None if starts_with_record(head) else _compression_of(head)
        if compression in ("gzip", "zlib"):
            blocks = _inflated(file, sizes)
        else:
            file = stack.enter_context(unpacked(file, compression, path)) if compression else file
            blocks = _blocks(file, sizes, 2**63 if stop is None or compression else stop - offset)
        try:
            for block in blocks:
                pending.append(block)
                held += len(block)
                if held < needed:
                    continue
                data = b"".join(pending)
                bounds, damaged = _checked_records(data)
                if used := int(bounds[-1]):
                    headers, lengths = bounds[:-1], np.diff(bounds) - _FRAME_BYTES
                    array = np.frombuffer(data, np.uint8)
                    yield Run(
                        array, headers + _HEADER.size, lengths, offset + headers, damaged, bool(compression)
                    )
                offset, pending, held = offset + used, [data[used:]], held - used
                needed = _bytes_needed(pending[0], path, offset)
        except zlib.error as error:
            reason = f"the compressed data is damaged or cut off ({error}). Copy or write the file again."
            raise DataError(reason, place=place(path, offset)) from None
    if held:
        reason = "the file is cut off in the middle of this record. Copy or write it again."
        raise DataError(reason, place=place(path, offset))


def _masked(checksum: int) -> int:
    return ((checksum >> 15 | checksum << 17) + _MASK_DELTA) & 0xFFFFFFFF


def _checked_records(data: bytes) -> tuple[Array, Array]:
    """The frames' bounds, up to the first that is incomplete or has a bad header, and which are damaged."""
    bounds, position, length_at = [0], 0, struct.Struct("<Q").unpack_from
    with suppress(struct.error, OverflowError):  # the walk ends by running off the data
        while True:
            position += length_at(data, position)[0] + _FRAME_BYTES
            bounds.append(position)
    if position > len(data):
        bounds.pop()
    if len(bounds) > _FEW_RECORDS and _all_intact(data, found := np.fromiter(bounds, np.int64, len(bounds))):
        return found, np.zeros(len(bounds) - 1, bool)
    damaged = []
    for start, end in pairwise(bounds):
        if not starts_with_record(data[start : start + _HEADER.size]):
            break
        end -= _CHECKSUM_BYTES
        checksum = int.from_bytes(data[end : end + _CHECKSUM_BYTES], "little")
        damaged.append(_masked(crc32c(data[start + _HEADER.size : end])) != checksum)
    return np.array(bounds[: len(damaged) + 1], np.int64), np.array(damaged, bool)


def _all_intact(data: bytes, bounds: Array) -> bool:
    """Test every length and record with one CRC.

    Bytes that are followed by their own CRC, XORed with `_RESET`, leave the CRC as it was at the start. So
    with all stored checksums put in that form the whole comes to 0, and any mismatch carries to the end.
    """
    copy = np.frombuffer(data, np.uint8, bounds[-1]).copy()
    words = np.ndarray((len(copy) - 3,), "V4", copy, strides=(1,))
    places = np.column_stack([bounds[:-1] + 8, bounds[1:] - _CHECKSUM_BYTES]).ravel()
    rotated = words[places].view("<u4") - np.uint32(_MASK_DELTA)
    words[places] = ((rotated >> 17 | rotated << 15) ^ np.uint32(_RESET)).astype("<u4").view("V4")
    return bool(crc32c(copy) == 0)


def _bytes_needed(head: bytes, path: str, offset: int) -> int:
    """The size of the record that begins with `head`, or of its header if that is not yet whole."""
    if len(head) < _HEADER.size:
        return _HEADER.size
    length: int = _HEADER.unpack_from(head)[0]
    if not starts_with_record(head):
        reason = "a record's length does not match its checksum, so nothing after it can be found. "
        reason += "Copy or write the file again."
        if offset == 0:
            reason = "it does not start like a TFRecord file, plain or compressed. Check the path."
    elif length > limits.MAX_RECORD_BYTES:
        reason = f"this record has {length:,} bytes, and the limit is {limits.MAX_RECORD_BYTES:,}. Split it."
    else:
        return length + _FRAME_BYTES
    raise DataError(reason, place=place(path, offset))


def _block_sizes(size: int, largest: int) -> Iterator[int]:
    while True:
        yield (size := min(size, largest))
        size *= 4


def _blocks(file: BinaryIO, sizes: Iterator[int], left: int) -> Iterator[bytes]:
    while left > 0 and (block := file.read(min(next(sizes), left))):
        left -= len(block)
        yield block


def _compression_of(head: bytes) -> str | None:
    signature = int.from_bytes(head[:2], "big")
    return "zlib" if signature & 0x8F00 == 0x0800 and signature % 31 == 0 else compression_of(head)


def _inflated(file: BinaryIO, sizes: Iterator[int]) -> Iterator[bytes]:
    packed, inflater = b"", zlib.decompressobj(_GZIP_OR_ZLIB)
    for size in sizes:
        packed = packed or file.read(max(size // 4, _FIRST_BLOCK))
        if inflater.eof:
            if not packed:
                return
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)  # files joined with `cat`
        block = inflater.decompress(packed, size)
        if not (block or packed or inflater.eof):
            raise zlib.error("it ends early")
        packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield block
