"""The base of transforms that move pixels, and with them the boxes, labels and masks of the image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from feedline.data import Array, Column, Failure, Role, TensorList, TensorSpec, Value
from feedline.data.budget import spend
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.ops import Call, Dice, Draws, RandomTransform, Transform
from feedline.ops.transform import by_column, draws_by_row, failure_from
from feedline.roles import role_of
from feedline.transforms.vision.guesses import GIVE_A_ROLE, question_roles
from feedline.transforms.vision.images import (
    Part,
    are_photos,
    each_image,
    image_sizes,
    item_shape,
    layout_of,
    no_image,
    not_an_image,
    parts_of,
    question_layouts,
    size_of,
    with_size,
)
from feedline.transforms.vision.moves import Move, Moves, moved
from feedline.transforms.vision.native_moves import moved_each
from feedline.transforms.vision.objects import may_be_per_object, move_annotations, with_fewer_objects

Size: TypeAlias = int | tuple[int, int]

FILL_HELP = "The colour of pixels that come from outside the image: one value, or red, green and blue."
INTERPOLATION_HELP = "How pixels are interpolated. Masks always take the nearest."
RESIZING_HELP = (
    "pillinear matches torchvision's Resize (bilinear with antialias=True), and pilcubic its bicubic. "
    "linear, cubic and area are OpenCV's, as in Albumentations. antialias is Lanczos. Masks take the nearest."
)
MAX_SIDE = 2**24


def pair(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def require_range(name: str, bounds: Sequence[float]) -> None:
    for low, high in zip(bounds[::2], bounds[1::2], strict=True):
        if not low <= high:
            raise PlanError(f"{name} must give the lower bound first, but {low:g} is above {high:g}.")


class GeometricTransform(Transform, internal=True):
    """Write `moves`, and `size_after` if the size changes. A batch gets one draw for all its images."""

    accepts: ClassVar[tuple[Role, ...]] = ("image", "mask")
    geometric = True
    loses_boxes: ClassVar[bool] = False
    """Boxes are clipped to the result, and those outside it are dropped with their labels."""

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        """What happens to an image of this size."""
        return ()

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        """-1 stands for a size that varies."""
        return height, width

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        question_layouts(names, values, specs)
        if len(specs) > 1 and any(spec.role is None for spec in specs):
            question_roles(names, values, specs)

    def apply_stack(self, images: Array, draws: Draws) -> Array | None:
        """Many images at once, as NHWC, or None if that is no quicker."""
        stack: Array | None = None if self.is_random else images
        for move in () if self.is_random else self.moves(images.shape[1], images.shape[2], {}):
            stack = None if stack is None else move.stack(stack)
        return stack

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        parts = parts_of(specs)
        if "image" not in parts and "mask" not in parts:
            raise PlanError(no_image(specs))
        given, specs = specs, _with_parts(specs, parts)
        drops = self.loses_boxes and (None in parts or any(role_of(spec).drops_objects for spec in specs))
        size = self.size_after(*size_of(specs[parts.index("image" if "image" in parts else "mask")]))
        listed = zip(parts, specs, given, strict=True)
        return [self._infer(part, spec, size, drops).replace(role=own.role) for part, spec, own in listed]

    def _infer(self, part: Part | None, spec: TensorSpec, size: tuple[int, int], drops: bool) -> TensorSpec:
        shape = item_shape(spec)
        if part is None:
            return spec.replace(shape=None if spec.shape is None else (-1,) * len(spec.shape))
        if part in ("boxes", "annotation"):
            if spec.batch_dims:
                raise PlanError(f"it cannot move the {spec.role} of a whole batch. Move it before the batch.")
            spec = role_of(spec).moved_spec(spec, *size)
        if part not in ("image", "mask"):
            return with_fewer_objects(spec) if drops else spec
        if problem := not_an_image(spec):
            raise PlanError(problem)
        if part == "mask" and shape is not None and len(shape) == 3 and shape[2] != 1 and not spec.layout:
            return spec.replace(shape=(*(spec.shape or ())[:-3], -1, -1, -1))  # it may be one mask per box
        return with_size(spec, *self.size_after(*size_of(spec)))

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        parts = parts_of(specs, values)
        if len(values) == 1:
            return [self._moved(values[0], specs[0], draw, parts[0] == "mask")]
        first = parts.index("image") if "image" in parts else parts.index("mask")
        results = list(values)
        results[first] = self._moved(values[first], specs[first], draw, parts[first] == "mask")
        size = size_of(specs[first], values[first])
        per_box = _per_box(parts, specs)
        for n, (part, value, spec) in enumerate(zip(parts, values, specs, strict=True)):
            if n == first or part not in ("image", "mask"):
                continue
            if part == "mask" and _is_mask_per_box(value, spec, size):
                results[n] = self._moved_masks(value, draw, results[first], specs[first])
                per_box.append(n)
                continue
            results[n] = self._moved(value, spec, draw, part == "mask")
            if size_of(spec, value) != size and (part == "mask" or isinstance(self, RandomPlacement)):
                raise _unequal_sizes(size, size_of(spec, value), part, spec.role is not None)
        if annotations := _annotations(parts):
            motion = Moves(size, self.moves(*size, draw), self.loses_boxes)
            move_annotations(results, _with_parts(specs, parts), annotations, per_box, motion)
        return results

    def _moved(self, value: Value, spec: TensorSpec, draw: Draws, is_mask: bool) -> Value:
        def one(image: Array) -> Array:
            moves = self.moves(len(image), image.shape[1], draw)
            return (
                moved(image, moves, True, spec.ignore_value or 0)
                if is_mask
                else moved_each([image], [moves])[0]
            )

        return each_image(value, spec, one)

    def _moved_masks(self, masks: Array, draw: Draws, moved_image: Array, image_spec: TensorSpec) -> Value:
        if not len(masks):
            return np.empty((0, *size_of(image_spec, moved_image)), masks.dtype)
        return self._moved(masks, TensorSpec(batch_dims=1), draw, is_mask=True)

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        images, spec = columns[0], call.specs[0]
        if isinstance(images, list):
            return self._apply_list(images, columns[1:], draws, call)
        if images.ndim not in (3, 4) or spec.batch_dims or not images.size:
            return None
        parts = parts_of(call.specs)
        if parts != ["image", *["other"] * (len(parts) - 1)] or layout_of(spec, images[0]) == "CHW":
            return None
        stack = self.apply_stack(images if images.ndim == 4 else images[..., None], draws)
        if stack is None:
            return None
        return [np.ascontiguousarray(stack if images.ndim == 4 else stack[..., 0]), *columns[1:]]

    def _apply_list(
        self, images: list[Any], others: Sequence[Column], draws: Draws, call: Call
    ) -> list[Column] | None:
        """Photos, alone or with columns that have a role and are neither images nor masks."""
        specs = call.specs
        if type(self).apply is not GeometricTransform.apply or not are_photos(images, specs[0]):
            return None
        parts = parts_of(specs)
        if any(spec.role is None for spec in specs) or {"image", "mask"} & set(parts[1:]):
            return None
        drawn = zip(images, draws_by_row(draws, len(images)), strict=True)
        moves = [self.moves(len(image), image.shape[1], draw) for image, draw in drawn]
        spend(sum(3 * own[-1].height * own[-1].width for own in moves if own))
        results = moved_each(images, moves, call.check_stop)
        if not (annotations := _annotations(parts)):
            return [results, *others]
        per_box, rows = _per_box(parts, specs), list[Sequence[Any] | Failure]()
        for image, own, *row in zip(images, moves, results, *map(cells, others), strict=True):
            try:
                move_annotations(
                    row, specs, annotations, per_box, Moves(image.shape[:2], own, self.loses_boxes)
                )
                rows.append(row)
            except Exception as error:  # going row by row again would count the lost objects twice
                rows.append(failure_from(error))
        return by_column(rows, len(specs))


class RandomPlacement(GeometricTransform, RandomTransform, internal=True):
    """A geometric transform whose draws are in pixels, and so depend on the size of the image."""

    def draw_within(self, dice: Dice, heights: Array, widths: Array) -> Draws:
        return {}

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return self.draw_within(dice, *image_sizes(columns, specs))


def _annotations(parts: Sequence[Part | None]) -> list[int]:
    return [n for n, part in enumerate(parts) if part in ("boxes", "annotation")]


def _per_box(parts: Sequence[Part | None], specs: Sequence[TensorSpec]) -> list[int]:
    return [n for n, part in enumerate(parts) if part == "other" and may_be_per_object(specs[n])]


def _with_parts(specs: Sequence[TensorSpec], parts: Sequence[Part | None]) -> list[TensorSpec]:
    """A column that was taken for boxes moves as they do."""
    return [
        s.replace(role="boxes") if p == "boxes" and not s.role else s
        for s, p in zip(specs, parts, strict=True)
    ]


def _unequal_sizes(image: tuple[int, int], other: tuple[int, int], part: str, has_role: bool) -> DataError:
    advice = "Resize each to one size first."
    if not has_role:
        advice = f"If it is one, resize each to one size first. But it has no role. {GIVE_A_ROLE}"
    if image == other[::-1]:
        advice = "If EXIF turned only one of them, set upright=False in Decode."
    return DataError(
        f"the image is {image[0]} x {image[1]}, but the {part} listed with it is {other[0]} x {other[1]}. "
        + advice
    )


def _is_mask_per_box(value: Value, spec: TensorSpec, size: tuple[int, int]) -> bool:
    if isinstance(value, TensorList) or spec.layout or spec.batch_dims or value.ndim != 3:
        return False
    return value.shape[1:] == size and value.shape[2] != 1
