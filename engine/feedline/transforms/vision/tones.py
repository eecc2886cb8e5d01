"""The colour adjustments themselves, as functions of an HW or HWC image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import PlanError

_MOST_CHANNELS = 128
_LEVELS = np.arange(256, dtype=np.uint8)
_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13


@dataclass(frozen=True)
class Tones:
    """What an image's values mean."""

    black: float
    white: float
    is_bounded: bool
    is_bgr: bool

    @classmethod
    def of(cls, image: Array, spec: TensorSpec) -> Tones:
        """Floats of an unknown range are taken to be 0-1, but are never clipped on that guess."""
        is_bgr = (spec.channels or "").startswith("BGR")
        if image.dtype == np.uint8:
            return cls(0, 255, True, is_bgr)
        if spec.value_range is not None and spec.value_range[0] < spec.value_range[1]:
            return cls(*spec.value_range, True, is_bgr)
        if image.dtype.kind in "iu":
            return cls(
                0, 65535 if image.dtype == np.uint16 else min(np.iinfo(image.dtype).max, 255), True, is_bgr
            )
        return cls(0, 1, False, is_bgr)

    def restored(self, values: Array, dtype: np.dtype[Any]) -> Array:
        """Computed values as pixels of this dtype."""
        if values.dtype == np.uint8:
            return values
        if self.is_bounded:
            values = np.clip(values, self.black, self.white)
        return (np.rint(values) if dtype.kind != "f" else values).astype(dtype, copy=False)


def require_8_bits(dtype: np.dtype[Any] | None) -> None:
    if dtype is not None and dtype != np.uint8:
        raise PlanError(f"it needs uint8 pixels, not {dtype}. Move it ahead of the step that converts them.")


def require_gray_or_color(channels: int) -> None:
    if channels not in (-1, 1, 3):
        raise PlanError(
            f"it needs 1 or 3 channels, not {channels}. Drop the alpha channel with ConvertColor."
        )


def invert(image: Array, tones: Tones) -> Array:
    return _by_value(image, tones, lambda values: tones.black + tones.white - values)


def posterize(image: Array, bits: int) -> Array:
    require_8_bits(image.dtype)
    result: Array = image & np.uint8(0xFF00 >> int(bits) & 0xFF)
    return result


def solarize(image: Array, tones: Tones, low: float, high: float) -> Array:
    """Invert the values from `low` to `high`, or from `low` upward if the two are equal."""
    top = np.inf if low == high else high
    mirror = tones.black + tones.white
    return _by_value(image, tones, lambda v: np.where((low <= v) & (v <= top), mirror - v, v))


def brightness(image: Array, tones: Tones, factor: float) -> Array:
    return _by_value(image, tones, lambda values: (values - tones.black) * float(factor) + tones.black)


def shifted(image: Array, tones: Tones, rgb: Array) -> Array:
    """Add an amount on the 0-255 scale to each of three channels."""
    amounts = ((rgb[::-1] if tones.is_bgr else rgb) * ((tones.white - tones.black) / 255)).astype(np.float32)
    if image.dtype == np.uint8:
        return cv2.LUT(image, tones.restored(_LEVELS[None, :, None] + amounts, image.dtype))
    return tones.restored(image + amounts, image.dtype)


def gamma(image: Array, tones: Tones, power: float, gain: float) -> Array:
    span = tones.white - tones.black
    return _by_value(
        image, tones, lambda v: (np.maximum(v - tones.black, 0) / span) ** power * (gain * span) + tones.black
    )


def contrast(image: Array, tones: Tones, factor: float) -> Array:
    # Contiguous, since OpenCV adds up the floats of a view in another order.
    mean = cv2.mean(np.ascontiguousarray(_gray(_workable(image), tones)))[0]
    middle = round(mean) if image.dtype == np.uint8 else mean
    return _by_value(image, tones, lambda values: (values - middle) * float(factor) + middle)


def grayscale(image: Array, tones: Tones, channels: int) -> Array:
    gray = tones.restored(_gray(_workable(image), tones), image.dtype)
    return np.stack([gray] * channels, axis=-1)


def saturation(image: Array, tones: Tones, factor: float) -> Array:
    if not _is_colored(image):
        return image
    pixels = _workable(image)
    gray = cv2.cvtColor(_gray(pixels, tones), cv2.COLOR_GRAY2RGB)
    return tones.restored(cv2.addWeighted(pixels, factor, gray, 1 - factor, 0), image.dtype)


def hue(image: Array, tones: Tones, turns: float) -> Array:
    if not turns or not _is_colored(image):
        return image
    if image.dtype == np.uint8:
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
        shifts = np.zeros(hsv.shape[1:], np.uint8)  # a whole row: NumPy is slow on every third value
        shifts[:, 0] = hue_shift(tones, turns)
        hsv += shifts
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL, dst=hsv)
    hsv = cv2.cvtColor(_workable(image) - tones.black, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * _as_rgb(tones, turns)) % 360
    return tones.restored(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) + tones.black, image.dtype)


def hue_shift(tones: Tones, turns: float) -> int:
    """What is added to an 8-bit hue."""
    return int(_as_rgb(tones, turns) * 255) % 256


def _as_rgb(tones: Tones, turns: float) -> float:
    """Swapping red and blue mirrors the colour wheel."""
    return -turns if tones.is_bgr else turns


def sharpness(image: Array, tones: Tones, factor: float) -> Array:
    """The border keeps its pixels, since it has no full neighbourhood to be smoothed with."""

    def blended(pixels: Array) -> Array:
        return cv2.addWeighted(pixels, factor, cv2.filter2D(pixels, -1, _SMOOTHING), 1 - factor, 0)

    result = tones.restored(_by_bands(_workable(image), blended), image.dtype)
    result[[0, -1]], result[:, [0, -1]] = image[[0, -1]], image[:, [0, -1]]
    return result


def blur(image: Array, tones: Tones, size: tuple[int, int], sigma: Sequence[float]) -> Array:
    pixels = _workable(image)
    blurred = _by_bands(pixels, lambda band: cv2.GaussianBlur(band, size, sigma[0], sigmaY=sigma[1]))
    return tones.restored(blurred, image.dtype)


def equalize(image: Array) -> Array:
    return _by_plane(image, cv2.equalizeHist)


def auto_contrast(image: Array, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> Array:
    def stretched(plane: Array) -> Array:
        if not cutoff and ignore is None:
            low, high = map(int, cv2.minMaxLoc(plane)[:2])
        else:
            counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
            counts[np.array(() if ignore is None else ignore, np.intp)] = 0
            cut = int(counts.sum() * cutoff / 100)
            low, high = (
                int(np.argmax(counts.cumsum() > cut)),
                255 - int(np.argmax(counts[::-1].cumsum() > cut)),
            )
        return plane if high <= low else cv2.LUT(plane, _stretching(low, high))

    return _by_plane(image, stretched)


@lru_cache(4096)
def _stretching(low: int, high: int) -> Array:
    return np.clip((np.arange(256) - low) * 255 // (high - low), 0, 255).astype(np.uint8)


def _by_value(images: Array, tones: Tones, function: Callable[[Array], Array]) -> Array:
    """Apply a function of floats to each value, in an array of any shape. For uint8 it runs on 256 values."""
    if images.dtype != np.uint8:
        values = images.astype(np.float64 if images.dtype == np.float64 else np.float32, order="C")
        return tones.restored(function(values), images.dtype)
    table = tones.restored(function(_LEVELS.astype(np.float32)), images.dtype)
    return cv2.LUT(images.reshape(1, -1), table).reshape(images.shape)


def _by_plane(image: Array, function: Callable[[Array], Array]) -> Array:
    require_8_bits(image.dtype)
    return _by_bands(image, lambda band: cv2.merge([function(plane) for plane in cv2.split(band)]))


def _by_bands(image: Array, function: Callable[[Array], Array]) -> Array:
    """Apply a function that keeps the shape to as many channels at a time as OpenCV takes."""
    if image.ndim == 2 or image.shape[2] <= _MOST_CHANNELS:
        return function(image).reshape(image.shape)
    bands = np.split(image, range(_MOST_CHANNELS, image.shape[2], _MOST_CHANNELS), axis=2)
    return np.concatenate([function(band).reshape(band.shape) for band in bands], axis=2)


def _workable(image: Array) -> Array:
    """In one of the two dtypes that all of OpenCV's colour functions take."""
    return image if image.dtype == np.uint8 else image.astype(np.float32, copy=False)


def _is_colored(image: Array) -> bool:
    channels = image.shape[2] if image.ndim == 3 else 1
    require_gray_or_color(channels)
    return channels == 3


def _gray(pixels: Array, tones: Tones) -> Array:
    if not _is_colored(pixels):
        return pixels.reshape(pixels.shape[:2])
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY if tones.is_bgr else cv2.COLOR_RGB2GRAY)
