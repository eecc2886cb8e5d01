"""The lengths of token sequences, and their commonest tokens."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, balance, histogram
from feedline.inspection.statistics.summaries import Values

_PAD_TOKENS = ("<pad>", "[PAD]")


class TokensSummary(Values, role="tokens"):
    most_classes = 2**15

    def start(self) -> None:
        if self.pad is None and self.spec.shape and self.spec.shape[-1] != -1:
            names = self.spec.class_names or ()
            self.pad = next((names.index(token) for token in _PAD_TOKENS if token in names), None)

    def count(self, blocks: list[Array], values: Array) -> None:
        self.classes.add(values[np.isfinite(values)])

    def cards(self) -> Iterator[Card]:
        yield histogram(self.name, "length in tokens", self.lengths)
        yield balance(self.name, "commonest tokens", self.classes, self.spec, "token")
