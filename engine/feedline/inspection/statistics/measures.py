"""What can be told of one row, to sort and filter by."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from feedline.data import Array

VALUE = "value"
_FEW_NUMBERS = 1024


@dataclass(frozen=True)
class Measure:
    """It is written as Python, so that a scan and the Filter node made from it cannot disagree."""

    name: str
    code: str
    """An expression, with `{x}` for the cell. It may use `np`."""
    plots: tuple[str, ...] = ()
    """The topics of the cards that filter by it."""
    gives: Literal["number", "numbers", "text", "texts"] = "number"
    """Of several, any one lets a row pass a filter."""
    opening: str = ""
    """An expression for what `code` gets in place of the cell, such as its pixels. Measures share it."""
    imports: str = ""

    @property
    def is_text(self) -> bool:
        return self.gives.startswith("text")

    @property
    def is_several(self) -> bool:
        return self.gives.endswith("s")


@cache
def compiled(code: str, imports: str) -> Callable[[Any], Any]:
    """The text is a Summary's own, never a user's or a request's."""
    scope: dict[str, Any] = {}
    exec(f"import numpy as np\n{imports}\nmeasure = lambda x: {code.format(x='x')}", scope)
    function: Callable[[Any], Any] = scope["measure"]
    return function


def of_values(first: Array, values: tuple[str, ...], lengths: tuple[str, ...]) -> Iterator[Measure]:
    """For cells like this one, with the topics of the cards that show their values and their lengths."""
    is_text = first.dtype.kind in "OUT"
    if is_text and not first.ndim:
        yield Measure(VALUE, "str({x})", values, "text")
        yield Measure("length", "len(str({x}))", lengths)
        return
    if is_text:
        yield Measure(VALUE, "np.ravel({x})", values, "texts")
    elif first.dtype.kind not in "buif":
        return
    elif not first.ndim:
        yield Measure(VALUE, "float({x})", values)
    elif first.dtype.kind != "f" or first.size <= _FEW_NUMBERS:
        yield Measure(VALUE, "np.unique({x})", values, "numbers")
    else:
        yield Measure("mean", "{x}.mean(dtype=float)", values)
    if first.ndim:
        yield Measure("length", "len({x})", lengths)
