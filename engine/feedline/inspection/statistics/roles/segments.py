"""How many documents share a packed row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, histogram
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Summary


class SegmentsSummary(Summary, role="segments"):
    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        if value.dtype.kind in "iu":
            self.values.add(value.max(initial=0, keepdims=True))

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure("documents", "{x}.max(initial=0)", ("documents in a row",))

    def cards(self) -> Iterator[Card]:
        yield histogram(self.name, "documents in a row", self.values)
