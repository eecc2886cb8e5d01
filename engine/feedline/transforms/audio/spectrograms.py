"""Transforms from samples to spectrograms."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import check_samples
from feedline.ops import Draws, param
from feedline.transforms.audio._base import MAX_RATE, AudioTransform, BorderType, padded, reshaped, size_of
from feedline.transforms.audio.features import AmplitudeToDB
from feedline.transforms.audio.mel import Bank, MelType, NormType, mel_filters

cv2.setNumThreads(0)  # the engine's own threads use the cores

_MAX_FFT, _MAX_MELS = 2**16, 2**10
_VALUES_AT_ONCE = 2**18
"""Frames are transformed in runs that stay in the CPU's cache."""

_N_FFT = "The size of the Fourier transform. It gives n_fft // 2 + 1 frequencies."
_WIN_LENGTH = "Samples in a frame. Empty for n_fft."
_HOP_LENGTH = "Samples from one frame to the next. Empty for half a frame."
_PAD = "Zeros to put at each end first."
_WINDOW = "What each frame is multiplied by."
_NORMALIZED = "Divide by the window's norm."
_CENTER = "Pad both ends, so that frame t is centred on sample t * hop_length."
_PAD_MODE = "How to pad for that."
_ONESIDED = "Leave out the mirrored upper half of the frequencies."
_RATE = "The sound's sample rate, in Hz."
_F_MIN = "The lowest frequency, in Hz."
_F_MAX = "The highest frequency. Empty for half the sample rate."
_N_MELS = "How many mel bands."
_NORM = "'slaney' gives each band the same area."
_MEL_TYPE = "Whose mel scale."


class WindowType(Enum):
    BARTLETT = "bartlett"
    BLACKMAN = "blackman"
    HAMMING = "hamming"
    HANN = "hann"
    KAISER = "kaiser"


class NormMode(Enum):
    ORTHO = "ortho"
    NONE = "none"


_WINDOWS: dict[WindowType, Any] = {
    WindowType.BARTLETT: np.bartlett,
    WindowType.BLACKMAN: np.blackman,
    WindowType.HAMMING: np.hamming,
    WindowType.HANN: np.hanning,
    WindowType.KAISER: lambda length: np.kaiser(length, 12),
}


class Spectrogram(AudioTransform):
    """Turn samples into the power at each frequency and time: (..., frequency, time)."""

    category = "Spectrograms"
    n_fft: int = param(_N_FFT, default=400, minimum=2, maximum=_MAX_FFT)
    win_length: int | None = param(_WIN_LENGTH, default=None, minimum=1)
    hop_length: int | None = param(_HOP_LENGTH, default=None, minimum=1)
    pad: int = param(_PAD, default=0, minimum=0, maximum=2**24)
    window: WindowType = param(_WINDOW, default=WindowType.HANN)
    power: float = param(
        "1 gives magnitudes and 2 powers. 0 gives complex values, on a last axis of 2.",
        default=2.0,
        minimum=0,
    )
    normalized: bool = param(_NORMALIZED, default=False)
    center: bool = param(_CENTER, default=True)
    pad_mode: BorderType = param(_PAD_MODE, default=BorderType.REFLECT)
    onesided: bool = param(_ONESIDED, default=True)

    def validate(self) -> None:
        if (self.win_length or 0) > self.n_fft:
            raise PlanError(f"win_length cannot be more than n_fft, which is {self.n_fft}.")

    @property
    def _hop(self) -> int:
        return self.hop_length or max((self.win_length or self.n_fft) // 2, 1)

    @property
    def _bins(self) -> int:
        return self.n_fft // 2 + 1 if self.onesided else self.n_fft

    def _frames(self, length: int) -> int:
        return (length + 2 * self.pad + self.n_fft // 2 * 2 * self.center - self.n_fft) // self._hop + 1

    @cached_property
    def _window(self) -> Array:
        length = self.win_length or self.n_fft
        window = _WINDOWS[self.window](length + 1)[:-1] if length > 1 else np.ones(1)  # periodic
        window = window / np.linalg.norm(window) if self.normalized else window
        return padded(window, (self.n_fft - length) // 2, (self.n_fft - length + 1) // 2)

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        length = size_of(spec, -1)
        frames = -1 if length < 0 else max(self._frames(length), 0)
        unit = {0: "complex", 1: "magnitude", 2: "power"}.get(self.power, "other")  # type: ignore[call-overload]
        spec = reshaped(spec, 1, self._bins, frames, *[2] * (not self.power)).replace(
            role="spectrogram", details=()
        )
        high = (spec.sample_rate or 0) * (self._bins - 1) / self.n_fft
        return spec.with_details(hop=self._hop, bands="linear", low=0.0, high=high, unit=unit)

    def compute(self, value: Array, draw: Draws, bank: Bank | None = None) -> Array:
        """With a bank, each frame's spectrum is multiplied by it."""
        count, leading = self._frames(value.shape[-1]), value.shape[:-1]
        if count < 1:
            raise DataError(f"the sound has {value.shape[-1]} samples, too few for one frame. Pad it first.")
        check_samples(count * self._bins * (value.size // max(value.shape[-1], 1)))
        value = padded(value, self.pad, self.pad) if self.pad else np.ascontiguousarray(value)
        if self.center:
            value = np.ascontiguousarray(padded(value, self.n_fft // 2, self.n_fft // 2, self.pad_mode))
        strides = (*value.strides[:-1], self._hop * value.itemsize, value.itemsize)
        frames: Array = np.ndarray((*leading, count, self.n_fft), value.dtype, value, 0, strides)
        shape = (*leading, self._bins if bank is None else bank.size, count, *[2] * (not self.power))
        result, window = np.empty(shape, value.dtype), self._window.astype(value.dtype)
        step = max(_VALUES_AT_ONCE // self.n_fft, 1)
        for index in np.ndindex(leading):
            for start in range(0, count, step):
                spectra = self._spectra(frames[index][start : start + step] * window).swapaxes(0, 1)
                if bank is None:
                    result[index][:, start : start + step] = spectra
                else:
                    bank.times(spectra, result[index][:, start : start + step])
        return result

    def _spectra(self, frames: Array) -> Array:
        """Of the shape (time, frequency), or (time, frequency, 2) for complex values."""
        if self.power and self.onesided and cv2.getOptimalDFTSize(self.n_fft) == self.n_fft:
            return self._raised(_powers(frames))
        spectra = np.fft.rfft(frames) if self.onesided else np.fft.fft(frames)
        parts: Array = spectra.view(spectra.real.dtype).astype(frames.dtype, copy=False)
        if not self.power:
            return parts.reshape(len(frames), -1, 2)
        np.square(parts, out=parts)
        return self._raised(parts[:, ::2] + parts[:, 1::2])

    def _raised(self, powers: Array) -> Array:
        return powers if self.power == 2 else powers ** (self.power / 2)


def _powers(frames: Array) -> Array:
    """OpenCV takes a third of NumPy's time. It overwrites the frames, and omits parts that are always 0."""
    parts = cv2.dft(frames, frames, flags=cv2.DFT_ROWS)
    np.square(parts, out=parts)
    size = frames.shape[1]
    powers, pairs = np.empty((len(frames), size // 2 + 1), frames.dtype), (size - 1) // 2
    powers[:, 0], powers[:, -1] = parts[:, 0], parts[:, -1]
    np.add(parts[:, 1 : 2 * pairs : 2], parts[:, 2::2], out=powers[:, 1 : pairs + 1])
    return powers


class MelScale(AudioTransform):
    """Gather a spectrogram's frequencies into mel bands."""

    category = "Spectrograms"
    accepts = ("spectrogram",)
    axes = ("frequency", "time")
    rate_parameter = "sample_rate"
    n_mels: int = param(_N_MELS, default=128, minimum=1, maximum=_MAX_MELS)
    sample_rate: int = param(_RATE, default=16000, minimum=2, maximum=MAX_RATE)
    f_min: float = param(_F_MIN, default=0.0, minimum=0)
    f_max: float | None = param(_F_MAX, default=None, minimum=0, maximum=MAX_RATE)
    n_stft: int = param("How many frequencies the spectrogram has.", default=201, minimum=1, maximum=_MAX_FFT)
    norm: NormType = param(_NORM, default=NormType.NONE)
    mel_type: MelType = param(_MEL_TYPE, default=MelType.HTK)

    @property
    def _high(self) -> float:
        return float(self.sample_rate // 2) if self.f_max is None else self.f_max

    def validate(self) -> None:
        if self.f_min >= self._high:
            raise PlanError(f"f_min must be below f_max, which is {self._high:g}.")

    @cached_property
    def _bank(self) -> Bank:
        return Bank(
            mel_filters(
                self.n_stft, self.n_mels, self.sample_rate, self.f_min, self._high, self.mel_type, self.norm
            )
        )

    def _wrong_size(self, bins: int) -> str:
        return f"the spectrogram has {bins} frequencies, but n_stft is {self.n_stft}. Set n_stft={bins}."

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        if spec.detail("unit") == "complex":
            raise PlanError("it needs powers or magnitudes, not complex values. Give Spectrogram a power.")
        if (bins := size_of(spec, -2)) not in (-1, self.n_stft):
            raise PlanError(self._wrong_size(bins))
        spec = reshaped(spec, 2, self.n_mels, size_of(spec, -1))
        spec = spec.replace(role="spectrogram", sample_rate=spec.sample_rate or self.sample_rate)
        stretch = (spec.sample_rate or 0) / self.sample_rate  # not 1 if it is set for another rate
        return spec.with_details(
            bands=self.mel_type.value, low=self.f_min * stretch, high=self._high * stretch
        )

    def compute(self, value: Array, draw: Draws) -> Array:
        if value.shape[-2] != self.n_stft:
            raise DataError(self._wrong_size(value.shape[-2]))
        return self._bank.times(np.ascontiguousarray(value))


class MelSpectrogram(AudioTransform):
    """Turn samples into the power in each mel band at each time: (..., n_mels, time)."""

    category = "Spectrograms"
    rate_parameter = "sample_rate"
    sample_rate: int = param(_RATE, default=16000, minimum=2, maximum=MAX_RATE)
    n_fft: int = param(_N_FFT, default=400, minimum=2, maximum=_MAX_FFT)
    win_length: int | None = param(_WIN_LENGTH, default=None, minimum=1)
    hop_length: int | None = param(_HOP_LENGTH, default=None, minimum=1)
    f_min: float = param(_F_MIN, default=0.0, minimum=0)
    f_max: float | None = param(_F_MAX, default=None, minimum=0, maximum=MAX_RATE)
    pad: int = param(_PAD, default=0, minimum=0, maximum=2**24)
    n_mels: int = param(_N_MELS, default=128, minimum=1, maximum=_MAX_MELS)
    window: WindowType = param(_WINDOW, default=WindowType.HANN)
    power: float = param("1 gives magnitudes and 2 powers.", default=2.0, minimum=1e-3)
    normalized: bool = param(_NORMALIZED, default=False)
    center: bool = param(_CENTER, default=True)
    pad_mode: BorderType = param(_PAD_MODE, default=BorderType.REFLECT)
    onesided: bool = param("It must stay on: mel bands cover only the lower half.", default=True)
    norm: NormType = param(_NORM, default=NormType.NONE)
    mel_scale: MelType = param(_MEL_TYPE, default=MelType.HTK)

    def validate(self) -> None:
        if not self.onesided:
            raise PlanError("mel bands cover only the lower half of the frequencies. Leave onesided on.")
        try:
            _ = self._parts
        except PlanError as error:
            raise PlanError(error.reason) from None

    @cached_property
    def _parts(self) -> tuple[Spectrogram, MelScale]:
        first = Spectrogram(**{each.name: getattr(self, each.name) for each in Spectrogram.params()})
        return first, MelScale(
            self.n_mels, self.sample_rate, self.f_min, self.f_max, first._bins, self.norm, self.mel_scale
        )

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return self._parts[1].infer_one(self._parts[0].infer_one(spec))

    def compute(self, value: Array, draw: Draws) -> Array:
        return self._parts[0].compute(value, draw, self._parts[1]._bank)


class MFCC(AudioTransform):
    """Turn samples into mel-frequency cepstral coefficients: (..., n_mfcc, time)."""

    category = "Spectrograms"
    rate_parameter = "sample_rate"
    sample_rate: int = param(_RATE, default=16000, minimum=2, maximum=MAX_RATE)
    n_mfcc: int = param("How many coefficients to keep.", default=40, minimum=1)
    dct_type: int = param("The type of cosine transform. Only 2 exists.", default=2, minimum=2, maximum=2)
    norm: NormMode = param("'ortho' makes the cosine transform orthonormal.", default=NormMode.ORTHO)
    log_mels: bool = param("Take the natural logarithm of the mel bands, rather than dB.", default=False)
    melkwargs: Mapping[str, Any] | None = param("Parameters of the MelSpectrogram within.", default=None)

    def _assign(self, values: Any) -> None:
        if isinstance(given := values.get("melkwargs"), Mapping):  # as a file can keep them
            values = {
                **values,
                "melkwargs": {k: v.value if isinstance(v, Enum) else v for k, v in given.items()},
            }
        super()._assign(values)

    def validate(self) -> None:
        try:
            mels = self._mels.n_mels
        except PlanError as error:
            raise PlanError(f"in melkwargs, {error.reason}") from None
        if self.n_mfcc > mels:
            raise PlanError(f"n_mfcc cannot be more than the {mels} mel bands.")

    @cached_property
    def _mels(self) -> MelSpectrogram:
        return MelSpectrogram(self.sample_rate, **(self.melkwargs or {}))

    @cached_property
    def _cosines(self) -> Bank:
        mels = self._mels.n_mels
        cosines = np.cos(np.pi / mels * (np.arange(mels) + 0.5) * np.arange(self.n_mfcc)[:, None])
        if self.norm is NormMode.NONE:
            return Bank(cosines * 2)
        cosines[0] /= np.sqrt(2)
        return Bank(cosines * np.sqrt(2 / mels))

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        spec = self._mels.infer_one(spec)
        return reshaped(spec, 2, self.n_mfcc, size_of(spec, -1)).with_details(bands="cepstral", unit="other")

    def compute(self, value: Array, draw: Draws) -> Array:
        mels = self._mels.compute(value, draw)
        return self._cosines.times(np.log(mels + 1e-6) if self.log_mels else _DECIBELS.compute(mels, draw))


_DECIBELS = AmplitudeToDB()
