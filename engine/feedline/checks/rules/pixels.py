"""Pixels that are normalized in the wrong channel order or the wrong units."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    step_of,
)
from feedline.checks.finding import Edit, Finding, Fix, Mistake
from feedline.checks.row_reader import RowReader, only
from feedline.data import Array, Chunk, TensorSpec
from feedline.data.columns import cells
from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.ops import Transform
from feedline.ops.compose import Container, infer_outputs
from feedline.plan import Map, Node
from feedline.roles import role_of
from feedline.transforms.generic.choosing import RandomChoice
from feedline.transforms.vision.images import layout_of
from feedline.transforms.vision.units import Normalize, Rescale, ToTensor

CHANNEL_ORDER = Mistake(
    "channel-order",
    "Red gets blue's statistics and blue gets red's, so a pretrained model sees the wrong colours.",
)
UNITS = Mistake(
    "normalize-units",
    "The values end up far from the range that the model expects, so it learns slowly or not at all.",
)
TWICE = Mistake(
    "double-rescale",
    "The pixels are squeezed or stretched a second time, so the model sees a blank or distorted image.",
)
_KNOWN_RGB_MEANS = np.array(
    [
        (0.485, 0.456, 0.406),  # ImageNet
        (0.4815, 0.4578, 0.4082),  # CLIP, and close to Caffe's ImageNet means
        (0.4914, 0.4822, 0.4465),  # CIFAR-10
        (0.5071, 0.4866, 0.4409),  # CIFAR-100
    ]
)
_SMALL = 4.0
"""Rescaled or normalized pixels stay below this."""
_ROWS = 64


@dataclass(frozen=True)
class _Use:
    """A transform that changes units, which may lie within containers."""

    node: Map
    path: tuple[int, ...]
    transform: Normalize | Rescale | ToTensor
    spec: TensorSpec


def by_schema(checked: CheckedPipeline) -> Iterator[Finding]:
    for use in _uses(checked):
        if (span := _span(use.spec)) is not None:
            yield from _units(use, *span)
        if (
            (order := _known_order(use))
            and use.spec.channels in ("RGB", "BGR")
            and order != use.spec.channels
        ):
            yield _swapped(
                use, f"The pixels are {use.spec.channels}, but mean and std are the usual {order} ones."
            )


def by_values(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """Where the schema does not know the range, as after a function, or the statistics are not well known."""
    for use in _uses(checked):
        is_unknown_bgr = use.spec.channels == "BGR" and isinstance(use.transform, Normalize)
        is_unknown_bgr = is_unknown_bgr and not _known_order(use)
        if any(use.path) or not (_span(use.spec) is None or is_unknown_bgr):
            continue
        if (seen := measured(use.node.input, step_of(use.node).columns[0], reader)) is None:
            continue
        low, high, means = seen
        if _span(use.spec) is None and low >= 0 and (0 < high <= 1 or 32 < high <= 255):
            yield from _units(use, 0, 1 if high <= 1 else 255)
        if is_unknown_bgr and isinstance(use.transform, Normalize) and len(use.transform.mean) == len(means):
            given = np.array(use.transform.mean)
            as_is, turned = np.abs(means - given).max(), np.abs(means - given[::-1]).max()
            if as_is > 0.03 * high and turned < as_is / 3:
                yield _swapped(use, "The pixels are BGR, but mean fits their measured means in RGB order.")


def _uses(checked: CheckedPipeline) -> Iterator[_Use]:
    def inside(
        node: Map, path: tuple[int, ...], part: Transform, specs: Sequence[TensorSpec]
    ) -> Iterator[_Use]:
        if isinstance(part, Normalize | Rescale | ToTensor) and (
            not specs[0].role or role_of(specs[0]).is_image
        ):
            yield _Use(node, path, part, specs[0])
        for number, each in enumerate(part.parts if isinstance(part, Container) else ()):
            yield from inside(node, (*path, number), each, specs)
            if not isinstance(part, RandomChoice):
                specs = infer_outputs(each, specs, each.output_count(len(specs)) or len(specs))

    for node in checked.all(Map):
        step = step_of(node)
        yield from inside(node, (), step.transform, node.input.schema.require(step.columns))


def _span(spec: TensorSpec) -> tuple[float, float] | None:
    is_picture = len((spec.shape or ())[spec.batch_dims :]) > 1
    return spec.value_range or ((0, 255) if spec.dtype == np.uint8 and is_picture else None)


def _units(use: _Use, low: float, high: float) -> Iterator[Finding]:
    transform, name = use.transform, use.transform.kind
    is_small, held = max(-low, high) <= _SMALL, f"{low:.3g} to {high:.3g}"
    if not isinstance(transform, Normalize):
        if is_small and (isinstance(transform, ToTensor) or 0 < abs(transform.rescale) < 0.02):
            message = f"{name} scales down pixels that already run from {held}."
            yield TWICE.at(use.node, message, _without_scaling(use))
        return
    mean, std = np.array(transform.mean), np.array(transform.std)
    are_small = max(np.abs(mean).max(), std.max()) <= 1
    if (not mean.any() and (std == 1).all()) or high == low:
        return
    if is_small and low < 0 and use.spec.normalized is not None and mean.min() > 0:
        message = f"The pixels are normalized already: they run from {held}."
        yield TWICE.at(use.node, message, _without_scaling(use))
    elif are_small and low == 0 and high >= 255:
        message = f"mean and std are for pixels from 0 to 1, but these run from 0 to {high:g}."
        yield UNITS.at(
            use.node, message, _restated(use, f"Multiply mean and std by {high:g}", mean * high, std * high)
        )
    elif is_small and max(mean.max(), std.max()) > 2 * _SMALL:
        message = f"mean and std are for pixels from 0 to 255, but these run from {held}."
        yield UNITS.at(use.node, message, _restated(use, "Divide mean and std by 255", mean / 255, std / 255))


def _known_order(use: _Use) -> str | None:
    if not isinstance(use.transform, Normalize) or len(use.transform.mean) != 3:
        return None
    mean = np.array(use.transform.mean) / (255 if max(use.transform.mean) > _SMALL else 1)
    for order, means in (("RGB", mean), ("BGR", mean[::-1])):
        if np.abs(_KNOWN_RGB_MEANS - means).max(axis=1).min() < 0.008:
            return order
    return None


def _swapped(use: _Use, message: str) -> Finding:
    assert isinstance(use.transform, Normalize)
    mean, std = np.array(use.transform.mean), np.array(use.transform.std)
    return CHANNEL_ORDER.at(use.node, message, _restated(use, "Reverse mean and std", mean[::-1], std[::-1]))


def measured(node: Node, column: str, reader: RowReader) -> tuple[float, float, Array] | None:
    """A column's least and greatest value, and the mean of each channel, if it holds pictures."""
    plan, spec, found = only(node, column), node.schema[column], []

    def take(chunk: Chunk, _: object) -> None:
        for value in cells(chunk.columns[column]):
            is_numbers = isinstance(value, np.ndarray) and value.size and value.dtype.kind in "iuf"
            if is_numbers and value.ndim - spec.batch_dims > 1:
                channels = np.moveaxis(value, -3, -1) if layout_of(spec, value) == "CHW" else value
                means = channels.reshape(-1, 3).mean(axis=0) if channels.shape[-1] == 3 else np.zeros(3)
                found.append([value.min(), value.max(), *means])

    def measure() -> Array:
        reader.sample(plan, take, _ROWS, 2**26)
        return np.array(found, float)

    with np.errstate(all="ignore"):
        seen = reader.remembered("pixels", plan, measure)
        return (seen[:, 0].min(), seen[:, 1].max(), seen[:, 2:].mean(axis=0)) if len(seen) else None


def _restated(use: _Use, title: str, mean: Array, std: Array) -> Fix:
    params = {name: [float(f"{v:.6g}") for v in values] for name, values in (("mean", mean), ("std", std))}
    if not use.path:
        return Fix(title, fixes.setting(use.node.origin, **params))
    return Fix(title, _nested(use, lambda parts, at: parts[at]["params"].update(params)))


def _without_scaling(use: _Use) -> Fix | None:
    origin, step = use.node.origin, step_of(use.node)
    if isinstance(use.transform, ToTensor):
        swap = _nested(use, lambda parts, at: parts[at].update(type="HWC2CHW", params={}))
        return Fix("Use HWC2CHW instead", swap if use.path else fixes.replacing(origin, "HWC2CHW"))
    title, holder = f"Remove this {use.transform.kind}", step.transform
    for number in use.path[:-1]:
        holder = holder.parts[number] if isinstance(holder, Container) else holder
    if isinstance(holder, Container) and len(holder.parts) > 1:
        return Fix(title, _nested(use, lambda parts, at: parts.pop(at)))
    return Fix(title, fixes.removing(origin)) if len(use.path) < 2 and step.written == step.columns else None


def _nested(use: _Use, change: Callable[[list[Any], int], object]) -> Edit:
    """Edit the list of transforms, within a container's parameters, that holds it."""
    origin, path = use.node.origin, use.path

    def edit(document: Document) -> Document:
        parts = outermost = deepcopy(document.nodes[origin].params["transforms"])
        for number in path[:-1]:
            parts = parts[number]["params"]["transforms"]
        change(parts, path[-1])
        return edits.set_param(document, origin, "transforms", outermost)

    return edit
