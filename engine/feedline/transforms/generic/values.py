"""Transforms that work out each value anew."""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.ops import param
from feedline.roles import role_of
from feedline.transforms.generic.base import (
    ColumnTransform,
    Constant,
    NumberType,
    check_result_size,
    constants_for,
    with_dtype_name,
)


def cast(values: Array, dtype: str) -> Array:
    """Fractions are cut off, and integers that do not fit wrap around."""
    if dtype == "str":
        return values.astype(str).astype(object)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            if not np.isfinite(values).all():
                raise DataError(
                    f"NaN and infinity cannot become {dtype}. Filter them out or replace them first."
                )
            # A direct cast of a float that does not fit gives whatever the CPU's vector unit likes.
            _notice_overflow(values, dtype)
            return values.astype(np.int64).astype(dtype, copy=False)
        if values.dtype.kind in "iuf" and not np.can_cast(values.dtype, dtype) and dtype != "bool":
            _notice_overflow(values, dtype)
        return values.astype(dtype, copy=False)


def _notice_overflow(values: Array, dtype: str) -> None:
    is_float = np.dtype(dtype).kind == "f"
    if not values.size or (is_float and dtype != "float16"):
        return
    limits: Any = np.finfo(dtype) if is_float else np.iinfo(dtype)
    for extreme in values.min().item(), values.max().item():
        if math.isfinite(extreme) and not float(limits.min) <= math.trunc(extreme) <= float(limits.max):
            outcome = "becomes infinite" if is_float else "wraps around"
            notify("overflow", f"{extreme} does not fit {dtype}, and {outcome}. Choose a wider dtype.")


def cast_spec(spec: TensorSpec, dtype: str) -> TensorSpec:
    if spec.is_text and dtype != "str":
        raise PlanError("the column holds text. Use text.ToNumber to read numbers from it.")
    target = np.dtype(dtype)
    if target.kind == "U":
        return TensorSpec(target, spec.shape, "text", batch_dims=spec.batch_dims)
    if spec.dtype == np.uint8 and spec.value_range is None and role_of(spec).is_decoded_image:
        spec = spec.replace(value_range=(0, 255))  # the dtype will no longer tell
    if target.kind == "f" or spec.dtype == target:
        return spec.replace(dtype=target)
    if target.kind != "b" and spec.value_range is not None:
        low, high = map(math.trunc, spec.value_range)
        if np.iinfo(target).min <= low and high <= np.iinfo(target).max:
            return spec.replace(dtype=target, value_range=(low, high))
    return spec.replace(dtype=target, value_range=None, normalized=None)


class TypeCast(ColumnTransform):
    """Change the dtype.

    Nothing is rescaled: fractions are cut off, and integers that do not fit wrap around, with a warning.
    """

    category = "Values"

    data_type: NumberType | Literal["str"] = param("The new dtype.", initial="float32")

    @property
    def pointwise(self) -> bool:  # type: ignore[override]
        """A look-up table of a narrow cast would warn of values that no row holds."""
        return self.data_type not in ("int8", "uint8", "int16", "uint16", "uint32", "uint64")

    def _assign(self, values: Mapping[str, Any]) -> None:
        super()._assign(with_dtype_name(values, "data_type"))

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return cast_spec(spec, self.data_type)

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        return cast(rows, self.data_type)


class OneHot(ColumnTransform):
    """Turn each class number into a vector with a 1 at that position.

    A label of shape (1,) counts as a scalar. The result keeps the label's dtype, or is float64 if smoothed.
    """

    category = "Values"
    accepts = ("label",)

    num_classes: int = param("How many classes there are.", initial=10, minimum=1)
    smoothing_rate: float = param(
        "The share of the 1 that is spread evenly over all classes.", default=0.0, minimum=0, maximum=1
    )

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.dtype is not None and spec.dtype.kind not in "iu":
            raise PlanError(
                f"it needs whole class numbers, not {spec}. Put a TypeCast or a text.Lookup first."
            )
        shape = spec.shape
        if shape is not None:
            may_be_one = -1 in shape[spec.batch_dims :] and not _is_list_of_labels(spec)
            shape = None if may_be_one else (*_squeezed(shape, spec), self.num_classes)
        dtype = np.dtype(np.float64) if self.smoothing_rate else spec.dtype
        role = spec.role if role_of(spec).is_label else None
        return TensorSpec(dtype, shape, role, class_names=spec.class_names, batch_dims=spec.batch_dims)

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        if (outside := rows[(rows < 0) | (rows >= self.num_classes)]).size:
            raise DataError(
                f"the label {outside[0]} is not from 0 to {self.num_classes - 1}. "
                "Raise num_classes, or filter such rows out."
            )
        dtype = np.dtype(np.float64) if self.smoothing_rate else rows.dtype
        check_result_size(rows[0].size * self.num_classes, dtype)
        floor = self.smoothing_rate / self.num_classes
        vectors = np.full((rows.size, self.num_classes), floor, dtype)
        vectors[np.arange(rows.size), rows.ravel()] = 1 - self.smoothing_rate + floor
        return vectors.reshape(len(rows), *_squeezed(rows.shape[1:], spec), self.num_classes)


def _is_list_of_labels(spec: TensorSpec) -> bool:
    """Such as one per box: a list that happens to hold one label stays a list."""
    role = role_of(spec)
    return (role.is_label or role.is_tokens) and -1 in (spec.shape or ())[spec.batch_dims :]


def _squeezed(shape: tuple[int, ...], spec: TensorSpec) -> tuple[int, ...]:
    if _is_list_of_labels(spec):
        return shape
    return (*shape[: spec.batch_dims], *(size for size in shape[spec.batch_dims :] if size != 1))


class Fill(ColumnTransform):
    """Replace every value with a constant, keeping the dtype and shape."""

    category = "Values"

    fill_value: Constant = param("The constant. The column's dtype must be able to hold it.", initial=0)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.dtype is not None:
            constants_for(spec.dtype, self.fill_value, "fill_value")
        return spec.replace(value_range=None)

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        return np.full_like(rows, constants_for(rows.dtype, self.fill_value, "fill_value"))


class Relational(Enum):
    """The comparisons that Mask can make."""

    EQ = "=="
    NE = "!="
    GT = ">"
    GE = ">="
    LT = "<"
    LE = "<="


_COMPARISONS: dict[Relational, np.ufunc] = {
    Relational.EQ: np.equal,
    Relational.NE: np.not_equal,
    Relational.GT: np.greater,
    Relational.GE: np.greater_equal,
    Relational.LT: np.less,
    Relational.LE: np.less_equal,
}


class Mask(ColumnTransform):
    """Compare each value with a constant, giving True or False, or 1 or 0."""

    category = "Values"

    operator: Relational = param("The comparison, with the value on its left.", initial=Relational.NE)
    constant: Constant = param("What each value is compared with.", initial=0)
    dtype: NumberType = param("The dtype of the result.", default="bool")

    def _assign(self, values: Mapping[str, Any]) -> None:
        super()._assign(with_dtype_name(values, "dtype"))

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.dtype is not None and spec.is_text != isinstance(self.constant, str):
            wanted = "text" if spec.is_text else "a number"
            raise PlanError(f"the column is {spec}, so constant must be {wanted}, not {self.constant!r}.")
        role = spec.role if role_of(spec).is_mask else None
        return TensorSpec(np.dtype(self.dtype), spec.shape, role, spec.layout, batch_dims=spec.batch_dims)

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        result: Array = _COMPARISONS[self.operator](rows, self.constant).astype(self.dtype, copy=False)
        return result
