"""TFRecord files of `tf.train.Example` records."""

from __future__ import annotations

import re
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorSpec, Value
from feedline.data import columns as col
from feedline.errors import DataError, PlanError
from feedline.formats.records import example, spans, stored, tfrecord
from feedline.formats.records.example_runs import parse_run, suits_parse_run
from feedline.formats.records.stored import Stored
from feedline.ops import PathLike, param
from feedline.plan.blocks import BlockRecordReader, RowRun, Span
from feedline.plan.source import RECORD_COLUMNS, Columns, RecordReader
from feedline.sources._features import Decoder, Features, inferred
from feedline.sources._fields import BYTE_STRING, chosen, schema_of, with_evident_role
from feedline.sources._shards import FileSource, ShardReader, Shards, plain_suffix
from feedline.storage import Location

_DECLARATION = re.compile(r"\s*(\w+)\s*(?:\[((?:\s*(?:-1|\d{1,10})\s*(?:,|(?=\])))*)\s*\])?\s*")
_NAME = re.compile(r"\.(tfrecords?|tfrec)(-\d+-of-\d+)?(\.(gz|z|zlib|bz2|xz|zst))?$", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"(-\d+-of-\d+|\.(records?|tfr|tfexamples?))(\.(gz|z|zlib|bz2|xz|zst))?$", re.IGNORECASE
)
_FILE, _OFFSET, _LENGTH, _DAMAGED = range(4)
"""What goes with each record that is not yet parsed."""
_SPARE_BYTES = 16
_FEW_BYTES = 256
_SEARCHED_RECORDS, _SEARCHED_BYTES = 10_000, 2**26
"""How far a feature is looked for that is named, but is not in the first record."""
_ADVICE = "The first record lacks it. List the columns to read in columns, with or without it."


class TFRecord(FileSource, kind="tfrecord"):
    """Rows from TFRecord files: plain or compressed, which is told from their bytes.

    Without `features`, the first record names the columns, sorted, and each is a vector of int64 or float32,
    or of uint8 for bytes. Files that Feedline wrote come back as they were written.
    """

    suffixes = tuple(a + b for a in (".tfrecord", ".tfrecords", ".tfrec") for b in ("", ".gz", ".z", ".zlib"))
    parses_by_chunk = True
    stands_alone = False
    paths: PathLike | Sequence[PathLike] = param("A file, folder or glob pattern, or a list.", editor="file")
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())
    features: Mapping[str, str] = param(
        'The features to read, each with a type and shape: {"label": "int32[]", "boxes": "float32[-1, 4]", '
        '"caption": "str[]", "image": "bytes"}.',
        default={},
    )
    fill: Mapping[str, str | int | float | bool | Sequence[Any]] = param(
        "What a feature becomes where a record lacks it. Otherwise it is empty if its length varies, and an "
        "error if not.",
        default={},
        kw_only=True,
    )

    def validate(self) -> None:
        for name, declaration in self.features.items():
            _declared(name, declaration)

    @classmethod
    def is_named_so(cls, name: str) -> bool:
        return bool(_NAME.search(name))

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return bool(_OTHER_NAME.search(file.name)) or (not plain_suffix(file) and cls.looks_like(file))

    @classmethod
    def looks_like(cls, file: Location) -> bool:
        with suppress(DataError), file.open(stop=2**14) as opened:
            return tfrecord.starts_with_record(opened.peek(12)) or (  # type: ignore[attr-defined]
                not plain_suffix(file) and any(tfrecord.read_runs(opened, str(file)))
            )
        return False

    def open(self) -> RecordReader:
        shards = self.shards()
        declared = {name: _declared(name, text) for name, text in self.features.items()}
        with closing(_first_features(shards.files)) as records:
            first, place = next(records, (None, str(shards.files[0])))
            late = _search(records, [*declared, *self.columns, *self.fill], first or {})
        try:
            columns = chosen(
                _columns(None if first is None else first | late, declared, self.fill), self.columns
            )
            schema_of(columns).require(self.fill)
            return _Reader(self, shards, columns, first or {})
        except DataError as error:
            raise DataError(error.reason, place=place) from None


def _declared(name: str, declaration: str) -> TensorSpec:
    match = _DECLARATION.fullmatch(declaration)
    dtype = match[1].replace("string", "str") if match else ""
    if not match or dtype not in stored.DTYPE_NAMES:
        raise PlanError(
            f"features gives {name!r} as {declaration!r}. Write a type and a shape, as in 'int32[]' or "
            f"'float32[-1, 4]'. The types are {', '.join(stored.DTYPE_NAMES)}."
        )
    if match[2] is None:
        return (
            BYTE_STRING if dtype == "bytes" else TensorSpec(np.dtype(dtype), () if dtype == "str" else (-1,))
        )
    shape = tuple(int(size) for size in match[2].split(",") if size.strip())
    if shape.count(-1) > 1:
        raise PlanError(f"features gives {name!r} more than one -1. A record can tell only one size.")
    return TensorSpec(np.dtype(dtype), shape)


def _first_features(files: Sequence[Location]) -> Generator[tuple[Features, str], None, None]:
    """The whole records and their places. A damaged one must not stop a loop that skips bad rows."""
    failures: list[Failure] | None = []
    for path in files:
        with path.open() as file, closing(tfrecord.read_runs(file, str(path))) as runs:
            for run in runs:
                for row, record in enumerate(spans.views(run.data, run.starts, run.lengths)):
                    found, place = _features(record, run.damaged[row]), tfrecord.place(path, run.offsets[row])
                    if not isinstance(found, Failure):
                        failures = None
                        yield found, place
                    elif failures is not None:
                        failures.append(Failure(found.reason, place))
                        if len(failures) == 100:
                            raise failures[0].error()
    if failures:
        raise failures[0].error()


def _search(records: Iterator[tuple[Features, str]], names: Iterable[str], first: Features) -> Features:
    """The features of these names that the first record lacks, each from the first record that has it."""
    wanted = {name.encode(errors="replace") for name in names} - first.keys()
    found, size = Features(), 0
    for features, _ in islice(records, _SEARCHED_RECORDS if wanted else 0):
        found |= {key: features[key] for key in wanted & features.keys()}
        size += sum(map(len, features.values()))
        if not (wanted := wanted - found.keys()) or size > _SEARCHED_BYTES:
            break
    return found


def _columns(
    first: Features | None, declared: Mapping[str, TensorSpec], filled: Collection[str]
) -> dict[str, Stored]:
    features = first or {}
    if not declared:
        note = example.parse_values(features.get(stored.NOTE_KEY.encode(), b""))
        if isinstance(note, list) and note and (described := stored.described_columns(note[0])):
            return described
    names = _names(features)
    if not declared and not names:
        raise DataError("there is no record with features to learn the columns from. Declare the features.")
    columns = {}
    for name in declared or names:
        if first is not None and name.encode() not in features and name not in filled:
            raise PlanError(
                f"the first records have no feature {name!r}. Choose from: {', '.join(names)}. If later ones "
                f"have it, say what it is until then, as in fill={{{name!r}: []}}."
            )
        values = example.parse_values(features.get(name.encode(), b""))
        spec = declared.get(name) or inferred(values)
        first_bytes = values[0] if isinstance(values, list) and len(values) == 1 else b""
        columns[name] = Stored(with_evident_role(name, spec, first_bytes))
    return columns


def _names(keys: Iterable[bytes]) -> list[str]:
    names = [key.decode(errors="surrogateescape") for key in sorted(keys)]
    return [name for name in names if name.isprintable() and not name.startswith(stored.NOTE_KEY)]


def _starts(offsets: Array) -> tuple[Array, Array]:
    return offsets, np.zeros(len(offsets), np.int64)


class _Reader(ShardReader, BlockRecordReader):
    def __init__(
        self, source: TFRecord, shards: Shards, columns: Mapping[str, Stored], first: Features
    ) -> None:
        super().__init__(shards)
        self._sizes = {
            key: len(key) + len(feature) for key, feature in first.items() if key != stored.NOTE_KEY.encode()
        }
        self._decoders = {
            name: Decoder(name, column, not source.features, source.fill.get(name))
            for name, column in columns.items()
        }
        self._usual = None if source.features or source.columns else {*first, *(n.encode() for n in columns)}
        """The features that are no surprise, unless the user has chosen some."""
        self._width = 0
        self.schema = schema_of(columns)

    def place(self, file: int, row: int) -> str:
        return f"{self._files[file]}, record {row}"

    def is_mostly_unused(self, columns: Sequence[str]) -> bool:
        used = sum(self._sizes.get(key, 0) for name in columns for key in self._decoders[name].keys)
        return sum(self._sizes.values()) - used > max(used, _FEW_BYTES)

    def runs(self, span: Span) -> Iterator[RowRun]:
        path, stop = self._files[span.file], span.stop.offset if span.stop else None
        with (
            path.open(start=span.start.offset, stop=stop) as file,
            closing(tfrecord.read_runs(file, str(path), stop, span.run_bytes)) as runs,
        ):
            for run in runs:
                starts = None if run.is_packed else partial(_starts, run.offsets)
                yield RowRun(len(run.starts), len(run.data), partial(self._parse_run, run, span), starts)

    def _parse_run(self, run: tfrecord.Run, span: Span) -> Columns:
        """Records of like sizes are padded to one width, so that moving them takes no step for each."""
        data, starts, lengths, offsets, damaged, _ = run
        frames = np.column_stack([np.full(len(starts), span.file), offsets, lengths, damaged])
        if (longest := int(lengths.max())) > (width := self._width) or width > 2 * longest + _FEW_BYTES:
            width = self._width = 2 * longest - int(lengths.min()) + _SPARE_BYTES
        records: Column
        if spans.pads_well(lengths, width):
            records = spans.rows_at(data, starts, width)
        else:  # a view in a shuffle's buffer would keep its whole run alive
            records = [each.copy() for each in spans.views(data, starts, lengths)]
        if tuple(span.columns) == RECORD_COLUMNS:
            return dict(zip(RECORD_COLUMNS, (records, frames), strict=True))
        return self.parse(records, frames, span.columns, span.by_chunk)

    def parse(self, records: Column, frames: Array, columns: Sequence[str], by_chunk: bool) -> Columns:
        decoders, lengths = [self._decoders[name] for name in columns], frames[:, _LENGTH]
        lists = {}
        # Whoever reads only some of the columns misses no other.
        others = set[bytes]() if self._usual is not None and len(columns) == len(self.schema) else None
        if by_chunk and suits_parse_run(lengths) and not frames[:, _DAMAGED].any():
            keys = [key for each in decoders for key in each.keys]
            lists = parse_run(*_laid_out(records), lengths, keys, others)
        features: list[Features | Failure] = []
        made: Columns = {}
        for decoder in decoders:
            if all(key in lists for key in decoder.keys):
                with suppress(DataError):  # one record at a time, only the bad rows fail
                    made[decoder.name] = decoder.from_lists([lists[key] for key in decoder.keys])
                    continue
            features = features or [
                _features(record[: frame[_LENGTH]], frame[_DAMAGED])
                for record, frame in zip(records, frames.tolist(), strict=True)
            ]
            cells = [self._located(decoder.cell(each), frames, row) for row, each in enumerate(features)]
            made[decoder.name] = col.stacked(cells)
        if others is not None and self._usual is not None:
            others.update(*(each for each in features if not isinstance(each, Failure)))
            if names := _names(others - self._usual):
                self.pass_over("feature", names, self._holder(records, frames, names[0]), _ADVICE)
        return made

    def _holder(self, records: Column, frames: Array, name: str) -> str:
        """The file of the first of these records that has a feature."""
        rows = (row for row, record in enumerate(records) if name.encode() in record.tobytes())
        return str(self._files[frames[next(rows, 0), _FILE]])

    def _located(self, cell: Value | Failure, frames: Array, row: int) -> Value | Failure:
        if not isinstance(cell, Failure):
            return cell
        return Failure(cell.reason, tfrecord.place(self._files[frames[row, _FILE]], frames[row, _OFFSET]))


def _laid_out(records: Column) -> tuple[Array, Array]:
    """All their bytes in one array, and where each starts."""
    if not isinstance(records, list):
        return records.ravel(), np.arange(0, records.size, records.shape[1])
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    return np.concatenate(records), sizes.cumsum() - sizes


def _features(record: Array, damaged: bool) -> Features | Failure:
    if damaged:
        return Failure(
            "the record does not match its checksum, so it is damaged. Copy or write the file again."
        )
    try:
        return example.parse_features(record.tobytes())
    except DataError as error:
        return Failure(error.reason)
