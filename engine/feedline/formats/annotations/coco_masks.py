"""COCO's segmentations: polygons, and run lengths as numbers or packed into text."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import Array
from feedline.limits import MAX_IMAGE_PIXELS

_FINENESS = 5
_LONGEST_OUTLINE = 2**23


def region(
    segmentation: Any, height: int, width: int, scale: tuple[float, float] = (1, 1), by_centres: bool = False
) -> Array:
    """Which pixels an object covers. Raises ValueError, TypeError or KeyError if it is malformed.

    `scale` leads from its x and y to those of the image. Polygons cover the pixels that they do in
    pycocotools or, `by_centres`, those whose centres are inside.
    """
    if isinstance(segmentation, dict):
        stated = round(height / scale[1]), round(width / scale[0])
        covered = np.repeat(*_runs(segmentation, *stated)).reshape(stated[::-1]).T
        return resized(covered, height, width)
    covered = np.zeros((height, width), bool)
    for points in _polygons(segmentation):
        if len(points) > 2:
            (_fill if by_centres else _fill_outline)(covered, points * scale)
    return covered


def extent(segmentation: Any) -> tuple[float, float, float, float]:
    """The box around it, as x, y, width and height."""
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        covered = region(segmentation, height, width)
        xs, ys = np.flatnonzero(covered.any(axis=0)), np.flatnonzero(covered.any(axis=1))
        return xs[0], ys[0], xs[-1] + 1 - xs[0], ys[-1] + 1 - ys[0]
    points = np.concatenate(_polygons(segmentation))
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return left, top, right - left, bottom - top


def resized(mask: Array, height: int, width: int) -> Array:
    """By the nearest pixel."""
    if mask.shape == (height, width):
        return mask
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(mask.shape, (height, width), strict=True)
    )
    return np.asarray(mask[rows[:, None], columns])


def _runs(segmentation: Any, height: int, width: int) -> tuple[Array, Array]:
    counts, size = segmentation["counts"], height * width
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64, ndmin=1)
    if segmentation["size"] != [height, width] or ((runs < 0) | (runs > size)).any() or runs.sum() != size:
        raise ValueError("its run lengths do not cover the image")
    if size > MAX_IMAGE_PIXELS:
        raise ValueError(f"it is past the limit of {MAX_IMAGE_PIXELS:,} pixels")
    return np.arange(len(runs)) % 2 == 1, runs


def _polygons(segmentation: Any) -> list[Array]:
    is_flat = all(isinstance(n, int | float) for n in segmentation)  # some tools leave out the outer list
    polygons = [
        np.array(each, np.float64).reshape(-1, 2) for each in ([segmentation] if is_flat else segmentation)
    ]
    if not all((np.abs(points) < 2**30).all() for points in polygons):
        raise ValueError("a polygon lies far outside the image")
    return polygons


def _fill_outline(covered: Array, points: Array) -> None:
    """As COCO's masks are made: the outline is drawn on a finer grid, and cuts each column's middle."""
    height, width = covered.shape
    starts = (points * _FINENESS + 0.5).astype(np.int64)
    ends = np.roll(starts, -1, axis=0)
    edges, longer = np.arange(len(starts)), np.abs(ends - starts).argmax(axis=1)
    # Each edge is rounded from its lower end, so that it is the same line whichever way it runs.
    is_falling = (starts[edges, longer] > ends[edges, longer])[:, None]
    starts, ends = np.where(is_falling, ends, starts), np.where(is_falling, starts, ends)
    lengths = (ends - starts)[edges, longer]
    if lengths.sum() > _LONGEST_OUTLINE:
        raise ValueError("a polygon's outline is too long, or lies far outside the image")
    edge = np.repeat(edges, lengths + 1)
    steps = np.arange(len(edge)) - (np.cumsum(lengths + 1) - lengths - 1)[edge]
    slopes = (ends - starts) / np.maximum(lengths, 1)[:, None]
    x, y = ((starts[edge, k] + slopes[edge, k] * steps + 0.5).astype(np.int64) for k in (0, 1))
    moves = np.flatnonzero((x[1:] != x[:-1]) & (steps[1:] > 0))
    columns, within = np.divmod(np.minimum(x[moves], x[moves + 1]), _FINENESS)
    cuts = (within == _FINENESS // 2) & (columns >= 0) & (columns < width)
    if not cuts.any():
        return
    columns, y = columns[cuts], np.minimum(y[moves], y[moves + 1])[cuts]
    rows = np.ceil((y + 0.5) / _FINENESS - 0.5).clip(0, height).astype(np.int64)
    top, bottom, left, right = rows.min(), rows.max(), columns.min(), columns.max() + 1
    crossings = np.zeros((bottom - top + 1, right - left), bool)
    np.logical_xor.at(crossings, (rows - top, columns - left), True)
    covered[top:bottom, left:right] |= np.logical_xor.accumulate(crossings, axis=0)[:-1]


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
