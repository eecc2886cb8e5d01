"""How a node's rows follow from its inputs' rows. Ranks, workers, Ray, previews and traces all ask this.

A cursor here is the one that the node's operator has when each input's cursor is a position in that input.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

ENDLESS = -1
"""The size of a node whose rows never end."""


class InputRow(NamedTuple):
    input: int
    position: int
    repetition: int = 0


class RowMap:
    """It tells nothing, so a row can be found only by running the node from its start."""

    by_position: ClassVar[bool] = False
    """The number of its rows follows from that of its inputs'."""
    on_shares: ClassVar[bool] = False
    """Each rank may run it on its own share of the input."""
    has_members: ClassVar[bool] = False
    """A row is made of several good input rows. Bad ones end here."""

    def input_range(self, start: int, stop: int) -> tuple[int, int] | None:
        """The input rows that make these rows, if arithmetic tells."""
        return None

    def size(self, rows: int | None) -> int | None:
        """How many rows it makes of so many. Whoever answers `input_range` answers this."""
        return None

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int] | None:
        """How to begin at a row. `sizes` are the inputs' exact sizes, or 0 where they are not known."""
        return None

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow] | None:
        """The input rows behind the row with this position and cursor."""
        return None


class OneToOne(RowMap):
    by_position = True

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(0, position)]


@dataclass(frozen=True)
class Span(RowMap):
    """A selection of consecutive rows: those from `start` on, or the first `count`."""

    by_position = True
    start: int = 0
    count: int | None = None

    def input_range(self, start: int, stop: int) -> tuple[int, int]:
        return self.start + start, self.start + (stop if self.count is None else min(stop, self.count))

    def size(self, rows: int | None) -> int | None:
        if rows is None or rows == ENDLESS:
            return rows if self.count is None or (rows is None and self.count) else self.count
        left = max(rows - self.start, 0)
        return left if self.count is None else min(left, self.count)

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int]:
        return [self.start + position, 1 if self.count is None else position]

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(0, self.start + position)]


class Chosen(RowMap):
    """A selection that takes a look at all rows, or at many, as a shuffle does."""


class EveryNth(Chosen):
    by_position = True


class Kept(RowMap):
    """A selection in which each row decides for itself."""

    on_shares = True

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(0, cursor[0] - 1)]


class OneToMany(RowMap):
    on_shares = True

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(0, cursor[0])]  # the cursor stands before the parent


class ManyToOne(RowMap):
    """What the rows hold decides which of them go together."""

    on_shares = True
    has_members = True


@dataclass(frozen=True)
class Groups(ManyToOne):
    """Every `rows_in` rows make `rows_out`. A short last group makes its share of that, rounded up."""

    by_position = True
    rows_in: int
    rows_out: int = 1
    drop_remainder: bool = False

    def input_range(self, start: int, stop: int) -> tuple[int, int]:
        """Whole groups, so they may make more rows than these."""
        return start // self.rows_out * self.rows_in, -(-stop // self.rows_out) * self.rows_in

    def size(self, rows: int | None) -> int | None:
        if rows is None or rows == ENDLESS:
            return rows
        rows -= rows % self.rows_in if self.drop_remainder else 0
        return -(-rows * self.rows_out // self.rows_in)

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int]:
        """The group's first input row, and how many of its rows are passed over."""
        return [self.input_range(position, position)[0], position % self.rows_out]


class Repeated(RowMap):
    by_position = True
    on_shares = True

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int] | None:
        return [position % sizes[0], position // sizes[0]] if sizes[0] else None

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(0, cursor[0] - 1, cursor[-1])]


@dataclass(frozen=True)
class SideBySide(RowMap):
    """Each row joins the rows in its position in all inputs."""

    by_position = True
    inputs: int

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int]:
        return [position] * self.inputs

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(number, position) for number in range(self.inputs)]


class EndToEnd(RowMap):
    by_position = True

    def cursor_at(self, position: int, sizes: Sequence[int]) -> list[int] | None:
        if not all(sizes):
            return None
        number = min(bisect_right(list(accumulate(sizes)), position), len(sizes) - 1)
        return [position - sum(sizes[:number]), number]

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        return [InputRow(cursor[-1], cursor[0] - 1)]


@dataclass(frozen=True)
class Interleaved(RowMap):
    inputs: int

    def came_from(self, position: int, cursor: Sequence[int]) -> list[InputRow]:
        """The latest row of each input. The row's tags tell which of them it is."""
        return [InputRow(number, cursor[number] - 1) for number in range(self.inputs)]
