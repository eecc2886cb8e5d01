"""Between hertz and mels, on HTK's scale or on Slaney's, which is linear up to 1 kHz."""

from __future__ import annotations

import numpy as np

from feedline.data import Array

_HERTZ_PER_MEL = 200 / 3
_BEND = 15
"""The mels of 1 kHz on Slaney's scale."""
_LOG_STEP = np.log(6.4) / 27


def mels_of(hertz: Array, scale: str) -> Array:
    if scale == "htk":
        return np.asarray(2595 * np.log10(1 + hertz / 700))
    above = _BEND + np.log(np.maximum(hertz, 1000) / 1000) / _LOG_STEP
    return np.where(hertz < 1000, hertz / _HERTZ_PER_MEL, above)


def hertz_of(mels: Array, scale: str) -> Array:
    if scale == "htk":
        return np.asarray(700 * (10 ** (mels / 2595) - 1))
    return np.where(mels < _BEND, mels * _HERTZ_PER_MEL, 1000 * np.exp((mels - _BEND) * _LOG_STEP))
