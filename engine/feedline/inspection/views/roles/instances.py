"""Instance masks, each in the colour of its class and with its own outline."""

from __future__ import annotations

import numpy as np

from feedline.inspection.views.overlay import Key, class_colour
from feedline.inspection.views.rendering import MAX_OBJECTS, Scene, View


class InstancesView(View, role="instances"):
    order = 3

    def show(self, name: str, scene: Scene) -> bool:
        planes = scene.row[name]
        if planes.ndim != 3 or planes.dtype.kind not in "buif" or 0 in planes.shape[1:]:
            return False
        keys = scene.object_keys(len(planes))
        areas = [np.count_nonzero(plane) for plane in planes]
        real = [k for k, area in enumerate(areas) if area]
        numbers = np.zeros(planes.shape[1:], np.int32)
        for k in sorted(real[:MAX_OBJECTS], key=lambda k: -areas[k]):  # small ones stay on top
            numbers[planes[k] != 0] = k + 1
        shown = {k + 1: keys[k] if keys[k].name else Key("", class_colour(k)) for k in real[:MAX_OBJECTS]}
        scene.lay_over(name, numbers, shown)
        scene.list_objects(name, "instance", [keys[k] for k in real])
        return True
