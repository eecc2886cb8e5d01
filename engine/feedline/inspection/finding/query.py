"""Which rows to show, and in what order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Field(NamedTuple):
    column: str
    measure: str


PATHS = Field("", "path")
"""The rows' paths, whether or not a column holds them."""


@dataclass(frozen=True)
class Condition:
    """The measure is one of `values`, or else from `low` up to but without `high`."""

    field: Field
    caption: str
    values: tuple[int | float | str, ...] = ()
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True)
class Query:
    conditions: tuple[Condition, ...] = ()
    """All must hold."""
    search: str = ""
    """It must be part of the path or of a text column, in any letter case."""
    order: Field | None = None
    descending: bool = False

    def __bool__(self) -> bool:
        return self.selects or self.order is not None

    @property
    def selects(self) -> bool:
        return bool(self.conditions or self.search)
