"""Augmentation policies that pick from one list of colour and geometric operations."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum
from functools import lru_cache, partial
from typing import Any, ClassVar

import cv2
import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Call, Dice, Draws, RandomTransform, param
from feedline.transforms.vision import tones
from feedline.transforms.vision.geometry import FILL_HELP, INTERPOLATION_HELP, GeometricTransform
from feedline.transforms.vision.images import (
    Inter,
    are_photos,
    channel_count,
    each_image,
    image_sizes,
    parts_of,
)
from feedline.transforms.vision.learned_policies import subpolicies
from feedline.transforms.vision.moves import Fill, Move, Warp, moved
from feedline.transforms.vision.tones import Tones
from feedline.transforms.vision.warping import affine_matrix

_BINS_HELP = "Into how many steps the range of strengths is cut."

_WARPS: dict[str, Callable[[tuple[float, float], float], Array]] = {
    "shear_x": lambda center, slope: affine_matrix(center, 0, shear=(math.degrees(math.atan(slope)), 0)),
    "shear_y": lambda center, slope: affine_matrix(center, 0, shear=(0, math.degrees(math.atan(slope)))),
    "translate_x": lambda center, pixels: affine_matrix(center, 0, shift=(pixels, 0)),
    "translate_y": lambda center, pixels: affine_matrix(center, 0, shift=(0, pixels)),
    "rotate": lambda center, degrees: affine_matrix(center, -degrees),
}
_RECOLORINGS: dict[str, Callable[[Array, Tones, float], Array]] = {
    "brightness": tones.brightness,
    "saturation": tones.saturation,
    "contrast": tones.contrast,
    "sharpness": tones.sharpness,
    "posterize": lambda image, _, bits: tones.posterize(image, int(bits)),
    "solarize": lambda image, meaning, threshold: tones.solarize(image, meaning, threshold, threshold),
    "auto_contrast": lambda image, *_: tones.auto_contrast(image),
    "equalize": lambda image, *_: tones.equalize(image),
    "identity": lambda image, *_: image,
}
_OPERATIONS = np.array([*_WARPS, *_RECOLORINGS])
"""What RandAugment and TrivialAugmentWide pick from, which lacks the one below."""
_RECOLORINGS["invert"] = lambda image, meaning, _: tones.invert(image, meaning)
_BY_VALUE = ("brightness", "posterize", "solarize", "invert")


class _Policy(GeometricTransform, RandomTransform):
    """Subclasses declare `interpolation` and `fill_value`, each in MindSpore's place for it."""

    category = "Image policies"
    accepts = ("image",)
    loses_boxes = True

    # What each kind of operation does at full strength.
    slope: ClassVar[float]
    degrees: ClassVar[float]
    factor_change: ClassVar[float]
    bits_lost: ClassVar[int]
    solarize_from: ClassVar[int] = 255
    slope_is_angle: ClassVar[bool] = False

    def draw_operations(
        self, dice: Dice, strength: Array, shifts: tuple[Any, Any], names: Array | None = None
    ) -> Draws:
        """`strength` is 0 to 1, by row and operation. `shifts` are the pixels in x and y at full strength."""
        count = strength.shape[1]
        if names is None:
            names = _OPERATIONS[dice.integers(0, len(_OPERATIONS), count)]
        signed = np.where(dice.uniform(size=count) < 0.5, -strength, strength)
        slopes = np.tan(signed * self.slope) if self.slope_is_angle else signed * self.slope
        amounts = {
            **dict.fromkeys(("shear_x", "shear_y"), slopes),
            "translate_x": np.trunc(signed * shifts[0]),
            "translate_y": np.trunc(signed * shifts[1]),
            "rotate": signed * self.degrees,
            **dict.fromkeys(
                ("brightness", "saturation", "contrast", "sharpness"), 1 + signed * self.factor_change
            ),
            "posterize": 8 - np.rint(strength * self.bits_lost),
            "solarize": self.solarize_from * (1 - strength),
        }
        chosen = np.select([names == name for name in amounts], list(amounts.values()))
        return {"operations": names, "amounts": chosen}

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        inferred = super().infer(specs)
        for part, spec in zip(parts_of(specs), specs, strict=True):
            if part == "image":
                tones.require_8_bits(spec.dtype)
                tones.require_gray_or_color(channel_count(spec))
        return inferred

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        if not draw:
            return []
        matrix = _matrix(draw["name"], draw["amount"], height, width)
        return [Warp(height, width, matrix, self.interpolation, self.fill_value)]  # type: ignore[attr-defined]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        images = [position for position, part in enumerate(parts_of(specs, values)) if part == "image"]
        # Whatever is drawn, bad input fails, and boxes get the dtype that moving them gives.
        row = list(super().apply(values, {}, specs))
        for n in images:
            tones.require_8_bits(row[n].dtype)
            tones.require_gray_or_color(channel_count(specs[n], row[n]))
        for name, amount in zip(draw["operations"].tolist(), draw["amounts"].tolist(), strict=True):
            if name in _WARPS:
                row = list(super().apply(row, {"name": name, "amount": amount}, specs))
            else:
                for n in images:
                    row[n] = each_image(row[n], specs[n], partial(_recolored, name, amount, specs[n]))
        return row

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        images, spec = columns[0], call.specs[0]
        if type(self).apply is not _Policy.apply or len(columns) > 1 or not are_photos(images, spec):
            return None
        if any(image.shape[2] != 3 for image in images):
            return None
        meaning, results = Tones.of(images[0], spec), []
        for image, *drawn in zip(
            images, draws["operations"].tolist(), draws["amounts"].tolist(), strict=True
        ):
            call.check_stop()
            for name, amount in zip(*drawn, strict=True):
                if name in _WARPS:
                    image = moved(
                        image, self.moves(len(image), image.shape[1], {"name": name, "amount": amount})
                    )
                elif name in _BY_VALUE:
                    image = cv2.LUT(image, _table(name, amount))
                else:
                    image = _RECOLORINGS[name](image, meaning, amount)
            results.append(image)
        return [results]


@lru_cache(1024)
def _matrix(name: str, amount: float, height: int, width: int) -> Array:
    return _WARPS[name](((width - 1) / 2, (height - 1) / 2), amount)


@lru_cache(1024)
def _table(name: str, amount: float) -> Array:
    return _recolored(name, amount, TensorSpec(), np.arange(256, dtype=np.uint8)[None])


def _recolored(name: str, amount: float, spec: TensorSpec, image: Array) -> Array:
    return _RECOLORINGS[name](image, Tones.of(image, spec), amount)


class AutoAugmentPolicy(Enum):
    """The data set on which a policy was learned."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class AutoAugment(_Policy):
    """Apply one of 25 learned pairs of operations, each of the two with its own chance and strength.

    Those that shear, shift or turn the image also move the boxes and the mask listed with it.
    """

    slope, degrees, factor_change, bits_lost, solarize_from = 0.3, 30, 0.9, 4, 256
    slope_is_angle = True  # as in MindSpore

    policy: AutoAugmentPolicy = param("Where the pairs were learned.", default=AutoAugmentPolicy.IMAGENET)
    interpolation: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        down, across = (sizes[:, None] * 150 / 331 for sizes in image_sizes(columns, specs))
        names, chances, levels = subpolicies(self.policy.value)
        chosen = dice.integers(0, len(names))
        applied = np.where(dice.uniform(size=2) < chances[chosen], names[chosen], "identity")
        return self.draw_operations(dice, levels[chosen] / 9, (across, down), applied)


class RandAugment(_Policy):
    """Apply a few operations of one strength, each picked at random from 14 of color and geometry.

    Those that shear, shift or turn the image also move the boxes and the mask listed with it.
    """

    slope, degrees, factor_change, bits_lost = 0.3, 30, 0.9, 4

    num_ops: int = param("How many operations each image gets.", default=2, minimum=0, maximum=1000)
    magnitude: int = param("Their strength, below num_magnitude_bins.", default=9, minimum=0)
    num_magnitude_bins: int = param(_BINS_HELP, default=31, minimum=2, maximum=2**24)
    interpolation: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def validate(self) -> None:
        if self.magnitude >= self.num_magnitude_bins:
            raise PlanError(
                f"magnitude must be below num_magnitude_bins, which is {self.num_magnitude_bins}."
            )

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        # The paper shifts by up to 150 pixels, in images of 331.
        down, across = (sizes[:, None] * 150 / 331 for sizes in image_sizes(columns, specs))
        strength = np.full((len(dice), self.num_ops), self.magnitude / (self.num_magnitude_bins - 1))
        return self.draw_operations(dice, strength, (across, down))


class TrivialAugmentWide(_Policy):
    """Apply one operation of a random strength, picked at random from 14 of color and geometry.

    Those that shear, shift or turn the image also move the boxes and the mask listed with it.
    """

    slope, degrees, factor_change, bits_lost = 0.99, 135, 0.99, 6

    num_magnitude_bins: int = param(_BINS_HELP, default=31, minimum=2, maximum=2**24)
    interpolation: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        strength = dice.integers(0, self.num_magnitude_bins, 1) / (self.num_magnitude_bins - 1)
        return self.draw_operations(dice, strength, (32, 32))
