"""Collapses chains of pointwise transforms into look-up tables."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from feedline.data import Schema
from feedline.passes.base import NodePass
from feedline.plan.mapping import Map, Step
from feedline.plan.node import Node


class PointwiseTable(NodePass):
    """Do Normalize, HWC2CHW and their like on 8-bit images as one look-up, written into the batch."""

    def leave_map(self, node: Map) -> Node | None:
        resolved = [step for step, _, _ in node.bound_steps]
        steps: list[Step] = []
        position = 0
        while position < len(resolved):
            run = _run_at_start(resolved[position:], node.bound_steps[position][1])
            steps.append(self._collapsed(run) if run else node.steps[position])
            position += len(run) or 1
        return node.replace(steps=steps) if steps != list(node.steps) else None

    def _collapsed(self, run: Sequence[Step]) -> Step:
        from feedline.transforms.vision.table import LookupTable

        self.note(f"Collapsed {' + '.join(step.name for step in run)} into one table per channel.")
        return Step(
            LookupTable([step.transform for step in run]), run[0].columns, (), run[0].origin, tuple(run)
        )


def _run_at_start(steps: Sequence[Step], schema: Schema) -> list[Step]:
    """The first steps, as far as one table can stand for them."""
    columns = steps[0].columns
    run = list(takewhile(lambda step: _is_pointwise(step) and step.columns == step.written == columns, steps))
    # Asked before the import below: a pipeline without images must not pay for loading OpenCV.
    if not any("image" in step.transform.accepts for step in run):
        return []
    from feedline.transforms.vision.images import ImageTransform, layout_of, not_an_image, parts_of

    specs = schema.require(columns)
    parts = parts_of(specs)
    if parts.count("image") != 1 or None in parts:
        return []
    image = specs[parts.index("image")]
    if image.dtype is not None and image.dtype != np.uint8:
        return []
    if image.ragged or not_an_image(image) or layout_of(image) == "CHW":
        return []
    if len(columns) == 1:
        return run
    if any(spec.role is None for spec in specs):
        return []  # what such a column is depends on the image's shape, which the steps change
    return list(
        takewhile(lambda step: isinstance(step.transform, ImageTransform), run)
    )  # others change boxes too


def _is_pointwise(step: Step) -> bool:
    transform = step.transform
    return (transform.pointwise or transform.transposes) and transform.is_pure and not transform.is_random
