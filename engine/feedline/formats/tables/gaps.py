"""Where the rows of text files do not follow each other line by line."""

from __future__ import annotations

import numpy as np

from feedline.data import Array
from feedline.formats.tables.lines import Block, inner_line_ends

_NO_GAP = 128


class Gaps:
    """The blank lines before each row that has been read, less the lone carriage returns."""

    def __init__(self) -> None:
        self.codes: dict[int, bytearray] = {}
        """By file, a byte for each row: 0 if it is not known."""
        self.at_end: dict[int, int] = {}
        """By file, the lines after its last row."""

    def before(self, files: Array, rows: Array) -> tuple[Array, Array]:
        """The gaps and, for a file's first row, the one that ends the file before. NaN is not known."""
        gaps, ends = np.full((2, len(rows)), np.nan)
        for file in np.unique(files).tolist():
            own = files == file
            low, high = rows[own].min(), rows[own].max() + 1
            known = self.codes.get(file, bytearray())[low:high].ljust(high - low, b"\0")
            codes = np.frombuffer(known, np.uint8)[rows[own] - low].astype(float)
            gaps[own] = np.where(codes, codes - _NO_GAP, np.nan)
            ends[own & (rows == 0)] = self.at_end.get(file - 1, 0)
        return gaps, ends


class GapNoter:
    """For one pass over a file. `line` is where its first row would be, or None in mid-file."""

    def __init__(self, gaps: Gaps, file: int, line: int | None) -> None:
        self._gaps, self._file = gaps, file
        self._last = None if line is None else line - 1
        self._returns = list[int]()

    def add(self, block: Block, first_row: int) -> None:
        returns = self._returns + sorted(block.lone_returns)
        if block.texts:
            starts = np.asarray(block.lines)
            ends = starts + (list(map(inner_line_ends, block.texts)) if block.spans_lines else 0)
            before = np.concatenate([[self._last or 0], ends[:-1]])
            cuts = np.searchsorted(returns, starts) - np.searchsorted(returns, before)
            codes = np.minimum(starts - before - 1 - cuts + _NO_GAP, 255).astype(np.uint8)
            unknown = self._last is None
            known = self._gaps.codes.setdefault(self._file, bytearray())
            known.extend(bytes(max(first_row + len(codes) - len(known), 0)))
            known[first_row + unknown : first_row + len(codes)] = codes[int(unknown) :].tobytes()
            self._last = int(ends[-1])
        if self._last is not None:
            self._returns = [line for line in returns if line >= self._last]
            self._gaps.at_end[self._file] = block.end - self._last - 1
