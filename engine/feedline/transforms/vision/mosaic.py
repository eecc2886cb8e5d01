"""Four images in one, with their objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.data import Array, Row, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import Dice, Draws, param
from feedline.plan import Grouping, NewRow, RandomNode
from feedline.roles import role_of
from feedline.roles.annotations import object_columns
from feedline.transforms.vision.geometry import (
    FILL_HELP,
    MAX_SIDE,
    GeometricTransform,
    Size,
    pair,
    require_range,
)
from feedline.transforms.vision.images import Inter, each_image, layout_of, not_an_image, size_of
from feedline.transforms.vision.moves import Cut, Extend, Fill, Move, Moves, Scale
from feedline.transforms.vision.objects import may_be_per_object
from feedline.transforms.vision.resizing import Letterbox, fitted_size


class _Piece(GeometricTransform):
    """The part of an image that a mosaic shows."""

    loses_boxes = True

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        tall, wide = draw["size"]
        return [Scale(tall, wide, height, width, Inter.LINEAR), draw["cut"]]


class Mosaic(Grouping, RandomNode, kind="mosaic"):
    """Put each image and three of its neighbours around a random point, with all their objects.

    It gives one row for each row. Columns that do not lie on the image keep that row's value. Shuffle first.
    """

    category = "Image erase and mix"

    image_size: Size = param(
        "Height and width, or one number for a square.", initial=640, minimum=2, maximum=MAX_SIDE
    )
    prob: float = param(
        "The chance that a row becomes a mosaic. The others are letterboxed.",
        default=1.0,
        minimum=0,
        maximum=1,
    )
    fill_value: Fill = param(FILL_HELP, default=114, minimum=0, maximum=255)
    scale: tuple[float, float] = param(
        "The least and the greatest size of each image, where 1 just fits the whole result.",
        default=(0.5, 1.0),
        minimum=0.01,
        maximum=4,
    )
    window: int = param(
        "How many consecutive rows take their partners from one another.", default=8, minimum=4, maximum=1024
    )
    columns: Sequence[str] = param(
        "The image, and then what lies on it or has an entry per object. Empty to go by the roles.",
        default=(),
        editor="column",
    )

    def validate(self) -> None:
        require_range("scale", self.scale)

    @property
    def group_size(self) -> int:
        return self.window

    @property
    def rows_made(self) -> int:
        return self.window

    def _columns(self) -> list[str]:
        schema = self.input.schema
        images = [name for name, spec in schema.items() if role_of(spec).is_image]
        if not self.columns and not images:
            raise PlanError("it needs an image. Give its column that role with with_roles.")
        return list(self.columns or (images[0], *object_columns(schema)))

    def infer_schema(self) -> Schema:
        names = self._columns()
        specs = self.input.schema.require(names)
        if specs[0].batch_dims:
            raise PlanError("it joins single images. Move it before the batch.")
        if problem := not_an_image(specs[0]):
            raise PlanError(problem)
        joined = dict(zip(names, Letterbox(self.image_size).infer(specs), strict=True))
        for name, spec in list(joined.items())[1:]:
            if spec.role is None and len(spec.shape or ()) > 1:
                raise PlanError(
                    f"{name!r} has no role, so it cannot be moved. Add with_roles, or set columns."
                )
            if spec.skeleton and not role_of(spec).is_per_object(spec):
                raise PlanError(f"{name!r} holds one pose, but a mosaic has four. Add an axis of objects.")
            if spec.shape and not _is_pixels(spec):
                joined[name] = spec.replace(shape=(-1, *spec.shape[1:]))
        return Schema({**self.input.schema, **joined})

    def combine(self, rows: Sequence[Row], dice: Dice | None) -> Iterator[NewRow]:
        assert dice is not None
        names, count = self._columns(), len(rows)
        specs = self.input.schema.require(names)
        chosen, centres = dice.chance(self.prob), dice.uniform(0.25, 0.75, 2) * pair(self.image_size)
        scales, corners = dice.uniform(*self.scale, 4), np.argsort(dice.bits(4), axis=1)
        ranks = np.argsort(dice.bits(self.window), axis=1)
        for own, row in enumerate(rows):
            others = [n for n in ranks[own].tolist() if n < count and n != own]
            members = ([own, *others] * 4)[: 4 if chosen[own] else 1]
            values = [[rows[member][name] for name in names] for member in members]
            if chosen[own]:
                centre = max(int(centres[own, 0]), 1), max(int(centres[own, 1]), 1)
                placing = zip(values, corners[own].tolist(), scales[own].tolist(), strict=True)
                made = self._joined([self._piece(*each, centre, specs) for each in placing], names, specs)
            else:
                made = list(Letterbox(self.image_size, self.fill_value).apply(values[0], {}, specs))
            yield NewRow({**row, **dict(zip(names, made, strict=True))}, list(dict.fromkeys(members)))

    def _piece(
        self,
        values: list[Any],
        corner: int,
        scale: float,
        centre: tuple[int, int],
        specs: Sequence[TensorSpec],
    ) -> tuple[list[Any], Cut]:
        """An image scaled and cut to touch the centre from one corner, and its region of the result."""
        if problem := not_an_image(specs[0], values[0]):
            raise DataError(problem)
        size = fitted_size(size_of(specs[0], values[0]), pair(self.image_size), scale)
        spans = []
        for is_after, side, middle, whole in zip(
            divmod(corner, 2), size, centre, pair(self.image_size), strict=True
        ):
            shown = min(side, whole - middle if is_after else middle)
            spans.append((shown, 0, middle) if is_after else (shown, side - shown, middle - shown))
        shown_size, start, place = zip(*spans, strict=True)
        piece = _Piece().apply(values, {"size": size, "cut": Cut(*shown_size, *start)}, specs)
        return list(piece), Cut(*shown_size, *place)

    def _joined(
        self, pieces: Sequence[tuple[list[Any], Cut]], names: Sequence[str], specs: Sequence[TensorSpec]
    ) -> list[Array]:
        made = []
        for n, spec in enumerate(specs):
            parts = [(values[n], region) for values, region in pieces]
            if n == 0 or _is_pixels(spec):
                made.append(self._pasted(parts, spec))
            elif role_of(spec).annotates:
                made.append(_stacked([self._shifted(value, at, spec) for value, at in parts]))
            elif not may_be_per_object(spec, parts[0][0]):
                made.append(parts[0][0])
            elif spec.role is None and parts[0][0].ndim > 1:
                raise DataError(
                    f"{names[n]!r} has no role, so it cannot be moved. Add with_roles, or set columns."
                )
            else:
                made.append(_stacked([value for value, _ in parts]))
        return made

    def _shifted(self, value: Array, region: Cut, spec: TensorSpec) -> Array:
        shift = Extend(*pair(self.image_size), region.top, region.left)
        return role_of(spec).moved(value, spec, Moves((region.height, region.width), [shift]))

    def _pasted(self, parts: Sequence[tuple[Array, Cut]], spec: TensorSpec) -> Array:
        (first, region), is_mask = parts[0], role_of(spec).is_mask
        is_planar = layout_of(spec, first) == "CHW"
        ground = Extend(*pair(self.image_size), region.top, region.left, self.fill_value)
        whole = np.asarray(
            each_image(first, spec, lambda each: ground.pixels(each, is_mask, spec.ignore_value or 0))
        )
        for value, at in parts[1:]:
            target = at.pixels(np.moveaxis(whole, 0, 2) if is_planar else whole, is_mask)
            value = np.moveaxis(value, 0, 2) if is_planar else value
            if (value.shape, value.dtype) != (target.shape, target.dtype):
                raise DataError(
                    "the images of a mosaic differ in their channels or dtype. Convert them first."
                )
            target[...] = value
        return whole


def _is_pixels(spec: TensorSpec) -> bool:
    return role_of(spec).is_image or role_of(spec).is_mask


def _stacked(parts: Sequence[Array]) -> Array:
    """An empty list may have any dtype and no inner shape."""
    return np.concatenate([part for part in parts if len(part)] or parts[:1])
