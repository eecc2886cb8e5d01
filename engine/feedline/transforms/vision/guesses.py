"""Saying so where a geometric transform has only the shape of a column to go by."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from feedline.data import TensorSpec
from feedline.notices import notify
from feedline.roles.names import may_be_boxes, may_be_points
from feedline.transforms.vision.images import item_shape, parts_of, size_of

_BOX_NAME = re.compile("box|rect", re.IGNORECASE)
GIVE_A_ROLE = "Give it one with with_roles, such as keypoints for points (n, 2) or boxes for (n, 4)."


def question_roles(names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
    """Pixels as large as the image, and lists of single values, can be treated in only one way."""
    parts = parts_of(specs, values)
    first = parts.index("image") if "image" in parts else parts.index("mask")
    size = size_of(specs[first], values[first])
    for n, (name, part, value, spec) in enumerate(zip(names, parts, values, specs, strict=True)):
        shape = item_shape(spec, value) or ()
        if n == first or spec.role or not shape or value.dtype is None or value.dtype.kind not in "uif":
            continue
        if len(shape) == 1:
            is_places = may_be_points(name, spec) or may_be_boxes(name, spec)
            guess = "was not moved with the image" if is_places and shape[0] > 1 else ""
        elif part == "boxes":
            guess = "" if _BOX_NAME.search(name) else "was moved as boxes only because of its shape"
        elif part == "other":
            guess = "was not moved with the image" if shape[-1] > 1 else ""
        else:
            is_points = size_of(spec, value) != size and shape[-1] in (2, 3) and "im" not in name.lower()
            guess = "was moved as an image only because of its shape" if is_points else ""
        if guess:
            notify(
                f"role-{name}",
                f"{name!r}, of the shape {shape}, has no role and {guess}. {GIVE_A_ROLE}",
            )
