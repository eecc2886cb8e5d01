"""Text files as blocks of numbered lines."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedline.errors import DataError, PlanError
from feedline.limits import MAX_LINE_CHARACTERS

_FIRST_BLOCK = 2**13
_LARGEST_BLOCK = 2**19
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # bytes that did not decode come as surrogates
_IF_BINARY = "A workbook, an archive or another binary file must first be saved or unpacked as text."


@dataclass
class Block:
    """A run of rows as text. `lines` has the line on which each starts, and `faults` why some are bad."""

    path: Path
    lines: Sequence[int]
    texts: list[str]
    faults: dict[int, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def only(self, rows: Sequence[int]) -> Block:
        if len(rows) == len(self.texts):
            return self
        faults = {new: self.faults[old] for new, old in enumerate(rows) if old in self.faults}
        return Block(self.path, [self.lines[row] for row in rows], [self.texts[row] for row in rows], faults)


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()
    except (LookupError, ValueError):
        raise PlanError(f"there is no encoding {encoding!r}. Try 'utf-8', 'utf-16' or 'cp1252'.") from None


def wrong_encoding(encoding: str) -> str:
    name = "UTF-8" if encoding.lower() in ("utf-8", "utf-8-sig") else encoding
    advice = "If it is other text, set encoding to the file's own, such as 'cp1252' or 'utf-16'."
    return f"this is not {name} text. {advice} {_IF_BINARY}"


def line_blocks(path: Path, encoding: str, newline: str | None = None) -> Iterator[Block]:
    """Every line, with its line end. `newline` is that of `open`. A file named *.gz is unpacked."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number, size = 1, _FIRST_BLOCK
    try:
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline=newline) as file:
            while text := file.read(size):
                rest = file.readline(MAX_LINE_CHARACTERS)
                if len(rest) == MAX_LINE_CHARACTERS:
                    raise too_long(path, number + text.count("\n"))
                text += rest
                lines = io.StringIO(text, newline="" if newline == "" else "\n").readlines()
                block = Block(path, range(number, number + len(lines)), lines)
                if "\0" in text or (not text.isascii() and _NOT_TEXT.search(text)):
                    faults = ((row, _fault(line, encoding)) for row, line in enumerate(lines))
                    block.faults = {row: fault for row, fault in faults if fault}
                yield block
                number, size = number + len(lines), min(size * 4, _LARGEST_BLOCK)
    except UnicodeError:
        raise DataError(wrong_encoding(encoding), place=str(path)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DataError("it is not a whole gzip file. Copy or pack it again.", place=str(path)) from None
    except OSError as error:
        raise DataError(f"{error.strerror or error}. Check the path.", place=str(path)) from None


def filled_lines(path: Path, encoding: str) -> Iterator[Block]:
    """The lines that hold more than whitespace."""
    for block in line_blocks(path, encoding):
        yield block.only([row for row, line in enumerate(block.texts) if not line.isspace()])


def too_long(path: Path, line: int) -> DataError:
    return DataError(
        f"this row is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Check that the file has a row on each line and that every quote is closed.",
        place=f"{path}, line {line}",
    )


def _fault(line: str, encoding: str) -> str:
    if not (found := _NOT_TEXT.search(line)):
        return ""
    if found[0] == "\0":
        return f"it holds a NUL character, which text cannot. If it is UTF-16, set encoding. {_IF_BINARY}"
    return wrong_encoding(encoding)
