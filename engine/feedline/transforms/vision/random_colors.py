"""Colour adjustments by a random amount, or of a random share of the images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Call, Dice, Draws, RandomTransform, param
from feedline.ops.transform import draws_by_row
from feedline.transforms.vision import tones
from feedline.transforms.vision.colors import (
    CUTOFF_HELP,
    IGNORE_HELP,
    MAX_FACTOR,
    ColorTransform,
    GaussianBlur,
)
from feedline.transforms.vision.images import Layout, are_photos, channel_count
from feedline.transforms.vision.native_tones import JITTERS, Steps, jittered_each
from feedline.transforms.vision.pixels import require_ascending
from feedline.transforms.vision.tones import Tones

_COLOR_AXES = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * (55.46, 4.794, 1.148)
"""The principal components of ImageNet's colours, one a column, times their eigenvalues, for 0-255."""


def _chance(default: float = 0.5) -> Any:
    return param("The chance that an image is changed.", default=default, minimum=0, maximum=1)


def _factors(quality: str) -> Any:
    help = f"The range of the {quality} factor, or how far from 1 it may be."
    return param(help, default=(1.0, 1.0), initial=(0.6, 1.4), minimum=0, maximum=MAX_FACTOR)


class _Sometimes(ColorTransform, RandomTransform):
    """It changes an image with the chance `prob`, which each subclass declares in its own place."""

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"applied": dice.chance(self.prob)}  # type: ignore[attr-defined]

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return super().compute(images, layout, draw, spec) if draw["applied"] else images


class RandomInvert(_Sometimes):
    """Turn some of the images into their negatives."""

    prob: float = _chance()

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.invert(image, Tones.of(image, spec))


class RandomEqualize(_Sometimes):
    """Flatten the histogram of each channel, in some of the images."""

    needs_8_bits = True

    prob: float = _chance()

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.equalize(image)


class RandomAutoContrast(_Sometimes):
    """Stretch each channel to the full range, in some of the images."""

    needs_8_bits = True

    cutoff: float = param(CUTOFF_HELP, default=0.0, minimum=0, maximum=50)
    ignore: Sequence[int] | int | None = param(IGNORE_HELP, default=None, minimum=0, maximum=255)
    prob: float = _chance()

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.auto_contrast(image, self.cutoff, self.ignore)


class RandomAdjustSharpness(_Sometimes):
    """Soften or sharpen some of the images by a set amount."""

    degree: float = param(
        "0 softens, 1 changes nothing, and more sharpens.", initial=2.0, minimum=0, maximum=MAX_FACTOR
    )
    prob: float = _chance()

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.sharpness(image, Tones.of(image, spec), self.degree)


class RandomGrayscale(_Sometimes):
    """Take the color out of some of the images. They keep their channels."""

    needs_gray_or_color = True

    prob: float = _chance(0.1)

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.saturation(image, Tones.of(image, spec), 0.0)


class _ByDegrees(ColorTransform, RandomTransform):
    degrees: tuple[float, float] = param(
        "The range of the factor, of which 1 changes nothing.",
        default=(0.1, 1.9),
        minimum=0,
        maximum=MAX_FACTOR,
    )

    def validate(self) -> None:
        require_ascending(degrees=self.degrees)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"factor": dice.uniform(*self.degrees)}


class RandomColor(_ByDegrees):
    """Make the colors duller or more vivid by a random factor."""

    needs_gray_or_color = True

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.saturation(image, Tones.of(image, spec), draw["factor"])


class RandomSharpness(_ByDegrees):
    """Soften or sharpen the image by a random factor."""

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.sharpness(image, Tones.of(image, spec), draw["factor"])


class RandomPosterize(ColorTransform, RandomTransform):
    """Keep a random number of the highest bits of each value."""

    needs_8_bits = True

    bits: tuple[int, int] | int = param(
        "The fewest and the most bits to keep.", default=(8, 8), initial=(2, 6), minimum=1, maximum=8
    )

    def validate(self) -> None:
        require_ascending(bits=self.bits)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        fewest, most = self.bits if isinstance(self.bits, tuple) else (self.bits,) * 2
        return {"bits": dice.integers(fewest, most + 1)}

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return tones.posterize(images, draw["bits"])


class RandomSolarize(ColorTransform, RandomTransform):
    """Invert the values within a random range."""

    needs_8_bits = True

    threshold: tuple[int, int] = param(
        "Where the range may lie. Equal ends invert from that value upward.",
        default=(0, 255),
        minimum=0,
        maximum=255,
    )

    def validate(self) -> None:
        require_ascending(threshold=self.threshold)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        ends = dice.integers(self.threshold[0], self.threshold[1] + 1, size=2)
        return {"low": ends.min(axis=1), "high": ends.max(axis=1)}

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        tones.require_8_bits(images.dtype)
        return tones.solarize(images, Tones.of(images, spec), draw["low"], draw["high"])


class RandomColorAdjust(ColorTransform, RandomTransform):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order."""

    needs_gray_or_color = True

    brightness: tuple[float, float] | float = _factors("brightness")
    contrast: tuple[float, float] | float = _factors("contrast")
    saturation: tuple[float, float] | float = _factors("saturation")
    hue: tuple[float, float] | float = param(
        "The range of the hue's shift, or how far from 0 it may be, as a fraction of a full turn.",
        default=(0.0, 0.0),
        minimum=-0.5,
        maximum=0.5,
    )

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest amount of each adjustment."""
        ranges = {name: getattr(self, name) for name in JITTERS}
        for name, given in ranges.items():
            if not isinstance(given, tuple):
                ranges[name] = (-given, given) if name == "hue" else (max(1 - given, 0.0), 1 + given)
        return ranges

    def validate(self) -> None:
        if isinstance(self.hue, float) and self.hue < 0:
            raise PlanError(f"hue must be a range, or a number from 0 to 0.5, not {self.hue}.")
        require_ascending(**self.ranges)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        amounts = {name: dice.uniform(*bounds) for name, bounds in self.ranges.items()}
        return {**amounts, "order": np.array(list(JITTERS))[np.argsort(dice.bits(len(JITTERS)), axis=1)]}

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return jittered_each([image], Tones.of(image, spec), [_steps(draw)])[0]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        images, spec = columns[0], call.specs[0]
        is_plain = type(self) is RandomColorAdjust and len(columns) == 1  # a subclass may do anything
        if not (is_plain and isinstance(images, list) and are_photos(images, spec)):
            return super().apply_chunk(columns, draws, call)
        steps = list(map(_steps, draws_by_row(draws, len(images))))
        return [jittered_each(images, Tones.of(images[0], spec), steps)]


def _steps(draw: Draws) -> Steps:
    amounts = ((name, float(draw[name])) for name in draw["order"].tolist())
    return [(name, amount) for name, amount in amounts if amount != (0 if name == "hue" else 1)]


class RandomLighting(ColorTransform, RandomTransform):
    """Shift all pixels along the main directions in which ImageNet's colors vary, as AlexNet did."""

    alpha: float = param("The standard deviation of the shift.", default=0.05, minimum=0, maximum=MAX_FACTOR)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if (channels := channel_count(spec)) not in (-1, 3):
            raise PlanError(f"it needs 3 channels, not {channels}. Convert the image to RGB first.")
        return super().infer_image(spec)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        lengths, turns = np.sqrt(-2 * np.log1p(-dice.uniform(size=3))), dice.uniform(0, 2 * np.pi, 3)
        weights = self.alpha * lengths * np.cos(turns)  # Box and Muller's normal numbers
        return {"shift": (weights[:, None] * _COLOR_AXES).sum(axis=2)}

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        self.infer_image(TensorSpec(image.dtype, image.shape, layout="HWC"))
        return tones.shifted(image, Tones.of(image, spec), draw["shift"])


class RandomGaussianBlur(ColorTransform, RandomTransform):
    """Blur the image by a random amount."""

    kernel_size: int | tuple[int, int] = param(
        "An odd size in pixels, or the width and the height.", initial=5, minimum=1, maximum=2047
    )
    sigma: tuple[float, float] = param(
        "The range of the standard deviation.", default=(0.1, 2.0), minimum=0.001, maximum=MAX_FACTOR
    )

    def validate(self) -> None:
        GaussianBlur(self.kernel_size)
        require_ascending(sigma=self.sigma)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"sigma": dice.uniform(*self.sigma)}

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        size = self.kernel_size if isinstance(self.kernel_size, tuple) else (self.kernel_size,) * 2
        return tones.blur(image, Tones.of(image, spec), size, [draw["sigma"]] * 2)
