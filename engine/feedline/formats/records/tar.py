"""Reading the members of a tar archive in turn, from any member on, with any damage reported.

`tarfile` parses unusual headers. It does not walk the archive, as it would take a damaged header for the
end, stop at the first of several joined archives, and spend longer on a small member than decoding it takes.
"""

from __future__ import annotations

import tarfile
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple
from zlib import adler32

from feedline import limits
from feedline.errors import DataError
from feedline.formats.records.packing import compression_of
from feedline.storage.compression import unpacked

_BLOCK = 512
_ZEROS = bytes(_BLOCK)
_FILES, _LINKS, _ABOUT_THE_NEXT = (b"0", b"\0", b"7"), (b"1", b"2"), (b"x", b"X", b"L", b"K", b"g")
_WITHOUT_DATA = (*_LINKS, b"3", b"4", b"5", b"6")
_LARGEST_READ = 2**24


class Member(NamedTuple):
    name: str
    data: bytes | None
    """Empty if it was not wanted, and None for a link."""
    offset: int | None
    """Where its first header starts, unless the archive is compressed."""


class _Damaged(Exception):
    pass


def read_members(
    file: BinaryIO, place: str, wanted: Callable[[str], bool], stop: int | None = None
) -> Generator[Member, None, None]:
    """The files and links from where `file` stands. A last one with no name is foreign data past the end."""
    with ExitStack() as stack:
        offset = start = file.tell()
        head = file.peek(_BLOCK)[:_BLOCK] if not offset else b""  # type: ignore[attr-defined]
        if compression := not _is_header(head) and compression_of(head):
            file = stack.enter_context(unpacked(file, compression, place))
        zeros, extras = 0, dict[str, str]()
        try:
            while stop is None or offset < stop:
                header, start = file.read(_BLOCK), start if extras else offset
                offset += _BLOCK
                if header == _ZEROS or (zeros and not header.strip(b"\0")):
                    if not header:
                        return
                    zeros += 1
                    continue
                if zeros > 1 and not _is_header(header):
                    yield Member("", None, None)
                    return
                name, size, kind = _parsed(header)
                if kind not in _ABOUT_THE_NEXT:
                    name, size = extras.get("path", name), int(extras.get("size", size))
                size, zeros = 0 if kind in _WITHOUT_DATA else size, 0
                if not 0 <= size <= limits.MAX_RECORD_BYTES:
                    reason = f"it has {size:,} bytes, and the limit is {limits.MAX_RECORD_BYTES:,}."
                    raise DataError(reason, place=f"{place}, {name}")
                if kind == b"S" or (extras and any(key.startswith("GNU.sparse") for key in extras)):
                    reason = "it is stored as a sparse file. Write the archive again without --sparse."
                    raise DataError(reason, place=f"{place}, {name}")
                is_file = kind in _FILES and not name.endswith("/")
                data = _data(file, size, kind in _ABOUT_THE_NEXT or (is_file and wanted(name)))
                offset += size + -size % _BLOCK
                if kind in _ABOUT_THE_NEXT:
                    extras |= _extras(kind, data)
                    continue
                extras = {}
                if is_file or kind in _LINKS:
                    yield Member(name, data if is_file else None, None if compression else start)
        except (_Damaged, tarfile.HeaderError, ValueError):
            reason = "it is not a tar archive, or is damaged or cut off here. Copy or write the file again."
            raise DataError(reason, place=f"{place}, offset {start}") from None


def _is_header(block: bytes) -> bool:
    with suppress(tarfile.HeaderError, ValueError):
        return bool(_parsed(block))
    return False


def _parsed(header: bytes) -> tuple[str, int, bytes]:
    """A member's name, size and type."""
    if len(header) == _BLOCK and header.isascii() and not header[345]:
        # The low half of Adler's checksum is one more than the sum of so few bytes.
        total = (adler32(header) & 0xFFFF) - 1 - sum(header[148:156]) + 8 * ord(" ")
        if header[148:154] == b"%06o" % total and header[124:135].isdigit() and header[135] in b" \0":
            return header[:100].partition(b"\0")[0].decode(), int(header[124:135], 8), header[156:157]
    info = tarfile.TarInfo.frombuf(header, "utf-8", "replace")
    return info.name, info.size, info.type


def _data(file: BinaryIO, size: int, is_wanted: bool) -> bytes:
    """It leaves the file at the next header."""
    padding = -size % _BLOCK
    if not is_wanted and size > 2**16 and file.seekable():
        file.seek(size + padding, 1)  # if that is past the end, the next header is missing
        return b""
    parts = []
    while size:  # in parts, as the size may be a lie
        if not (part := file.read(min(size, _LARGEST_READ))):
            raise _Damaged
        size -= len(part)
        if is_wanted:
            parts.append(part)
    file.read(padding)
    return b"".join(parts)


def _extras(kind: bytes, data: bytes) -> dict[str, str]:
    """What a GNU long name or a PAX header says of the next member. The key "" marks that there was one."""
    if kind == b"L":
        return {"path": data.partition(b"\0")[0].decode(errors="replace")}
    found, at = {"": ""}, 0
    while kind in b"xX" and at < len(data) and data[at]:
        space = data.index(b" ", at)
        if not space < (end := at + int(data[at:space])) <= len(data):
            raise _Damaged
        key, _, value = data[space + 1 : end - 1].decode(errors="replace").partition("=")
        found[key], at = value, end
    return found
