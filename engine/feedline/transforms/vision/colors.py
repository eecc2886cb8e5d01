"""Colour adjustments by a set amount."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from feedline.data import Array, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Draws, param
from feedline.transforms.vision import tones
from feedline.transforms.vision.images import Layout, channel_count
from feedline.transforms.vision.pixels import PixelTransform, require_ascending
from feedline.transforms.vision.tones import Tones

MAX_FACTOR = 2**24
CUTOFF_HELP = "The percentage of the darkest pixels, and of the lightest, that do not count."
IGNORE_HELP = "Values that do not count, such as the background's."


class ColorTransform(PixelTransform, internal=True):
    """It keeps the dtype, the shape and the range of values."""

    category = "Image color"
    needs_8_bits: ClassVar[bool] = False
    needs_gray_or_color: ClassVar[bool] = False

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if self.needs_8_bits:
            tones.require_8_bits(spec.dtype)
        if self.needs_gray_or_color:
            tones.require_gray_or_color(channel_count(spec))
        return spec


class Invert(ColorTransform):
    """Turn the image into its negative."""

    pointwise = True

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return tones.invert(images, Tones.of(images, spec))


class Posterize(ColorTransform):
    """Keep only the highest bits of each value, which leaves flat areas of color."""

    pointwise = True
    needs_8_bits = True

    bits: int = param("How many bits to keep.", initial=3, minimum=0, maximum=8)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return tones.posterize(images, self.bits)


class Solarize(ColorTransform):
    """Invert the values from a threshold upward, or those within a range."""

    pointwise = True

    threshold: float | tuple[float, float] = param(
        "The lowest value to invert, or the lowest and the highest.", initial=128.0, minimum=0, maximum=255
    )

    def validate(self) -> None:
        require_ascending(threshold=self.threshold)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        low, high = self.threshold if isinstance(self.threshold, tuple) else (self.threshold,) * 2
        return tones.solarize(images, Tones.of(images, spec), low, high)


class Equalize(ColorTransform):
    """Flatten the histogram of each channel."""

    needs_8_bits = True

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.equalize(image)


class AutoContrast(ColorTransform):
    """Stretch each channel, so that its darkest value becomes 0 and its lightest 255."""

    needs_8_bits = True

    cutoff: float = param(CUTOFF_HELP, default=0.0, minimum=0, maximum=50)
    ignore: Sequence[int] | int | None = param(IGNORE_HELP, default=None, minimum=0, maximum=255)

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.auto_contrast(image, self.cutoff, self.ignore)


class GaussianBlur(ColorTransform):
    """Blur the image with a Gaussian kernel."""

    kernel_size: int | tuple[int, int] = param(
        "An odd size in pixels, or the width and the height.", initial=5, minimum=1, maximum=2047
    )
    sigma: float | tuple[float, float] | None = param(
        "The standard deviation, or one for x and one for y. None or 0 suits it to the kernel's width.",
        default=None,
        minimum=0,
    )

    @property
    def sizes(self) -> tuple[int, int]:
        """The kernel's width and height."""
        return self.kernel_size if isinstance(self.kernel_size, tuple) else (self.kernel_size,) * 2

    @property
    def sigmas(self) -> list[float]:
        """The standard deviations in use, along x and y."""
        suited = [0.15 * size + 0.35 for size in self.sizes]
        if isinstance(self.sigma, tuple):
            return [self.sigma[0] or suited[0], self.sigma[1] or suited[1]]
        return [self.sigma or suited[0]] * 2

    def validate(self) -> None:
        if not all(size % 2 for size in self.sizes):
            raise PlanError(f"kernel_size must be odd, not {self.kernel_size}.")

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.blur(image, Tones.of(image, spec), self.sizes, self.sigmas)


class AdjustBrightness(ColorTransform):
    """Make the image darker or brighter."""

    pointwise = True

    brightness_factor: float = param(
        "0 gives black, and 1 changes nothing.", initial=1.3, minimum=0, maximum=MAX_FACTOR
    )

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return tones.brightness(images, Tones.of(images, spec), self.brightness_factor)


class AdjustContrast(ColorTransform):
    """Move the values towards the image's mean gray, or away from it."""

    needs_gray_or_color = True

    contrast_factor: float = param(
        "0 gives flat gray, and 1 changes nothing.", initial=1.5, minimum=0, maximum=MAX_FACTOR
    )

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.contrast(image, Tones.of(image, spec), self.contrast_factor)


class AdjustSaturation(ColorTransform):
    """Make the colors duller or more vivid."""

    needs_gray_or_color = True

    saturation_factor: float = param(
        "0 gives grays, and 1 changes nothing.", initial=1.5, minimum=0, maximum=MAX_FACTOR
    )

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.saturation(image, Tones.of(image, spec), self.saturation_factor)


class AdjustHue(ColorTransform):
    """Turn every color around the color wheel."""

    needs_gray_or_color = True

    hue_factor: float = param("The fraction of a full turn.", initial=0.1, minimum=-0.5, maximum=0.5)

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.hue(image, Tones.of(image, spec), self.hue_factor)


class AdjustGamma(ColorTransform):
    """Raise each value, as a fraction of white, to a power."""

    pointwise = True

    gamma: float = param("Above 1 darkens the shadows, below 1 lightens them.", initial=0.7, minimum=0)
    gain: float = param("A factor for the result.", default=1.0, minimum=0, maximum=MAX_FACTOR)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return tones.gamma(images, Tones.of(images, spec), self.gamma, self.gain)


class AdjustSharpness(ColorTransform):
    """Soften or sharpen the image."""

    sharpness_factor: float = param(
        "0 softens, 1 changes nothing, and more sharpens.", initial=2.0, minimum=0, maximum=MAX_FACTOR
    )

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.sharpness(image, Tones.of(image, spec), self.sharpness_factor)
