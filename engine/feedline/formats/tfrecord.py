"""TFRecord framing: a length, its checksum, the data and its checksum, perhaps under GZIP or ZLIB."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np
from google_crc32c import value as crc32c

from feedline import limits
from feedline.data import Array
from feedline.errors import DataError

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_FRAME_BYTES = _HEADER.size + _CHECKSUM_BYTES
_FIRST_BLOCK, _LARGEST_BLOCK = 2**14, 2**20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_Checksum = TypeVar("_Checksum", int, Array)


class Run(NamedTuple):
    """Whole records that follow each other."""

    records: list[bytes]
    offsets: Array
    """Where each one's header lies in the uncompressed file."""
    checksums: Array


def damaged(records: Sequence[bytes], checksums: Array) -> set[int]:
    """The positions of the records that do not match their checksums."""
    found = np.fromiter(map(crc32c, records), np.uint32, len(records))
    return set(np.flatnonzero(_masked(found) != checksums).tolist())


def place(path: Path, offset: int) -> str:
    return f"{path}, offset {offset}"


def framed(record: bytes) -> bytes:
    """A record as it stands in a file."""
    length = len(record).to_bytes(8, "little")
    checksum = _masked(crc32c(record)).to_bytes(_CHECKSUM_BYTES, "little")
    return b"".join([_HEADER.pack(len(record), _masked(crc32c(length))), record, checksum])


def starts_with_record(head: bytes) -> bool:
    """Whether these bytes begin with a length and its checksum."""
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == _masked(crc32c(head[:8]))


def read_runs(path: Path) -> Generator[Run, None, None]:
    """All records, in runs that start short. Damaged framing is raised after the records before it."""
    offset, pending, held, needed = 0, [], 0, _HEADER.size
    with path.open("rb") as file:
        try:
            for block in _blocks(file):
                pending.append(block)
                held += len(block)
                if held < needed:
                    continue
                data = b"".join(pending)
                starts, ends = _whole_records(data)
                used = int(ends[-1]) + _CHECKSUM_BYTES if len(ends) else 0
                if used:
                    records = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
                    yield Run(records, offset + starts - _HEADER.size, _words(data)[ends])
                offset, pending, held = offset + used, [data[used:]], held - used
                needed = _bytes_needed(pending[0], path, offset)
        except zlib.error as error:
            reason = f"the compressed data is damaged or cut off ({error}). Copy or write the file again."
            raise DataError(reason, place=place(path, offset)) from None
    if held:
        reason = "the file is cut off in the middle of this record. Copy or write it again."
        raise DataError(reason, place=place(path, offset))


def _masked(checksum: _Checksum) -> _Checksum:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _words(data: bytes) -> Array:
    """The uint32 that starts at each byte."""
    return np.ndarray((len(data) - 3,), "<u4", data, strides=(1,))


def _whole_records(data: bytes) -> tuple[Array, Array]:
    """Where the records start and end, up to the first that is incomplete or has a bad header."""
    bounds, position, length_at = [0], 0, struct.Struct("<Q").unpack_from
    with suppress(struct.error, OverflowError):  # the walk ends by running off the data
        while True:
            position += length_at(data, position)[0] + _FRAME_BYTES
            bounds.append(position)
    whole = np.array(bounds[:-1] if position > len(data) else bounds)
    headers = whole[:-1]
    lengths = np.frombuffer(data, np.uint8)[np.arange(8)[:, None] + headers]
    found = np.bitwise_xor.reduce(np.take_along_axis(_length_table(), lengths, 1)) ^ crc32c(bytes(8))
    bad = np.flatnonzero(_masked(found) != _words(data)[headers + 8])
    count = bad[0] if len(bad) else len(headers)
    return headers[:count] + _HEADER.size, whole[1 : count + 1] - _CHECKSUM_BYTES


@cache
def _length_table() -> Array:
    """A CRC is linear: this is what each value of each of a length's bytes changes in it."""
    checksums = [[crc32c((byte << 8 * at).to_bytes(8, "little")) for byte in range(256)] for at in range(8)]
    table: Array = np.array(checksums, np.uint32) ^ crc32c(bytes(8))
    return table


def _bytes_needed(head: bytes, path: Path, offset: int) -> int:
    """The size of the record that begins with `head`, or of its header if that is not yet whole."""
    if len(head) < _HEADER.size:
        return _HEADER.size
    length: int = _HEADER.unpack_from(head)[0]
    if not starts_with_record(head):
        reason = "a record's length does not match its checksum, so nothing after it can be found. "
        reason += "Copy or write the file again."
        if offset == 0:
            reason = "it does not start like a TFRecord file, plain, GZIP or ZLIB. Check the path."
    elif length > limits.MAX_RECORD_BYTES:
        reason = f"this record has {length:,} bytes, and the limit is {limits.MAX_RECORD_BYTES:,}. Split it."
    else:
        return length + _FRAME_BYTES
    raise DataError(reason, place=place(path, offset))


def _block_sizes() -> Iterator[int]:
    size = _FIRST_BLOCK
    while True:
        yield size
        size = min(size * 4, _LARGEST_BLOCK)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    sizes = _block_sizes()
    block = file.read(next(sizes))
    # A plain file's first length can look like either signature, so its checksum has the last word.
    if _has_compression_signature(block) and not starts_with_record(block):
        yield from _inflated(block, file)
        return
    while block:
        yield block
        block = file.read(next(sizes))


def _has_compression_signature(head: bytes) -> bool:
    signature = int.from_bytes(head[:2], "big")
    return signature == 0x1F8B or (signature & 0x8F00 == 0x0800 and signature % 31 == 0)


def _inflated(packed: bytes, file: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    for size in _block_sizes():
        packed = packed or file.read(_LARGEST_BLOCK // 4)
        if inflater.eof:
            if not packed:
                return
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)  # files joined with `cat`
        block = inflater.decompress(packed, size)
        if not (block or packed or inflater.eof):
            raise zlib.error("it ends early")
        packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield block
