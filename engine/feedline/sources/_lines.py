"""What the sources that read lines of text share."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from feedline.data import Column, Failure
from feedline.data.columns import cells
from feedline.formats.tables.lines import Block
from feedline.plan.source import Columns, StreamReader

ENCODING_HELP = (
    "How the files are encoded, such as utf-16 or cp1252. The default is UTF-8, with or without a mark."
)


class LineReader(StreamReader):
    """It cuts files into blocks of rows, and has them parsed on worker threads."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        # By the first row of each block seen so far: its file, its row there, and its line if rows are lines.
        self._starts: dict[int, tuple[Path, int, int | None]] = {}

    @abstractmethod
    def blocks(self, path: Path) -> Iterator[Block]: ...

    @abstractmethod
    def parse(self, block: Block, columns: Sequence[str]) -> Columns:
        """The cells of rows that are among the block's faults may be anything."""

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Columns | Callable[[], Columns]]:
        index = 0
        for path in self._paths:
            first = index
            for block in self.blocks(path):
                if count := len(block.texts):
                    unbroken = block.lines[-1] - block.lines[0] == count - 1
                    self._starts[index] = (path, index - first, block.lines[0] if unbroken else None)
                    index += count
                    yield partial(self._parse, block, columns)

    def _parse(self, block: Block, columns: Sequence[str]) -> Columns:
        found = self.parse(block, columns)
        return {name: with_faults(found[name], block.faults, block) for name in columns}

    def locate(self, index: int) -> str:
        starts = list(self._starts)
        if not starts:
            return super().locate(index)
        start = starts[bisect_right(starts, index) - 1]
        path, row, line = self._starts[start]
        return (
            f"{path}, row {row + index - start}" if line is None else f"{path}, line {line + index - start}"
        )

    def files(self) -> Sequence[Path]:
        return self._paths


def with_faults(column: Column, faults: Mapping[int, str], block: Block) -> Column:
    if not faults:
        return column
    return [
        Failure(faults[row], block.place(row)) if row in faults else c for row, c in enumerate(cells(column))
    ]
