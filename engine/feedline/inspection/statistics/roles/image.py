"""The channels and sizes of images."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Array
from feedline.errors import FeedlineError
from feedline.inspection.statistics.cards import Card, histogram, number, series_of
from feedline.inspection.statistics.counters import Distribution
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import MOST_CHANNELS, Siblings, Summary
from feedline.inspection.views import pictures


class ImageSummary(Summary, role="image"):
    def start(self) -> None:
        self.heights, self.widths = Distribution(), Distribution()
        self.brightness = Distribution()
        self.is_encoded = False

    def padded_axes(self, value: Array) -> list[int]:
        if value.ndim != 3:
            return super().padded_axes(value)
        return [1, 2] if pictures.is_channels_first(value, self.spec) else [0, 1]

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        sizes, means = [], []
        for block in blocks:
            for images in self._decoded(block) if block.ndim == 2 else [block]:
                if not pictures.is_image(images[0, ...], self.spec.replace(role="image")):
                    self.unreadable += len(images)
                    continue
                if images.ndim == 3:
                    images = images[:, None]
                elif self.is_encoded or not pictures.is_channels_first(images[0], self.spec):
                    images = images.transpose(0, 3, 1, 2)
                count = min(images.shape[1], MOST_CHANNELS)
                self.channels += [Distribution() for _ in range(count - len(self.channels))]
                for channel in range(count):
                    self.channels[channel].add(images[:, channel])
                sizes += [images.shape[2:]] * len(images)
                with np.errstate(all="ignore"):
                    means += images.mean(axis=(1, 2, 3), dtype=float).tolist()
        self.brightness.add(np.array(means))
        self.heights.add(np.array([height for height, _ in sizes], np.int64))
        self.widths.add(np.array([width for _, width in sizes], np.int64))

    def _decoded(self, block: Array) -> Iterator[Array]:
        self.is_encoded = True
        for encoded in block:
            try:
                yield pictures.decoded_picture("", encoded).rgb[None]
            except FeedlineError:
                self.unreadable += 1

    def measures(self, first: Array) -> Iterator[Measure]:
        is_file = first.ndim == 1
        is_planar = not is_file and first.ndim == 3 and pictures.is_channels_first(first, self.spec)
        height, width = (f"{{x}}.shape[{axis + is_planar}]" for axis in (0, 1))
        opened = ("Decode()({x})", "from feedline.vision import Decode") if is_file else ("", "")
        plots = "brightness", "channels", "channels, once decoded"
        yield Measure("brightness", "{x}.mean(dtype=float)", plots, "number", *opened)
        yield Measure("contrast", "float({x}.std(dtype='float32'))", (), "number", *opened)
        yield Measure("width", width, ("padding waste",), "number", *opened)
        yield Measure("height", height, (), "number", *opened)
        yield Measure("width to height", f"{width} / {height}", (), "number", *opened)
        yield Measure("side", f"np.array([{width}, {height}])", ("size",), "numbers", *opened)

    def cards(self) -> Iterator[Card]:
        if not self.channels:
            return
        channels, widths, heights = self.channels, self.widths, self.heights
        order = "RGB" if self.is_encoded else self.spec.channels or ""
        names = order if len(set(order)) == len(order) == len(channels) else map(str, range(len(channels)))
        series = series_of(dict(zip(names, channels, strict=True)))
        low, high = min(each.low for each in channels), max(each.high for each in channels)
        same_size = widths.low == widths.high and heights.low == heights.high
        parts = [f"{number(low)} to {number(high)}"] * (low <= high)
        parts += [f"all {widths.low:.0f} × {heights.low:.0f}"] * same_size
        topic = "channels, once decoded" if self.is_encoded else "channels"
        yield Card(self.name, topic, " · ".join(parts), series, has_legend=True)
        if not same_size:
            caption = f"{widths.low:.0f}–{widths.high:.0f} wide · {heights.low:.0f}–{heights.high:.0f} high"
            yield Card(self.name, "size", caption, series_of({"W": widths, "H": heights}), has_legend=True)
        yield histogram(self.name, "brightness", self.brightness)
