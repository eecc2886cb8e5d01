"""An upright box for each object, as (n, 4)."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.data.spec import BoxFormat
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.roles.base import Motion, Role

_SHAPE = "boxes must have the shape (n, 4), as x1, y1, x2, y2 in pixels, not {}."
_INSIDE_OUT = (
    "the box {} is inside out: boxes are read as the corners x1, y1, x2, y2. If they hold a width and a "
    'height, add ConvertBoxes("xywh", "xyxy") first, or "cxcywh" for a centre.'
)
_FRACTIONS = (
    "all boxes of an image lie within its first pixel: boxes are read as corners in pixels. If they are "
    'fractions, add ConvertBoxes("xyxy_fraction", "xyxy") first, or "cxcywh_fraction" for YOLO\'s.'
)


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
        corners = motion.boxes(checked_corners(value, spec.box_format, motion.size_before))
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


def checked_corners(boxes: Array, form: BoxFormat | None, size: tuple[int, int]) -> Array:
    """As `to_corners`, with a warning if they do not look like corners in pixels though they should be."""
    corners = to_corners(boxes, form, size)
    if form in (None, "xyxy") and len(corners):
        if 0 < corners.max() <= 1 and min(size) > 8:
            notify("box-format", _FRACTIONS)
        elif (turned := corners[:, 2:] < corners[:, :2]).any():
            box = corners[turned.any(axis=1)][0]
            notify("box-format", _INSIDE_OUT.format(", ".join(f"{each:g}" for each in box)))
    return corners


def from_corners(corners: Array, form: BoxFormat | None, size: tuple[int, int]) -> Array:
    if form is None:
        return corners
    boxes = corners / (size[::-1] * 2) if is_fraction(form) else corners.copy()
    if "wh" in form:
        boxes[:, 2:] -= boxes[:, :2]
    if form.startswith("cxcywh"):
        boxes[:, :2] += boxes[:, 2:] / 2
    return boxes
