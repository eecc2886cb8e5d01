"""Colour adjustments of many 8-bit RGB images in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from feedline.data import Array
from feedline.native import library
from feedline.native.library import address

_STEPS = {"brightness": 1, "contrast": 2, "saturation": 3, "hsv": 4}
_MOST_STEPS = 4


class Recipe(NamedTuple):
    source: Array
    out: Array
    """Both are contiguous, of one shape, and may be the same."""
    steps: Sequence[tuple[str, float]]
    """From one to four. "hsv" converts as OpenCV's RGB2HSV_FULL does, and adds its amount to the hue."""


def adjust(recipes: Mapping[int, Recipe], is_bgr: bool) -> dict[int, Array]:
    """The results of those that were done."""
    if not recipes or (kernels := library.load()) is None:
        return {}
    numbers, amounts = list[int](), list[float]()
    for source, out, steps in recipes.values():
        unused = [0] * (_MOST_STEPS - len(steps))
        numbers += (
            address(source),
            address(out),
            out.size // 3,
            is_bgr,
            *[_STEPS[s[0]] for s in steps],
            *unused,
        )
        amounts += *[s[1] for s in steps], *unused
    table, factors = np.array(numbers, np.int64), np.array(amounts, np.float64)
    done = np.empty(len(recipes), np.bool_)
    kernels.adjust_each(address(table), address(factors), len(recipes), address(done))
    return {n: each.out for (n, each), is_done in zip(recipes.items(), done.tolist(), strict=True) if is_done}
