"""The base of transforms that change an image's values and leave its pixels where they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from feedline.data import Array, Column, TensorList, TensorSpec, Value
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.ops import Call, Draws
from feedline.roles import role_of
from feedline.transforms.generic.base import element_of
from feedline.transforms.vision.images import (
    ImageTransform,
    Layout,
    each_image,
    item_shape,
    layout_of,
    not_an_image,
    parts_of,
)


class PixelTransform(ImageTransform, internal=True):
    """Write `apply_image`, or `compute` to work on a column in its own layout."""

    takes_any_column: ClassVar[bool] = False
    """A column of numbers that is listed alone need not be an image."""

    def compute(self, images: Array, layout: Layout, draw: Draws, spec: TensorSpec) -> Array:
        """An image or a batch of them. A transform that is pointwise or transposes also gets whole chunks."""
        return np.asarray(each_image(images, spec, lambda image: self.apply_image(image, draw, spec)))

    def stated(self, spec: TensorSpec) -> TensorSpec:
        """The spec, with what the parameters say about a column that does not declare its layout."""
        return spec

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        if self.pointwise and not self.transposes:
            return  # it treats every value alike, or fails on another count of channels
        super().review(names, values, specs)
        for n in self._images_among(values, specs):
            question_stated_layout(names[n], values[n], specs[n], self.stated(specs[n]))

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if self._is_alone(specs) and not role_of(specs[0]).is_file and not specs[0].is_text:
            return [self.infer_image(specs[0])]
        return super().infer(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        results = list(values)
        for position in self._images_among(values, specs):
            results[position] = self._apply_value(values[position], draw, self.stated(specs[position]))
        return results

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        if any(isinstance(c, list) and s.role is None for c, s in zip(columns, call.specs, strict=True)):
            return None  # only each row's shapes can tell what such a column is
        first = [column[0] if isinstance(column, list) else column[0, ...] for column in columns]
        results = list(columns)
        for position in self._images_among(first, call.specs):
            rows, spec = columns[position], self.stated(call.specs[position])
            if isinstance(rows, list):
                return None
            layout = layout_of(spec, first[position]) or "HWC"
            if not draws and (self.pointwise or self.transposes):
                results[position] = self.compute(rows, layout, draws, spec)
            else:  # the chunk stays one array, which later transforms are much faster on
                drawn = ({name: each[row] for name, each in draws.items()} for row in range(len(rows)))
                pairs = zip(rows, drawn, strict=True)
                results[position] = np.stack([self.compute(row, layout, draw, spec) for row, draw in pairs])
        return results

    def _is_alone(self, specs: Sequence[TensorSpec]) -> bool:
        return self.takes_any_column and len(specs) == 1

    def _images_among(self, values: Sequence[Any], specs: Sequence[TensorSpec]) -> list[int]:
        if self._is_alone(specs) and values[0].dtype.kind not in "OUS":
            return [0]
        positions = [position for position, part in enumerate(parts_of(specs, values)) if part == "image"]
        for position in positions:
            if problem := not_an_image(specs[position], values[position]):
                raise DataError(problem)
        return positions

    def _apply_value(self, value: Value, draw: Draws, spec: TensorSpec) -> Value:
        if isinstance(value, TensorList):
            return TensorList([np.asarray(self._apply_value(each, draw, element_of(spec))) for each in value])
        return self.compute(value, layout_of(spec, value) or "HWC", draw, spec)


def with_layout(spec: TensorSpec, is_hwc: bool) -> TensorSpec:
    """The layout that a column declares outranks the one that a parameter states."""
    if spec.layout is not None or layout_of(spec) == "HW":
        return spec
    return spec.replace(layout="HWC" if is_hwc else "CHW")


def question_stated_layout(name: str, value: Value, spec: TensorSpec, stated: TensorSpec) -> None:
    """Say so where a parameter puts the channels on an axis that is too long, and the other one fits."""
    shape = item_shape(spec, value) or ()
    if spec.layout or stated.layout not in ("HWC", "CHW") or len(shape) < 3:
        return
    taken, other = (shape[-1], shape[-3]) if stated.layout == "HWC" else (shape[-3], shape[-1])
    if taken > 4 and other in (1, 3, 4):
        first, last = ("first", "last") if stated.layout == "HWC" else ("last", "first")
        notify(
            f"layout-{name}",
            f"{name!r} has the shape {shape} and was read with its channels {last}, though they seem to be "
            f'{first}. Say which with DescribeImage("CHW") or DescribeImage("HWC").',
        )


def along_channels(values: Array, layout: Layout) -> Array:
    """One value, or one per channel, shaped so as to broadcast over images."""
    return values.reshape(-1, 1, 1) if layout == "CHW" else values


def require_ascending(**ranges: Any) -> None:
    for name, bounds in ranges.items():
        if isinstance(bounds, tuple) and bounds[0] > bounds[1]:
            raise PlanError(f"{name} must have the smaller value first, not {list(bounds)}.")
