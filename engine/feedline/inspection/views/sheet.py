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
from feedline.inspection.views.pictures import Picture, class_colour
from feedline.inspection.views.rendering import Sample, file_name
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
        return _arranged(tiles, math.ceil(math.sqrt(len(tiles))))
    return _arranged([_listing(sample, place) for sample, place in samples], 1)


def drawn(picture: Picture, side: int) -> Image.Image:
    """Scaled to `side`, with its mask and boxes."""
    scale = side / max(picture.size)
    size = max(round(picture.size[0] * scale), 1), max(round(picture.size[1] * scale), 1)
    image = Image.fromarray(picture.thumbnail(side).tinted()).resize(size, Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    for box in picture.boxes:
        left, right = sorted(min(max(x * scale, -9), side + 9) for x in (box.x, box.x + box.width))
        top, bottom = sorted(min(max(y * scale, -9), side + 9) for y in (box.y, box.y + box.height))
        pen.rectangle((left, top, right, bottom), outline=class_colour(box.number), width=2)
        if name := " ".join(box.name[:40].split()):
            corner = max(left, 0), max(top - 12, 0)
            width = pen.textlength(name, _font(10)) + 4
            pen.rectangle((*corner, corner[0] + width, corner[1] + 12), class_colour(box.number))
            pen.text((corner[0] + 2, corner[1]), name, "black", _font(10))
    return image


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
        notes = " ".join(["{}×{}".format(*sample.pictures[0].size), *sample.pictures[0].notes])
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
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which covers far more scripts than Pillow's own. Importing it would take a second."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
