"""JSON Lines, and files that are one JSON array of objects."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from feedline.data import TEXT, Column, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.tables.json_array import array_blocks, is_array
from feedline.formats.tables.lines import Block, Extent, check_encoding, line_blocks, without_blank_lines
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._learned import learned
from feedline.sources._lines import ENCODING_HELP, LineReader, with_faults
from feedline.sources._partitions import Partitions
from feedline.sources._shards import MOST_PASSED, Shards, packed, plain_suffix
from feedline.sources._table import TableSource, column_spec
from feedline.storage import Location

if TYPE_CHECKING:
    import pyarrow as pa

    from feedline.formats.tables.arrow_columns import Leaf

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 2**21
_SEARCHED_CHARACTERS = 2**26
"""How far a key is looked for that is named, but is not in the first rows."""
_MOST_WATCHED = 200
_TWO_OBJECTS = re.compile(rb"\s*\{.*\}\s*\n\{")
_ADVICE = (
    "To read a key that some rows lack, give it a fill, or keep it or the value around it whole with "
    "types={name: 'json'}. To leave it out, list the wanted columns in columns."
)


class JsonLines(TableSource, kind="jsonl"):
    """Rows of files with one JSON object on each line, or with one array of objects.

    The keys that most of the first rows have are the columns. Lists become arrays, and
    {"a": {"b": 1}} gives the column "a.b".
    """

    suffixes = packed(".jsonl", ".ndjson")
    paths: PathLike | Sequence[PathLike] = param(
        "Files, patterns such as *.jsonl, or folders.", editor="file"
    )
    encoding: str = param(ENCODING_HELP, default="utf-8-sig", kw_only=True)
    columns: Sequence[str] = param(
        "The columns to read, in this order, rare ones too. Empty for the usual keys.",
        default=(),
        kw_only=True,
    )

    def validate(self) -> None:
        super().validate()
        check_encoding(self.encoding)
        if len(set(self.columns)) < len(self.columns):
            raise PlanError("columns names a column twice. List each one once.")

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return plain_suffix(file) in (".json", "")

    @classmethod
    def looks_like(cls, file: Location) -> bool:
        if plain_suffix(file) != ".json":
            return False
        with file.open(unpack=True) as opened:
            head = opened.read(2**20).removeprefix(b"\xef\xbb\xbf")
        return is_array(head[:4096], "utf-8") or bool(_TWO_OBJECTS.match(head))

    def open_table(self) -> StreamReader:
        return _Reader(self)


class _Reader(LineReader):
    def __init__(self, source: JsonLines) -> None:
        import pyarrow as pa

        from feedline.formats.tables.arrow_columns import leaves
        from feedline.formats.tables.cells import CellType

        super().__init__(shards := source.shards())
        self._encoding = self.row_rule = source.encoding
        self._arrays: set[int] = set()
        types, forms, others = learned(source, self._files, partial(self._learn, source, shards))
        self._kind, self._known = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(types))).types
        """`_known` also has the keys that were passed over, so that pyarrow can tell a block with others."""
        self._leaves, self._types, specs = {}, {}, []
        for leaf, form in zip(leaves(self._kind, whole=source.whole), forms, strict=True):
            leaf = self._leaves[leaf.name] = leaf.whole() if form == "nested" else leaf
            infer = partial(getattr, leaf, "dtype")
            cells = self._types[leaf.name] = source.cell_type(CellType(leaf.name, TEXT), infer, leaf)
            specs.append((leaf.name, column_spec(cells, leaf.dims).replace(ragged=form == "ragged")))
        self.partitions = Partitions(source, shards, self._leaves)
        self.schema = _chosen(Schema([*specs, *self.partitions.specs.items()]), source.columns)
        self._is_plain, self._names_others = not source.whole, not source.columns
        if self._names_others:
            self.pass_over("key", others, str(self._files[0]), _ADVICE, late=False)

    def _learn(self, source: JsonLines, shards: Shards) -> tuple[Any, int]:
        import pyarrow as pa

        from feedline.formats.tables import json_lines
        from feedline.formats.tables.arrow_columns import leaves

        stored = {"f": pa.float64(), "i": pa.int64(), "u": pa.int64(), "b": pa.bool_(), "U": pa.string()}
        declared = dict.fromkeys([*source.types, *source.fill, *source.class_names, *source.columns])
        declared |= {n: stored[dtype.kind] for n in source.types if (dtype := source.declared(n)) is not None}
        declared |= dict.fromkeys(source.class_names, pa.string())
        declared |= dict.fromkeys(source.whole, json_lines.WHOLE)
        sample, first = self._sample(), str(self._files[0])
        try:
            self._kind = json_lines.infer_type(sample, declared)
        except DataError as error:
            raise DataError(error.reason, place=first) from None
        in_folders = Partitions(source, shards, ()).specs
        for name in declared:
            if name not in in_folders and not _has(self._kind, name):
                self._add_late(name, declared, is_known=name in source.fill and name in source.types)
        if not (forms := [_form(sample, leaf) for leaf in leaves(self._kind, whole=source.whole)]):
            raise DataError("its first objects hold no values. Check the file.", place=first)
        self._known = self._kind
        others = self._other_keys(sample)[:MOST_PASSED]
        types = pa.schema({"kind": self._kind, "known": self._known}).serialize().to_pybytes().hex()
        return (types, forms, others), self._files_sampled

    def _sample(self) -> list[dict[str, Any]]:
        from feedline.formats.tables.json_lines import objects

        sample: list[dict[str, Any]] = []
        size, problem = 0, None
        with closing(self.all_blocks()) as blocks:
            for _, block in blocks:
                block = block.only(range(min(len(block.texts), _SAMPLE_ROWS - len(sample))))
                sample += objects(block)
                size += sum(map(len, block.texts))
                if block.faults and problem is None:
                    problem = DataError(block.faults[min(block.faults)], place=block.place(min(block.faults)))
                if len(sample) == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
                    break
        if not any(sample):
            raise problem or DataError("it has no rows to take the columns from.", place=str(self._files[0]))
        return [found for found in sample if found]

    def _add_late(self, name: str, declared: Mapping[str, pa.DataType | None], is_known: bool) -> None:
        """Learn how a key is nested from the first rows that have it. A type and a fill will also do."""
        import pyarrow as pa

        from feedline.formats.tables import json_lines

        size, key = 0, name.rpartition(".")[2]
        with closing(self.all_blocks()) as blocks:
            for _, block in blocks:
                rows = [row for row, text in enumerate(block.texts) if key in text or not key.isascii()]
                values = [json_lines.only_under(each, name) for each in json_lines.objects(block.only(rows))]
                if _has(kind := json_lines.infer_type(values, declared), name):
                    self._kind = json_lines.merged(self._kind, kind)
                    return
                if (size := size + sum(map(len, block.texts))) > _SEARCHED_CHARACTERS:
                    break
        if is_known:
            self._kind = pa.struct([*self._kind, (name, declared[name])])

    def _other_keys(self, rows: list[dict[str, Any]]) -> list[str]:
        from feedline.formats.tables import json_lines

        names = list(json_lines.other_keys(rows, self._kind))
        if names and len(self.ignored) + len(names) < _MOST_WATCHED:  # each costs pyarrow a column
            with suppress(DataError):
                self._known = json_lines.merged(self._known, json_lines.infer_type(rows, {}, rare=True))
        return names

    def blocks(self, number: int, file: BinaryIO, extent: Extent) -> Iterator[Block]:
        place = str(self._files[number])
        if not extent.offset and is_array(file.peek(4096)[:4096], self._encoding):  # type: ignore[attr-defined]
            self._arrays.add(number)
            return array_blocks(file, place, self._encoding)
        return map(without_blank_lines, line_blocks(file, place, self._encoding, None, extent))

    def first_line(self, number: int) -> int | None:
        return None if number in self._arrays else 1

    def parse(self, number: int, block: Block, columns: Sequence[str]) -> Columns:
        from feedline.formats.tables import json_lines
        from feedline.formats.tables.arrow_columns import to_column

        # Every key is parsed, so that the columns asked for cannot decide which parser is used.
        table, rows = None, []
        if self._is_plain and self._names_others:
            table = json_lines.parse_at_once(block, self._known, other_keys="error")
        if table is None:
            table = json_lines.parse_at_once(block, self._kind) if self._is_plain else None
            if self._names_others:
                rows = json_lines.objects(block)
                self.pass_over("key", self._other_keys(rows), block.file, _ADVICE)
        found: Columns = {}
        for name in columns:
            leaf, cells, spec = self._leaves[name], self._types[name], self.schema[name]
            array = None if table is None else table[leaf.keys[0]].combine_chunks()
            if array is None or json_lines.needs_a_closer_look(array, leaf, cells):
                found[name] = self._from_objects(rows := rows or json_lines.objects(block), leaf, spec, block)
            else:
                found[name] = to_column(array, leaf, cells, block.place, leaf.dims, spec.ragged)
        return found

    def _from_objects(self, rows: list[dict[str, Any]], leaf: Leaf, spec: TensorSpec, block: Block) -> Column:
        from feedline.formats.tables.arrow_columns import text_column, to_column
        from feedline.formats.tables.json_lines import parse_leaf
        from feedline.formats.tables.json_text import json_texts

        cells = self._types[leaf.name]
        if leaf.is_whole:
            return text_column(*json_texts(rows, leaf.keys, leaf.name), cells, block.place)
        array, faults = parse_leaf(rows, leaf, cells)
        return with_faults(to_column(array, leaf, cells, block.place, leaf.dims, spec.ragged), faults, block)


def _has(kind: pa.DataType, name: str) -> bool:
    from feedline.formats.tables.arrow_columns import leaves

    return any(f"{leaf.name}.".startswith(f"{name}.") for leaf in leaves(kind))


def _form(sample: list[dict[str, Any]], leaf: Leaf) -> str:
    from feedline.formats.tables.arrow_columns import form_of
    from feedline.formats.tables.cells import CellType
    from feedline.formats.tables.json_lines import parse_leaf

    if len(leaf.dims) < 2:
        return "array"
    return form_of(parse_leaf(sample, leaf, CellType(leaf.name, leaf.dtype))[0], leaf)


def _chosen(schema: Schema, columns: Sequence[str]) -> Schema:
    """A name stands for all the columns under it."""
    names = [[n for n in schema if f"{n}.".startswith(f"{name}.")] or [name] for name in columns]
    chosen = list(dict.fromkeys(name for group in names for name in group))
    return Schema(zip(chosen, schema.require(chosen), strict=True)) if columns else schema
