"""Noticing that a zip pairs rows from different lines of its files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from feedline.data import Array, Chunk
from feedline.data.chunk import SOURCE
from feedline.notices import Notice
from feedline.plan import Source, Zip, walk
from feedline.runtime.context import Context


@runtime_checkable
class Lines(Protocol):
    """A reader whose rows are lines, but for blank ones and those that a lone carriage return cuts."""

    def note_gaps(self) -> None:
        """From now on, remember what `gaps` needs of the rows that are read."""

    def gaps(self, indices: Array) -> tuple[Array, Array]:
        """For each row, the lines passed over just before it, and those at the end of the file before.

        They are NaN where that is not known, and -1 for a row that shares a line with the one before.
        """

    def explain_gap(self, index: int, lines: int) -> str: ...


class Pairing:
    def __init__(self, node: Zip, context: Context) -> None:
        self._node, self._context = node, context
        sources = ([each for each in walk(child) if isinstance(each, Source)] for child in node.inputs)
        readers = [[each.reader for each in own if isinstance(each.reader, Lines)] for own in sources]
        self._is_watching = sum(map(bool, readers)) > 1
        for own in readers if self._is_watching else ():
            for reader in own:
                reader.note_gaps()

    def check(self, parts: Sequence[Chunk]) -> None:
        """`parts` are the same rows of each input. Blank lines that all files have shift nothing."""
        if not self._is_watching:
            return
        tags = np.stack([part.tags[:, SOURCE : SOURCE + 2] for part in parts])
        gaps, ends = np.full((2, *tags.shape[:2]), np.nan)
        sources = self._context.sources
        for number in np.unique(tags[..., 0]).tolist():
            if 0 <= number < len(sources) and isinstance(reader := sources[number].reader, Lines):
                own = tags[..., 0] == number
                gaps[own], ends[own] = reader.gaps(tags[own, 1])
        # Where all inputs go on to their next file together, it does not matter how the last ones ended.
        goes_on = (np.isnan(ends) & ~np.isnan(gaps)).any(axis=0)
        gaps += np.nan_to_num(ends) * goes_on
        if not len(rows := np.flatnonzero(np.fmax.reduce(gaps) > np.fmin.reduce(gaps))):
            return
        part = int(np.nanargmax(np.abs(gaps[:, rows[0]])))
        number, index = tags[part, rows[0]].tolist()
        reader = sources[number].reader
        assert isinstance(reader, Lines)
        cause = reader.explain_gap(index, int(gaps[part, rows[0]]))
        message = f"It pairs rows by position, and its files fall out of step. {cause}"
        self._context.skip_log.notices.add("shifted", Notice(message, self._node.kind, self._node.origin))
        self._is_watching = False
