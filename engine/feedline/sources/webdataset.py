"""WebDataset: tar archives in which the files of one sample share a name and follow each other."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache, lru_cache, partial
from itertools import islice
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from feedline import limits
from feedline.data import TEXT, Array, Failure, TensorSpec
from feedline.data import columns as col
from feedline.errors import DataError, PlanError
from feedline.formats.audio.decoding import encoded_spec
from feedline.formats.records.stored import Stored, narrowed
from feedline.formats.records.tar import read_members
from feedline.ops import PathLike, param
from feedline.plan.blocks import FILE_START, Mark, RowRun, Span
from feedline.plan.source import Columns, StreamReader
from feedline.sources._fields import BYTE_STRING, as_text, chosen, is_mask, schema_of
from feedline.sources._shards import FileSource, ShardReader, packed
from feedline.storage import Location

KEY = "__key__"
_IMAGES = ("jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff", "ppm", "pgm")
_MORE_IMAGES = ("pbm", "pnm", "avif", "jp2", "jfif", "img", "image")
_SOUNDS = ("wav", "flac", "mp3", "ogg", "oga", "opus")
_LABELS = ("cls", "class", "cls2")
_NUMBERS = ("index", "inx", "id", "count")
_TEXTS = ("txt", "text", "transcript", "caption")
_JSON = ("json", "jsn")
_PICKLES = ("pkl", "pickle", "pyd", "pth", "pt")
_ABOUT_THE_SET = re.compile(r"__[^/]*__(/|$)|(.*/)?(\.[^/]*|(?i:readme|licen[cs]e)(\.md)?)$")
_RUN_ROWS = 1024
_SEARCHED_SAMPLES = 1000
"""How far a member is looked for that is named, but is not in the first sample."""
_ADVICE = (
    "To read what only some samples have, list it in columns and give it a fill. To leave it out, list the "
    "other columns."
)


class _Sample(NamedTuple):
    key: str
    members: dict[str, bytes]
    offset: int | None


class WebDataset(FileSource, kind="webdataset"):
    """Rows from WebDataset tar archives, plain or compressed.

    "__key__" is the name that a sample's files share, and each extension in the first sample is a column:
    images and sounds stay encoded, cls is a label, txt and json are text, npy is an array, and the rest are
    bytes.
    """

    suffixes = (*packed(".tar"), ".tgz")
    stands_alone = False
    paths: PathLike | Sequence[PathLike] = param(
        "A file, a folder, a pattern such as train-{000..127}.tar or *.tar, or a list.", editor="file"
    )
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())
    fill: Mapping[str, str | int | float | Sequence[Any]] = param(
        "What a column becomes where a sample lacks its file. Otherwise that sample is a bad row.",
        default={},
        kw_only=True,
    )

    @classmethod
    def goes_with(cls, file: Location, stems: set[str]) -> bool:
        return file.suffix in (".parquet", ".json") and file.stem in stems  # as img2dataset leaves them

    def open(self) -> StreamReader:
        return _Reader(self)


def _split(name: str) -> tuple[str, str]:
    """The key runs to the first dot of the file's own name. A hidden file gets no extension."""
    folder, slash, base = name.removeprefix("./").rpartition("/")
    stem, _, extension = base.partition(".")
    return folder + slash + stem, extension.lower() if stem else ""


@lru_cache(256)
def _kind(column: str) -> str:
    return column.removesuffix(".gz").rpartition(".")[2]


def _is_packed(column: str) -> bool:
    """A member such as 0.txt.gz is unpacked. What is only called 0.gz or 0.nii.gz stays as it is."""
    return column.endswith(".gz") and _kind(column) in ("npy", *_TEXTS, *_JSON, *_LABELS, *_NUMBERS, *_IMAGES)


def _unpacked(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            parts = islice(iter(partial(file.read, 2**20), b""), limits.MAX_RECORD_BYTES // 2**20 + 1)
            data = b"".join(parts)
    except (OSError, EOFError, zlib.error):
        raise DataError("is not a whole gzip file.") from None
    if len(data) > limits.MAX_RECORD_BYTES:
        raise DataError(f"unpacks to more than the limit of {limits.MAX_RECORD_BYTES:,} bytes.")
    return data


def _spec(column: str, first: bytes) -> TensorSpec:
    kind = _kind(column) if _is_packed(column) or not column.endswith(".gz") else ""
    with suppress(DataError):
        first = _unpacked(first) if _is_packed(column) else first
    if kind in _IMAGES + _MORE_IMAGES:
        return BYTE_STRING.replace(role="mask" if is_mask(column, first) else "encoded_image")
    if kind in _SOUNDS:
        return encoded_spec(first or None)
    if kind in _LABELS or (kind in _NUMBERS and re.fullmatch(rb"\s*(0|-?[1-9]\d{0,17})?\s*", first)):
        return TensorSpec(np.dtype(np.int64), (), "label" if kind in _LABELS else None)
    if kind in _TEXTS + _JSON:
        return TensorSpec(TEXT, (), None if kind in _JSON else "text")
    if kind != "npy":
        return BYTE_STRING
    with suppress(DataError):
        array = _array(first)
        return TensorSpec(array.dtype, (-1,) * array.ndim)
    return TensorSpec()


def _value(column: str, data: bytes, spec: TensorSpec) -> Array:
    data = _unpacked(data) if _is_packed(column) else data
    if _kind(column) == "npy":
        array = _array(data)
        if spec.shape is not None and TensorSpec(array.dtype, (-1,) * array.ndim) != spec:
            raise DataError(f"holds {col.spec_of(array)}, but the first sample's holds {spec}.")
        return array
    if spec.dtype == np.int64:
        try:
            return np.array(int(as_text(data).removeprefix("\ufeff")), np.int64)
        except (ValueError, OverflowError):
            raise DataError(f"must hold a whole number, not {data[:20]!r}.") from None
    return (
        np.array(as_text(data).removeprefix("\ufeff"), object)
        if spec.is_text
        else np.frombuffer(data, np.uint8)
    )


def _array(data: bytes) -> Array:
    """`np.load` would allocate what the header claims before it looked at the data."""
    file, npy = io.BytesIO(data), np.lib.format
    with suppress(ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran_order, dtype = read_header(file)
        if dtype.kind in "biufU":
            array = np.frombuffer(data, dtype, offset=file.tell()).reshape(
                shape, order="F" if fortran_order else "C"
            )
            return array.astype(object if dtype.kind == "U" else dtype.newbyteorder("="), order="C")
    raise DataError("is not a whole NumPy file of numbers or text (pickled objects are never read).")


@lru_cache(256)
def _stands_in(extension: str, column: str) -> bool:
    """One set often mixes .jpg, .jpeg and .png, or .flac and .mp3."""
    kinds = {_kind(extension), _kind(column)}
    are_alike = kinds <= {*_IMAGES, *_MORE_IMAGES} or kinds <= {*_SOUNDS}
    return are_alike and extension.rpartition(".")[0] == column.rpartition(".")[0]


def _filling(column: str, fill: Any, spec: TensorSpec) -> Array:
    with suppress(ValueError, TypeError, OverflowError, DataError):
        if spec.is_text and spec.shape == () and isinstance(fill, str):
            return np.array(fill, object)
        if spec.dtype == np.uint8 and isinstance(fill, str):
            return np.frombuffer(fill.encode(), np.uint8)
        value = np.array(fill)
        if value.dtype.kind in "iuf" and not spec.is_text:
            value = value if spec.dtype is None else narrowed(value, spec.dtype)
            if spec.shape is None or value.ndim == len(spec.shape):
                return value
            if spec.shape and not value.size:
                return value.reshape((0,) * len(spec.shape))
    raise PlanError(f"the column {column!r} is {spec}, which cannot hold {fill!r}. Change its fill.")


class _Reader(ShardReader):
    def __init__(self, source: WebDataset) -> None:
        super().__init__(source.shards())
        self._is_chosen, self._is_open = bool(source.columns), False
        named = [name for name in (*source.columns, *source.fill) if name != KEY]
        with closing(self._first_samples()) as samples:
            if (sample := next(samples, None)) is None:
                reason = "it holds no sample, such as 0001.jpg with 0001.cls. Check the path."
                raise DataError(reason, place=str(self._files[0]))
            path, (key, first, _) = sample
            for _, (_, members, _) in islice(samples, _SEARCHED_SAMPLES if set(named) - first.keys() else 0):
                first = {name: members[name] for name in named if name in members} | first
                if first.keys() >= set(named):
                    break
        first = dict.fromkeys(source.fill, b"") | first
        self._pickled = [name for name in first if _kind(name) in _PICKLES and name not in named]
        columns = {KEY: Stored(TensorSpec(TEXT, ()))}
        columns |= {name: Stored(_spec(name, first[name])) for name in sorted(first.keys() - self._pickled)}
        self.schema = schema_of(chosen(columns, source.columns))
        self.schema.require(source.fill)
        self._fill = {name: _filling(name, fill, self.schema[name]) for name, fill in source.fill.items()}
        self.ignored += [f"{path}, {key}.{name}" for name in self._pickled]
        if self._pickled and not self._is_chosen:
            self.notices.append(
                f"The .{self._pickled[0]} files in {path} are left out, as loading a pickle runs its code. "
                "List the columns to read in columns: with them for their raw bytes, or without."
            )
        self._is_open = True

    def place(self, file: int, row: int) -> str:
        return f"{self._files[file]}, sample {row}"

    def _first_samples(self) -> Generator[tuple[Location, _Sample], None, None]:
        for path in self._files:
            with closing(self._samples(path, _tells_its_spec)) as samples:
                yield from ((path, sample) for sample in samples)

    def _samples(
        self,
        path: Location,
        wanted: Callable[[str], bool],
        start: Mark = FILE_START,
        stop: Mark | None = None,
    ) -> Generator[_Sample, None, None]:
        sample, place, end = _Sample("", {}, None), str(path), stop.offset if stop else None
        with (
            path.open(start=start.offset, stop=end) as file,
            closing(read_members(file, place, lambda name: wanted(_split(name)[1]), end)) as members,
        ):
            for name, data, offset in members:
                key, extension = _split(name)
                if _ABOUT_THE_SET.match(name.removeprefix("./")) or extension == KEY:
                    continue
                if data is None or not extension:
                    self._pass_over_member(name, data is None, place)
                    continue
                if key != sample.key or extension in sample.members or not sample.members:
                    if sample.members:
                        yield sample
                    sample = _Sample(key, {}, offset)
                sample.members[extension] = data
        if sample.members:
            yield sample

    def _pass_over_member(self, name: str, is_link: bool, place: str) -> None:
        if not name:
            advice = "It follows the end of the archive, and is not another archive."
            self.pass_over("part", ["at the end"], place, advice, self._is_open)
        elif is_link:
            advice = "Write the archive with tar --dereference --hard-dereference, which stores their data."
            self.pass_over("link", [name], place, advice, self._is_open)
        else:
            self.pass_over("file", [name], place, "Only an extension can name a column.", self._is_open)

    def runs(self, span: Span) -> Iterator[RowRun]:
        @cache
        def wanted(extension: str) -> bool:
            return extension in span.columns or any(_stands_in(extension, column) for column in span.columns)

        def finished(run: list[_Sample], size: int) -> RowRun:
            starts = None if run[0].offset is None else partial(_starts, run)
            return RowRun(
                len(run), size + 200 * len(run), partial(self._parse, path, run, span.columns), starts
            )

        path, run, size = self._files[span.file], list[_Sample](), 0
        count = 2 * _RUN_ROWS if span.file or span.start.row else 0
        with closing(self._samples(path, wanted, span.start, span.stop)) as samples:
            try:
                for sample in samples:
                    run.append(sample)
                    count, size = count + 1, size + sum(map(len, sample.members.values()))
                    if size + 200 * len(run) >= span.run_bytes or len(run) >= min(count // 2, _RUN_ROWS):
                        yield finished(run, size)
                        run, size = [], 0
            except DataError:
                if run:
                    yield finished(run, size)
                raise
        if run:
            yield finished(run, size)

    def _parse(self, path: Location, run: Sequence[_Sample], columns: Sequence[str]) -> Columns:
        usual = {*self.schema, *self._pickled}
        for _, members, _ in () if self._is_chosen else run:
            if not usual.issuperset(members):
                used = {self._member_for(column, members) for column in self.schema}
                self.pass_over("member", sorted(members.keys() - usual - used), str(path), _ADVICE)
        return {name: col.stacked([self._cell(name, path, sample) for sample in run]) for name in columns}

    def _member_for(self, column: str, members: Mapping[str, bytes]) -> str | None:
        if column in members:
            return column
        return next((name for name in members if name not in self.schema and _stands_in(name, column)), None)

    def _cell(self, column: str, path: Location, sample: _Sample) -> Array | Failure:
        key, members, _ = sample
        if column == KEY:
            return np.array(key, object)
        if (extension := self._member_for(column, members)) is None:
            if column in self._fill:
                return self._fill[column]
            reason = (
                f"the sample has no .{column} file. Give it a value with fill={{{column!r}: ...}} or, if the "
                "file is elsewhere in the archive, keep a sample's files together, as tar --sort=name does."
            )
            return Failure(reason, f"{path}, {key}")
        try:
            return _value(extension, members[extension], self.schema[column])
        except DataError as error:
            return Failure(f"the file {error.reason}", f"{path}, {key}.{extension}")


def _tells_its_spec(extension: str) -> bool:
    return _kind(extension) in ("npy", *_NUMBERS, *_SOUNDS) or (
        _kind(extension) in _IMAGES and "." in extension
    )


def _starts(run: list[_Sample]) -> tuple[Array, Array]:
    return np.array([sample.offset for sample in run], np.int64), np.zeros(len(run), np.int64)
