"""Record formats hold flat lists of a few types. This is what it takes to get the written values back."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from feedline.data import Array, TensorList, TensorSpec, Value
from feedline.data.spec import role_facts_from_json, role_facts_to_json
from feedline.errors import DataError

NOTE_KEY = "#feedline"
"""The name, or the start of the name, of a field that only Feedline reads."""
DTYPE_NAMES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "str", "bytes",
)  # fmt: skip


@dataclass(frozen=True)
class Stored:
    """A column of a file."""

    spec: TensorSpec
    shape_field: str | None = None
    """The field with each row's dimensions, if they do not follow from the number of items."""
    exact_field: str | None = None
    """The field with the raw float64s, if the column's own can hold only float32."""


def describe_columns(columns: Mapping[str, Stored]) -> str:
    """The note that Feedline's writers leave in a file, where other readers do not look."""
    return json.dumps({NOTE_KEY: {name: _describe(column) for name, column in columns.items()}})


def described_columns(note: str | bytes) -> dict[str, Stored]:
    """The columns in such a note. Any other text describes none."""
    try:
        return {name: _column(described) for name, described in json.loads(note)[NOTE_KEY].items()}
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return {}


def describe_spec(spec: TensorSpec) -> dict[str, Any]:
    """All that is known of a column, as JSON values."""
    known = {field.name: getattr(spec, field.name) for field in fields(spec) if field.name != "details"}
    known["dtype"] = None if spec.dtype is None else spec.dtype.name
    return {name: value for name, value in known.items() if value or name == "shape"} | role_facts_to_json(
        spec
    )


def flatten(value: Value) -> tuple[Array, list[int]]:
    """The items and the dimensions. Those of a TensorList are its length, then each element's."""
    if not isinstance(value, TensorList):
        return value.ravel(), list(value.shape)
    parts = [element.ravel() for element in value]
    items = np.concatenate(parts) if parts else np.empty(0, value.dtype)
    return items, [len(value), *(size for element in value for size in element.shape)]


def unflatten(items: Array, spec: TensorSpec, dimensions: Sequence[int] | None = None) -> Value:
    """The value that `flatten` took apart. Without `dimensions`, the spec's shape may have one -1."""
    shape = (-1,) if spec.shape is None else spec.shape
    if dimensions is None and shape == (-1,):
        return items
    if dimensions is None:
        return _reshaped(items, fitted_shape(shape, len(items)))
    if not spec.ragged:
        _check_fit(dimensions, shape)
        return _reshaped(items, dimensions)
    rank = len(shape) - 1
    count = dimensions[0] if dimensions else -1
    if count < 0 or len(dimensions) != 1 + count * rank or (rank == 0 and count != len(items)):
        raise _misfit(len(items), dimensions)
    elements, end = [], 0
    for number in range(count):
        element_shape = dimensions[1 + number * rank : 1 + (number + 1) * rank]
        _check_fit(element_shape, shape[1:])
        start, end = end, end + math.prod(element_shape)
        elements.append(_reshaped(items[start:end], element_shape))
    if end != len(items):
        raise _misfit(len(items), dimensions)
    return TensorList(elements, spec.dtype, shape[1:])


def fitted_shape(shape: tuple[int, ...], count: int) -> tuple[int, ...]:
    """`shape` with its -1 worked out, so that it holds `count` items."""
    known = math.prod(size for size in shape if size != -1)
    fitted = tuple(count // max(known, 1) if size == -1 else size for size in shape)
    if math.prod(fitted) != count or shape.count(-1) > 1:
        raise _misfit(count, shape)
    return fitted


def narrowed(items: Array, dtype: np.dtype[Any]) -> Array:
    """Numbers in another dtype. An integer that it cannot hold is an error; uint64 takes an int64's bits."""
    if items.dtype == dtype:
        return items
    with np.errstate(over="ignore", invalid="ignore"):
        result = items.astype(dtype)
    if dtype.kind in "biu" and dtype != np.uint64 and (lost := items[result != items]).size:
        raise DataError(f"holds {lost[0]}, which does not fit {dtype.name}. Choose a wider type.")
    return result


def _reshaped(items: Array, shape: Sequence[int]) -> Array:
    try:
        return items.reshape(shape)
    except ValueError:
        raise _misfit(len(items), shape) from None


def _check_fit(dimensions: Sequence[int], shape: Sequence[int]) -> None:
    pairs = zip(dimensions, shape, strict=False)
    if len(dimensions) != len(shape) or any(size < 0 or known not in (-1, size) for size, known in pairs):
        raise DataError(f"has the shape {reprlib.repr(list(dimensions))} in place of {list(shape)}.")


def _misfit(count: int, shape: Sequence[int]) -> DataError:
    return DataError(f"holds {count} values, which do not fill the shape {reprlib.repr(list(shape))}.")


def _describe(column: Stored) -> dict[str, Any]:
    helpers = {"shape_field": column.shape_field, "exact_field": column.exact_field}
    return describe_spec(column.spec) | {key: name for key, name in helpers.items() if name}


def _column(described: dict[str, Any]) -> Stored:
    """A file may hold anything, so each part is checked or converted."""

    def one_of(name: str, choices: Sequence[Any]) -> Any:
        return choices[choices.index(described.get(name))]

    def floats(values: Any) -> Any:
        return tuple(map(float, values))

    def optional(name: str, convert: Any) -> Any:
        return convert(described[name]) if name in described else None

    spec = TensorSpec(
        np.dtype(one_of("dtype", DTYPE_NAMES)),
        tuple(max(int(size), -1) for size in described["shape"]),
        role=optional("role", str),
        layout=one_of("layout", (None, "HWC", "CHW", "HW")),
        channels=optional("channels", str),
        value_range=optional("value_range", lambda pair: floats([pair[0], pair[1]])),
        normalized=optional("normalized", lambda pair: (floats(pair[0]), floats(pair[1]))),
        class_names=optional("class_names", lambda names: tuple(map(str, names))),
        batch_dims=one_of("batch_dims", (None, *range(len(described["shape"]) + 1))) or 0,
        ragged=bool(described.get("ragged")),
        **role_facts_from_json(described),
    )
    return Stored(spec, optional("shape_field", str), optional("exact_field", str))
