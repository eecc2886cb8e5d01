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
from feedline.formats.records import spans
from feedline.formats.records.example import BYTES, FLOATS, INTEGERS, PRIVATE_FIELD, Values, unpack_varints

_FEWEST_RECORDS = 16
"""With fewer, the overhead of the NumPy calls is more than they save."""
_LARGEST_RECORDS = 2**15
"""With more bytes in each, so is the copy that lays them out in one array."""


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


def suits_parse_run(lengths: Array) -> bool:
    return len(lengths) >= _FEWEST_RECORDS and int(lengths.sum()) <= _LARGEST_RECORDS * len(lengths)


def parse_run(
    data: Array, starts: Array, lengths: Array, keys: Sequence[bytes], others: set[bytes] | None = None
) -> dict[bytes, Lists]:
    """Those of the features that every record holds in one usual way. `others` gets the names of the rest."""
    walker = _Walker(data)
    try:
        features = walker.find_features(starts, starts + lengths, keys, others)
    except _Unusual:
        return {}
    found = {}
    for key, bounds in features.items():
        try:
            found[key] = walker.lists(*bounds)
        except (_Unusual, DataError):
            continue
    return found


def _require(holds: Array) -> None:
    if not holds.all():
        raise _Unusual


def _counts(firsts: Array, starts: Array) -> Array:
    """How many of the sorted `firsts` lie from each start to the next. Equal shares are quick to confirm."""
    share, left_over = divmod(len(firsts), len(starts))
    if not left_over and (firsts[::share] == starts).all():
        return np.full(len(starts), share)
    return np.diff(firsts.searchsorted(starts), append=len(firsts))


class _Walker:
    """Its methods take the starts and ends of many messages. Reads are clipped, then checked by the ends."""

    def __init__(self, data: Array) -> None:
        self._data = data

    def find_features(
        self, starts: Array, ends: Array, keys: Sequence[bytes], others: set[bytes] | None
    ) -> dict[bytes, tuple[Array, Array]]:
        """For each key that all records hold once, where its Feature messages lie."""
        count = len(starts)
        records, starts, ends = self._repeated(starts, ends, (_FIRST, _tag(PRIVATE_FIELD)))
        maps, starts, ends = self._repeated(starts, ends, (_FIRST,))
        records = records[maps]
        key_starts, key_ends = self._field(starts, (_FIRST,))
        starts = self._only_field(key_ends, ends, _SECOND)
        key_lengths = key_ends - key_starts
        features = {}
        for length in {len(key) for key in keys if key}:
            entries = np.flatnonzero(key_lengths == length)
            if len(entries) < count:
                continue
            names = spans.rows_at(self._data, key_starts[entries], length).view(f"S{length}").ravel()
            order = np.argsort(names, kind="stable")
            names, entries = names[order], entries[order]
            for key in (key for key in keys if len(key) == length):
                found = entries[names.searchsorted(key) : names.searchsorted(key, "right")]
                by_record = np.full(count, -1)
                by_record[records[found]] = found
                if len(found) == count and by_record.min() >= 0:
                    features[key] = starts[by_record], ends[by_record]
        if others is not None and len(key_starts) > count * len(features):
            for length in np.unique(key_lengths[key_lengths > 0]).tolist():
                names = spans.rows_at(self._data, key_starts[key_lengths == length], length).view(
                    f"V{length}"
                )
                others.update(set(names.ravel().tolist()) - features.keys())
        return features

    def lists(self, starts: Array, ends: Array) -> Lists:
        tag = int(self._data.take(starts[0], mode="clip"))
        if tag not in (_tag(BYTES), _tag(FLOATS), _tag(INTEGERS)):
            raise _Unusual
        starts = self._only_field(starts, ends, tag)
        filled = starts < ends
        if tag == _tag(BYTES):
            starts = self._only_field(starts, ends, _FIRST)
            return Lists(spans.joined(self._data, starts, ends - starts), ends - starts)
        packed = bool((self._data[starts[filled]] == _FIRST).all())
        if packed:
            starts[filled] = self._only_field(starts[filled], ends[filled], _FIRST)
        return (self._floats if tag == _tag(FLOATS) else self._integers)(starts, ends, packed)

    def _floats(self, starts: Array, ends: Array, packed: bool) -> Lists:
        counts, left_over = np.divmod(ends - starts, 4 if packed else 5)
        _require(left_over == 0)
        joined = spans.joined(self._data, starts, ends - starts)
        if packed:
            return Lists(joined.view("<f4"), counts)
        fields = joined.view([("tag", "u1"), ("value", "<f4")])
        _require(fields["tag"] == _LONE_FLOAT)
        return Lists(fields["value"].copy(), counts)

    def _integers(self, starts: Array, ends: Array, packed: bool) -> Lists:
        _require((self._data[ends - 1] < 128) | (starts == ends))
        joined = spans.joined(self._data, starts, counts := ends - starts)
        if joined.max(initial=0) < 128:
            values = joined.astype(np.int64)
        else:
            values, firsts = unpack_varints(joined)
            counts = _counts(firsts, counts.cumsum() - counts)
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
            sparse_steps += len(owners) < _FEWEST_RECORDS
            if sparse_steps > 100:  # a few records have far more fields than the rest
                raise _Unusual
            inner_starts, starts = self._field(starts, tags)
            _require(starts <= ends)
            found.append((owners, inner_starts, starts))
            more = starts < ends
            owners, starts, ends = owners[more], starts[more], ends[more]
        owners, starts, ends = map(np.concatenate, zip(*found, strict=True))
        return owners, starts, ends
