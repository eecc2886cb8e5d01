"""COCO's segmentations: polygons, and run lengths as numbers or packed into text."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import Array


def region(segmentation: Any, height: int, width: int) -> Array:
    """Which pixels an object covers. Raises ValueError, TypeError or KeyError if it is malformed."""
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64, ndmin=1)
        size = height * width
        if (
            segmentation["size"] != [height, width]
            or ((runs < 0) | (runs > size)).any()
            or runs.sum() != size
        ):
            raise ValueError("its run lengths do not cover the image")
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T
    covered = np.zeros((height, width), bool)
    for polygon in segmentation:
        points = np.array(polygon, np.float64).reshape(-1, 2)
        if not (np.abs(points) < 2**30).all():
            raise ValueError("a polygon lies far outside the image")
        if len(points) > 2:
            _fill(covered, points)
    return covered


def _fill(covered: Array, points: Array) -> None:
    """Mark the pixels whose centres are inside. OpenCV would add the outline, fattening small objects."""
    height, width = covered.shape
    (x0, y0), (x1, y1) = points.T, np.roll(points, -1, axis=0).T
    top, bottom = (
        np.ceil(y - 0.5).clip(0, height).astype(int) for y in (np.minimum(y0, y1), np.maximum(y0, y1))
    )
    counts = bottom - top
    edge = np.repeat(np.arange(len(points)), counts)
    rows = top[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    x = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    first, last = top.min(), bottom.max()
    crossings = np.zeros((last - first, width + 1), bool)
    np.logical_xor.at(crossings, (rows - first, np.ceil(x - 0.5).clip(0, width).astype(int)), True)
    covered[first:last] |= np.logical_xor.accumulate(crossings, axis=1)[:, :width]


def _unpacked(text: str) -> list[int]:
    """Five bits to a character, lowest first. From the fourth run on, each is the change from two before."""
    runs: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or bits > 55:
            raise ValueError("its packed run lengths are damaged")
        value, bits = value | (code & 31) << bits, bits + 5
        if not code & 32:
            value -= (1 << bits) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
