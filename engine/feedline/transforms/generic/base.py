"""What the generic transforms share: dtypes, constants, and treating each listed column alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from feedline.data import Array, Column, TensorList, TensorSpec
from feedline.data.columns import spec_of, to_value
from feedline.data.spec import plain_dtype
from feedline.errors import PlanError
from feedline.limits import MAX_RECORD_BYTES
from feedline.ops import Call, Draws, Transform

NumberType: TypeAlias = Literal[
    "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
    "float16", "float32", "float64",
]  # fmt: skip
Constant: TypeAlias = int | float | bool | str


def with_dtype_name(values: Mapping[str, Any], parameter: str) -> Mapping[str, Any]:
    """The parameters, with a NumPy, MindSpore or PyTorch dtype among them replaced by its name."""
    if values.get(parameter) is None:
        return values
    try:
        name = plain_dtype(values[parameter]).name
    except (TypeError, ValueError):
        name = str(values[parameter]).lower().rpartition(".")[2]
    return {**values, parameter: "str" if name == "string" else name}


def constants_for(dtype: np.dtype[Any], constants: Any, parameter: str) -> Array:
    """A parameter's value as an array of a column's dtype, which must be able to hold it."""
    given = np.array(constants, object)
    is_text = dtype.kind in "OU"
    if all(isinstance(item, str) == is_text for item in given.flat):
        if is_text:
            return given
        try:
            with np.errstate(over="raise"):
                held = given.astype(dtype)
            if dtype.kind == "f" or held.tolist() == given.tolist():
                return held
        except (ArithmeticError, ValueError):
            pass
    raise PlanError(
        f"a column of {plain_dtype(dtype).name} cannot hold the {parameter} {constants!r}. "
        "Change the value, or put a TypeCast first."
    )


def check_result_size(count: int, dtype: np.dtype[Any]) -> None:
    if count * dtype.itemsize > MAX_RECORD_BYTES:
        raise PlanError(f"the result would take more than {MAX_RECORD_BYTES:,} bytes. Choose a smaller size.")


class ColumnTransform(Transform, internal=True):
    """It does the same to each listed column, and to each element of a ragged batch."""

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec

    def compute(self, rows: Array, spec: TensorSpec) -> Array:
        """`rows` has one more axis than `spec`, in front, and so has the result."""
        return rows

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        return [self._infer_ragged(spec) if spec.ragged else self.infer_one(spec) for spec in specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return [self._apply_one(value, spec) for value, spec in zip(values, specs, strict=True)]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        dense = [column for column in columns if not isinstance(column, list)]
        if len(dense) < len(columns):
            return None
        return [self._checked_compute(rows, spec) for rows, spec in zip(dense, call.specs, strict=True)]

    def _apply_one(self, value: Any, spec: TensorSpec) -> Any:
        if not isinstance(value, TensorList):
            return self._checked_compute(value[np.newaxis], spec)[0, ...]
        made = self._infer_ragged(spec_of(value))
        elements = [self._apply_one(to_value(element), element_of(spec)) for element in value]
        return TensorList(elements, made.dtype)

    def _checked_compute(self, rows: Array, spec: TensorSpec) -> Array:
        if not spec.is_fixed:  # what the plan could not check is checked on the values
            self.infer_one(TensorSpec(rows.dtype, rows.shape[1:], batch_dims=spec.batch_dims))
        return self.compute(rows, spec)

    def _infer_ragged(self, spec: TensorSpec) -> TensorSpec:
        made = self.infer_one(element_of(spec))
        shape = None if spec.shape is None or made.shape is None else (spec.shape[0], *made.shape)
        return made.replace(shape=shape, batch_dims=spec.batch_dims, ragged=True)


def element_of(batch: TensorSpec) -> TensorSpec:
    shape = None if batch.shape is None else batch.shape[1:]
    return batch.replace(shape=shape, batch_dims=max(batch.batch_dims - 1, 0), ragged=False)
