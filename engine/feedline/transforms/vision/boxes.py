"""Transforms of the boxes themselves, which leave the image as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import Array, Schema, TensorSpec
from feedline.data.spec import BoxFormat
from feedline.errors import PlanError
from feedline.notices import notify
from feedline.ops import Draws, Transform, param
from feedline.roles import role_of
from feedline.roles.annotations import object_columns
from feedline.roles.boxes import Boxes, checked_corners, from_corners, is_fraction, place_dtype
from feedline.transforms.vision.images import not_an_image, size_of
from feedline.transforms.vision.objects import drop_objects, may_be_per_object, with_fewer_objects

_FORMATS = (
    "xyxy is two corners, xywh the top left corner and the size, and cxcywh the centre and the size. "
    "With _fraction they are shares of the image's width and height; YOLO's is cxcywh_fraction."
)
_FAR_OUTSIDE = 0.25
"""Annotations overshoot their image a little, but not by this share of it."""


class _OnBoxes(Transform):
    category = "Image annotations"
    accepts = ("boxes",)

    def default_columns(self, schema: Schema) -> Sequence[str]:
        has_boxes = any(isinstance(role_of(spec), Boxes) for spec in schema.values())
        images = [name for name, spec in schema.items() if role_of(spec).is_decoded_image]
        return [*images[:1], *object_columns(schema)] if has_boxes else ()

    def find(self, specs: Sequence[TensorSpec], needs_image: bool) -> tuple[list[int], int | None]:
        """The places of the boxes and of the image among the listed columns."""
        boxes = [n for n, spec in enumerate(specs) if isinstance(role_of(spec), Boxes)]
        unnamed = [n for n, spec in enumerate(specs) if spec.role is None]
        boxes = boxes or [n for n in unnamed if len(specs) == 1 or (specs[n].shape or ())[1:] == (4,)][:1]
        if not boxes:
            raise PlanError("it needs boxes. List their column, and give it that role with with_roles.")
        if any(specs[n].batch_dims for n in boxes):
            raise PlanError("it cannot work on the boxes of a whole batch. Move it before the batch.")
        images = [n for n, spec in enumerate(specs) if role_of(spec).is_image]
        image = next((n for n in images or range(boxes[0]) if n in (*images, *unnamed)), None)
        image = None if image is None or not_an_image(specs[image]) else image
        if image is None and needs_image:
            raise PlanError("fractions need the size of the image. List its column too, after Decode.")
        return boxes, image


class ConvertBoxes(_OnBoxes):
    """Write boxes another way: as corners, as x y w h or by their centre, in pixels or as fractions.

    The column remembers its format, so later transforms and previews treat it rightly.
    """

    source: BoxFormat = param(f"How the boxes are written now. {_FORMATS}", initial="xyxy")
    target: BoxFormat = param("How to write them.", initial="cxcywh_fraction")

    def _find(self, specs: Sequence[TensorSpec]) -> tuple[list[int], int | None]:
        return self.find(specs, is_fraction(self.source) != is_fraction(self.target))

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        inferred = list(specs)
        for n in self._find(specs)[0]:
            if (known := specs[n].box_format) not in (None, self.source):
                raise PlanError(f"the boxes are {known} here, not {self.source}. Set source to that.")
            spec = specs[n].replace(role=specs[n].role or "boxes")
            target = None if self.target == "xyxy" else self.target
            inferred[n] = role_of(spec).moved_spec(spec, -1, -1).replace(box_format=target)
        return inferred

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        (boxes, image), row = self._find(specs), list(values)
        size = (1, 1) if image is None else size_of(specs[image], values[image])
        for n in boxes:
            corners = checked_corners(values[n], self.source, size)
            if image is not None or is_fraction(self.source):
                self._question(corners, size)
            row[n] = from_corners(corners, self.target, size).astype(place_dtype(values[n].dtype))
        return row

    def _question(self, corners: Array, size: tuple[int, int]) -> None:
        if (np.abs(corners / (size[::-1] * 2) - 0.5) > 0.5 + _FAR_OUTSIDE).any():
            notify(
                "boxes-outside",
                f"read as {self.source}, a box lies far outside its image. Check source: Feedline's own "
                "sources give corners in pixels (xyxy), whatever their files hold.",
            )


class FilterBoxes(_OnBoxes):
    """Drop the objects whose box is too small or too thin, as crops leave them, from all of their columns."""

    loses_boxes = True

    min_size: float = param("The least width and height, in pixels.", default=1.0, initial=2.0, minimum=0)
    min_area: float = param("The least area, in pixels.", default=0.0, minimum=0)
    max_aspect: float | None = param(
        "How many times as long as the other a side may be. Empty for any.", default=None, minimum=1
    )

    def _find(self, specs: Sequence[TensorSpec]) -> tuple[list[int], int | None]:
        return self.find(specs, any(is_fraction(spec.box_format) for spec in specs))

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        boxes, image = self._find(specs)
        for n in boxes:
            Boxes().moved_spec(specs[n], -1, -1)
        return [spec if n == image else with_fewer_objects(spec) for n, spec in enumerate(specs)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        (boxes, image), row = self._find(specs), list(values)
        size = (1, 1) if image is None else size_of(specs[image], values[image])
        kept = {n: self._passes(checked_corners(values[n], specs[n].box_format, size)) for n in boxes}
        others = (n for n in range(len(row)) if n != image and n not in kept)
        drop_objects(row, kept, [n for n in others if may_be_per_object(specs[n], row[n])])
        return row

    def _passes(self, corners: Array) -> Array:
        short, long = np.sort(corners[:, 2:] - corners[:, :2], axis=1).T
        keep: Array = (short >= self.min_size) & (short * long >= self.min_area)
        return keep if self.max_aspect is None else keep & (long <= short * self.max_aspect)
