"""Transforms of sounds and spectrograms, under MindSpore's names."""

from feedline.transforms.audio._base import BorderType
from feedline.transforms.audio.decoding import Decode
from feedline.transforms.audio.features import (
    AmplitudeToDB,
    ComplexNorm,
    ComputeDeltas,
    FrequencyMasking,
    ScaleType,
    SlidingWindowCmn,
    TimeMasking,
    TimeStretch,
)
from feedline.transforms.audio.mel import MelType, NormType
from feedline.transforms.audio.spectrograms import (
    MFCC,
    MelScale,
    MelSpectrogram,
    NormMode,
    Spectrogram,
    WindowType,
)
from feedline.transforms.audio.waveforms import (
    AddNoise,
    Fade,
    FadeShape,
    Gain,
    GainType,
    MuLawDecoding,
    MuLawEncoding,
    RandomCropOrPad,
    Resample,
    ResampleMethod,
    Vol,
)

__all__ = [
    "MFCC",
    "AddNoise",
    "AmplitudeToDB",
    "BorderType",
    "ComplexNorm",
    "ComputeDeltas",
    "Decode",
    "Fade",
    "FadeShape",
    "FrequencyMasking",
    "Gain",
    "GainType",
    "MelScale",
    "MelSpectrogram",
    "MelType",
    "MuLawDecoding",
    "MuLawEncoding",
    "NormMode",
    "NormType",
    "RandomCropOrPad",
    "Resample",
    "ResampleMethod",
    "ScaleType",
    "SlidingWindowCmn",
    "Spectrogram",
    "TimeMasking",
    "TimeStretch",
    "Vol",
    "WindowType",
]
