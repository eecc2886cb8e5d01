"""Boxes with their class names."""

from __future__ import annotations

import numpy as np

from feedline.inspection.views.overlay import Shape
from feedline.inspection.views.rendering import MAX_OBJECTS, Scene, View
from feedline.roles.boxes import to_corners


class BoxesView(View, role="boxes"):
    order = 1

    def show(self, name: str, scene: Scene) -> bool:
        boxes = scene.row[name]
        if not scene.pictures or boxes.ndim != 2 or boxes.shape[1] < 4 or boxes.dtype.kind not in "uif":
            return False
        boxes, keys = boxes[:, :4], scene.object_keys(len(boxes))
        # Four equal numbers are no box but a batch's padding, unless they are a centre and a size.
        form, size = scene.specs[name].box_format, scene.pictures[0].size[::-1]
        is_padding = (boxes == boxes[:, :1]).all(axis=1) & ((boxes[:, 0] <= 0) | (form is None))
        real = np.flatnonzero(np.isfinite(boxes).all(axis=1) & ~is_padding).tolist()
        corners = to_corners(boxes[real[:MAX_OBJECTS]], form, size).reshape(-1, 2, 2)
        drawn = zip((keys[k] for k in real), corners, strict=False)
        scene.draw(Shape("box", tuple(each), key.name, key.colour) for key, each in drawn)
        scene.list_objects(name, "box", [keys[k] for k in real])
        return True
