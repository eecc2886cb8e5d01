"""JPEG files: a walk of the header, the one test of whether a file is whole, and decoding."""

from __future__ import annotations

import struct
import threading
from typing import NamedTuple

import numpy as np
import simplejpeg

from feedline.data import Array
from feedline.errors import DataError

_START, _END, _SCAN, _EXIF = b"\xff\xd8\xff", b"\xff\xd9", 0xDA, 0xE1
_SEQUENTIAL = (0xC0, 0xC1)
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_WITHOUT_LENGTH = frozenset({0x00, 0x01, *range(0xD0, 0xD9)})
_ORIENTATION_TAG = 0x0112
_MAX_SCANS = 1000
_CUT_OFF = "the JPEG file is cut off. Replace or remove it."
_DAMAGED = "the JPEG file's header is damaged. Replace or remove it."

# Colour is upsampled from the rows on both sides, so the last rows before a cut come out differently.
_CONTEXT_ROWS = 2
_MAX_SCRATCH_BYTES = 2**26
_scratch = threading.local()


class Header(NamedTuple):
    height: int
    width: int
    components: int
    orientation: int
    """EXIF's number, from 1 (upright) to 8."""
    single_scan: bool
    """Its rows are stored once, from the top down, so that decoding can stop at any of them."""
    height_offset: int
    scan_offset: int
    orientation_offset: int = 0


def is_jpeg(data: Array) -> bool:
    return data[:3].tobytes() == _START


def read_header(data: Array) -> Header:
    """Walk from marker to marker up to the first scan. A search would find the frame of an EXIF thumbnail."""
    view, at = data.data, 2
    frame = frame_kind = orientation = orientation_offset = 0
    try:
        while True:
            marker = view[at + 1]
            if view[at] != 0xFF or marker == 0xFF or marker in _WITHOUT_LENGTH:
                at += 1  # decoders step over fill and stray bytes
                continue
            end = at + 2 + (view[at + 2] << 8 | view[at + 3])
            if marker == _SCAN:
                break
            if marker in _FRAMES:
                if frame or end < at + 10:
                    raise DataError(_DAMAGED)
                frame, frame_kind = at + 5, marker
            elif marker == _EXIF and not orientation and bytes(view[at + 4 : at + 10]) == b"Exif\0\0":
                orientation, within = _orientation(view[at + 10 : end])
                orientation_offset = at + 10 + within
            at = end
        height, width, components = struct.unpack_from(">HHB", view, frame)
        single_scan = frame_kind in _SEQUENTIAL and view[at + 4] == components
    except (IndexError, struct.error):
        raise DataError(_CUT_OFF) from None
    if not (frame and height and width):
        raise DataError(_DAMAGED)
    return Header(height, width, components, orientation or 1, single_scan, frame, end, orientation_offset)


def _orientation(tiff: memoryview) -> tuple[int, int]:
    """The number, and the offset of its lowest byte. Damaged EXIF data counts as upright, as in viewers."""
    order = "<" if bytes(tiff[:2]) == b"II" else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == _ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("I" if kind == 4 else "H"), tiff, entry + 8)
                lowest = entry + 8 + (0 if order == "<" else 3 if kind == 4 else 1)
                return int(value) if 1 <= value <= 8 else 1, lowest
    except struct.error:
        pass
    return 1, 0


def without_orientation(data: Array) -> Array:
    header, copy = read_header(data), data.copy()
    if header.orientation != 1:
        copy[header.orientation_offset] = 1
    return copy


def require_whole(data: Array, header: Header) -> None:
    """Every way of decoding relies on this test alone, so that stopping early cannot hide a cut-off file."""
    if header.single_scan and header.scan_offset < len(data) and data[-2:].tobytes() == _END:
        return
    content = data.tobytes()
    end = content.find(_END, header.scan_offset)  # cameras append previews and videos after it
    if end < 0 and not (header.single_scan and _lacks_only_its_end_marker(content)):
        raise DataError(_CUT_OFF)
    if content.count(bytes([0xFF, _SCAN]), header.scan_offset, end) > _MAX_SCANS:
        raise DataError(f"the JPEG file has more than {_MAX_SCANS} scans. Save it again or remove it.")


def _lacks_only_its_end_marker(content: bytes) -> bool:
    try:
        simplejpeg.decode_jpeg(content + _END, "GRAY", min_height=1, min_width=1, strict=True)
    except (ValueError, KeyError):
        return False
    return True


def decode(
    data: Array, header: Header, *, rows: int | None = None, shrink: int = 1, borrow: bool = False
) -> Array | None:
    """RGB pixels, or None for a file that this decoder cannot read.

    `shrink` is 1, 2, 4 or 8. Below the first `rows` of the result its content is arbitrary. With `borrow` the
    result lies in memory that this thread's next such call overwrites, which spares the page faults.
    """
    if header.components not in (1, 3):
        return None
    height, width = -(-header.height // shrink), -(-header.width // shrink)
    size, content = height * width * 3, data.data
    memory = _borrowed(size) if borrow else np.empty(size, np.uint8).data
    if rows is not None and header.single_scan and rows + _CONTEXT_ROWS < height:
        rows += _CONTEXT_ROWS
        content = memoryview(bytearray(content))  # unlike NumPy's copy, this does not give up the GIL
        struct.pack_into(">H", content, header.height_offset, rows * shrink)
    else:
        rows = height
    filled = _fill(memory[: rows * width * 3], content, (rows, width) if shrink > 1 else (0, 0))
    return np.ndarray((height, width, 3), np.uint8, memory) if filled else None


def _fill(memory: memoryview, data: memoryview, size: tuple[int, int]) -> bool:
    """Decode, and tell whether the last pixel was written.

    The library's own verdict will not do: it also covers what follows the last row, which is read differently
    once the height is lowered.
    """
    last = memory[-3:]
    for mark in (b"\x01\xfe\x02", b"\xfe\x01\xfd"):  # the pixel may equal one of them, but not both
        last[:] = mark
        try:  # noqa: SIM105 (suppress costs three Python calls an image)
            simplejpeg.decode_jpeg(data, min_height=size[0], min_width=size[1], buffer=memory, strict=False)
        except (ValueError, KeyError):
            pass
        if bytes(last) != mark:
            return True
    return False


def _borrowed(size: int) -> memoryview:
    memory: memoryview | None = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size, np.uint8).data
        if size <= _MAX_SCRATCH_BYTES:
            _scratch.memory = memory
    return memory
