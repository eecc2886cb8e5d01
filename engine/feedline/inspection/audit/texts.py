"""What is measured of a text, and finding texts that say nearly the same."""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from feedline.data import Array
from feedline.inspection.audit.grouping import Groups, neighbours

_BINS, _BAND, _SHINGLE = 128, 4, 4
RECORD = np.dtype([("digest", "<u8"), ("characters", "<i4"), ("words", "<i4"), ("sketch", "<u2", (_BINS,))])
"""Two sketches agree in about the share of their runs of 4 bytes that the two texts have in common."""
MEASURES = ("characters", "words")
_SAME = 0.7
_EMPTY = np.iinfo(np.uint32).max
_ODD = np.uint64(0x9E3779B97F4A7C15)


def measure(texts: Sequence[str]) -> Array:
    """The record of each."""
    records = np.zeros(len(texts), RECORD)
    words = [unicodedata.normalize("NFKC", text).casefold().split() for text in texts]
    digests = (hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8] for text in texts)
    records["digest"] = np.frombuffer(b"".join(digests), "<u8")
    records["characters"], records["words"] = list(map(len, texts)), list(map(len, words))
    records["sketch"] = _sketches(
        [" ".join(each).encode(errors="surrogatepass").ljust(_SHINGLE) for each in words]
    )
    return records


def _sketches(texts: Sequence[bytes]) -> Array:
    """MinHash with one hash function: its top bits choose a bin, and each bin keeps its least value."""
    content, lengths = b"".join(texts), np.array(list(map(len, texts)))
    runs = np.ndarray(len(content) - _SHINGLE + 1, "<u4", content, strides=(1,))
    rows = np.repeat(np.arange(len(texts)), lengths)
    within = rows[: len(runs)] == rows[_SHINGLE - 1 :]
    hashes = runs[within].astype(np.uint64) * _ODD
    hashes = (hashes ^ hashes >> np.uint64(31)) * _ODD
    least = np.full(len(texts) * _BINS, _EMPTY, np.uint32)
    bins = rows[: len(runs)][within] * _BINS + (hashes >> np.uint64(57)).astype(np.int64)
    np.minimum.at(least, bins, (hashes >> np.uint64(26)).astype(np.uint32) >> np.uint32(1))
    # A short text leaves bins empty. Each takes the value of the last filled one, around the end.
    twice = np.tile(least.reshape(-1, _BINS), 2)
    filled = np.maximum.accumulate(np.where(twice != _EMPTY, np.arange(2 * _BINS), 0), axis=1)
    return np.take_along_axis(twice, filled[:, _BINS:], axis=1).astype(np.uint16)


def flags(records: Array) -> dict[str, Array]:
    return {"blank": records["words"] == 0}


def join_similar(records: Array, rows: Array, groups: Groups, check: Callable[[], object]) -> None:
    """Only texts that agree in a whole band of their sketches are compared, each with a few others."""
    sketches = records["sketch"][rows]
    # Bins that lie far apart, since those of a short text repeat their neighbours.
    bands = np.ascontiguousarray(sketches.reshape(len(rows), _BAND, -1).transpose(2, 0, 1)).view("<u8")[
        ..., 0
    ]
    for number, keys in enumerate(bands):
        order, firsts = np.lexsort((bands[number - 1], keys)), groups.firsts(len(records))[rows]
        for step in neighbours():
            check()
            a, b = order[:-step], order[step:]
            worth = (keys[a] == keys[b]) & (firsts[a] != firsts[b])
            a, b = a[worth], b[worth]
            alike = (sketches[a] == sketches[b]).mean(axis=1) >= _SAME
            for pair in zip(rows[a[alike]].tolist(), rows[b[alike]].tolist(), strict=True):
                groups.join(*pair)
