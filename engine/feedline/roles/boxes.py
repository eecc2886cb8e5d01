"""An upright box for each object, as (n, 4)."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.data.spec import BoxFormat
from feedline.errors import DataError, PlanError
from feedline.roles.base import Motion, Role

_SHAPE = "boxes must have the shape (n, 4), as x1, y1, x2, y2 in pixels, not {}."


class Boxes(Role, name="boxes"):
    is_list = True
    annotates = True
    drops_objects = True

    def moved_spec(self, spec: TensorSpec, height: int, width: int) -> TensorSpec:
        if spec.shape is not None and (len(spec.shape) != 2 or spec.shape[1] not in (4, -1)):
            raise PlanError(_SHAPE.format(spec.shape))
        dtype = None if spec.dtype is None else place_dtype(spec.dtype)
        return spec.replace(dtype=dtype, shape=(-1 if spec.shape is None else spec.shape[0], 4))

    def moved(self, value: Array, spec: TensorSpec, motion: Motion) -> Array:
        corners = motion.boxes(to_corners(value, spec.box_format, motion.size_before))
        return from_corners(corners, spec.box_format, motion.size_after).astype(place_dtype(value.dtype))

    def remains(self, moved: Array, spec: TensorSpec) -> Array:
        corners = to_corners(moved, spec.box_format, (1, 1))
        return np.asarray((corners[:, 2:] > corners[:, :2]).all(axis=1))


def place_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Whole numbers cannot hold a place that was scaled or turned."""
    return dtype if dtype == np.float64 else np.dtype(np.float32)


def is_fraction(form: BoxFormat | None) -> bool:
    return (form or "").endswith("_fraction")


def to_corners(boxes: Array, form: BoxFormat | None, size: tuple[int, int]) -> Array:
    """As float64 x1, y1, x2, y2 in the pixels of an image of this height and width."""
    if boxes.shape[1:] != (4,) and boxes.size:
        raise DataError(_SHAPE.format(boxes.shape))
    corners = boxes.reshape(-1, 4).astype(np.float64)
    if form is None:
        return corners
    if form.startswith("cxcywh"):
        corners[:, :2] -= corners[:, 2:] / 2
    if "wh" in form:
        corners[:, 2:] += corners[:, :2]
    return corners * (size[::-1] * 2) if is_fraction(form) else corners


def from_corners(corners: Array, form: BoxFormat | None, size: tuple[int, int]) -> Array:
    if form is None:
        return corners
    boxes = corners / (size[::-1] * 2) if is_fraction(form) else corners.copy()
    if "wh" in form:
        boxes[:, 2:] -= boxes[:, :2]
    if form.startswith("cxcywh"):
        boxes[:, :2] += boxes[:, 2:] / 2
    return boxes
