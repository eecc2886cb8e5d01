"""Sounds as waveforms, and spectrograms in colour, both with their axes."""

from __future__ import annotations

import cv2
import numpy as np

from feedline.data import Array, Failure, TensorSpec
from feedline.errors import FeedlineError
from feedline.formats.audio.scales import hertz_of, mels_of
from feedline.inspection.sounds import channels_of, clipped, waveform_of
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.plots import Axis, Plot
from feedline.inspection.views.rendering import Scene, View
from feedline.roles import role_of

_WIDTH, _HEIGHT = 1200, 360
_MOST_LANES = 4
_MOST_FRAMES = 4096
_MOST_HEARD = 2**22
"""Samples in each channel: a minute and a half at 44.1 kHz."""
_GROUND, _LINE, _WAVE, _CLIPPED = (22, 26, 34), (62, 70, 84), (104, 176, 255), (255, 92, 92)
_RANGE_DB = 80


class WaveformView(View, role="audio"):
    order = 0

    def show(self, name: str, scene: Scene) -> bool:
        try:
            found = waveform_of(scene.row[name], scene.specs[name])
        except FeedlineError as error:
            scene.failure = scene.failure or Failure(error.reason)
            return True
        if found is not None:
            scene.pictures.append(_waveform(name, *found, scene.specs[name]))
        return found is not None


class FileView(WaveformView, role="encoded_audio"):
    pass


def _waveform(column: str, samples: Array, rate: int | None, spec: TensorSpec) -> Picture:
    shown, length = np.nan_to_num(samples[:_MOST_LANES], posinf=0, neginf=0), samples.shape[1]
    peak = float(np.abs(shown).max())
    top = max(peak, 1.0)
    rgb = np.concatenate([_lane(channel, top, _HEIGHT // len(shown)) for channel in shown])
    time = Axis("s", (0, length / rate)) if rate else Axis("", (0, length))
    notes = [time.label(time.values[1], 3), Axis("Hz", ()).label(rate)] if rate else [f"{length:,} samples"]
    notes += [f"{len(samples)} channels"] * (len(samples) > 1)
    notes += ["mu-law"] if spec.detail("mu_law") else ["encoded"] * role_of(spec).is_file
    notes += ["silent"] if not peak else ["clips"] * bool(clipped(shown).any())
    notes += ["has NaN or inf"] * (not np.isfinite(samples).all())
    heard = np.ascontiguousarray(shown[:2, :_MOST_HEARD]) if rate else None
    plot = Plot(time, Axis("", (-top, top)), len(shown), samples=heard, sample_rate=rate or 0)
    return Picture(column, rgb, (_WIDTH, len(rgb)), tuple(notes), plot=plot)


def _lane(samples: Array, top: float, height: int) -> Array:
    """Each column of pixels spans the lowest to the highest of its samples, and reaches the next column."""
    starts = np.arange(_WIDTH) * len(samples) // _WIDTH
    following = samples[np.append(starts[1:], len(samples) - 1)]
    high = np.maximum(np.maximum.reduceat(samples, starts), following)
    low = np.minimum(np.minimum.reduceat(samples, starts), following)
    first, last = ((1 - each / top) * (height - 1) / 2 for each in (high, low))
    rows = np.arange(height)[:, None]
    lane = np.zeros((height, _WIDTH), np.uint8)
    lane[[height // 2, -1]] = 1
    colours = np.where(np.logical_or.reduceat(clipped(samples), starts), np.uint8(3), np.uint8(2))
    lane = np.where((rows >= first - 1) & (rows <= last + 1), colours, lane)
    return np.array([_GROUND, _LINE, _WAVE, _CLIPPED], np.uint8).take(lane, axis=0)


class SpectrogramView(View, role="spectrogram"):
    order = 0

    def show(self, name: str, scene: Scene) -> bool:
        value, spec = scene.row[name], scene.specs[name]
        if value.dtype.kind not in "fiu" or not value.size:
            return False
        if spec.detail("unit") == "complex" and value.shape[-1:] == (2,):
            value = np.hypot(value[..., 0], value[..., 1])
        if value.ndim < 2:
            return False
        scene.pictures.append(_spectrogram(name, channels_of(value, 2), spec))
        return True


def _spectrogram(column: str, planes: Array, spec: TensorSpec) -> Picture:
    (channels, bands, frames), unit = planes.shape, spec.detail("unit", "other")
    values = np.concatenate(planes[:_MOST_LANES, ::-1]).astype(np.float32)
    levels = values
    if factor := {"power": 10, "magnitude": 20, "complex": 20}.get(unit):
        levels = factor * np.log10(np.maximum(values, 1e-30))
    finite = levels[np.isfinite(levels)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    low = max(low, high - _RANGE_DB) if factor else low
    shades = np.nan_to_num((levels - low) / (high - low or 1) * 255).clip(0, 255).astype(np.uint8)
    if frames > _MOST_FRAMES:
        shades = cv2.resize(shades, (_MOST_FRAMES, len(shades)), interpolation=cv2.INTER_AREA)
    rgb = cv2.cvtColor(cv2.applyColorMap(shades, cv2.COLORMAP_MAGMA), cv2.COLOR_BGR2RGB)
    hop, rate = spec.detail("hop"), spec.sample_rate
    time = Axis("s", (0, frames * hop / rate)) if hop and rate else Axis("", (0, frames))
    notes = [f"{bands}×{frames}", f"{low:.3g} to {high:.3g}" + " dB" * bool(factor or unit == "dB")]
    notes += [f"{channels} channels"] * (channels > 1) + ["has NaN or inf"] * (finite.size < levels.size)
    lanes, named = min(channels, _MOST_LANES), {"complex": "magnitude", "other": ""}.get(unit, unit)
    plot = Plot(time, _frequencies(spec, bands), lanes, named)
    return Picture(column, rgb, (frames, len(values)), tuple(notes), values[..., None], plot=plot)


def _frequencies(spec: TensorSpec, bands: int) -> Axis:
    scale, low, high = spec.detail("bands"), spec.detail("low", 0.0), spec.detail("high")
    if not high or scale not in ("linear", "htk", "slaney"):
        return Axis("", (0, bands))
    if scale == "linear":
        return Axis("Hz", (low, high))
    # The bands' peaks lie at equal steps between the two ends, and each row of pixels is centred on one.
    lowest, highest = mels_of(np.array([low, high]), scale)
    half = (highest - lowest) / (bands + 1) / 2
    return Axis("Hz", tuple(hertz_of(np.linspace(lowest + half, highest - half, 65), scale).tolist()))
