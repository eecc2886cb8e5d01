"""Making a column of a feature of `tf.train.Example` records."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorSpec, Value
from feedline.data import columns as col
from feedline.errors import DataError, PlanError
from feedline.formats.records import example, stored
from feedline.formats.records.example_runs import Lists
from feedline.formats.records.stored import Stored
from feedline.roles import role_of
from feedline.sources._fields import BYTE_STRING, as_text

Features = dict[bytes, bytes]


def inferred(values: example.Values) -> TensorSpec:
    return BYTE_STRING if isinstance(values, list) else TensorSpec(getattr(values, "dtype", None), (-1,))


class Decoder:
    """Makes one column from its feature, and from the one with its shape or exact values if there is one."""

    def __init__(self, name: str, column: Stored, pads: bool, fill: Any = None) -> None:
        self.name = name
        self._pads = pads
        self._spec = column.spec
        names = [column.exact_field or name, *filter(None, [column.shape_field])]
        self.keys = [each.encode(errors="replace") for each in names]
        self._is_raw = column.exact_field is not None
        self._fill = None if fill is None else self._filling(fill)
        self._when_absent = self._fill
        if fill is None and -1 in (self._spec.shape or ()) and len(self.keys) == 1 and not self._is_file:
            self._when_absent = self._value(None)

    @property
    def _is_file(self) -> bool:
        return self._spec.shape == (-1,) and (role_of(self._spec).is_file or role_of(self._spec).is_mask)

    def _filling(self, fill: Any) -> Value:
        """One value fills a fixed shape, and is the only item of a list."""
        spec, items = self._spec, np.array(fill, object).ravel()
        dtype = spec.dtype or (np.dtype(np.float32) if float in map(type, items) else np.dtype(np.int64))
        with suppress(DataError, ValueError, TypeError, OverflowError):
            if isinstance(fill, str) and dtype.kind != "U":
                items = self._items([fill.encode()])
            elif dtype.kind == "U" or dtype.kind == "S":
                items = self._items([str(item).encode() for item in items])
            elif (numbers := np.array(items.tolist())).dtype.kind in "biuf":
                items = stored.narrowed(numbers, dtype)
            else:
                raise ValueError
            shape = spec.shape or ()
            if not isinstance(fill, tuple) and -1 not in shape and len(items) == 1:
                items = items.repeat(math.prod(shape))
            return stored.unflatten(items, spec)
        raise PlanError(f"the feature {self.name!r} is {spec}, which cannot hold {fill!r}. Change its fill.")

    def cell(self, features: Features | Failure) -> Value | Failure:
        if isinstance(features, Failure):
            return features
        try:
            found = [example.parse_values(features[key]) for key in self.keys]
        except KeyError:
            advice = f"Give it a value with fill={{{self.name!r}: ...}}, leave it out, or skip bad rows."
            absent = self._when_absent
            return Failure(f"the record has no feature {self.name!r}. {advice}") if absent is None else absent
        except DataError as error:
            return Failure(error.reason)
        if found[0] is None and self._fill is not None:
            return self._fill
        try:
            return self._value(*found)
        except DataError as error:
            return Failure(f"the feature {self.name!r} {error.reason}")

    def from_lists(self, lists: Sequence[Lists]) -> Column:
        spec = self._spec
        matrix = lists[0].matrix() if len(lists) == 1 else None
        if matrix is not None and spec.dtype is not None and spec.dtype.kind in "biuf":
            shape = stored.fitted_shape(spec.shape or (), matrix.shape[1] // (8 if self._is_raw else 1))
            values = matrix.ravel()
            items = self._items([values.tobytes()] if values.dtype == np.uint8 else values)
            if len(items) == len(matrix) * math.prod(shape):
                return stored.unflatten(items, TensorSpec(spec.dtype, (len(matrix), *shape)))  # type: ignore[return-value]
        return col.stacked(
            [self._value(*found) for found in zip(*(each.each() for each in lists), strict=True)]
        )

    def _value(self, values: example.Values, dimensions: example.Values = None) -> Value:
        sizes = None
        if len(self.keys) > 1:
            if not isinstance(dimensions, np.ndarray) or dimensions.dtype != np.int64:
                raise DataError("has a shape that is not a list of whole numbers.")
            sizes = dimensions.tolist()
        return stored.unflatten(self._items(values), self._spec, sizes)

    def _items(self, values: example.Values) -> Array:
        dtype = self._spec.dtype
        if dtype is None:
            dtype = inferred(values).dtype or np.dtype(np.int64)
        if values is None:
            return np.empty(0, object if dtype.kind == "U" else dtype)
        if not isinstance(values, list):
            if dtype.kind in ("f" if values.dtype.kind == "f" else "biu"):
                return stored.narrowed(values, dtype)
        elif dtype.kind == "U":
            return np.array([as_text(item) for item in values], object)
        elif dtype.kind == "S":
            return np.array(values, f"S{max(_widest(values), 1)}")
        elif dtype.char in "bB":
            return np.frombuffer(b"".join(_padded(values) if self._pads else values), dtype)
        elif self._is_raw and dtype == np.float64 and len(values) == 1 and len(values[0]) % 8 == 0:
            return np.frombuffer(values[0], "<f8")
        held = "bytes" if isinstance(values, list) else values.dtype.name
        raise DataError(f"holds {held}, not {dtype.name}. Declare it in features as what it holds.")


def _padded(strings: list[bytes]) -> list[bytes]:
    """With spaces to one length, so that several strings in an undeclared feature can be told apart."""
    width = _widest(strings)
    return [string.ljust(width) for string in strings]


def _widest(strings: list[bytes]) -> int:
    width = max(map(len, strings), default=0)
    if width * len(strings) > 2**20 + 64 * sum(map(len, strings)):
        raise DataError("holds strings too unequal to pad to one length. Declare it in features as str[-1].")
    return width
