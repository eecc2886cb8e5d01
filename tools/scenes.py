"""Draws the example pictures: balloons, houses, sailboats and trees in a landscape."""

import colorsys
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

CLASSES = ("balloon", "house", "sailboat", "tree")
_OVERSAMPLING = 3
_SKIES = [
    ((64, 140, 222), (200, 232, 250)),
    ((44, 112, 200), (170, 218, 244)),
    ((88, 104, 190), (255, 200, 150)),
    ((110, 170, 220), (255, 240, 214)),
    ((58, 62, 132), (246, 148, 120)),
]


@dataclass
class Scene:
    image: Image.Image
    mask: np.ndarray
    """0 for the background, and else 1 plus the class."""
    boxes: list[tuple[int, int, int, int]]
    labels: list[int]


def _colour(hue, saturation, value):
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _shade(colour, factor):
    return tuple(min(255, round(part * factor)) for part in colour)


class _Pen:
    """Draws in a unit square that stands on (x, y), with the second coordinate pointing up."""

    def __init__(self, layer, x, y, size, mirrored):
        self._draw, self._x, self._y, self._size = ImageDraw.Draw(layer), x, y, size
        self._sign = -1 if mirrored else 1

    def polygon(self, colour, *points):
        self._draw.polygon(
            [(self._x + self._sign * u * self._size, self._y - v * self._size) for u, v in points], colour
        )

    def box(self, colour, left, bottom, right, top):
        self.polygon(colour, (left, bottom), (right, bottom), (right, top), (left, top))

    def disc(self, colour, u, v, radius):
        turn = np.linspace(0, 2 * np.pi, 48)
        self.polygon(colour, *zip(u + radius * np.cos(turn), v + radius * np.sin(turn), strict=True))


def _balloon(pen, rng):
    hue = rng.random()
    stripes = [_colour(hue, 0.8, 0.95), rng.choice([(255, 248, 230), _colour(hue + 0.12, 0.75, 1)])]
    angle = np.linspace(0, 2.25, 40)
    widths = [*(0.36 * np.sin(angle)), 0.08]
    heights = [*(0.64 + 0.36 * np.cos(angle)), 0.2]
    for side in (-1, 1):
        pen.polygon(
            (70, 50, 40),
            (side * 0.08, 0.21),
            (side * 0.068, 0.21),
            (side * 0.046, 0.08),
            (side * 0.058, 0.08),
        )
    for number, share in enumerate([1, 0.8, 0.52, 0.18]):
        right = [(w * share, h) for w, h in zip(widths, heights, strict=True)]
        pen.polygon(tuple(stripes[number % 2]), *right, *((-u, v) for u, v in reversed(right)))
    pen.polygon((150, 96, 48), (-0.07, 0.09), (0.07, 0.09), (0.055, 0), (-0.055, 0))


def _house(pen, rng):
    wall, roof = (
        _colour(rng.random(), rng.uniform(0.1, 0.45), 0.97),
        _colour(rng.uniform(-0.03, 0.06), 0.7, 0.68),
    )
    pen.box(_shade(roof, 0.7), 0.2, 0.6, 0.31, 0.88)
    pen.box(wall, -0.42, 0, 0.42, 0.5)
    pen.box(_shade(wall, 0.85), -0.42, 0.44, 0.42, 0.5)
    pen.polygon(roof, (-0.52, 0.49), (0.52, 0.49), (0, 0.92))
    pen.disc((255, 236, 170), 0, 0.65, 0.06)
    pen.box(_colour(rng.random(), 0.6, 0.5), -0.31, 0, -0.12, 0.33)
    pen.disc((255, 220, 90), -0.15, 0.16, 0.012)
    pen.box((255, 255, 255), 0.03, 0.13, 0.33, 0.37)
    for u in (0.045, 0.187):
        for v in (0.145, 0.257):
            pen.box((110, 180, 225), u, v, u + 0.128, v + 0.098)


def _sailboat(pen, rng):
    hull = _colour(rng.random(), 0.75, 0.7)
    pen.box((90, 60, 40), -0.012, 0.12, 0.012, 1)
    pen.polygon((252, 252, 248), (-0.03, 0.2), (-0.42, 0.2), (-0.03, 0.93))
    pen.polygon(_colour(rng.random(), 0.6, 1), (0.03, 0.2), (0.42, 0.2), (0.26, 0.52), (0.03, 0.84))
    pen.polygon((225, 50, 50), (0.012, 1), (0.15, 0.96), (0.012, 0.92))
    pen.polygon(hull, (-0.46, 0.15), (0.52, 0.15), (0.34, 0), (-0.36, 0))
    pen.polygon((255, 255, 255), (-0.445, 0.125), (0.49, 0.125), (0.465, 0.105), (-0.43, 0.105))


def _tree(pen, rng):
    leaves = _colour(rng.choice([0.3, 0.34, 0.38, 0.09]), 0.75, rng.uniform(0.45, 0.62))
    pen.polygon((104, 68, 40), (-0.07, 0), (0.07, 0), (0.035, 0.55), (-0.035, 0.55))
    if rng.random() < 0.4:
        for tier in range(4):
            width, base = 0.38 - 0.07 * tier, 0.16 + 0.17 * tier
            pen.polygon(
                _shade(_colour(0.38, 0.8, 0.36), 1 + 0.13 * tier),
                (-width, base),
                (width, base),
                (0, base + 0.34),
            )
        return
    for number, (u, v) in enumerate(
        [(-0.2, 0.5), (0.2, 0.5), (0, 0.55), (0.17, 0.7), (-0.16, 0.7), (0, 0.8)]
    ):
        pen.disc(_shade(leaves, 0.85 + 0.09 * number), u, v, 0.2)
    for _ in range(rng.choice([0, 7])):
        pen.disc((226, 48, 44), rng.uniform(-0.26, 0.26), rng.uniform(0.45, 0.8), 0.025)


def _landscape(rng, width, height, with_sea):
    """The sea, if any, lies in front of the hills."""
    top, low = np.array(_SKIES[rng.integers(len(_SKIES))], float)
    fade = np.clip(np.linspace(0, 1.6, height), 0, 1)[:, None, None]
    image = Image.fromarray(np.broadcast_to(top + (low - top) * fade, (height, width, 3)).astype(np.uint8))
    draw, xs = ImageDraw.Draw(image, "RGBA"), np.linspace(0, width, 80)
    x, y = rng.uniform(0.08, 0.92) * width, rng.uniform(0.1, 0.3) * height
    for radius, alpha in ((0.15, 30), (0.11, 50), (0.07, 255)):
        draw.circle((x, y), radius * height, (255, 244, 190, alpha))
    for _ in range(rng.integers(1, 4)):
        x, y, size = (
            rng.uniform(0, width),
            rng.uniform(0.08, 0.36) * height,
            rng.uniform(0.035, 0.06) * height,
        )
        for dx, dy, share in ((-1.3, 0.25, 0.75), (0, 0, 1.1), (1.2, 0.2, 0.85), (2.1, 0.42, 0.55)):
            draw.circle((x + dx * size, y + dy * size), share * size, (255, 255, 255, 255))
    grass = _colour(rng.uniform(0.2, 0.3), 0.55, 0.76)
    hills = [
        (0.5, 0.07, tuple((low * 0.35 + (70, 84, 118)).astype(int))),
        (0.6, 0.035, _shade(grass, 0.82)),
        (0.68, 0.02, grass),
    ]
    for level, swing, colour in hills:
        waves = sum(np.sin(xs / width * rng.uniform(3, 12) + rng.uniform(0, 6)) for _ in range(2)) / 2
        draw.polygon(
            [*zip(xs, (level + swing * waves) * height, strict=True), (width, height), (0, height)], colour
        )
    if with_sea:
        draw.rectangle((0, with_sea * height, width, height), (38, 116, 182))
        for _ in range(26):
            x, y = rng.uniform(0, width), rng.uniform(with_sea + 0.02, 1) * height
            draw.line((x, y, x + rng.uniform(0.03, 0.09) * width, y), (255, 255, 255, 80), _OVERSAMPLING)
    return image


def _paint(rng, size, with_sea, things):
    """`things` are (class, x, y of its foot, height), as shares of the picture."""
    width, height = (side * _OVERSAMPLING for side in size)
    image, mask, boxes = _landscape(rng, width, height, with_sea), np.zeros(size[::-1], np.uint8), []
    things = sorted(things, key=lambda thing: thing[2])
    for label, x, y, tallness in things:
        layer = Image.new("RGBA", image.size)
        pen = _Pen(layer, x * width, y * height, tallness * min(width, height), rng.random() < 0.5)
        (_balloon, _house, _sailboat, _tree)[label](pen, rng)
        image.paste(layer, mask=layer)
        cover = layer.getchannel("A").resize(size, Image.Resampling.BOX).point(lambda a: 255 * (a > 100))
        mask[np.asarray(cover) > 0] = label + 1
        boxes.append(cover.getbbox())
    image = image.filter(ImageFilter.GaussianBlur(0.6)).resize(size, Image.Resampling.LANCZOS)
    return Scene(image, mask, boxes, [thing[0] for thing in things])


def portrait(rng, label):
    """One large object."""
    size = [(320, 240), (300, 240), (240, 300), (340, 230)][rng.integers(4)]
    foot = rng.uniform(0.72, 0.82) if CLASSES[label] == "balloon" else rng.uniform(0.8, 0.9)
    sea = 0.64 if CLASSES[label] == "sailboat" else 0
    return _paint(rng, size, sea, [(label, rng.uniform(0.42, 0.58), foot, rng.uniform(0.6, 0.72))])


def panorama(rng):
    """Several small objects, side by side."""
    feet = {"balloon": (0.4, 0.55), "house": (0.73, 0.78), "sailboat": (0.9, 0.97), "tree": (0.73, 0.78)}
    labels = rng.permutation([*range(4), rng.integers(4)])[: rng.integers(2, 5)].tolist()
    things = [
        (
            label,
            (slot + rng.uniform(0.42, 0.58)) / len(labels) * 0.9 + 0.05,
            rng.uniform(*feet[CLASSES[label]]),
            rng.uniform(0.26, 0.36),
        )
        for slot, label in enumerate(labels)
    ]
    return _paint(rng, (360, 260), 0.82 if CLASSES.index("sailboat") in labels else 0, things)
