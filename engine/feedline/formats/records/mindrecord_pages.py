"""Laying out the pages, the index and the header of a MindRecord shard."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from feedline.errors import DataError
from feedline.formats.records.mindrecord import LENGTH_BYTES, VERSION

_INDEX_COLUMNS = (
    "ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END",
    "ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END",
)  # fmt: skip


class Sizes(NamedTuple):
    header: int
    page: int


class Frames(NamedTuple):
    """One row, with the values of its index fields."""

    raw: bytes
    blob: bytes
    indexed: list[int]

    @property
    def nbytes(self) -> int:
        return len(self.raw) + len(self.blob) + 2 * LENGTH_BYTES


def write_pages(
    path: Path,
    index: Path,
    name: str,
    shard: int,
    sizes: Sizes,
    indexed: Sequence[str],
    rows: Iterable[Frames],
) -> list[dict[str, Any]]:
    """Write the rows and their index, and return the pages for the header. `name` is the shard's own."""
    columns = [f"{column} INT NOT NULL" for column in _INDEX_COLUMNS]
    columns += [f"INC_{k} INT, {field}_0 INTEGER" for k, field in enumerate(indexed)]
    key = ", ".join(["ROW_ID", *(f"INC_{k}" for k in range(len(indexed)))])
    slots = ", ".join(["?"] * len(_INDEX_COLUMNS) + ["0, ?"] * len(indexed))
    try:
        with path.open("wb") as file, closing(sqlite3.connect(index)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")  # a file that is not finished is thrown away
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
            database.execute("INSERT INTO SHARD_NAME VALUES (?)", [name])
            database.execute(f"CREATE TABLE INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
            pages = _Pages(file, shard, sizes)
            for group in _groups(rows, sizes.page):
                database.executemany(f"INSERT INTO INDEXES VALUES ({slots})", pages.add(group))
    except sqlite3.Error as error:
        raise DataError(f"its index cannot be written: {error}. Check the free space.", place=name) from error
    return pages.described


def write_header(path: Path, sizes: Sizes, contents: Mapping[str, Any]) -> None:
    fixed = {"compression_size": 0, "statistics": None, "version": VERSION}
    header = {**contents, **fixed, "header_size": sizes.header, "page_size": sizes.page}
    text = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
    if LENGTH_BYTES + len(text) > sizes.header:
        raise DataError("the header cannot list so many pages and shards. Choose another number of shards.")
    with path.open("r+b") as file:
        file.write(_framed(text))
        file.truncate(max(file.seek(0, 2), sizes.header))


def _framed(data: bytes) -> bytes:
    return len(data).to_bytes(LENGTH_BYTES, "little") + data


def _groups(rows: Iterable[Frames], page_size: int) -> Iterator[list[Frames]]:
    group: list[Frames] = []
    raw = blob = 0
    for row in rows:
        raw_size, blob_size = LENGTH_BYTES + len(row.raw), LENGTH_BYTES + len(row.blob)
        if max(raw_size, blob_size) > page_size:
            reason = f"a row takes {row.nbytes:,} bytes, and a MindRecord page holds {page_size:,}. "
            raise DataError(reason + "Make the rows smaller, or write a .tfrecord file.")
        raw, blob = raw + raw_size, blob + blob_size
        if max(raw, blob) > page_size:
            yield group
            group, raw, blob = [], raw_size, blob_size
        group.append(row)
    if group:
        yield group


class _Pages:
    """A group's blobs get a page of their own. Its scalars follow the last group's while there is room."""

    def __init__(self, file: BinaryIO, shard: int, sizes: Sizes) -> None:
        self._file, self._shard, self._sizes = file, shard, sizes
        self._raw_pages: list[dict[str, Any]] = []
        self._groups = self._rows = 0
        self.described: list[dict[str, Any]] = []

    def add(self, group: Sequence[Frames]) -> Iterator[tuple[int, ...]]:
        """Write a group, giving each row's entry for the index."""
        raw_size = sum(LENGTH_BYTES + len(row.raw) for row in group)
        if not self._raw_pages or self._raw_pages[-1]["page_size"] + raw_size > self._sizes.page:
            self._raw_pages.append(self._new_page("RAW_DATA", len(self._raw_pages), 0, 0, []))
        raw = self._raw_pages[-1]
        raw["row_group_ids"].append({"id": self._groups, "offset": raw["page_size"]})
        filler = [{"id": 0, "offset": 0}]
        blob = self._new_page("BLOB_DATA", self._groups, self._rows, self._rows + len(group), filler)
        raw_at = self._append(raw, (row.raw for row in group))
        blob_at = self._append(blob, (row.blob for row in group))
        for n, row in enumerate(group):
            raw_place = raw["page_id"], *raw_at[n : n + 2]
            yield self._rows + n, *raw_place, self._groups, blob["page_id"], *blob_at[n : n + 2], *row.indexed
        self._groups, self._rows = self._groups + 1, self._rows + len(group)

    def _new_page(self, kind: str, type_id: int, start: int, end: int, groups: list[Any]) -> dict[str, Any]:
        page = {"page_id": len(self.described), "shard_id": self._shard, "page_size": 0}
        rows = {"start_row_id": start, "end_row_id": end, "row_group_ids": groups}
        self.described.append({**page, "page_type": kind, "page_type_id": type_id, **rows})
        return self.described[-1]

    def _append(self, page: dict[str, Any], frames: Iterable[bytes]) -> list[int]:
        """The offsets in the page at which the frames start, and the last ends."""
        offsets = [page["page_size"]]
        self._file.seek(self._sizes.header + page["page_id"] * self._sizes.page + offsets[0])
        for frame in frames:
            offsets.append(offsets[-1] + self._file.write(_framed(frame)))
        page["page_size"] = offsets[-1]
        return offsets
