"""The durations, rates, silence and clipping of sounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import FeedlineError
from feedline.inspection.sounds import SILENT_DB, clipped, silent_share, waveform_of
from feedline.inspection.statistics.cards import Card, balance, histogram, share
from feedline.inspection.statistics.counters import Distribution
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Summary
from feedline.roles import role_of

_PEAK, _SILENCE = "peak level", f"% of each sound below {SILENT_DB} dB"
_HELPERS = "from feedline.inspection.sounds import clipped, silent_share"


class SoundSummary(Summary, role="audio"):
    def start(self) -> None:
        self.durations, self.silence = Distribution(), Distribution()
        self.silent = self.clipping = 0
        self.unit = "seconds"

    def padded_axes(self, value: Array) -> list[int]:
        return [value.ndim - 1] if value.ndim and not role_of(self.spec).is_file else []

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        try:
            found = waveform_of(value, self.spec)
        except FeedlineError:
            self.unreadable += 1
            return
        samples, rate = found or (np.zeros((1, 0), np.float32), self.spec.sample_rate)
        self.unit = self.unit if rate else "samples"
        self.durations.add(np.array([samples.shape[1] / (rate or 1)]))
        channels = {1: "mono", 2: "stereo"}.get(len(samples), f"{len(samples)} channels")
        self.classes.add_counts({f"{rate:,} Hz, {channels}" if rate else f"unknown, {channels}": 1})
        silence = silent_share(samples, rate) if samples.size else 1.0
        self.silence.add(np.array([100 * silence]))
        self.silent += silence == 1
        self.clipping += bool(clipped(samples).any())
        self.values.add(np.abs(samples).max(initial=0, keepdims=True))

    def measures(self, first: Array) -> Iterator[Measure]:
        rate = self.spec.sample_rate
        duration = f"duration in {'seconds' if rate else 'samples'}"
        yield Measure("duration", f"{{x}}.shape[-1] / {rate or 1}", (duration,))
        if first.dtype.kind == "f":
            yield Measure("peak", "np.abs({x}).max(initial=0)", (_PEAK,))
            yield Measure(
                "% silence",
                f"100 * silent_share(np.atleast_2d({{x}}), {rate})",
                (_SILENCE,),
                imports=_HELPERS,
            )
            yield Measure("clipping", "bool(clipped({x}).any())", ("clipping",), imports=_HELPERS)

    def cards(self) -> Iterator[Card]:
        if not (rows := self.durations.count):
            return
        yield histogram(self.name, f"duration in {self.unit}", self.durations)
        yield replace(balance(self.name, "sample rates", self.classes, TensorSpec(), "kind"), keys=())
        silence = histogram(self.name, _SILENCE, self.silence)
        yield replace(silence, caption=f"{self.silence.mean:.1f}% silence · {self.silent:,} wholly silent")
        clipping = share(self.name, "clipping", ("intact", "clipped"), self.clipping, rows, "sounds clip")
        yield replace(clipping, keys=(0, 1))
        yield histogram(self.name, _PEAK, self.values)


class FileSummary(SoundSummary, role="encoded_audio"):
    def measures(self, first: Array) -> Iterator[Measure]:
        opened = partial(
            Measure, opening="soundfile.read(io.BytesIO({x}))", imports=f"import io, soundfile\n{_HELPERS}"
        )
        yield opened("duration", "len({x}[0]) / {x}[1]", ("duration in seconds",))
        yield opened("peak", "np.abs({x}[0]).max(initial=0)", (_PEAK,))
        yield opened("sample rate", "{x}[1]", ("sample rates",))
        yield opened("% silence", "100 * silent_share(np.atleast_2d({x}[0].T), {x}[1])", (_SILENCE,))
        yield opened("clipping", "bool(clipped({x}[0].T).any())", ("clipping",))


class SpectrogramSummary(Summary, role="spectrogram"):
    @property
    def _time_axis(self) -> int:
        return -2 if self.spec.detail("unit") == "complex" else -1

    def padded_axes(self, value: Array) -> list[int]:
        return [value.ndim + self._time_axis] if value.ndim > 1 else []

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        if value.ndim > 1 and value.dtype.kind in "fiu":
            self.values.add(value)
            self.lengths.add(np.array([value.shape[self._time_axis] * (self._frame_seconds or 1)]))

    @property
    def _frame_seconds(self) -> float:
        return float(self.spec.detail("hop", 0) / self.spec.sample_rate) if self.spec.sample_rate else 0

    def measures(self, first: Array) -> Iterator[Measure]:
        yield Measure("mean", "{x}.mean(dtype=float)", ("values", "values in dB"))
        duration = f"{{x}}.shape[{self._time_axis}] * {self._frame_seconds or 1}"
        yield Measure("duration", duration, ("duration in seconds", "duration in frames"))

    def cards(self) -> Iterator[Card]:
        yield histogram(self.name, "values" + " in dB" * (self.spec.detail("unit") == "dB"), self.values)
        yield histogram(
            self.name, f"duration in {'seconds' if self._frame_seconds else 'frames'}", self.lengths
        )
