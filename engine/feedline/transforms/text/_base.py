"""What the text transforms share: checks of their input, and arrays of strings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import Array, TensorList, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import Transform


class TextTransform(Transform, internal=True):
    category = "Text"


def text_array(strings: Sequence[str]) -> Array:
    array = np.empty(len(strings), object)
    array[:] = strings
    return array


def plain(value: Any) -> Array:
    if isinstance(value, TensorList):
        raise DataError("it cannot take a ragged batch. Put it before the batch.")
    return np.asarray(value)


def strings_of(value: Any) -> list[str]:
    array = plain(value)
    if array.size and array.dtype.kind not in "OU":
        raise DataError(f"it needs text, not {array.dtype}. Choose a text column.")
    strings: list[str] = array.ravel().tolist()
    return strings


def one_string(value: Any) -> str:
    return strings_of(ranked(value, (0,)))[0]


def check(spec: TensorSpec, ranks: Sequence[int] = (), *, text: bool = True) -> None:
    """Refuse a column that is known not to be text, or to have none of these ranks."""
    if spec.ragged:
        raise PlanError("it cannot take a ragged batch. Put it before the batch.")
    if text and spec.dtype is not None and not spec.is_text:
        raise PlanError(f"it needs text, not {spec}. Choose a text column.")
    if ranks and spec.shape is not None and len(spec.shape) not in ranks:
        raise PlanError(_wrong_rank(spec.shape, ranks))


def ranked(value: Any, ranks: Sequence[int]) -> Array:
    array = plain(value)
    if array.ndim not in ranks:
        raise DataError(_wrong_rank(array.shape, ranks))
    return array


def _wrong_rank(shape: tuple[int, ...], ranks: Sequence[int]) -> str:
    if not shape:
        return "it needs a list of tokens, not a single value. Put a tokenizer before it."
    wanted = "a list of tokens" if 1 in ranks else "one string"
    return f"it needs {wanted} per row, not the shape {shape}. Put it before any batch or other tokenizer."
