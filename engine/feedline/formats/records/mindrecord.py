"""The layout of a MindRecord shard: a JSON header, then pages of frames, each a length and its bytes."""

from __future__ import annotations

import json
from array import array
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeVar

import numpy as np

from feedline import limits
from feedline.data import Array
from feedline.errors import DataError
from feedline.storage import Location

VERSION = "3.0"
_UNPACKED_VERSION = "2.0"
"""It differs only in that it holds arrays of integers as they are."""
LENGTH_BYTES = 8
MAX_HEADER_BYTES, MAX_PAGE_BYTES, MAX_SHARDS = 2**27, 2**28, 1000
_TYPES = ("int32", "int64", "float32", "float64", "string", "bytes")
_FIRST_BYTES = 2**14
_Path = TypeVar("_Path", Path, Location)
_CODE_SHIFTS = np.array([6, 4, 2, 0], np.uint8)
_WIDTHS = 1 << (np.arange(256, dtype=np.int64)[:, None] >> _CODE_SHIFTS & 3)
"""The widths of four integers, by the byte that holds their codes."""


@dataclass(frozen=True)
class Field:
    type: str
    shape: tuple[int, ...] | None = None

    @property
    def is_blob(self) -> bool:
        return self.type == "bytes" or self.shape is not None


@dataclass(frozen=True)
class Group:
    """Rows whose frames follow each other. `raw` and `blob` are the spans of the file that hold them."""

    path: Location
    count: int
    raw: range
    blob: range
    packs_integers: bool


@dataclass(frozen=True)
class Shard:
    path: Location
    number: int
    siblings: tuple[str, ...]
    """The names of all shards of its dataset, its own included."""
    fields: dict[str, Field]
    blob_fields: tuple[str, ...]
    description: str
    groups: tuple[Group, ...]


def index_path(shard: _Path) -> _Path:
    return shard.with_name(shard.name + ".db")


def read_shard(path: Location) -> Shard:
    """What the header says, checked against the size of the file."""
    with path.open(stop=_FIRST_BYTES) as file:
        size, length = path.size(), int.from_bytes(file.read(LENGTH_BYTES), "little")
        text = file.read(length) if length <= min(size, MAX_HEADER_BYTES) else b""
    try:
        shard = _parse_header(path, json.loads(text))
    except DataError as error:
        raise DataError(error.reason, place=str(path)) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        reason = "it is not a MindRecord file, or its header is damaged. Check the path."
        if path.read_bytes(-7) == b"ENCRYPT":
            reason = (
                "this MindRecord file is encrypted. Write it again in MindSpore with no encryption key set."
            )
        raise DataError(reason, place=str(path)) from None
    needed = max((max(group.raw.stop, group.blob.stop) for group in shard.groups), default=0)
    if needed > size:
        reason = f"the file is cut off: its header promises {needed:,} bytes. Copy or write it again."
        raise DataError(reason, place=f"{path}, offset {size}")
    return shard


def frame_starts(file: BinaryIO, group: Group, span: range) -> array[int]:
    """Where each of a group's frames starts in one of its spans, and where the last ends."""
    starts = array("q", [position := file.seek(span.start)])
    for _ in range(group.count):
        length = int.from_bytes(file.read(LENGTH_BYTES), "little")
        if position + LENGTH_BYTES + length > span.stop:
            reason = "a row's length runs past its page, so the file is damaged. Copy or write it again."
            raise DataError(reason, place=f"{group.path}, offset {position}")
        starts.append(position := file.seek(length, 1))
    if span is group.blob and position != span.stop:
        reason = "the rows do not fill their page, so the file is damaged. Copy or write it again."
        raise DataError(reason, place=f"{group.path}, offset {span.start}")
    return starts


def split_blob(frame: bytes, count: int) -> list[bytes]:
    """The bytes of each blob field."""
    if count == 1:
        return [frame]
    parts, position = [], 0
    for _ in range(count):
        start = position + LENGTH_BYTES
        position = start + int.from_bytes(frame[position:start], "big")
        parts.append(frame[start:position])
    if position != len(frame):
        raise DataError(
            "the row's arrays do not fill their frame, so it is damaged. Copy or write the file again."
        )
    return parts


def join_blob(parts: list[bytes]) -> bytes:
    if len(parts) == 1:
        return parts[0]
    return b"".join(len(part).to_bytes(LENGTH_BYTES, "big") + part for part in parts) or bytes(4)


def unpack_integers(packed: bytes) -> Array:
    """A count, two bits for the width of each integer, then the integers. The result is int64."""
    count = int.from_bytes(packed[:4], "big")
    first = 4 + (count + 3) // 4
    if first + count > len(packed):
        raise DataError("holds fewer integers than it says, so the file is damaged.")
    if first + count == len(packed) and not packed[4:first].strip(b"\0"):
        return np.frombuffer(packed, np.int8, offset=first).astype(np.int64)
    widths = _WIDTHS.take(np.frombuffer(packed, np.uint8, first - 4, 4), axis=0).ravel()[:count]
    ends = widths.cumsum()
    if not count or first + ends[-1] != len(packed):
        raise DataError("holds integers that do not fill their bytes, so the file is damaged.")
    # Each integer is the top of the eight bytes that end with it, and shifting it down extends its sign.
    words = np.ndarray((len(packed) - first + 1,), "<i8", bytes(8) + packed[first:], strides=(1,))
    values: Array = words[ends] >> 64 - 8 * widths
    return values


def pack_integers(values: Array) -> bytes:
    values = values.astype("<i8")
    magnitude = values ^ (values >> 63)
    codes = np.zeros(-(-len(values) // 4) * 4, np.uint8)
    for bits in (7, 15, 31):
        codes[: len(values)] += magnitude >= 1 << bits
    widths = (codes.reshape(-1, 4) << _CODE_SHIFTS).sum(axis=1, dtype=np.uint8)
    used = np.arange(8, dtype=np.uint8) < (1 << codes[: len(values), None])
    kept = values.view(np.uint8).reshape(-1, 8)[used]
    return b"".join([len(values).to_bytes(4, "big"), widths.tobytes(), kept.tobytes()])


def _parse_header(path: Location, header: dict[str, Any]) -> Shard:
    if header["version"] not in (VERSION, _UNPACKED_VERSION):
        reason = f"it is MindRecord version {header['version']!r:.20}, and Feedline reads 2.0 and 3.0. "
        raise DataError(reason + "Write it again with MindSpore 1 or 2.")
    (schema,) = header["schema"]
    fields = {name: _field(field) for name, field in sorted(schema["schema"].items())}
    blob_fields = tuple(schema["blob_fields"])
    siblings = tuple(PurePath(address).name for address in header["shard_addresses"])
    _expect(bool(fields) and sorted(blob_fields) == [name for name in fields if fields[name].is_blob])
    _expect(all(name.isprintable() and 0 < len(name) < 256 for name in siblings))
    number = _number(header["shard_id"], min(len(siblings), MAX_SHARDS) - 1)
    return Shard(path, number, siblings, fields, blob_fields, str(schema["desc"]), _groups(path, header))


def _field(described: dict[str, Any]) -> Field:
    kind, shape = described["type"], described.get("shape")
    if kind in ("number", "array"):
        reason = f"a field has the type {kind!r}, which gives no dtype, as before MindSpore's first release."
        raise DataError(f"{reason} Write the file again.")
    _expect(kind in _TYPES)
    if shape is None or kind == "bytes":
        return Field(kind)
    _expect(kind != "string" and shape.count(-1) <= 1 and len(shape) <= limits.MAX_NESTING)
    return Field(kind, tuple(-1 if size == -1 else _number(size, 2**31) for size in shape))


def _groups(path: Location, header: dict[str, Any]) -> tuple[Group, ...]:
    header_size = _number(header["header_size"], MAX_HEADER_BYTES)
    page_size = _number(header["page_size"], MAX_PAGE_BYTES)
    raw: dict[int, range] = {}
    blobs: dict[int, tuple[int, int, range]] = {}
    for number, page in enumerate(header["page"] or ()):
        _expect(page["page_id"] == number and page["page_type"] in ("RAW_DATA", "BLOB_DATA"))
        start, used = header_size + number * page_size, _number(page["page_size"], page_size)
        if page["page_type"] == "BLOB_DATA":
            rows = _number(page["start_row_id"], 2**62), _number(page["end_row_id"], 2**62)
            _expect(page["page_type_id"] not in blobs)
            blobs[page["page_type_id"]] = (*rows, range(start, start + used))
        else:
            for group in page["row_group_ids"]:
                raw[group["id"]] = range(start + _number(group["offset"], used), start + used)
    groups, next_row = [], 0
    for number in sorted(blobs):
        first, end, span = blobs[number]
        _expect(first == next_row and 0 <= (end - first) * LENGTH_BYTES <= len(span))
        if end > first:
            groups.append(Group(path, end - first, raw[number], span, header["version"] == VERSION))
        next_row = end
    return tuple(groups)


def _number(value: Any, largest: int) -> int:
    _expect(type(value) is int and 0 <= value <= largest)
    return int(value)


def _expect(holds: bool) -> None:
    if not holds:
        raise ValueError
