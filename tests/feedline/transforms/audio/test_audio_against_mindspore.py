"""Each audio transform beside real MindSpore's, on the same input."""

import json

import numpy as np
import pytest

from feedline import audio
from support.peers import run_peer

pytestmark = pytest.mark.peers

WINDOWS = ("bartlett", "blackman", "hamming", "hann", "kaiser")
BORDERS = ("constant", "edge", "reflect", "symmetric")
SHAPES = ("quarter_sine", "half_sine", "linear", "logarithmic", "exponential")
MELKWARGS = {  # MindSpore wants them all
    "n_fft": 512,
    "win_length": 400,
    "hop_length": 160,
    "f_min": 20.0,
    "f_max": 7600.0,
    "pad": 0,
    "n_mels": 40,
    "window": "hamming",
    "power": 2.0,
    "normalized": False,
    "center": True,
    "pad_mode": "reflect",
    "onesided": True,
    "norm": "none",
    "mel_scale": "htk",
}
# Left out: MindSpore's MelSpectrogram of float64 is garbage, and its two-sided complex spectra lack the
# conjugate in their upper half.
CASES = [
    *[("Spectrogram", sound, {}) for sound in ("stereo", "flat", "double", "whole")],
    *[("Spectrogram", "stereo", {"window": each, "n_fft": 256, "win_length": 201}) for each in WINDOWS],
    *[("Spectrogram", "stereo", {"pad_mode": each, "pad": 7, "hop_length": 90}) for each in BORDERS],
    ("Spectrogram", "stereo", {"n_fft": 255, "power": 1.0, "normalized": True, "center": False}),
    ("Spectrogram", "stereo", {"n_fft": 255, "power": 3.0}),
    ("Spectrogram", "stereo", {"onesided": False}),
    ("Spectrogram", "stereo", {"power": 0.0}),
    *[("MelSpectrogram", sound, {}) for sound in ("stereo", "flat")],
    ("MelSpectrogram", "stereo", {"n_mels": 80, "hop_length": 160, "norm": "slaney", "mel_scale": "slaney"}),
    ("MelSpectrogram", "stereo", {"sample_rate": 22050, "n_fft": 512, "f_min": 50.0, "f_max": 7000.0}),
    ("MelSpectrogram", "stereo", {"power": 1.0, "normalized": True, "center": False, "n_mels": 20}),
    ("MelScale", "powers", {}),
    ("MelScale", "powers", {"n_mels": 30, "f_min": 1200.0, "norm": "slaney", "mel_type": "slaney"}),
    *[("MFCC", sound, {}) for sound in ("stereo", "flat", "batch")],
    ("MFCC", "stereo", {"log_mels": True, "norm": "none", "n_mfcc": 13, "melkwargs": MELKWARGS}),
    *[("AmplitudeToDB", each, {"top_db": 30.0}) for each in ("powers", "flat_powers", "batch_powers")],
    ("AmplitudeToDB", "powers", {"stype": "magnitude", "ref_value": 3.0, "amin": 1e-3}),
    *[("Resample", "stereo", {"new_freq": each}) for each in (8000, 16000, 22050, 48000)],
    ("Resample", "flat", {"orig_freq": 44100, "resample_method": "kaiser_window"}),
    ("Resample", "double", {"new_freq": 6000, "lowpass_filter_width": 16, "rolloff": 0.9}),
    ("Resample", "stereo", {"new_freq": 12000, "resample_method": "kaiser_window", "beta": 5.0}),
    ("FrequencyMasking", "powers", {"freq_mask_param": 9, "mask_start": 4, "mask_value": 7.0}),
    ("TimeMasking", "powers", {"time_mask_param": 5, "mask_start": 2}),
    *[("TimeStretch", "complex", {"fixed_rate": each}) for each in (None, 0.7, 1.3, 2.0)],
    ("TimeStretch", "complex", {"fixed_rate": 0.9, "hop_length": 50}),
    ("ComplexNorm", "complex", {"power": 2.0}),
    *[("Gain", sound, {"gain_db": -4.5}) for sound in ("stereo", "double")],
    *[("Vol", "stereo", {"gain": 3.0, "gain_type": each}) for each in ("amplitude", "power", "db")],
    *[("Fade", "stereo", {"fade_in_len": 3000, "fade_out_len": 2000, "fade_shape": each}) for each in SHAPES],
    ("Fade", "flat", {"fade_in_len": 1, "fade_out_len": 1}),
    *[("MuLawEncoding", "stereo", {"quantization_channels": each}) for each in (16, 256)],
    ("MuLawDecoding", "levels", {}),
    *[("ComputeDeltas", "powers", {"win_length": 8, "pad_mode": each}) for each in BORDERS],
    ("ComputeDeltas", "powers", {}),
    ("SlidingWindowCmn", "powers", {}),
    *[
        ("SlidingWindowCmn", "normal", {"cmn_window": 21, "min_cmn_window": 8, "center": c, "norm_vars": n})
        for c in (False, True)
        for n in (False, True)
    ],
]

SCRIPT = """
import json, sys
import numpy as np
from mindspore.dataset import audio

ENUMS = dict(window="WindowType", pad_mode="BorderType", norm="NormType", mel_scale="MelType",
             stype="ScaleType", mel_type="MelType", resample_method="ResampleMethod", gain_type="GainType",
             fade_shape="FadeShape")
def typed(given, enums):
    given = {k: typed(v, ENUMS) if isinstance(v, dict) else v for k, v in given.items()}
    return {k: getattr(audio, enums[k])(v) if k in enums else v for k, v in given.items()}

inputs, results = np.load(sys.argv[1]), []
for name, sound, arguments in json.loads(sys.argv[3]):
    arguments = typed(arguments, {"norm": "NormMode"} if name == "MFCC" else ENUMS)
    results.append(getattr(audio, name)(**arguments)(inputs[sound]))
np.savez(sys.argv[2], *results)
"""


def inputs():
    rng, time = np.random.default_rng(0), np.arange(4001) / 16000
    stereo = np.sin(2 * np.pi * np.array([[440], [3000]]) * time) * [[0.6], [0.01]]
    stereo = (stereo + rng.normal(size=stereo.shape) * [[0.05], [1e-5]]).astype(np.float32)
    powers = (rng.random((2, 201, 24)) ** 4 * [[[50]], [[0.01]]]).astype(np.float32)
    return {
        "stereo": stereo,
        "flat": stereo[0],
        "batch": np.stack([stereo, stereo / 100]),
        "double": stereo.astype(np.float64),
        "whole": (stereo * 1000).astype(np.int32),
        "powers": powers,
        "flat_powers": powers[0],
        "batch_powers": np.stack([powers, powers / 100]),
        "complex": rng.normal(size=(2, 201, 21, 2)).astype(np.float32),
        "normal": rng.normal(size=(2, 60, 5)).astype(np.float32),
        "levels": np.arange(256, dtype=np.int32)[None],
    }


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    np.savez(folder / "in.npz", **inputs())
    run_peer("mindspore", SCRIPT, folder / "in.npz", folder / "out.npz", json.dumps(CASES))
    with np.load(folder / "out.npz") as results:
        return list(results.values())


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{name}-{sound}" for name, sound, _ in CASES])
def test_values_are_mindspores(number, theirs):
    name, sound, arguments = CASES[number]
    ours, wanted = getattr(audio, name)(**arguments)(inputs()[sound]), theirs[number]
    assert (ours.shape, ours.dtype) == (wanted.shape, wanted.dtype), arguments
    # MindSpore sums its Fourier transforms and phases term by term, in float32.
    share = 5e-3 if name == "TimeStretch" else 2e-4
    assert np.abs(ours - wanted).max() <= share * np.abs(wanted).max(), arguments
