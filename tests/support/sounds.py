"""Tones, and the bytes of sound files."""

import io

import numpy as np
import soundfile

from feedline_studio.resources import asset

SOUNDS = asset("examples/data/sounds")


def tone(hertz, rate=16000, seconds=0.5, level=0.5):
    return (level * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)).astype(np.float32)


def encoded(samples, rate=16000, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples.T, rate, subtype, format=kind)
    return np.frombuffer(file.getvalue(), np.uint8)
