"""TFRecord files of `tf.train.Example` records."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorSpec, Value
from feedline.data import columns as col
from feedline.errors import DataError, PlanError
from feedline.formats.records import example, spans, stored, tfrecord
from feedline.formats.records.example_runs import Lists, parse_run, suits_parse_run
from feedline.formats.records.stored import Stored
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, RecordReader, Source
from feedline.sources._fields import BYTE_STRING, as_text, chosen, locate_in, schema_of, with_evident_role
from feedline.sources._files import expand, files_named, is_flat

_DECLARATION = re.compile(r"\s*(\w+)\s*(?:\[((?:\s*(?:-1|\d{1,10})\s*(?:,|(?=\])))*)\s*\])?\s*")
_NAME = re.compile(r"\.(tfrecords?|tfrec)(-\d+-of-\d+)?(\.(gz|z|zlib))?$", re.IGNORECASE)
_Features = dict[bytes, bytes]
_FILE, _OFFSET, _LENGTH, _DAMAGED = range(4)
"""What goes with each record that is not yet parsed."""
_SPARE_BYTES = 16
_FEW_BYTES = 256


class TFRecord(Source, kind="tfrecord"):
    """Rows from TFRecord files: plain, GZIP or ZLIB, which is told from their bytes.

    Without `features`, the first record names the columns, sorted, and each is a vector of int64 or float32,
    or of uint8 for bytes. Files that Feedline wrote come back as they were written.
    """

    suffixes = tuple(a + b for a in (".tfrecord", ".tfrecords", ".tfrec") for b in ("", ".gz", ".z", ".zlib"))
    parses_by_chunk = True
    paths: PathLike | Sequence[PathLike] = param("A file, folder or glob pattern, or a list.", editor="file")
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())
    features: Mapping[str, str] = param(
        'The features to read, each with a type and shape: {"label": "int32[]", "boxes": "float32[-1, 4]", '
        '"caption": "str[]", "image": "bytes"}.',
        default={},
    )

    def validate(self) -> None:
        for name, declaration in self.features.items():
            _declared(name, declaration)

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if path.is_dir():
            return {"paths": path} if _files_of(path) and is_flat(path) else None
        with suppress(OSError), path.open("rb") as file:
            if _NAME.search(path.name) or tfrecord.starts_with_record(file.read(12)):
                return {"paths": path}
        return None

    def open(self) -> RecordReader:
        given = [self.paths] if isinstance(self.paths, str | Path) else self.paths
        files = expand(
            [file for path in map(Path, given) for file in _files_of(path) or [path]], self.suffixes
        )
        declared = {name: _declared(name, text) for name, text in self.features.items()}
        first, place = _first_features(files)
        try:
            columns = chosen(_columns(first, declared), self.columns)
            return _Reader(files, columns, first or {}, pads=not declared)
        except DataError as error:
            raise DataError(error.reason, place=place) from None


def _files_of(folder: Path) -> list[Path]:
    """TensorFlow's shards, as in train.tfrecord-00000-of-00004, have no fixed ending."""
    return files_named(folder, _NAME.search) if folder.is_dir() else []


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


def _first_features(files: Sequence[Path]) -> tuple[_Features | None, str]:
    """The first whole record. A damaged one before it must not stop a loop that skips bad rows."""
    failures: list[Failure] = []
    for path in files:
        with closing(tfrecord.read_runs(path)) as runs:
            for run in runs:
                for row, record in enumerate(spans.views(run.data, run.starts, run.lengths)):
                    found, place = _features(record, run.damaged[row]), tfrecord.place(path, run.offsets[row])
                    if not isinstance(found, Failure):
                        return found, place
                    failures.append(Failure(found.reason, place))
                    if len(failures) == 100:
                        raise failures[0].error()
    if failures:
        raise failures[0].error()
    return None, str(files[0])


def _columns(first: _Features | None, declared: Mapping[str, TensorSpec]) -> dict[str, Stored]:
    features = first or {}
    if not declared:
        note = example.parse_values(features.get(stored.NOTE_KEY.encode(), b""))
        if isinstance(note, list) and note and (described := stored.described_columns(note[0])):
            return described
    names = [key.decode(errors="surrogateescape") for key in sorted(features)]
    names = [name for name in names if name.isprintable() and not name.startswith(stored.NOTE_KEY)]
    if not declared and not names:
        raise DataError("there is no record with features to learn the columns from. Declare the features.")
    columns = {}
    for name in declared or names:
        if first is not None and name.encode() not in features:
            raise PlanError(f"the first record has no feature {name!r}. Choose from: {', '.join(names)}.")
        values = example.parse_values(features.get(name.encode(), b""))
        spec = declared.get(name) or _inferred(values)
        first_bytes = values[0] if isinstance(values, list) and len(values) == 1 else b""
        columns[name] = Stored(with_evident_role(name, spec, first_bytes))
    return columns


def _inferred(values: example.Values) -> TensorSpec:
    return BYTE_STRING if isinstance(values, list) else TensorSpec(getattr(values, "dtype", None), (-1,))


class _Reader(RecordReader):
    def __init__(
        self, files: Sequence[Path], columns: Mapping[str, Stored], first: _Features, pads: bool
    ) -> None:
        self._files = files
        self._sizes = {
            key: len(key) + len(feature) for key, feature in first.items() if key != stored.NOTE_KEY.encode()
        }
        self._decoders = {name: _Decoder(name, column, pads) for name, column in columns.items()}
        self._first_rows = [0]  # of the files that a scan has reached
        self.schema = schema_of(columns)

    def files(self) -> Sequence[str | Path]:
        return self._files

    def locate(self, index: int) -> str:
        return locate_in(self._files, self._first_rows, index, "record")

    def is_mostly_unused(self, columns: Sequence[str]) -> bool:
        used = sum(self._sizes.get(key, 0) for name in columns for key in self._decoders[name].keys)
        return sum(self._sizes.values()) - used > max(used, _FEW_BYTES)

    def records(self) -> Iterator[tuple[Column, Array]]:
        """Records of like sizes are padded to one width, so that moving them takes no step for each."""
        count = width = 0
        for number, path in enumerate(self._files):
            self._first_rows[number : number + 1] = [count]
            with closing(tfrecord.read_runs(path)) as runs:
                for data, starts, lengths, offsets, damaged in runs:
                    count += len(starts)
                    frames = np.column_stack([np.full(len(starts), number), offsets, lengths, damaged])
                    if (longest := int(lengths.max())) > width:
                        width = 2 * longest - int(lengths.min()) + _SPARE_BYTES
                    if spans.pads_well(lengths, width):
                        yield spans.rows_at(data, starts, width), frames
                    else:  # a view in a shuffle's buffer would keep its whole run alive
                        yield [each.copy() for each in spans.views(data, starts, lengths)], frames

    def parse(self, records: Column, frames: Array, columns: Sequence[str], by_chunk: bool) -> Columns:
        decoders, lengths = [self._decoders[name] for name in columns], frames[:, _LENGTH]
        lists = {}
        if by_chunk and suits_parse_run(lengths) and not frames[:, _DAMAGED].any():
            lists = parse_run(*_laid_out(records), lengths, [key for each in decoders for key in each.keys])
        features: list[_Features | Failure] = []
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
        return made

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


def _features(record: Array, damaged: bool) -> _Features | Failure:
    if damaged:
        return Failure(
            "the record does not match its checksum, so it is damaged. Copy or write the file again."
        )
    try:
        return example.parse_features(record.tobytes())
    except DataError as error:
        return Failure(error.reason)


class _Decoder:
    """Makes one column from its feature, and from the one with its shape or exact values if there is one."""

    def __init__(self, name: str, column: Stored, pads: bool) -> None:
        self.name = name
        self._pads = pads
        self._spec = column.spec
        names = [column.exact_field or name, *filter(None, [column.shape_field])]
        self.keys = [each.encode(errors="replace") for each in names]
        self._is_raw = column.exact_field is not None

    def cell(self, features: _Features | Failure) -> Value | Failure:
        if isinstance(features, Failure):
            return features
        try:
            found = [example.parse_values(features[key]) for key in self.keys]
        except KeyError:
            return Failure(
                f"the record has no feature {self.name!r}. Leave that column out, or skip bad rows."
            )
        except DataError as error:
            return Failure(error.reason)
        try:
            return self._value(*found)
        except DataError as error:
            return Failure(f"the feature {self.name!r} {error.reason}")

    def from_lists(self, lists: Sequence[Lists]) -> Column:
        spec = self._spec
        matrix = lists[0].matrix() if len(lists) == 1 else None
        if matrix is not None and spec.dtype is not None and spec.dtype.kind in "biuf":
            shape = stored.fitted_shape(spec.shape or (), matrix.shape[1] // (8 if self._is_raw else 1))
            values = matrix.ravel()
            items = self._items([values.tobytes()] if values.dtype == np.uint8 else values)
            if len(items) == len(matrix) * math.prod(shape):
                return stored.unflatten(items, TensorSpec(spec.dtype, (len(matrix), *shape)))  # type: ignore[return-value]
        return col.stacked(
            [self._value(*found) for found in zip(*(each.each() for each in lists), strict=True)]
        )

    def _value(self, values: example.Values, dimensions: example.Values = None) -> Value:
        sizes = None
        if len(self.keys) > 1:
            if not isinstance(dimensions, np.ndarray) or dimensions.dtype != np.int64:
                raise DataError("has a shape that is not a list of whole numbers.")
            sizes = dimensions.tolist()
        return stored.unflatten(self._items(values), self._spec, sizes)

    def _items(self, values: example.Values) -> Array:
        dtype = self._spec.dtype
        if dtype is None:
            dtype = _inferred(values).dtype or np.dtype(np.int64)
        if values is None:
            return np.empty(0, object if dtype.kind == "U" else dtype)
        if not isinstance(values, list):
            if dtype.kind in ("f" if values.dtype.kind == "f" else "biu"):
                return stored.narrowed(values, dtype)
        elif dtype.kind == "U":
            return np.array([as_text(item) for item in values], object)
        elif dtype.kind == "S":
            return np.array(values, f"S{max(_widest(values), 1)}")
        elif dtype.char in "bB":
            return np.frombuffer(b"".join(_padded(values) if self._pads else values), dtype)
        elif self._is_raw and dtype == np.float64 and len(values) == 1 and len(values[0]) % 8 == 0:
            return np.frombuffer(values[0], "<f8")
        held = "bytes" if isinstance(values, list) else values.dtype.name
        raise DataError(f"holds {held}, not {dtype.name}. Declare it in features as what it holds.")


def _padded(strings: list[bytes]) -> list[bytes]:
    """With spaces to one length, so that several strings in an undeclared feature can be told apart."""
    width = _widest(strings)
    return [string.ljust(width) for string in strings]


def _widest(strings: list[bytes]) -> int:
    width = max(map(len, strings), default=0)
    if width * len(strings) > 2**20 + 64 * sum(map(len, strings)):
        raise DataError("holds strings too unequal to pad to one length. Declare it in features as str[-1].")
    return width
