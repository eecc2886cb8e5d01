"""From the bytes of sound files to samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline._extras import require
from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import check_samples, decode_audio
from feedline.notices import notify
from feedline.ops import Draws, Transform, param
from feedline.roles import role_of
from feedline.transforms.audio._base import MAX_RATE


class Decode(Transform, kind="DecodeAudio"):
    """Turn a WAV, FLAC, MP3, Ogg or AIFF file into float32 samples of the shape (channels, time)."""

    category = "Sound"
    accepts = ("encoded_audio",)

    sample_rate: int | None = param(
        "Resample to this rate, without aliasing. Empty keeps each file's own.",
        default=None,
        minimum=1,
        maximum=MAX_RATE,
    )
    mono: bool = param("Average the channels into one.", default=False)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        require("soundfile", "audio")
        for spec in specs:
            if spec.batch_dims:
                raise PlanError("it decodes one row at a time. Move it before the batch.")
            is_file = spec.role in (None, "text") or role_of(spec).is_file  # ReadFile takes any for an image
            if not is_file or not _may_be_bytes(spec):
                raise PlanError(_not_encoded(spec))
        shape = (1 if self.mono else -1, -1)
        rates = (self.sample_rate or spec.sample_rate for spec in specs)
        return [TensorSpec(np.dtype(np.float32), shape, "audio", sample_rate=rate) for rate in rates]

    @cached_property
    def _first_rates(self) -> dict[int, int]:
        """By column, where the source does not tell the rate."""
        return {}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        return [self._decoded(*each) for each in zip(range(len(values)), values, specs, strict=True)]

    def _decoded(self, column: int, value: Any, spec: TensorSpec) -> Array:
        if value.dtype.kind == "S":
            value = np.frombuffer(value.tobytes(), np.uint8)
        if value.dtype != np.uint8 or value.ndim != 1:
            raise DataError(_not_encoded(TensorSpec(value.dtype, value.shape)))
        samples, rate = decode_audio(np.ascontiguousarray(value))
        if self.mono and (channels := samples.shape[1]) > 1:
            samples = (sum(samples.T[1:], samples.T[0]) / np.float32(channels))[:, None]
        if self.sample_rate is None:
            is_eager = spec.role is None and spec.is_fixed
            usual = spec.sample_rate or (rate if is_eager else self._first_rates.setdefault(column, rate))
            if rate != usual:
                notify(
                    "rates",
                    f"Some files have {usual} Hz and some {rate} Hz. Set sample_rate, to give all one.",
                )
        elif rate != self.sample_rate:
            check_samples(samples.size * self.sample_rate / rate)
            samples = require("soxr", "audio").resample(samples, rate, self.sample_rate)
        return np.ascontiguousarray(samples.T)


def _may_be_bytes(spec: TensorSpec) -> bool:
    return (
        spec.dtype is None or spec.dtype.kind == "S" or (spec.dtype == np.uint8 and len(spec.shape or ()) < 2)
    )


def _not_encoded(spec: TensorSpec) -> str:
    if spec.is_text:
        return "it needs the bytes of a file, but the column holds text. For file names, add ReadFile first."
    if spec.role == "audio":
        return f"the column is decoded already: it holds {spec}. Remove this Decode."
    return f"it needs the bytes of a sound file, but the column holds {spec}. Choose the sound's column."
