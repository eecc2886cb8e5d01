"""Parquet files."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feedline.data import TEXT, Failure, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._files import expand
from feedline.sources._table import TableSource, column_spec

if TYPE_CHECKING:
    from feedline.formats.tables.arrow_columns import Leaf
    from feedline.formats.tables.cells import CellType

_RUN_BYTES = 2**21
_RUN_ROWS = 8192
_FIRST_ROWS = 16


class Parquet(TableSource, kind="parquet"):
    """Rows of Parquet files.

    Lists become arrays, binary values uint8 vectors, and the members of a struct columns such as "a.b".
    """

    suffixes = (".parquet", ".parq", ".pq")
    paths: PathLike | Sequence[PathLike] = param(
        "Files, patterns such as *.parquet, or folders.", editor="file"
    )

    def open_table(self) -> StreamReader:
        return _Reader(self)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        try:
            raw = stack.enter_context(pa.OSFile(os.fsencode(path)))  # as text, a name would have to be UTF-8
            # Without a buffer size, each column of a row group would be read whole.
            file = pq.ParquetFile(raw, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowException, OSError, ValueError) as error:
            reason = f"it cannot be read as Parquet. Check that it was copied whole. pyarrow says: {error}"
            raise DataError(reason, place=str(path)) from error
        yield file


class _Reader(StreamReader):
    def __init__(self, source: Parquet) -> None:
        from feedline.formats.tables.parquet_schema import columns_of, noted_columns

        self._paths = expand(source.paths, source.suffixes)
        counts: list[int] = []
        noted: set[str] = set()
        found: list[tuple[str, Leaf, TensorSpec]] = []
        for path in self._paths:
            with _open(path) as file:
                columns = list(columns_of(file.schema_arrow))
                if not counts:
                    found, noted = columns, noted_columns(file.schema_arrow)
                counts.append(file.metadata.num_rows)
            _check_alike(columns, found, path, self._paths[0])
        if not found:
            raise DataError("it has no columns. Check the file.", place=str(self._paths[0]))
        self._starts = [0, *accumulate(counts)]
        self.count = self._starts[-1]
        self._leaves = {name: leaf for name, leaf, _ in found}
        self._types = {name: _cell_type(source, name, leaf, spec) for name, leaf, spec in found}
        self.schema = Schema((name, _spec(self._types[name], spec, name in noted)) for name, _, spec in found)

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Columns | Callable[[], Columns]]:
        fields = list(dict.fromkeys(self._leaves[name].keys[0] for name in columns))
        index = 0
        for path in self._paths:
            with _open(path) as file:
                for group in range(file.num_row_groups):
                    about = file.metadata.row_group(group)
                    size = max(
                        1, min(_RUN_ROWS, _RUN_BYTES * about.num_rows // max(about.total_byte_size, 1))
                    )
                    # One reader to a field, so that damage to one leaves the others as they would be alone.
                    readers = {field: _batches(file, group, field, size) for field in fields}
                    for start in range(0, about.num_rows, size):
                        rows = min(size, about.num_rows - start)
                        arrays = {field: next(reader) for field, reader in readers.items()}
                        cuts = [0, _FIRST_ROWS, rows] if index == 0 and rows > _FIRST_ROWS else [0, rows]
                        for a, b in pairwise(cuts):
                            yield partial(self._convert, arrays, range(a, b), index + a, columns)
                        index += rows

    def _convert(self, arrays: dict[str, Any], rows: range, index: int, columns: Sequence[str]) -> Columns:
        import pyarrow as pa

        from feedline.formats.tables.arrow_columns import to_column

        def place(row: int) -> str:
            return self.locate(index + row)

        found: Columns = {}
        for name in columns:
            field, *keys = self._leaves[name].keys
            array, spec = arrays[field], self.schema[name]
            if not isinstance(array, Exception):
                try:
                    array = array[rows.start : rows.stop]
                    found[name] = to_column(
                        array, tuple(keys), self._types[name], place, spec.shape, spec.ragged
                    )
                    continue
                except pa.ArrowException as error:
                    array = error
            reason = f"the column {name!r} cannot be read here. Copy the file again, or leave the column out"
            found[name] = [
                Failure(f"{reason}. pyarrow says: {array}", place(row)) for row in range(len(rows))
            ]
        return found

    def locate(self, index: int) -> str:
        file = min(bisect_right(self._starts, index), len(self._paths)) - 1
        return f"{self._paths[file]}, row {index - self._starts[file]}"

    def files(self) -> Sequence[Path]:
        return self._paths


def _batches(file: Any, group: int, field: str, size: int) -> Iterator[Any]:
    """A field's arrays of `size` rows. From where the file is damaged, the error takes their place."""
    import pyarrow as pa

    problem: Exception = EOFError("it holds fewer rows than the footer says.")
    left = file.metadata.row_group(group).num_rows
    try:
        for batch in file.iter_batches(size, [group], [field], use_threads=False):
            if len(batch) != min(size, left):
                break
            left -= len(batch)
            batch.validate(full=True)
            yield batch[field]
    except (pa.ArrowException, OSError, KeyError) as error:
        problem = error
    while True:
        yield problem


def _check_alike(
    columns: list[tuple[str, Leaf, TensorSpec]],
    first: list[tuple[str, Leaf, TensorSpec]],
    path: Path,
    other: Path,
) -> None:
    here, there = ({name: (leaf.keys, spec) for name, leaf, spec in found} for found in (columns, first))
    for name in here | there:
        if here.get(name) != there.get(name):
            a, b = (str(found[name][1]) if name in found else "absent" for found in (here, there))
            detail = f"is {a} here, but {b} in" if a != b else "has other classes than in"
            reason = f"the column {name!r} {detail} {other.name}. Read the files apart."
            raise DataError(reason, place=str(path))


def _cell_type(source: Parquet, name: str, leaf: Leaf, spec: TensorSpec) -> CellType:
    import pyarrow as pa

    from feedline.formats.tables.cells import CellType

    if leaf.is_binary and source.declared(name) is not None:
        raise PlanError(f"the column {name!r} holds bytes, so it takes no type. Remove it from types.")
    base = CellType(name, TEXT, fill="" if pa.types.is_null(leaf.type) else None)
    return source.cell_type(base, lambda: TEXT if spec.dtype is None else spec.dtype)


def _spec(cells: CellType, stored: TensorSpec, is_noted: bool) -> TensorSpec:
    """A role is guessed from the name only where Feedline's writer has not said what the column is."""
    spec = column_spec(cells, stored.shape or ())
    if cells.classes is not None or (cells.dtype == TEXT) != stored.is_text:
        return spec
    return stored.replace(dtype=cells.dtype, role=stored.role if is_noted else stored.role or spec.role)
