"""The lengths of token sequences, their commonest tokens, and the shares that are padding, cut and learnt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from feedline.data import Array
from feedline.formats.language.spelling import spelled
from feedline.inspection.statistics.cards import Card, balance, histogram, share
from feedline.inspection.statistics.measures import Measure, of_values
from feedline.inspection.statistics.summaries import PADDING_WASTE, Siblings, Summary, Values
from feedline.inspection.token_rows import (
    TokenRow,
    ends_as_padding,
    holds_labels,
    ids_in,
    own_padding,
    unpadded_length,
)
from feedline.roles.token_labels import NOT_LEARNT


class TokensSummary(Values, role="tokens"):
    most_classes = 2**18

    def start(self) -> None:
        if self.pad is None and self.spec.shape and self.spec.shape[-1] != -1:
            self.pad = own_padding(self.spec)
        self.at_limit = self.unlearnt_rows = self.learnt = self.positions = 0

    def take(self, blocks: list[Array], siblings: Siblings) -> None:
        if (self.spec.detail("spelling") is None and not self.spec.detail("padded")) or blocks[0].ndim != 2:
            super().take(blocks, siblings)
            return
        # A model's end token often serves as its padding too, so the other columns must tell them apart.
        self.has_rows, self._kept = True, list[Array]()
        Summary.add_blocks(self, blocks, siblings)
        self.add_blocks(self._kept, siblings)

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        length = TokenRow.of(self.name, row, self.schema, self.pad).length
        self._kept.append(value[None, :length])
        if self.pad is not None:
            self.cells += len(value)
            self.padding += len(value) - length

    def count(self, blocks: list[Array], values: Array) -> None:
        self.classes.add(values[np.isfinite(values) & (values != NOT_LEARNT)])
        if holds_labels(self.name, self.spec):
            self.learnt += int((values != NOT_LEARNT).sum())
            self.positions += len(values)
            self.unlearnt_rows += sum(
                not unpadded_length(row, NOT_LEARNT) for block in blocks for row in block
            )

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        super().add_blocks(blocks, siblings)
        self.at_limit += sum(
            len(block) for block in blocks if block.shape[1:] == (self.spec.detail("cut_at"),)
        )

    def measures(self, first: Array) -> Iterator[Measure]:
        if holds_labels(self.name, self.spec):
            yield Measure("learnt tokens", "({x} != -100).sum()", ("learnt",))
        lengths = "truncated", "length in tokens", PADDING_WASTE
        for each in of_values(first, ("commonest tokens", "commonest learnt tokens"), lengths):
            is_padded = each.plots == lengths and self.pad is not None and first.ndim == 1
            yield replace(each, code=self._unpadded_length()) if is_padded else each

    def _unpadded_length(self) -> str:
        """As the plots count it, so that a click on a bar finds its rows."""
        code = f"np.flatnonzero({{x}} != {np.asarray(self.pad).item()!r}).max(initial=-1) + 1"
        return f"min({code} + 1, len({{x}}))" if ends_as_padding(self.spec, self.pad) else code

    def cards(self) -> Iterator[Card]:
        if holds_labels(self.name, self.spec):
            names = ("not learnt", "learnt")
            card = share(self.name, "learnt", names, self.learnt, self.positions, "tokens are learnt")
            warning = f"{self.unlearnt_rows:,} rows learn nothing" if self.unlearnt_rows else ""
            yield replace(card, warning=warning)
            if self.spec.role == "token_labels":
                yield self._commonest("commonest learnt tokens")
                return
        yield histogram(self.name, "length in tokens", self.lengths)
        if (limit := self.spec.detail("cut_at")) is not None:
            names, what = ("shorter", f"cut to {limit}"), f"rows reach the limit of {limit}"
            yield share(self.name, "truncated", names, self.at_limit, self.lengths.count, what)
        yield self._commonest("commonest tokens")

    def padding_cards(self) -> Iterator[Card]:
        """Labels are padded just as their ids are."""
        return iter(()) if self.spec.role == "token_labels" else super().padding_cards()

    def _commonest(self, topic: str) -> Card:
        card = balance(self.name, topic, self.classes, self.spec, "token")
        if (spelling := self.spec.detail("spelling")) in (None, "words"):
            return card
        special = {(self.spec.class_names or ())[number] for number in ids_in(self.spec, "special")}

        def shown(name: str) -> str:
            text = name if name in special else spelled(name, spelling).decode(errors="backslashreplace")
            return text.replace(" ", "␣").replace("\n", "↵")

        return replace(card, bars=tuple((shown(name), count) for name, count in card.bars))
