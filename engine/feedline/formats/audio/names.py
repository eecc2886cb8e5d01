"""Telling sound files by their names and first bytes, without loading a decoder."""

import re

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff")

_START = re.compile(
    rb"(RIFF|RF64)....WAVE|FORM....AIF|fLaC|OggS|ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", re.S
)


def is_audio(first_bytes: bytes) -> bool:
    """Twelve bytes are enough."""
    return _START.match(first_bytes) is not None
