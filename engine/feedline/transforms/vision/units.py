"""The last steps before a model: the units, dtype and layout that it wants."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._wording import counted
from feedline.data import Array, TensorSpec
from feedline.errors import PlanError
from feedline.notices import notify
from feedline.ops import Draws, param
from feedline.roles import role_of
from feedline.transforms.generic.base import NumberType, with_dtype_name
from feedline.transforms.generic.values import cast, cast_spec
from feedline.transforms.vision.images import Layout, channel_count, item_shape, not_an_image
from feedline.transforms.vision.pixels import PixelTransform, along_channels, with_layout

_CATEGORY = "Image values"


def _standardized(spec: TensorSpec, mean: Sequence[float], std: Sequence[float]) -> TensorSpec:
    """The spec of `(value - mean) / std`, which remembers the way back to pixels."""
    result = spec.replace(dtype=np.float32, value_range=None, normalized=None)
    span = spec.value_range or ((0, 255) if spec.dtype == np.uint8 else None)
    if not_an_image(spec) or (spec.role is not None and not role_of(spec).is_image):
        return result
    if spec.normalized is not None:
        offsets, scales = map(np.array, spec.normalized)
    elif span is not None and span[0] < span[1]:
        scales = np.array([255 / (span[1] - span[0])])
        offsets = -span[0] * scales
    else:
        return result
    counts = {len(scales), len(mean), len(std), max(channel_count(spec), 1)}
    if len(counts - {1}) > 1:
        return result
    offsets, scales = (np.broadcast_to(each, max(counts)) for each in (offsets + scales * mean, scales * std))
    ends = (np.array([[0.0], [255.0]]) - offsets) / scales + 0.0  # adding 0.0 turns -0.0 into 0.0
    return result.replace(
        value_range=(float(ends.min()), float(ends.max())),
        normalized=(tuple((offsets + 0.0).tolist()), tuple(scales.tolist())),
    )


class Normalize(PixelTransform):
    """Subtract a mean from each channel and divide it by a standard deviation, giving float32.

    Give both in the pixels' own units: 0-255 after Decode, and 0-1 after ToTensor or a Rescale by 1/255.
    """

    category = _CATEGORY
    pointwise = True

    mean: Sequence[float] = param("One per channel, or one for all.", initial=(123.675, 116.28, 103.53))
    std: Sequence[float] = param("One per channel, or one for all.", initial=(58.395, 57.12, 57.375))
    is_hwc: bool = param("Whether channels come last, for a column that does not say.", default=True)

    def _assign(self, values: Mapping[str, Any]) -> None:
        super()._assign({**values, **{n: [values[n]] for n in ("mean", "std") if np.isscalar(values.get(n))}})

    def validate(self) -> None:
        if len(self.mean) != len(self.std) or not self.mean:
            raise PlanError(
                f"mean has {len(self.mean)} values and std has {len(self.std)}. Give each one per channel."
            )
        if not all(map(math.isfinite, (*self.mean, *self.std))) or min(self.std) <= 0:
            raise PlanError("mean and std must be finite, and each std above 0.")

    def stated(self, spec: TensorSpec) -> TensorSpec:
        return with_layout(spec, self.is_hwc)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        spec = self.stated(spec)
        self._require_channels(channel_count(spec))
        return _standardized(spec, self.mean, self.std)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        count = 1 if layout == "HW" else images.shape[-1 if layout == "HWC" else -3]
        self._require_channels(count)
        result = lines = images.astype(np.float32, order="C")
        mean, std = (along_channels(np.array(each, np.float32), layout) for each in (self.mean, self.std))
        if layout == "HWC" and len(mean) > 1:  # NumPy is many times faster over a line than over a pixel
            mean, std = np.tile(mean, images.shape[-2]), np.tile(std, images.shape[-2])
            lines = result.reshape(-1, len(mean))
        lines -= mean
        lines /= std
        return result

    def _require_channels(self, count: int) -> None:
        if count != -1 and len(self.mean) not in (1, count):
            raise PlanError(
                f"mean and std have {len(self.mean)} values, but the image has "
                f"{counted(count, 'channel')}. Give one per channel, and check is_hwc."
            )


class Rescale(PixelTransform):
    """Multiply each value by a factor and add a shift, giving float32."""

    category = _CATEGORY
    pointwise = True
    takes_any_column = True

    rescale: float = param("The factor. 1/255 brings 8-bit pixels to 0-1.", initial=1 / 255)
    shift: float = param("What is added after multiplying.", initial=0.0)

    def validate(self) -> None:
        if not math.isfinite(self.rescale + self.shift):
            raise PlanError("rescale and shift must be finite.")

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if not self.rescale:
            return spec.replace(dtype=np.float32, value_range=(self.shift, self.shift), normalized=None)
        return _standardized(spec, [-self.shift / self.rescale], [1 / self.rescale])

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        result = images.astype(np.float32, order="C")
        result *= np.float32(self.rescale)
        result += np.float32(self.shift)
        return result


class ToType(PixelTransform):
    """Change an image's dtype without rescaling it. Boxes, labels and masks listed beside it keep theirs."""

    category = _CATEGORY
    pointwise = True
    takes_any_column = True

    data_type: NumberType = param("The new dtype.", initial="float32")

    def _assign(self, values: Mapping[str, Any]) -> None:
        super()._assign(with_dtype_name(values, "data_type"))

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        return cast_spec(spec, self.data_type)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return cast(images, self.data_type)


class _ChannelsFirst(PixelTransform):
    category = _CATEGORY
    transposes = True

    def stated(self, spec: TensorSpec) -> TensorSpec:
        return with_layout(spec, is_hwc=True)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if spec.layout == "CHW":
            raise PlanError(
                "the image is CHW already. Remove this transform or the earlier one that made it so."
            )
        if spec.layout == "HW" or len(item_shape(spec) or ()) == 2:
            return spec
        shape = spec.shape and (*spec.shape[:-3], spec.shape[-1], *spec.shape[-3:-1])
        return spec.replace(shape=shape, layout="CHW")


class HWC2CHW(_ChannelsFirst):
    """Move the channels ahead of height and width. An image with no channel axis stays as it is."""

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        return images if layout == "HW" else np.ascontiguousarray(np.moveaxis(images, -1, -3))


class ToTensor(_ChannelsFirst):
    """Divide by 255 and move the channels first, so that 8-bit pixels become CHW values from 0 to 1."""

    pointwise = True

    output_type: NumberType = param("The dtype of the result.", default="float32")

    def _assign(self, values: Mapping[str, Any]) -> None:
        super()._assign(with_dtype_name(values, "output_type"))

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        if spec.layout == "HW" or len(item_shape(spec) or ()) == 2:
            spec = spec.replace(shape=spec.shape and (*spec.shape, 1), layout="HWC")
        return cast_spec(_standardized(super().infer_image(spec), [0.0], [255.0]), self.output_type)

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        if images.dtype == np.uint16 and images.max(initial=0) > 255:
            notify(
                "16-bit",
                "it divides by 255, so these 16-bit pixels reach far above 1. For values from 0 to 1, use "
                "Rescale(1 / 65535, 0) and HWC2CHW in its place.",
            )
        planes = images[..., np.newaxis, :, :] if layout == "HW" else np.moveaxis(images, -1, -3)
        result: Array = planes.astype(np.float64 if self.output_type == "float64" else np.float32, order="C")
        result /= 255
        return cast(result, self.output_type)
