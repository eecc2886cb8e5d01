"""Many `tf.train.Example` records at once: each NumPy call takes one step through all of them.

Only the layouts that protobuf libraries write are followed. For anything else, damage included, the answer
is None and the caller turns to `formats.example`, so the two can never disagree on a row or an error.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.example import BYTES, FLOATS, INTEGERS, PRIVATE_FIELD, Values, unpack_varints

FEWEST_RECORDS = 16
"""With fewer, the overhead of the NumPy calls is more than they save."""


def _tag(number: int) -> int:
    return number << 3 | 2


_FIRST, _SECOND = _tag(1), _tag(2)
_LONE_VARINT, _LONE_FLOAT = 0x08, 0x0D


@dataclass(frozen=True)
class Lists:
    """One feature of every record: the values end to end, and how many each record has.

    The values are int64 or float32, or uint8 where each record has one byte string.
    """

    values: Array
    counts: Array

    def matrix(self) -> Array | None:
        """A row for each record, if they all have as many values."""
        width = int(self.counts[0])
        return self.values.reshape(len(self.counts), width) if (self.counts == width).all() else None

    def each(self) -> list[Values]:
        """What `example.parse_values` gives for each record."""
        bounds = pairwise(accumulate(self.counts.tolist(), initial=0))
        if self.values.dtype == np.uint8:
            return [[self.values[start:end].tobytes()] for start, end in bounds]
        return [self.values[start:end].copy() for start, end in bounds]


class _Unusual(Exception):
    pass


def parse_run(records: Sequence[bytes], keys: Sequence[bytes]) -> dict[bytes, Lists]:
    """Those of the features that every record holds in one usual way."""
    walker, lengths = _Walker(b"".join(records)), np.fromiter(map(len, records), np.int64, len(records))
    ends = lengths.cumsum()
    try:
        spans = walker.find_features(ends - lengths, ends, keys)
    except _Unusual:
        return {}
    found = {}
    for key, (starts, ends) in spans.items():
        try:
            found[key] = walker.lists(starts, ends)
        except (_Unusual, DataError):
            continue
    return found


def _require(holds: Array) -> None:
    if not holds.all():
        raise _Unusual


class _Walker:
    """Its methods take the starts and ends of many messages. Reads are clipped, then checked by the ends."""

    def __init__(self, data: bytes) -> None:
        self._bytes = data
        self._data = np.frombuffer(data, np.uint8)

    def find_features(
        self, starts: Array, ends: Array, keys: Sequence[bytes]
    ) -> dict[bytes, tuple[Array, Array]]:
        """For each key that all records hold once, where its Feature messages lie."""
        count = len(starts)
        records, starts, ends = self._repeated(starts, ends, (_FIRST, _tag(PRIVATE_FIELD)))
        maps, starts, ends = self._repeated(starts, ends, (_FIRST,))
        records = records[maps]
        key_starts, key_ends = self._field(starts, (_FIRST,))
        starts = self._only_field(key_ends, ends, _SECOND)
        key_lengths = key_ends - key_starts
        spans = {}
        for length in {len(key) for key in keys if key}:
            entries = np.flatnonzero(key_lengths == length)
            if len(entries) < count:
                continue
            names = self._windows(key_starts[entries], length).view(f"S{length}").ravel()
            order = np.argsort(names, kind="stable")
            names, entries = names[order], entries[order]
            for key in (key for key in keys if len(key) == length):
                found = entries[names.searchsorted(key) : names.searchsorted(key, "right")]
                by_record = np.full(count, -1)
                by_record[records[found]] = found
                if len(found) == count and by_record.min() >= 0:
                    spans[key] = starts[by_record], ends[by_record]
        return spans

    def lists(self, starts: Array, ends: Array) -> Lists:
        tag = int(self._data.take(starts[0], mode="clip"))
        if tag not in (_tag(BYTES), _tag(FLOATS), _tag(INTEGERS)):
            raise _Unusual
        starts = self._only_field(starts, ends, tag)
        filled = starts < ends
        if tag == _tag(BYTES):
            starts = self._only_field(starts, ends, _FIRST)
            return Lists(np.frombuffer(self._joined(starts, ends), np.uint8), ends - starts)
        packed = bool((self._data[starts[filled]] == _FIRST).all())
        if packed:
            starts[filled] = self._only_field(starts[filled], ends[filled], _FIRST)
        return (self._floats if tag == _tag(FLOATS) else self._integers)(starts, ends, packed)

    def _floats(self, starts: Array, ends: Array, packed: bool) -> Lists:
        counts, left_over = np.divmod(ends - starts, 4 if packed else 5)
        _require(left_over == 0)
        if packed:
            return Lists(np.frombuffer(self._joined(starts, ends), "<f4"), counts)
        fields = np.frombuffer(self._joined(starts, ends), [("tag", "u1"), ("value", "<f4")])
        _require(fields["tag"] == _LONE_FLOAT)
        return Lists(fields["value"].copy(), counts)

    def _integers(self, starts: Array, ends: Array, packed: bool) -> Lists:
        _require((self._data[ends - 1] < 128) | (starts == ends))
        joined, counts = self._joined(starts, ends), ends - starts
        if joined.isascii():
            values = np.frombuffer(joined, np.uint8).astype(np.int64)
        else:
            values, lasts = unpack_varints(joined)
            counts = np.diff(lasts.searchsorted(counts.cumsum()), prepend=0)
        if packed:
            return Lists(values, counts)
        # Unpacked, each value follows a tag, which reads as a varint too.
        _require(counts % 2 == 0)
        _require(values[::2] == _LONE_VARINT)
        return Lists(values[1::2].copy(), counts // 2)

    def _field(self, starts: Array, tags: tuple[int, ...]) -> tuple[Array, Array]:
        """Where the contents of the length-delimited fields at these positions start and end."""
        found = self._data.take(starts, mode="clip")
        _require(found == tags[0] if len(tags) == 1 else (found == tags[0]) | (found == tags[1]))
        byte = self._data.take(starts + 1, mode="clip")
        lengths, starts = (byte & 127).astype(np.int64), starts + 2
        for shift in (7, 14):  # longer records do not come in runs
            if byte.max(initial=0) < 128:
                return starts, starts + lengths
            goes_on = byte >> 7
            byte = self._data.take(starts, mode="clip") * goes_on
            lengths |= (byte & 127).astype(np.int64) << shift
            starts += goes_on
        _require(byte < 128)
        return starts, starts + lengths

    def _only_field(self, starts: Array, ends: Array, tag: int) -> Array:
        """Where the contents start of fields that must reach exactly to `ends`."""
        inner_starts, inner_ends = self._field(starts, (tag,))
        _require(inner_ends == ends)
        return inner_starts

    def _repeated(self, starts: Array, ends: Array, tags: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """For all fields of these messages: which message holds it, and its contents' start and end."""
        _require(starts < ends)
        owners, found, sparse_steps = np.arange(len(starts)), [], 0
        while len(owners):
            sparse_steps += len(owners) < FEWEST_RECORDS
            if sparse_steps > 100:  # a few records have far more fields than the rest
                raise _Unusual
            inner_starts, starts = self._field(starts, tags)
            _require(starts <= ends)
            found.append((owners, inner_starts, starts))
            more = starts < ends
            owners, starts, ends = owners[more], starts[more], ends[more]
        owners, starts, ends = map(np.concatenate, zip(*found, strict=True))
        return owners, starts, ends

    def _windows(self, starts: Array, width: int) -> Array:
        """`width` bytes from each start."""
        return np.ndarray((len(self._data) - width + 1, width), np.uint8, self._bytes, strides=(1, 1))[starts]

    def _joined(self, starts: Array, ends: Array) -> bytes:
        width = int(ends[0] - starts[0])
        if (ends - starts == width).all():
            return self._windows(starts, width).tobytes()
        data = self._bytes
        return b"".join([data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])
