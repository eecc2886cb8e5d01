"""Rows from the user's own Python code."""

from __future__ import annotations

import copy
import io
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count, cycle, islice
from typing import Any

from feedline.data import Array, Failure, Schema, TensorSpec
from feedline.data import columns as col
from feedline.data.budget import spend
from feedline.errors import DataError, FeedlineError, PlanError
from feedline.notices import notify
from feedline.ops import param
from feedline.ops.captured import held_by
from feedline.ops.function import exact_value
from feedline.ops.stopping import ONLY_LOOKING
from feedline.ops.transform import by_column, failure_from
from feedline.plan.source import Columns, IndexedReader, Reader, Source, StreamReader

_RUN_SECONDS = 0.005
_RUN_BYTES = 2**22
_MOST_KEYS = 100


class Generator(Source, kind="generator"):
    """Rows from a function that yields them, called anew for each pass. Each row is a dict or a tuple.

    An object with `__len__` and `__getitem__`, such as a list or a torch Dataset, is read by index instead.
    """

    source: Callable[..., Any] | Any = param("A function without arguments that yields rows.")
    columns: str | Sequence[str] = param(
        "Names for the values of a tuple. Dicts bring their own.", default=()
    )

    def validate(self) -> None:
        if isinstance(self.source, Iterator):
            raise PlanError(
                "an iterator runs out after one epoch. Pass the function that makes it, uncalled."
            )
        if isinstance(self.source, Mapping):
            raise PlanError("source is a dict. For a dict of columns, use arrays().")
        if not (callable(self.source) or isinstance(self.source, Iterable) or is_indexable(self.source)):
            raise PlanError("source must be a function that yields rows, or something to iterate or index.")

    def open(self) -> Reader:
        names = (self.columns,) if isinstance(self.columns, str) else tuple(self.columns)
        try:
            if is_indexable(self.source):
                return _Indexed(self.source, names)
            if self.isolated:
                return _Stream(_Passes(partial(_rows_from_worker, self.source), may_run_out=False), names)
            return _Stream(_Passes(self.source, may_run_out(self.source)), names)
        except FeedlineError:
            raise
        except Exception as error:
            raise DataError(failure_from(error).reason, place="row 0") from error


def is_indexable(source: Any) -> bool:
    """torch's IterableDataset inherits a `__getitem__` that only raises."""
    streams = any(kind.__name__ == "IterableDataset" for kind in type(source).__mro__)
    return hasattr(source, "__len__") and hasattr(source, "__getitem__") and not streams


def may_run_out(source: Any) -> bool:
    """Whether it holds an iterator or an open file, so that a row once taken may be gone."""
    return not is_indexable(source) and any(map(_runs_out, held_by(source)))


def _runs_out(thing: object) -> bool:
    if isinstance(thing, io.IOBase):
        return _has_a_position(thing)
    return isinstance(thing, Iterator) and not isinstance(thing, count | cycle)  # those count or take turns


def _has_a_position(thing: object) -> bool:
    """Whether it is like a file that is open for reading, which two threads would move under each other."""
    if isinstance(thing, io.IOBase):
        return not thing.closed and thing.readable()
    kind = type(thing)
    return hasattr(kind, "read") and (hasattr(kind, "seek") or hasattr(kind, "grab"))


def _rows_of(source: Any) -> Iterator[Any]:
    yield from source() if callable(source) else source


class _NextRow:
    """Lives in a worker process, and gives a list of the next row, or an empty one at the end."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._rows: Iterator[Any] | None = None

    def __call__(self) -> list[Any]:
        self._rows = self._rows or _rows_of(self._source)
        return list(islice(self._rows, 1))


def _rows_from_worker(source: Any) -> Iterator[Any]:
    from feedline.ops.worker import pack, watched_worker

    with watched_worker() as worker:
        worker.define(0, pack(_NextRow(source)))
        while rows := worker.call(0, ()):
            yield rows[0]


def _schema(first: Sequence[Any], names: tuple[str, ...]) -> Schema:
    """Named by `names` or the first row. Later rows may differ from it, so only its names are trusted."""
    if not names and not first:
        raise PlanError("it gives no rows to learn the column names from. Set columns.")
    if not names and isinstance(first[0], Mapping):
        names = tuple(first[0])
    if not all(isinstance(name, str) for name in names):
        raise PlanError(f"its rows have the keys {list(names)}. Use text for column names.")
    if not names and isinstance(first[0], tuple):
        raise PlanError("its rows are tuples. Set columns to name their values.")
    return Schema((name, TensorSpec()) for name in names or ["data"])


def _values(row: Any, names: Sequence[str], ignored: list[str] | None) -> list[Any]:
    """`ignored` gathers the keys that are no columns, unless the columns were chosen."""
    if isinstance(row, Mapping):
        if ignored is not None and len(row) > len(names):
            extra = [str(key) for key in row if key not in names]
            ignored += [key for key in extra if key not in ignored][: _MOST_KEYS - len(ignored)]
            notify("keys", f"a row has the key {extra[0]!r}, which the first lacks, so it is no column.")
        if missing := [name for name in names if name not in row]:
            raise DataError(f"the row has no {missing[0]!r}. Every row needs the columns {list(names)}.")
        row = tuple(row[name] for name in names)
    elif not isinstance(row, tuple) and (len(names) == 1 or not isinstance(row, list)):
        row = (row,)
    if len(row) != len(names):
        raise DataError(f"the row has {len(row)} values for the columns {list(names)}.")
    return [exact_value(value).copy() for value in row]  # a generator may reuse its buffer


def _columns(rows: Sequence[Sequence[Any] | Failure], schema: Schema, wanted: Sequence[str]) -> Columns:
    found = dict(zip(schema, by_column(rows, len(schema)), strict=True))
    return {name: col.stacked(found[name]) for name in wanted}


class _UserRows(Reader):
    def name_columns(self, first: Sequence[Any], names: tuple[str, ...]) -> None:
        self.schema = _schema(first, names)
        self._late_keys: list[str] | None = None if names else []
        self.ignored = () if self._late_keys is None else self._late_keys


class _Indexed(_UserRows, IndexedReader):
    def __init__(self, source: Any, names: tuple[str, ...]) -> None:
        self._source = source
        self.count = len(source)
        self.name_columns([source[0]] if self.count and not names else [], names)
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork can copy one that is held
        self._shares_a_file: bool | None = None

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        return _columns([self._row(index) for index in indices.tolist()], self.schema, columns)

    def _row(self, index: int) -> Sequence[Any] | Failure:
        is_free = self._shares_a_file is False
        try:
            with nullcontext() if is_free else self._locks.setdefault(os.getpid(), threading.Lock()):
                values = _values(self._source[index], list(self.schema), self._late_keys)
                if self._shares_a_file is None:  # asked after a row, for which a file may have been opened
                    self._shares_a_file = any(map(_has_a_position, held_by(self._source)))
        except (Exception, SystemExit) as error:
            return failure_from(error)
        spend(sum(value.nbytes for value in values))
        return values


class _Passes:
    """Calls the user's function for each pass.

    A function that holds an iterator may be unable to start again. Then the rows that a look at the first
    few has taken are kept, with their iterator, for the next pass.
    """

    def __init__(self, source: Any, may_run_out: bool) -> None:
        self._source, self._may_run_out = source, may_run_out
        self._started: dict[int, tuple[list[Any], Iterator[Any]]] = {}  # by process
        self._first: list[str] = []
        self._lock = threading.Lock()

    def rows(self, only_looking: bool) -> Iterator[Any]:
        fresh: tuple[list[Any], Iterator[Any]] = [], self._checked(_rows_of(self._source))
        if not (only_looking and self._may_run_out):
            taken, rest = self._started.pop(os.getpid(), fresh)
            yield from taken
            yield from rest
            return
        taken, rest = self._started.setdefault(os.getpid(), fresh)
        for number in count():
            try:
                with self._lock:
                    if number == len(taken):
                        taken += map(copy.deepcopy, islice(rest, 1))  # a generator may reuse its buffer
            except BaseException:
                self._started.pop(os.getpid(), None)  # or the next pass would end there without the error
                raise
            if number == len(taken):
                return
            yield taken[number]

    def _checked(self, rows: Iterator[Any]) -> Iterator[Any]:
        first = list(islice(rows, 1))
        remedy = "Make a new iterator, or open the file, inside the function."
        if self._first and not first:
            raise DataError(f"it gave rows before and gives none now, so its iterator is used up. {remedy}")
        shown = [repr(row)[:4096] if self._may_run_out else "" for row in first]
        if self._first and shown != self._first:
            notify("iterator", f"this pass starts at another row, perhaps of the same iterator. {remedy}")
        self._first = self._first or shown
        yield from first
        yield from rows


class _Stream(_UserRows, StreamReader):
    def __init__(self, passes: _Passes, names: tuple[str, ...]) -> None:
        self._passes = passes
        self.name_columns([] if names else list(islice(passes.rows(only_looking=True), 1)), names)

    def scan(self, columns: Sequence[str], by_chunk: bool) -> Iterator[Columns]:
        names, rows, number = list(self.schema), self._passes.rows(ONLY_LOOKING.get()), 0
        run: list[Sequence[Any] | Failure] = []
        size, due = 0, 0.0
        try:
            for number, row in enumerate(rows, 1):  # noqa: B007 (the handler below reads it)
                try:
                    run.append(values := _values(row, names, self._late_keys))
                    size += sum(value.nbytes for value in values)
                except FeedlineError as error:
                    run.append(failure_from(error))
                if size > _RUN_BYTES or time.monotonic() > due:
                    yield _columns(run, self.schema, columns)
                    run, size, due = [], 0, time.monotonic() + _RUN_SECONDS
        except (Exception, SystemExit) as error:
            if run:
                yield _columns(run, self.schema, columns)
            failure = failure_from(error)
            raise DataError(failure.reason, place=f"row {number}") from failure.cause
        if run:
            yield _columns(run, self.schema, columns)
