"""One row's arrays as torchvision and Albumentations want them, by role, and their results as arrays."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image

from feedline.data import Array, TensorSpec
from feedline.errors import DataError
from feedline.roles import role_of
from feedline.transforms.foreign.parts import ALBUMENTATIONS, MAKE_TENSORS, V2, family_of, part_of
from feedline.transforms.foreign.seeding import generators_in
from feedline.transforms.vision.images import layout_of, not_an_image, parts_of, size_of

_TRIANGLE = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
"""Added to the keypoints at the image's centre: it turns over if the image is mirrored."""


def kinds_of(specs: Sequence[TensorSpec], values: Sequence[Any] | None = None) -> list[str | None]:
    """image, mask, boxes, keypoints, instances, other, or the role of an annotation that nobody can move."""
    parts = parts_of(specs, values)
    return [spec.role if part == "annotation" else part for part, spec in zip(parts, specs, strict=True)]


@dataclass
class _Row:
    values: list[Any]
    specs: Sequence[TensorSpec]
    kinds: list[str | None] = field(init=False)

    def __post_init__(self) -> None:
        self.kinds = kinds_of(self.specs, self.values)

    def of(self, *kinds: str) -> list[int]:
        return [n for n, kind in enumerate(self.kinds) if kind in kinds]

    def size(self) -> tuple[int, int]:
        first = self.of("image", "mask")[0]
        return size_of(self.specs[first], self.values[first])

    def points(self, n: int) -> Array:
        """Column n's keypoints as (count, 2), and after them the triangle."""
        centre = np.array(self.size()[::-1]) / 2
        return np.concatenate([self.values[n][..., :2].reshape(-1, 2), centre + _TRIANGLE]).astype(np.float32)

    def place_points(self, n: int, moved: Array, size: Sequence[int]) -> None:
        """As Feedline's own transforms do: hide those outside, and swap left and right in a mirror."""
        before, skeleton = self.values[n], self.specs[n].skeleton
        if len(moved) != before[..., 0].size + len(_TRIANGLE):
            raise DataError("the transform changed the number of keypoints. Let it keep them all.")
        points = before.astype(np.result_type(before.dtype, np.float32))
        points[..., :2] = places = moved[:-3, :2].reshape(*before.shape[:-1], 2)
        if before.shape[-1] == 3:
            points[(before[..., 2] <= 0) | ((places < 0) | (places > size[::-1])).any(axis=-1)] = 0
        is_mirrored = np.linalg.det(moved[-2:, :2] - moved[-3, :2]) < 0
        self.values[n] = (
            points[..., skeleton.flip, :] if is_mirrored and skeleton and skeleton.flip else points
        )

    def keep_objects(self, kept: Array, count: int, done: Sequence[int] = ()) -> None:
        """Drop, from each column with an entry per box, the entries of the boxes that were lost."""
        for n, (value, spec) in enumerate(zip(self.values, self.specs, strict=True)):
            is_per_object = role_of(spec).is_per_object(spec) or (self.kinds[n] == "other" and value.ndim)
            if is_per_object and self.kinds[n] != "boxes" and n not in done and len(value) == count:
                self.values[n] = value[kept]


def caller_for(
    thing: Any, specs: Sequence[TensorSpec], values: Sequence[Any]
) -> _Torchvision | _Albumentations:
    """What calls a copy of `thing` on rows such as this one."""
    row, family = _Row(list(values), specs), family_of(thing)
    for n in row.of("image"):
        if problem := not_an_image(specs[n], values[n]):
            raise DataError(problem)
    if family == ALBUMENTATIONS:
        return _Albumentations(copy.deepcopy(thing), row)
    if family != V2 and len(row.of("other")) < len(values) - 1:
        raise DataError(ONE_IMAGE_ONLY)
    return _Torchvision(copy.deepcopy(thing), family == V2)


ONE_IMAGE_ONLY = (
    "torchvision's first transforms and timm's take one image, and cannot move boxes or masks with it. "
    "Use torchvision.transforms.v2 or Albumentations, or fl.from_recipe to get Feedline's own."
)


class _Torchvision:
    def __init__(self, thing: Any, is_v2: bool) -> None:
        self._torch = import_module("torch")
        self._types = import_module("torchvision.tv_tensors") if is_v2 else None
        self._thing, part = thing, part_of(thing)
        self.generators = generators_in(thing)
        first = part.leaves()[0] if part.leaves() else part
        self._takes_arrays = first.library is not None and first.name in ("ToTensor", "ToImage", "ToPILImage")
        self._takes_tensors = part.takes_tensors
        self._gives_tensors = part.takes_tensors or any(each.name in MAKE_TENSORS for each in part.leaves())

    def __call__(self, values: Sequence[Any], specs: Sequence[TensorSpec]) -> list[Any]:
        row = _Row(list(values), specs)
        first, *more = row.of("image", "mask") if not row.of("image") else row.of("image")
        image = self._wrapped(row, first)
        if self._types is None or len(values) == 1:
            row.values[first] = self._unwrapped(self._thing(image), row, first, image)
            return row.values
        moving = [n for n in row.of("mask", "boxes", "keypoints", "instances") if n != first] + more
        if not moving:  # such as a batch and its labels, for MixUp
            others = [n for n in row.of("other") if values[n].dtype.kind in "biuf"]
            made, *rest = self._thing([image, *(self._label(values[n], specs[n]) for n in others)])
            for n, result in zip(others, rest, strict=True):
                result = result.numpy()
                row.values[n] = result if result.dtype.kind == "f" else result.astype(values[n].dtype)
            row.values[first] = self._unwrapped(made, row, first, image)
            return row.values
        return self._with_target(row, first, image, moving)

    def _with_target(self, row: _Row, first: int, image: Any, moving: list[int]) -> list[Any]:
        """The labels that it gets are the boxes' numbers, so that they tell which objects are left."""
        keys = {n: "boxes" if n in row.of("boxes")[:1] else f"column {n}" for n in moving}
        target = {key: self._wrapped(row, n) for n, key in keys.items()}
        count = len(target.get("boxes", ()))
        numbers = {"labels": self._torch.arange(count)} if "boxes" in target else {}
        made, moved = self._thing(image, {**target, **numbers})
        made_size = made.size[::-1] if isinstance(made, Image.Image) else tuple(made.shape[-2:])
        for n, key in keys.items():
            if row.kinds[n] == "keypoints":
                row.place_points(n, moved[key].numpy(), made_size)
            else:
                row.values[n] = self._unwrapped(moved[key], row, n, target[key])
        row.values[first] = self._unwrapped(made, row, first, image)
        if numbers and len(kept := moved["labels"].numpy()) != count:
            row.keep_objects(kept, count)
        return row.values

    def _label(self, value: Array, spec: TensorSpec) -> Any:
        tensor = self._torch.from_numpy(value.copy())
        return tensor.long() if role_of(spec).is_label and value.dtype.kind in "iu" else tensor

    def _wrapped(self, row: _Row, n: int) -> Any:
        value, spec, kind, types = row.values[n], row.specs[n], row.kinds[n], self._types
        if types is not None and kind == "boxes":
            boxes = value.astype(np.result_type(value.dtype, np.float32)).reshape(-1, 4)
            return types.BoundingBoxes(boxes, format="XYXY", canvas_size=row.size())
        if types is not None and kind == "keypoints":
            return types.KeyPoints(row.points(n), canvas_size=row.size())
        layout = "CHW" if kind == "instances" else layout_of(spec, value)
        if types is not None and kind in ("mask", "instances"):
            planes = np.moveaxis(value, -1, -3) if layout == "HWC" else value
            # A leading axis keeps a mask of as many rows as there are boxes from losing rows with them.
            wide = planes.astype(np.int32 if planes.dtype == np.uint16 else planes.dtype, order="C")
            return types.Mask(wide[None] if layout == "HW" else wide)
        is_picture = layout != "CHW" and value.ndim <= 3
        if is_picture and self._takes_arrays:
            return value.copy()
        fits_pillow = is_picture and value.dtype == np.uint8 and (value.ndim == 2 or value.shape[2] <= 4)
        if fits_pillow and not self._takes_tensors:
            return Image.fromarray(value[..., 0] if value.shape[2:] == (1,) else value)
        planes = value[..., None, :, :] if layout == "HW" else value
        tensor = self._torch.from_numpy(planes.copy())
        tensor = tensor.movedim(-1, -3) if layout == "HWC" else tensor
        return tensor if types is None else types.Image(tensor)

    def _unwrapped(self, result: Any, row: _Row, n: int, given: Any) -> Array:
        value, kind = row.values[n], row.kinds[n]
        if isinstance(result, list | tuple):  # FiveCrop's
            return np.stack([self._unwrapped(each, row, n, given) for each in result])
        if isinstance(result, Image.Image):
            pixels = np.asarray(result)
            return pixels[..., None] if pixels.ndim == 2 and value.ndim == 3 else pixels
        if not self._torch.is_tensor(result):
            return _as_array(result)
        array: Array = result.detach().numpy()
        if kind == "boxes":
            return _as_corners(result)
        layout = "CHW" if kind == "instances" else layout_of(row.specs[n], value)
        is_mask = self._types is not None and kind in ("mask", "instances")
        if is_mask and value.dtype == np.uint16 and array.dtype == np.int32:
            array = array.astype(np.uint16)
        # The layout is the column's own, unless it is the recipe that has asked for tensors.
        if is_mask or (self._torch.is_tensor(given) and not self._gives_tensors):
            if layout == "HWC" or (layout == "HW" and array.shape[-3] > 1):
                array = np.moveaxis(array, -3, -1)
            elif layout == "HW":
                array = array[..., 0, :, :]
        return np.ascontiguousarray(array)


def _as_corners(boxes: Any) -> Array:
    if getattr(getattr(boxes, "format", None), "name", "XYXY") != "XYXY":
        raise DataError("the recipe changes the boxes' format. Leave that to ConvertBoxes, after it.")
    corners: Array = boxes.detach().numpy()
    return corners


def _as_array(result: Any) -> Array:
    array = np.asarray(result)
    if array.dtype.kind not in "biuf":
        raise DataError(f"the transform gave a {type(result).__name__}, which is no image or array.")
    return np.ascontiguousarray(array)


class _Albumentations:
    """The recipe's steps in a Compose of our own, as its formats and label fields were for other data."""

    def __init__(self, thing: Any, row: _Row) -> None:
        library = import_module("albumentations")
        self._keys: dict[int, str] = {}
        targets = {"image": "image", "mask": "mask", "boxes": "bboxes", "keypoints": "keypoints"}
        targets["instances"] = "masks"
        for n in row.of(*targets):
            key = targets[str(row.kinds[n])]
            self._keys[n] = f"{key}{n}" if key in self._keys.values() else key
        if "image" not in self._keys.values():
            raise DataError("Albumentations needs an image. List its column too.")
        is_compose = isinstance(thing, library.Compose)
        settings: dict[str, Any] = (
            {"p": thing.p, "mask_interpolation": thing.mask_interpolation} if is_compose else {}
        )
        if row.of("boxes"):
            own = thing.processors.get("bboxes") if is_compose else None
            settings["bbox_params"] = boxes = (
                own.params if own else library.BboxParams("pascal_voc", clip=True)
            )
            boxes.format, boxes.label_fields = "pascal_voc", None
        if row.of("keypoints"):
            settings["keypoint_params"] = library.KeypointParams("xy", remove_invisible=False)
        more = {key: key.rstrip("0123456789") for key in self._keys.values() if key[-1].isdigit()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Got processor for")  # steps on pixels alone are fine
            steps = list(thing.transforms) if is_compose else [thing]
            self._thing = library.Compose(steps, additional_targets=more, **settings)
        self.generators = generators_in(self._thing)

    def __call__(self, values: Sequence[Any], specs: Sequence[TensorSpec]) -> list[Any]:
        row = _Row(list(values), specs)
        given = {key: self._wrapped(row, n) for n, key in self._keys.items()}
        made = self._thing(**{key: v for key, v in given.items() if len(v) or not key.startswith("masks")})
        image = made["image"]
        size = image.shape[:2] if isinstance(image, np.ndarray) else tuple(image.shape[-2:])
        for n, key in self._keys.items():
            result, value = made.get(key), values[n]
            if row.kinds[n] == "keypoints":
                row.place_points(n, np.asarray(result), size)
            elif row.kinds[n] == "boxes":
                boxes = np.asarray(result).reshape(-1, 5)[:, :4]
                row.values[n] = boxes.astype(np.result_type(value.dtype, np.float32))
            elif result is None:
                row.values[n] = np.empty((0, *size), value.dtype)
            elif row.kinds[n] == "image":
                is_ours = isinstance(result, np.ndarray) and layout_of(specs[n], value) == "CHW"
                row.values[n] = _as_array(np.moveaxis(result, -1, 0) if is_ours else result)
            else:
                row.values[n] = _as_array(result).astype(value.dtype)
        if "bboxes" in given:
            kept = np.asarray(made["bboxes"]).reshape(-1, 5)[:, 4].round().astype(np.int64)
            row.keep_objects(kept, len(given["bboxes"]))
        return row.values

    def _wrapped(self, row: _Row, n: int) -> Array:
        value, kind = row.values[n], row.kinds[n]
        if kind == "boxes":  # a fifth number tells which objects are left
            return np.column_stack([value.reshape(-1, 4), np.arange(len(value))]).astype(np.float32)
        if kind == "keypoints":
            return row.points(n)
        if kind == "image":
            planes = np.moveaxis(value, 0, -1) if layout_of(row.specs[n], value) == "CHW" else value
            return np.array(planes, order="C")
        narrow = {"b": np.uint8, "i": np.int32}.get(value.dtype.kind, value.dtype)  # OpenCV has no others
        return np.array(value, narrow, order="C")
