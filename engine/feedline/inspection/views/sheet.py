"""Samples drawn without a window, as one picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from feedline.errors import DataError
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.views.overlay import Colour, Point, draw_legend, draw_shapes, ink_on
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.rendering import Sample, file_name, legend_of
from feedline.passes.pipeline import Pipeline

_GAP = 8
_LINE = 17
_TEXT_WIDTH = 1000
_MAX_FIELDS = 8
_PAPER, _WELL, _INK, _MUTED, _ERROR = "#ffffff", "#eef0f3", "#1c2128", "#667080", "#c62828"


def contact_sheet(
    pipeline: Pipeline, count: int = 16, *, epoch: int = 0, spread: bool = False, side: int = 192
) -> Image.Image:
    """The first `count` samples of an epoch, or with `spread` from all over the source.

    Pictures are `side` pixels large and form a grid; other rows are listed. Bad rows show their reason.
    """
    probe = Probe(pipeline, epoch, spread=spread)
    samples = [(probe.render(each).thumbnail(side), each.place) for each in probe.first_members(count)]
    if not samples:
        raise DataError("it gives no rows. Check the source and any filter, take or skip.")
    if any(sample.pictures for sample, _ in samples):
        widest = min(max(len(sample.pictures) for sample, _ in samples), 3)
        tiles = [_tile(sample, place, side, widest) for sample, place in samples]
        return _with_legend(_arranged(tiles, math.ceil(math.sqrt(len(tiles)))), [each for each, _ in samples])
    return _arranged([_listing(sample, place) for sample, place in samples], 1)


def drawn(picture: Picture, side: int) -> Image.Image:
    """Scaled to `side`, with its mask and shapes."""
    picture = picture if picture.plot is None else picture.thumbnail(side)
    scale = side / max(picture.size)
    size = max(round(picture.size[0] * scale), 1), max(round(picture.size[1] * scale), 1)
    image = Image.fromarray(picture.thumbnail(side).tinted()).resize(size, Image.Resampling.NEAREST)
    draw_shapes(_Pen(image), picture.shapes, scale, size)
    return image


class _Pen:
    def __init__(self, image: Image.Image) -> None:
        self._draw = ImageDraw.Draw(image)

    def line(self, points: Sequence[Point], colour: Colour) -> None:
        self._draw.line(points, colour, width=2)

    def dot(self, centre: Point, radius: float, colour: Colour, filled: bool) -> None:
        x, y = centre
        self._draw.ellipse(
            (x - radius, y - radius, x + radius, y + radius), colour if filled else None, colour
        )

    def tag(self, corner: Point, text: str, colour: Colour) -> None:
        (x, y), (width, height) = corner, self.tag_size(text)
        self._draw.rectangle((x, y, x + width, y + height), colour)
        self._draw.text((x + 2, y), text, ink_on(colour), _font(10))

    def tag_size(self, text: str) -> Point:
        return self._draw.textlength(text, _font(10)) + 4, 12


def _with_legend(sheet: Image.Image, samples: Sequence[Sample]) -> Image.Image:
    if not (keys := legend_of(samples)):
        return sheet
    strip = Image.new("RGB", (sheet.width - 2 * _GAP, _LINE), _PAPER)
    draw_legend(_Pen(strip), keys, strip.width)
    whole = Image.new("RGB", (sheet.width, sheet.height + _LINE), _PAPER)
    whole.paste(sheet)
    whole.paste(strip, (_GAP, sheet.height))
    return whole


def _tile(sample: Sample, place: str, side: int, across: int) -> Image.Image:
    tile = Image.new("RGB", (across * (side + 2) - 2, side + 2 * _LINE + 2), _PAPER)
    tile.paste(_WELL, (0, 0, tile.width, side))
    for number, picture in enumerate(sample.pictures[:across]):
        image = drawn(picture, side)
        tile.paste(image, (number * (side + 2) + (side - image.width) // 2, (side - image.height) // 2))
    notes = file_name(place)
    if sample.failure is not None:
        _write(tile, 4, sample.failure.reason, _ERROR, lines=max(side // _LINE - 1, 1))
        _write(tile, side + 2, "bad row", _ERROR)
    elif sample.pictures:
        _write(tile, side + 2, sample.caption or notes, _INK)
        first = sample.pictures[0]
        notes = " ".join([*["{}×{}".format(*first.size)] * (first.plot is None), *first.notes])
    _write(tile, side + 2 + _LINE, notes, _MUTED)
    return tile


def _listing(sample: Sample, place: str) -> Image.Image:
    texts = [
        f"{field.column}: {field.text}" + f"  + {field.padding} pad" * bool(field.padding)
        for field in sample.fields
    ]
    lines = [
        (text, _INK) for text in (texts[:_MAX_FIELDS] if sample.look == "text" else ["    ".join(texts)])
    ]
    if sample.failure is not None:
        lines = [(sample.failure.reason, _ERROR)]
    lines = [(file_name(place), _MUTED)] * bool(place) + lines
    listing = Image.new("RGB", (_TEXT_WIDTH, len(lines) * _LINE), _PAPER)
    for number, (text, colour) in enumerate(lines):
        _write(listing, number * _LINE, text, colour)
    return listing


def _write(image: Image.Image, top: int, text: str, colour: str, lines: int = 1) -> None:
    pen, rest = ImageDraw.Draw(image), " ".join(text[:600].split())
    for line in range(lines):
        length = min(len(rest), image.width // 3)
        while length > 1 and (width := pen.textlength(rest[:length], _font(12))) > image.width - 12:
            length = min(length - 1, int(length * image.width / width))
        if length < len(rest) and line < lines - 1 and " " in rest[:length]:
            length = rest.rindex(" ", 0, length) + 1
        cut = "…" * (length < len(rest) and line == lines - 1)
        pen.text((0, top + line * _LINE), rest[:length] + cut, colour, _font(12))
        rest = rest[length:]


def _arranged(tiles: Sequence[Image.Image], across: int) -> Image.Image:
    width, height = max(tile.width for tile in tiles) + _GAP, max(tile.height for tile in tiles) + _GAP
    sheet = Image.new("RGB", (across * width + _GAP, math.ceil(len(tiles) / across) * height + _GAP), _PAPER)
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (_GAP + number % across * width, _GAP + number // across * height))
    return sheet


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Matplotlib's, which covers far more scripts than Pillow's own. Importing it would take a second."""
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:  # the engine was installed without the editor
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
