"""The leaves of the tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from feedline.data import Chunk, Failure
from feedline.data.columns import to_column
from feedline.errors import FeedlineError
from feedline.plan import Node, Source, StreamReader
from feedline.plan.source import (
    INDEX_COLUMN,
    RECORD_COLUMNS,
    Columns,
    Indices,
    RecordReader,
    Records,
    Unread,
    os_errors_as_data_errors,
)
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Operator, after
from feedline.runtime.scheduling.stage import Job, Stage

_INDICES_AT_ONCE = 2**15
_Leaf = TypeVar("_Leaf", bound=Source | Unread)


class _LeafOperator(Operator[_Leaf]):
    """Its cursor is the next row's index, in whichever form the passes left the source."""

    own_cursor = 1

    def __init__(self, node: _Leaf, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.layout = "source"
        self._number = context.add_source(node if isinstance(node, Source) else node.source)


class IndicesOperator(_LeafOperator[Indices], runs=Indices):
    self_timed = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        count = self.node.size or 0
        for start in range(cursor[0], count, _INDICES_AT_ONCE):
            indices = np.arange(start, min(start + _INDICES_AT_ONCE, count), dtype=np.int64)
            yield Chunk.from_source({INDEX_COLUMN: indices}, indices, self._number)


class RecordsOperator(_LeafOperator[Records], runs=Records):
    self_timed = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        source, chunks = self.node.source, self._numbered()
        if (monitor := self.context.monitor) is not None:  # the rows are counted where they are parsed
            chunks = monitor.timed(chunks, monitor.stats_for(source, source.kind, source.origin), False)
        return after(chunks, cursor[0])

    def _numbered(self) -> Iterator[Chunk]:
        reader, start = self.node.source.reader, 0
        assert isinstance(reader, RecordReader)
        with _blamed(self.node.source):
            for run in reader.records():
                self.context.check_stop()
                indices = np.arange(start, start := start + len(run[0]))
                yield Chunk.from_source(dict(zip(RECORD_COLUMNS, run, strict=True)), indices, self._number)


@contextmanager
def _blamed(source: Source) -> Iterator[None]:
    try:
        with os_errors_as_data_errors():
            yield
    except FeedlineError as error:
        if not error.node:
            error.at(source.kind, source.origin)
        raise


class StreamOperator(_LeafOperator[Source], runs=Source):
    """Scans on the driving thread, and parses on the pool what the reader hands over as a function."""

    def __init__(self, node: Source, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self._stage = Stage(context, may_block=True)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return after(self._numbered(), cursor[0])

    def _numbered(self) -> Iterator[Chunk]:
        start = 0
        with _blamed(self.node):
            for run in self._stage.ordered(self._jobs()):
                chunk = Chunk.from_source(run.columns, np.arange(start, start + len(run)), self._number)
                start += len(run)
                yield self._located(chunk)

    def _jobs(self) -> Iterator[Job | Chunk]:
        reader = self.node.reader
        assert isinstance(reader, StreamReader)
        for run in reader.scan(list(self.node.schema), self.node.by_chunk):
            yield partial(self._parsed, run) if callable(run) else self._unnumbered(run)

    def _unnumbered(self, columns: Columns) -> Chunk:
        nothing = np.empty((len(next(iter(columns.values()))), 0), np.int64)
        return Chunk({name: to_column(columns[name]) for name in self.node.schema}, nothing, nothing)

    def _parsed(self, parse: Callable[[], Columns]) -> Chunk:
        if (monitor := self.context.monitor) is None:
            return self._unnumbered(parse())
        stats = monitor.stats_for(self.node, self.node.kind, self.node.origin)
        stats.parallel = True
        with monitor.own_time(lambda seconds: monitor.add(stats, seconds, 0)):
            return self._unnumbered(parse())

    def _located(self, chunk: Chunk) -> Chunk:
        for row in chunk.failures():
            for column in chunk.columns.values():
                if isinstance(failure := column[row], Failure):
                    place = failure.place or self.context.place(chunk.tags[row])
                    column[row] = replace(failure, node=self.node.kind, origin=self.node.origin, place=place)
        return chunk
