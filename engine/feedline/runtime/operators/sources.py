"""The leaves of the tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from feedline.data import Chunk, Failure
from feedline.data.columns import to_column
from feedline.errors import FeedlineError
from feedline.notices import RUNNING_NODE
from feedline.plan import Node, Source, StreamReader
from feedline.plan.blocks import BlockReader, RowRun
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
from feedline.storage.waiting import using

if TYPE_CHECKING:
    from feedline.runtime.blocks.catalog import Catalog

_INDICES_AT_ONCE = 2**15
_Leaf = TypeVar("_Leaf", bound=Source | Unread)


class LeafOperator(Operator[_Leaf]):
    """Its cursor is the next row's index, in whichever form the passes left the source."""

    own_cursor = 1
    seeks = True

    def __init__(self, node: _Leaf, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.layout = "source"
        self.source: Source = node if isinstance(node, Source) else node.source
        self.number = context.add_source(self.source)
        self.stop = 2**62
        """Whoever wants no row from some index on says so here, so that none is read ahead."""
        self.catalog: Catalog | None = None
        if isinstance(reader := self.source.reader, BlockReader):
            from feedline.runtime.blocks.catalog import catalog_of

            self.catalog = catalog_of(reader)

    def timed(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """As the source's own time. The rows of records are counted where they are parsed."""
        if (monitor := self.context.monitor) is None:
            return chunks
        stats = monitor.stats_for(self.source, self.source.kind, self.source.origin)
        return monitor.timed(chunks, stats, counted=self.node is self.source)

    def parsed(self, first: int, run: RowRun) -> Chunk:
        """A block reader's run, whose first row has this index."""
        return self._numbered(self._made(run.parse), first)

    def _from_blocks(self, start: int, stage: Stage | None) -> Iterator[Chunk]:
        from feedline.runtime.blocks.in_order import runs_in_order

        def job(first: int, run: RowRun) -> Chunk:
            return self.parsed(first, run).slice(max(start - first, 0))

        assert self.catalog is not None
        runs = runs_in_order(
            self.source, self.catalog, list(self.node.schema), range(start, self.stop), self.context
        )
        with blamed(self.source), closing(runs):
            jobs = (partial(job, *each) for each in runs)
            yield from stage.ordered(jobs) if stage else (each() for each in jobs)

    def _made(self, parse: Callable[[], Columns]) -> Chunk:
        source = self.source
        with using(RUNNING_NODE, (source.kind, source.origin)):
            if (monitor := self.context.monitor) is None:
                return self._unnumbered(parse())
            stats = monitor.stats_for(source, source.kind, source.origin)
            stats.parallel = True
            with monitor.own_time(lambda seconds: monitor.add(stats, seconds, 0)):
                return self._unnumbered(parse())

    def _unnumbered(self, columns: Columns) -> Chunk:
        nothing = np.empty((len(next(iter(columns.values()))), 0), np.int64)
        return Chunk({name: to_column(columns[name]) for name in self.node.schema}, nothing, nothing)

    def _numbered(self, run: Chunk, first: int) -> Chunk:
        chunk, source = (
            Chunk.from_source(run.columns, np.arange(first, first + len(run)), self.number),
            self.source,
        )
        for row in chunk.failures() if self.node is source else ():
            for column in chunk.columns.values():
                if isinstance(failure := column[row], Failure):
                    place = failure.place or source.reader.locate(first + row)
                    column[row] = replace(failure, node=source.kind, origin=source.origin, place=place)
        return chunk

    def _counted(self, runs: Iterator[Chunk], start: int) -> Iterator[Chunk]:
        """Of a reader that can only begin at its first row."""

        def numbered() -> Iterator[Chunk]:
            count = 0
            with blamed(self.source):
                for run in runs:
                    self.context.check_stop()
                    yield self._numbered(run, count)
                    count += len(run)

        return after(numbered(), start)


@contextmanager
def blamed(source: Source) -> Iterator[None]:
    try:
        with os_errors_as_data_errors():
            yield
    except FeedlineError as error:
        if not error.node:
            error.at(source.kind, source.origin)
        raise


class IndicesOperator(LeafOperator[Indices], runs=Indices):
    self_timed = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        count = self.node.size or 0
        for start in range(cursor[0], count, _INDICES_AT_ONCE):
            indices = np.arange(start, min(start + _INDICES_AT_ONCE, count), dtype=np.int64)
            yield Chunk.from_source({INDEX_COLUMN: indices}, indices, self.number)


class RecordsOperator(LeafOperator[Records], runs=Records):
    self_timed = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        if self.catalog:
            return self.timed(self._from_blocks(cursor[0], None))
        return self.timed(self._counted(self._records(), cursor[0]))

    def _records(self) -> Iterator[Chunk]:
        reader = self.source.reader
        assert isinstance(reader, RecordReader)
        for run in reader.records():
            yield self._unnumbered(dict(zip(RECORD_COLUMNS, run, strict=True)))


class StreamOperator(LeafOperator[Source], runs=Source):
    """Parses on the pool what the reader hands over as a function."""

    def __init__(self, node: Source, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self._stage = Stage(context, may_block=True)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        if self.catalog:
            return self._from_blocks(cursor[0], self._stage)
        return self._counted(self._stage.ordered(self._jobs()), cursor[0])

    def _jobs(self) -> Iterator[Job | Chunk]:
        reader = self.node.reader
        assert isinstance(reader, StreamReader)
        for run in reader.scan(list(self.node.schema), self.node.by_chunk):
            yield partial(self._made, run) if callable(run) else self._unnumbered(run)
