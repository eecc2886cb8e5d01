"""What a picture of a sound has beside its pixels: axes in seconds and hertz, and the sound itself."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from feedline.data import Array


@dataclass(frozen=True)
class Axis:
    unit: str
    values: tuple[float, ...]
    """At equal steps from one end to the other, rising. Two make it linear."""

    def at(self, share: float) -> float:
        return float(np.interp(share, np.linspace(0, 1, len(self.values)), self.values))

    def label(self, value: float, digits: int = 6) -> str:
        if self.unit == "Hz" and value >= 1000:
            return f"{value / 1000:.{digits}g} kHz"
        return f"{value + 0.0:.{digits}g} {self.unit}".strip()

    def ticks(self, room: float) -> list[tuple[float, str]]:
        """Round values, each with its place from 0 to 1. They are at least `room` apart."""
        low, high = self.values[0], self.values[-1]
        if not 0 < high - low < math.inf or room <= 0:
            return []
        power = 10.0 ** math.floor(math.log10((high - low) * room))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= (high - low) * room * 0.999)
        values = np.arange(math.ceil(low / step), math.floor(high / step + 1e-6) + 1) * step
        if len(self.values) > 2:  # a mel scale gives the low frequencies more room
            values = np.array([0, *(1000 * 2.0 ** np.arange(-3, 12))])
            values = values[(values >= low - 1e-6) & (values <= high + 1e-6)][::-1]
        kept: list[tuple[float, str]] = []
        for value in values.tolist():
            place = float(np.interp(value, self.values, np.linspace(0, 1, len(self.values))))
            if not kept or abs(place - kept[-1][0]) >= room * 0.999:
                kept.append((place, self.label(value)))
        return sorted(kept)


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    """From the bottom up."""
    lanes: int = 1
    """Channels, one above the other, each with the whole of `y`."""
    unit: str = ""
    """Of the picture's `values`."""
    samples: Array | None = None
    """To listen to, as (channels, time). A thumbnail has none."""
    sample_rate: int = 0
