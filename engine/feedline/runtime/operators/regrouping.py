"""Operators that make new rows out of several consecutive ones.

A new row's cursor is the input's before the first row not used up, and then how far into that the op is.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

import numpy as np

from feedline.data import Array, Chunk, Column, Failure, Row
from feedline.data import columns as col
from feedline.data.chunk import IDENTITY, MEMBERS
from feedline.errors import DataError
from feedline.notices import RUNNING_NODE
from feedline.ops.dice import key_of
from feedline.ops.transform import failure_from
from feedline.plan import Grouping, NewRow, Node, Repacking
from feedline.plan.regrouping import Regrouping
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.operators.base import Cursor, Operator, after, whole_groups
from feedline.runtime.scheduling.stage import Job, Stage

R = TypeVar("R", bound=Regrouping)
_MOST_HELD = 64


class _RegroupingOperator(Operator[R]):
    own_cursor = 1
    drops_bad_rows = True

    def rows_with_starts(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        """Good rows. Each has the cursor after it and, beside that, the one before it."""
        previous, reads = np.array([cursor], np.int64), self.node.reads
        for chunk in self.good(self.input.chunks, iteration, cursor, reads):
            before, previous = np.concatenate([previous, chunk.cursors[:-1]]), chunk.cursors[-1:]
            columns = {name: chunk.columns[name] for name in (*reads, MEMBERS) if name in chunk.columns}
            yield Chunk(columns, chunk.tags, np.hstack([chunk.cursors, before]))

    def values(self, rows: Chunk, row: int) -> Row:
        return {name: col.cell(column, row) for name, column in rows.columns.items() if name != MEMBERS}

    def cells(self, new: NewRow) -> list[Any]:
        if new.values.keys() != self.node.schema.keys():
            raise DataError(f"it made the columns {list(new.values)}, not {list(self.node.schema)}.")
        return [col.to_value(new.values[name]) for name in self.node.schema]

    def chunk(self, made: Sequence[_Made]) -> Chunk:
        names = [*self.node.schema, MEMBERS]
        cells = zip(*(each.cells for each in made), strict=True)
        columns: dict[str, Column] = dict(zip(names, map(list, cells), strict=False))
        tags, numbers = np.array([each.tags for each in made]), np.array([each.number for each in made])
        tags[:, IDENTITY] = renewed(renewed(tags[:, IDENTITY], key_of(-9)) + numbers, key_of(-10))
        return Chunk(columns, tags, np.array([each.cursor for each in made], np.int64))

    def failure(self, error: Exception, tags: Array) -> Failure:
        found = failure_from(error)
        place = found.place or self.context.place(tags)
        return Failure(found.reason, place, self.node.kind, self.node.origin, found.cause)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        outer = RUNNING_NODE.set((self.node.kind, self.node.origin))
        try:
            yield
        finally:
            RUNNING_NODE.reset(outer)


class _Made:
    """A new row. `tags` are its first member's, and `number` tells it from others with that member."""

    def __init__(self, cells: list[Any], tags: Array, number: int, cursor: Sequence[int]) -> None:
        self.cells, self.tags, self.number, self.cursor = cells, tags, number, cursor


class GroupingOperator(_RegroupingOperator[Grouping], runs=Grouping):
    def __init__(self, node: Grouping, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self._stage = Stage(context)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return after(self._stage.ordered(self._jobs(iteration, cursor[:-1])), cursor[-1])

    def _jobs(self, iteration: Iteration, cursor: Cursor) -> Iterator[Job | Chunk]:
        node, size = self.node, self.node.group_size
        for parts in whole_groups(self.rows_with_starts(iteration, cursor), size, node.drops_short_group):
            rows, start = Chunk.concat(parts), 0
            while start < len(rows):
                stop = start + size * max(self._stage.rows // (node.rows_made or size), 1)
                job = partial(self._work, rows.slice(start, stop), iteration)
                yield job() if MEMBERS in rows.columns else job  # a preview reads nothing ahead
                start = stop

    def _work(self, rows: Chunk, iteration: Iteration) -> Chunk:
        size, monitor = self.node.group_size, self.context.monitor
        timed: Any = nullcontext()
        if monitor is not None:
            stats = monitor.stats_for(self.node, self.node.kind, self.node.origin)
            stats.parallel, timed = True, monitor.own_time(lambda seconds: monitor.add(stats, seconds, 0))
        with timed, self.at_work():
            groups = (rows.slice(start, start + size) for start in range(0, len(rows), size))
            made = [each for group in groups for each in self._combined(group, iteration)]
        return self.chunk(made) if made else rows.slice(0, 0)

    def _combined(self, group: Chunk, iteration: Iteration) -> Iterator[_Made]:
        node, expected = self.node, self.node.row_map.size(len(group))
        self.context.check_stop()
        seed, stream = self.context.options.seed, getattr(node, "stream", None) or 0
        dice = iteration.dice(seed, stream, group.identities) if node.is_random else None
        try:
            new = node.combine([self.values(group, row) for row in range(len(group))], dice)
            made = [(self.cells(each), np.arange(len(group))[list(each.members)]) for each in new]
            if expected not in (None, len(made)) or not all(len(members) for _, members in made):
                raise DataError(f"it must make {expected or 'its'} rows of {len(group)}, each with members.")
        except Exception as error:
            failed = [self.failure(error, group.tags[0])] * len(node.schema)
            made = [(failed, np.arange(len(group)))] * (expected or 1)
        width = group.cursors.shape[1] // 2
        before, behind = group.cursors[0, width:].tolist(), group.cursors[-1, :width].tolist()
        for number, (cells, members) in enumerate(made):
            if MEMBERS in group.columns:
                cells = [*cells, col.take(group.columns[MEMBERS], members)]
            cursor = [*before, number + 1] if number + 1 < len(made) else [*behind, 0]
            yield _Made(cells, group.tags[members[0]], number, cursor)


class RepackingOperator(_RegroupingOperator[Repacking], runs=Repacking):
    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        read: deque[tuple[Chunk, int]] = deque()  # from the first row that is not used up
        used, offset = 0, cursor[-1]
        upstream_errors: list[Exception] = []

        def rows() -> Iterator[Row]:
            try:
                for chunk in self.rows_with_starts(iteration, cursor[:-1]):
                    for row in range(len(chunk)):
                        read.append((chunk, row))
                        yield self.values(chunk, row)
            except Exception as error:
                upstream_errors.append(error)
                raise

        held: list[_Made] = []
        new_rows = iter(self.node.repack(rows(), offset))
        while True:
            try:
                with self.at_work():
                    if (new := next(new_rows, None)) is None:
                        break
                held.append(self._made(new, read, used, offset))
            except Exception as error:
                yield from [self.chunk(held)] if held else ()
                if upstream_errors or not read:
                    raise
                raise self.failure(error, read[-1][0].tags[read[-1][1]]).error() from error
            at_end_of_chunk = read[-1][1] + 1 == len(read[-1][0])
            for _ in range(new.rest[0] - used):
                read.popleft()
            used, offset = new.rest
            if at_end_of_chunk or len(held) == _MOST_HELD:
                yield self.chunk(held)
                held = []
        yield from [self.chunk(held)] if held else ()

    def _made(self, new: NewRow, read: deque[tuple[Chunk, int]], used: int, offset: int) -> _Made:
        (chunk, row), cells = read[new.members[0] - used], self.cells(new)
        if MEMBERS in chunk.columns:
            members = (read[number - used] for number in new.members)
            cells.append(np.array([each.columns[MEMBERS][at] for each, at in members]))
        width, rest = chunk.cursors.shape[1] // 2, new.rest[0] - used
        last, at = read[min(rest, len(read) - 1)]
        cursor = last.cursors[at, width:] if rest < len(read) else last.cursors[at, :width]
        return _Made(cells, chunk.tags[row], offset, [*cursor.tolist(), new.rest[1]])
