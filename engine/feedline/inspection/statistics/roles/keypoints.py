"""How many keypoints are seen, hidden or missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, histogram
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Summary


class KeypointsSummary(Summary, role="keypoints"):
    def start(self) -> None:
        self.visibility: Counter[int] = Counter()

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        if value.ndim not in (2, 3) or value.dtype.kind not in "uif":
            return
        self.values.add(value)
        self.lengths.add(np.array([len(value) if value.ndim == 3 else 1]))
        if value.shape[-1] == 3:
            self.visibility.update((1 * (value[..., 2] > 0) + (value[..., 2] > 1)).ravel().tolist())

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure("count", "len({x})" if first.ndim == 3 else "1", ("poses per image", "padding waste"))
        if first.shape[-1:] == (3,):
            yield Measure("missing points", "np.sum({x}[..., 2] <= 0)", ("visibility",))

    def cards(self) -> Iterator[Card]:
        yield histogram(self.name, "poses per image", self.lengths)
        if total := self.visibility.total():
            names = {2: "visible", 1: "hidden"} if self.visibility[2] else {1: "visible"}
            bars = tuple((name, float(self.visibility[n])) for n, name in (names | {0: "missing"}).items())
            caption = f"{self.visibility[0] / total:.1%} are not labelled or outside the image"
            yield Card(self.name, "visibility", caption, bars=bars, total=float(total))
