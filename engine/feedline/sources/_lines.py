"""What the sources that read lines of text share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from feedline.data import Array, Column, Failure
from feedline.data.columns import cells
from feedline.formats.tables.gaps import GapNoter, Gaps
from feedline.formats.tables.lines import Block, Extent
from feedline.plan.blocks import RowRun, Span
from feedline.plan.source import Columns
from feedline.sources._shards import ShardReader, Shards

if TYPE_CHECKING:
    from feedline.sources._partitions import Partitions

ENCODING_HELP = (
    "How the files are encoded, such as utf-16 or cp1252. The default is UTF-8, with or without a mark."
)
_LINE_OVERHEAD = 57


class LineReader(ShardReader):
    """It cuts files into blocks of rows, and has them parsed on worker threads."""

    partitions: Partitions | None = None
    blank_advice = "Fill that line, or take it out of all the files."
    return_advice = "Take it out of the file."
    _files_sampled = 0
    _gaps: Gaps | None = None
    """They are noted once a zip, which pairs rows by their position, has asked for them."""

    def __init__(self, shards: Shards) -> None:
        super().__init__(shards)
        # By file, and by the first row of each block seen so far: its rows, and its line if rows are lines.
        self._starts: dict[int, dict[int, tuple[int, int | None]]] = {}

    @abstractmethod
    def blocks(self, number: int, file: BinaryIO, extent: Extent) -> Iterator[Block]:
        """The rows of a file that stands at the extent's start."""

    @abstractmethod
    def parse(self, number: int, block: Block, columns: Sequence[str]) -> Columns:
        """The cells of rows that are among the block's faults may be anything."""

    def first_line(self, number: int) -> int | None:
        """Where a file that has been started would have its first row, or None if its rows are not lines."""
        return 1

    def all_blocks(self) -> Generator[tuple[int, Block], None, None]:
        for number, path in enumerate(self._files):
            self._files_sampled = max(self._files_sampled, number + 1)
            with path.open(unpack=True) as file:
                yield from ((number, block) for block in self.blocks(number, file, Extent()))

    def runs(self, span: Span) -> Iterator[RowRun]:
        number, (row, offset, line) = span.file, span.start
        extent = Extent(offset, line or 1, span.stop.offset if span.stop else None, span.run_bytes)
        noter = None
        with self._files[number].open(start=offset, stop=extent.stop, unpack=True) as file:
            for block in self.blocks(number, file, extent):
                if self._gaps is not None and (first := self.first_line(number)) is not None:
                    noter = noter or GapNoter(self._gaps, number, None if offset else first)
                    noter.add(block, row)
                if not (count := len(block.texts)):
                    continue
                unbroken = block.lines[-1] - block.lines[0] == count - 1
                self._starts.setdefault(number, {})[row] = count, block.lines[0] if unbroken else None
                size = sum(map(len, block.texts)) + _LINE_OVERHEAD * count
                parse = partial(self._parse, number, replace(block, pieces=()), span.columns)
                yield RowRun(count, size, parse, block.starts if block.pieces else None)
                row += count

    def _parse(self, number: int, block: Block, columns: Sequence[str]) -> Columns:
        found: Columns = {}
        if partitions := self.partitions:
            names = partitions.specs.keys() & columns
            found = {name: partitions.column(name, block.file, len(block.texts)) for name in names}
        if stored := [name for name in columns if name not in found]:
            found |= self.parse(number, block, stored)
        return {name: with_faults(found[name], block.faults, block) for name in columns}

    def note_gaps(self) -> None:
        self._gaps = self._gaps or Gaps()

    def gaps(self, indices: Array) -> tuple[Array, Array]:
        assert self._gaps is not None
        starts = np.array(self.first_rows[: len(self._files)])
        files = np.searchsorted(starts, indices, "right") - 1
        return self._gaps.before(files, indices - starts[files])

    def explain_gap(self, index: int, lines: int) -> str:
        if lines < 0:
            cause, advice = "a lone carriage return, which cuts a line in two rows", self.return_advice
        else:
            cause, advice = "a blank line, which is no row", self.blank_advice
        return f"Before {self.locate(index)} is {cause}, and another input has none there. {advice}"

    def place(self, file: int, row: int) -> str:
        for start, (count, line) in self._starts.get(file, {}).copy().items():
            if line is not None and start <= row < start + count:
                return f"{self._files[file]}, line {line + row - start}"
        return super().place(file, row)


def with_faults(column: Column, faults: Mapping[int, str], block: Block) -> Column:
    if not faults:
        return column
    return [
        Failure(faults[row], block.place(row)) if row in faults else c for row, c in enumerate(cells(column))
    ]
