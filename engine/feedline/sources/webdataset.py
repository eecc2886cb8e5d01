"""WebDataset: tar archives in which the files of one sample share a name and follow each other."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice, product
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from feedline.data import TEXT, Array, Failure, Schema, TensorSpec
from feedline.data import columns as col
from feedline.errors import DataError, PlanError
from feedline.formats.records.stored import Stored
from feedline.formats.records.tar import read_members
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, Source, StreamReader
from feedline.sources._fields import BYTE_STRING, as_text, chosen, locate_in, schema_of
from feedline.sources._files import expand, files_in, is_flat

KEY = "__key__"
_IMAGES = ("jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff", "ppm", "pgm")
_LABELS = ("cls", "class", "cls2")
_TEXTS = ("txt", "text", "transcript", "caption")
_PICKLES = ("pkl", "pickle", "pyd", "pth", "pt")
_BRACES = re.compile(r"\{(\d{1,12}\.\.\d{1,12}|[^{}]*,[^{}]*)\}")
_MOST_SHARDS = 1_000_000
_RUN_BYTES, _RUN_ROWS = 2**21, 1024
_Sample = tuple[str, dict[str, bytes]]


class WebDataset(Source, kind="webdataset"):
    """Rows from WebDataset tar archives, plain or compressed.

    "__key__" is the name that a sample's files share, and each extension in the first sample is a column:
    images stay encoded, cls is a label, txt and json are text, npy is an array, and the rest are bytes.
    """

    suffixes = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
    paths: PathLike | Sequence[PathLike] = param(
        "A file, a folder, a pattern such as train-{000..127}.tar or *.tar, or a list.", editor="file"
    )
    columns: Sequence[str] = param("The columns to read, in this order. Empty for all.", default=())

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if path.is_dir():
            return {"paths": path} if files_in(path, cls.suffixes) and is_flat(path) else None
        return super().recognize(path)

    def open(self) -> StreamReader:
        given = [self.paths] if isinstance(self.paths, str | Path) else self.paths
        files = expand([each for path in given for each in _expand_braces(Path(path))], self.suffixes)
        for path in files:
            with closing(_samples(path, lambda extension: _kind(extension) == "npy")) as samples:
                for key, members in islice(samples, 1):
                    columns = {KEY: Stored(TensorSpec(TEXT, ()))}
                    columns |= {name: Stored(_spec(name, members[name])) for name in sorted(members)}
                    pickled = [
                        name for name in members if _kind(name) in _PICKLES and name not in self.columns
                    ]
                    kept = {name: column for name, column in columns.items() if name not in pickled}
                    ignored = [f"{path}, {key}.{name}" for name in pickled]
                    return _Reader(files, schema_of(chosen(kept, self.columns)), ignored)
        raise DataError(
            "it holds no sample, such as 0001.jpg with 0001.cls. Check the path.", place=str(files[0])
        )


def _expand_braces(path: Path) -> list[str]:
    parts = [str(path)] if path.exists() else _BRACES.split(str(path))
    choices = [_choices(part) if number % 2 else [part] for number, part in enumerate(parts)]
    if math.prod(map(len, choices)) > _MOST_SHARDS:
        raise PlanError(f"the pattern stands for more than {_MOST_SHARDS:,} files. Narrow its ranges.")
    return ["".join(choice) for choice in product(*choices)]


def _choices(braced: str) -> list[str]:
    if "," in braced:
        return braced.split(",")
    first, last = braced.split("..")
    numbers = range(int(first), int(last) + 1)[: _MOST_SHARDS + 1]
    return [str(number).zfill(len(first)) for number in numbers]


def _split(name: str) -> tuple[str, str]:
    """The key runs to the first dot of the file's own name. A hidden file gets no extension."""
    folder, slash, base = name.removeprefix("./").rpartition("/")
    stem, _, extension = base.partition(".")
    return folder + slash + stem, extension.lower() if stem else ""


def _kind(column: str) -> str:
    return column.rpartition(".")[2]


def _samples(path: Path, wanted: Callable[[str], bool]) -> Generator[_Sample, None, None]:
    key, members = "", dict[str, bytes]()
    with closing(read_members(path, lambda name: wanted(_split(name)[1]))) as files:
        for name, data in files:
            own_key, extension = _split(name)
            if not extension or extension == KEY:
                continue
            if members and (own_key != key or extension in members):
                yield key, members
                members = {}
            key, members[extension] = own_key, data
    if members:
        yield key, members


def _spec(column: str, first: bytes) -> TensorSpec:
    kind = _kind(column)
    if kind in _IMAGES:
        return BYTE_STRING.replace(role="encoded_image")
    if kind in _LABELS:
        return TensorSpec(np.dtype(np.int64), (), "label")
    if kind in _TEXTS or kind == "json":
        return TensorSpec(TEXT, (), None if kind == "json" else "text")
    if kind != "npy":
        return BYTE_STRING
    with suppress(DataError):
        array = _array(first)
        return TensorSpec(array.dtype, (-1,) * array.ndim)
    return TensorSpec()


def _value(column: str, data: bytes, spec: TensorSpec) -> Array:
    kind = _kind(column)
    if kind == "npy":
        array = _array(data)
        if spec.shape is not None and TensorSpec(array.dtype, (-1,) * array.ndim) != spec:
            raise DataError(f"holds {col.spec_of(array)}, but the first sample's holds {spec}.")
        return array
    if kind in _LABELS:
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


def _stands_in(extension: str, column: str) -> bool:
    """One set often mixes .jpg, .jpeg and .png."""
    both_images = _kind(extension) in _IMAGES and _kind(column) in _IMAGES
    return both_images and extension.rpartition(".")[0] == column.rpartition(".")[0]


class _Reader(StreamReader):
    def __init__(self, files: Sequence[Path], schema: Schema, ignored: Sequence[str]) -> None:
        self._files = files
        self._first_rows = [0]  # of the files that a scan has reached
        self.schema = schema
        self.ignored = ignored

    def files(self) -> Sequence[str | Path]:
        return self._files

    def locate(self, index: int) -> str:
        return locate_in(self._files, self._first_rows, index, "sample")

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Callable[[], Columns]]:
        def wanted(extension: str) -> bool:
            return extension in columns or any(_stands_in(extension, column) for column in columns)

        count = 0
        for number, path in enumerate(self._files):
            self._first_rows[number : number + 1] = [count]
            run: list[_Sample] = []
            size = 0
            with closing(_samples(path, wanted)) as samples:
                try:
                    for sample in samples:
                        run.append(sample)
                        count, size = count + 1, size + sum(map(len, sample[1].values()))
                        if size >= _RUN_BYTES or len(run) >= min(count // 2, _RUN_ROWS):
                            yield partial(self._parse, path, run, columns)
                            run, size = [], 0
                except DataError:
                    if run:
                        yield partial(self._parse, path, run, columns)
                    raise
            if run:
                yield partial(self._parse, path, run, columns)

    def _parse(self, path: Path, run: Sequence[_Sample], columns: Sequence[str]) -> Columns:
        return {name: col.stacked([self._cell(name, path, *sample) for sample in run]) for name in columns}

    def _cell(self, column: str, path: Path, key: str, members: Mapping[str, bytes]) -> Array | Failure:
        if column == KEY:
            return np.array(key, object)
        others = (name for name in members if name not in self.schema and _stands_in(name, column))
        extension = column if column in members else next(others, None)
        if extension is None:
            reason = (
                f"the sample has no .{column} file. Keep a sample's files together, as tar --sort=name does."
            )
            return Failure(reason, f"{path}, {key}")
        try:
            return _value(column, members[extension], self.schema[column])
        except DataError as error:
            return Failure(f"the file {error.reason}", f"{path}, {key}.{extension}")
