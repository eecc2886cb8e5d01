"""Transforms that rotate, shear or tilt an image. A box becomes the upright box around its moved corners."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

import cv2
import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Dice, Draws, RandomTransform, param
from feedline.transforms.vision.geometry import (
    FILL_HELP,
    INTERPOLATION_HELP,
    MAX_SIDE,
    GeometricTransform,
    RandomPlacement,
    require_range,
)
from feedline.transforms.vision.images import Inter
from feedline.transforms.vision.moves import Fill, Move, Warp

Range: TypeAlias = tuple[float, float]
TwoRanges: TypeAlias = tuple[float, float, float, float]
Point: TypeAlias = tuple[float, float]

_MAX_DEGREES = 2**24
_UNIT_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_EXPAND_HELP = "Enlarge the result so that it holds the whole image."
_CENTER_HELP = "The x and y of the point to turn about. Without it, the middle."
_CORNERS_HELP = "The x and y of four points {}: top left, top right, bottom right, bottom left."


def affine_matrix(
    center: Point, degrees: float, shift: Point = (0, 0), scale: float = 1, shear: Point = (0, 0)
) -> Array:
    """Shear in x, shear in y, scale and turn clockwise about `center`, and then shift by so many pixels."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    along_x, along_y = (-math.tan(math.radians(angle)) for angle in shear)
    sheared = np.array([[1, along_x], [along_y, along_x * along_y + 1]])
    matrix = np.eye(3)
    matrix[:2, :2] = scale * np.array([[cos, -sin], [sin, cos]]) @ sheared
    matrix[:2, 2] = np.add(center, shift) - matrix[:2, :2] @ center
    return matrix


def _middle(height: int, width: int) -> Point:
    return (width - 1) / 2, (height - 1) / 2


def _around_zero(name: str, bounds: float | Sequence[float]) -> Sequence[float]:
    if isinstance(bounds, Sequence):
        return bounds
    if bounds < 0:
        raise PlanError(f"{name} must not be negative if it is one number. Give a range instead.")
    return -bounds, bounds


def _rotation(turn: Rotate | RandomRotation, degrees: float, height: int, width: int) -> Warp:
    matrix = affine_matrix(turn.center or _middle(height, width), -degrees)
    if turn.expand:
        wide, tall = np.abs(matrix[:2, :2]) @ (width, height)
        matrix[:2, 2] += (wide - width) / 2, (tall - height) / 2
        height, width = max(round(tall), 1), max(round(wide), 1)
    return Warp(height, width, matrix, turn.resample, turn.fill_value)


def _perspective(start: Array, end: Array, height: int, width: int, interpolation: Inter) -> Warp:
    matrix = cv2.getPerspectiveTransform(start.astype(np.float32), end.astype(np.float32))
    in_front = matrix[2] @ (*start.mean(axis=0), 1) > 0  # the sign tells boxes which side the horizon hides
    return Warp(height, width, matrix if in_front else -matrix, interpolation)


class _Warping(GeometricTransform):
    category = "Image geometry"
    loses_boxes = True


class Rotate(_Warping):
    """Turn the image anticlockwise."""

    degrees: float = param("The angle.", initial=15.0, minimum=-_MAX_DEGREES, maximum=_MAX_DEGREES)
    resample: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    expand: bool = param(_EXPAND_HELP, default=False)
    center: Point | None = param(_CENTER_HELP, default=None, minimum=-MAX_SIDE, maximum=MAX_SIDE)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        if self.expand and min(height, width) < 0:
            return -1, -1
        turned = _rotation(self, self.degrees, height, width)
        return turned.height, turned.width

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [_rotation(self, self.degrees, height, width)]


class RandomRotation(_Warping, RandomTransform):
    """Turn the image anticlockwise by a random angle."""

    degrees: float | Range = param(
        "The least and the greatest angle, or one number for up to that far either way.",
        initial=15.0,
        minimum=-_MAX_DEGREES,
        maximum=_MAX_DEGREES,
    )
    resample: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    expand: bool = param(_EXPAND_HELP, default=False)
    center: Point | None = param(_CENTER_HELP, default=None, minimum=-MAX_SIDE, maximum=MAX_SIDE)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def validate(self) -> None:
        require_range("degrees", _around_zero("degrees", self.degrees))

    def size_after(self, height: int, width: int) -> tuple[int, int]:
        return (-1, -1) if self.expand else (height, width)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        low, high = _around_zero("degrees", self.degrees)
        return {"angle": dice.uniform(low, high)}

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        return [_rotation(self, draw["angle"], height, width)]


class Affine(_Warping):
    """Shear, scale and turn the image about its middle, and then shift it."""

    degrees: float = param("The angle, clockwise.", initial=15.0, minimum=-180, maximum=180)
    translate: Point = param(
        "The shift in x and y, as shares of the width and height.", initial=(0.0, 0.0), minimum=-1, maximum=1
    )
    scale: float = param("The factor of enlargement.", initial=1.0, minimum=0, maximum=MAX_SIDE)
    shear: float | Point = param(
        "The angle of shear along x, or along x and y.", initial=0.0, minimum=-180, maximum=180
    )
    resample: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def validate(self) -> None:
        if not self.scale:
            raise PlanError("scale must be above 0.")

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        shear = self.shear if isinstance(self.shear, tuple) else (self.shear, 0.0)
        shift = self.translate[0] * width, self.translate[1] * height
        matrix = affine_matrix(_middle(height, width), self.degrees, shift, self.scale, shear)
        return [Warp(height, width, matrix, self.resample, self.fill_value)]


class RandomAffine(_Warping, RandomTransform):
    """Shear, scale, turn and shift the image by random amounts."""

    degrees: float | Range = param(
        "The least and the greatest angle, clockwise, or one number for up to that far either way.",
        initial=15.0,
        minimum=-_MAX_DEGREES,
        maximum=_MAX_DEGREES,
    )
    translate: Range | TwoRanges | None = param(
        "The least and the greatest shift in x as a share of the width, and then perhaps those in y.",
        default=None,
        minimum=-1,
        maximum=1,
    )
    scale: Range | None = param(
        "The least and the greatest factor of enlargement.", default=None, minimum=0, maximum=MAX_SIDE
    )
    shear: float | Range | TwoRanges | None = param(
        "The least and the greatest angle of shear along x, and then perhaps those along y. One number is "
        "up to that far either way along x.",
        default=None,
        minimum=-180,
        maximum=180,
    )
    resample: Inter = param(INTERPOLATION_HELP, default=Inter.NEAREST)
    fill_value: Fill = param(FILL_HELP, default=0, minimum=0, maximum=255)

    def _ranges(self) -> dict[str, Sequence[float]]:
        shift = *(self.translate or ()), 0, 0, 0, 0
        shear = *_around_zero("shear", self.shear or 0), 0, 0
        return {
            "angle": _around_zero("degrees", self.degrees),
            "translate_x": shift[:2],
            "translate_y": shift[2:4],
            "scale": self.scale or (1, 1),
            "shear_x": shear[:2],
            "shear_y": shear[2:4],
        }

    def validate(self) -> None:
        for name, bounds in self._ranges().items():
            require_range("degrees" if name == "angle" else name.partition("_")[0], bounds)
        if self.scale and not self.scale[1]:
            raise PlanError("the upper bound of scale must be above 0.")

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {name: dice.uniform(low, high) for name, (low, high) in self._ranges().items()}

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        shift = draw["translate_x"] * width, draw["translate_y"] * height
        shear = draw["shear_x"], draw["shear_y"]
        matrix = affine_matrix(_middle(height, width), draw["angle"], shift, draw["scale"], shear)
        return [Warp(height, width, matrix, self.resample, self.fill_value)]


class Perspective(_Warping):
    """Tilt the image so that four points move to four others."""

    start_points: Sequence[Point] = param(
        _CORNERS_HELP.format("in the image"),
        initial=((0, 0), (100, 0), (100, 100), (0, 100)),
        minimum=-MAX_SIDE,
        maximum=MAX_SIDE,
    )
    end_points: Sequence[Point] = param(
        _CORNERS_HELP.format("in the result"),
        initial=((10, 5), (95, 0), (100, 100), (5, 90)),
        minimum=-MAX_SIDE,
        maximum=MAX_SIDE,
    )
    interpolation: Inter = param(INTERPOLATION_HELP, default=Inter.LINEAR)

    def validate(self) -> None:
        for name, points in ("start_points", self.start_points), ("end_points", self.end_points):
            if len(points) != 4:
                raise PlanError(f"{name} must hold 4 points, not {len(points)}.")
            for (ax, ay), (bx, by), (cx, cy) in combinations(points, 3):
                if (bx - ax) * (cy - ay) == (by - ay) * (cx - ax):
                    raise PlanError(f"three of the {name} lie on one line. Move one of them.")

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        start, end = np.array(self.start_points), np.array(self.end_points)
        return [_perspective(start, end, height, width, self.interpolation)]


class RandomPerspective(_Warping, RandomPlacement):
    """Tilt some of the images, by moving each corner inwards at random."""

    distortion_scale: float = param(
        "How far a corner may move, as a share of the way to the middle.", default=0.5, minimum=0, maximum=1
    )
    prob: float = param("The chance that an image is tilted.", default=0.5, minimum=0, maximum=1)
    interpolation: Inter = param(INTERPOLATION_HELP, default=Inter.CUBIC)

    def draw_within(self, dice: Dice, heights: Array, widths: Array) -> Draws:
        last = np.stack([widths - 1, heights - 1], axis=1)[:, None]
        inwards = dice.uniform(0, self.distortion_scale / 2, size=8).reshape(-1, 4, 2)
        return {"tilt": dice.chance(self.prob), "corners": np.abs(_UNIT_CORNERS - inwards) * last}

    def moves(self, height: int, width: int, draw: Draws) -> Sequence[Move]:
        if not draw["tilt"] or min(height, width) < 2:
            return []
        start = _UNIT_CORNERS * (width - 1, height - 1)
        return [_perspective(start, draw["corners"], height, width, self.interpolation)]
