"""A mask, laid over its image."""

from __future__ import annotations

import cv2
import numpy as np

from feedline.data import Array, TensorSpec
from feedline.inspection.views import pictures
from feedline.inspection.views.overlay import IGNORED, Key, Shape, class_colour
from feedline.inspection.views.rendering import Scene, View, class_name
from feedline.roles import role_of

_MOST_KEYS = 256
_MOST_NAMED = 8
_LEAST_SHARE = 0.02
"""Of the picture, for a class to have its name written on it."""


class MaskView(View, role="mask"):
    order = 2

    def show(self, name: str, scene: Scene) -> bool:
        if (mask := pictures.class_map(scene.row[name])) is None:
            return False
        spec, labels = scene.specs[name], _label_numbers(scene)
        numbers = np.unique(mask)[:_MOST_KEYS].tolist()
        keys = {n: _key(n, spec, labels) for n in numbers if n or spec.ignore_value == 0}
        is_over = scene.lay_over(name, mask, keys)
        if is_over and spec.class_names and not scene.pictures[0].shapes:
            scene.draw(_names_on(mask, keys))
        return True


def _label_numbers(scene: Scene) -> dict[str, int]:
    labels = (spec.class_names or () for spec in scene.specs.values() if role_of(spec).is_label)
    return {name: number for names in labels for number, name in enumerate(names)}


def _key(number: int, spec: TensorSpec, labels: dict[str, int]) -> Key:
    """A class has the colour of its boxes, though a mask that keeps 0 for the background numbers it apart."""
    if number == spec.ignore_value:
        return Key(f"ignored ({number})", IGNORED, hatched=True)
    name, names = class_name(number, spec), spec.class_names or ()
    own = number - 1 if names[:1] == ("background",) and 0 < number < len(names) else number
    return Key(name, class_colour(labels.get(name, own) if names else own))


def _names_on(mask: Array, keys: dict[int, Key]) -> list[Shape]:
    """Each large class is named at the place furthest inside it."""
    step = max(max(mask.shape) // 96, 1)
    small, shapes = mask[::step, ::step], []
    for number, key in keys.items():
        if not key.hatched and (inside := small == number).mean() >= _LEAST_SHARE:
            depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L1, 3)
            y, x = divmod(int(depth.argmax()), depth.shape[1])
            shapes.append(Shape("name", (((x - 0.5) * step, (y - 0.5) * step),), key.name, key.colour))
    return shapes[:_MOST_NAMED]
