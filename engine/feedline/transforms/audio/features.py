"""Transforms from spectrograms to spectrograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import ClassVar

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import check_samples
from feedline.ops import Dice, Draws, RandomTransform, param
from feedline.transforms.audio._base import AudioTransform, BorderType, padded, reshaped, size_of

_IID = "Draw each row's mask at random. Off, every row gets the very same one."
_START = "Where the mask starts, unless it is random."
_VALUE = "What the masked values become."


class ScaleType(Enum):
    POWER = "power"
    MAGNITUDE = "magnitude"


class _OnSpectrogram(AudioTransform):
    category = "Spectrograms"
    accepts = ("spectrogram",)
    axes: ClassVar[tuple[str, ...]] = ("frequency", "time")

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if len(self.axes) == 2 and any(spec.detail("unit") == "complex" for spec in specs):
            raise PlanError("it needs powers or magnitudes, not complex values. Add ComplexNorm before it.")
        return super().infer(specs)


class AmplitudeToDB(_OnSpectrogram):
    """Turn a spectrogram's powers or magnitudes into decibels."""

    stype: ScaleType = param("Which of the two it holds.", default=ScaleType.POWER)
    ref_value: float = param("The value that becomes 0 dB.", default=1.0, minimum=1e-38)
    amin: float = param("Smaller values are raised to this.", default=1e-10, minimum=1e-38)
    top_db: float = param("Values further than this below the loudest are raised.", default=80.0, minimum=0)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec.with_details(unit="dB")

    def compute(self, value: Array, draw: Draws) -> Array:
        factor = 10 if self.stype is ScaleType.POWER else 20
        result: Array = np.maximum(value, self.amin)
        np.log10(result, out=result)
        result *= factor
        if reference := factor * math.log10(max(self.amin, self.ref_value)):
            result -= reference
        loudest = result.max(axis=(-3, -2, -1)[-value.ndim :], keepdims=True, initial=-np.inf)
        return np.asarray(np.maximum(result, loudest - self.top_db, out=result))


class _Masking(_OnSpectrogram, RandomTransform):
    axis: ClassVar[int]
    iid_masks: bool = param(_IID, default=False)

    @property
    def _settings(self) -> tuple[int, int, float]:
        """The width, the start and the value."""
        raise NotImplementedError

    @property
    def is_random(self) -> bool:
        return self.iid_masks

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        sizes = np.array([np.shape(value)[self.axis] for value in columns[0]])
        width = dice.integers(0, np.minimum(self._settings[0], sizes) + 1)
        return {"start": dice.integers(0, sizes - width + 1), "width": width}

    def compute(self, value: Array, draw: Draws) -> Array:
        width, start, filling = self._settings
        if self.iid_masks:
            width, start = int(draw["width"]), int(draw["start"])
        elif start + width > (size := value.shape[self.axis]):
            raise DataError(f"the mask ends at {start + width}, past the axis of {size}. Make it smaller.")
        result = value.copy()
        result.swapaxes(self.axis, -1)[..., start : start + width] = filling
        return result


class FrequencyMasking(_Masking):
    """Blank out a band of frequencies, as in SpecAugment."""

    axis = -2
    freq_mask_param: int = param(
        "The band's width, or the most that it may be if random.", default=0, minimum=0
    )
    mask_start: int = param(_START, default=0, minimum=0)
    mask_value: float = param(_VALUE, default=0.0)

    @property
    def _settings(self) -> tuple[int, int, float]:
        return self.freq_mask_param, self.mask_start, self.mask_value


class TimeMasking(_Masking):
    """Blank out a stretch of time, as in SpecAugment."""

    axis = -1
    time_mask_param: int = param(
        "How many frames, or the most that it may be if random.", default=0, minimum=0
    )
    mask_start: int = param(_START, default=0, minimum=0)
    mask_value: float = param(_VALUE, default=0.0)

    @property
    def _settings(self) -> tuple[int, int, float]:
        return self.time_mask_param, self.mask_start, self.mask_value


class _OnComplex(_OnSpectrogram):
    axes: ClassVar[tuple[str, ...]] = ("frequency", "time", "2")

    def _fault(self, dtype: np.dtype | None, shape: tuple[int, ...] | None) -> str:
        if shape and shape[-1] not in (-1, 2):
            return "it needs complex values, on a last axis of 2. Give Spectrogram power=0."
        return super()._fault(dtype, shape)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if any(spec.detail("unit", "complex") != "complex" for spec in specs):
            raise PlanError("it needs complex values. Give Spectrogram power=0.")
        return super().infer(specs)


class ComplexNorm(_OnComplex):
    """Turn a complex spectrogram, as TimeStretch gives, into magnitudes or powers."""

    axes = ("2",)
    power: float = param("1 gives magnitudes and 2 powers.", default=1.0, minimum=0)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        unit = {1.0: "magnitude", 2.0: "power"}.get(self.power, "other")
        return reshaped(spec, 1).with_details(unit=unit)

    def compute(self, value: Array, draw: Draws) -> Array:
        return np.asarray(np.hypot(value[..., 0], value[..., 1]) ** self.power)


class TimeStretch(_OnComplex):
    """Make a complex spectrogram faster or slower without changing its pitch."""

    hop_length: int | None = param("The spectrogram's. Empty for n_freq - 1.", default=None, minimum=1)
    n_freq: int = param("How many frequencies the spectrogram has.", default=201, minimum=1)
    fixed_rate: float | None = param("Above 1 is faster. Empty changes nothing.", default=None, minimum=1e-3)

    def _frames(self, frames: int) -> int:
        return frames if frames < 0 else math.ceil(np.float32(frames) / np.float32(self.fixed_rate or 1))

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return reshaped(spec, 2, self._frames(size_of(spec, -2)), 2)

    def compute(self, value: Array, draw: Draws) -> Array:
        if self.fixed_rate in (None, 1):
            return value
        if (bins := value.shape[-3]) != self.n_freq:
            raise DataError(
                f"the spectrogram has {bins} frequencies, but n_freq is {self.n_freq}. Set n_freq."
            )
        check_samples(value.size / (self.fixed_rate or 1))
        times = np.arange(self._frames(value.shape[-2]), dtype=np.float32) * np.float32(self.fixed_rate)
        spectra = padded(value[..., 0] + 1j * value[..., 1].astype(np.float64), 0, 2)
        left, right = spectra[..., times.astype(int)], spectra[..., times.astype(int) + 1]
        # Unwrapping the turn from frame to frame would add only whole turns, so hop_length changes nothing.
        turns = np.angle(right) - np.angle(left)
        phases = np.cumsum(np.concatenate([np.angle(spectra[..., :1]), turns[..., :-1]], axis=-1), axis=-1)
        sizes = np.abs(left) + (np.abs(right) - np.abs(left)) * (times % 1)
        return np.stack([sizes * np.cos(phases), sizes * np.sin(phases)], axis=-1).astype(value.dtype)


class ComputeDeltas(_OnSpectrogram):
    """Give the slope over time of each of a spectrogram's values."""

    win_length: int = param("The frames that a slope is fitted to.", default=5, minimum=3, maximum=2**12)
    pad_mode: BorderType = param("How to pad at both ends.", default=BorderType.EDGE)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec.with_details(unit="other")

    def compute(self, value: Array, draw: Draws) -> Array:
        reach, frames = (self.win_length - 1) // 2, value.shape[-1]
        wider, result = padded(value, reach, reach, self.pad_mode), np.zeros_like(value)
        for step in range(1, reach + 1):
            result += step * (
                wider[..., reach + step :][..., :frames] - wider[..., reach - step :][..., :frames]
            )
        return np.asarray(result / (reach * (reach + 1) * (2 * reach + 1) / 3))


class SlidingWindowCmn(_OnSpectrogram):
    """Subtract the mean over a sliding window, as Kaldi does. It slides along the last axis but one.

    That is time for features of the shape (..., time, frequency), which is what MindSpore expects. For the
    (..., frequency, time) that the other transforms give, set `time_last`.
    """

    cmn_window: int = param("Frames in the window.", default=600, minimum=0)
    min_cmn_window: int = param(
        "The fewest frames in it at the start, unless centred.", default=100, minimum=0
    )
    center: bool = param("Centre the window on each frame, rather than end it there.", default=False)
    norm_vars: bool = param("Also divide by the standard deviation.", default=False)
    time_last: bool = param("Slide along the last axis.", default=False, kw_only=True)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec.with_details(unit="other")

    def _windows(self, frames: int) -> tuple[Array, Array]:
        at, width = np.arange(frames), min(self.cmn_window, 2**31)
        if self.center:
            starts = np.maximum(at - width // 2, 0)
            stops = starts + width
        else:
            starts, stops = np.maximum(at - width, 0), np.maximum(at + 1, min(self.min_cmn_window, 2**31))
        return np.maximum(starts - np.maximum(stops - frames, 0), 0), np.minimum(stops, frames)

    def compute(self, value: Array, draw: Draws) -> Array:
        rows = (value if self.time_last else value.swapaxes(-1, -2)).astype(np.float64)
        starts, stops = self._windows(rows.shape[-1])

        def means(values: Array) -> Array:
            sums = padded(values.cumsum(axis=-1), 1, 0)
            return np.asarray((sums[..., stops] - sums[..., starts]) / np.maximum(stops - starts, 1))

        mean = means(rows)
        result = rows - mean
        if self.norm_vars:
            variance = means(rows**2) - mean**2
            result *= (stops - starts > 1) / np.sqrt(np.maximum(variance, 1e-10))
        return np.ascontiguousarray(result if self.time_last else result.swapaxes(-1, -2), value.dtype)
