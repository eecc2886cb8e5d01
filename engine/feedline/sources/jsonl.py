"""JSON Lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from feedline.data import TEXT, Schema
from feedline.errors import DataError
from feedline.formats.tables.lines import Block, check_encoding, filled_lines
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._files import expand
from feedline.sources._lines import ENCODING_HELP, LineReader, with_faults
from feedline.sources._table import TableSource, column_spec

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 2**21


class JsonLines(TableSource, kind="jsonl"):
    """Rows of files with one JSON object on each line.

    The keys that most of the first rows have are the columns. Lists become arrays, and
    {"a": {"b": 1}} gives the column "a.b".
    """

    suffixes = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
    paths: PathLike | Sequence[PathLike] = param(
        "Files, patterns such as *.jsonl, or folders.", editor="file"
    )
    encoding: str = param(ENCODING_HELP, default="utf-8-sig", kw_only=True)

    def validate(self) -> None:
        super().validate()
        check_encoding(self.encoding)

    def open_table(self) -> StreamReader:
        return _Reader(self)


class _Reader(LineReader):
    def __init__(self, source: JsonLines) -> None:
        import pyarrow as pa

        from feedline.formats.tables.arrow_columns import leaves
        from feedline.formats.tables.cells import CellType
        from feedline.formats.tables.json_lines import infer_type

        super().__init__(expand(source.paths, source.suffixes))
        self._encoding = source.encoding
        stored = {"f": pa.float64(), "i": pa.int64(), "u": pa.int64(), "b": pa.bool_(), "U": pa.string()}
        declared = {
            name: stored[dtype.kind] for name in source.types if (dtype := source.declared(name)) is not None
        }
        declared |= dict.fromkeys(source.class_names, pa.string())
        sample = self._sample()
        try:
            self._kind = infer_type(sample, dict.fromkeys(source.fill) | declared)
        except DataError as error:
            raise DataError(error.reason, place=str(self._paths[0])) from None
        seen = {name for leaf in leaves(self._kind) for name in (leaf.name, leaf.keys[0])}
        late = [(name, declared[name]) for name in source.types if name not in seen and name in source.fill]
        self._kind = pa.struct([*self._kind, *late])
        found = list(leaves(self._kind))
        if not found:
            raise DataError("its first objects hold no values. Check the file.", place=str(self._paths[0]))
        self._leaves = {leaf.name: leaf for leaf in found}
        self._types = {
            leaf.name: source.cell_type(CellType(leaf.name, TEXT), partial(getattr, leaf, "dtype"))
            for leaf in found
        }
        self.schema = Schema((leaf.name, column_spec(self._types[leaf.name], leaf.dims)) for leaf in found)

    def _sample(self) -> list[dict[str, Any]]:
        from feedline.formats.tables.json_lines import objects

        sample: list[dict[str, Any]] = []
        size, problem = 0, None
        for block in (block for path in self._paths for block in self.blocks(path)):
            block = block.only(range(min(len(block.texts), _SAMPLE_ROWS - len(sample))))
            sample += objects(block)
            size += sum(map(len, block.texts))
            if block.faults and problem is None:
                problem = DataError(block.faults[min(block.faults)], place=block.place(min(block.faults)))
            if len(sample) == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
                break
        if not any(sample):
            raise problem or DataError("it has no rows to take the columns from.", place=str(self._paths[0]))
        return [found for found in sample if found]

    def blocks(self, path: Path) -> Iterator[Block]:
        return filled_lines(path, self._encoding)

    def parse(self, block: Block, columns: Sequence[str]) -> Columns:
        from feedline.formats.tables import json_lines
        from feedline.formats.tables.arrow_columns import to_column

        # Every key is parsed, so that the columns asked for cannot decide which parser is used.
        table = json_lines.parse_at_once(block, self._kind)
        rows = json_lines.objects(block) if table is None else []
        found: Columns = {}
        for name in columns:
            leaf, cells = self._leaves[name], self._types[name]
            if table is not None:
                found[name] = to_column(
                    table[leaf.keys[0]].combine_chunks(), leaf.keys[1:], cells, block.place
                )
            else:
                array, faults = json_lines.parse_leaf(rows, leaf, cells.declared)
                found[name] = with_faults(to_column(array, (), cells, block.place), faults, block)
        return found
