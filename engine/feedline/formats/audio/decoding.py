"""From the bytes of a sound file to samples, and from samples to a WAV file."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np

from feedline._extras import require
from feedline.data import Array, TensorSpec
from feedline.errors import DataError, FeedlineError
from feedline.formats.audio.mp3 import whole_frames

MAX_SAMPLES = 2**28
"""Of one sound, over all its channels: 50 minutes of stereo at 44.1 kHz."""

_SHORTER_THAN_SAID = re.compile(
    r"^\s*(?:data|SSND|Data Size|Riff size|riff) +: (\d+) \(should be (\d+)\)", re.M
)
_UNKNOWN_SIZE = 0x7FFF0000
"""A program that writes a WAV file to a pipe puts about this, or more, for its size."""
_NO_LENGTH = 2**63 - 1
_LONGEST_TAGS = 1024
_OGG_FIRST_PAGE, _OGG_MIDDLE_PAGE = b"OggS\0\2", b"OggS\0\0"
_OGG_HEAD, _OGG_LAST = 27, 4
"""A page's head ends with the number of its segments, whose sizes follow. The other is a flag in it."""
_MP3_PADDING = 5 * 1152
"""More than the samples in the header's own frame, and those that an encoder adds at both ends."""
_MOST_COPIES = 24
"""The highest bit rate is 20 times the lowest."""
_CUT_OFF = "the file is cut off. Restore or remove it."
_JOINED = "it is several files joined, and only the first would be read. Convert it to one."
_UNFINISHED = "its header does not tell its length, as when it was written to a pipe. Convert it to a file."


def check_samples(count: float) -> None:
    if count > MAX_SAMPLES:
        raise DataError(
            f"the sound would have more than the limit of {MAX_SAMPLES:,} samples. Cut it into clips."
        )


class _Content(io.BytesIO):
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Damage can make the library seek before the start. An error in its callback is only printed."""
        return self.tell() if offset < 0 and whence == io.SEEK_SET else super().seek(offset, whence)


def _opened(data: Array | bytes) -> Any:
    soundfile = require("soundfile", "audio")
    try:
        return soundfile.SoundFile(_Content(data))  # type: ignore[arg-type]
    except soundfile.SoundFileError:
        raise DataError(
            "it is not a WAV, FLAC, MP3, Ogg or AIFF file, or it is damaged. Convert or remove it."
        ) from None


def _header_of(data: Array | bytes) -> tuple[int, int, int]:
    """The sample rate, the channels, and the samples in each channel."""
    with _opened(data) as file:
        return file.samplerate, file.channels, file.frames


def encoded_spec(first_file: Array | bytes | None) -> TensorSpec:
    """Of a column of sound files. It takes the first one's rate; Decode reports a file that has another."""
    try:
        rate = None if first_file is None else _header_of(first_file)[0]
    except FeedlineError:  # Decode will say what is wrong, with the row
        rate = None
    return TensorSpec(np.dtype(np.uint8), (-1,), "encoded_audio", sample_rate=rate)


def decode_audio(data: Array) -> tuple[Array, int]:
    """float32 samples of the shape (time, channels), with full scale at 1, and their rate."""
    content = data.tobytes()
    with _opened(content) as file:
        if fault := _fault_of(file, content):
            raise DataError(fault)
        samples = _mp3_samples(file, content) if file.format == "MP3" else _samples(file, file.frames)
        return samples, file.samplerate


def _samples(file: Any, count: int, is_estimate: bool = False) -> Array:
    check_samples(count * file.channels)
    whole_numbers = file.subtype == "PCM_16"  # the library would convert them 8 KB at a time
    try:
        samples: Array = file.read(count, dtype="int16" if whole_numbers else "float32", always_2d=True)
    except require("soundfile", "audio").SoundFileError:
        raise DataError("the file is damaged or cut off. Restore or remove it.") from None
    if len(samples) < count and not is_estimate:
        raise DataError(_CUT_OFF)
    return np.multiply(samples, np.float32(2**-15)) if whole_numbers else samples


def _mp3_samples(file: Any, content: bytes) -> Array:
    count, end = whole_frames(content)
    if re.search(rb"(Xing|Info)\0\0\0", content):  # a header that counts the frames
        if count > file.frames + _MP3_PADDING:
            raise DataError(_JOINED)
        return _samples(file, file.frames)
    if count <= file.frames:
        return _samples(file, file.frames, is_estimate=True)
    # The library stops at its estimate, which goes by the file's size. So it is shown a longer file.
    with _opened(content[:end] * min(count // max(file.frames, 1) + 2, _MOST_COPIES)) as longer:
        return _samples(longer, count)


def _fault_of(file: Any, content: bytes) -> str | None:
    """The library reads a part of such a file, and at most notes that in its log."""
    if file.frames == _NO_LENGTH and file.format == "FLAC":
        return _UNFINISHED
    if not file.frames and len(content.partition(b"data\0\0\0\0")[2]) > _LONGEST_TAGS:
        return _UNFINISHED
    if file.format == "OGG":
        if 0 < content.find(_OGG_MIDDLE_PAGE) < content.rfind(_OGG_FIRST_PAGE):
            return _JOINED
        return None if _ends_its_stream(content) else _CUT_OFF
    if file.format == "NIST" and (said := re.search(rb"sample_count -i (\d{1,18})", content[:1024])):
        count = int(said[1])  # of one channel, though some writers count all
        return _CUT_OFF if file.frames < count != file.frames * file.channels else None
    sizes = _SHORTER_THAN_SAID.search(file.extra_info)
    return _CUT_OFF if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_SIZE else None


def _ends_its_stream(ogg: bytes) -> bool:
    """Whether the last page is marked as that, and whole. The log tells no part of one from a tag."""
    page = ogg[ogg.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEAD or not page[5] & _OGG_LAST:
        return False
    body = _OGG_HEAD + page[_OGG_HEAD - 1]
    return len(page) >= body + sum(page[_OGG_HEAD:body])


def wav_bytes(samples: Array, rate: int) -> bytes:
    """Of samples with the shape (channels, time). What lies past full scale is clipped."""
    import wave

    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((len(samples), 2, rate, 0, "NONE", ""))
        scaled = np.clip(np.rint(np.nan_to_num(samples.T) * 32768.0), -32768, 32767)
        file.writeframes(scaled.astype("<i2").tobytes())
    return buffer.getvalue()
