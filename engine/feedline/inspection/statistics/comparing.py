"""The cards of two nodes, one over the other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from feedline.inspection.statistics.cards import Card, Series


def overlaid(pinned: Sequence[Card], cards: Sequence[Card]) -> list[Card]:
    """A is the pinned node and B the other. Cards that only A has come last."""
    others, result = {(card.column, card.topic): card for card in pinned}, []
    for card in cards:
        other = others.pop((card.column, card.topic), None)
        if other is not None and other.series and card.series:
            result.append(_histograms(other, card))
        elif other is not None and other.bars and card.bars:
            result.append(_bars(other, card))
        else:
            result.append(replace(card, topic=f"{card.topic} (B only)"))
            result += [_alone(other)] if other else []
    return result + list(map(_alone, others.values()))


def _alone(card: Card) -> Card:
    return replace(card, topic=f"{card.topic} (A only)", measure="")


def _histograms(a: Card, b: Card) -> Card:
    width = max((each.edges[1] - each.edges[0] for each in (*a.series, *b.series) if each.counts), default=1)
    series = [
        replace(_widened(each, width), name=f"{side}: {each.name}".removesuffix(": "), is_pinned=card is a)
        for side, card in (("A", a), ("B", b))
        for each in card.series
    ]
    if len(a.series) == len(b.series):
        series = [each for pair in zip(series, series[len(a.series) :], strict=False) for each in pair]
    return replace(b, series=tuple(series), has_legend=True, caption="A is dashed")


def _widened(series: Series, width: float) -> Series:
    """Bins are a power of two wide and start at a multiple of that, so wider ones hold whole narrow ones."""
    if not series.counts or not math.isfinite(width) or not math.isfinite(series.edges[0]):
        return series
    numbers = [math.floor(edge / width) for edge in series.edges[:-1]]
    counts = [0] * (numbers[-1] - numbers[0] + 1)
    for number, count in zip(numbers, series.counts, strict=True):
        counts[number - numbers[0]] += count
    edges = tuple((numbers[0] + step) * width for step in range(len(counts) + 1))
    return replace(series, counts=tuple(counts), edges=edges)


def _bars(a: Card, b: Card) -> Card:
    """They go by name, since two folders may number their classes differently."""
    shares = {name: count / (a.total or 1) for name, count in a.bars}
    listed = dict(b.bars)
    # Past the listed bars a count is not known, which is not the same as none.
    missing = [] if b.unlisted else [(name, 0.0) for name in shares if name not in listed]
    bars = (*b.bars, *missing)
    pinned = tuple(shares.get(name, math.nan if a.unlisted else 0.0) for name, _ in bars)
    return replace(b, bars=bars, pinned_bars=pinned, caption="shares of A above, of B below")
