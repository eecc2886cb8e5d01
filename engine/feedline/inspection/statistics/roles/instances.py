"""How many instance masks images have, and how large they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, histogram
from feedline.inspection.statistics.counters import Distribution
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Summary


class InstancesSummary(Summary, role="instances"):
    def start(self) -> None:
        self.sizes = Distribution()
        self.empty = 0

    def padded_axes(self, value: Array) -> list[int]:
        return [0][: value.ndim]

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        if value.ndim == 3 and value.dtype.kind in "buif":
            areas = [int(np.count_nonzero(plane)) for plane in value]
            self.lengths.add(np.array([len(areas)]))
            self.sizes.add(np.sqrt(areas))
            self.empty += areas.count(0)

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure("count", "len({x})", ("instances per image", "padding waste"))
        sizes = "np.sqrt(np.count_nonzero({x}, axis=(1, 2)))"
        yield Measure("size", sizes, ("root of the area in pixels",), "numbers")

    def cards(self) -> Iterator[Card]:
        yield histogram(self.name, "instances per image", self.lengths)
        if self.sizes.count:
            card = histogram(self.name, "root of the area in pixels", self.sizes)
            yield replace(card, caption=f"{self.empty:,} empty · " * bool(self.empty) + card.caption)
