"""Several crops of one image, for evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from feedline.data import Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Call, Draws, param
from feedline.transforms.vision.cropping import cut_inside
from feedline.transforms.vision.geometry import MAX_SIDE, GeometricTransform, Size, pair
from feedline.transforms.vision.images import parts_of
from feedline.transforms.vision.moves import Cut, Mirror, Move


class _ManyCrops(GeometricTransform):
    category = "Image size"
    loses_boxes = True
    count: ClassVar[int]

    size: Size = param(
        "Height and width of each crop, or one number for a square.", initial=24, minimum=1, maximum=MAX_SIDE
    )
    stacked: bool = param(
        "Give one column with the crops along a new first axis. Off, each crop is a column of its own, "
        "and output_columns names them.",
        default=False,
        initial=True,
        kw_only=True,
    )

    def output_count(self, inputs: int) -> int:
        return inputs if self.stacked else inputs * self.count

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        down, across = height - pair(self.size)[0], width - pair(self.size)[1]
        places = (0, 0), (0, across), (down, 0), (down, across), (round(down / 2), round(across / 2))
        cut_inside(Cut(*pair(self.size), 0, 0), height, width)
        return [Cut(*pair(self.size), *places[draw["crop"] % 5])]

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        one = super().infer(specs)
        if not self.stacked:
            return one * self.count
        if specs[0].batch_dims:
            raise PlanError("it stacks the crops of single images. Move it before the batch.")
        if {"boxes", "annotation", None} & set(parts := parts_of(specs)):
            raise PlanError(
                "only images and masks can be stacked. Turn stacked off, or list no other column."
            )
        return [
            spec
            if part == "other"
            else spec.replace(shape=spec.shape and (self.count, *spec.shape), batch_dims=1)
            for part, spec in zip(parts, one, strict=True)
        ]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        crops = [GeometricTransform.apply(self, values, {"crop": n}, specs) for n in range(self.count)]
        if not self.stacked:
            return [value for crop in crops for value in crop]
        columns = zip(parts_of(specs, values), zip(*crops, strict=True), strict=True)
        return [column[0] if part == "other" else np.stack(column) for part, column in columns]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> None:
        return None


class FiveCrop(_ManyCrops):
    """Cut out the four corners and the centre: top left, top right, bottom left, bottom right, centre."""

    count = 5


class TenCrop(_ManyCrops):
    """Cut out the four corners and the centre, and then those of the mirrored image."""

    count = 10

    use_vertical_flip: bool = param("Mirror top to bottom, and not left to right.", default=False)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        mirror = [Mirror(height, width, not self.use_vertical_flip)] if draw["crop"] >= 5 else []
        return [*mirror, *super().moves(height, width, draw)]
