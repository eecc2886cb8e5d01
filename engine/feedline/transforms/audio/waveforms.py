"""Transforms from samples to samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from feedline.data import Array, Column, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import MAX_SAMPLES, check_samples
from feedline.ops import Dice, Draws, RandomTransform, param
from feedline.transforms.audio._base import MAX_RATE, AudioTransform, padded, reshaped, size_of

_KAISER_BETA = 14.769656459379492
_MAX_TAPS = 2**24
_TAPS_AT_ONCE = 2**17
_MAX_DB = 700


class ResampleMethod(Enum):
    SINC_INTERPOLATION = "sinc_interpolation"
    KAISER_WINDOW = "kaiser_window"


class GainType(Enum):
    AMPLITUDE = "amplitude"
    POWER = "power"
    DB = "db"


class FadeShape(Enum):
    QUARTER_SINE = "quarter_sine"
    HALF_SINE = "half_sine"
    LINEAR = "linear"
    LOGARITHMIC = "logarithmic"
    EXPONENTIAL = "exponential"


class Resample(AudioTransform):
    """Change the sample rate with a windowed sinc filter. Decode's own resampling is sharper and faster."""

    rate_parameter = "orig_freq"
    orig_freq: float = param("The rate that it has, in Hz.", default=16000, minimum=1, maximum=MAX_RATE)
    new_freq: float = param("The rate that it gets.", default=16000, minimum=1, maximum=MAX_RATE)
    resample_method: ResampleMethod = param("The filter's window.", default=ResampleMethod.SINC_INTERPOLATION)
    lowpass_filter_width: int = param("Zero crossings on each side. More is sharper.", default=6, minimum=1)
    rolloff: float = param(
        "Where the filter ends, as a share of the highest frequency.", default=0.99, minimum=1e-3, maximum=1
    )
    beta: float | None = param("The shape of the Kaiser window.", default=None, minimum=0, maximum=700)

    @property
    def _ratio(self) -> tuple[int, int]:
        """So many samples become so many."""
        common = math.gcd(int(self.orig_freq), int(self.new_freq))
        return int(self.orig_freq) // common, int(self.new_freq) // common

    @property
    def _reach(self) -> int:
        return math.ceil(self.lowpass_filter_width * self._ratio[0] / (min(self._ratio) * self.rolloff))

    def validate(self) -> None:
        if self._ratio[1] * 2 * self._reach > _MAX_TAPS:
            raise PlanError(f"its filters would have over {_MAX_TAPS:,} values. Lower lowpass_filter_width.")

    @cached_property
    def _filters(self) -> Array:
        """One for each place between two old samples at which a new one can lie."""
        (old, new), width = self._ratio, self.lowpass_filter_width
        cutoff = min(old, new) * self.rolloff / old
        distances = np.arange(-self._reach, self._reach + 2) - (np.arange(new) * old % new / new)[:, None]
        crossings = np.clip(distances * cutoff, -width, width)
        if self.resample_method is ResampleMethod.KAISER_WINDOW:
            beta = _KAISER_BETA if self.beta is None else self.beta
            window = np.i0(beta * np.sqrt(1 - (crossings / width) ** 2)) / np.i0(beta)
        else:
            window = np.cos(crossings * np.pi / width / 2) ** 2
        return np.asarray(np.sinc(crossings) * window * cutoff)

    def _length(self, length: int) -> int:
        return length if length < 0 else -(-length * self._ratio[1] // self._ratio[0])

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return reshaped(spec, 1, self._length(size_of(spec, -1))).replace(
            role="audio", sample_rate=int(self.new_freq)
        )

    def compute(self, value: Array, draw: Draws) -> Array:
        old, new = self._ratio
        if old == new or not value.size:
            return value
        check_samples(value.size * new / old)
        filters = self._filters.astype(value.dtype)
        windows = sliding_window_view(padded(value, self._reach, self._reach + 1), filters.shape[1], axis=-1)
        result = np.empty((*value.shape[:-1], self._length(value.shape[-1])), value.dtype)
        step = max(_TAPS_AT_ONCE // filters.shape[1], 1)
        for start in range(0, result.shape[-1], step):
            places = np.arange(start, min(start + step, result.shape[-1]))
            near = windows[..., places * old // new, :]
            result[..., start : start + step] = np.einsum("...tk,tk->...t", near, filters[places % new])
        return result


class Gain(AudioTransform):
    """Make it louder or quieter. Nothing is clipped."""

    gain_db: float = param("By so many decibels.", default=1.0, minimum=-_MAX_DB, maximum=_MAX_DB)

    def compute(self, value: Array, draw: Draws) -> Array:
        return np.asarray(value * 10 ** (self.gain_db / 20))


class Vol(AudioTransform):
    """Make it louder or quieter, and clip it to between -1 and 1."""

    gain: float = param("By how much.", initial=0.5)
    gain_type: GainType = param(
        "Whether that is a ratio of amplitudes or powers, or dB.", default=GainType.AMPLITUDE
    )

    def validate(self) -> None:
        if self.gain_type is GainType.DB and not abs(self.gain) <= _MAX_DB:
            raise PlanError(f"gain must be from {-_MAX_DB} to {_MAX_DB} dB, not {self.gain}.")
        if self.gain_type is not GainType.DB and not self.gain >= 0:
            raise PlanError(f"a ratio cannot be {self.gain}. For decibels set gain_type='db'.")

    def compute(self, value: Array, draw: Draws) -> Array:
        if self.gain_type is GainType.DB:
            factor = 10 ** (self.gain / 20)
        else:
            factor = math.sqrt(self.gain) if self.gain_type is GainType.POWER else self.gain
        return np.asarray(np.clip(value * factor, -1, 1))


class Fade(AudioTransform):
    """Fade it in at the start and out at the end."""

    fade_in_len: int = param("Samples to fade in over.", default=0, minimum=0)
    fade_out_len: int = param("Samples to fade out over.", default=0, minimum=0)
    fade_shape: FadeShape = param("The curve.", default=FadeShape.LINEAR)

    def _curve(self, length: int, rising: bool) -> Array:
        x = np.linspace(0, 1, length)
        match self.fade_shape:
            case FadeShape.LINEAR:
                curve = x if rising else 1 - x
            case FadeShape.EXPONENTIAL:
                curve = 2 ** (x - 1) * x if rising else 2**-x * (1 - x)
            case FadeShape.LOGARITHMIC:
                curve = np.log10(0.1 + x if rising else 1.1 - x) + 1  # up to 1.04, as in MindSpore
            case FadeShape.QUARTER_SINE:
                curve = np.sin(x * np.pi / 2) if rising else np.cos(x * np.pi / 2)
            case FadeShape.HALF_SINE:
                curve = 0.5 + np.cos(x * np.pi) * (-0.5 if rising else 0.5)
        return np.asarray(curve)

    def compute(self, value: Array, draw: Draws) -> Array:
        length, result = value.shape[-1], value.copy()
        if (longer := max(self.fade_in_len, self.fade_out_len)) > length:
            raise DataError(
                f"the sound has {length} samples, fewer than a fade of {longer}. Shorten the fade."
            )
        result[..., : self.fade_in_len] *= self._curve(self.fade_in_len, True)
        result[..., length - self.fade_out_len :] *= self._curve(self.fade_out_len, False)
        return result


class MuLawEncoding(AudioTransform):
    """Turn samples between -1 and 1 into whole numbers, in finer steps where they are quiet."""

    quantization_channels: int = param("How many levels.", default=256, minimum=2, maximum=2**24)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec.replace(dtype=np.dtype(np.int32)).with_details(mu_law=self.quantization_channels)

    def compute(self, value: Array, draw: Draws) -> Array:
        mu = value.dtype.type(self.quantization_channels - 1)
        squeezed = np.sign(value) * np.log1p(mu * np.abs(value)) / np.log1p(mu)
        return np.asarray((squeezed + 1) / 2 * mu + 0.5).astype(np.int32)


class MuLawDecoding(AudioTransform):
    """Turn what MuLawEncoding gave back into samples."""

    quantization_channels: int = param("How many levels.", default=256, minimum=2, maximum=2**24)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if (levels := spec.detail("mu_law")) not in (None, self.quantization_channels):
            raise PlanError(
                f"the sound was encoded with {levels} levels. Set quantization_channels={levels}."
            )
        return spec.replace(role="audio", details=())

    def compute(self, value: Array, draw: Draws) -> Array:
        mu = value.dtype.type(self.quantization_channels - 1)
        squeezed = value / mu * 2 - 1
        return np.asarray(np.sign(squeezed) * np.expm1(np.abs(squeezed) * np.log1p(mu)) / mu)


class RandomCropOrPad(AudioTransform, RandomTransform):
    """Give every sound one length: a random stretch of a longer one, and zeros after a shorter one."""

    accepts = ("audio", "spectrogram")
    length: int = param(
        "In samples, or in a spectrogram's frames.", initial=16000, minimum=1, maximum=MAX_SAMPLES
    )
    from_start: bool = param("Always keep the start, as for evaluation.", default=False)

    @property
    def is_random(self) -> bool:
        return not self.from_start

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.detail("unit") == "complex":
            raise PlanError("time is not the last axis of complex values. Add ComplexNorm before it.")
        if spec.detail("mu_law"):
            raise PlanError("0 is not silence once a sound is mu-law encoded. Move it before MuLawEncoding.")
        return reshaped(spec, 1, self.length)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        spare = np.array([max(np.shape(sound)[-1] - self.length, 0) for sound in columns[0]])
        return {"start": dice.integers(0, spare + 1)}

    def compute(self, value: Array, draw: Draws) -> Array:
        kept = value[..., int(draw.get("start", 0)) :][..., : self.length]
        return padded(kept, 0, self.length - kept.shape[-1])


class AddNoise(AudioTransform, RandomTransform):
    """Add white noise, at a level that follows each sound's own. Silence stays silent."""

    snr_db: float | tuple[float, float] = param(
        "How much louder than the noise the sound is, in dB: a value, or a range to draw from.",
        default=(10.0, 30.0),
        minimum=-200,
        maximum=200,
    )
    prob: float = param("The chance that a row gets noise.", default=1.0, minimum=0, maximum=1)

    def validate(self) -> None:
        if isinstance(self.snr_db, tuple) and self.snr_db[0] > self.snr_db[1]:
            raise PlanError("snr_db must give the lower value first.")

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        low, high = self.snr_db if isinstance(self.snr_db, tuple) else (self.snr_db, self.snr_db)
        return {"applied": dice.chance(self.prob), "snr_db": dice.uniform(low, high), "key": dice.bits()}

    def compute(self, value: Array, draw: Draws) -> Array:
        if not draw["applied"] or not value.size:
            return value
        noise = np.random.Generator(np.random.PCG64(int(draw["key"]))).standard_normal(
            value.shape, value.dtype
        )
        noise *= math.sqrt(np.square(value).mean() / np.square(noise).mean() / 10 ** (draw["snr_db"] / 10))
        return np.asarray(value + noise)
