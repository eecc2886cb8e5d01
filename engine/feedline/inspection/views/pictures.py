"""Image columns, however they are stored, as RGB pictures with what lies over them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from feedline.data import Array, TensorSpec
from feedline.inspection.views.overlay import Key, Shape
from feedline.inspection.views.plots import Plot
from feedline.roles import role_of
from feedline.transforms.vision.images import layout_of

_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_SMALLEST_GUESS = 8
_MASK_OPACITY = 0.5


@dataclass(frozen=True)
class Picture:
    column: str
    rgb: Array
    """Height x width x 3 bytes. In a thumbnail it is smaller than `size`."""
    size: tuple[int, int]
    """Width and height."""
    notes: tuple[str, ...] = ()
    """What had to be undone to show it, such as CHW or normalized."""
    values: Array | None = None
    """The numbers that the pipeline holds, as height x width x channels. A thumbnail has none."""
    shapes: tuple[Shape, ...] = ()
    mask: Array | None = None
    """A number for each pixel of `rgb`."""
    mask_keys: dict[int, Key] = field(default_factory=dict)
    """How each number of `mask` is tinted. One that has no key is left clear."""
    legend: tuple[Key, ...] = ()
    plot: Plot | None = None
    """For a sound. Its pixels are stretched to fit."""

    def thumbnail(self, side: int) -> Picture:
        """At most `side` pixels each way, holding on to none of the row's memory."""
        if self.plot is not None:  # twice as wide
            wide = cv2.resize(self.rgb, (2 * side, side), interpolation=cv2.INTER_AREA)
            return replace(
                self, rgb=wide, size=(2 * side, side), values=None, plot=replace(self.plot, samples=None)
            )
        height, width = self.rgb.shape[:2]
        scale = min(side / max(height, width), 1.0)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        rgb = self.rgb
        while rgb.shape[1] >= 2 * size[0] and rgb.shape[0] >= 2 * size[1]:
            # Exact halving is several times quicker than an area resize by any other ratio.
            rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
        mask = None if self.mask is None else _resized_mask(self.mask, size)
        return replace(
            self, rgb=cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR), values=None, mask=mask
        )

    def tinted(self) -> Array:
        """The pixels with the mask laid over them and outlined. What is ignored is hatched."""
        if self.mask is None:
            return self.rgb
        mask, (colours, covered) = self.mask, _painted(self.mask, self.mask_keys, self.rgb)
        shown: Array = cv2.addWeighted(self.rgb, 1 - _MASK_OPACITY, colours, _MASK_OPACITY, 0)
        around = np.pad(mask, 1, mode="edge")
        neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
        outline = covered & np.logical_or.reduce([mask != each for each in neighbours])
        shown[outline] = colours[outline]
        return shown


def _painted(mask: Array, keys: dict[int, Key], ground: Array) -> tuple[Array, Array]:
    """`ground` with each key's colour in its place, and where a plain colour was put."""
    if not keys:
        return ground, np.zeros(mask.shape, bool)
    numbers = np.array(sorted(keys))
    places = np.searchsorted(numbers, mask).clip(max=len(numbers) - 1)
    covered = numbers[places] == mask
    palette = np.array([keys[number].colour for number in numbers.tolist()], np.uint8)
    colours = np.where(covered[..., None], palette[places], ground)
    for number in (number for number, key in keys.items() if key.hatched):
        width = max(max(mask.shape) // 150, 2)
        dark = np.add.outer(np.arange(mask.shape[0]), np.arange(mask.shape[1])) // width % 2 == 1
        colours[dark & (mask == number)] = 0
        covered &= mask != number
    return colours, covered


def is_encoded(value: Array, spec: TensorSpec) -> bool:
    if value.ndim != 1 or value.dtype != np.uint8:
        return False
    return (role_of(spec).is_image and role_of(spec).is_file) or value[:4].tobytes().startswith(_SIGNATURES)


def is_image(value: Array, spec: TensorSpec) -> bool:
    """A column without a role counts if nothing but an image is likely to have its shape."""
    if value.dtype.kind not in "buif" or value.ndim not in (2, 3) or not value.size:
        return False
    if spec.role is not None or spec.layout is not None:
        return spec.role is None or (role_of(spec).is_image and not role_of(spec).is_file)
    height, width, channels = _channels_last(value, spec).shape
    return min(height, width) >= _SMALLEST_GUESS and channels in (1, 3, 4)


def decoded_picture(column: str, encoded: Array) -> Picture:
    """Raises a DataError if the bytes are not a whole image."""
    from feedline.vision import Decode

    rgb = Decode()(encoded)
    return Picture(column, rgb, (rgb.shape[1], rgb.shape[0]), ("encoded",), rgb)


def image_picture(column: str, value: Array, spec: TensorSpec) -> Picture:
    values = _channels_last(value, spec)
    height, width, channels = values.shape
    notes = ["CHW"] if is_channels_first(value, spec) else []
    pixels, scaling = _as_bytes(values[..., : 3 if channels >= 3 else 1], spec)
    if channels < 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    elif (spec.channels or "").startswith("BGR"):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    if channels not in (1, 3, 4):
        notes.append(f"{min(channels, 3) if channels > 2 else 1} of {channels} channels")
    elif spec.channels not in (None, "RGB", "L"):
        notes.append(str(spec.channels))
    return Picture(column, pixels, (width, height), (*notes, *scaling), values)


def class_map(value: Array) -> Array | None:
    """A mask as one class number per pixel. A stack of one plane per object numbers the objects."""
    if value.dtype.kind not in "buif" or value.ndim not in (2, 3) or not value.size:
        return None
    if value.ndim == 3:
        planes = value if value.shape[0] <= value.shape[2] else np.moveaxis(value, 2, 0)
        value = planes[0] if len(planes) == 1 else np.where(planes.any(axis=0), planes.argmax(axis=0) + 1, 0)
    if value.dtype.kind == "f":
        value = np.where(np.abs(value.astype(np.float64)) < 2**31, value, 0).round()  # NaN is no class
    return value.astype(np.int32)


def mask_picture(column: str, mask: Array, keys: dict[int, Key]) -> Picture:
    """For a mask that fits no image."""
    rgb, _ = _painted(mask, keys, np.zeros((*mask.shape, 3), np.uint8))
    return Picture(column, rgb, (mask.shape[1], mask.shape[0]), ("mask",), mask[..., None])


def _resized_mask(mask: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)


def is_channels_first(value: Array, spec: TensorSpec) -> bool:
    """As the transforms would take it. `value` is one sample, even if `spec` is that of a batch."""
    return layout_of(TensorSpec(layout=spec.layout), value) == "CHW"


def _channels_last(value: Array, spec: TensorSpec) -> Array:
    if value.ndim == 2:
        return value[..., None]
    return value.transpose(1, 2, 0) if is_channels_first(value, spec) else value


def _as_bytes(values: Array, spec: TensorSpec) -> tuple[Array, list[str]]:
    """Pixels from 0 to 255, and notes on how they were scaled."""
    planes = [values[..., channel] for channel in range(values.shape[2])]
    if values.dtype == np.uint8 and spec.normalized is None:
        return (values if values.flags.c_contiguous else np.stack(planes, axis=2)), []
    if spec.normalized is not None:
        offsets, scales = (np.resize(numbers, len(planes)).tolist() for numbers in spec.normalized)
        notes = ["normalized"]
    else:
        low, high = _range_of(values, spec)
        scale = 255 / (high - low)
        offsets, scales = [-low * scale] * len(planes), [scale] * len(planes)
        notes = [f"{values.dtype.name} {low:.5g} to {high:.5g}"]
    shown = []
    for plane, scale, offset in zip(planes, scales, offsets, strict=True):
        with np.errstate(all="ignore"):
            numbers = np.ascontiguousarray(plane, np.float32)
        shown.append(cv2.addWeighted(numbers, scale, numbers, 0, offset, dtype=cv2.CV_8U))
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        notes.append("has NaN or inf")
    return np.stack(shown, axis=2) if len(shown) == 1 else cv2.merge(shown), notes


def _range_of(values: Array, spec: TensorSpec) -> tuple[float, float]:
    """The declared range, else the usual one that holds all values, else their own."""
    if spec.value_range is not None and spec.value_range[0] < spec.value_range[1]:
        return spec.value_range
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if low >= 0 and high <= 255:
        return 0, 1 if high <= 1 else 255
    return low, high if high > low else low + max(abs(low), 1)
