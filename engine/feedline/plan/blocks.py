"""Readers of files in which reading can start at any row whose place is known."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feedline.data import Array, Column
from feedline.plan.source import RECORD_COLUMNS, Columns, RecordReader, StreamReader
from feedline.storage import Location


class Mark(NamedTuple):
    """A place in a file, just before a row."""

    row: int = 0
    """How many rows the file has before it."""
    offset: int = 0
    """In bytes. Where a footer lists the blocks it is the reader's own number, such as a row group's."""
    line: int = 0
    """One more number that the reader needs to go on from here."""


FILE_START = Mark()
"""Ahead of any header."""


@dataclass(frozen=True)
class Span:
    """What to read of one file."""

    file: int
    """Its position in `files()`."""
    columns: Sequence[str]
    by_chunk: bool = True
    start: Mark = FILE_START
    stop: Mark | None = None
    """Read as though the file ended here."""
    run_bytes: int = 2**21
    """No run should be much larger, unless one row is."""


class RowRun(NamedTuple):
    """Consecutive rows of one file that have been read and counted, but not parsed."""

    rows: int
    nbytes: int
    """About how much memory it holds."""
    parse: Callable[[], Columns]
    """It may be called on any thread after the file is closed, or never."""
    starts: Callable[[], tuple[Array, Array]] | None = None
    """For each row, the `offset` and `line` of the Mark before it. None where reading cannot start, as in a
    compressed file. It is called only while a file is indexed, before the next run is asked for."""


class BlockReader(StreamReader):
    """Write `files` and `runs`. The engine then reads ahead, resumes by seeking and can shuffle blocks.

    Several threads call `runs` at once, also for one file.
    """

    row_rule: str = ""
    """Every setting that decides where rows start, such as the encoding. An index is kept under it."""

    def __init__(self) -> None:
        self.first_rows = [0]
        """The index of each file's first row, as far as the engine has counted."""

    @abstractmethod
    def files(self) -> Sequence[Location]:
        """Pinned, in the order of their rows."""

    @abstractmethod
    def runs(self, span: Span) -> Iterator[RowRun]:
        """The span's rows, bad ones too. Which rows there are must not depend on the columns, or on `start`.

        Open the file with `start=` and `stop=`, so that no more of it is fetched. Only from the very start of
        a file should the first runs be short.
        """

    def listed_blocks(self, file: int) -> Sequence[Mark] | None:
        """Where a footer says so: the start of each block, beginning with FILE_START, and then the end."""
        return None

    def place(self, file: int, row: int) -> str:
        """For messages. `row` counts within the file."""
        return f"{self.files()[file]}, row {row}"

    def locate(self, index: int) -> str:
        file = min(bisect_right(self.first_rows, index), len(self.files())) - 1
        return self.place(file, index - self.first_rows[file])

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Callable[[], Columns]]:
        count = 0
        for file in range(len(self.files())):
            self.first_rows[file : file + 1] = [count]
            for run in self.runs(Span(file, columns, by_chunk)):
                if run.rows:
                    count += run.rows
                    yield run.parse


class BlockRecordReader(BlockReader, RecordReader):
    """Its `runs` also take RECORD_COLUMNS as the columns, and then give what `records` would."""

    def records(self) -> Iterator[tuple[Column, Array]]:
        for parse in self.scan(RECORD_COLUMNS, by_chunk=True):
            records, frames = map(parse().__getitem__, RECORD_COLUMNS)
            assert not isinstance(frames, list)
            yield records, frames
