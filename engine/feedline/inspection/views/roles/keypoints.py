"""Keypoints, joined by their skeleton. Left and right differ in colour, so that a wrong flip shows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Array
from feedline.data.skeleton import Skeleton
from feedline.inspection.views.overlay import Colour, Key, Shape
from feedline.inspection.views.rendering import MAX_OBJECTS, Scene, View

_SIDES: dict[int, Colour] = {1: (0, 255, 255), 0: (255, 255, 255), -1: (255, 140, 30)}
_OCCLUDED = 1
"""COCO's visibility of a point that is placed but hidden."""
_MOST_POINTS = 2000


class KeypointsView(View, role="keypoints"):
    order = 4

    def show(self, name: str, scene: Scene) -> bool:
        value = scene.row[name]
        is_points = value.ndim in (2, 3) and value.shape[-1] in (2, 3) and value.dtype.kind in "uif"
        if not scene.pictures or not is_points:
            return False
        objects = value if value.ndim == 3 else value[None]
        keys = scene.object_keys(len(objects)) if value.ndim == 3 else [Key("", _SIDES[0])]
        skeleton = scene.specs[name].skeleton or Skeleton()
        placed: Array = np.asarray(
            np.isfinite(objects).all(axis=2)
            & (objects[..., 2] > 0 if value.shape[-1] == 3 else objects.any(axis=2))
        )
        real = np.flatnonzero(placed.any(axis=1)).tolist()
        # Where no point has visibility 2, the column is a flag, and 1 means seen.
        hides = value.shape[-1] == 3 and bool((objects[..., 2] > _OCCLUDED).any())
        for k in real[: min(MAX_OBJECTS, _MOST_POINTS // max(objects.shape[1], 1) + 1)]:
            scene.draw(_pose(objects[k], placed[k], hides, skeleton, keys[k].colour))
        scene.add_keys(_side_keys(skeleton) if real else [])
        if value.ndim == 3:
            scene.list_objects(name, "pose", [keys[k] for k in real])
        return True


def _side_keys(skeleton: Skeleton) -> list[Key]:
    names = ("left", "right") if skeleton.names else ("one side", "other side")
    keys = [Key(name, _SIDES[side], is_class=False) for name, side in zip(names, (1, -1), strict=True)]
    return keys if any(skeleton.sides) else []


def _pose(points: Array, placed: Array, hides: bool, skeleton: Skeleton, colour: Colour) -> Iterator[Shape]:
    xy, sides = points[:, :2].tolist(), skeleton.sides
    for a, b in skeleton.edges:
        if max(a, b) < len(xy) and placed[a] and placed[b]:
            yield Shape("line", (xy[a], xy[b]), colour=colour)
    for n in np.flatnonzero(placed)[:_MOST_POINTS].tolist():
        name = skeleton.names[n] if n < len(skeleton.names) else f"point {n}"
        is_hidden = hides and points[n, 2] == _OCCLUDED
        yield Shape(
            "rings" if is_hidden else "dots", (xy[n],), name, _SIDES[sides[n] if n < len(sides) else 0]
        )
