"""Transforms that lengthen, join, copy or thin out values."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.data import Array, Column, TensorList, TensorSpec
from feedline.data.columns import copied, spec_of
from feedline.errors import PlanError
from feedline.notices import notify
from feedline.ops import Call, Draws, Transform, param
from feedline.roles import role_of
from feedline.roles.names import class_padding_warning, holds_classes
from feedline.transforms.generic.base import ColumnTransform, Constant, check_result_size, constants_for


class PadEnd(ColumnTransform):
    """Pad each axis at its end up to a size, or cut it down to that size."""

    category = "Shapes"
    accepts = ("tokens",)

    pad_shape: Sequence[int | None] = param(
        "The size of each axis. None or -1 leaves an axis as it is.", initial=(16,), minimum=-1
    )
    pad_value: Constant | None = param(
        "What to pad with. None for the column's own value for that, or else 0 or empty text.", default=None
    )

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.dtype is not None:
            self._padding(spec.dtype, spec)
        if spec.shape == ():
            return spec
        return spec.replace(shape=self._padded(spec.shape or (-1,) * len(self.pad_shape)))

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        if rows.ndim == 1:  # a scalar has no end to pad
            return rows
        shape = self._padded(rows.shape[1:])
        check_result_size(math.prod(shape), rows.dtype)
        padded = np.full((len(rows), *shape), self._padding(rows.dtype, spec), rows.dtype)
        shared = tuple(map(slice, map(min, rows.shape, padded.shape)))
        padded[shared] = rows[shared]
        return padded

    def _padded(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if len(shape) != len(self.pad_shape):
            raise PlanError(
                f"pad_shape has {len(self.pad_shape)} sizes, but the column has the shape {shape}. "
                "Give one size per axis."
            )
        return tuple(
            old if new is None or new < 0 else new for old, new in zip(shape, self.pad_shape, strict=True)
        )

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        for name, value, spec in zip(names, values, specs, strict=True):
            is_zero = self.pad_value is None and role_of(spec).pad_value(spec) is None
            is_list = isinstance(value, np.ndarray) and value.ndim > 0 and value.dtype.kind in "iu"
            grows = is_list and any(map(operator.lt, value.shape, self._padded(value.shape)))
            if is_zero and grows and holds_classes(name, spec):
                notify(f"padding-{name}", class_padding_warning(name, spec, "pad_value=-100"))

    def _padding(self, dtype: np.dtype[Any], spec: TensorSpec) -> Array:
        blank = "" if dtype.kind in "OU" else role_of(spec).pad_value(spec) or 0
        return constants_for(dtype, blank if self.pad_value is None else self.pad_value, "pad_value")


class Concatenate(Transform):
    """Join the listed columns into one, with constants before and after them.

    The columns must have one dtype. A scalar counts as a vector of length 1.
    """

    category = "Shapes"

    axis: int = param("The axis to join along.", default=0)
    prepend: Sequence[Constant] | None = param("Values to put first.", default=None)
    append: Sequence[Constant] | None = param("Values to put last.", default=None)

    def _assign(self, values: Mapping[str, Any]) -> None:
        lone = {n: [values[n]] for n in ("prepend", "append") if np.isscalar(values.get(n))}
        super()._assign({**values, **lone})

    def output_count(self, inputs: int) -> int | None:
        return 1

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        _refuse_ragged(specs)
        dtypes = list(dict.fromkeys(spec.dtype for spec in specs if spec.dtype is not None))
        if len(dtypes) > 1:
            raise PlanError(
                f"the columns differ in dtype ({', '.join(d.name for d in dtypes)}). Put a TypeCast first."
            )
        for dtype in dtypes:
            self._ends(dtype)
        shapes = [spec.shape or (1,) for spec in specs if spec.shape is not None]
        shape = self._joined(shapes) if len(shapes) == len(specs) else None
        kept = specs[0].role in ("text", "tokens", "boxes", "label") and len({s.role for s in specs}) == 1
        role = specs[0].role if kept else None
        return [TensorSpec(dtypes[0] if dtypes else None, shape, role, batch_dims=specs[0].batch_dims)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        self.infer([spec_of(value) for value in values])
        return [self._join([value[np.newaxis] for value in values])[0]]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        dense = [column for column in columns if not isinstance(column, list)]
        if len(dense) < len(columns):
            return None
        self.infer([TensorSpec(rows.dtype, rows.shape[1:]) for rows in dense])
        return [self._join(dense)]

    def _ends(self, dtype: np.dtype[Any]) -> list[Array]:
        return [constants_for(dtype, getattr(self, name) or (), name) for name in ("prepend", "append")]

    def _joined(self, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        rank = len(shapes[0])
        if not -rank <= self.axis < rank:
            raise PlanError(f"a column of shape {shapes[0]} has no axis {self.axis}. Choose another axis.")
        along = self.axis % rank
        sizes = list(zip(*shapes, strict=False))
        others = [set(each) - {-1} for axis, each in enumerate(sizes) if axis != along]
        if any(len(shape) != rank for shape in shapes) or any(len(known) > 1 for known in others):
            raise PlanError(
                f"the shapes {list(shapes)} must be equal on all but axis {self.axis}. Pad them first."
            )
        extra = len(self.prepend or ()) + len(self.append or ())
        joined = [max(each) for each in sizes]
        joined[along] = -1 if -1 in sizes[along] else sum(sizes[along]) + extra
        return tuple(joined)

    def _join(self, columns: Sequence[Array]) -> Array:
        columns = [rows[:, np.newaxis] if rows.ndim == 1 else rows for rows in columns]
        along = self.axis % (columns[0].ndim - 1) + 1
        before, after = columns[0].shape[:along], columns[0].shape[along + 1 :]
        first, last = (
            np.broadcast_to(end.reshape(len(end), *[1] * len(after)), (*before, len(end), *after))
            for end in self._ends(columns[0].dtype)
        )
        return np.concatenate([first, *columns, last], axis=along)


class Duplicate(Transform):
    """Give a column twice, so that each copy can go its own way. Name both in the output columns."""

    category = "Columns"

    def output_count(self, inputs: int) -> int | None:
        return 2 * inputs

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        return [*specs, *specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return [*values, *(value.copy() for value in values)]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        return [*columns, *map(copied, columns)]


class Unique(Transform):
    """Find a column's distinct values, in the order they first occur.

    It gives three columns: those values, the position among them of each input value, and their counts.
    """

    category = "Shapes"

    def output_count(self, inputs: int) -> int | None:
        return 3

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        _refuse_ragged(specs)
        if len(specs) != 1:
            raise PlanError(f"it works on one column, not {len(specs)}. List only one.")
        shape, int32 = specs[0].shape, np.dtype(np.int32)
        size = -1 if shape is None or -1 in shape else math.prod(shape)
        return [TensorSpec(specs[0].dtype, (-1,)), TensorSpec(int32, (size,)), TensorSpec(int32, (-1,))]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        if isinstance(values[0], TensorList):
            _refuse_ragged([spec_of(values[0])])
        distinct, first, positions, counts = np.unique(
            values[0].ravel(), return_index=True, return_inverse=True, return_counts=True, equal_nan=False
        )
        order = np.argsort(first)
        return [
            distinct[order],
            np.argsort(order)[positions].astype(np.int32),
            counts[order].astype(np.int32),
        ]


def _refuse_ragged(specs: Sequence[TensorSpec]) -> None:
    if any(spec.ragged for spec in specs):
        raise PlanError("it cannot work on a ragged batch. Move it ahead of the batch, or use padded_batch.")
