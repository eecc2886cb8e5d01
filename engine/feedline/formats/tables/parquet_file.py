"""Reading a Parquet file's footer and row groups, from a disk or in few requests from a server."""

from __future__ import annotations

import io
import os
from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from feedline.errors import DataError
from feedline.storage import Location
from feedline.storage.faults import FileChangedError
from feedline.storage.waiting import at_once

_TAIL_BYTES = 2**16
_LARGEST_REQUEST = 2**22
"""A column of a row group that is larger is read as a stream."""
_LARGEST_GAP = 2**14
"""Between two wanted columns, this much is cheaper to fetch than to skip."""
_AHEAD_BYTES = 2**24


class Footer(NamedTuple):
    metadata: pq.FileMetaData
    schema: pa.Schema


def read_footer(path: Location) -> Footer:
    tail = path.read_bytes(-min(max(path.size() // 256, 2**12), _TAIL_BYTES))  # every rank reads each footer
    size = int.from_bytes(tail[-8:-4], "little") + 8
    if tail.endswith(b"PAR1") and len(tail) < size <= path.size():
        tail = path.read_bytes(-size)
    try:
        file = pq.ParquetFile(pa.BufferReader(tail))
        footer = Footer(file.metadata, file.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = f"it cannot be read as Parquet. Check that it was copied whole. pyarrow says: {error}"
        raise DataError(reason, place=str(path)) from error
    rows = [footer.metadata.row_group(group).num_rows for group in range(footer.metadata.num_row_groups)]
    if min(rows, default=0) < 0 or footer.metadata.num_rows not in (0, sum(rows)):  # some writers leave it 0
        reason = "the row counts in its footer do not add up, so it is damaged. Copy or write it again."
        raise DataError(reason, place=str(path))
    return footer


def read_batches(
    path: Location, footer: Footer, groups: range, fields: Sequence[str], rows: int, size: int, ahead: bool
) -> Generator[tuple[int, dict[str, Any]], None, None]:
    """Runs of at most `rows` rows and about `size` bytes: their length, and an array or an error by field.

    Without `ahead`, no more is fetched than the runs that are asked for need.
    """
    with ExitStack() as stack:
        ranges = None
        if path.is_remote:
            wanted = [_byte_ranges(footer.metadata.row_group(group), fields) for group in groups]
            ranges = stack.enter_context(closing(_Ranges(path, wanted, ahead)))
        # As text, a name would have to be UTF-8.
        raw = stack.enter_context(
            pa.PythonFile(ranges, "r") if ranges else pa.OSFile(os.fsencode(path.local()))
        )
        # Without a buffer size, each column of a row group would be read whole.
        file = pq.ParquetFile(
            raw,
            metadata=footer.metadata,
            buffer_size=2**16,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        for number, group in enumerate(groups):
            about = footer.metadata.row_group(group)
            step = max(1, min(rows, size * about.num_rows // max(about.total_byte_size, 1)))
            if ranges:
                ranges.enter(number)
            # One reader to a field, so that damage to one leaves the others as they would be alone.
            readers = {field: _arrays(file, footer.schema, group, field, step) for field in fields}
            for start in range(0, about.num_rows, step):
                arrays = {field: next(reader) for field, reader in readers.items()}
                if path.has_changed():
                    raise FileChangedError(place=str(path))
                yield min(step, about.num_rows - start), arrays


def _arrays(file: Any, schema: pa.Schema, group: int, field: str, size: int) -> Iterator[Any]:
    """A field's arrays of `size` rows. From where the file is damaged, the error takes their place."""
    problem: Exception = EOFError("it holds fewer rows than the footer says.")
    left = file.metadata.row_group(group).num_rows
    while field not in schema.names:
        yield pa.nulls(size)
    try:
        for batch in file.iter_batches(size, [group], [field], use_threads=False):
            if len(batch) != min(size, left):
                break
            left -= len(batch)
            batch.validate(full=True)
            yield batch[field]
    except (pa.ArrowException, OSError, KeyError) as error:
        if getattr(error, "errno", None):  # the disk's or the server's fault, which must not be skipped
            raise
        problem = error
    while True:
        yield problem


def _byte_ranges(group: pq.RowGroupMetaData, fields: Sequence[str]) -> list[range]:
    found, prefixes = [], tuple(f"{field}." for field in fields)
    for column in map(group.column, range(group.num_columns)):
        if f"{column.path_in_schema}.".startswith(prefixes):
            start = min(filter(None, [column.dictionary_page_offset, column.data_page_offset]), default=0)
            found.append(range(start, start + column.total_compressed_size))
    return found


class _Ranges(io.RawIOBase):
    """A remote file for pyarrow, which reads its columns side by side, a little of each in turn."""

    def __init__(self, path: Location, groups: list[list[range]], ahead: bool) -> None:
        self._path, self._groups, self._ahead, self._position = path, groups, ahead, 0
        self._parts: list[range] = []
        for part in sorted((part for group in groups for part in group), key=lambda part: part.start):
            last = self._parts[-1] if ahead and self._parts else None
            if last and part.start - last.stop <= _LARGEST_GAP and part.stop - last.start <= _LARGEST_REQUEST:
                self._parts[-1] = range(last.start, max(last.stop, part.stop))
            else:
                self._parts.append(part)
        self._starts = [part.start for part in self._parts]
        self._files: dict[int, BinaryIO] = {}

    def enter(self, group: int) -> None:
        """Fetch what this group needs, and the small parts after it, all at once."""
        needed = {self._part_at(part.start) for part in self._groups[group]}
        for number in [number for number in self._files if number < min(needed, default=0)]:
            self._files.pop(number).close()
        if missing := sorted(needed - self._files.keys()):
            size = sum(len(self._parts[number]) for number in missing)
            for number in range(max(needed) + 1, len(self._parts) * self._ahead):
                if (size := size + max(len(self._parts[number]), _AHEAD_BYTES // 32)) > _AHEAD_BYTES:
                    break
                missing += [number] * (number not in self._files)
            at_once(self._fetch, missing)

    def _fetch(self, number: int) -> None:
        part = self._parts[number]
        if self._ahead and len(part) <= _LARGEST_REQUEST:
            self._files[number] = io.BytesIO(self._path.read_bytes(part.start, part.stop))
        else:
            stop = part.stop if self._ahead else min(part.stop, part.start + _LARGEST_REQUEST // 4)
            self._files[number] = self._path.open(start=part.start, stop=stop)

    def _part_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def read(self, size: int = -1) -> bytes:
        start, number = self._position, self._part_at(self._position)
        if (file := self._files.get(number)) and 0 <= size <= self._parts[number].stop - start:
            file.seek(start - self._parts[number].start * isinstance(file, io.BytesIO))
            data = file.read(size)
        else:
            data = self._path.read_bytes(start, None if size < 0 else start + size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._path.size())[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()
        super().close()
