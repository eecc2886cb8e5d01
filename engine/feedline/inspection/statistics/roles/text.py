"""The values of a text column that has few, or else its lengths."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, balance, histogram
from feedline.inspection.statistics.measures import Measure, of_values
from feedline.inspection.statistics.summaries import Siblings, Values


class TextSummary(Values, role="text"):
    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        super().add_blocks(blocks, siblings)
        texts = (text for block in blocks if block.dtype.kind in "OUT" for text in block.flat)
        self.lengths.add(np.array([len(str(text)) for text in texts], np.int64))

    def measures(self, first: Array) -> Iterator[Measure]:
        return of_values(first, ("values",), ("length in characters",))

    def cards(self) -> Iterator[Card]:
        if not self.classes.others and 2 * len(self.classes.counts) <= self.lengths.count:
            yield balance(self.name, "values", self.classes, self.spec, "value")
        else:
            yield histogram(self.name, "length in characters", self.lengths)
