"""Counter-based randomness: a draw is a hash of who asks, so nothing is shared and order cannot matter.

These values are pinned by tests. Changing one would change users' epochs and void their resume states.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from feedline.data.columns import Array
from feedline.native import library
from feedline.native.library import address

STREAM_HELP = "Which random stream it draws from. Two ops given the same number draw alike."

_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB  # the SplitMix64 finalizer's multipliers
_MOST_WITH_THE_GIL = 2**13


@lru_cache(256)
def key_of(*numbers: int) -> int:
    """One 64-bit key from several numbers. Their order matters."""
    key = 0
    for number in numbers:
        key = (key ^ (number & _MASK)) + _GOLDEN & _MASK
        key = (key ^ key >> 30) * _FIRST & _MASK
        key = (key ^ key >> 27) * _SECOND & _MASK
        key ^= key >> 31
    return key


def scramble(values: Array, key: int) -> Array:
    """A uint64 for each 64-bit value. For one key, distinct values give distinct results."""
    return _hashes(values.view(np.uint64), _GOLDEN, key)


def permutation(count: int, key: int) -> Array:
    """The positions in the order of their hashes. Each rides in its hash, since sort beats argsort."""
    positions, low_bits = np.arange(count, dtype=np.int64), np.uint64(2 ** int(count).bit_length() - 1)
    packed = scramble(positions, key)
    packed &= ~low_bits
    packed |= positions.view(np.uint64)
    packed.sort()
    packed &= low_bits
    return packed.view(np.int64)


def _hashes(
    values: Array, factor: int, key: int, size: int | None = None, as_fraction: bool = False
) -> Array:
    """With a `size`, so many for each value. A fraction is a float below 1."""
    kernels, count = library.load(), 1 if size is None else size
    is_few = values.ndim == 1 and values.dtype == np.uint64 and len(values) * count <= _MOST_WITH_THE_GIL
    if kernels is not None and is_few:
        values = np.ascontiguousarray(values)
        shape = len(values) if size is None else (len(values), size)
        out = np.empty(shape, np.float64 if as_fraction else np.uint64)
        kernels.hash_each(address(values), len(values), factor, key, count, as_fraction, address(out))
        return out
    bits: Array = values * np.uint64(factor) + np.uint64(key)
    if size is not None:
        bits = bits[:, None] + np.arange(size, dtype=np.uint64) * np.uint64(_GOLDEN)
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(_FIRST)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(_SECOND)
    bits ^= bits >> np.uint64(31)
    return (bits >> np.uint64(11)) * 2.0**-53 if as_fraction else bits


class Dice:
    """Random numbers for each row of a chunk. The n-th call gives every row its n-th number.

    So that a row's numbers never depend on its neighbours, make the same calls whatever the rows hold.
    Bounds may be arrays with a value per row. `size` asks for several numbers per row, on a second axis.
    """

    def __init__(self, keys: Array) -> None:
        self._keys = keys
        self._calls = 0

    @classmethod
    def for_rows(cls, key: int, identities: Array) -> Dice:
        return cls(scramble(identities, key))

    def __len__(self) -> int:
        return len(self._keys)

    def rows(self, selection: Any) -> Dice:
        """Fresh dice for some of the rows, which repeat the numbers that those rows get here."""
        return Dice(self._keys[selection])

    def fork(self, number: int) -> Dice:
        """Unrelated dice, for a transform nested in another."""
        return Dice(scramble(self._keys, key_of(number)))

    def bits(self, size: int | None = None) -> Array:
        return self._next(size)

    def _next(self, size: int | None, as_fraction: bool = False) -> Array:
        self._calls += 1
        return _hashes(
            self._keys, 1, key_of(-1, self._calls), None if size is None else int(size), as_fraction
        )

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: int | None = None) -> Array:
        """Floats from `low` up to, but without, `high`."""
        unit = self._next(size, as_fraction=True)
        if type(low) is type(high) is float and (low, high) == (0, 1):
            return unit
        result: Array = low + (high - low) * unit
        return result

    def integers(self, low: Any, high: Any, size: int | None = None) -> Array:
        """Integers from `low` up to, but without, `high`."""
        result: Array = low + (self.uniform(size=size) * (high - low)).astype(np.int64)
        return result

    def chance(self, probability: float) -> Array:
        return self.uniform() < probability

    def generator(self, row: int) -> np.random.Generator:
        """A NumPy generator that belongs to one row alone."""
        return np.random.Generator(np.random.PCG64(int(self._keys[row])))


class FusedDice(Dice):
    """Of a step that a pass made from several. Each random one of them keeps the dice that it had alone."""

    def __init__(self, parts: Sequence[Dice]) -> None:
        super().__init__(parts[0]._keys)
        self.parts = parts

    def rows(self, selection: Any) -> Dice:
        return FusedDice([part.rows(selection) for part in self.parts])
