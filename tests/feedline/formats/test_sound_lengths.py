"""Sound files of which the library would read only a part."""

import random
import struct

import numpy as np
import pytest

import feedline as fl
from feedline import audio
from feedline.formats.audio.mp3 import whole_frames
from support.sounds import encoded

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 30000)
TAG = b"ID3\3\0\0\0\0\x10\0" + bytes(2048)


def file_of(kind, samples=NOISE, rate=16000, subtype=None):
    return encoded(samples, rate, kind, subtype).tobytes()


def decoded(content):
    return audio.Decode()(np.frombuffer(content, np.uint8))[0]


def as_streamed(mp3):
    """Without its first frame, which counts the others. An encoder that writes to a pipe leaves it out."""
    return mp3[next(n for n in range(1500) if whole_frames(mp3[:n])[0]) :]


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
@pytest.mark.parametrize("tag", [b"", TAG], ids=["bare", "tagged"])
def test_an_mp3_file_of_varying_bit_rate_is_read_to_its_end_without_a_count(rate, tag):
    counted = file_of("MP3", np.concatenate([NOISE[:5000], np.zeros(200000), NOISE[:3000]]), rate)
    whole, found = decoded(counted), decoded(tag + as_streamed(counted) + b"TAG" + bytes(125))
    delay = 576 + 529  # of the encoder and the decoder, which the first frame would have told
    assert len(whole) == 208000 <= len(found) - delay < 208000 + 2 * 1152
    assert np.allclose(found[delay:][: len(whole)], whole, atol=1e-5)


@pytest.mark.parametrize(("kind", "between"), [("MP3", b""), ("MP3", TAG), ("OGG", b"")], ids=[1, 2, 3])
def test_joined_files_are_not_taken_for_the_first(kind, between):
    file = file_of(kind)
    assert len(decoded(file)) == len(NOISE)
    with pytest.raises(fl.DataError, match="several files joined"):
        decoded(file + between + file)


def test_a_header_that_was_never_finished_is_named():
    wav, flac = file_of("WAV"), file_of("FLAC")
    for content in (
        wav[:4] + struct.pack("<I", 36) + wav[8:40] + bytes(4) + wav[44:],
        flac[:22] + bytes(4) + flac[26:],
    ):
        with pytest.raises(fl.DataError, match="does not tell its length"):
            decoded(content)
    assert len(decoded(file_of("WAV", NOISE[:0]))) == 0


@pytest.mark.parametrize(
    ("kind", "subtype"), [("RF64", None), ("W64", None), ("AU", None), ("NIST", None), ("WAV", "GSM610")]
)
def test_other_files_that_are_named_wav_are_read_whole_or_not_at_all(kind, subtype):
    file = file_of(kind, subtype=subtype)
    assert len(NOISE) <= len(decoded(file)) < len(NOISE) + 640
    with pytest.raises(fl.DataError, match="cut off"):
        decoded(file[: len(file) // 2])


def test_a_cut_sphere_file_of_two_channels_is_noticed():
    file = file_of("NIST", np.stack([NOISE, NOISE]))
    with pytest.raises(fl.DataError, match="cut off"):
        decoded(file[: len(file) * 3 // 4])
    counting_both = file.replace(b"sample_count -i 30000", b"sample_count -i 60000")
    assert audio.Decode()(np.frombuffer(counting_both, np.uint8)).shape == (2, len(NOISE))


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_an_ogg_file_that_is_cut_in_its_last_page_is_noticed(subtype):
    file = file_of("OGG", np.tile(NOISE, 3), subtype=subtype)
    assert len(decoded(file + b"TAG" + bytes(125))) == 3 * len(NOISE)
    for end in (-1, *(file.rfind(b"OggS") + more for more in (0, 3, 10, 28))):
        with pytest.raises(fl.DataError, match="cut off"):
            decoded(file[:end])


def test_damage_anywhere_in_an_mp3_file_gives_samples_or_a_data_error():
    rng, file = random.Random(0), TAG + as_streamed(file_of("MP3", np.append(NOISE[:3000], np.zeros(20000))))
    for _ in range(150):
        damaged = bytearray(
            file[: rng.choice([len(file), rng.randrange(len(file))])] + b"ID3"[: rng.randrange(4)]
        )
        for _ in range(3):
            at = rng.randrange(len(damaged))
            damaged[at : at + 3] = rng.choice([b"ID3", b"TAG", b"\xff" + rng.randbytes(2)])
        assert whole_frames(bytes(damaged))[1] <= len(damaged)
        try:
            assert decoded(bytes(damaged)).ndim == 1
        except fl.DataError as error:
            assert error.__cause__ is None
