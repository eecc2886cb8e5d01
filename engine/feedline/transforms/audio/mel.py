"""The mel scale, and banks of triangular filters on it."""

from __future__ import annotations

from enum import Enum

import numpy as np

from feedline.data import Array
from feedline.formats.audio.scales import hertz_of, mels_of

_PRODUCTS_AT_ONCE = 2**18
"""Up to this size BLAS multiplies on the calling thread, so its number of threads cannot change a bit."""
_MELS_AT_ONCE = 32


class MelType(Enum):
    HTK = "htk"
    SLANEY = "slaney"


class NormType(Enum):
    SLANEY = "slaney"
    NONE = "none"


def mel_filters(
    bins: int, mels: int, rate: int, low: float, high: float, scale: MelType, norm: NormType
) -> Array:
    """Of the shape (mels, bins)."""
    lowest, highest = mels_of(np.array([low, high]), scale.value)
    peaks = hertz_of(np.linspace(lowest, highest, mels + 2), scale.value)
    offsets, widths = np.linspace(0, rate // 2, bins) - peaks[:, None], np.diff(peaks)[:, None]
    filters = np.maximum(0, np.minimum(offsets[:-2] / widths[:-1], -offsets[2:] / widths[1:]))
    return np.asarray(filters * 2 / (widths[:-1] + widths[1:]) if norm is NormType.SLANEY else filters)


class Bank:
    """A matrix to multiply spectra by. Its runs of zeros, which are most of a mel bank, cost nothing."""

    def __init__(self, matrix: Array) -> None:
        self.size = len(matrix)
        self._blocks = []
        for top in range(0, len(matrix), _MELS_AT_ONCE):
            rows = slice(top, top + _MELS_AT_ONCE)
            used = np.flatnonzero(matrix[rows].any(axis=0))
            columns = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            block = np.ascontiguousarray(matrix[rows, columns])
            self._blocks.append((rows, columns, {8: block, 4: block.astype(np.float32)}))

    def times(self, spectra: Array, out: Array | None = None) -> Array:
        """From (..., bins, time) to (..., size, time)."""
        frames = spectra.shape[-1]
        if out is None:
            out = np.empty((*spectra.shape[:-2], self.size, frames), spectra.dtype)
        for rows, columns, by_width in self._blocks:
            block = by_width[spectra.itemsize]
            step = max(_PRODUCTS_AT_ONCE // block.size, 2)
            for start in range(0, frames, step):
                times = slice(start, start + step)
                np.matmul(block, spectra[..., columns, times], out=out[..., rows, times])
        return out
