"""Transforms: ops that turn some of a row's values into others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from feedline.data import Array, Column, Failure, Role, Schema, TensorSpec
from feedline.data.budget import spend
from feedline.data.columns import cell, to_value
from feedline.errors import DataError, FeedlineError
from feedline.ops.dice import STREAM_HELP, Dice
from feedline.ops.op import Op
from feedline.ops.params import param

Draws: TypeAlias = dict[str, Any]
"""Random parameters by name: an array with an entry per row for a chunk, and that entry for one row."""


@dataclass(frozen=True)
class Call:
    """What a transform is told besides its input."""

    specs: Sequence[TensorSpec]
    """Of the input columns. Trust a value over its spec, which may know nothing."""
    dice: Dice | None = None
    whole_chunks: bool = False
    """Whether `apply_chunk` may be used."""
    out: Array | None = None
    """Batch memory for the first output column. A transform that fills it returns this very array."""
    outputs: int | None = None
    """How many columns are wanted, if the caller has names for them."""
    check_stop: Callable[[], None] = lambda: None
    names: Sequence[str] = ()
    """The names of the columns that are wanted."""


class Named(list[Any]):
    """Values that `apply` gives for columns by name, in whatever order."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__(columns.values())
        self.names = list(columns)

    def for_columns(self, names: Sequence[str]) -> list[Any]:
        if set(names) != set(self.names):
            raise DataError(
                f"it gave a dict of the columns {self.names}, but the output names are {list(names)}. "
                "Set output_columns to the dict's keys."
            )
        return [self[self.names.index(name)] for name in names]


class Transform(Op, internal=True):
    """Write `apply`, and `infer` if the dtype or shape changes. Inputs must not be changed in place."""

    accepts: ClassVar[tuple[Role, ...]] = ()
    """The roles it is meant for, best first: the editor preselects a column by them. Empty means any."""
    pointwise: ClassVar[bool] = False
    """Each output value depends only on the input value in its place, and on its channel."""
    transposes: ClassVar[bool] = False
    """It turns HWC into CHW."""
    geometric: ClassVar[bool] = False
    """It moves pixels, and with them the boxes, their labels and the mask listed after the image."""
    fills_out: ClassVar[bool] = False
    """It can write into `Call.out`."""
    edits_out: ClassVar[bool] = False
    """Its input may be `Call.out` itself, which it then changes in place."""

    @property
    def is_random(self) -> bool:
        return False

    @property
    def is_pure(self) -> bool:
        """Whether passes may change which rows it sees, how often and in what order."""
        return True

    @property
    def output_names(self) -> tuple[str, ...]:
        """The columns that it gives where the user names none. Empty for those that it gets."""
        return ()

    def output_count(self, inputs: int) -> int | None:
        """How many columns it gives for so many, or None if only a run can tell."""
        return inputs

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        """The specs of the output. Raise a PlanError that says what to do if the input cannot fit."""
        return list(specs)

    def default_columns(self, schema: Schema) -> Sequence[str]:
        """Those it works on when none are given. Empty for the first whose role it accepts."""
        return ()

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        """Look at one row of each chunk that went well, to `notify` of a doubt about a column by its name."""

    def files_read(self, columns: Sequence[Column]) -> list[str]:
        """The files that it opens for these rows, so that a cache after it notices when they change."""
        return []

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        """The random parameters of every row in a chunk."""
        return {}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        """One row: a value per output column, in the engine's form (see `feedline.data.columns`)."""
        raise FeedlineError("a transform must define apply().")

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        """All rows at once, with the bytes that `apply` gives. None, or any error, falls back to `apply`."""
        return None

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        """Transform a chunk that has no failed cell. A row that raises gets a Failure in each output."""
        rows = len(columns[0])
        try:
            draws = {} if call.dice is None else self.draw(call.dice.rows(...), columns, call.specs)
            if call.whole_chunks and (whole := self.apply_chunk(columns, draws, call)) is not None:
                return whole
        except Exception:
            draws = None  # going row by row shows which of them is at fault
        results: list[Sequence[Any] | Failure] = []
        for row in range(rows):
            call.check_stop()
            try:
                values = self._apply_row(columns, row, draws, call)
                if isinstance(values, Named) and call.names:
                    values = values.for_columns(call.names)
                results.append(made := _checked(values, call.outputs))
                spend(made[0].nbytes if made else 0)
            except Exception as error:
                results.append(failure_from(error))
        return by_column(results, call.outputs or self.output_count(len(columns)) or 1)

    def _apply_row(
        self, columns: Sequence[Column], row: int, draws: Draws | None, call: Call
    ) -> Sequence[Any]:
        values = [cell(column, row) for column in columns]
        if draws is None and call.dice is not None:
            alone = slice(row, row + 1)
            draws, row = self.draw(call.dice.rows(alone), [c[alone] for c in columns], call.specs), 0
        return self.apply(values, {name: drawn[row] for name, drawn in (draws or {}).items()}, call.specs)

    def __call__(self, *values: Any) -> Any:
        """Apply it at once to one row's values. Several outputs come as a tuple."""
        from feedline.ops.execute import Execute

        return Execute([self])(*values)


class RandomTransform(Transform, internal=True):
    """A transform that defines `draw`."""

    stream: int | None = param(STREAM_HELP, default=None, minimum=0, kw_only=True)

    @property
    def is_random(self) -> bool:
        return True


def draws_by_row(draws: Draws, rows: int) -> list[Draws]:
    return [{name: drawn[row] for name, drawn in draws.items()} for row in range(rows)]


def _checked(values: Sequence[Any], wanted: int | None) -> list[Any]:
    if not isinstance(values, list | tuple):
        raise DataError("apply() must return a list with a value per output column.")
    if wanted is not None and len(values) != wanted:
        raise DataError(
            f"the number of values that it gave, {len(values)}, is not the number of columns, {wanted}. "
            "Return a tuple with one value per column, or name them all in output_columns."
        )
    return [v if type(v) is np.ndarray and v.dtype.kind != "U" else to_value(v) for v in values]


def failure_from(error: BaseException) -> Failure:
    if isinstance(error, FeedlineError):
        return Failure(error.reason, error.place, error.node, error.origin, error.__cause__)
    return Failure(f"{type(error).__name__}: {error}".strip(), cause=error)


def by_column(rows: Sequence[Sequence[Any] | Failure], width: int) -> list[Column]:
    """Rows of values as columns. A failed row fails in each of them."""
    width = next((len(row) for row in rows if not isinstance(row, Failure)), width)
    return [[row if isinstance(row, Failure) else row[k] for row in rows] for k in range(width)]
