"""Parquet files."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from feedline._wording import some
from feedline.data import TEXT, Column, Failure, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import PathLike, param
from feedline.plan.blocks import FILE_START, Mark, RowRun, Span
from feedline.plan.source import Columns, StreamReader
from feedline.sources._fields import BYTE_STRING, with_evident_role
from feedline.sources._partitions import Partitions
from feedline.sources._shards import ShardReader
from feedline.sources._table import TableSource, column_spec
from feedline.storage import Location
from feedline.storage.waiting import at_once

if TYPE_CHECKING:
    from feedline.formats.tables.cells import CellType
    from feedline.formats.tables.parquet_schema import FileColumn

_RUN_ROWS = 8192
_FIRST_ROWS = 16
_SAMPLE_BYTES = 2**18
_FOOTERS_KEPT = 64
_FIRST_FOOTERS = 8


class Parquet(TableSource, kind="parquet"):
    """Rows of Parquet files.

    Lists become arrays, binary values uint8 vectors, and the members of a struct columns such as "a.b".
    Folders such as lang=de become columns too.
    """

    suffixes = (".parquet", ".parq", ".pq")
    paths: PathLike | Sequence[PathLike] = param(
        "Files, patterns such as *.parquet, or folders.", editor="file"
    )

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return not file.suffix  # as Hive and Athena write them

    @classmethod
    def looks_like(cls, file: Location) -> bool:
        return not file.suffix and file.read_bytes(0, 4) == b"PAR1"

    def open_table(self) -> StreamReader:
        return _Reader(self)


class _Contents(NamedTuple):
    group_rows: list[int]
    absent: set[str]
    """The columns that the file lacks, and that have no fill."""


class _Reader(ShardReader):
    def __init__(self, source: Parquet) -> None:
        from feedline.formats.tables.parquet_file import read_footer
        from feedline.formats.tables.parquet_schema import united

        super().__init__(shards := source.shards())
        self._footer = lru_cache(_FOOTERS_KEPT)(read_footer)
        self._source, self._schemas = source, list[Any]()
        # Every footer gives the length, but thousands of requests would hold up the first row.
        is_partial = sum(file.is_remote for file in self._files) > _FOOTERS_KEPT
        found = at_once(
            self._summary, self._files[: _FIRST_FOOTERS if is_partial else None], "Reading footers"
        )
        kinds: dict[int, tuple[str, dict[str, FileColumn]]] = {}
        for file, (schema, _) in zip(self._files, found, strict=False):
            if id(schema) not in kinds:
                kinds[id(schema)] = str(file), self._columns_of(schema)
        self._declared = {*source.types, *source.class_names}
        self._columns = self._stored = united(list(kinds.values()), self._declared)
        if not self._columns:
            raise DataError("it has no columns. Check the file.", place=str(self._files[0]))
        absent = {key: self._absent_from(own) for key, (_, own) in kinds.items()}
        self._known = {n: _Contents(rows, absent[id(schema)]) for n, (schema, rows) in enumerate(found)}
        if not is_partial:
            *self.first_rows, self.count = accumulate((sum(rows) for _, rows in found), initial=0)
        for number, contents in self._known.items():
            if contents.absent and sum(contents.group_rows):
                self.notices.append(
                    f"{self._files[number]} lacks {some(sorted(map(repr, contents.absent)), 5)}, which other "
                    "files have. Its rows are bad unless each such column is given a fill or is left out."
                )
                break
        self._look_at_first_rows()
        self._types = {name: _cell_type(source, name, column) for name, column in self._columns.items()}
        self.partitions = Partitions(source, shards, self._columns)
        specs = {name: _spec(self._types[name], column) for name, column in self._columns.items()}
        self.schema = Schema(specs | self.partitions.specs)

    def _summary(self, file: Location) -> tuple[Any, list[int]]:
        """Its schema, as one object for all files that have it, and the rows of its groups."""
        footer, schema = self._footer(file)
        same = next((each for each in self._schemas if each.equals(schema, check_metadata=True)), None)
        if same is not None:
            schema = same
        elif len(self._schemas) < _FOOTERS_KEPT:
            self._schemas.append(schema)
        return schema, [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]

    def _columns_of(self, schema: Any) -> dict[str, FileColumn]:
        from feedline.formats.tables.parquet_schema import columns_of

        own = list(columns_of(schema, self._source.whole, self._source.types))
        Schema((name, column.spec) for name, column in own)  # refuses a name that comes twice
        return dict(own)

    def _absent_from(self, own: dict[str, FileColumn]) -> set[str]:
        from feedline.formats.tables.parquet_schema import stands_for

        names = self._stored.keys() - own.keys() - self._source.fill.keys()
        return {name for name in names if not any(stands_for(n, self._stored[name]) for n in own.values())}

    def _contents(self, file: int) -> _Contents:
        """A file whose footer was not read on opening must fit the columns of those that were."""
        from feedline.formats.tables.parquet_schema import check_fit

        if file not in self._known:
            (schema, rows), place = self._summary(self._files[file]), str(self._files[file])
            own = self._columns_of(schema)
            check_fit(self._stored, str(self._files[0]), own, place, self._declared)
            others = [name for name, column in own.items() if name not in self._stored and not column.is_null]
            self.pass_over(
                "column", others, place, "The first files lack it. List this one first to read it."
            )
            self._known[file] = _Contents(rows, self._absent_from(own))
        return self._known[file]

    def _look_at_first_rows(self) -> None:
        """What a type does not tell: whether lists of lists are ragged, and what kind of file bytes are."""
        from feedline.formats.tables.arrow_columns import form_of, innermost

        names = [
            name
            for name, (leaf, spec, is_noted) in self._columns.items()
            if not is_noted and (-1 in (spec.shape or ())[1:] or leaf.is_binary)
        ]
        file = next((number for number, contents in self._known.items() if sum(contents.group_rows)), None)
        if not names or file is None:
            return
        with closing(self._batches(Span(file, names, run_bytes=_SAMPLE_BYTES), ahead=False)) as batches:
            arrays = next(batches)[1]
        self._columns = dict(self._stored)
        for name in names:
            leaf, spec, _ = column = self._columns[name]
            if isinstance(array := arrays[leaf.keys[0]], Exception):
                continue
            if leaf.dims and (form := form_of(array, leaf)) != "array":
                is_json = form == "nested" and not leaf.is_binary
                leaf, spec = (
                    (leaf.whole(), TensorSpec(TEXT, ())) if is_json else (leaf, spec.replace(ragged=True))
                )
            elif spec.shape == (-1,):
                first = next(filter(None, (value.as_py() for value in innermost(array, leaf))), b"")
                if (evident := with_evident_role(name, BYTE_STRING, first)).role:
                    spec = evident
            self._columns[name] = column._replace(leaf=leaf, spec=spec)

    def listed_blocks(self, file: int) -> Sequence[Mark]:
        rows = self._contents(file).group_rows
        starts = list(accumulate(rows, initial=0))
        later = [Mark(starts[group], group) for group, count in enumerate(rows) if count and starts[group]]
        return [FILE_START, *later, Mark(starts[-1], len(rows))]

    def _batches(self, span: Span, ahead: bool = True) -> Generator[tuple[int, dict[str, Any]], None, None]:
        from feedline.formats.tables.parquet_file import read_batches

        fields = dict.fromkeys(
            self._columns[name].leaf.keys[0] for name in span.columns if name in self._columns
        )
        count = len(self._contents(span.file).group_rows)
        groups = range(span.start.offset, span.stop.offset if span.stop else count)
        file = self._files[span.file]
        return read_batches(file, self._footer(file), groups, list(fields), _RUN_ROWS, span.run_bytes, ahead)

    def runs(self, span: Span) -> Iterator[RowRun]:
        row = span.start.row
        with closing(self._batches(span)) as batches:
            for count, arrays in batches:
                size = sum(getattr(array, "nbytes", 0) for array in arrays.values())
                is_first = not (row or span.file) and count > _FIRST_ROWS
                for a, b in pairwise([0, _FIRST_ROWS, count] if is_first else [0, count]):
                    parse = partial(self._convert, arrays, range(a, b), span.file, row + a, span.columns)
                    yield RowRun(b - a, size * (b - a) // count, parse)
                row += count

    def _convert(
        self, arrays: dict[str, Any], rows: range, file: int, first: int, columns: Sequence[str]
    ) -> Columns:
        import pyarrow as pa

        from feedline.formats.tables.arrow_columns import to_column

        absent = self._known[file].absent

        def place(row: int) -> str:
            return self.place(file, first + row)

        def column(name: str) -> Column:
            if name not in self._columns:
                return self.partitions.column(name, str(self._files[file]), len(rows))
            leaf, spec = self._columns[name].leaf, self.schema[name]
            if not isinstance(array := arrays[leaf.keys[0]], Exception) and name not in absent:
                try:
                    array = array[rows.start : rows.stop]
                    return to_column(array, leaf, self._types[name], place, spec.shape or (), spec.ragged)
                except pa.ArrowException as error:
                    array = error
            if name in absent:
                reason = f"the file has no column {name!r}. Give it a fill, or leave it out."
            else:
                reason = f"the column {name!r} cannot be read here. Copy the file again, or leave the column "
                reason += f"out. pyarrow says: {array}"
            return [Failure(reason, place(row)) for row in range(len(rows))]

        return {name: column(name) for name in columns}


def _cell_type(source: Parquet, name: str, column: FileColumn) -> CellType:
    from feedline.formats.tables.cells import CellType

    leaf, spec, _ = column
    if leaf.is_binary and source.declared(name) is not None:
        raise PlanError(f"the column {name!r} holds bytes, so it takes no type. Remove it from types.")
    is_blank = column.is_null and source.declared(name) is None
    base = CellType(name, TEXT, fill="" if is_blank else None, null_is_empty=True)
    return source.cell_type(base, lambda: TEXT if spec.dtype is None else spec.dtype, leaf)


def _spec(cells: CellType, column: FileColumn) -> TensorSpec:
    """A role is guessed from the name only where Feedline's writer has not said what the column is."""
    stored = column.spec
    spec = column_spec(cells, stored.shape or ())
    if cells.is_json:
        return spec
    if cells.classes is not None or (cells.dtype == TEXT) != stored.is_text:
        return spec.replace(ragged=stored.ragged)
    return stored.replace(
        dtype=cells.dtype, role=stored.role if column.is_noted else stored.role or spec.role
    )
