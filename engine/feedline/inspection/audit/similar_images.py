"""Images that show the same: resized, compressed again, lit otherwise, mirrored or slightly cropped."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from feedline.data import Array
from feedline.inspection.audit.grouping import Groups, best_of_each, neighbours
from feedline.inspection.audit.images import SKETCH_SIDE

_VIEWS = ((1.0, 1), (0.88, 1), (0.76, 1), (1.0, -1))
"""The share of each side that is looked at, and -1 for the mirror image."""
_WAVES = 7
_TABLES, _BITS = 24, 40
_LIKELY, _SAME, _SURELY_SAME = 0.72, 0.9, 0.97
"""Correlations: of coarse shapes, worth a closer look; of details once aligned; of details as they lie."""
_TOO_SMALL_TO_ALIGN = 48
_BLOCK = 8192


def join_similar(records: Array, rows: Array, groups: Groups, check: Callable[[], object]) -> None:
    """Join those of these rows that look alike. Each is compared with a bounded number of others."""
    sketches = records["sketch"]
    vectors = np.concatenate(
        [_shapes(sketches[rows[at : at + _BLOCK]]) for at in range(0, len(rows), _BLOCK)]
    )
    rng, found = np.random.default_rng(0), []
    for _ in range(_TABLES):
        check()
        # Vectors at a small angle lie on the same side of most random planes, so they sort together.
        signs = vectors @ rng.standard_normal((vectors.shape[1], _BITS), np.float32) > 0
        keys = np.zeros((len(vectors), 8), np.uint8)
        keys[:, : _BITS // 8] = np.packbits(signs, axis=1)
        order = np.argsort(keys.view(">u8").ravel())
        ordered = vectors[order]
        for step in neighbours():
            likeness = np.einsum("ij,ij->i", ordered[:-step], ordered[step:])
            at = np.flatnonzero(likeness > _LIKELY)
            at = at[order[at] // len(_VIEWS) != order[at + step] // len(_VIEWS)]
            found.append((order[at], order[at + step], likeness[at]))
        found = [best_of_each(found, len(_VIEWS))]
    for first, second in zip(found[0][0].tolist(), found[0][1].tolist(), strict=True):
        check()
        a, b = int(rows[first // len(_VIEWS)]), int(rows[second // len(_VIEWS)])
        may_move = max(records["width"][[a, b]].max(), records["height"][[a, b]].max()) > _TOO_SMALL_TO_ALIGN
        views = _VIEWS[first % len(_VIEWS)], _VIEWS[second % len(_VIEWS)]
        if not groups.are_joined(a, b) and _show_the_same(sketches[a], sketches[b], *views, may_move):
            groups.join(a, b)


@cache
def _basis() -> Array:
    """From a sketch to the cosine waves of each view, weighted so that finer ones count as much."""
    places, waves = (np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE - 0.5, np.arange(_WAVES)[:, None]
    views = []
    for share, direction in _VIEWS:
        inside = np.clip((share / 2 - np.abs(places)) * SKETCH_SIDE + 0.5, 0, 1)
        down, across = (
            np.cos(np.pi * waves * (way * places / share + 0.5)) * inside for way in (1, direction)
        )
        for each in (down, across):
            each[1:] -= each[1:].sum(axis=1, keepdims=True) * inside / inside.sum()
        weights = np.hypot(waves, waves.T)[:, :, None, None]
        views.append((np.einsum("uy,vx->uvyx", down, across) * weights).reshape(_WAVES**2, -1)[1:])
    return np.concatenate(views).T.astype(np.float32)


def _shapes(sketches: Array) -> Array:
    """A unit vector for each view of each sketch."""
    vectors = sketches.reshape(len(sketches), -1).astype(np.float32) @ _basis()
    vectors = vectors.reshape(len(sketches) * len(_VIEWS), -1)
    unit: Array = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
    return unit


def _show_the_same(
    a: Array, b: Array, view_a: tuple[float, int], view_b: tuple[float, int], may_move: bool
) -> bool:
    first, second = a.astype(np.float32), b[:, :: view_a[1] * view_b[1]].astype(np.float32)
    if _correlation(_details(first), _details(second)) > _SURELY_SAME:
        return True
    if not may_move:
        return False
    scale = view_b[0] / view_a[0]
    if scale > 1:  # the first is to be the one that shows less
        first, second, scale = second, first, 1 / scale
    shift = (1 - scale) * (SKETCH_SIDE - 1) / 2
    warp = np.array([[scale, 0, shift], [0, scale, shift]], np.float32)
    try:
        ending = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
        _, warp = cv2.findTransformECC(first, second, warp, cv2.MOTION_AFFINE, ending, None, 3)  # type: ignore[call-overload]
    except cv2.error:  # they do not converge
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(second, warp, first.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inner = (slice(3, -3),) * 2
    return _correlation(_details(first)[inner], _details(moved)[inner]) > _SAME


def _details(sketch: Array) -> Array:
    """With strong edges damped, or one horizon would make any two landscapes alike."""
    fine = cv2.GaussianBlur(sketch, (3, 3), 0.6) - cv2.GaussianBlur(sketch, (9, 9), 1.6)
    damped: Array = fine / (np.abs(fine) + 2 * np.abs(fine).mean() + 1e-6)
    return damped


def _correlation(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / (np.sqrt(np.vdot(a, a) * np.vdot(b, b)) + 1e-9))
