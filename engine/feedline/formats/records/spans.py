"""Many spans of one buffer, gathered without a Python step for each."""

from __future__ import annotations

import numpy as np

from feedline.data import Array

_MOST_PADDING = 3
"""Rows of one width are worth it while they take no more than so many times the spans' own bytes."""
_WIDEST = 2**13
"""Past this, a Python step for each span costs less than copying the padding."""


def pads_well(lengths: Array, width: int) -> bool:
    return 0 < width <= _WIDEST and width * len(lengths) <= _MOST_PADDING * int(lengths.sum())


def rows_at(data: Array, starts: Array, width: int) -> Array:
    """A new matrix with `width` bytes from each start. What lies past the data's end is arbitrary."""
    if width > len(data):
        data = np.concatenate([data, np.zeros(width - len(data), np.uint8)])
    last = len(data) - width
    windows = np.ndarray((last + 1,), f"V{width}", data, strides=(1,))
    rows: Array = windows[np.minimum(starts, last)].view(np.uint8).reshape(-1, width)
    for row in np.flatnonzero(starts > last).tolist():
        rows[row, : len(data) - starts[row]] = data[starts[row] :]
    return rows


def joined(data: Array, starts: Array, lengths: Array) -> Array:
    """A new array with the spans end to end."""
    width = int(lengths.max())
    if not pads_well(lengths, width):
        return np.concatenate(views(data, starts, lengths))
    rows = rows_at(data, starts, width)
    if lengths.min() == width:
        return rows.ravel()
    narrow = np.min_scalar_type(width)  # many times quicker to compare
    kept: Array = rows[np.arange(width, dtype=narrow) < lengths.astype(narrow)[:, None]]
    return kept


def views(data: Array, starts: Array, lengths: Array) -> list[Array]:
    return [data[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
