"""Slice, and the text in which its selections are stored."""

from __future__ import annotations

import ast
import operator
import reprlib
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import PlanError
from feedline.ops import param
from feedline.transforms.generic.base import ColumnTransform

_FORMS = "Give for each axis a number, a list of numbers or a range, as in '0, [1, 3], 2:8'."


class Slice(ColumnTransform):
    """Keep part of each axis.

    `Slice(0, [1, 3], slice(2, 8))` is `Slice("0, [1, 3], 2:8")`. Unlike in NumPy, every selection is for one
    axis and keeps it: a number leaves a size of 1, and None or `...` takes that axis whole.
    """

    category = "Shapes"

    slices: str = param("A selection per axis, such as 0, [1, 3], 2:8. Later axes stay whole.", initial=":")

    def __init__(self, *selections: Any, **named: Any) -> None:
        super().__init__(*([", ".join(map(_written, selections))] if selections else []), **named)

    def validate(self) -> None:
        _parsed(self.slices)

    @cached_property
    def selections(self) -> list[slice | list[int]]:
        """For each leading axis, a range or the positions to keep."""
        return _parsed(self.slices)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.shape is None:
            return spec.replace(channels=None, normalized=None)
        if len(self.selections) > len(spec.shape):
            raise PlanError(
                f"slices has {len(self.selections)} selections, but the column has the shape {spec.shape}. "
                "Give at most one per axis."
            )
        shape = list(spec.shape)
        for axis, selection in enumerate(self.selections):
            shape[axis] = _size_after(selection, shape[axis], axis)
        return self._with_kept_channels(spec).replace(shape=tuple(shape))

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        for axis, selection in enumerate(self.selections, 1):
            rows = rows[(*[slice(None)] * axis, selection)]
        return rows

    def _with_kept_channels(self, spec: TensorSpec) -> TensorSpec:
        if spec.shape is None or spec.layout not in ("HWC", "CHW"):
            return spec
        axis = len(spec.shape) - (1 if spec.layout == "HWC" else 3)
        if axis >= len(self.selections) or spec.shape[axis] < 0:
            return spec
        count = spec.shape[axis]
        kept = np.arange(count)[self.selections[axis]].tolist()
        if spec.channels is not None and len(spec.channels) == count:
            spec = spec.replace(channels="".join(spec.channels[c] for c in kept))
        if spec.normalized is not None and len(spec.normalized[0]) == count:
            spec = spec.replace(normalized=tuple(tuple(each[c] for c in kept) for each in spec.normalized))
        return spec


def _size_after(selection: slice | list[int], size: int, axis: int) -> int:
    if isinstance(selection, slice):
        return -1 if size < 0 else len(range(size)[selection])
    for position in selection:
        if size >= 0 and not -size <= position < size:
            raise PlanError(f"axis {axis} has {size} items, so there is none at {position}. Select another.")
    return len(selection)


def _written(selection: Any) -> str:
    if selection is None or selection is ...:
        return ":"
    if isinstance(selection, slice | range):
        bounds = (selection.start, selection.stop, selection.step)
        return ":".join("" if bound is None else str(bound) for bound in bounds).removesuffix(":")
    if isinstance(selection, list | tuple) or np.ndim(selection):
        return f"[{', '.join(map(str, selection))}]"
    return str(selection)


def _parsed(text: str) -> list[slice | list[int]]:
    try:
        match ast.parse(f"_[{text}]", mode="eval").body:
            case ast.Subscript(ast.Name(), ast.Tuple(axes)):
                return [_selection(axis) for axis in axes]
            case ast.Subscript(ast.Name(), axis):
                return [_selection(axis)]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise PlanError(f"slices cannot be {reprlib.repr(text)}. {_FORMS}")


def _selection(written: ast.expr) -> slice | list[int]:
    if isinstance(written, ast.Slice):
        selection = slice(*(b and ast.literal_eval(b) for b in (written.lower, written.upper, written.step)))
        selection.indices(0)  # refuses fractions and a step of 0
        return selection
    value = ast.literal_eval(written)
    if value is None or value is ...:
        return slice(None)
    return [operator.index(position) for position in (value if isinstance(value, list) else [value])]
