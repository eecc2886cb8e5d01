"""Transforms that change which channels an image has."""

from __future__ import annotations

from enum import Enum
from typing import Literal

import cv2
import numpy as np

from feedline._wording import counted
from feedline.data import Array, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Draws, param
from feedline.transforms.vision import tones
from feedline.transforms.vision.images import channel_count, layout_of
from feedline.transforms.vision.pixels import PixelTransform
from feedline.transforms.vision.tones import Tones


class ConvertMode(Enum):
    """From which channels to which, under OpenCV's names."""

    COLOR_RGB2BGR = "rgb2bgr"
    COLOR_RGB2GRAY = "rgb2gray"
    COLOR_RGB2RGBA = "rgb2rgba"
    COLOR_RGB2BGRA = "rgb2bgra"
    COLOR_BGR2RGB = "bgr2rgb"
    COLOR_BGR2GRAY = "bgr2gray"
    COLOR_BGR2RGBA = "bgr2rgba"
    COLOR_BGR2BGRA = "bgr2bgra"
    COLOR_RGBA2RGB = "rgba2rgb"
    COLOR_RGBA2BGR = "rgba2bgr"
    COLOR_RGBA2GRAY = "rgba2gray"
    COLOR_RGBA2BGRA = "rgba2bgra"
    COLOR_BGRA2RGB = "bgra2rgb"
    COLOR_BGRA2BGR = "bgra2bgr"
    COLOR_BGRA2GRAY = "bgra2gray"
    COLOR_BGRA2RGBA = "bgra2rgba"
    COLOR_GRAY2RGB = "gray2rgb"
    COLOR_GRAY2BGR = "gray2bgr"
    COLOR_GRAY2RGBA = "gray2rgba"
    COLOR_GRAY2BGRA = "gray2bgra"


def _with_channels(spec: TensorSpec, channels: str | None, count: int | None) -> TensorSpec:
    """The spec of the same images with so many channels. A count of None leaves them no channel axis."""
    layout, shape = layout_of(spec), spec.shape
    if shape is not None and layout is not None:
        batch = shape[:-2] if layout == "HW" else shape[:-3]
        size = shape[-3:-1] if layout == "HWC" else shape[-2:]
        axis = () if count is None else (count,)
        shape = (*batch, *axis, *size) if layout == "CHW" else (*batch, *size, *axis)
    else:
        shape = None
    normalized = spec.normalized
    if normalized is not None:  # once channels are mixed, only units that they all share still hold
        are_shared = all(len(set(each)) == 1 for each in normalized)
        normalized = tuple(each[:1] * (count or 1) for each in normalized) if are_shared else None  # type: ignore[assignment]
    layout = "HW" if count is None else "HWC" if layout == "HW" else layout
    return spec.replace(shape=shape, layout=layout, channels=channels, normalized=normalized)


class ConvertColor(PixelTransform):
    """Reorder the channels, add or drop alpha, or go to or from gray. Gray has no channel axis."""

    category = "Image color"

    convert_mode: ConvertMode = param("From which channels to which.", initial=ConvertMode.COLOR_RGB2BGR)

    @property
    def _ends(self) -> list[str]:
        return self.convert_mode.value.upper().replace("GRAY", "L").split("2")

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        source, target = self._ends
        self._require_channels(channel_count(spec))
        if "L" in (source, target):
            return _with_channels(spec, target, None if target == "L" else len(target))
        # A swap is a swap whatever the mode calls the channels, so go by what the column holds.
        held = spec.channels if spec.channels and len(spec.channels) == len(source) else source
        picked = [source.find(channel) for channel in target]
        result = _with_channels(spec, "".join("A" if c < 0 else held[c] for c in picked), len(target))
        if spec.normalized is not None and len(spec.normalized[0]) == len(source) and -1 not in picked:
            return result.replace(
                normalized=tuple(tuple(each[c] for c in picked) for each in spec.normalized)
            )
        return result

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        source, target = self._ends
        self._require_channels(image.shape[2] if image.ndim == 3 else 1)
        code = getattr(cv2, self.convert_mode.name)
        if image.dtype == np.uint8:
            return cv2.cvtColor(image, code)
        meaning = Tones.of(image, spec)
        converted = cv2.cvtColor(image.astype(np.float32, copy=False), code)
        if "A" in target and "A" not in source:
            converted[..., 3] = meaning.white
        return meaning.restored(converted, image.dtype)

    def _require_channels(self, count: int) -> None:
        if count not in (-1, wanted := len(self._ends[0])):
            raise PlanError(
                f"{self.convert_mode.value} is for {counted(wanted, 'channel')}, but the image has "
                f"{count}. Choose another convert_mode."
            )


class Grayscale(PixelTransform):
    """Take the color out of the image."""

    category = "Image color"

    num_output_channels: Literal[1, 3] = param("3 repeats the gray in each channel.", default=1)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        tones.require_gray_or_color(channel_count(spec))
        count = self.num_output_channels
        return _with_channels(spec, "L" if count == 1 else "RGB", count)

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        return tones.grayscale(image, Tones.of(image, spec), self.num_output_channels)
