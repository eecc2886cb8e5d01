"""Points on an image: (objects, points, 3), or (points, 3) for the image as a whole.

The three are x, y and visibility, which may be left out. A point of visibility 0 has no place.
"""

from __future__ import annotations

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.roles.base import Motion, Role
from feedline.roles.boxes import place_dtype

_SHAPE = (
    "keypoints must have the shape (objects, points, 3) or (points, 3), as x, y and visibility, "
    "or end in 2 without it, not {}."
)
_FAR = 1.25
"""A hidden joint may be placed a little outside its image."""


class Keypoints(Role, name="keypoints"):
    is_list = True
    annotates = True

    def is_per_object(self, spec: TensorSpec) -> bool:
        return spec.shape is None or len(spec.shape) - spec.batch_dims != 2

    def moved_spec(self, spec: TensorSpec, height: int, width: int) -> TensorSpec:
        if spec.shape is not None and (len(spec.shape) not in (2, 3) or spec.shape[-1] not in (2, 3, -1)):
            raise PlanError(_SHAPE.format(spec.shape))
        return spec if spec.dtype is None else spec.replace(dtype=place_dtype(spec.dtype))

    def moved(self, value: Array, spec: TensorSpec, motion: Motion) -> Array:
        points = value.astype(place_dtype(value.dtype))
        if not value.size:
            return points
        if value.ndim not in (2, 3) or value.shape[-1] not in (2, 3):
            raise DataError(_SHAPE.format(value.shape))
        _question(value.reshape(-1, value.shape[-1]), *motion.size_before)
        points[..., :2] = motion.points(value[..., :2])
        if value.shape[-1] == 3:
            points[(value[..., 2] <= 0) | ~motion.shows(value[..., :2])] = 0
        flip = spec.skeleton.flip if spec.skeleton else ()
        if flip and len(flip) != value.shape[-2]:
            raise DataError(f"there are {value.shape[-2]} keypoints, but their skeleton has {len(flip)}.")
        return np.ascontiguousarray(points[..., flip, :]) if flip and motion.mirrors else points


def _question(points: Array, height: int, width: int) -> None:
    """Warn of points that are fractions, or seem to belong to a larger image."""
    has_visibility = points.shape[1] == 3
    xy = points[points[:, 2] > 0, :2] if has_visibility else points
    if not len(xy):
        return
    right, bottom = xy.max(axis=0).tolist()
    is_in_one_pixel = max(right, bottom) <= 1 and xy.min() >= 0
    if is_in_one_pixel and len(xy) > 1 and min(height, width) > 8 and (xy % 1).any():
        notify(
            "points-format",
            "all keypoints of an image lie within its first pixel: they are read as x and y in pixels. "
            "If they are fractions, multiply them by the width and the height first.",
        )
    # Without a visibility, an earlier crop may rightly have left them outside.
    elif has_visibility and (right > _FAR * width or bottom > _FAR * height):
        notify(
            "points-outside",
            f"keypoints reach x {right:g} and y {bottom:g}, in an image of width {width} and height "
            f"{height}. Was it annotated at another size, or before EXIF turned it?",
        )
