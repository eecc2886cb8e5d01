"""The balance of classes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.inspection.statistics.cards import Card, balance
from feedline.inspection.statistics.measures import VALUE, Measure, of_values
from feedline.inspection.statistics.summaries import Siblings, Values


class LabelSummary(Values, role="label"):
    most_classes = 2**15

    def start(self) -> None:
        self.is_measure: bool | None = None

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        first = blocks[0][0, ...]
        if self.is_measure is None:
            is_number = first.dtype.kind == "f" and not self.spec.class_names
            self.is_measure = is_number and not _is_one_hot(first, self.spec)
        super().add_blocks(blocks, siblings)

    def count(self, blocks: list[Array], values: Array) -> None:
        if self.is_measure:
            return
        if not _is_one_hot(blocks[0][0, ...], self.spec):
            self.classes.add(values[np.isfinite(values)])
            return
        for block in blocks:
            shares = np.nan_to_num(block.reshape(len(block), -1).astype(np.float64)).sum(axis=0)
            self.classes.add_counts(dict(enumerate(shares.tolist())))

    def measures(self, first: Array) -> Iterator[Measure]:
        if _is_one_hot(first, self.spec):
            yield Measure(VALUE, "np.argmax({x})", ("class balance",))
        else:
            yield from of_values(first, ("class balance", "values"), ("length", "padding waste"))

    def cards(self) -> Iterator[Card]:
        if self.is_measure:
            yield from super().cards()
        elif self.is_measure is not None:
            yield balance(self.name, "class balance", self.classes, self.spec, every_class=True)

    def padding_cards(self) -> Iterator[Card]:
        """The labels of boxes are padded just as the boxes are."""
        return super().padding_cards() if self.is_measure else iter(())


def _is_one_hot(value: Array, spec: TensorSpec) -> bool:
    """Also smoothed or mixed. A list with a class for each box varies in length."""
    if value.ndim != 1 or value.size < 2 or (spec.shape and spec.shape[-1] == -1):
        return False
    if spec.class_names:
        return value.size == len(spec.class_names)
    return bool((value >= 0).all() and abs(float(value.sum()) - 1) < 1e-3)
