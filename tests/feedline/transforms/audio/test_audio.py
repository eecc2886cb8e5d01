import io
import random
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import feedline as fl
from feedline import audio
from feedline.data import TensorSpec
from feedline.formats.audio import decoding
from support.rows import assert_same_rows, column
from support.sounds import SOUNDS, encoded, tone
from support.transform_laws import assert_lawful

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def pitch_of(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG", "AIFF"])
def test_each_kind_of_file_gives_its_channels(kind):
    samples = audio.Decode()(encoded(np.stack([tone(440), tone(2000)]), kind=kind))
    assert (samples.dtype, samples.shape) == (np.float32, (2, 8000))
    assert [pitch_of(each, 16000) for each in samples] == [440, 2000]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW"])
def test_samples_are_soundfiles_and_mono_is_their_mean(subtype):
    file = encoded(np.stack([tone(440), tone(700)]), subtype=subtype)
    wanted = soundfile.read(io.BytesIO(file), dtype="float32")[0].T
    assert np.array_equal(audio.Decode()(file), wanted)
    assert np.array_equal(audio.Decode(mono=True)(file), wanted.mean(axis=0, keepdims=True))


def test_resampling_keeps_what_fits_and_does_not_fold_the_rest():
    low, high = (
        audio.Decode(16000)(encoded(tone(each, 44100), 44100, subtype="FLOAT")) for each in (1000, 9000)
    )
    assert np.abs(low[0] - tone(1000))[200:-200].max() < 1e-4
    assert np.abs(high[0, 200:-200]).max() < 1e-4


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG", "AIFF"])
def test_a_cut_off_or_damaged_file_is_a_data_error(kind):
    file, rng = encoded(np.random.default_rng(0).uniform(-0.5, 0.5, 40000), kind=kind), random.Random(0)
    with pytest.raises(fl.DataError, match=r"cut off|damaged"):
        audio.Decode()(file[: len(file) * 2 // 3])
    for _ in range(25):
        damaged = file.copy()
        damaged[[rng.randrange(80) for _ in range(3)]] = rng.randrange(256)
        try:
            assert audio.Decode()(damaged).ndim == 2
        except fl.DataError as error:
            assert error.__cause__ is None


def test_the_limit_of_samples(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SAMPLES", 100)
    assert audio.Decode()(encoded(np.zeros((2, 50)))).size == 100
    for transform, samples in ((audio.Decode(), np.zeros(101)), (audio.Decode(32000), np.zeros(51))):
        with pytest.raises(fl.DataError, match="limit of 100 samples"):
            transform(encoded(samples))


def stored(kind, folder, files):
    if kind == "folder":
        for number, file in enumerate(files):
            (folder / f"{number}.WAV").write_bytes(file)
        return fl.audio_folder(folder)
    if kind == "parquet":
        pq.write_table(
            pa.table({"audio": [{"bytes": bytes(f), "path": "a"} for f in files]}), folder / "a.parquet"
        )
        return fl.parquet(folder / "a.parquet")
    with tarfile.open(folder / "a.tar", "w") as archive:
        for number, file in enumerate(files):
            member = tarfile.TarInfo(f"{number}.wav")
            member.size = len(file)
            archive.addfile(member, io.BytesIO(file))
    return fl.webdataset(folder / "a.tar").rename({"wav": "audio"})


@pytest.mark.parametrize("kind", ["folder", "parquet", "tar"])
def test_the_column_knows_its_rate_and_a_transform_for_another_is_reported(kind, tmp_path):
    files = stored(kind, tmp_path, [encoded(tone(440, 8000), 8000)] * 2)
    assert files.map(audio.Decode()).schema["audio"].sample_rate == 8000
    with pytest.warns(fl.DataWarning, match="MelSpectrogram.*16000 Hz, but the sound has 8000"):
        list(files.map([audio.Decode(), audio.MelSpectrogram()]))
    assert len(list(files.map([audio.Decode(16000), audio.MelSpectrogram()]))) == 2
    assert len(list(files.map([audio.Decode(), audio.Resample(8000, 16000), audio.MFCC()]))) == 2


@pytest.mark.parametrize("kind", ["folder", "parquet", "tar"])
def test_files_of_several_rates_are_reported(kind, tmp_path):
    files = stored(kind, tmp_path, [encoded(tone(440), rate) for rate in (8000, 16000)])
    with pytest.warns(fl.DataWarning, match="8000 Hz and some 16000"):
        list(files.map(audio.Decode()))


def test_a_folder_has_classes_and_names_a_bad_file(tmp_path):
    sounds = fl.audio_folder(SOUNDS)
    assert sounds.schema["label"].class_names == ("bell", "bird", "siren")
    assert column(sounds, "label") == [0] * 8 + [1] * 8 + [2] * 8
    (tmp_path / "a.wav").write_bytes(b"RIFF")
    with pytest.raises(fl.DataError, match=r"a\.wav.*not a WAV"):
        list(fl.audio_folder(tmp_path).map(audio.Decode()))


WAVE = TensorSpec(np.float32, (2, -1), "audio", sample_rate=16000)
POWERS, COMPLEX = audio.Spectrogram(), audio.Spectrogram(power=0)
LAWS = [
    *[(None, each) for each in (POWERS, COMPLEX, audio.MelSpectrogram(), audio.MFCC(), audio.Gain(-3))],
    *[(None, each) for each in (audio.Resample(16000, 11025), audio.Vol(3), audio.Fade(10, 20))],
    *[(None, each) for each in (audio.MuLawEncoding(), audio.RandomCropOrPad(900), audio.AddNoise(prob=0.5))],
    (audio.MuLawEncoding(), audio.MuLawDecoding()),
    *[(POWERS, each) for each in (audio.MelScale(), audio.AmplitudeToDB(), audio.ComputeDeltas())],
    *[(POWERS, each) for each in (audio.FrequencyMasking(True, 30), audio.TimeMasking(True, 3))],
    (POWERS, audio.SlidingWindowCmn(3, 2, norm_vars=True, time_last=True)),
    *[(COMPLEX, each) for each in (audio.TimeStretch(fixed_rate=0.8), audio.ComplexNorm())],
]


@pytest.mark.parametrize(("before", "transform"), LAWS, ids=[each.kind for _, each in LAWS])
def test_rows_and_chunks_agree_and_fit_the_spec(before, transform):
    rng = np.random.default_rng(0)
    for lengths in ((700, 1001, 1300), (1000, 1000)):
        rows = [rng.uniform(-1, 1, (2, length)).astype(np.float32) for length in lengths]
        spec = WAVE.replace(shape=(2, lengths[0] if len(set(lengths)) == 1 else -1))
        if before is not None:
            rows, (spec,) = list(map(before, rows)), before.infer([spec])
        assert_lawful(transform, [rows], [spec])


def test_a_tone_lands_in_its_bin_with_its_power():
    powers = audio.Spectrogram(center=False)(tone(1000))
    assert powers.shape == (201, 39)
    assert np.allclose(powers[24:27], [[625], [2500], [625]], rtol=1e-4)  # (0.5 * 400 / 4)², by Hann's window


def test_a_crop_is_a_stretch_of_the_sound_and_noise_has_its_level():
    ramps = fl.arrays({"x": np.tile(np.arange(100, dtype=np.float32), (40, 1, 1))})
    crops = np.array(column(ramps.map(audio.RandomCropOrPad(30)), "x"))[:, 0]
    assert (np.diff(crops) == 1).all()
    assert len(set(crops[:, 0])) > 20
    assert audio.RandomCropOrPad(4)(np.ones((1, 2), np.float32)).tolist() == [[1, 1, 0, 0]]
    noise = audio.AddNoise(20)(clean := tone(440)) - clean
    assert 10 * np.log10(np.mean(clean**2) / np.mean(noise**2)) == pytest.approx(20, abs=0.01)


def test_the_example_is_the_same_for_any_workers_and_passes():
    sounds = fl.load(SOUNDS.parents[1] / "sound.feedline")
    whole = list(sounds.with_options(workers=3))
    assert whole[0]["audio"].shape == (8, 1, 64, 101)
    assert_same_rows(sounds.with_options(workers=1).with_passes(optimize=False), whole)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([audio.Gain()], "Put audio.Decode .the node DecodeAudio. before it"),
        ([audio.Decode(), audio.Decode()], "decoded already"),
        ([audio.Decode(), audio.AmplitudeToDB()], "needs a spectrogram"),
        ([audio.Decode(), audio.Spectrogram(512), audio.MelScale()], "Set n_stft=257"),
        ([audio.Decode(), audio.Spectrogram(), audio.TimeStretch(fixed_rate=2)], "power=0"),
    ],
)
def test_a_wrong_order_is_explained(steps, message):
    with pytest.raises(fl.FeedlineError, match=message):
        list(fl.audio_folder(SOUNDS).map(steps, "audio"))


def test_complex_values_are_not_cropped_along_their_parts():
    spectra = fl.arrays({"x": tone(440)[None]}).map(audio.Spectrogram(power=0), "x")
    with pytest.raises(fl.PlanError, match="ComplexNorm"):
        list(spectra.map(audio.RandomCropOrPad(8), "x"))
