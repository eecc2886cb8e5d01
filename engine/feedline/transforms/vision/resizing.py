"""Transforms that change the size of an image by interpolation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from feedline.data import Array
from feedline.errors import PlanError
from feedline.ops import Dice, Draws, param
from feedline.transforms.vision.cropping import cut_inside
from feedline.transforms.vision.geometry import (
    FILL_HELP,
    MAX_SIDE,
    RESIZING_HELP,
    GeometricTransform,
    RandomPlacement,
    Size,
    pair,
    require_range,
)
from feedline.transforms.vision.images import Inter
from feedline.transforms.vision.moves import Cut, Extend, Fill, Move, Scale

_CATEGORY = "Image size"


class Resize(GeometricTransform):
    """Scale the image to a size, or its shorter side to a length.

    For what torchvision does with antialias=True, set the interpolation to pillinear.
    """

    category = _CATEGORY
    size: Size = param(
        "Height and width, or one number for the shorter side, which keeps the proportions.",
        initial=256,
        minimum=1,
        maximum=MAX_SIDE,
    )
    interpolation: Inter = param(RESIZING_HELP, default=Inter.LINEAR)
    max_size: int | None = param(
        "With one number for size: the most that the longer side may be.",
        default=None,
        minimum=1,
        kw_only=True,
    )
    rounding: Literal["mindspore", "torchvision", "albumentations"] = param(
        "Whose arithmetic gives the longer side. They differ by at most one pixel.",
        default="mindspore",
        kw_only=True,
    )

    def validate(self) -> None:
        if self.max_size is not None and not isinstance(self.size, int):
            raise PlanError("max_size goes with one number for size, not with a height and a width.")

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        if not isinstance(self.size, int):
            return self.size
        if min(height, width) < 1:
            return -1, -1
        shorter, longer = self.size, self.size * max(height, width) // min(height, width)
        if self.rounding == "mindspore":  # in float32, where it can fall one short of a whole number
            longer = int(
                np.float32(max(height, width)) / np.float32(min(height, width)) * np.float32(self.size)
            )
        elif self.rounding == "albumentations":
            longer = round(max(height, width) * (self.size / min(height, width)))
        if self.max_size is not None and longer > self.max_size:
            shorter, longer = max(self.max_size * shorter // longer, 1), self.max_size
        return (shorter, longer) if height < width else (longer, shorter)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [Scale(*self.size_after(height, width), height, width, self.interpolation)]


def fitted_size(size: tuple[int, int], room: tuple[int, int], factor: float = 1.0) -> tuple[int, int]:
    """The largest size of the same proportions that fits in `room`, times `factor`."""
    ratio = min(room[0] / size[0], room[1] / size[1]) * factor
    return max(round(size[0] * ratio), 1), max(round(size[1] * ratio), 1)


class ResizeToFit(GeometricTransform):
    """Scale the image, keeping its proportions, so that it just fits in a size."""

    category = _CATEGORY
    size: Size = param(
        "Height and width, or one number for the longer side.", initial=640, minimum=1, maximum=MAX_SIDE
    )
    interpolation: Inter = param(RESIZING_HELP, default=Inter.LINEAR)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return (-1, -1) if min(height, width) < 1 else fitted_size((height, width), pair(self.size))

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [Scale(*self.size_after(height, width), height, width, self.interpolation)]


class Letterbox(GeometricTransform):
    """Scale the image to fit in a size, keeping its proportions, and pad the rest, as YOLO does."""

    category = _CATEGORY
    size: Size = param(
        "Height and width, or one number for a square.", initial=640, minimum=1, maximum=MAX_SIDE
    )
    fill_value: Fill = param(FILL_HELP, default=114, minimum=0, maximum=255)
    scale_up: bool = param("Enlarge an image that is smaller. Off, it is only padded.", default=True)
    interpolation: Inter = param(RESIZING_HELP, default=Inter.LINEAR)
    center: bool = param("Pad both sides alike. Off, the image goes to the top left.", default=True)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        tall, wide = pair(self.size)
        stays = not self.scale_up and height <= tall and width <= wide
        inner = (height, width) if stays else fitted_size((height, width), (tall, wide))
        top, left = ((tall - inner[0]) // 2, (wide - inner[1]) // 2) if self.center else (0, 0)
        scaled = [] if inner == (height, width) else [Scale(*inner, height, width, self.interpolation)]
        return [*scaled, Extend(tall, wide, top, left, self.fill_value)]


class ResizedCrop(GeometricTransform):
    """Cut out a given region and scale it to a size."""

    category = _CATEGORY
    loses_boxes = True
    top: int = param("The region's first row.", initial=0, minimum=0)
    left: int = param("The region's first column.", initial=0, minimum=0)
    height: int = param("The region's height.", initial=24, minimum=1)
    width: int = param("The region's width.", initial=24, minimum=1)
    size: Size = param(
        "Height and width of the result, or one number for a square.",
        initial=224,
        minimum=1,
        maximum=MAX_SIDE,
    )
    interpolation: Inter = param(RESIZING_HELP, default=Inter.LINEAR)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [
            cut_inside(Cut(self.height, self.width, self.top, self.left), height, width),
            Scale(*self.size_after(height, width), self.height, self.width, self.interpolation),
        ]


class RandomResizedCrop(RandomPlacement):
    """Cut out a region of random area, proportions and place, and scale it to a size."""

    category = _CATEGORY
    loses_boxes = True
    size: Size = param(
        "Height and width, or one number for a square.", initial=224, minimum=1, maximum=MAX_SIDE
    )
    scale: tuple[float, float] = param(
        "The least and the greatest area of the region, as a share of the image's.",
        default=(0.08, 1.0),
        minimum=0,
        maximum=1000,
    )
    ratio: tuple[float, float] = param(
        "The least and the greatest width of the region over its height.",
        default=(3 / 4, 4 / 3),
        minimum=0,
        maximum=1000,
    )
    interpolation: Inter = param(RESIZING_HELP, default=Inter.LINEAR)
    max_attempts: int = param(
        "How many regions to draw for one that fits, before taking the centre.",
        default=10,
        minimum=1,
        maximum=1000,
    )

    def validate(self) -> None:
        require_range("scale", self.scale)
        require_range("ratio", self.ratio)
        if not self.scale[1] or not self.ratio[0]:
            raise PlanError("ratio, and the upper bound of scale, must be above 0.")

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def draw_within(self, dice: Dice, heights: Array, widths: Array) -> Draws:
        # Plain Python: a chunk holds few photos and the first attempt mostly fits, so NumPy would cost more.
        numbers = dice.uniform(size=2 + 2 * self.max_attempts).tolist()
        regions = np.array(list(map(self._region, heights.tolist(), widths.tolist(), numbers)), np.int64)
        return dict(zip(("top", "left", "height", "width"), regions.T, strict=True))

    def _region(self, height: int, width: int, numbers: list[float]) -> tuple[int, int, int, int]:
        (least, most), (narrowest, widest) = self.scale, self.ratio
        for attempt in range(2, len(numbers), 2):
            area = (least + (most - least) * numbers[attempt]) * height * width
            ratio = narrowest * (widest / narrowest) ** numbers[attempt + 1]
            tall, wide = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < tall <= height and 0 < wide <= width:
                return int(numbers[0] * (height - tall + 1)), int(numbers[1] * (width - wide + 1)), tall, wide
        tall, wide = min(round(width / narrowest) or 1, height), min(round(height * widest) or 1, width)
        return (height - tall) // 2, (width - wide) // 2, tall, wide

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        cut = Cut(int(draw["height"]), int(draw["width"]), int(draw["top"]), int(draw["left"]))
        return [
            cut_inside(cut, height, width),
            Scale(*pair(self.size), cut.height, cut.width, self.interpolation),
        ]
