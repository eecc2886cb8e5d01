"""The pages of a TIFF file, each of which can be given a plainer directory.

Pillow and OpenCV each turn, invert or scramble some kinds of page. Described as an upright page in which
black is zero, and one plane at a time, every kind comes out as it is stored.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from feedline.data import Array

_SUBFILE, _WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC = 254, 256, 257, 258, 259, 262
_ORIENTATION, _SAMPLES, _PLANAR, _EXTRA, _FORMAT, _XMP = 274, 277, 284, 338, 339, 700
_PER_PLANE = (_BITS, _FORMAT, 273, 279, 324, 325)  # also the offsets and sizes of strips and of tiles
_CODES = {1: "B", 3: "H", 4: "I", 7: "B", 16: "Q"}
_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_THUMBNAIL_OR_STENCIL = 0b101
_LOSSY = (6, 7)
_MOST_PAGES = 2**16
WHITE_IS_ZERO, GREY, RGB, CMYK = 0, 1, 2, 5


def is_tiff(data: Array) -> bool:
    return data[:4].tobytes() in _STARTS


def pages(data: Array) -> Iterator[Page]:
    """Up to the first that is damaged. Thumbnails and the smaller levels of a pyramid are not pages."""
    seen: set[int] = set()
    try:
        page = Page(data)
        yield page
        while page.following and page.following not in seen and len(seen) < _MOST_PAGES:
            seen.add(page.following)
            page = Page(data, page.following)
            if not page.first(_SUBFILE, 0) & _THUMBNAIL_OR_STENCIL:
                yield page
    except (struct.error, OverflowError):
        return


class Page:
    def __init__(self, data: Array, offset: int | None = None) -> None:
        self._data, self._is_first = data, offset is None
        self._order = order = "<" if data[0] == ord("I") else ">"
        # A BigTIFF has 8 bytes wherever a classic one has an offset.
        self._word, self._word_size, self._count = ("Q", 8, "Q") if ord("+") in data[2:4] else ("I", 4, "H")
        self._entry = struct.Struct(f"{order}HH{self._word}{self._word_size}s")
        (start,) = self._unpack(self._word, self._word_size) if offset is None else (offset,)
        (count,) = self._unpack(self._count, start)
        start += struct.calcsize(order + self._count)
        end = start + count * self._entry.size
        (self.following,) = self._unpack(self._word, end)
        self._entries = {entry[0]: entry[1:] for entry in self._entry.iter_unpack(data.data[start:end])}

    def _unpack(self, code: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + code, self._data.data, offset)

    def values(self, tag: int) -> tuple[int, ...]:
        kind, count, field = self._entries.get(tag, (0, 0, b""))
        try:
            code = f"{count}{_CODES[kind]}"
            if struct.calcsize(self._order + code) <= self._word_size:
                return struct.unpack_from(self._order + code, field)
            return self._unpack(code, *struct.unpack(self._order + self._word, field))
        except (KeyError, struct.error, OverflowError):
            return ()

    def first(self, tag: int, default: int) -> int:
        return next(iter(self.values(tag)), default)

    @property
    def size(self) -> tuple[int, int]:
        return self.first(_HEIGHT, 0), self.first(_WIDTH, 0)

    @property
    def bits(self) -> int:
        return self.first(_BITS, 1)

    @property
    def photometric(self) -> int:
        return self.first(_PHOTOMETRIC, GREY)

    @property
    def is_lossy(self) -> bool:
        return self.first(_COMPRESSION, 1) in _LOSSY

    @property
    def orientation(self) -> int:
        xmp = re.search(rb'tiff:Orientation(?:="|>)(\d)', bytes(n & 0xFF for n in self.values(_XMP)))
        value = self.first(_ORIENTATION, int(xmp[1]) if xmp else 1)
        return value if 1 <= value <= 8 else 1

    @property
    def colours(self) -> int:
        return {RGB: 3, CMYK: 4}.get(self.photometric, 1)

    @property
    def has_alpha(self) -> bool:
        """Pillow takes a fourth value that the file does not explain for alpha."""
        return self.first(_SAMPLES, 1) > self.colours and self.first(_EXTRA, 2) in (1, 2)

    @property
    def further_bands(self) -> int:
        """How many values of a pixel are neither colour nor alpha, such as infrared."""
        is_plain = self.photometric in (WHITE_IS_ZERO, GREY, RGB, CMYK)
        return max(self.first(_SAMPLES, 1) - self.colours - self.has_alpha, 0) if is_plain else 0

    @property
    def has_deep_planes(self) -> bool:
        is_planar = self.first(_PLANAR, 1) == 2 and self.first(_SAMPLES, 1) > 1
        return is_planar and self.bits > 8 and self.photometric in (WHITE_IS_ZERO, GREY, RGB, CMYK)

    def plain(self) -> Array:
        """A file of this page alone, which no decoder turns or inverts."""
        changes: dict[int, Sequence[int]] = {_ORIENTATION: [1]} if self.orientation != 1 else {}
        if self.photometric == WHITE_IS_ZERO:
            changes[_PHOTOMETRIC] = [GREY]
        return self._with(changes) if changes or not self._is_first else self._data

    def plane(self, number: int) -> Array:
        """A grey file of one of the page's planes."""
        changes: dict[int, Sequence[int]] = {_EXTRA: []}
        changes |= {tag: [1] for tag in (_ORIENTATION, _PHOTOMETRIC, _SAMPLES, _PLANAR)}
        for tag in _PER_PLANE:
            values = self.values(tag)
            share = len(values) // self.first(_SAMPLES, 1)
            changes[tag] = values[number * share : (number + 1) * share] if share else values
        return self._with(changes)

    def _with(self, changes: Mapping[int, Sequence[int]]) -> Array:
        """The file with another first directory. A tag with no values is taken out."""
        content, entries = bytearray(self._data.data), dict(self._entries)
        content += bytes(len(content) % 2)
        for tag, values in changes.items():
            entries.pop(tag, None)
            if values:
                kind = 3 if max(values) < 2**16 else 4 if max(values) < 2**32 else 16
                packed = struct.pack(f"{self._order}{len(values)}{_CODES[kind]}", *values)
                if len(packed) > self._word_size:
                    content, packed = content + packed, struct.pack(self._order + self._word, len(content))
                entries[tag] = (kind, len(values), packed)
        struct.pack_into(self._order + self._word, content, self._word_size, len(content))
        content += struct.pack(self._order + self._count, len(entries))
        content += b"".join(self._entry.pack(tag, *entries[tag]) for tag in sorted(entries))
        return np.frombuffer(content + bytes(self._word_size), np.uint8)
