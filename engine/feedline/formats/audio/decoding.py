"""From the bytes of a sound file to samples, and from samples to a WAV file."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np

from feedline._extras import require
from feedline.data import Array, TensorSpec
from feedline.errors import DataError, FeedlineError

MAX_SAMPLES = 2**28
"""Of one sound, over all its channels: 50 minutes of stereo at 44.1 kHz."""

_SHORTER_THAN_SAID = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.M)
_UNKNOWN_SIZE = 0x7FFF0000
"""A program that writes a WAV file to a pipe puts about this, or more, for its size."""
_CUT_OFF = "the file is cut off. Restore or remove it."


def check_samples(count: float) -> None:
    if count > MAX_SAMPLES:
        raise DataError(
            f"the sound would have more than the limit of {MAX_SAMPLES:,} samples. Cut it into clips."
        )


def _opened(data: Array | bytes) -> Any:
    soundfile = require("soundfile", "audio")
    try:
        return soundfile.SoundFile(io.BytesIO(data))  # type: ignore[arg-type]
    except soundfile.SoundFileError:
        raise DataError(
            "it is not a WAV, FLAC, MP3, Ogg or AIFF file, or it is damaged. Convert or remove it."
        ) from None


def header_of(data: Array | bytes) -> tuple[int, int, int]:
    """The sample rate, the channels, and the samples in each channel."""
    with _opened(data) as file:
        return file.samplerate, file.channels, file.frames


def encoded_spec(first_file: Array | bytes | None) -> TensorSpec:
    """Of a column of sound files. It takes the first one's rate; Decode reports a file that has another."""
    try:
        rate = None if first_file is None else header_of(first_file)[0]
    except FeedlineError:  # Decode will say what is wrong, with the row
        rate = None
    return TensorSpec(np.dtype(np.uint8), (-1,), "encoded_audio", sample_rate=rate)


def decode_audio(data: Array) -> tuple[Array, int]:
    """float32 samples of the shape (time, channels), with full scale at 1, and their rate."""
    with _opened(data) as file:
        if _is_cut_off(file):
            raise DataError(_CUT_OFF)
        check_samples(file.frames * file.channels)
        whole_numbers = file.subtype == "PCM_16"  # the library would convert them 8 KB at a time
        try:
            samples = file.read(dtype="int16" if whole_numbers else "float32", always_2d=True)
        except require("soundfile", "audio").SoundFileError:
            raise DataError("the file is damaged or cut off. Restore or remove it.") from None
        # Without a header that counts them, the length of an MP3 file is only an estimate.
        if len(samples) < file.frames and (file.format != "MP3" or _counts_frames(data)):
            raise DataError(_CUT_OFF)
        rate = file.samplerate
    return (np.multiply(samples, np.float32(2**-15)) if whole_numbers else samples), rate


def _is_cut_off(file: Any) -> bool:
    """The library reads what is left of such a file, and only notes it in its log."""
    log = file.extra_info
    if (sizes := _SHORTER_THAN_SAID.search(log)) is not None:
        return int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_SIZE
    return file.format == "OGG" and "end-of-stream" in log.lower().replace("end of stream", "end-of-stream")


def _counts_frames(data: Array) -> bool:
    return re.search(rb"(Xing|Info)\0\0\0", data.tobytes()) is not None


def wav_bytes(samples: Array, rate: int) -> bytes:
    """Of samples with the shape (channels, time). What lies past full scale is clipped."""
    import wave

    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((len(samples), 2, rate, 0, "NONE", ""))
        scaled = np.clip(np.rint(np.nan_to_num(samples.T) * 32768.0), -32768, 32767)
        file.writeframes(scaled.astype("<i2").tobytes())
    return buffer.getvalue()
