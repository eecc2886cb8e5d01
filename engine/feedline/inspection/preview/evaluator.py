"""Any run of rows at any node, made by the runtime's own operators, with every node's rows cached.

An execution tree streams a whole pass. Here each operator runs on the calling thread over inputs from the
cache, and starts from a cursor, so only rows that were asked for and are not yet known get made.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Hashable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, cast

import numpy as np

from feedline.data import Chunk, Schema, TensorSpec
from feedline.data.chunk import MEMBERS, SOURCE
from feedline.inspection.preview.cache import ResultCache, content_keys, serial_number
from feedline.inspection.preview.spreading import Thinned, thinned
from feedline.ops import param
from feedline.passes.pipeline import Pipeline
from feedline.plan import Cache, Node, Source, walk
from feedline.plan.batching import Batching
from feedline.plan.blocks import BlockReader
from feedline.plan.options import Options
from feedline.plan.row_maps import Chosen, SideBySide
from feedline.plan.source import Indices, Unread
from feedline.runtime.building import build_operator, operator_class
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Operator, counting

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

_FIRST_PIECE = 16
_PIECE_BYTES = 2**24
_MAX_DEPTH = 60
"""Each op that is not row-wise takes several stack frames. Deeper ones run as one tree."""
_JOIN_SECONDS = 0.25

Chunks = Generator[Chunk, None, None]


class PreviewContext(Context):
    """Sources go by numbers that are the same in every plan, since cached rows pass from one to another."""

    def __init__(self, plan: Node, options: Options, processes: ProcessPool | None) -> None:
        super().__init__(options, tuned=True, processes=processes)
        sources = (node.source if isinstance(node, Unread) else node for node in walk(plan))
        self._numbered = {serial_number(s.reader): s for s in sources if isinstance(s, Source)}

    def add_source(self, source: Source) -> int:
        super().add_source(source)
        return serial_number(source.reader)

    def source_of(self, number: int) -> Source | None:
        return self._numbered.get(number)


class Evaluator:
    """For one thread and one plan. Close it when done."""

    def __init__(self, plan: Node, context: PreviewContext, cache: ResultCache) -> None:
        self.context, self._cache = context, cache
        self._keys = content_keys(plan)
        options = context.options
        self._options = options.on_error, options.max_skipped, options.timeout
        self._open: dict[Hashable, tuple[int, Chunks]] = {}
        self._depths: dict[int, int] = {}
        self._random: dict[int, bool] = {}
        self.tag_widths: dict[int, int] = {}
        for node in walk(plan):
            below = [id(child) for child in node.inputs]
            self._depths[id(node)] = max(map(self._depths.__getitem__, below), default=0) + (
                not node.row_wise
            )
            self._random[id(node)] = node.is_random or any(map(self._random.__getitem__, below))
            widths = [self.tag_widths[each] - SOURCE for each in below] or [2]
            self.tag_widths[id(node)] = SOURCE + (sum if isinstance(node.row_map, SideBySide) else max)(
                widths
            )

    def close(self) -> None:
        """Work that was started ahead gets a moment to end, since stopping it costs a warm process."""
        for _, chunks in self._open.values():
            chunks.close()
        self._open.clear()
        self.context.pool.close()
        self._join()
        self.context.stop()
        self._join()

    def _join(self) -> None:
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self.context.pool.threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def key(self, node: Node, iteration: Iteration) -> Hashable:
        """What nothing random leads to is shared by all seeds and epochs."""
        draws = (self.context.options.seed, iteration) if self._random[id(node)] else None
        return self._keys[id(node)], self._options, draws

    def runs_whole(self, node: Node) -> bool:
        """Whether it runs as one tree with all that lies upstream, whose rows are then not cached."""
        needs_all = isinstance(node.row_map, Chosen)
        return not node.inputs or needs_all or (self._depths[id(node)] > _MAX_DEPTH and not node.row_wise)

    def rows(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        """The rows from `start` up to `stop`, or to the end. Bad rows are failed cells."""
        found: list[Chunk] = []
        while start < stop:
            self.context.check_stop()
            chunks = self._cached(node, iteration, start, stop) or self._made(node, iteration, start, stop)
            if not chunks:
                break
            found += chunks
            start += sum(map(len, chunks))
        return found

    def pieces(self, node: Node, iteration: Iteration, start: int, wanted: int) -> Iterator[Chunk]:
        """All rows from `start`, on demand. Until `wanted` of them are made, no more are."""
        size = _FIRST_PIECE
        while chunks := self.rows(
            node, iteration, start, start + (min(size, wanted) if wanted > 0 else size)
        ):
            rows = sum(map(len, chunks))
            row_bytes = chunks[0].slice(0, 1).nbytes
            size = max(min(size * (16 if wanted > 0 else 2), _PIECE_BYTES // row_bytes), 2)
            if 0 < wanted <= rows:
                size = min(size, _FIRST_PIECE)
            start, wanted = start + rows, wanted - rows
            yield from map(without_members, chunks)

    def _cached(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        first, chunk = self._cache.rows_near(self.key(node, iteration), start) or (0, None)
        return (
            [] if chunk is None or first + len(chunk) <= start else [chunk.slice(start - first, stop - first)]
        )

    def _known(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        """The cached rows from `start` on, up to the first that is missing."""
        found: list[Chunk] = []
        while start < stop and (chunks := self._cached(node, iteration, start, stop)):
            found += chunks
            start += len(chunks[0])
        return found

    def _made(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        """At least the row at `start`, if there is one."""
        if isinstance(node, Cache) and not self.runs_whole(node):
            return self.rows(node.input, Iteration(), start, stop)
        return (
            self._mapped(node, iteration, start, stop)
            if node.row_wise
            else self._pulled(node, iteration, start, stop)
        )

    def _mapped(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        """A chain of row-wise nodes, from the last whose rows are known. It loops, as chains get long."""
        todo = [node]
        while todo[-1].input.row_wise and not self._cached(todo[-1].input, iteration, start, stop):
            todo.append(todo[-1].input)
        below = todo[-1].input
        chunks = self._known(below, iteration, start, stop) if below.row_wise else []
        chunks = chunks or self.rows(below, iteration, start, stop)
        for each in reversed(todo):
            chunks = self.applied(each, iteration, chunks)
            position = start
            for chunk in chunks:
                self._cache.put_rows(self.key(each, iteration), position, chunk)
                position += len(chunk)
        return chunks

    def applied(self, node: Node, iteration: Iteration, chunks: Sequence[Chunk]) -> list[Chunk]:
        """A node with one input on these rows of it."""
        given = _Given(node.input, self.context, [without_members(chunk) for chunk in chunks])
        return list(operator_class(node)(node, [given], self.context).chunks(iteration))

    def _pulled(self, node: Node, iteration: Iteration, start: int, stop: int) -> list[Chunk]:
        key = self.key(node, iteration)
        end = self._cache.get(("end", key))
        if end is not None and start >= end:
            return []
        position, chunks = self._open.pop(key, (-1, None))
        if chunks is None or position != start:
            if chunks is not None:
                chunks.close()
            position, chunks = self._opened(node, iteration, start, stop)
        for chunk in chunks:
            first, position = position, position + len(chunk)
            if position > start:
                self._cache.put_rows(key, first, chunk)
                self._open[key] = position, chunks
                return [chunk.slice(start - first, stop - first)]
        self._cache.put(("end", key), position)
        return []

    def _opened(self, node: Node, iteration: Iteration, start: int, stop: int) -> tuple[int, Chunks]:
        """The node's operator, running from as near before `start` as can be, and where that is."""
        if isinstance(node, Thinned):
            return 0, self._thinned(node, iteration)
        whole = self.runs_whole(node)
        position, cursor = start, None if whole and node.inputs else self._cursor_at(node, start)
        if cursor is None:
            first, chunk = self._cache.rows_near(self.key(node, iteration), start) or (0, None)
            fits = chunk is not None and first + len(chunk) <= start
            position, cursor = (
                (first + len(chunk), chunk.cursors[-1].tolist()) if chunk and fits else (0, None)
            )
        operator = self._tree(node) if whole else self._operator(node, stop - position)
        return position, cast(Chunks, operator.chunks(iteration, cursor and cursor[: operator.width]))

    def _tree(self, node: Node) -> Operator[Node]:
        return build_operator(Pipeline(node, self.context.options).optimized(), self.context)

    def _thinned(self, node: Node, iteration: Iteration) -> Chunks:
        with closing(cast(Chunks, self._tree(node.input).chunks(iteration))) as chunks:
            kept = thinned(chunks)
        yield from () if kept is None else [kept]

    def _operator(self, node: Node, wanted: int) -> Operator[Node]:
        first, stop = node.row_map.input_range(0, wanted) or (0, wanted)
        inputs = [_Supplied(child, self, stop - first, node.row_map.has_members) for child in node.inputs]
        if isinstance(node, Batching):  # it stacks the members as it does any column
            spec = TensorSpec(np.dtype(np.int64), (1 + inputs[0].tag_width,))
            node = node.over(_Declared(Schema({**node.input.schema, MEMBERS: spec}), node.input.size))
        return operator_class(node)(node, inputs, self.context)

    def _cursor_at(self, node: Node, start: int) -> Cursor | None:
        """Where arithmetic tells how to begin at a row. Each supplied input's cursor is a position in it."""
        if start and isinstance(node, Indices | Source):
            return [start] if isinstance(node, Indices) or isinstance(node.reader, BlockReader) else None
        if not start:
            return None
        if self._drops_rows(node):
            return None
        sizes = [
            0 if any(map(self._drops_rows, walk(each))) else max(each.size or 0, 0) for each in node.inputs
        ]
        return node.row_map.cursor_at(start, sizes)

    def _drops_rows(self, node: Node) -> bool:
        """Whether bad rows end there, so that positions shift and sizes are only upper bounds."""
        options = self.context.options
        return (options.on_error == "skip" or options.max_skipped is not None) and node.row_map.has_members


def without_members(chunk: Chunk) -> Chunk:
    if MEMBERS not in chunk.columns:
        return chunk
    return chunk.with_columns({name: column for name, column in chunk.columns.items() if name != MEMBERS})


class _Declared(Node):
    """Stands in for an input, to give it one more column."""

    columns: Schema = param()
    count: int | None = param()

    def infer_schema(self) -> Schema:
        return self.columns

    def infer_size(self) -> int | None:
        return self.count


class _Given(Operator[Node]):
    own_cursor = 1

    def __init__(self, node: Node, context: Context, chunks: Sequence[Chunk]) -> None:
        super().__init__(node, [], context)
        self._chunks = chunks

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return (chunk.with_cursors(np.zeros((len(chunk), 1), np.int64)) for chunk in self._chunks)


class _Supplied(Operator[Node]):
    """A node's rows from the evaluator. Its cursor is the position."""

    own_cursor = 1

    def __init__(self, node: Node, evaluator: Evaluator, wanted: int, marks_members: bool) -> None:
        super().__init__(node, [], evaluator.context)
        self.tag_width = evaluator.tag_widths[id(node)]
        self._evaluator, self._wanted, self._marks_members = evaluator, wanted, marks_members

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        (position,) = cursor
        for chunk in self._evaluator.pieces(self.node, iteration, position, self._wanted):
            cursors = counting(position, len(chunk))[:, None]
            members = {MEMBERS: np.hstack([cursors - 1, chunk.tags])} if self._marks_members else {}
            position += len(chunk)
            yield Chunk({**chunk.columns, **members}, chunk.tags, cursors)
