"""Transforms that mix the images of a batch with one another, and their labels in the same proportion."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.data.columns import cells, spec_of
from feedline.errors import PlanError
from feedline.ops import Dice, Draws, RandomTransform, param
from feedline.roles import role_of
from feedline.transforms.vision.images import layout_of, not_an_image
from feedline.transforms.vision.pixels import question_stated_layout, with_layout

_ALPHA_HELP = "Of the beta distribution that the shares come from. Small values mix little, 1 is uniform."


class ImageBatchFormat(Enum):
    """Where the channels of a batch of images are."""

    NHWC = "NHWC"
    NCHW = "NCHW"


class _Mixing(RandomTransform):
    category = "Image erase and mix"
    accepts = ("image", "label")

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        roles = [role_of(spec) for spec in specs]
        if len(specs) != 2 or roles[0].is_label or any(role.annotates for role in roles):
            raise PlanError("it needs two columns. List the images, then their one-hot labels.")
        images, labels = specs
        if problem := not_an_image(images):
            raise PlanError(problem)
        if not images.batch_dims and images.shape is not None and len(images.shape) < 4:
            raise PlanError("it mixes the images within a batch. Move it after the batch.")
        if images.ragged or labels.ragged:
            raise PlanError(
                "it needs images of one size with one label each. Resize them ahead of the batch."
            )
        if labels.is_text or (labels.shape is not None and (len(labels.shape) < 2 or labels.shape[-1] == 1)):
            raise PlanError(f"it needs one-hot labels, not {labels}. Add OneHot first.")
        return [images, labels.replace(dtype=np.float32, value_range=None)]

    def _batches(self, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> list[Array]:
        """Each row's images, once it is sure that they and their labels can be mixed."""
        for images, labels in zip(*map(cells, columns), strict=True):
            self.infer([spec_of(images).replace(batch_dims=specs[0].batch_dims), spec_of(labels)])
            if len(images) != len(labels):
                raise PlanError(
                    f"there are {len(images)} images but {len(labels)} labels. Batch them together."
                )
        return cells(columns[0])


def _require_positive(alpha: float) -> None:
    if not 0 < alpha < np.inf:
        raise PlanError(f"alpha must be above 0 and finite, not {alpha}.")


def _blended(batch: Array, partners: Array, own_share: Any) -> Array:
    """In float32. `own_share` is one number, or one for each member of the batch."""
    share = np.asarray(own_share, np.float32).reshape(-1, *[1] * (batch.ndim - 1))
    result: Array = np.multiply(batch, share, dtype=np.float32)
    result += np.multiply(batch[partners], 1 - share, dtype=np.float32)
    return result


def _by_name(rows: Sequence[Draws]) -> Draws:
    return {name: [row[name] for row in rows] for name in rows[0]}


class MixUpBatch(_Mixing):
    """Blend each image of a batch with another, and their one-hot labels alike.

    List the images, then the labels. The images keep their dtype, and the labels become float32.
    """

    alpha: float = param(_ALPHA_HELP, default=1.0, minimum=0)

    def validate(self) -> None:
        _require_positive(self.alpha)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        batches = self._batches(columns, specs)
        return _by_name([self._draw_one(dice.generator(row), len(each)) for row, each in enumerate(batches)])

    def _draw_one(self, rng: np.random.Generator, count: int) -> Draws:
        return {"own_share": rng.beta(self.alpha, self.alpha), "partners": rng.permutation(count)}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        images, labels = (_blended(batch, draw["partners"], draw["own_share"]) for batch in values)
        dtype = values[0].dtype
        return [(images if dtype.kind == "f" else np.rint(images)).astype(dtype, copy=False), labels]


class CutMixBatch(_Mixing):
    """Paste a random rectangle of another image of the batch into each, and mix their labels by area.

    List the images, then their one-hot labels, which become float32.
    """

    image_batch_format: ImageBatchFormat = param(
        "Where the channels are, for a column that does not say.", initial=ImageBatchFormat.NHWC
    )
    alpha: float = param(_ALPHA_HELP, default=1.0, minimum=0)
    prob: float = param("The chance that an image is changed.", default=1.0, minimum=0, maximum=1)

    def validate(self) -> None:
        _require_positive(self.alpha)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        batches = [self._planes(images, specs[0]) for images in self._batches(columns, specs)]
        return _by_name([self._draw_one(dice.generator(row), each.shape) for row, each in enumerate(batches)])

    def _draw_one(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Draws:
        count, size = shape[0], np.array(shape[-2:])
        partners = rng.permutation(count)
        sides = np.sqrt(1 - rng.beta(self.alpha, self.alpha, count)) * (rng.random(count) < self.prob)
        extent = (sides[:, None] * size).astype(np.int64)
        corner = rng.integers(0, size, (count, 2)) - extent // 2
        start, stop = np.maximum(corner, 0), np.minimum(corner + extent, size)
        return {
            "partners": partners,
            "top_left": start,
            "bottom_right": stop,
            "own_share": 1 - (stop - start).prod(axis=1) / size.prod(),
        }

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        result = values[0].copy()
        source, target = self._planes(values[0], specs[0]), self._planes(result, specs[0])
        boxes = np.hstack([draw["top_left"], draw["bottom_right"]]).tolist()
        for own, (partner, (top, left, bottom, right)) in enumerate(
            zip(draw["partners"], boxes, strict=True)
        ):
            target[own, ..., top:bottom, left:right] = source[partner, ..., top:bottom, left:right]
        return [result, _blended(values[1], draw["partners"], draw["own_share"])]

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        stated = with_layout(specs[0], self.image_batch_format is ImageBatchFormat.NHWC)
        question_stated_layout(names[0], values[0], specs[0], stated)

    def _planes(self, images: Array, spec: TensorSpec) -> Array:
        """A view whose last two axes are height and width."""
        layout = with_layout(spec, self.image_batch_format is ImageBatchFormat.NHWC).layout
        return np.moveaxis(images, -1, -3) if layout == "HWC" and images.ndim > 3 else images


class MixUpOrCutMix(_Mixing):
    """Give each batch either MixUp or CutMix, chosen at random, as DeiT's recipe does.

    List the images, then their one-hot labels, which become float32.
    """

    mixup_alpha: float = param(f"MixUp's. {_ALPHA_HELP}", default=0.8, minimum=0)
    cutmix_alpha: float = param(f"CutMix's. {_ALPHA_HELP}", default=1.0, minimum=0)
    prob: float = param("The chance that a batch is mixed at all.", default=1.0, minimum=0, maximum=1)
    switch_prob: float = param("The chance of CutMix, if it is mixed.", default=0.5, minimum=0, maximum=1)

    def validate(self) -> None:
        _require_positive(self.mixup_alpha)
        _require_positive(self.cutmix_alpha)

    @cached_property
    def _ways(self) -> dict[str, _Mixing]:
        return {
            "mixup": MixUpBatch(self.mixup_alpha),
            "cutmix": CutMixBatch(ImageBatchFormat.NHWC, self.cutmix_alpha),
        }

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        way = np.where(
            dice.chance(self.prob), np.where(dice.chance(self.switch_prob), "cutmix", "mixup"), "none"
        )
        return {"way": way, "key": dice.bits()}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        columns: list[Column] = [[value] for value in values]
        self._batches(columns, specs)
        if (way := self._ways.get(draw["way"])) is None:
            return [values[0], values[1].astype(np.float32)]
        images = specs[0].replace(batch_dims=max(specs[0].batch_dims, 1))
        specs = [images.replace(layout=layout_of(images, values[0])), specs[1]]
        drawn = way.draw(Dice(np.array([draw["key"]], np.uint64)), columns, specs)
        return way.apply(values, {name: each[0] for name, each in drawn.items()}, specs)
