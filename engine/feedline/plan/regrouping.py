"""The bases of dataset ops that make new rows out of several consecutive ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from feedline.data import Row
from feedline.errors import FeedlineError
from feedline.ops import Dice
from feedline.plan.node import ENDLESS, Node
from feedline.plan.row_maps import Groups, ManyToOne, RowMap


class NewRow(NamedTuple):
    values: Mapping[str, Any]
    """A value for each column of the op's schema."""
    members: Sequence[int]
    """The numbers of the given rows that it was made from. The first names it in messages."""
    rest: tuple[int, int] = (0, 0)
    """For a Repacking: the number of the first row that is not used up, and how far into that row it is."""


class Regrouping(Node, internal=True):
    """It gets only good rows, and must not change their arrays. Text is an object array of `str`."""

    category = "Rows"
    changes_count = True

    @property
    def reads(self) -> Sequence[str]:
        """The columns that it gets."""
        return list(self.input.schema)

    @property
    def row_map(self) -> RowMap:
        return ManyToOne()

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return set(self.reads)

    def infer_size(self) -> int | None:
        return self.input.size if self.input.size in (0, ENDLESS) else self.row_map.size(self.input.size)


class Grouping(Regrouping, internal=True):
    """Makes rows of each group of `group_size` rows, on the worker threads. Write `combine`."""

    @property
    def group_size(self) -> int:
        raise FeedlineError("a Grouping must define group_size.")

    @property
    def rows_made(self) -> int | None:
        """Of a full group, or None if that depends on the rows. A short group makes its share, rounded up."""
        return 1

    @property
    def drops_short_group(self) -> bool:
        return False

    @property
    def row_map(self) -> RowMap:
        if self.rows_made is None:
            return ManyToOne()
        return Groups(self.group_size, self.rows_made, self.drops_short_group)

    def combine(self, rows: Sequence[Row], dice: Dice | None) -> Iterable[NewRow]:
        """The new rows of one group. An op that is also a RandomNode gets dice, with a number per row."""
        raise FeedlineError("a Grouping must define combine().")


class Repacking(Regrouping, internal=True):
    """Makes rows whose borders ignore those of its input's rows, as in cutting text into blocks."""

    def repack(self, rows: Iterator[Row], offset: int) -> Iterator[NewRow]:
        """Start `offset` into the first row. Given the `rest` of a new row, it must go on with the next."""
        raise FeedlineError("a Repacking must define repack().")
