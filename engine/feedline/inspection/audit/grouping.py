"""Gathering rows into groups, without comparing all pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from feedline.data import Array

Pairs: TypeAlias = tuple[Array, Array, Array]
"""Two rows, and how alike they are."""
_WINDOW = 3
_PARTNERS = 3


class Groups:
    """Rows that have been joined, directly or through others."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def first_of(self, row: int) -> int:
        while (parent := self._parents.get(row, row)) != row:
            self._parents[row] = self._parents.get(parent, parent)
            row = parent
        return row

    def are_joined(self, a: int, b: int) -> bool:
        return self.first_of(a) == self.first_of(b)

    def join(self, a: int, b: int) -> None:
        first, second = sorted((self.first_of(a), self.first_of(b)))
        self._parents[second] = first

    def firsts(self, count: int) -> Array:
        """For each of so many rows, the first of its group."""
        firsts, joined = np.arange(count), list(self._parents)
        firsts[joined] = list(map(self.first_of, joined))
        return firsts


def neighbours() -> range:
    """How far apart in a sorted order the rows are that get compared."""
    return range(1, _WINDOW + 1)


def best_of_each(found: Sequence[Pairs], entries_per_row: int = 1) -> Pairs:
    """Each pair of rows once, and only each row's best few partners, the most alike first."""
    a, b, likeness = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.argsort(-likeness, kind="stable")
    a, b, likeness = np.minimum(a, b)[order], np.maximum(a, b)[order], likeness[order]
    earlier, later = a // entries_per_row, b // entries_per_row
    once = np.sort(np.unique(earlier << 32 | later, return_index=True)[1])
    by_row = once[np.argsort(later[once], kind="stable")]
    rank = np.arange(len(by_row)) - np.searchsorted(later[by_row], later[by_row])
    kept = np.sort(by_row[rank < _PARTNERS])
    return a[kept], b[kept], likeness[kept]
