"""How many boxes images have, and how large they are."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from feedline.data import Array, Schema
from feedline.inspection.statistics.cards import Card, figures, histogram, series_of
from feedline.inspection.statistics.counters import Distribution
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Siblings, Values
from feedline.roles import role_of
from feedline.roles.boxes import is_fraction, to_corners
from feedline.transforms.vision.images import size_of


class BoxesSummary(Values, role="boxes"):
    def start(self) -> None:
        self.sizes = Distribution()
        """The side of a square as large as the box."""
        self.unit = _pixels_per_share(self.schema) if is_fraction(self.spec.box_format) else 1.0
        """What makes pixels of that. None for fractions of images that vary in size."""

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        super().add_blocks(blocks, siblings)
        boxes = [b.reshape(-1, 4) for b in blocks if b.shape[2:] == (4,) and b.dtype.kind in "uif"]
        if boxes:
            with np.errstate(all="ignore"):
                corners = to_corners(np.concatenate(boxes), self.spec.box_format, (1, 1))
                sides = np.sqrt((corners[:, 2:] - corners[:, :2]).clip(0).prod(axis=1))
                self.sizes.add(sides * (self.unit or 1))

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure("count", "len({x})", ("objects per image", "padding waste"))
        sides = "{x}[:, 2:].astype(float)" + " - {x}[:, :2]" * ("wh" not in (self.spec.box_format or ""))
        plots = "box size, as a share", "box size in pixels"
        factor = "" if self.unit in (None, 1) else f" * {self.unit}"
        yield Measure("size", f"np.sqrt(np.prod(np.maximum({sides}, 0), axis=1)){factor}", plots, "numbers")

    def cards(self) -> Iterator[Card]:
        before = self.before if isinstance(self.before, BoxesSummary) else None
        yield _compared(self.name, "objects per image", self.lengths, before.lengths if before else None)
        if self.sizes.count:
            in_shares = self.unit is None
            if before and (before.unit is None) != in_shares:
                before = None
            topic = "box size, as a share" if in_shares else "box size in pixels"
            yield _compared(self.name, topic, self.sizes, before.sizes if before else None)


def _pixels_per_share(schema: Schema) -> float | None:
    sizes = (size_of(spec) for spec in schema.values() if role_of(spec).is_decoded_image)
    height, width = next(sizes, (-1, -1))
    return math.sqrt(height * width) if min(height, width) > 0 else None


def _compared(name: str, topic: str, now: Distribution, before: Distribution | None) -> Card:
    if before is None or not before.count:
        return histogram(name, topic, now)
    return Card(name, topic, figures(now), series_of({"before": before, "after": now}), has_legend=True)
