"""The pixels of each class in masks. Those that are ignored count apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from feedline.data import Array
from feedline.inspection.statistics.cards import Card, balance
from feedline.inspection.statistics.measures import VALUE, Measure
from feedline.inspection.statistics.summaries import Summary
from feedline.inspection.views import pictures


class MaskSummary(Summary, role="mask"):
    def start(self) -> None:
        self.ignored = 0

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        if (mask := pictures.class_map(value)) is None:
            return
        if value.dtype.kind == "f":
            self.values.add(value)
        counts = dict(zip(*(each.tolist() for each in np.unique(mask, return_counts=True)), strict=True))
        self.ignored += counts.pop(self.spec.ignore_value, 0)
        self.classes.add_counts(counts)

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure(VALUE, "np.unique({x})", ("pixels per class",), "numbers")
        if (ignored := self.spec.ignore_value) is not None:
            yield Measure("ignored share", f"np.mean({{x}} == {ignored})", ("ignored pixels",))

    def cards(self) -> Iterator[Card]:
        if self.classes.counts:
            yield balance(self.name, "pixels per class", self.classes, self.spec)
        labelled = sum(self.classes.counts.values()) + self.classes.others
        if self.spec.ignore_value is not None and (total := labelled + self.ignored):
            caption = f"{self.ignored / total:.1%} of the pixels hold {self.spec.ignore_value}"
            bars = ("labelled", float(labelled)), ("ignored", float(self.ignored))
            yield Card(self.name, "ignored pixels", caption, bars=bars, total=float(total))
