"""Transforms that cut an image or pad it, and change no pixel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from feedline.data import Array
from feedline.errors import DataError
from feedline.ops import Dice, Draws, param
from feedline.transforms.vision.geometry import (
    FILL_HELP,
    MAX_SIDE,
    GeometricTransform,
    RandomPlacement,
    Size,
    pair,
)
from feedline.transforms.vision.images import Border
from feedline.transforms.vision.moves import Cut, Extend, Fill, Move

Padding: TypeAlias = int | tuple[int, int] | tuple[int, int, int, int]

_CATEGORY = "Image size"
_SIZE_HELP = "Height and width, or one number for a square."
_PADDING_HELP = (
    "Pixels to add: one number for all sides, two for (left and right, top and bottom), "
    "or four for left, top, right and bottom."
)
_MODE_HELP = "What the padding holds: the fill value, the edge's pixels, or the image mirrored."


def cut_inside(cut: Cut, height: int, width: int) -> Cut:
    if min(cut.top, cut.left) < 0 or cut.top + cut.height > height or cut.left + cut.width > width:
        raise DataError(
            f"a region of {cut.height} x {cut.width} at row {cut.top}, column {cut.left} does not fit in an "
            f"image of {height} x {width}. Choose a smaller one, or add Resize or PadToSize first."
        )
    return cut


def _sides(padding: Padding | None) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    return (padding * 2)[:4] if isinstance(padding, tuple) else (padding or 0,) * 4


class Crop(GeometricTransform):
    """Cut out a given region."""

    category = _CATEGORY
    loses_boxes = True
    coordinates: tuple[int, int] = param("The region's first row and column.", initial=(0, 0), minimum=0)
    size: Size = param(_SIZE_HELP, initial=24, minimum=1, maximum=MAX_SIDE)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [cut_inside(Cut(*pair(self.size), *self.coordinates), height, width)]


class CenterCrop(GeometricTransform):
    """Cut out the centre. An image that is too small is padded with zeros."""

    category = _CATEGORY
    loses_boxes = True
    size: Size = param(_SIZE_HELP, initial=224, minimum=1, maximum=MAX_SIDE)
    rounding: Literal["mindspore", "torchvision"] = param(
        "Whose centre to take where it lies between two pixels.", default="mindspore", kw_only=True
    )

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        tall, wide = pair(self.size)
        is_ours, spare = self.rounding == "mindspore", (max(height - tall, 0), max(width - wide, 0))
        top, left = (each // 2 if is_ours else round(each / 2) for each in spare)
        cut = Cut(min(tall, height), min(wide, width), top, left)
        if (cut.height, cut.width) == (tall, wide):
            return [cut]
        return [
            cut,
            Extend(tall, wide, (tall - cut.height + is_ours) // 2, (wide - cut.width + is_ours) // 2),
        ]


class RandomCrop(RandomPlacement):
    """Cut out a region of a given size at a random place, after any padding."""

    category = _CATEGORY
    loses_boxes = True
    size: Size = param(_SIZE_HELP, initial=24, minimum=1, maximum=MAX_SIDE)
    padding: Padding | None = param(_PADDING_HELP, default=None, minimum=0, maximum=MAX_SIDE)
    pad_if_needed: bool = param("Pad an image that is too small, instead of refusing it.", default=False)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)
    padding_mode: Border = param(_MODE_HELP, default=Border.CONSTANT)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def draw_within(self, dice: Dice, heights: Array, widths: Array) -> Draws:
        """The place is counted in the padded image."""
        (tall, wide), (left, top, right, bottom) = pair(self.size), _sides(self.padding)
        spare = np.stack([heights + (top + bottom - tall), widths + (left + right - wide)], axis=1)
        places = dice.integers(0, np.abs(spare) + 1, size=2)  # what is lacking gets added on both sides
        return {"top": places[:, 0], "left": places[:, 1]}

    def _padding(self, height: int, width: int) -> list[Extend]:
        (tall, wide), (left, top, right, bottom) = pair(self.size), _sides(self.padding)
        padded = []
        if left or top or right or bottom:
            height, width = height + top + bottom, width + left + right
            padded.append(Extend(height, width, top, left, self.fill_value, self.padding_mode))
        top, left = max(tall - height, 0), max(wide - width, 0)
        if (top or left) and not self.pad_if_needed:
            raise DataError(
                f"an image of {height} x {width} is too small for a crop of {tall} x {wide}. "
                "Set pad_if_needed, or add Resize first."
            )
        if top or left:
            size = height + 2 * top, width + 2 * left
            padded.append(Extend(*size, top, left, self.fill_value, self.padding_mode))
        return padded

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        padded = self._padding(height, width)
        size = (padded[-1].height, padded[-1].width) if padded else (height, width)
        return [*padded, cut_inside(Cut(*pair(self.size), int(draw["top"]), int(draw["left"])), *size)]

    def apply_stack(self, images: Array, draws: Draws) -> Array:
        for padding in self._padding(images.shape[1], images.shape[2]):
            images = padding.stack(images)
        (count, height, _, channels), (tall, wide) = images.shape, pair(self.size)
        # With the channels folded into the width, NumPy copies a whole row of a window at a time.
        windows = sliding_window_view(images.reshape(count, height, -1), (tall, wide * channels), (1, 2))
        chosen: Array = windows[np.arange(count), draws["top"], draws["left"] * channels]
        return chosen.reshape(count, tall, wide, channels)


class Pad(GeometricTransform):
    """Add a border. A mask's constant border is its ignore value, or else 0."""

    category = _CATEGORY
    padding: Padding = param(_PADDING_HELP, initial=4, minimum=0, maximum=MAX_SIDE)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)
    padding_mode: Border = param(_MODE_HELP, default=Border.CONSTANT)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        left, top, right, bottom = _sides(self.padding)
        return -1 if height < 0 else height + top + bottom, -1 if width < 0 else width + left + right

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        left, top, _, _ = _sides(self.padding)
        return [Extend(*self.size_after(height, width), top, left, self.fill_value, self.padding_mode)]


class PadToSize(GeometricTransform):
    """Add a border that brings the image to a size."""

    category = _CATEGORY
    size: Size = param(_SIZE_HELP, initial=640, minimum=1, maximum=MAX_SIDE)
    offset: Size | None = param(
        "The padding at the top and on the left. Without it the image is centred.", default=None, minimum=0
    )
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)
    padding_mode: Border = param(_MODE_HELP, default=Border.CONSTANT)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return pair(self.size)

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        tall, wide = pair(self.size)
        centred = max(tall - height, 0) // 2, max(wide - width, 0) // 2
        top, left = centred if self.offset is None else pair(self.offset)
        if top + height > tall or left + width > wide:
            raise DataError(
                f"an image of {height} x {width} at row {top}, column {left} does not fit in "
                f"{tall} x {wide}. Choose a larger size, or add Resize first."
            )
        return [Extend(tall, wide, top, left, self.fill_value, self.padding_mode)]
