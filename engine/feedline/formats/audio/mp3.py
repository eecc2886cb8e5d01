"""Counting an MP3 file's samples by its frames. The library trusts a header, or guesses."""

from __future__ import annotations

from functools import lru_cache

_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_AT_LOW_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_RATES = (44100, 48000, 32000, 0)
_MPEG_1, _SLOWER = 3, {3: 1, 2: 2, 0: 4}


def whole_frames(data: bytes) -> tuple[int, int]:
    """The samples in each channel, and the offset after them. It ends at anything but a frame or a tag."""
    at = samples = end = 0
    while True:
        size, count = _frame(head := data[at : at + 3])
        if size and at + size <= len(data):
            end = at = at + size
            samples += count
        elif head == b"ID3":
            at += 10 + sum(byte << 7 * n for n, byte in enumerate(data[at + 9 : at + 5 : -1]))
        elif head == b"TAG":
            at += 128
        else:
            return samples, end


@lru_cache(maxsize=1024)
def _frame(head: bytes) -> tuple[int, int]:
    """The bytes and the samples of a Layer III frame, or zeros."""
    if len(head) < 3 or head[0] != 0xFF or head[1] & 0xE6 != 0xE2:
        return 0, 0
    version, rate = head[1] >> 3 & 3, _RATES[head[2] >> 2 & 3]
    samples, table = (1152, _KILOBITS) if version == _MPEG_1 else (576, _KILOBITS_AT_LOW_RATES)
    if not (rate and (kilobits := table[head[2] >> 4]) and version in _SLOWER):
        return 0, 0
    return samples * 125 * kilobits * _SLOWER[version] // rate + (head[2] >> 1 & 1), samples
