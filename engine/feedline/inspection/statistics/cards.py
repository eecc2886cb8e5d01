"""Statistics as cards to show: each a title, a histogram or bars, and a few lines of figures."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from feedline._wording import counted
from feedline.inspection.statistics.counters import Distribution
from feedline.inspection.statistics.summaries import ColumnStatistics, Statistics
from feedline.inspection.views.rendering import class_name

_SHOWN_BINS = 64
_MOST_BARS = 100
_FEW_VALUES = 12


@dataclass(frozen=True)
class Series:
    name: str
    counts: tuple[int, ...]
    edges: tuple[float, ...]
    mean: float
    std: float
    is_whole: bool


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


def cards(statistics: Statistics) -> list[Card]:
    result: list[Card] = []
    for name, column in statistics.columns.items():
        made = list(_cards(name, column))
        if warning := _warning(column):
            first = made.pop(0) if made else Card(name, "values")
            made.insert(0, replace(first, warning=warning))
        result += made
    return result


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def non_finite(nans: int, infinities: int) -> str:
    return ", ".join(
        f"{count:,} {name}" for count, name in ((nans, "NaN"), (infinities, "infinite")) if count
    )


def _warning(column: ColumnStatistics) -> str:
    unreadable = f"{column.unreadable:,} unreadable" if column.unreadable else ""
    return ", ".join(filter(None, (non_finite(column.nans, column.infinities), unreadable)))


def _cards(name: str, column: ColumnStatistics) -> Iterator[Card]:
    kind, lengths, tally = column.kind, column.lengths, column.classes
    few = bool(tally.counts) and not tally.others and len(tally.counts) <= _FEW_VALUES
    if kind == "image" and column.channels:
        yield from _image_cards(name, column)
    elif kind == "mask" and tally.counts:
        yield _balance(name, "pixels per class", column)
    elif kind == "classes":
        yield _balance(name, "class balance", column)
    elif kind == "boxes":
        yield _histogram(name, "boxes per image", lengths)
    elif kind == "tokens":
        yield _histogram(name, "length in tokens", lengths)
        yield _balance(name, "commonest tokens", column, "token")
    elif kind == "text":
        if not tally.others and 2 * len(tally.counts) <= lengths.count:
            yield _balance(name, "values", column, "value")
        else:
            yield _histogram(name, "length in characters", lengths)
    elif kind == "numbers":
        if few:
            yield replace(_balance(name, "values", column), caption=_figures(column.values))
        else:
            yield _histogram(name, "values", column.values)
        if lengths.low < lengths.high:
            yield _histogram(name, "length", lengths)
    # The labels of boxes are padded just as the boxes are.
    if column.cells and kind != "classes":
        bars = ("data", float(column.cells - column.padding)), ("padding", float(column.padding))
        caption = f"{column.padding / column.cells:.1%} of the values are padding"
        yield Card(name, "padding waste", caption, bars=bars, total=column.cells)


def _image_cards(name: str, column: ColumnStatistics) -> Iterator[Card]:
    channels, widths, heights = column.channels, column.widths, column.heights
    order = "RGB" if column.is_encoded else column.spec.channels or ""
    names = order if len(set(order)) == len(order) == len(channels) else map(str, range(len(channels)))
    series = _series(dict(zip(names, channels, strict=True)))
    low, high = min(each.low for each in channels), max(each.high for each in channels)
    same_size = widths.low == widths.high and heights.low == heights.high
    parts = [f"{number(low)} to {number(high)}"] * (low <= high)
    parts += [f"all {widths.low:.0f} × {heights.low:.0f}"] * same_size
    topic = "channels, once decoded" if column.is_encoded else "channels"
    yield Card(name, topic, " · ".join(parts), series, has_legend=True)
    if not same_size:
        caption = f"{widths.low:.0f}–{widths.high:.0f} wide · {heights.low:.0f}–{heights.high:.0f} high"
        yield Card(name, "size", caption, _series({"W": widths, "H": heights}), has_legend=True)


def _series(named: Mapping[str, Distribution]) -> tuple[Series, ...]:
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


def _figures(values: Distribution) -> str:
    if not values.count:
        return "no finite values"
    if values.low == values.high:
        return f"always {number(values.low)}"
    span = f"{number(values.low)} to {number(values.high)}"
    return f"mean {number(values.mean)} · std {number(values.std)} · {span}"


def _histogram(name: str, topic: str, values: Distribution) -> Card:
    return Card(name, topic, _figures(values), _series({"": values}))


def _balance(name: str, topic: str, column: ColumnStatistics, noun: str = "class") -> Card:
    counts, others = column.classes.counts, column.classes.others
    if column.kind == "classes" and not any(isinstance(key, str) for key in counts):
        counts = dict.fromkeys(range(len(column.spec.class_names or ())), 0.0) | counts
    largest = heapq.nlargest(_MOST_BARS, counts.items(), key=lambda item: item[1])
    seen = [count for count in counts.values() if count]
    parts = ["over " * bool(others) + counted(len(counts), noun)]
    if len(seen) < len(counts):
        parts.append(f"{len(counts) - len(seen):,} not seen")
    elif noun == "class" and len(seen) > 1:
        parts.append(f"largest to smallest {max(seen) / min(seen):,.1f} : 1")
    bars = tuple((class_name(key, column.spec), count) for key, count in largest)
    return Card(name, topic, " · ".join(parts), (), bars, sum(seen) + others, len(counts) - len(bars))
