"""The samples of a sound column, however it stores them, and what is silent or clipped in them."""

from __future__ import annotations

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.formats.audio.decoding import decode_audio
from feedline.roles import role_of
from feedline.transforms.audio.waveforms import MuLawDecoding

SILENT_DB = -60
_STRETCH_SECONDS = 0.02
_FULL_SCALE = 0.999


def channels_of(value: Array, axes: int) -> Array:
    """With one axis before its last `axes`."""
    return value.reshape(-1, *value.shape[-axes:])


def waveform_of(value: Array, spec: TensorSpec) -> tuple[Array, int | None] | None:
    """float32 of the shape (channels, time) with full scale at 1, and the rate. None if there are no samples.

    It raises a DataError for a file that cannot be decoded.
    """
    if role_of(spec).is_file:
        if value.dtype != np.uint8 or value.ndim != 1:
            return None
        samples, rate = decode_audio(np.ascontiguousarray(value))
        return (samples.T, rate) if samples.size else None
    if value.dtype.kind not in "fiu" or not value.ndim or not value.size:
        return None
    if levels := spec.detail("mu_law"):
        value = MuLawDecoding(levels).compute(value.astype(np.float32), {})
    elif value.dtype == np.int16:
        value = value / np.float32(2**15)
    return channels_of(value, 1).astype(np.float32, copy=False), spec.sample_rate


def clipped(samples: Array) -> Array:
    """For each sample, whether it is past full scale or within a run at it. A lone peak there is fine."""
    size = np.abs(samples)
    full, found = size >= _FULL_SCALE, size > 1
    found[..., 1:-1] |= full[..., :-2] & full[..., 1:-1] & full[..., 2:]
    return np.asarray(found)


def silent_share(samples: Array, rate: int | None) -> float:
    """Of its stretches of 20 ms, those in which no channel is louder than SILENT_DB."""
    starts = np.arange(0, samples.shape[1], max(round((rate or 16000) * _STRETCH_SECONDS), 1))
    sizes = np.diff(starts, append=samples.shape[1])
    powers = np.add.reduceat(np.square(samples, dtype=np.float64), starts, axis=1) / sizes
    return float(sizes[powers.max(axis=0) < 10 ** (SILENT_DB / 10)].sum() / sizes.sum())
