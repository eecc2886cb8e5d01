"""What is drawn over a picture, as plain data, and the one routine that draws it with any pen."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

Colour: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float]

IGNORED: Colour = (200, 200, 200)
_SHADES = (0.7, 1.0), (0.4, 1.0), (0.95, 0.8)
_FAR = 1e5
_LEAST_NAMED = 0.6
"""A shape narrower than this share of its name would be hidden by it. The legend names its colour."""


def class_colour(number: int) -> Colour:
    """Neighbouring classes get hues far apart. 255, which many masks keep for no class, is white."""
    if number == 255:
        return 255, 255, 255
    # The hue comes round again every 13 classes or so, and the shade then differs.
    rgb = colorsys.hsv_to_rgb((0.58 + number * 0.381966) % 1, *_SHADES[number // 13 % 3])
    return round(rgb[0] * 255), round(rgb[1] * 255), round(rgb[2] * 255)


def ink_on(colour: Colour) -> Colour:
    """Black or white, whichever has more contrast with it."""
    light = sum(share * (value / 255) ** 2.2 for share, value in zip((0.21, 0.72, 0.07), colour, strict=True))
    return (0, 0, 0) if light > 0.18 else (255, 255, 255)


_FIRST_COLOUR = class_colour(0)


@dataclass(frozen=True)
class Shape:
    """In the picture's own pixels.

    A box has two points, its corners. A line passes through its points, and a polygon closes. Dots are
    filled and rings are hollow. A name is only its name, around its one point.
    """

    kind: Literal["box", "line", "polygon", "dots", "rings", "name"]
    points: tuple[Point, ...]
    name: str = ""
    colour: Colour = _FIRST_COLOUR

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", tuple((float(x), float(y)) for x, y in self.points))

    def __str__(self) -> str:
        if self.kind != "box":
            return f"{self.name or self.kind}: " + "; ".join(f"{x:.1f}, {y:.1f}" for x, y in self.points[:32])
        (left, top), (right, bottom) = self.points
        return f"{self.name or 'box'}: x {left:.1f}, y {top:.1f}, {right - left:.1f} × {bottom - top:.1f}"


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    name: str
    colour: Colour
    hatched: bool = False
    is_class: bool = True
    """Classes come first in a legend."""


class Pen(Protocol):
    """Draws in the pixels of the screen or sheet."""

    def line(self, points: Sequence[Point], colour: Colour) -> None: ...

    def dot(self, centre: Point, radius: float, colour: Colour, filled: bool) -> None: ...

    def tag(self, corner: Point, text: str, colour: Colour) -> None:
        """Text on a rectangle of the colour, in `ink_on` that and as large as `tag_size` says."""

    def tag_size(self, text: str) -> Point: ...


def draw_shapes(pen: Pen, shapes: Iterable[Shape], scale: float, size: Point) -> None:
    """Over a picture that is shown at 0, 0 with this width and height."""
    tags: list[tuple[Shape, list[Point]]] = []
    for shape in shapes:
        points = [(_near(x * scale), _near(y * scale)) for x, y in shape.points]
        if shape.kind == "box":
            (left, top), (right, bottom) = points
            points = [(left, top), (right, top), (right, bottom), (left, bottom)]
        if shape.kind in ("dots", "rings"):
            for point in points:
                pen.dot(point, 2 if max(size) < 300 else 3.5, shape.colour, shape.kind == "dots")
        elif len(points) > 1:
            pen.line(points if shape.kind == "line" else [*points, points[0]], shape.colour)
        if shape.name and points and shape.kind not in ("dots", "rings"):
            tags.append((shape, points))
    taken: list[tuple[float, float, float]] = []
    for shape, points in tags:
        text = _short(shape.name)
        (xs, ys), (width, height) = zip(*points, strict=True), pen.tag_size(text)
        if shape.kind == "name":
            x, y = xs[0] - width / 2, ys[0] - height / 2
        elif max(xs) - min(xs) >= min(_LEAST_NAMED * width, 40):
            x, y = min(xs), min(ys) - height
        else:
            continue
        x, y = max(min(x, size[0] - width), 0), max(min(y, size[1] - height), 0)
        if not any(x < right and left < x + width and abs(y - top) < height for left, right, top in taken):
            taken.append((x, x + width, y))
            pen.tag((x, y), text, shape.colour)


def draw_legend(pen: Pen, keys: Sequence[Key], width: float) -> None:
    """One line from 0, 0, with as many as fit."""
    x, room = 0.0, width - pen.tag_size("+ 000 more")[0]
    for number, key in enumerate(keys):
        text = "/// " * key.hatched + _short(key.name)
        if x + (wide := pen.tag_size(text)[0]) > (width if number == len(keys) - 1 else room):
            pen.tag((x, 0), f"+ {len(keys) - number} more", IGNORED)
            return
        pen.tag((x, 0), text, key.colour)
        x += wide + 4


def _short(name: str) -> str:
    return " ".join(name[:40].split())


def _near(place: float) -> float:
    """A pen may overflow on a place far outside, or on NaN."""
    return min(place, _FAR) if place > -_FAR else -_FAR
