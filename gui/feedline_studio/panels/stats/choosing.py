"""The filter that a click on a bar, or a drag over a histogram, stands for."""

from __future__ import annotations

from collections.abc import Sequence

from feedline.inspection.finding.query import Condition, Field
from feedline.inspection.statistics.cards import Card, number
from feedline_studio.panels.samples.finder import field_caption


def field_of(card: Card) -> Field:
    return Field(card.column, card.measure)


def condition_on(card: Card, conditions: Sequence[Condition]) -> Condition | None:
    return next((each for each in conditions if each.field == field_of(card)), None)


def of_bar(card: Card, bar: int, besides: Condition | None) -> Condition:
    """That bar's rows, and those of the bars chosen before."""
    names = {key: name for key, (name, _) in zip(card.keys, card.bars, strict=False)}
    keys = tuple(dict.fromkeys([*(besides.values if besides else ()), card.keys[bar]]))
    listed = ", ".join(names.get(key, str(key)) for key in keys)
    return Condition(field_of(card), f"{field_caption(field_of(card))}: {listed}", keys)


def of_range(card: Card, low: float, high: float) -> Condition:
    last = high - all(each.is_whole for each in card.series)
    words = number(low) if number(low) == number(last) else f"{number(low)} to {number(last)}"
    return Condition(field_of(card), f"{field_caption(field_of(card))}: {words}", (), low, high)
