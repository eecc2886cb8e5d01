"""Points on an image: (objects, points, 3), or (points, 3) for the image as a whole.

The three are x, y and visibility, which may be left out. A point of visibility 0 has no place.
"""

from __future__ import annotations

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.roles.base import Motion, Role
from feedline.roles.boxes import place_dtype

_SHAPE = (
    "keypoints must have the shape (objects, points, 3) or (points, 3), as x, y and visibility, "
    "or end in 2 without it, not {}."
)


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
        points[..., :2] = motion.points(value[..., :2])
        if value.shape[-1] == 3:
            points[(value[..., 2] <= 0) | ~motion.shows(value[..., :2])] = 0
        flip = spec.skeleton.flip if spec.skeleton else ()
        if flip and len(flip) != value.shape[-2]:
            raise DataError(f"there are {value.shape[-2]} keypoints, but their skeleton has {len(flip)}.")
        return np.ascontiguousarray(points[..., flip, :]) if flip and motion.mirrors else points
