"""CSV: cutting lines into rows, and rows into cells.

Rows are checked here before pyarrow splits them, because it cannot say on which line a bad row is, leave a
gap for it, or notice a quote that is never closed.
"""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.csv

from feedline._wording import counted
from feedline.formats.tables.cells import is_number_like
from feedline.formats.tables.lines import Block, Piece, too_long
from feedline.limits import MAX_LINE_CHARACTERS

_BAD_QUOTE = (
    "a cell starts with a quote that is not closed where the cell ends. Double the quotes inside a quoted "
    "cell or, if the file does not quote its cells, set quote=''."
)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    tidy: bool
    """Spaces around cells, and empty cells past the last column, do not count."""

    @cached_property
    def _padding(self) -> str:
        return " \t\xa0".replace(self.delimiter, "") if self.tidy else ""

    @cached_property
    def _syntax(self) -> dict[str, str]:
        quote = re.escape(self.quote) or "(?!)"
        delimiter, pad = re.escape(self.delimiter), f"[{self._padding}]" if self._padding else "(?!)"
        inside = f"(?:[^{quote}]++|{quote}{quote})*+" if self.quote else ""
        quoted, bare = f"{quote}{inside}{quote}", rf"(?!{quote})[^{delimiter}\r\n]*+"
        cell = f"(?:{pad})*+(?:{quoted}(?:{pad})*+|{bare})"
        return {
            "cell": f"({cell})(?:{delimiter}|$)",
            "closed": rf"(?:{cell}{delimiter})*+{cell}[\r\n]*",
            "open": f"(?:{cell}{delimiter})*+(?:{pad})*+{quote}{inside}",
            "clean": f"(?:{quoted}|(?!{pad}){bare}(?<!{pad}))" if self._padding else f"(?:{quoted}|{bare})",
        }

    def rows(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Join the lines that a quoted cell spans."""
        closed, opened = (re.compile(self._syntax[name]).fullmatch for name in ("closed", "open"))
        held: list[tuple[int, str, str]] = []
        pieces: list[Piece] = []
        size = 0
        for block in blocks:
            text = "".join(block.texts)
            if not held and not (self.quote and self.quote in text):
                is_tidied = self.tidy and "\r" in text
                yield replace(block, texts=io.StringIO(text, None).readlines()) if is_tidied else block
                continue
            was_held, pieces = bool(held), [*(pieces if held else ()), *block.pieces]
            rows: list[tuple[int, str, str]] = []
            spans_lines = False
            for row, (number, line) in enumerate(zip(block.lines, block.texts, strict=True)):
                fault = block.faults.get(row, "")
                # A line that goes on with a quoted cell reads like one that starts with a quote.
                if held and not (closed(self.quote + line) or opened(self.quote + line)):
                    rows += self._one_by_one(held)
                    held = []
                if not held and (self.quote not in line or closed(line)):
                    rows.append((number, line, fault))
                    continue
                if not held and not opened(line):
                    rows.append((number, line, fault or _BAD_QUOTE))
                    continue
                size = size + len(line) if held else len(line)
                held.append((number, line, fault))
                if size - (len(line) - len(line.rstrip("\r\n"))) > MAX_LINE_CHARACTERS:
                    raise too_long(block.file, held[0][0])
                if len(held) > 1 and closed(self.quote + line):
                    numbers, lines, faults = zip(*held, strict=True)
                    rows.append((numbers[0], "".join(lines), max(faults)))
                    held, spans_lines = [], True
            joined = _block(replace(block, pieces=pieces, spans_lines=spans_lines), rows)
            yield self._ended_alike(joined) if was_held or "\r" in text else joined
            if held:
                pieces = pieces[max(bisect_right(pieces, held[0][0], key=attrgetter("line")) - 1, 0) :]
        if held:
            yield self._ended_alike(_block(replace(block, pieces=pieces), self._one_by_one(held)))

    def _ended_alike(self, block: Block) -> Block:
        """Only at the ends of rows: a line end inside a cell is part of its text."""
        return (
            replace(block, texts=[row.rstrip("\r\n") + "\n" for row in block.texts]) if self.tidy else block
        )

    def swallowing_row(self, block: Block, width: int) -> int | None:
        """A row whose lines would each be a whole row if its quotes were only text, as stray ones are."""
        for row, text in enumerate(block.texts if block.spans_lines and width > 1 else ()):
            if len(lines := io.StringIO(text, None).readlines()) > 1 and row not in block.faults:
                cells = [line.split(self.delimiter) for line in lines if not line.isspace()]
                # Prose is full of commas, so between those it takes a column of numbers too.
                if {len(each) for each in cells} == {width} and (
                    self.delimiter == "\t"
                    or any(all(map(is_number_like, c)) for c in zip(*cells, strict=True))
                ):
                    return row
        return None

    def _one_by_one(self, lines: list[tuple[int, str, str]]) -> list[tuple[int, str, str]]:
        """A stray quote spoils its own line, not those that it seemed to take in."""
        closed = re.compile(self._syntax["closed"]).fullmatch
        return [
            (number, line, fault or ("" if closed(line) else _BAD_QUOTE)) for number, line, fault in lines
        ]

    def raw_cells(self, row: str) -> list[str]:
        """The cells of a row that `rows` found no fault with, still in their quotes."""
        row = row.rstrip("\r\n")
        if not self.quote or self.quote not in row:
            cells = row.split(self.delimiter)
        else:
            cells = re.findall(self._syntax["cell"], row + self.delimiter)[:-1]
        return [cell.strip(self._padding) for cell in cells]

    def cells(self, row: str) -> list[str]:
        quote = self.quote
        return [
            cell[1:-1].replace(quote * 2, quote) if quote and cell.startswith(quote) else cell
            for cell in self.raw_cells(row)
        ]

    def checked(self, block: Block, width: int) -> Block:
        """Without empty rows, and with every good row made of exactly `width` cells."""
        if not block.faults and self._is_plain(block.texts, width):
            return block
        cell, delimiter = self._syntax["clean"], re.escape(self.delimiter)
        is_clean = re.compile(rf"(?:{cell}{delimiter}){{{width - 1}}}{cell}[\r\n]*").fullmatch
        nothing = "\r\n" + (self._padding + self.delimiter + self.quote * (width > 1) if self.tidy else "")
        kept = [row for row, text in enumerate(block.texts) if text.strip(nothing)]
        block = block.only(kept)
        for row, text in enumerate(block.texts):
            if row in block.faults or is_clean(text):
                continue
            cells = self.raw_cells(text)
            while self.tidy and len(cells) > width and cells[-1] in ("", self.quote * 2):
                cells.pop()
            block.texts[row] = self.delimiter.join(cells) + "\n"
            if len(cells) != width:
                block.faults[row] = (
                    f"this row has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'column')}. A cell that holds {self.delimiter!r} needs quotes; "
                    "if that is not the file's delimiter, set delimiter."
                )
        return block

    def _is_plain(self, rows: list[str], width: int) -> bool:
        """A quick way to see that `checked` would change nothing."""
        text, delimiter = "\n" + "".join(rows) + "\n", self.delimiter
        marks = [self.quote, "\r", f"\n{delimiter * (width - 1)}\n"]
        for pad in self._padding:
            if pad in text:
                codes = np.frombuffer(text.encode("latin-1", "replace"), np.uint8)
                pads, ends = codes == ord(pad), (codes == ord(delimiter)) | (codes == ord("\n"))
                if (pads[1:] & ends[:-1]).any() or (pads[:-1] & ends[1:]).any():
                    return False
        text = text[:-1] if text.endswith("\n\n") else text
        if any(mark and mark in text for mark in marks):
            return False
        return set(map(str.count, rows, repeat(delimiter))) == {width - 1}

    def split(self, block: Block, width: int, wanted: Sequence[int]) -> list[pa.Array]:
        """These columns of a checked block, as text. Bad rows are empty."""
        blank = self.delimiter * (width - 1) + "\n"
        rows = block.texts
        if block.faults:
            rows = [blank if row in block.faults else text for row, text in enumerate(rows)]
        names = [str(position) for position in range(width)]
        # After a first line, pyarrow does not take a cell's first character for a byte-order mark.
        data = (blank + "".join(rows)).encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[position] for position in wanted],
            ),
        )
        return [table[names[position]].combine_chunks()[1:] for position in wanted]


def _block(like: Block, rows: list[tuple[int, str, str]]) -> Block:
    numbers = [number for number, _, _ in rows]
    unbroken = rows and numbers[-1] - numbers[0] == len(rows) - 1
    faults = {row: fault for row, (_, _, fault) in enumerate(rows) if fault}
    lines = range(numbers[0], numbers[-1] + 1) if unbroken else numbers
    return replace(like, lines=lines, texts=[text for _, text, _ in rows], faults=faults)
