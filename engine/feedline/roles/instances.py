"""A mask for each object, as (objects, height, width), in which 0 is outside it."""

from __future__ import annotations

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.roles.base import Motion, Role

_SHAPE = "instance masks must have the shape (objects, height, width), not {}."


class Instances(Role, name="instances"):
    is_list = True
    annotates = True

    def is_per_object(self, spec: TensorSpec) -> bool:
        return True

    def moved_spec(self, spec: TensorSpec, height: int, width: int) -> TensorSpec:
        if spec.shape is not None and len(spec.shape) != 3:
            raise PlanError(_SHAPE.format(spec.shape))
        return spec.replace(shape=(-1 if spec.shape is None else spec.shape[0], height, width))

    def moved(self, value: Array, spec: TensorSpec, motion: Motion) -> Array:
        if value.shape[:1] == (0,):
            return np.empty((0, *motion.size_after), value.dtype)
        if value.ndim != 3:
            raise DataError(_SHAPE.format(value.shape))
        if value.shape[1:] != motion.size_before:
            raise DataError(
                "the image is {} x {}, but its instance masks are {} x {}. Give them one size.".format(
                    *motion.size_before, *value.shape[1:]
                )
            )
        is_bool = value.dtype == np.bool_  # as bytes, which OpenCV takes without a conversion
        planes = value.view(np.uint8) if is_bool else value
        return np.stack([motion.classes(plane) for plane in planes]).astype(value.dtype, copy=False)
