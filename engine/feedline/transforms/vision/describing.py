"""Transforms that change no value, and say what a column's role needs to know."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from feedline.data import Column, TensorSpec
from feedline.data.skeleton import Skeleton
from feedline.errors import PlanError
from feedline.ops import Call, Draws, Transform, param
from feedline.transforms.vision.images import item_shape


class _Describing(Transform):
    category = "Image annotations"

    def described(self, spec: TensorSpec) -> TensorSpec:
        return spec

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        """Of the columns that have its role, or else of the first that has none."""
        (role,) = self.accepts
        chosen = [n for n, spec in enumerate(specs) if spec.role == role]
        chosen = chosen or [n for n, spec in enumerate(specs) if spec.role is None][:1]
        if not chosen:
            raise PlanError(f"it needs a column of the role {role!r}, or one without a role. Choose another.")
        return [self.described(s.replace(role=role)) if n in chosen else s for n, s in enumerate(specs)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return values

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column]:
        return list(columns)


class DescribeImage(_Describing):
    """Say where the channels of an image are, if its source or your function leaves that open."""

    category = "Image values"
    accepts = ("image",)

    layout: Literal["HWC", "CHW"] = param("Channels last, or channels first.", initial="CHW")
    channels: str | None = param("Their order, such as RGB or BGR.", default=None)

    def described(self, spec: TensorSpec) -> TensorSpec:
        if (shape := item_shape(spec)) is not None and len(shape) < 3:
            raise PlanError(f"an image with channels has three dimensions, but this has the shape {shape}.")
        return spec.replace(layout=self.layout, channels=self.channels or spec.channels)


class DescribeMask(_Describing):
    """Give a mask its ignore value and class names.

    Later crops, turns and padding put the ignore value in new pixels. Previews hatch it, and statistics count
    it apart.
    """

    accepts = ("mask",)

    ignore_value: int | None = param(
        "The value that is no class. Empty for none: new pixels are then class 0.",
        default=255,
        minimum=-(2**31),
        maximum=2**31 - 1,
    )
    class_names: Sequence[str] = param("The name of each value, from 0.", default=())

    def described(self, spec: TensorSpec) -> TensorSpec:
        value, dtype = self.ignore_value, spec.dtype
        if value is not None and dtype is not None and np.array(value).astype(dtype) != value:
            raise PlanError(f"a mask of {dtype} cannot hold {value}. Add TypeCast first, or choose another.")
        return spec.replace(ignore_value=value, class_names=tuple(self.class_names) or spec.class_names)


class DescribeKeypoints(_Describing):
    """Give keypoints their names and skeleton, and say which of them change places in a flip."""

    accepts = ("keypoints",)

    names: Sequence[str] = param("The name of each point.", default=())
    edges: Sequence[tuple[int, int]] = param(
        "The pairs of points that previews join, counted from 0.", default=(), minimum=0
    )
    flip: Sequence[int] = param(
        "For each point, the one that takes its place in a mirror image. Empty to pair the names that differ "
        "only in left and right.",
        default=(),
        minimum=0,
    )

    def validate(self) -> None:
        Skeleton.of(self.names, self.edges, self.flip)

    def described(self, spec: TensorSpec) -> TensorSpec:
        known = spec.skeleton or Skeleton()
        flip = self.flip or (() if self.names else known.flip)
        skeleton = Skeleton.of(self.names or known.names, self.edges or known.edges, flip)
        counts = (item_shape(spec) or ())[-2:-1]
        if skeleton.flip and counts not in ((), (-1,), (len(skeleton.flip),)):
            raise PlanError(f"it describes {len(skeleton.flip)} points, but the column has {counts[0]}.")
        return spec.replace(skeleton=skeleton)
