"""What is known of where the rows of one opened source start."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from feedline.plan.blocks import FILE_START, BlockReader, Mark, RowRun, Span
from feedline.runtime.blocks import index as indexes
from feedline.runtime.blocks.index import FileIndex, Indexer, Published
from feedline.storage import Location
from feedline.storage.faults import FileChangedError
from feedline.storage.waiting import AT_ONCE, READ_AHEAD, at_once, check_stop, using

WHOLE_FILE = 2**24
"""The first request for a file that is read through."""
_BYTES_BETWEEN_MARKS = 2**23
_LOCAL_SCANS = 4


class Place(NamedTuple):
    file: int
    first_row: int
    """That of the file, in the source."""
    mark: Mark


def catalog_of(reader: BlockReader) -> Catalog:
    if "catalog" not in vars(reader):
        vars(reader).setdefault("catalog", Catalog(reader))
    return cast(Catalog, vars(reader)["catalog"])


class Catalog:
    """Threads and runs share it. All that it holds is a fact about the pinned files."""

    def __init__(self, reader: BlockReader) -> None:
        self.reader, self.files, self.rule = reader, reader.files(), indexes.rule_of(reader)
        self.is_remote = any(file.is_remote for file in self.files)
        self.indexes: dict[int, FileIndex] = {}
        self._marks: dict[int, list[Mark]] = {}
        """Those met so far in the files that have no index."""
        self._first_rows = {0: 0}
        self._published: dict[Location, dict[str, Published]] = {}
        self._lock = threading.Lock()

    def known(self, number: int) -> FileIndex | None:
        """A file's index, if it can be had without a scan."""
        if number not in self.indexes:
            file = self.files[number]
            if (marks := self.reader.listed_blocks(number)) is not None:
                self.indexes[number] = FileIndex(np.array(marks, np.int64), file.size())
            elif found := indexes.cached(self.rule, file) or self._published_for(file):
                self.indexes[number] = found
        return self.indexes.get(number)

    def _published_for(self, file: Location) -> FileIndex | None:
        with self._lock:
            if (folder := file.parent) not in self._published:
                self._published[folder] = indexes.read_published(folder, self.rule)
        entry = self._published[folder].get(file.name)
        return entry.found if entry and entry.fits(file) else None

    def complete(self) -> list[FileIndex]:
        """Every file's index. Those that have none are scanned."""
        if missing := [number for number in range(len(self.files)) if number not in self.indexes]:
            at_once(self._scan, missing, "Indexing files", AT_ONCE if self.is_remote else _LOCAL_SCANS)
        found = [self.indexes[number] for number in range(len(self.files))]
        firsts = list(accumulate((index.rows for index in found[:-1]), initial=0))
        self._first_rows, self.reader.first_rows = dict(enumerate(firsts)), firsts
        return found

    def _scan(self, number: int) -> None:
        if self.known(number) is None:
            with indexes.scanning_alone(self.rule, self.files[number]), using(READ_AHEAD, WHOLE_FILE):
                span = Span(number, list(self.reader.schema)[:1])
                for _ in self.runs(span, indexing=True) if self.known(number) is None else ():
                    check_stop()

    def publish(self) -> list[Location]:
        folders: dict[Location, dict[Location, FileIndex]] = {}
        for number, (file, index) in enumerate(zip(self.files, self.complete(), strict=True)):
            if self.reader.listed_blocks(number) is None:
                folders.setdefault(file.parent, {})[file] = index
        return [indexes.publish(folder, self.rule, found) for folder, found in folders.items()]

    def runs(self, span: Span, indexing: bool) -> Generator[RowRun, None, None]:
        """The reader's runs. Marking every row costs time, so `indexing` is a choice."""
        number, file = span.file, self.files[span.file]
        if number in self.indexes and span.start.row and self.indexes[number].size != file.size():
            raise FileChangedError(place=str(file))
        has_index = number in self.indexes or (indexing and self.reader.listed_blocks(number) is not None)
        indexer = Indexer(file) if indexing and not has_index and span.start == FILE_START else None
        marks = self._marks[number] = indexer.marks if indexer else self._marks.get(number, [FILE_START])
        row, unmarked = span.start.row, 0
        with closing(cast(Generator[RowRun, None, None], self.reader.runs(span))) as runs:
            for run in runs:
                if indexer:
                    indexer.add(run)
                elif run.starts and run.rows and unmarked > _BYTES_BETWEEN_MARKS and row > marks[-1].row:
                    marks.append(Mark(row, *(int(each[0]) for each in run.starts())))
                    unmarked = 0
                row, unmarked = row + run.rows, unmarked + run.nbytes
                yield run
        if indexer:
            self.indexes[number] = indexer.finished()
            indexes.keep(self.rule, file, self.indexes[number])
        if has_index or indexer:
            self._marks.pop(number, None)

    def starts_at(self, number: int, row: int) -> None:
        """Note a file's first row. Files before it that were passed over count as empty in messages."""
        self._first_rows[number] = row
        first_rows = self.reader.first_rows
        first_rows += [row] * (number + 1 - len(first_rows))
        first_rows[number] = row

    def nearest(self, row: int) -> Place:
        """The last place up to a row of the source that is known without asking storage."""
        first, number = max((first, n) for n, first in self._first_rows.copy().items() if first <= row)
        marks = self._marks.get(number, [FILE_START])
        mark = marks[bisect_right(marks, row - first, key=itemgetter(0)) - 1]
        return Place(
            number, first, self.indexes[number].before(row - first) if number in self.indexes else mark
        )

    def seek(self, row: int) -> Place:
        """The last place up to a row that can be found without a scan."""
        if not row:
            return Place(0, 0, FILE_START)
        number, first, _ = self.nearest(row)
        ahead = 1
        while number < len(self.files):
            if number not in self.indexes:
                at_once(self.known, range(number, min(number + ahead, len(self.files))))
                ahead = AT_ONCE if self.is_remote else 1
            if (index := self.indexes.get(number)) is None or row < first + index.rows:
                return self.nearest(row)
            number, first = number + 1, first + index.rows
            if number < len(self.files):
                self.starts_at(number, first)
        return Place(number, first, FILE_START)

    def end_of(self, rows: int) -> tuple[int, Mark | None]:
        """How many files hold the first so many rows, and where to stop in the last, as far as is known."""
        number = 0
        while (index := self.indexes.get(number)) is not None:
            if rows <= index.rows:
                return number + 1, index.after(rows)
            number, rows = number + 1, rows - index.rows
        return len(self.files), None

    def note(self, row: int) -> list[int | str] | None:
        """For a resume state, so that it can seek on a machine that has no index."""
        number, first, mark = self.nearest(row)
        key = indexes.key_of_file(self.rule, self.files[number]) if first + mark.row else ""
        return [key, number, first, *mark] if key else None

    def learn(self, note: Sequence[int | str]) -> None:
        """From a state. A note about another file, or another version of it, is passed over."""
        number, first, *mark = numbers = cast(list[int], note[1:])
        if not all(type(each) is int and 0 <= each < 2**62 for each in numbers) or len(mark) != len(
            FILE_START
        ):
            raise TypeError
        if number < len(self.files) and note[0] == indexes.key_of_file(self.rule, self.files[number]):
            self.starts_at(number, first)
            self._marks.setdefault(number, sorted({FILE_START, Mark(*mark)}))
