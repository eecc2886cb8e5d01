"""What all image transforms share: layouts, what each listed column is, and a base class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from feedline.data import Array, Column, TensorList, TensorSpec, Value
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.ops import Draws, Transform
from feedline.roles import role_of
from feedline.roles.boxes import Boxes

# The engine's pool fills the cores already; OpenCV's own threads would only fight it for them.
cv2.setNumThreads(0)

Layout: TypeAlias = Literal["HWC", "CHW", "HW"]
Part: TypeAlias = Literal["image", "mask", "boxes", "annotation", "other"]
Shape: TypeAlias = tuple[int, ...]

_CHANNEL_COUNTS = (1, 3, 4)
_ADD_DECODE = "Add Decode first."


class Inter(Enum):
    """How pixels are interpolated. LINEAR and CUBIC are OpenCV's, and do not smooth what they shrink.

    PILLINEAR is what torchvision's Resize does by default (bilinear, antialias=True), and PILCUBIC is its
    bicubic. ANTIALIAS is Lanczos, as in MindSpore. PILNEAREST goes by the centres of pixels.
    """

    NEAREST = "nearest"
    LINEAR = "linear"
    BILINEAR = LINEAR
    CUBIC = "cubic"
    BICUBIC = CUBIC
    AREA = "area"
    PILCUBIC = "pilcubic"
    ANTIALIAS = "antialias"
    PILLINEAR = "pillinear"
    PILNEAREST = "pilnearest"
    TORCHVISION = PILLINEAR
    LANCZOS = ANTIALIAS


class Border(Enum):
    """What padding is filled with. The last three are as in `numpy.pad`."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


def item_shape(spec: TensorSpec, value: Value | None = None) -> Shape | None:
    """The shape without its batch dimensions: the value's if there is one, or else the spec's."""
    if isinstance(value, TensorList):
        return (len(value), *(value.element_shape or ()))[max(spec.batch_dims, 1) :]
    shape = spec.shape if value is None else value.shape
    return None if shape is None else shape[spec.batch_dims :]


def layout_of(spec: TensorSpec, value: Value | None = None) -> Layout | None:
    """The declared layout, or else the one that the shape suggests. Given a value, it is never None."""
    shape = item_shape(spec, value)
    if shape is None:
        return spec.layout
    if len(shape) == 2:
        return "HW"
    if spec.layout in ("HWC", "CHW"):
        return spec.layout
    # The spec's shape is asked first, so that a row is never read otherwise than its schema says.
    for known in (item_shape(spec), shape):
        if known is not None and len(known) >= 3:
            if known[-1] in _CHANNEL_COUNTS:
                return "HWC"
            if known[-3] in _CHANNEL_COUNTS:
                return "CHW"
    return None if value is None and -1 in shape else "HWC"


def size_of(spec: TensorSpec, value: Value | None = None) -> tuple[int, int]:
    """Height and width, with -1 for what is not known."""
    shape, layout = item_shape(spec, value), layout_of(spec, value)
    if shape is None or layout is None or len(shape) < 2:
        return -1, -1
    return (shape[-3], shape[-2]) if layout == "HWC" else (shape[-2], shape[-1])


def channel_count(spec: TensorSpec, value: Value | None = None) -> int:
    """-1 if it is not known."""
    shape, layout = item_shape(spec, value), layout_of(spec, value)
    if layout == "HW":
        return 1
    if shape is None or layout is None or len(shape) < 3:
        return -1
    return shape[-1] if layout == "HWC" else shape[-3]


def with_size(spec: TensorSpec, height: int, width: int) -> TensorSpec:
    """The spec of the same images at another size."""
    layout = layout_of(spec)
    if spec.shape is None:
        return spec
    if layout is None:
        return spec.replace(shape=spec.shape[:-3] + (-1,) * 3)
    if layout == "HWC":
        return spec.replace(shape=(*spec.shape[:-3], height, width, spec.shape[-1]), layout=layout)
    return spec.replace(shape=(*spec.shape[:-2], height, width), layout=layout)


def not_an_image(spec: TensorSpec, value: Value | None = None) -> str:
    """Why this cannot be an image, or an empty string if it may be one."""
    shape, dtype = item_shape(spec, value), spec.dtype if value is None else value.dtype
    if dtype is not None and dtype.kind in "OU":
        return "it needs an image, but the column holds text. For file names, add ReadFile and Decode first."
    is_bytes = dtype is not None and (dtype.kind == "S" or (dtype == np.uint8 and len(shape or ()) == 1))
    if is_bytes or (value is None and role_of(spec).is_file):
        return f"it needs pixels, but the column holds the bytes of a file. {_ADD_DECODE}"
    if shape is not None and len(shape) < 2:
        return f"it needs an image, but the column has the shape {shape}. Choose the image's column."
    if value is not None and shape is not None and 0 in shape[-3:]:
        return f"the image is empty: its shape is {shape}."
    return ""


def parts_of(specs: Sequence[TensorSpec], values: Sequence[Any] | None = None) -> list[Part | None]:
    """What each listed column is: by its role, or else by its shape. None where only a row can tell.

    With no column of the role "image", the first one that has no role is the image.
    """
    parts = [_part_of(spec) for spec in specs]
    if None not in parts:
        return parts
    if "image" not in parts:
        parts[parts.index(None)] = "image"
    row: Sequence[Any] = [None] * len(specs) if values is None else values
    first = parts.index("image")
    size = size_of(specs[first], row[first])
    for n in [n for n, part in enumerate(parts) if part is None]:
        parts[n] = _not_pixels(specs[n], row[n], size)
    with_boxes = "boxes" in parts or any(item_shape(*each) is None for each in zip(specs, row, strict=True))
    return [part or _kind_of_pixels(specs[n], row[n], size, with_boxes) for n, part in enumerate(parts)]


def _part_of(spec: TensorSpec) -> Part | None:
    if spec.role is None:
        return None
    role = role_of(spec)
    if role.is_image or role.is_mask:
        return "image" if role.is_image else "mask"
    return "boxes" if isinstance(role, Boxes) else "annotation" if role.annotates else "other"


def _not_pixels(spec: TensorSpec, value: Value | None, image_size: tuple[int, int]) -> Part | None:
    shape, dtype = item_shape(spec, value), spec.dtype if value is None else value.dtype
    if shape is None:
        return None
    if len(shape) < 2 or (dtype is not None and dtype.kind in "OUS"):
        return "other"
    return "boxes" if len(shape) == 2 and shape[1] == 4 and image_size[1] != 4 else None


def _kind_of_pixels(
    spec: TensorSpec, value: Value | None, image_size: tuple[int, int], with_boxes: bool
) -> Part | None:
    """Beside boxes, only what is as large as the image counts: the rest may have an entry per box."""
    shape, size, channels = item_shape(spec, value), size_of(spec, value), channel_count(spec, value)
    if shape is None or (value is None and (channels < 0 or (with_boxes and -1 in (*size, *image_size)))):
        return None
    if with_boxes and shape[1:] == image_size and not spec.layout:
        return "mask"
    if with_boxes and size != image_size:
        return "other"
    return "mask" if channels == 1 else "image"


def are_photos(images: Column, spec: TensorSpec) -> bool:
    """Decoded photos need none of the questions that `apply` asks of each row."""
    if not role_of(spec).is_image or spec.layout != "HWC" or spec.batch_dims or spec.dtype != np.uint8:
        return False
    return all(type(i) is np.ndarray and i.ndim == 3 and i.size and i.dtype == spec.dtype for i in images)


def each_image(value: Value, spec: TensorSpec, function: Callable[[Array], Array]) -> Value:
    """Apply a function of one HW or HWC image to a value of any layout, batched or not."""
    if isinstance(value, TensorList):
        shape = None if spec.shape is None else spec.shape[1:]
        inner = spec.replace(shape=shape, batch_dims=max(spec.batch_dims - 1, 0), ragged=False)
        return TensorList([np.asarray(each_image(element, inner, function)) for element in value])
    if (value.ndim - spec.batch_dims < 2 or not value.size or value.dtype.kind in "OS") and (
        problem := not_an_image(spec, value)
    ):
        raise DataError(problem)
    layout = layout_of(spec, value)
    rank = 2 if layout == "HW" else 3

    def one(image: Array) -> Array:
        if layout != "CHW":
            return function(image)
        result = function(np.ascontiguousarray(image.transpose(1, 2, 0)))
        return np.ascontiguousarray(result.transpose(2, 0, 1)) if result.ndim == 3 else result

    if value.ndim == rank:
        return one(value)
    results = np.stack([one(image) for image in value.reshape(-1, *value.shape[-rank:])])
    return results.reshape(*value.shape[:-rank], *results.shape[1:])


def image_sizes(columns: Sequence[Column], specs: Sequence[TensorSpec]) -> tuple[Array, Array]:
    """The height and the width of each row's first image, or else of its mask, for drawing positions."""
    parts = parts_of(specs)
    first = parts.index("image") if "image" in parts else parts.index("mask")
    column, spec = columns[first], specs[first]
    values = column if isinstance(column, list) else [column[0, ...]]
    is_plain = are_photos(values, spec)
    sizes = np.array([value.shape[:2] if is_plain else size_of(spec, value) for value in values], np.int64)
    if sizes.min() < 1:
        reasons = (not_an_image(spec, value) for value in values)
        raise DataError(
            next(filter(None, reasons), "the images of a batch differ in size. Move it before the batch.")
        )
    heights, widths = (sizes if len(values) == len(column) else sizes.repeat(len(column), axis=0)).T
    return heights, widths


def question_layouts(names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
    """Say so where only the shape tells where the channels are, and it may well mislead."""
    if all(spec.layout or _part_of(spec) not in (None, "image") for spec in specs):
        return
    for name, part, value, spec in zip(names, parts_of(specs, values), values, specs, strict=True):
        shape = item_shape(spec, value) or ()
        if part != "image" or spec.layout or len(shape) != 3 or layout_of(spec, value) != "HWC":
            continue
        is_many_bands = shape[2] > 4 and shape[0] < min(shape[1:])
        if is_many_bands or (shape[0] in (1, 3) and shape[2] == 4 < shape[1]):
            notify(
                f"layout-{name}",
                f"{name!r} has the shape {shape} and was read with its channels last, though they may be "
                'first. Say which with DescribeImage("CHW") or DescribeImage("HWC").',
            )


class ImageTransform(Transform, internal=True):
    """Changes the images among the listed columns, and passes boxes, labels and masks through.

    Write `apply_image`, and `infer_image` if the spec changes. A batch gets one draw for all its images.
    """

    accepts = ("image",)

    def infer_image(self, spec: TensorSpec) -> TensorSpec:
        """`spec` is the column's own: of any layout, perhaps batched, perhaps knowing nothing."""
        return spec

    def apply_image(self, image: Array, draw: Draws, spec: TensorSpec) -> Array:
        """One image as HW or HWC, whatever the column's layout."""
        return image

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        question_layouts(names, values, specs)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        parts = parts_of(specs)
        if "image" not in parts:
            raise PlanError(no_image(specs))
        inferred = []
        for part, spec in zip(parts, specs, strict=True):
            if part == "image" and (problem := not_an_image(spec)):
                raise PlanError(problem)
            if part is None:
                changed = self.infer_image(spec) != spec
                inferred.append(
                    TensorSpec(batch_dims=spec.batch_dims, ragged=spec.ragged) if changed else spec
                )
            else:
                inferred.append(self.infer_image(spec) if part == "image" else spec)
        return inferred

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        def changed(value: Value, spec: TensorSpec) -> Value:
            return each_image(value, spec, lambda image: self.apply_image(image, draw, spec))

        listed = zip(parts_of(specs, values), values, specs, strict=True)
        return [changed(value, spec) if part == "image" else value for part, value, spec in listed]


def no_image(specs: Sequence[TensorSpec]) -> str:
    roles = " and ".join(str(spec.role) for spec in specs)
    return f"it needs an image, but its columns hold only: {roles}. List the image's column too."
