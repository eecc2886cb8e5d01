"""What the audio transforms share: checks of their input, and its sample rate."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, ClassVar

import numpy as np

from feedline.data import Array, TensorList, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.notices import notify
from feedline.ops import Draws, Transform

MAX_RATE = 2**22
_DECODE = "audio.Decode (the node DecodeAudio)"
_RAGGED = "it cannot take a ragged batch. Put it before the batch."


class BorderType(Enum):
    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class AudioTransform(Transform, internal=True):
    """Treats each of its columns alike. They keep float64, and any other numbers become float32."""

    category = "Sound"
    accepts: ClassVar[tuple[str, ...]] = ("audio",)
    axes: ClassVar[tuple[str, ...]] = ("time",)
    """The last axes of its input."""
    rate_parameter: ClassVar[str] = ""
    """The parameter that must be the input's sample rate."""

    def infer_one(self, spec: TensorSpec) -> TensorSpec:
        return spec

    def compute(self, value: Array, draw: Draws) -> Array:
        raise NotImplementedError

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            if spec.ragged:
                raise PlanError(_RAGGED)
            if spec.role == "encoded_audio":
                raise PlanError(f"the column holds the bytes of sound files. Put {_DECODE} before it.")
            if spec.is_text:
                raise PlanError(
                    f"the column holds text. For file names, put ReadFile and {_DECODE} before it."
                )
            if spec.role == "spectrogram" and "spectrogram" not in self.accepts:
                raise PlanError("it needs samples, but the column holds a spectrogram. Move it before that.")
            if spec.role == "audio" and "audio" not in self.accepts:
                raise PlanError("it needs a spectrogram, but the column holds samples. Add one before it.")
            if fault := self._fault(spec.dtype, spec.shape):
                raise PlanError(fault)
        floats = (None if spec.dtype is None else _float_for(spec.dtype) for spec in specs)
        return [
            self.infer_one(s.replace(dtype=d, value_range=None)) for s, d in zip(specs, floats, strict=True)
        ]

    def _fault(self, dtype: np.dtype[Any] | None, shape: tuple[int, ...] | None) -> str:
        if dtype is not None and dtype.kind not in "fiu":
            return "it needs real numbers. Choose the sound's column."
        if shape is not None and len(shape) < len(self.axes):
            return (
                f"it needs the shape (..., {', '.join(self.axes)}), not {shape}. Choose the sound's column."
            )
        return ""

    def rate_mismatch(self, rate: int | None) -> str:
        """A sentence, if it is set for another sample rate than this."""
        if not self.rate_parameter or rate in (None, own := getattr(self, self.rate_parameter, None)):
            return ""
        return (
            f"It is set for a sample rate of {own:g} Hz, but the sound has {rate} Hz. "
            f"Set {self.rate_parameter}={rate}, or Decode's sample_rate={own:g}."
        )

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        for value, spec in zip(values, specs, strict=True):
            if fault := _RAGGED if isinstance(value, TensorList) else self._fault(value.dtype, value.shape):
                raise DataError(fault)
            if mismatch := self.rate_mismatch(spec.sample_rate):
                notify("rate", mismatch)
        return [self.compute(value.astype(_float_for(value.dtype), copy=False), draw) for value in values]


def _float_for(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)


def reshaped(spec: TensorSpec, old: int, *new: int) -> TensorSpec:
    """With its last `old` axes replaced."""
    return spec if spec.shape is None else spec.replace(shape=(*spec.shape[: len(spec.shape) - old], *new))


def size_of(spec: TensorSpec, axis: int) -> int:
    return -1 if spec.shape is None else spec.shape[axis]


def padded(value: Array, before: int, after: int, mode: BorderType = BorderType.CONSTANT) -> Array:
    """On the last axis. The usual cases take a tenth of np.pad's time, all of which holds the GIL."""
    length = value.shape[-1]
    if mode is BorderType.CONSTANT:
        result = np.zeros((*value.shape[:-1], before + length + after), value.dtype)
        result[..., before : before + length] = value
        return result
    if mode is BorderType.REFLECT and max(before, after) < length - 1:
        return np.concatenate([value[..., before:0:-1], value, value[..., -2 : -2 - after : -1]], axis=-1)
    if not length:
        raise DataError("the sound has no samples. Leave it out, or pad it with RandomCropOrPad.")
    return np.pad(value, [(0, 0)] * (value.ndim - 1) + [(before, after)], mode.value)
