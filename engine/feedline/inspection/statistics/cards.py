"""Statistics as cards to show: each a title, a histogram or bars, and a few lines of figures."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from feedline._wording import counted
from feedline.data import TensorSpec
from feedline.inspection.statistics.counters import Distribution, Tally
from feedline.inspection.views.rendering import class_name

if TYPE_CHECKING:
    from feedline.inspection.statistics.summaries import Statistics, Summary

_SHOWN_BINS = 64
_MOST_BARS = 100


@dataclass(frozen=True)
class Series:
    name: str
    counts: tuple[int, ...]
    edges: tuple[float, ...]
    mean: float
    std: float
    is_whole: bool
    is_pinned: bool = False
    """It is the other node's, in a comparison."""

    def __post_init__(self) -> None:
        # It may come from another process, and is next used while painting.
        if any(map(math.isnan, self.edges)) or any(count < 0 for count in self.counts):
            raise ValueError("a histogram has no such edge or count")


@dataclass(frozen=True)
class Card:
    column: str
    topic: str
    caption: str = ""
    series: tuple[Series, ...] = ()
    bars: tuple[tuple[str, float], ...] = ()
    """Names and counts, the largest first."""
    total: float = 0.0
    """Of all bars, listed or not."""
    unlisted: int = 0
    warning: str = ""
    has_legend: bool = False
    """Each series is listed with its mean and standard deviation."""
    measure: str = ""
    """Of a single row. A click on the plot filters by it."""
    keys: tuple[int | float | str, ...] = ()
    """The measure's value for each bar. Where there are none, a click sorts by the measure."""
    pinned_bars: tuple[float, ...] = ()
    """In a comparison, each bar's share of the pinned node's rows."""


def cards(statistics: Statistics) -> list[Card]:
    result: list[Card] = []
    for name, column in statistics.columns.items():
        made = [*column.cards(), *column.padding_cards()] if column.has_rows else []
        if warning := _warning(column):
            first = made.pop(0) if made else Card(name, "values")
            made.insert(0, replace(first, warning=warning))
        result += [replace(card, measure=column.filters.get(card.topic, "")) for card in made]
    for (name, _), (got, kept) in statistics.objects.items():
        if got:
            caption = f"{got - kept:,} of {counted(got, 'object')} lost, {1 - kept / got:.1%}"
            bars = ("kept", float(kept)), ("lost", float(got - kept))
            result.append(Card(name, "objects lost", caption, bars=bars, total=float(got)))
    return result


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def non_finite(nans: int, infinities: int) -> str:
    return ", ".join(
        f"{count:,} {name}" for count, name in ((nans, "NaN"), (infinities, "infinite")) if count
    )


def _warning(column: Summary) -> str:
    unreadable = f"{column.unreadable:,} unreadable" if column.unreadable else ""
    return ", ".join(filter(None, (non_finite(column.nans, column.infinities), unreadable)))


def series_of(named: Mapping[str, Distribution]) -> tuple[Series, ...]:
    """With bins of one width, so that their heights compare, and fewer bins for fewer values."""
    filled = [each for each in named.values() if each.count]
    most = min(_SHOWN_BINS, 16 + 2 * math.isqrt(max((each.count for each in filled), default=0)))
    width = max(
        (float(edges[1] - edges[0]) for _, edges in (each.histogram(most) for each in filled)), default=0
    )
    result = []
    for name, each in named.items():
        counts, edges = each.histogram(most, width)
        result.append(
            Series(name, tuple(counts.tolist()), tuple(edges.tolist()), each.mean, each.std, each.is_whole)
        )
    return tuple(result)


def figures(values: Distribution) -> str:
    if not values.count:
        return "no finite values"
    if values.low == values.high:
        return f"always {number(values.low)}"
    span = f"{number(values.low)} to {number(values.high)}"
    return f"mean {number(values.mean)} · std {number(values.std)} · {span}"


def histogram(name: str, topic: str, values: Distribution) -> Card:
    return Card(name, topic, figures(values), series_of({"": values}))


def share(name: str, topic: str, names: tuple[str, str], part: int, whole: int, what: str) -> Card:
    """Two bars: the rest, and `part`."""
    bars = (names[0], float(whole - part)), (names[1], float(part))
    return Card(name, topic, f"{part / max(whole, 1):.1%} of the {what}", bars=bars, total=max(whole, 1))


def balance(
    name: str, topic: str, tally: Tally, spec: TensorSpec, noun: str = "class", every_class: bool = False
) -> Card:
    """A bar for each value, by its class name. With `every_class`, also for those that were not seen."""
    counts, others = tally.counts, tally.others
    if every_class and not any(isinstance(key, str) for key in counts):
        counts = dict.fromkeys(range(len(spec.class_names or ())), 0.0) | counts
    largest = heapq.nlargest(_MOST_BARS, counts.items(), key=lambda item: item[1])
    seen = [count for count in counts.values() if count]
    parts = ["over " * bool(others) + counted(len(counts), noun)]
    if len(seen) < len(counts):
        parts.append(f"{len(counts) - len(seen):,} not seen")
    elif noun == "class" and len(seen) > 1:
        parts.append(f"largest to smallest {max(seen) / min(seen):,.1f} : 1")
    bars = tuple((class_name(key, spec), count) for key, count in largest)
    total, keys = sum(seen) + others, tuple(key for key, _ in largest)
    return Card(name, topic, " · ".join(parts), (), bars, total, len(counts) - len(bars), keys=keys)
