"""Transforms that mirror an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.ops import Dice, Draws, RandomTransform, param
from feedline.transforms.vision.geometry import GeometricTransform
from feedline.transforms.vision.moves import Mirror, Move


class _Flip(GeometricTransform):
    category = "Image geometry"
    horizontal: ClassVar[bool]

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [Mirror(height, width, self.horizontal)] if draw.get("flip", True) else []


class _RandomFlip(_Flip, RandomTransform):
    prob: float = param("The chance that an image is mirrored.", default=0.5, minimum=0, maximum=1)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"flip": dice.chance(self.prob)}

    def apply_stack(self, images: Array, draws: Draws) -> Array:
        chosen = np.flatnonzero(draws["flip"])
        if not len(chosen):
            return images
        result = images.copy()
        result[chosen] = Mirror(images.shape[1], images.shape[2], self.horizontal).stack(images[chosen])
        return result


class HorizontalFlip(_Flip):
    """Mirror the image left to right."""

    horizontal = True


class VerticalFlip(_Flip):
    """Mirror the image top to bottom."""

    horizontal = False


class RandomHorizontalFlip(_RandomFlip):
    """Mirror some of the images left to right."""

    horizontal = True


class RandomVerticalFlip(_RandomFlip):
    """Mirror some of the images top to bottom."""

    horizontal = False
