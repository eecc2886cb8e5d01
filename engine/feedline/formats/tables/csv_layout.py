"""Finding the delimiter and the header of a CSV file from its first rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, pairwise

from feedline.errors import DataError
from feedline.formats.tables.cells import is_number_like, is_word
from feedline.formats.tables.delimited import Dialect
from feedline.formats.tables.lines import LINE_END, Block, inner_line_ends

_DELIMITERS = "\t;,|"
_HEAD_ROWS = 100
_HEAD_CHARACTERS = 2**22
_HINT = re.compile(r"sep=([^\w\"\r\n])\s*", re.I | re.A)  # spreadsheets read and write this first line
_TOTAL = re.compile(r"(Grand [Tt]otal|GRAND TOTAL|Totals?|TOTALS?):?")
_TSV = re.compile(r"\.tsv(\.\w+)?$", re.I)
_NOTE_ROWS = 10
_NOTE = re.compile(r":|^#|\d{4}")
_COMMENT = re.compile(r"(#+|//) ")
_DATE_OR_KEY = re.compile(r"\d{4}|: ")

_Row = tuple[int, list[str]]
"""A line number, and the cells without the empty ones at their end."""


@dataclass(frozen=True)
class Layout:
    """How one file is laid out. Its rows start at the line `first_line`."""

    file: str
    dialect: Dialect
    first_line: int
    header: tuple[str, ...] = ()
    header_text: str = ""

    def rows(self, lines: Iterable[Block]) -> Iterator[Block]:
        return self.dialect.rows(_from_line(lines, self.first_line))

    def blocks(self, lines: Iterable[Block], to_the_end: bool = True) -> Iterator[Block]:
        """The rows under the header, checked against it."""
        blocks = (self.dialect.checked(block, len(self.header)) for block in self.rows(lines))
        headers = self._header_spellings()
        for block, following in pairwise(chain((block for block in blocks if block.texts), [None])):
            assert block is not None
            if any(header in block.texts for header in headers):
                repeats = (row for row, text in enumerate(block.texts) if text in headers)
                block.faults |= dict.fromkeys(repeats, "the header comes again here. Remove this line.")
            last = len(block.texts) - 1
            is_last = following is None and to_the_end
            if is_last and last not in block.faults and self._is_total(block.texts[last]):
                block.faults[last] = (
                    "this last row looks like a total. Remove it or, if it is data, set tidy=False."
                )
            yield block

    def _header_spellings(self) -> set[str]:
        """The header as a checked row, where files were joined. Each may bring its byte-order mark."""
        if not (self.dialect.tidy and self.header_text):
            return set()
        marks = ["\ufeff", ""] if len(self.header) > 1 else ["\ufeff"]  # a lone name may be a value too
        forms = self.header_text, self.dialect.delimiter.join(self.header) + "\n"
        texts = [mark + form for mark in marks for form in forms]
        return set(self.dialect.checked(Block(self.file, range(len(texts)), texts), len(self.header)).texts)

    def _is_total(self, row: str) -> bool:
        cells = [cell for cell in self.dialect.cells(row) if cell] if self.dialect.tidy else []
        return len(cells) > 1 and bool(_TOTAL.fullmatch(cells[0])) and all(map(is_number_like, cells[1:]))


class Head:
    """The lines of a file, of which those that were looked at can be looked at again."""

    def __init__(self, file: str, lines: Iterator[Block]) -> None:
        self.file = file
        self._lines, self._seen = lines, list[Block]()

    def __iter__(self) -> Iterator[Block]:
        yield from self._seen.copy()
        for block in self._lines:
            self._seen.append(block)
            yield block

    def for_the_last_time(self) -> Iterator[Block]:
        seen, self._seen = self._seen, []
        return chain(seen, self._lines)


def find_layout(lines: Head, dialect: Dialect, skip_lines: int | None, names: Sequence[str]) -> Layout:
    """An empty delimiter and a `skip_lines` of None are worked out. With `names` there is no header line."""
    path = lines.file
    layout = Layout(path, dialect, (skip_lines or 0) + 1)
    if not dialect.delimiter:
        layout = _with_delimiter(layout, lines)
    if names:
        return replace(layout, header=tuple(names))
    head = [row for row in _head(layout, lines) if row[1].strip()]
    if not head:
        raise DataError("there is no header line. Check the file and skip_lines.", place=path)
    if head[0][2]:
        raise DataError(head[0][2], place=f"{path}, line {head[0][0]}")
    texts = {number: text for number, text, fault in head if not fault}
    rows = _cut(layout.dialect, texts)
    line = _header_line(layout, texts, rows) if skip_lines is None and dialect.tidy and rows else head[0][0]
    text = texts[line].lstrip("\ufeff") if dialect.tidy else texts[line]
    header = layout.dialect.cells(text)
    if dialect.tidy:
        header = [LINE_END.sub("\n", name.strip()) for name in header]
        used = max((len(cells) for number, cells in rows if number >= line), default=1)
        header = header[:used]
    spanned = inner_line_ends(text)
    return replace(layout, first_line=line + spanned + 1, header=tuple(header), header_text=text)


def _from_line(blocks: Iterable[Block], first: int) -> Iterator[Block]:
    for block in blocks:
        if (skipped := first - block.lines[0]) > 0:
            faults = {row - skipped: fault for row, fault in block.faults.items() if row >= skipped}
            block = replace(block, lines=block.lines[skipped:], texts=block.texts[skipped:], faults=faults)
        yield block


def _head(layout: Layout, lines: Head) -> list[tuple[int, str, str]]:
    """The line, text and fault of the first rows."""
    head, size = [], 0
    for block in layout.rows(lines):
        for row, text in enumerate(block.texts):
            head.append((block.lines[row], text, block.faults.get(row, "")))
            size += len(text)
            if len(head) == _HEAD_ROWS or size > _HEAD_CHARACTERS:
                return head
    return head


def _with_delimiter(layout: Layout, head: Head) -> Layout:
    """With the delimiter that cuts the most rows into the same number of cells."""

    def using(delimiter: str, quote: str = layout.dialect.quote) -> Layout:
        return replace(layout, dialect=Dialect(delimiter, quote, layout.dialect.tidy))

    def score(delimiter: str) -> tuple[int, int]:
        if not any(delimiter in line for line in lines):
            return 0, 0
        candidate = using(delimiter)
        rows = (text for _, text, fault in _head(candidate, head) if not fault)
        widths = Counter(len(candidate.dialect.raw_cells(text)) for text in rows)
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    lines = [text for _, text, _ in _head(using(",", ""), head)]
    if lines and (hint := _HINT.fullmatch(lines[0])):
        if not "\0" < hint[1] < "\x80":
            reason = f"the delimiter {hint[1]!r} is not supported. Save the file with commas or tabs."
            raise DataError(reason, place=f"{layout.file}, line {layout.first_line}")
        return replace(using(hint[1]), first_line=layout.first_line + 1)
    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # In a table of one column, a semicolon or two are part of the text.
    if 2 * scores[best][0] < sum(not line.isspace() for line in lines) and best not in lines[0]:
        best = "\t" if _TSV.search(layout.file) else ","
    return using(best if lines else ",")


def _cut(dialect: Dialect, texts: dict[int, str]) -> list[_Row]:
    rows = []
    for number, text in texts.items():
        cells = dialect.cells(text)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((number, cells))
    return rows


def _gaps(texts: dict[int, str], rows: list[_Row]) -> list[int]:
    """The positions of the rows that come after an empty one."""
    ends = [number + 1 + inner_line_ends(texts[number]) for number, _ in rows]
    return [k for k in range(1, len(rows)) if rows[k][0] > ends[k - 1]]


def _header_line(layout: Layout, texts: dict[int, str], rows: list[_Row]) -> int:
    """The first line or, where lines above it are plainly not the table, the one under them."""
    path, gaps = layout.file, _gaps(texts, rows)
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width == len(rows[0][1]), width))
    start = next(position for position, (_, cells) in enumerate(rows) if len(cells) >= width)
    line, header = rows[start]
    below = [cells for _, cells in rows[start + 1 :] if len(cells) >= width]
    numeric = [k for k in range(width) if 2 * sum(is_number_like(cells[k]) for cells in below) > len(below)]
    is_data = bool(numeric) and all(is_number_like(header[k]) for k in numeric)
    if start:
        set_apart = start in gaps or (numeric and all(len(c) == 1 for _, c in rows[:start]))
        if is_data or not set_apart:
            raise DataError(
                f"this line has fewer cells than the {width} of line {line} and most others. "
                f"If the header is on line {line}, set skip_lines={line - 1}. If it is here, "
                f"set skip_lines={rows[0][0] - 1} and quote the cells that hold the delimiter.",
                place=f"{path}, line {rows[0][0]}",
            )
    elif len(gaps) == 1 and gaps[0] < _NOTE_ROWS and _is_note(rows[: gaps[0]], rows[gaps[0] :]):
        raise _title_or_header(path, line, rows[gaps[0]][0])
    if later := _header_under_note(rows[start:], texts, numeric, layout.dialect.delimiter):
        raise _title_or_header(path, line, later)
    if is_data and [name for name in header if name] != [str(k) for k in range(sum(map(bool, header)))]:
        raise DataError(
            "this line looks like data, not like a header. If the file has none, set column_names. "
            f"If it is the header, set skip_lines={line - 1}.",
            place=f"{path}, line {line}",
        )
    return line


def _title_or_header(path: str, line: int, later: int) -> DataError:
    return DataError(
        f"this may be a title or a note. If the header is on line {later}, "
        f"set skip_lines={later - 1}. If it is here, set skip_lines={line - 1}.",
        place=f"{path}, line {line}",
    )


def _header_under_note(rows: list[_Row], texts: dict[int, str], numeric: list[int], delimiter: str) -> int:
    """The line of a row of names right under what may be a title or comment as wide as the table, or 0."""
    top, top_cells = rows[0]
    below = list(dropwhile(lambda row: _COMMENT.match(row[1][0]), rows[1:]))
    worded = [n for n, (_, row) in enumerate(below) if any(is_word(row[k]) for k in numeric if k < len(row))]
    heads_numbers = 0 < len(worded) < _NOTE_ROWS and worded[-1] == len(worded) - 1
    if len(below) < 2 or (numeric and 0 not in worded):
        return 0
    line, names = below.pop(worded[-1] if heads_numbers else 0)
    if len(names) < len(top_cells) or not all(map(is_word, filter(None, names))):
        return 0
    if any(
        name and name == cell for _, row in [rows[0], *below] for name, cell in zip(names, row, strict=False)
    ):
        return 0  # values recur in their column, and names do not
    spaced = delimiter + " "
    is_prose = spaced in texts[top] and spaced not in texts[line] and _DATE_OR_KEY.search(texts[top])
    return line if heads_numbers or is_prose or _COMMENT.match(top_cells[0]) else 0


def _is_note(above: list[_Row], below: list[_Row]) -> bool:
    """Whether the rows above the only empty one, though as wide as the table, seem not to belong to it."""
    if len(below) < 2 or any(map(is_number_like, below[0][1])):
        return False
    is_title = len(above) == 1 and len(above[0][1]) == 1
    return (
        is_title or any(_NOTE.search(cell) for cell in above[0][1]) or any(map(is_number_like, below[1][1]))
    )
