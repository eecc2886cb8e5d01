"""Comparing rows bit for bit."""

import numpy as np

from feedline import TensorList


def frozen(value):
    """A row or a value as nested tuples that are equal only if dtype, shape and bytes are."""
    if isinstance(value, dict):
        return tuple((name, frozen(item)) for name, item in value.items())
    if isinstance(value, TensorList):
        return ("ragged", *map(frozen, value))
    assert isinstance(value, np.ndarray), type(value)
    return value.dtype.str, value.shape, value.tobytes()


def assert_same_rows(actual, expected):
    actual, expected = list(actual), list(expected)
    assert len(actual) == len(expected)
    for number, (a, b) in enumerate(zip(actual, expected, strict=True)):
        same = frozen(a) == frozen(b)
        assert same, f"row {number} differs:\n{a}\n{b}"


def column(rows, name):
    return [row[name].tolist() for row in rows]
