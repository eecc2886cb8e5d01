"""CSV and other delimited text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np

from feedline.data import TEXT, Schema
from feedline.errors import DataError, PlanError
from feedline.formats.tables.lines import Block, Extent, check_encoding, line_blocks
from feedline.notices import notify
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._learned import learned
from feedline.sources._lines import ENCODING_HELP, LineReader, with_faults
from feedline.sources._partitions import Partitions
from feedline.sources._shards import packed, plain_suffix
from feedline.sources._table import TableSource, column_spec
from feedline.storage import Location

if TYPE_CHECKING:
    from feedline.formats.tables.cells import CellType
    from feedline.formats.tables.csv_layout import Head, Layout

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 2**21
# With three digits after it, a comma may as well mark thousands.
_SURE_DECIMAL_COMMA = re.compile(
    r"[-+−]?([0-9.]+,([0-9]{1,2}|[0-9]{4,})|(0|[0-9]{4,}),[0-9]+)([eE][-+]?[0-9]+)?"
)
_POINTED = re.compile(r"[-+−]?[0-9]*\.[0-9]+")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}\.[0-9]{3}")


class Csv(TableSource, kind="csv"):
    """Rows of CSV or TSV files.

    Types are told from the first rows. A cell that does not fit its column's type is an error, never a
    reason to change the type.
    """

    suffixes = packed(".csv", ".tsv")
    paths: PathLike | Sequence[PathLike] = param("Files, patterns such as *.csv, or folders.", editor="file")
    delimiter: str | None = param(
        "The character between cells. By default a comma, semicolon, tab or bar, whichever fits.",
        default=None,
    )
    column_names: Sequence[str] = param("The columns of files that have no header line.", default=())
    skip_lines: int | None = param(
        "How many lines come before the header. By default a title is skipped where it plainly is one.",
        default=None,
        minimum=0,
        kw_only=True,
    )
    infer_types: bool = param("Off, every column that is not in types is text.", default=True, kw_only=True)
    missing: Sequence[str] = param(
        "Cells that mean no value, in columns other than text.", default=("",), kw_only=True
    )
    decimal: Literal[".", ","] | None = param(
        "The decimal mark. By default a point, or a comma where the first rows leave no doubt.",
        default=None,
        kw_only=True,
    )
    thousands: Literal[",", ".", " ", "'"] | None = param(
        "The mark between thousands, if there is one.", default=None, kw_only=True
    )
    quote: str = param("The character around cells. Empty if there is none.", default='"', kw_only=True)
    tidy: bool = param(
        "Ignore spaces around cells, rows of empty cells and empty cells past the last column.",
        default=True,
        kw_only=True,
    )
    encoding: str = param(ENCODING_HELP, default="utf-8-sig", kw_only=True)

    def validate(self) -> None:
        super().validate()
        check_encoding(self.encoding)
        if self.delimiter is not None and not _is_mark(self._delimiter):
            raise PlanError(f"delimiter must be one ASCII character such as ';', not {self.delimiter!r}.")
        if self.quote and (not _is_mark(self.quote) or self.quote in self._delimiter + ",;| \t"):
            raise PlanError(f"quote must be empty or a character such as '\"', not {self.quote!r}.")
        if self.thousands is not None and self.thousands == self.decimal:
            raise PlanError("decimal and thousands are the same mark. Change one of them.")

    @property
    def _delimiter(self) -> str:
        return (self.delimiter or "").replace("\\t", "\t")  # a tab cannot be typed into a form

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return plain_suffix(file) in ("", ".tab", ".psv")

    def open_table(self) -> StreamReader:
        return _Reader(self)

    def layout(self, path: Path | Location) -> Layout:
        with (place := Location(path)).open(unpack=True) as file:
            return self.find_layout(self.head(file, place, Extent()))

    def head(self, file: BinaryIO, path: Location, extent: Extent) -> Head:
        from feedline.formats.tables.csv_layout import Head

        return Head(str(path), line_blocks(file, str(path), self.encoding, "", extent))

    def find_layout(self, lines: Head) -> Layout:
        from feedline.formats.tables.csv_layout import find_layout
        from feedline.formats.tables.delimited import Dialect

        dialect = Dialect(self._delimiter, self.quote, self.tidy)
        return find_layout(lines, dialect, self.skip_lines, self.column_names)


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in "\0\r\n"


class _Reader(LineReader):
    def __init__(self, source: Csv) -> None:
        from feedline.formats.tables.csv_layout import Layout
        from feedline.formats.tables.delimited import Dialect

        super().__init__(shards := source.shards())
        self._source = source
        settings = (source.delimiter, source.column_names, source.skip_lines, source.quote, source.tidy)
        self.row_rule = repr((*settings, source.encoding))
        self._layouts: dict[int, tuple[Layout, dict[str, int]]] = {}
        layout, decimal, dtypes, slips = learned(source, self._files, self._learn)
        file, dialect, line, header, text = layout
        self._layouts[0] = self._with_positions(Layout(file, Dialect(*dialect), line, tuple(header), text))
        self._types = {
            name: source.cell_type(self._as_text(name, decimal), partial(np.dtype, dtype))
            for name, dtype in dtypes.items()
        }
        self.notices += slips
        self.partitions = Partitions(source, shards, self._types)
        self.schema = Schema({n: column_spec(c) for n, c in self._types.items()} | self.partitions.specs)

    def _as_text(self, name: str, decimal: str) -> CellType:
        from feedline.formats.tables.cells import CellType

        missing, thousands = tuple(self._source.missing), self._source.thousands or ""
        return CellType(name, TEXT, missing=missing, decimal=decimal, thousands=thousands)

    def _learn(self) -> tuple[Any, int]:
        from feedline.formats.tables.cells import infer_dtype

        source, sample, layout = self._source, self._sample(), self._layouts[0][0]
        decimal = source.decimal or _decimal_mark(sample, layout, source)
        dtypes = {
            name: infer_dtype(texts, self._as_text(name, decimal))
            for name, texts in sample.items()
            if source.infer_types and source.declared(name) is None
        }
        names = {name: dtypes.get(name, TEXT).str for name in sample}
        return (astuple(layout), decimal, names, list(_slips(sample, dtypes))), self._files_sampled

    def _sample(self) -> dict[str, list[str]]:
        """The cells of the first good rows."""
        sample: dict[str, list[str]] = {}
        rows = size = 0
        with closing(self.all_blocks()) as blocks:
            for number, block in blocks:
                layout, positions = self._layouts[number]
                good = [row for row in range(len(block.texts)) if row not in block.faults]
                good = good[: _SAMPLE_ROWS - rows]
                if good:
                    arrays = layout.dialect.split(block.only(good), len(positions), list(positions.values()))
                    for name, array in zip(positions, arrays, strict=True):
                        sample.setdefault(name, []).extend(array.to_pylist())
                rows, size = rows + len(good), size + sum(map(len, block.texts))
                if rows == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
                    break
        return {name: sample.get(name, []) for name in self._layouts[0][1]}

    def _with_positions(self, layout: Layout) -> tuple[Layout, dict[str, int]]:
        """Where a file has each of the first file's columns."""
        names = _names(layout)
        first = list(self._layouts[0][1]) if self._layouts else names
        if sorted(names) != sorted(first):
            spelled = {name.casefold(): name for name in first}
            names = [spelled.get(name.casefold(), name) for name in names]
        if sorted(names) != sorted(first):
            reason = f"its columns are {names}, but those of {self._files[0].name} are {first}."
            raise DataError(f"{reason} Read the files apart, or make their headers agree.", place=layout.file)
        return layout, {name: k for k, name in enumerate(names)}

    def blocks(self, number: int, file: BinaryIO, extent: Extent) -> Iterator[Block]:
        source, path = self._source, self._files[number]
        lines = source.head(file, path, extent)
        if number not in self._layouts:
            is_whole = not extent.offset and extent.stop is None
            self._layouts[number] = self._with_positions(self._layout(path, lines if is_whole else None))
        to_the_end = extent.stop is None or extent.stop >= path.size()
        return self._layouts[number][0].blocks(lines.for_the_last_time(), to_the_end)

    def _layout(self, path: Location, lines: Head | None) -> Layout:
        """A file that starts with the first file's header is laid out like it. `lines` are the whole file."""
        first = self._layouts[0][0] if self._layouts else None
        if first and first.first_line == 2 and len(first.header) > 1 and all(first.header):
            header = first.header_text.rstrip("\r\n")
            if lines is None:
                start = path.read_bytes(0, len(header.encode()) + 4).decode(self._source.encoding, "replace")
            else:
                start = next((block.texts[0] for block in lines), "")
            if start.startswith((header + "\n", header + "\r")):
                return replace(first, file=str(path))
        return self._source.layout(path) if lines is None else self._source.find_layout(lines)

    def first_line(self, number: int) -> int | None:
        return self._layouts[number][0].first_line

    def parse(self, number: int, block: Block, columns: Sequence[str]) -> Columns:
        layout, positions = self._layouts[number]
        if (row := layout.dialect.swallowing_row(block, len(positions))) is not None:
            notify(
                "stray-quote",
                f"At {block.place(row)}, a quote opens a cell that takes in the next lines, which look like "
                "rows of their own. If the file does not quote its cells, set quote=''.",
            )
        arrays = layout.dialect.split(block, len(positions), [positions[name] for name in columns])
        return {
            name: with_faults(*self._types[name].convert(array), block)
            for name, array in zip(columns, arrays, strict=True)
        }


def _slips(sample: dict[str, list[str]], dtypes: dict[str, np.dtype[Any]]) -> Iterator[str]:
    from feedline.formats.tables.cells import stray_word, twin_codes

    for name, dtype in dtypes.items():
        as_text = f"types={{{name!r}: 'str'}}"
        if dtype == TEXT and (word := stray_word(sample[name])) is not None:
            yield (
                f"The column {name!r} is text only because of a few cells such as {word[:40]!r}. If they "
                f"mean no value, list them in missing; otherwise set its type, as in {as_text}."
            )
        elif dtype.kind == "f" and (twins := twin_codes(sample[name])):
            yield (
                f"In the column {name!r}, {twins[0]} and {twins[1]} become one number. If they are codes, "
                f"set {as_text}; otherwise declare it as 'float64'."
            )


def _names(layout: Layout) -> list[str]:
    names = [name or f"column_{position + 1}" for position, name in enumerate(layout.header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(
            f"the header has the name {name!r} twice. Name the columns in column_names, "
            f"and set skip_lines={layout.first_line - 1}.",
            place=layout.file,
        )
    return names


def _decimal_mark(sample: dict[str, list[str]], layout: Layout, source: Csv) -> str:
    if source.thousands in (",", "."):
        return "," if source.thousands == "." else "."
    if layout.dialect.delimiter == ",":
        return "."  # between commas, "1,5" is as likely a list as a number
    as_text = {name for name, kind in source.types.items() if kind in ("str", "class", "json")} | {
        *source.class_names
    }
    numbers = [(name, text) for name, texts in sample.items() for text in texts if name not in as_text]
    if any(_SURE_DECIMAL_COMMA.fullmatch(text) for _, text in numbers):
        return ","
    # Semicolons come from the countries where 1.234 is over a thousand.
    pointed = [(name, text) for name, text in numbers if _POINTED.fullmatch(text)]
    doubtful = pointed and all(_GROUPED.fullmatch(text) for _, text in pointed)
    if doubtful and layout.dialect.delimiter == ";" and source.infer_types:
        name, text = pointed[0]
        raise DataError(
            f"the column {name!r} holds {text}, whose point may mark decimals or thousands. "
            "Set decimal='.' or thousands='.'.",
            place=layout.file,
        )
    return "."
