"""An upright box for each object, as (n, 4)."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.data.spec import BoxFormat
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.roles.base import Motion, Role

_FLOAT32 = np.dtype(np.float32)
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
        form, (height, width) = spec.box_format, motion.size_before
        corners = to_corners(value, form, (height, width))
        for x1, y1, x2, y2 in corners.tolist():  # one quick pass, since this is done for every row
            if not (x1 <= x2 <= width and y1 <= y2 <= height and x2 > 1):
                question_size(checked_corners(value, form, (height, width)), height, width)
                break
        corners = motion.boxes(corners)
        if form is not None:
            corners = from_corners(corners, form, motion.size_after)
        return corners.astype(place_dtype(value.dtype))

    def remains(self, moved: Array, spec: TensorSpec) -> Array:
        corners = moved if spec.box_format is None else to_corners(moved, spec.box_format, (1, 1))
        return (corners[:, 2] > corners[:, 0]) & (corners[:, 3] > corners[:, 1])


def place_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Whole numbers cannot hold a place that was scaled or turned."""
    return dtype if dtype.char == "d" else _FLOAT32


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
    if form not in (None, "xyxy") or not len(corners):
        return corners
    rows = corners.tolist()  # quicker than NumPy for the few that an image has
    if 0 < max(map(max, rows)) <= 1 and min(size) > 8 and any(n % 1 for box in rows for n in box):
        notify("box-format", _FRACTIONS)
    elif turned := [box for box in rows if box[2] < box[0] or box[3] < box[1]]:
        notify("box-format", _INSIDE_OUT.format(", ".join(f"{each:g}" for each in turned[0])))
    return corners


def question_size(boxes: Array, height: int, width: int) -> None:
    """Warn of corners in pixels that seem to belong to a larger image."""
    if boxes.ndim != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "iuf":
        return
    for x1, y1, x2, y2 in boxes.tolist():
        if (x2 > width + 1 and x1 + x2 >= 2 * width) or (y2 > height + 1 and y1 + y2 >= 2 * height):
            notify(
                "boxes-outside",
                f"the box {[round(n, 1) for n in (x1, y1, x2, y2)]} lies mostly outside its image, of width "
                f"{width} and height {height}. Was it annotated at another size, or before EXIF turned it?",
            )
            return


def from_corners(corners: Array, form: BoxFormat | None, size: tuple[int, int]) -> Array:
    if form is None:
        return corners
    boxes = corners / (size[::-1] * 2) if is_fraction(form) else corners.copy()
    if "wh" in form:
        boxes[:, 2:] -= boxes[:, :2]
    if form.startswith("cxcywh"):
        boxes[:, :2] += boxes[:, 2:] / 2
    return boxes
