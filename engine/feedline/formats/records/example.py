"""The protobuf message `tf.train.Example`, one record at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from feedline.data import Array
from feedline.errors import DataError

Values: TypeAlias = Array | list[bytes] | None
"""What a feature holds: int64s, float32s, byte strings, or not even a kind."""

BYTES, FLOATS, INTEGERS = 1, 2, 3
"""The field numbers within a Feature."""
PRIVATE_FIELD = 15
"""A second map of features, for Feedline's own use. Other readers skip a field that they do not know."""

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_LONGEST_VARINT = 10
_MALFORMED = "the record is not a well-formed tf.train.Example. Check what wrote the file."


def parse_features(record: bytes) -> dict[bytes, bytes]:
    """Each feature's message, by name. Give those that are wanted to `parse_values`."""
    found = {}
    for number, wire_type, message in _fields(record):
        if wire_type == _DELIMITED and number == 2:
            raise DataError("the record is a SequenceExample. Write it as a tf.train.Example to read it.")
        if wire_type == _DELIMITED and number in (1, PRIVATE_FIELD):
            for entry in _submessages(message):
                parts = {number: part for number, wire, part in _fields(entry) if wire == _DELIMITED}
                found[parts.get(1, b"")] = parts.get(2, b"")
    return found


def parse_values(feature: bytes) -> Values:
    kind, lists = 0, list[bytes]()
    for number, wire_type, message in _fields(feature):
        if wire_type == _DELIMITED and number in (BYTES, FLOATS, INTEGERS):
            if number != kind:
                kind, lists = number, []
            lists.append(message)
    if not kind:
        return None
    if kind == BYTES:
        return [item for message in lists for item in _submessages(message)]
    # Packed or not, the values' bytes are the same.
    accepted = (_DELIMITED, _FIXED32 if kind == FLOATS else _VARINT)
    parts = [
        part
        for message in lists
        for number, wire_type, part in _fields(message)
        if number == 1 and wire_type in accepted and part
    ]
    if any(len(part) % 4 if kind == FLOATS else part[-1] > 127 for part in parts):
        raise DataError(_MALFORMED)
    packed = b"".join(parts)
    return np.frombuffer(packed, "<f4") if kind == FLOATS else _integers(packed)


def unpack_varints(packed: Array) -> tuple[Array, Array]:
    """The int64 values of one or more whole varints that follow each other, and where each one starts."""
    is_first = np.ones(len(packed), bool)
    np.less(packed[:-1], 128, out=is_first[1:])
    firsts, data = np.flatnonzero(is_first), np.concatenate([packed, np.zeros(_LONGEST_VARINT, np.uint8)])
    byte = data.take(firsts)
    values = (byte & 127).astype(np.uint32)
    goes_on = byte >> 7
    for position in range(1, _LONGEST_VARINT):
        if position == 4:  # 32 bits are quicker, but hold only four bytes' worth
            values = values.astype(np.uint64)
        byte = data[position:].take(firsts)
        byte *= goes_on
        values |= (byte & 127).astype(values.dtype) << values.dtype.type(7 * position)
        goes_on = byte >> 7
        if not goes_on.any():
            return values.astype(np.int64), firsts
    raise DataError(_MALFORMED)


def encode(features: Mapping[str, Array | list[bytes]], private: Mapping[str, Array | list[bytes]]) -> bytes:
    """A record. Arrays are flat, and either float32 or int64."""
    record = _delimited(1, _feature_map(features))
    return record + _delimited(PRIVATE_FIELD, _feature_map(private)) if private else record


def _integers(packed: bytes) -> Array:
    if packed.isascii():
        return np.frombuffer(packed, np.uint8).astype(np.int64)
    if len(packed) > 100:
        return unpack_varints(np.frombuffer(packed, np.uint8))[0]
    values, position = [], 0
    while position < len(packed):
        value, position = _varint(packed, position)
        values.append(value)
    return np.array(values, np.uint64).view(np.int64)


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + _LONGEST_VARINT]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value & 0xFFFFFFFFFFFFFFFF, position + count + 1
    raise DataError(_MALFORMED)


def _fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each field's number, wire type and bytes."""
    position, size = 0, len(message)
    while position < size:
        tag, start = message[position], position + 1
        if tag > 127:
            tag, start = _varint(message, position)
        wire_type = tag & 7
        if wire_type == _DELIMITED:
            if start < size and message[start] < 128:
                length, start = message[start], start + 1
            else:
                length, start = _varint(message, start)
            position = start + length
        elif wire_type == _VARINT:
            position = _varint(message, start)[1]
        elif wire_type in (_FIXED32, _FIXED64):
            position = start + (4 if wire_type == _FIXED32 else 8)
        else:
            raise DataError(_MALFORMED)
        if position > size or tag < 8:
            raise DataError(_MALFORMED)
        yield tag >> 3, wire_type, message[start:position]


def _submessages(message: bytes) -> list[bytes]:
    return [part for number, wire_type, part in _fields(message) if number == 1 and wire_type == _DELIMITED]


def _feature_map(features: Mapping[str, Array | list[bytes]]) -> bytes:
    entries = (_delimited(1, name.encode()) + _delimited(2, _feature(v)) for name, v in features.items())
    return b"".join(_delimited(1, entry) for entry in entries)


def _feature(values: Array | list[bytes]) -> bytes:
    if isinstance(values, list):
        return _delimited(BYTES, b"".join(_delimited(1, item) for item in values))
    kind = FLOATS if values.dtype.kind == "f" else INTEGERS
    packed = values.astype("<f4").tobytes() if kind == FLOATS else _pack_varints(values.view(np.uint64))
    return _delimited(kind, _delimited(1, packed) if packed else b"")


def _pack_varints(values: Array) -> bytes:
    if len(values) < 24:
        return b"".join(map(_pack_varint, values.tolist()))
    width = max(1, -(-int(values.max()).bit_length() // 7))
    rest = values[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint64)
    groups = rest.astype(np.uint8) & 127 | (rest > 127).view(np.uint8) << 7
    used = rest > 0
    used[:, 0] = True
    return bytes(groups[used])


def _pack_varint(value: int) -> bytes:
    packed = bytearray()
    while value > 127:
        packed.append(value & 127 | 128)
        value >>= 7
    packed.append(value)
    return bytes(packed)


def _delimited(number: int, message: bytes) -> bytes:
    tag, size = number << 3 | _DELIMITED, len(message)
    return (bytes((tag, size)) if size < 128 else bytes((tag,)) + _pack_varint(size)) + message
