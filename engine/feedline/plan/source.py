"""What a source must provide. The sources themselves are in `feedline.sources`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from feedline.data import Array, Column, Schema, TensorSpec
from feedline.data.columns import stacked, to_column
from feedline.errors import DataError, FeedlineError
from feedline.ops import Call, Transform, param
from feedline.plan.node import Node, inferred
from feedline.storage import Location

Columns: TypeAlias = dict[str, Column]
INDEX_COLUMN = "#index"
RECORD_COLUMNS = ("#record", "#frame")


class Reader(ABC):
    """An opened source. It is shared by threads and outlives runs, so it keeps no file open between calls.

    A row that cannot be read gets a Failure in the cells concerned, whichever columns are asked for.
    """

    schema: Schema
    count: int | None = None
    """The number of rows, if it is known without a scan."""
    ignored: Sequence[str] = ()
    """What was found and left out: files, keys or members."""
    notices: Sequence[str] = ()
    """Sentences about what was left out or merged and may be missed. They become one warning a run."""

    def locate(self, index: int) -> str:
        """Where a row comes from, for messages."""
        return f"row {index}"

    def files(self) -> Sequence[str | Path | Location]:
        """Every file that the rows depend on."""
        return ()

    def _pinned_files(self) -> list[Location]:
        """Those whose version it noted when it was opened."""
        return [file for file in self.files() if isinstance(file, Location)]


class IndexedReader(Reader):
    """A source with random access."""

    count: int

    @abstractmethod
    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        """These columns of these rows, in the given orders. The engine never writes to what is returned."""


class StreamReader(Reader):
    """A source that can only be read from its start."""

    @abstractmethod
    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Columns | Callable[[], Columns]]:
        """Runs of rows, the first ones short and none much over a few megabytes.

        Yield a function in place of a run to have it parsed on a worker thread. `by_chunk` allows a
        parser that handles many records at once; it must give the same rows.
        """


class RecordReader(StreamReader):
    """A stream whose rows can be told apart, and so shuffled or left out, before they are parsed."""

    @abstractmethod
    def records(self) -> Iterator[tuple[Column, Array]]:
        """Runs of rows: their bytes, and for each row a few int64s that `parse` needs."""

    @abstractmethod
    def parse(self, records: Column, frames: Array, columns: Sequence[str], by_chunk: bool) -> Columns:
        """These columns of any of the records, in any order."""

    @abstractmethod
    def is_mostly_unused(self, columns: Sequence[str]) -> bool:
        """Whether these columns are a small part of a record, so that holding records would waste memory."""

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Callable[[], Columns]]:
        return (partial(self.parse, *run, columns, by_chunk) for run in self.records())


class Source(Node, internal=True):
    """Declare the parameters and write `open`."""

    category = "Sources"
    input_count = 0
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Lower-case endings of the files that it reads."""
    parses_by_chunk: ClassVar[bool] = False
    """Its reader's `scan` has a use for `by_chunk`."""

    only: tuple[str, ...] | None = param(default=None, hidden=True, kw_only=True)
    """The columns to read, where a pass found that the rest are not used."""
    by_chunk: bool = param(default=False, hidden=True, kw_only=True)
    isolated: bool = param(default=False, hidden=True, kw_only=True)
    """Any code of the user's that it runs must run in a worker process."""

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        """The parameters with which it would read a dropped file or folder, or None if it is not its kind."""
        if path.is_file() and cls.suffixes and path.name.lower().endswith(cls.suffixes):
            return {cls.params()[0].name: path}
        return None

    def open(self) -> Reader:
        """Read no more than listings, headers or a first row."""
        raise FeedlineError("a source must define open().")

    @inferred
    def reader(self) -> Reader:
        try:
            return self.open()
        except OSError as error:
            reason = f"{error.strerror or error}. Check the path."
            raise DataError(
                reason, node=self.kind, origin=self.origin, place=str(error.filename or "")
            ) from None
        except FeedlineError as error:
            raise error.at(self.kind, self.origin) from error.__cause__

    def reopen_if_changed(self) -> None:
        """Between runs, files may be written again. Other columns or another length are still an error."""
        old = self.reader
        if any(file.has_changed() for file in old._pinned_files()):
            new = self.replace(**self.arguments()).reader
            if (new.schema, new.count) == (old.schema, old.count):
                self.__dict__["reader"] = new

    def replace(self, **changes: Any) -> Self:
        copy = super().replace(**changes)
        if "reader" in self.__dict__ and not changes.keys() & {p.name for p in self.params()}:
            copy.__dict__["reader"] = self.reader
        return copy

    def infer_schema(self) -> Schema:
        schema = self.reader.schema
        return schema if self.only is None else Schema((name, schema[name]) for name in self.only)

    def infer_size(self) -> int | None:
        return self.reader.count


class Unread(Node, internal=True):
    """A source's rows in a form that is cheap to move about. A step further on makes their columns."""

    input_count = 0
    source: Source = param()

    def infer_size(self) -> int | None:
        return self.source.size


class Indices(Unread, kind="indices", internal=True):
    """The row numbers of a source with random access, for a Read."""

    def infer_schema(self) -> Schema:
        return Schema({INDEX_COLUMN: TensorSpec(np.dtype(np.int64), ())})


class Records(Unread, kind="records", internal=True):
    """The records of a RecordReader, for a Parse."""

    def infer_schema(self) -> Schema:
        return Schema(dict.fromkeys(RECORD_COLUMNS, TensorSpec()))


@contextmanager
def os_errors_as_data_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(str(error.strerror or error), place=str(error.filename or "")) from None


class Reading(Transform, internal=True):
    """Gives a source's columns."""

    source: Source = param()

    def output_count(self, inputs: int) -> int:
        return len(self.source.schema)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        return list(self.source.schema.values())

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(self.source.schema)})"


class Read(Reading, internal=True):
    """Fetch the rows with the given numbers from a source."""

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        reader, names = self.source.reader, list(self.source.schema)
        assert isinstance(reader, IndexedReader)
        with os_errors_as_data_errors():
            found = reader.read(np.asarray(columns[0]), names)
        return [to_column(found[name]) for name in names]


class Parse(Reading, internal=True):
    """Make a source's columns from its records."""

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        reader, names = self.source.reader, list(self.source.schema)
        assert isinstance(reader, RecordReader)
        found = reader.parse(columns[0], np.asarray(stacked(columns[1])), names, self.source.by_chunk)
        return [found[name] for name in names]

    def __repr__(self) -> str:
        return super().__repr__() + " [by chunk]" * self.source.by_chunk
