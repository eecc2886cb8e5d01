"""Transforms that paint over rectangles of an image. Its boxes and mask stay as they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Call, Dice, Draws, RandomTransform, param
from feedline.transforms.generic.base import constants_for
from feedline.transforms.vision.images import (
    Layout,
    channel_count,
    image_sizes,
    layout_of,
    not_an_image,
    size_of,
)
from feedline.transforms.vision.pixels import PixelTransform, along_channels, require_ascending, with_layout

_CATEGORY = "Image erase and mix"
_INPLACE_HELP = "It has no effect: the input is never changed."


def _rectangle(layout: Layout, top: int, left: int, height: int, width: int) -> tuple[Any, ...]:
    """An index for the part of a rectangle that lies within the images."""
    area = slice(max(top, 0), top + height), slice(max(left, 0), left + width)
    return (..., *area, slice(None)) if layout == "HWC" else (..., *area)


def _paint(value: float | Sequence[float], dtype: np.dtype[Any] | None, channels: int) -> Array:
    colors = np.atleast_1d(value)
    if channels != -1 and len(colors) not in (1, channels):
        raise PlanError(
            f"value has {len(colors)} numbers for {channels} channels. Give one, or one for each."
        )
    if dtype is None:
        return colors
    return constants_for(dtype, (colors if dtype.kind == "f" else np.trunc(colors)).tolist(), "value")


class Erase(PixelTransform):
    """Paint over one rectangle, or the part of it that lies within the image."""

    category = _CATEGORY

    top: int = param("The first row.", initial=4, minimum=0)
    left: int = param("The first column.", initial=4, minimum=0)
    height: int = param("How many rows.", initial=16, minimum=1)
    width: int = param("How many columns.", initial=16, minimum=1)
    value: float | Sequence[float] = param("The value to paint with, or one per channel.", default=0.0)
    inplace: bool = param(_INPLACE_HELP, default=False)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        self._require_room(*size_of(spec))
        _paint(self.value, spec.dtype, channel_count(spec))
        return spec

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        self._require_room(*size_of(spec, images))
        paint = along_channels(_paint(self.value, images.dtype, channel_count(spec, images)), layout)
        result = images.copy()
        result[_rectangle(layout, self.top, self.left, self.height, self.width)] = paint
        return result

    def _require_room(self, height: int, width: int) -> None:
        if 0 <= height < self.height or 0 <= width < self.width:
            raise PlanError(
                f"the rectangle of {self.height}x{self.width} is larger than the image of {height}x{width}. "
                "Make it smaller."
            )


class RandomErasing(PixelTransform, RandomTransform):
    """Paint over a random rectangle in some of the images."""

    category = _CATEGORY
    fills_out = edits_out = True

    prob: float = param("The chance that an image is changed.", default=0.5, minimum=0, maximum=1)
    scale: tuple[float, float] = param(
        "The range of the rectangle's share of the image.", default=(0.02, 0.33), minimum=0, maximum=1
    )
    ratio: tuple[float, float] = param(
        "The range of its width over its height.", default=(0.3, 3.3), minimum=0
    )
    value: float | Sequence[float] | Literal["random"] = param(
        "The value to paint with, one per channel, or 'random' for noise (standard normal in floats).",
        default=0.0,
    )
    inplace: bool = param(_INPLACE_HELP, default=False)
    max_attempts: int = param(
        "How many rectangles to try. If none fits, the image stays whole.",
        default=10,
        minimum=1,
        maximum=1000,
    )

    def validate(self) -> None:
        require_ascending(scale=self.scale, ratio=self.ratio)
        if not 0 < self.ratio[0] <= self.ratio[1] < np.inf:
            raise PlanError(f"ratio must be above 0 and finite, not {list(self.ratio)}.")

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if not isinstance(self.value, str):
            _paint(self.value, spec.dtype, channel_count(spec))
        return spec

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        rows, cols = image_sizes(columns, specs)
        chosen = dice.chance(self.prob)
        areas = dice.uniform(*self.scale, size=self.max_attempts) * (rows * cols)[:, None]
        ratios = np.exp(dice.uniform(np.log(self.ratio[0]), np.log(self.ratio[1]), size=self.max_attempts))
        heights, widths = np.rint(np.sqrt(areas / ratios)), np.rint(np.sqrt(areas * ratios))
        fits = (heights < rows[:, None]) & (widths < cols[:, None])
        applied, first = chosen & fits.any(axis=1), (np.arange(len(dice)), fits.argmax(axis=1))
        height, width = (np.where(applied, sizes[first], 0).astype(np.int64) for sizes in (heights, widths))
        top, left = dice.integers(0, rows - height + 1), dice.integers(0, cols - width + 1)
        box = {"top": top * applied, "left": left * applied, "height": height, "width": width}
        return {"applied": applied, **box, **({"noise_seed": dice.bits()} if self.value == "random" else {})}

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        if not draw["applied"]:
            return images
        return self._erased(images.copy(), layout, draw, spec)

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        images, out, spec = columns[0], call.out, call.specs[0]
        fits = (
            type(self) is RandomErasing  # a subclass may do anything
            and out is not None
            and not isinstance(images, list)
            and (images.shape, images.dtype) == (out.shape, out.dtype)
        )
        if out is None or len(columns) > 1 or not fits or not_an_image(spec, images[0]):
            return super().apply_chunk(columns, draws, call)
        if images is not out:
            out[...] = images
        layout = layout_of(spec, out[0]) or "HWC"
        for row in np.flatnonzero(draws["applied"]).tolist():
            self._erased(out[row], layout, {name: drawn[row] for name, drawn in draws.items()}, spec)
        return [out]

    def _erased(self, result: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        area = result[_rectangle(layout, draw["top"], draw["left"], draw["height"], draw["width"])]
        if not isinstance(self.value, str):
            area[...] = along_channels(_paint(self.value, result.dtype, channel_count(spec, result)), layout)
        else:
            noise = np.random.Generator(np.random.PCG64(int(draw["noise_seed"])))
            is_float = result.dtype.kind == "f"
            area[...] = noise.standard_normal(area.shape) if is_float else noise.integers(0, 256, area.shape)
        return result


class CutOut(PixelTransform, RandomTransform):
    """Set random squares of the image to 0. A square may hang over the edge."""

    category = _CATEGORY

    length: int = param("The side of each square.", initial=16, minimum=1, maximum=2**24)
    num_patches: int = param("How many squares.", default=1, minimum=1, maximum=10_000)
    is_hwc: bool = param("Whether channels come last, for a column that does not say.", default=True)

    def stated(self, spec: TensorSpec) -> TensorSpec:
        return with_layout(spec, self.is_hwc)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        sizes = image_sizes(columns, [self.stated(spec) for spec in specs])
        top, left = (dice.integers(0, each[:, None], self.num_patches) - self.length // 2 for each in sizes)
        return {"top": top, "left": left}

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        result = images.copy()
        for top, left in zip(draw["top"].tolist(), draw["left"].tolist(), strict=True):
            result[_rectangle(layout, top, left, self.length, self.length)] = 0
        return result
