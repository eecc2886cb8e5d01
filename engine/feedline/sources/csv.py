"""CSV and other delimited text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from feedline.data import TEXT
from feedline.errors import DataError, PlanError
from feedline.formats.tables.lines import Block, check_encoding
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._files import expand
from feedline.sources._lines import ENCODING_HELP, LineReader, with_faults
from feedline.sources._table import TableSource, schema_of

if TYPE_CHECKING:
    from feedline.formats.tables.cells import CellType
    from feedline.formats.tables.csv_layout import Layout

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

    suffixes = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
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

    def open_table(self) -> StreamReader:
        return _Reader(self)

    def layout(self, path: Path) -> Layout:
        from feedline.formats.tables.csv_layout import find_layout
        from feedline.formats.tables.delimited import Dialect

        dialect = Dialect(self._delimiter, self.quote, self.tidy)
        return find_layout(path, self.encoding, dialect, self.skip_lines, self.column_names)


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in "\0\r\n"


class _Reader(LineReader):
    def __init__(self, source: Csv) -> None:
        from feedline.formats.tables.cells import CellType, infer_dtype

        super().__init__(expand(source.paths, source.suffixes))
        self._source = source
        first = source.layout(self._paths[0])
        self._names = _names(first)
        self._layouts = {first.path: (first, {name: k for k, name in enumerate(self._names)})}
        self._types: dict[str, CellType] = {}
        sample = self._sample()
        decimal = source.decimal or _decimal_mark(sample, first, source)
        for name, texts in sample.items():
            base = CellType(
                name, TEXT, missing=tuple(source.missing), decimal=decimal, thousands=source.thousands or ""
            )
            self._types[name] = source.cell_type(base, partial(infer_dtype, texts * source.infer_types, base))
        self.schema = schema_of(self._types.values())

    def _sample(self) -> dict[str, list[str]]:
        """The cells of the first good rows."""
        sample: dict[str, list[str]] = {name: [] for name in self._names}
        rows = size = 0
        for path in self._paths:
            layout, positions = self._layout(path)
            for block in layout.blocks():
                good = [row for row in range(len(block.texts)) if row not in block.faults]
                good = good[: _SAMPLE_ROWS - rows]
                if good:
                    arrays = layout.dialect.split(block.only(good), len(positions), list(positions.values()))
                    for name, array in zip(positions, arrays, strict=True):
                        sample[name] += array.to_pylist()
                rows, size = rows + len(good), size + sum(map(len, block.texts))
                if rows == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
                    return sample
        return sample

    def _layout(self, path: Path) -> tuple[Layout, dict[str, int]]:
        """A file's layout, and where it has each column."""
        if path not in self._layouts:
            layout = self._source.layout(path)
            names = _names(layout)
            if sorted(names) != sorted(self._names):
                spelled = {name.casefold(): name for name in self._names}
                names = [spelled.get(name.casefold(), name) for name in names]
            if sorted(names) != sorted(self._names):
                reason = f"its columns are {names}, but those of {self._paths[0].name} are {self._names}."
                raise DataError(
                    f"{reason} Read the files apart, or make their headers agree.", place=str(path)
                )
            self._layouts[path] = layout, {name: k for k, name in enumerate(names)}
        return self._layouts[path]

    def blocks(self, path: Path) -> Iterator[Block]:
        return self._layout(path)[0].blocks()

    def parse(self, block: Block, columns: Sequence[str]) -> Columns:
        layout, positions = self._layout(block.path)
        arrays = layout.dialect.split(block, len(positions), [positions[name] for name in columns])
        return {
            name: with_faults(*self._types[name].convert(array), block)
            for name, array in zip(columns, arrays, strict=True)
        }


def _names(layout: Layout) -> list[str]:
    names = [name or f"column_{position + 1}" for position, name in enumerate(layout.header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(
            f"the header has the name {name!r} twice. Name the columns in column_names, "
            f"and set skip_lines={layout.first_line - 1}.",
            place=str(layout.path),
        )
    return names


def _decimal_mark(sample: dict[str, list[str]], layout: Layout, source: Csv) -> str:
    if source.thousands in (",", "."):
        return "," if source.thousands == "." else "."
    if layout.dialect.delimiter == ",":
        return "."  # between commas, "1,5" is as likely a list as a number
    as_text = {name for name, kind in source.types.items() if kind in ("str", "class")} | {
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
            place=str(layout.path),
        )
    return "."
