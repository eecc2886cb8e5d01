"""Text files as blocks of numbered lines."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline.data import Array
from feedline.errors import DataError, PlanError
from feedline.limits import MAX_LINE_CHARACTERS

_FIRST_BLOCK = 2**13
_LARGEST_BLOCK = 2**19
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # bytes that did not decode come as surrogates
_IF_BINARY = "A workbook, an archive or another binary file must first be saved or unpacked as text."
LINE_END = re.compile(r"\r\n?|\n")
_STATELESS = re.compile(r"utf-8|ascii|iso8859-\d+|cp125\d")
"""Encodings in which a line can be read without those before it."""


class Piece(NamedTuple):
    """Whole lines as the file has them, from which the offset of each can be worked out."""

    line: int
    offset: int
    text: str
    encoding: str
    newline: str

    def offsets(self) -> Array:
        lines = io.StringIO(self.text, self.newline).readlines()
        return np.cumsum([self.offset, *(_size(line, self.encoding) for line in lines[:-1])])


@dataclass
class Block:
    """A run of rows as text. `lines` has the line on which each starts, and `faults` why some are bad."""

    file: str
    lines: Sequence[int]
    texts: list[str]
    faults: dict[int, str] = field(default_factory=dict)
    pieces: Sequence[Piece] = ()
    """They hold its lines. There are none where reading cannot start at a line."""
    lone_returns: frozenset[int] = frozenset()
    """The lines that end in a bare carriage return, where others end in a line feed."""
    spans_lines: bool = False
    """Some rows take several lines."""
    end: int = 0
    """The line after the last that was read for it, whether that is a row or not."""

    def place(self, row: int) -> str:
        return f"{self.file}, line {self.lines[row]}"

    def only(self, rows: Sequence[int]) -> Block:
        if len(rows) == len(self.texts):
            return self
        faults = {new: self.faults[old] for new, old in enumerate(rows) if old in self.faults}
        lines, texts = [self.lines[row] for row in rows], [self.texts[row] for row in rows]
        return replace(self, lines=lines, texts=texts, faults=faults)

    def starts(self) -> tuple[Array, Array]:
        """Each row's offset in the file, and its line."""
        lines = np.asarray(self.lines, np.int64)
        return np.concatenate([piece.offsets() for piece in self.pieces])[lines - self.pieces[0].line], lines


class Extent(NamedTuple):
    """The part of a file to read, which starts at a line."""

    offset: int = 0
    line: int = 1
    stop: int | None = None
    block_size: int | None = None


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()
    except (LookupError, ValueError):
        raise PlanError(f"there is no encoding {encoding!r}. Try 'utf-8', 'utf-16' or 'cp1252'.") from None


def wrong_encoding(encoding: str) -> str:
    name = "UTF-8" if encoding.lower() in ("utf-8", "utf-8-sig") else encoding
    advice = "If it is other text, set encoding to the file's own, such as 'cp1252' or 'utf-16'."
    return f"this is not {name} text. {advice} {_IF_BINARY}"


def line_blocks(
    file: BinaryIO, place: str, encoding: str, newline: str | None = None, extent: Extent | None = None
) -> Iterator[Block]:
    """Every line, with its line end. `newline` is that of `open`, and `file` stands at the extent's start."""
    offset, number, stop, largest = extent or Extent()
    largest = min(largest or _LARGEST_BLOCK, _LARGEST_BLOCK)
    size = largest if offset else min(_FIRST_BLOCK, largest)
    codec = codecs.lookup(encoding).name
    plain = codec.removesuffix("-sig")
    has_offsets = file.seekable() and bool(_STATELESS.fullmatch(plain))
    source = io.BufferedReader(_Until(file, None if stop is None else stop - offset), 2**16)
    with io.TextIOWrapper(source, plain, "surrogateescape", newline or "") as reader:
        try:
            while text := reader.read(size):
                text += reader.readline(MAX_LINE_CHARACTERS + 2)
                if codec != plain and not offset and text[0] == "\ufeff":
                    text, offset = text[1:], len(codecs.BOM_UTF8)
                block = _block(text, place, number, encoding, newline)
                if has_offsets:
                    block.pieces = [Piece(number, offset, text, plain, newline or "")]
                offset += _size(text, plain) if has_offsets else 1
                number, size = number + len(block.texts), min(size * 4, largest)
                if block.texts:
                    yield block
        except UnicodeError:
            raise DataError(wrong_encoding(encoding), place=place) from None


def inner_line_ends(row: str) -> int:
    return len(LINE_END.findall(row.rstrip("\r\n")))


def without_blank_lines(block: Block) -> Block:
    if not any(map(str.isspace, block.texts)):
        return block
    return block.only([row for row, line in enumerate(block.texts) if not line.isspace()])


def _block(text: str, place: str, number: int, encoding: str, newline: str | None) -> Block:
    has_returns = newline != "\n" and "\r" in text
    lines = [] if has_returns else text.splitlines(keepends=True)
    # splitlines is the faster, but also cuts at form feeds and the like.
    if has_returns or len(lines) != text.count("\n") + (not text.endswith("\n")):
        lines = io.StringIO(text, newline if has_returns else "\n").readlines()
    block = Block(place, range(number, number + len(lines)), lines, end=number + len(lines))
    if len(text) > MAX_LINE_CHARACTERS:
        for row, line in enumerate(lines):
            if len(line.removesuffix("\n").removesuffix("\r")) > MAX_LINE_CHARACTERS:
                raise too_long(place, number + row)
    if "\0" in text or not (text.isascii() or _is_unicode(text)):
        faults = ((row, fault_in(line, encoding)) for row, line in enumerate(lines))
        block.faults = {row: fault for row, fault in faults if fault}
    if has_returns and 0 < text.count("\n") < len(lines) - (text[-1] not in "\r\n"):
        ends = enumerate(io.StringIO(text, ""), number)
        block.lone_returns = frozenset(line for line, kept in ends if kept[-1] == "\r")
    return block


def _is_unicode(text: str) -> bool:
    try:
        text.encode("utf-16-le")  # many times faster than a search for surrogates
    except UnicodeError:
        return False
    return True


def _size(text: str, encoding: str) -> int:
    return len(text) if text.isascii() else len(text.encode(encoding, "surrogateescape"))


class _Until(io.RawIOBase):
    """The next `size` bytes of a file, which it leaves open."""

    def __init__(self, file: Any, size: int | None) -> None:
        self._file, self._left = file, 2**63 if size is None else size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto1(memoryview(buffer)[: self._left]) if self._left > 0 else 0
        self._left -= count
        return count


def too_long(place: str, line: int) -> DataError:
    return DataError(
        f"this row is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Check that the file has a row on each line and that every quote is closed.",
        place=f"{place}, line {line}",
    )


def fault_in(line: str, encoding: str) -> str:
    if not (found := _NOT_TEXT.search(line)):
        return ""
    if found[0] == "\0":
        return f"it holds a NUL character, which text cannot. If it is UTF-16, set encoding. {_IF_BINARY}"
    return wrong_encoding(encoding)
