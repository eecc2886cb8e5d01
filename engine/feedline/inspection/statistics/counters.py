"""Running summaries of fixed size, which do not depend on how their input is cut into pieces."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.data import Array

BINS = 256
_BLOCK = 2**17
"""Values taken at once. Their float64 copies stay in the CPU's cache."""
_FINEST = 40
"""Bins are at most this many halvings smaller than the largest value, so their numbers fit an int64."""


class Distribution:
    """Count, mean, standard deviation, range and histogram of the finite values, and counts of the others.

    Bins are a power of two wide and start at a multiple of that, so a wider range only merges neighbours.
    """

    def __init__(self) -> None:
        self.count = self.nans = self.infinities = 0
        self.mean, self._squares = 0.0, 0.0
        self.low, self.high = math.inf, -math.inf
        self.is_whole = True
        """It has seen only integers."""
        self._exponent, self._first = -1000, 0
        self._counts: Array = np.zeros(BINS, np.int64)

    @property
    def std(self) -> float:
        return math.sqrt(self._squares / self.count) if self.count else 0.0

    def add(self, values: Array) -> None:
        flat = values.reshape(-1)
        self.is_whole = self.is_whole and (flat.dtype.kind != "f" or not flat.size)
        for start in range(0, flat.size, _BLOCK):
            block = flat[start : start + _BLOCK]
            if block.dtype == np.uint8:
                counts = np.bincount(block)
                present = np.flatnonzero(counts)
                self._add(present.astype(np.float64), counts[present])
                continue
            if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
                nans = int(np.isnan(block).sum())
                self.nans += nans
                self.infinities += block.size - int(finite.sum()) - nans
                block = block[finite]
            if block.size:
                self._add(block.astype(np.float64), None)

    def histogram(self, most: int = BINS, least_width: float = 0.0) -> tuple[Array, Array]:
        """The counts of at most `most` bins, and their edges. A bin holds its left edge and not its right."""
        if not self.count:
            return np.zeros(0, np.int64), np.zeros(1)
        numbers = self._first + np.arange(int(np.flatnonzero(self._counts)[-1]) + 1)
        shift = max(math.frexp(least_width)[1] - 1 - self._exponent, 0) if least_width else 0
        while (numbers[-1] >> shift) - (numbers[0] >> shift) >= most:
            shift += 1
        first = self._first >> shift
        counts = np.bincount((numbers >> shift) - first, self._counts[: len(numbers)]).astype(np.int64)
        with np.errstate(over="ignore"):
            return counts, np.ldexp(
                np.arange(first, first + len(counts) + 1, dtype=float), self._exponent + shift
            )

    def _add(self, values: Array, weights: Array | None) -> None:
        self._widen(float(values.min()), float(values.max()))
        bins = np.floor(values * 2.0**-self._exponent).astype(np.int64) - self._first
        self._counts += np.bincount(np.clip(bins, 0, BINS - 1), weights, BINS).astype(np.int64)
        count = values.size if weights is None else int(weights.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(np.average(values, weights=weights))
            squares = float(np.average(np.square(values - mean), weights=weights)) * count
        # Merging centred sums keeps the deviation exact where it is tiny beside the mean.
        total, step = self.count + count, mean - self.mean
        self._squares += squares + step * (self.count * count / total) * step
        self.mean += step * (count / total)
        self.count = total

    def _widen(self, low: float, high: float) -> None:
        if self.low <= low and high <= self.high:
            return
        self.low, self.high = min(self.low, low), max(self.high, high)
        largest = max(-self.low, self.high)
        exponent = max(self._exponent, math.frexp(largest)[1] - _FINEST if largest else self._exponent)
        exponent = max(exponent, 0) if self.is_whole else exponent
        while (
            math.floor(math.ldexp(self.high, -exponent)) - math.floor(math.ldexp(self.low, -exponent)) >= BINS
        ):
            exponent += 1
        first = math.floor(math.ldexp(self.low, -exponent))
        filled = np.flatnonzero(self._counts)
        moved = ((self._first + filled) >> min(exponent - self._exponent, 63)) - first
        self._counts = np.bincount(np.clip(moved, 0, BINS - 1), self._counts[filled], BINS).astype(np.int64)
        self._exponent, self._first = exponent, first


class Tally:
    """How often each of the first `most` different values came. All later ones count as `others`."""

    def __init__(self, most: int) -> None:
        self.counts: dict[Any, float] = {}
        self.others = 0.0
        self._most = most

    def add(self, values: Array) -> None:
        self.add_counts(Counter(values.ravel().tolist()))

    def add_counts(self, counts: Mapping[Any, float]) -> None:
        for value, count in counts.items():
            if value in self.counts or len(self.counts) < self._most:
                self.counts[value] = self.counts.get(value, 0) + count
            else:
                self.others += count
