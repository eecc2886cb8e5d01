"""A run of rows stored by column, with what the engine must know about each row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from feedline.data import columns as col
from feedline.data.columns import Array, Column, Failure, Value

Row: TypeAlias = dict[str, Value]

# The columns of Chunk.tags.
IDENTITY = 0
"""What random draws are keyed by. A repeated row gets a new one."""
SOURCE_ROW_ID = 1
"""The same for every occurrence of a source row, so that splits cannot leak."""
SOURCE = 2
"""The number of the source within the execution tree."""
INDEX = 3
"""The row's index in that source."""

MEMBERS = "#members"
"""In previews, a column of rows made of others: for each member, its position in the input, then its tags."""


class Chunk:
    """`tags` says which row each one is. `cursors` says where to resume so as to go on after it."""

    __slots__ = ("columns", "cursors", "tags")

    def __init__(self, columns: dict[str, Column], tags: Array, cursors: Array) -> None:
        self.columns = columns
        self.tags = tags
        self.cursors = cursors

    @classmethod
    def from_source(cls, columns: dict[str, Column], indices: Array, source: int = 0) -> Chunk:
        tags = np.empty((len(indices), 4), np.int64)
        tags[...] = indices[:, None]
        tags[:, SOURCE] = source
        return cls(columns, tags, tags[:, INDEX:] + 1)

    @classmethod
    def concat(cls, parts: Sequence[Chunk]) -> Chunk:
        if len(parts) == 1:
            return parts[0]
        return cls(
            {name: col.concat([part.columns[name] for part in parts]) for name in parts[0].columns},
            np.concatenate([part.tags for part in parts]),
            np.concatenate([part.cursors for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def identities(self) -> Array:
        return self.tags[:, IDENTITY]

    @property
    def nbytes(self) -> int:
        return self.tags.nbytes + sum(map(col.nbytes, self.columns.values()))

    def slice(self, start: int, stop: int | None = None) -> Chunk:
        rows = slice(start, stop)
        return Chunk({n: c[rows] for n, c in self.columns.items()}, self.tags[rows], self.cursors[rows])

    def take(self, rows: Array) -> Chunk:
        """The rows at these positions."""
        columns = {name: col.take(column, rows) for name, column in self.columns.items()}
        return Chunk(columns, self.tags.take(rows, axis=0), self.cursors.take(rows, axis=0))

    def where(self, keep: Array) -> Chunk:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def with_columns(self, columns: dict[str, Column]) -> Chunk:
        return Chunk(columns, self.tags, self.cursors)

    def with_cursors(self, cursors: Array) -> Chunk:
        return Chunk(self.columns, self.tags, cursors)

    def with_tag(self, tag: int, values: Array) -> Chunk:
        tags = self.tags.copy()
        tags[:, tag] = values
        return Chunk(self.columns, tags, self.cursors)

    def failures(self, names: Iterable[str] | None = None) -> dict[int, Failure]:
        """For each row with a failed cell among these columns, its first one, in row order."""
        found: dict[int, Failure] = {}
        for name in self.columns if names is None else names:
            if isinstance(column := self.columns[name], list) and Failure in map(type, column):
                for row, value in enumerate(column):
                    if type(value) is Failure:
                        found.setdefault(row, value)
        return found and dict(sorted(found.items()))

    def compact_row(self, position: int) -> Row:
        """With its text as object arrays."""
        return {name: col.cell(column, position) for name, column in self.columns.items()}

    def row(self, position: int) -> Row:
        """One good row as users get it."""
        return {name: col.to_public(col.cell(column, position)) for name, column in self.columns.items()}
