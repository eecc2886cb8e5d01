"""The few ways in which pixels move. Every geometric transform is a list of these."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.images.decoding import require_within_limit
from feedline.transforms.vision.images import Border, Inter

Fill: TypeAlias = int | tuple[int, int, int]

_OPENCV_DTYPES = frozenset(map(np.dtype, ("uint8", "uint16", "float32", "float64")))
_RESIZE_FLAGS = {
    Inter.NEAREST: cv2.INTER_NEAREST,
    Inter.LINEAR: cv2.INTER_LINEAR,
    Inter.CUBIC: cv2.INTER_CUBIC,
    Inter.AREA: cv2.INTER_AREA,
}
_WARP_FLAGS = {
    **_RESIZE_FLAGS,
    Inter.AREA: cv2.INTER_LINEAR,
    Inter.PILNEAREST: cv2.INTER_NEAREST,
    Inter.PILLINEAR: cv2.INTER_LINEAR,
    Inter.PILCUBIC: cv2.INTER_CUBIC,
    Inter.ANTIALIAS: cv2.INTER_LANCZOS4,
}
_PILLOW_KERNELS = {
    Inter.PILNEAREST: "NEAREST",
    Inter.PILLINEAR: "BILINEAR",
    Inter.PILCUBIC: "BICUBIC",
    Inter.ANTIALIAS: "LANCZOS",
}
_KERNEL_REACH = 3
"""No interpolation reads further than this from a pixel's centre."""
_MAX_WARPED_SIDE = 32766
"""OpenCV keeps a warp's coordinates in 16 bits."""


@dataclass(slots=True)
class Move:
    """`height` and `width` are those of the result. Boxes lie on pixel edges: a whole image is 0, 0, w, h."""

    height: int
    width: int

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        """One HW or HWC image, moved. The result may be a view of it. A mask's new pixels hold `outside`."""
        return image

    def stack(self, images: Array) -> Array | None:
        """Many images at once, as NHWC, or None if that is no quicker."""
        return None

    def points(self, xy: Array) -> Array:
        """Where points of the shape (..., 2) land."""
        return xy

    def boxes(self, boxes: Array) -> Array:
        """The boxes, moved but not clipped."""
        return self.points(boxes.reshape(-1, 2, 2)).reshape(-1, 4)

    @property
    def mirrors(self) -> bool:
        return False

    def rows_needed(self, rows: int, source_height: int) -> int:
        """How many of the source's top rows the result's top `rows` depend on."""
        return source_height


@dataclass(slots=True)
class Cut(Move):
    top: int
    left: int

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        return image[self.top : self.top + self.height, self.left : self.left + self.width]

    def stack(self, images: Array) -> Array:
        return images[:, self.top : self.top + self.height, self.left : self.left + self.width]

    def points(self, xy: Array) -> Array:
        return np.asarray(xy - (self.left, self.top))

    def rows_needed(self, rows: int, source_height: int) -> int:
        return self.top + rows


@dataclass(slots=True)
class Extend(Move):
    """Put the image at `top` and `left` of a larger one."""

    top: int
    left: int
    fill: Fill = 0
    border: Border = Border.CONSTANT

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        extended = self._extended(np.atleast_3d(image)[None], outside if is_mask else self.fill)
        return extended.reshape(self.height, self.width, *image.shape[2:])

    def stack(self, images: Array) -> Array:
        return self._extended(images, self.fill)

    def _extended(self, images: Array, fill: Fill) -> Array:
        require_within_limit(self.height, self.width)
        count, height, width, channels = images.shape
        bottom, right = self.top + height, self.left + width
        if self.border is not Border.CONSTANT:
            widths = (0, 0), (self.top, self.height - bottom), (self.left, self.width - right), (0, 0)
            return np.pad(images, widths, self.border.value)
        result = np.empty((count, self.height, self.width, channels), images.dtype)
        if isinstance(fill, int):
            result.fill(np.array(fill).astype(images.dtype))
        else:  # a whole row at a time: NumPy is slow to repeat three values
            result[...] = np.tile(_per_channel(fill, channels), (self.width, 1)).astype(images.dtype)
        result[:, self.top : bottom, self.left : right] = images
        return result

    def points(self, xy: Array) -> Array:
        return np.add(xy, (self.left, self.top))

    def rows_needed(self, rows: int, source_height: int) -> int:
        is_constant = self.border is Border.CONSTANT
        return min(max(rows - self.top, 1), source_height) if is_constant else source_height


@dataclass(slots=True)
class Scale(Move):
    source_height: int
    source_width: int
    interpolation: Inter

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        require_within_limit(self.height, self.width)
        flag = cv2.INTER_NEAREST if is_mask else _RESIZE_FLAGS.get(self.interpolation)
        if flag is None or self.interpolation is Inter.PILNEAREST:
            return self._by_pillow(image)
        size = self.width, self.height
        if _suits_opencv(image):
            return cv2.resize(image, size, interpolation=flag)
        return _by_opencv(image, lambda pixels, _: cv2.resize(pixels, size, interpolation=flag))

    def _by_pillow(self, image: Array) -> Array:
        from PIL import Image

        kernel = Image.Resampling[_PILLOW_KERNELS[self.interpolation]]

        def resized(pixels: Array, fill: object = None) -> Array:
            return np.asarray(Image.fromarray(pixels).resize((self.width, self.height), kernel))

        if image.dtype == np.uint8 and image.shape[2:] == (3,):
            return resized(image)
        return _by_plane(image, resized, np.uint8 if image.dtype == np.uint8 else np.float32)

    def points(self, xy: Array) -> Array:
        return np.asarray(xy * (self.width / self.source_width, self.height / self.source_height))

    def rows_needed(self, rows: int, source_height: int) -> int:
        if self.interpolation not in _RESIZE_FLAGS:
            rows += _KERNEL_REACH  # Pillow widens its kernel as the image shrinks
        return min(math.ceil(rows * source_height / self.height) + _KERNEL_REACH, source_height)


@dataclass(slots=True)
class Mirror(Move):
    horizontal: bool

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        if not self.horizontal:
            return image[::-1]
        if _suits_opencv(image):
            return cv2.flip(image, 1)  # many times quicker than copying a reversed view
        return image[:, ::-1]

    def stack(self, images: Array) -> Array:
        if not self.horizontal:
            return images[:, ::-1]
        one_tall_image = images.reshape(-1, *images.shape[2 : 3 if images.shape[3] == 1 else 4])
        return self.pixels(one_tall_image, False).reshape(images.shape)

    @property
    def mirrors(self) -> bool:
        return True

    def rows_needed(self, rows: int, source_height: int) -> int:
        return rows if self.horizontal else source_height

    def points(self, xy: Array) -> Array:
        mirrored, axis = xy.copy(), 0 if self.horizontal else 1
        mirrored[..., axis] = (self.width, self.height)[axis] - xy[..., axis]
        return mirrored

    def boxes(self, boxes: Array) -> Array:
        first, extent = (0, self.width) if self.horizontal else (1, self.height)
        mirrored = boxes.copy()
        mirrored[:, first::2] = extent - boxes[:, first + 2 :: -2]
        return mirrored


@dataclass(slots=True)
class Warp(Move):
    """`matrix` takes the (x, y, 1) of a source pixel's centre to its place in the result."""

    matrix: Array
    interpolation: Inter
    fill: Fill = 0

    def pixels(self, image: Array, is_mask: bool, outside: int = 0) -> Array:
        require_within_limit(self.height, self.width)
        if (side := max(self.height, self.width, *image.shape[:2])) > _MAX_WARPED_SIDE:
            raise DataError(
                f"a side of {side:,} pixels is past the limit of {_MAX_WARPED_SIDE:,} for turning or "
                "tilting. Resize or crop the image first."
            )
        flags = cv2.INTER_NEAREST if is_mask else _WARP_FLAGS[self.interpolation]
        size = self.width, self.height

        def warped(pixels: Array, fill: Sequence[int]) -> Array:
            if self.matrix[2].tolist() == [0, 0, 1]:
                return cv2.warpAffine(pixels, self.matrix[:2], size, flags=flags, borderValue=fill)
            return cv2.warpPerspective(pixels, self.matrix, size, flags=flags, borderValue=fill)

        return _by_opencv(image, warped, outside if is_mask else self.fill)

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    def points(self, xy: Array) -> Array:
        moved = (xy - 0.5) @ self.matrix[:, :2].T + self.matrix[:, 2]
        return np.asarray(moved[..., :2] / np.maximum(moved[..., 2:], 1e-9) + 0.5)  # past the horizon is far

    def boxes(self, boxes: Array) -> Array:
        """The upright box around each moved one."""
        points = self.points(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
        return np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)


@dataclass(frozen=True)
class Moves:
    """Moves in turn, as the `feedline.roles.Motion` that a role is given."""

    size_before: tuple[int, int]
    steps: Sequence[Move]
    may_crop: bool = False

    @property
    def size_after(self) -> tuple[int, int]:
        return (self.steps[-1].height, self.steps[-1].width) if self.steps else self.size_before

    @property
    def mirrors(self) -> bool:
        return sum(move.mirrors for move in self.steps) % 2 == 1

    @property
    def crops(self) -> bool:
        return self.may_crop and bool(self.steps)

    def points(self, xy: Array) -> Array:
        xy = np.asarray(xy, np.float64)
        for move in self.steps:
            xy = move.points(xy)
        return xy

    def shows(self, xy: Array) -> Array:
        xy = np.asarray(xy, np.float64)
        shown = np.ones(xy.shape[:-1], bool)
        for move in self.steps if self.may_crop else ():
            xy = move.points(xy)
            if isinstance(move, Cut | Warp):
                shown &= ((xy >= 0) & (xy < (move.width, move.height))).all(axis=-1)
        return shown

    def boxes(self, corners: Array) -> Array:
        corners = np.asarray(corners, np.float64)
        for move in self.steps:
            corners = move.boxes(corners)
            if self.may_crop:
                corners = np.minimum(np.maximum(corners, 0.0), (float(move.width), move.height) * 2)
        return corners

    def classes(self, pixels: Array, outside: int = 0) -> Array:
        return moved(pixels, self.steps, True, outside)


def moved(image: Array, moves: Sequence[Move], is_mask: bool = False, outside: int = 0) -> Array:
    """The result is contiguous, and may be a view of the image."""
    for move in moves:
        image = move.pixels(image, is_mask, outside)
    return np.ascontiguousarray(image)


def _per_channel(fill: Fill, channels: int) -> list[int]:
    return [fill] * channels if isinstance(fill, int) else [*fill, *[0] * channels][:channels]


_Kernel: TypeAlias = Callable[[Array, Sequence[int]], Array]


def _suits_opencv(image: Array) -> bool:
    return image.dtype in _OPENCV_DTYPES and image.shape[2:] in ((), (3,), (4,))


def _by_opencv(image: Array, kernel: _Kernel, fill: Fill = 0) -> Array:
    """Run a kernel on an image of any dtype and any number of channels."""
    if _suits_opencv(image):
        return kernel(image, _per_channel(fill, 4))
    return _by_plane(image, kernel, image.dtype if image.dtype in _OPENCV_DTYPES else np.float64, fill)


def _by_plane(image: Array, kernel: _Kernel, working_dtype: Any, fill: Fill = 0) -> Array:
    planes = np.ascontiguousarray(np.atleast_3d(image).transpose(2, 0, 1), working_dtype)
    fills = _per_channel(fill, len(planes))
    result = np.stack([kernel(plane, [value]) for plane, value in zip(planes, fills, strict=True)], axis=-1)
    if result.dtype != image.dtype and image.dtype.kind in "iub":
        bounds = (0, 1) if image.dtype.kind == "b" else (np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        result = np.clip(np.rint(result), float(bounds[0]), float(bounds[1]))
    return result.astype(image.dtype, copy=False).reshape(*result.shape[:2], *image.shape[2:])
