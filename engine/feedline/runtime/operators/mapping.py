"""Operators that work on one row at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from feedline.data import Array, Chunk, Schema
from feedline.data.budget import BYTES_LEFT, OverBudget
from feedline.plan import Map, Node, Project, Rename, Step, WithRoles
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, N, Operator
from feedline.runtime.scheduling.stage import Job, Stage, TooLarge
from feedline.runtime.steps import apply_step, runs_in_process, step_stats

_MOST_ROWS_AT_RISK = 64
"""In a job that cannot be done again if its rows turn out large, since a function in it is not pure."""


def _even_share(rows: int, most: int) -> int:
    """The size of the next job, such that no sliver is left at the end."""
    return math.ceil(rows / math.ceil(rows / most))


def _first_to_fill(steps: Sequence[Step]) -> int:
    """The first step that gets the batch's memory: the last, or the one whose result it edits in place."""
    if len(steps) > 1 and steps[-1].transform.edits_out and steps[-2].written == steps[-1].columns:
        return len(steps) - 2
    return len(steps) - 1


class Pooled(Operator[N]):
    """Runs steps on the pool, on slices of its input."""

    self_timed = True
    whole_chunks = False

    def prepare(self, steps: Sequence[tuple[Step, Schema]]) -> None:
        context, monitor = self.context, self.context.monitor
        parts = [part for step, _ in steps for part in step.unfused()]
        if in_process := any(runs_in_process(part.transform, context.options) for part in parts):
            _ = context.processes  # made before threads could race for it
        stats = [] if monitor is None else [step_stats(monitor, part) for part in parts]
        self.steps = steps
        self._first_to_fill = _first_to_fill([step for step, _ in steps])
        self._can_redo = all(part.transform.is_pure for part in parts)
        self.stage = Stage(
            context, stats, may_block=in_process or not all(p.transform.is_pure for p in parts)
        )

    def transformed(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return self.stage.ordered(self.jobs(self.input.chunks(iteration, cursor), iteration))

    def jobs(self, chunks: Iterable[Chunk], iteration: Iteration) -> Iterator[Job]:
        for chunk in chunks:
            start = 0
            while start < len(chunk):
                rows = self.stage.rows if self._can_redo else min(self.stage.rows, _MOST_ROWS_AT_RISK)
                part = chunk.slice(start, start + _even_share(len(chunk) - start, rows))
                start += len(part)
                yield partial(self.within_budget, part, iteration)

    def within_budget(self, chunk: Chunk, iteration: Iteration, out: Array | None = None) -> Chunk:
        """Rows far larger than the job was sized for have it done again in parts."""
        if len(chunk) == 1 or not self._can_redo:
            return self.work(chunk, iteration, out)
        outer = BYTES_LEFT.set([self.stage.most_job_bytes * len(self.steps)])
        try:
            return self.work(chunk, iteration, out)
        except OverBudget:
            pass  # raised below, once the rows made so far are let go
        finally:
            BYTES_LEFT.reset(outer)
        raise TooLarge(len(chunk), self._parts(chunk, iteration, out))

    def _parts(self, chunk: Chunk, iteration: Iteration, out: Array | None) -> Iterator[Job]:
        start = 0
        while start < len(chunk):
            stop = start + self.stage.rows
            memory = None if out is None else out[start:stop]
            yield partial(self.within_budget, chunk.slice(start, stop), iteration, memory)
            start = stop

    def work(self, chunk: Chunk, iteration: Iteration, out: Array | None = None) -> Chunk:
        for number, (step, schema) in enumerate(self.steps):
            self.context.check_stop()
            memory = out if number >= self._first_to_fill else None
            chunk = apply_step(step, schema, chunk, self.context, iteration, self.whole_chunks, memory)
        return chunk


class MapOperator(Pooled[Map], runs=Map):
    def __init__(self, node: Map, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.whole_chunks = node.whole_chunks
        self.prepare([(step, before) for step, before, _ in node.bound_steps])

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return self.transformed(iteration, cursor)

    def jobs(self, chunks: Iterable[Chunk], iteration: Iteration) -> Iterator[Job]:
        if self.node.into_batch and self.steps and self.steps[-1][0].transform.fills_out:
            spec = self.node.schema[self.steps[-1][0].written[0]]
            if spec.is_fixed:
                self.stage.reuses_memory = True
                return self._jobs_into_batches(chunks, iteration)
        return super().jobs(chunks, iteration)

    def _jobs_into_batches(self, chunks: Iterable[Chunk], iteration: Iteration) -> Iterator[Job]:
        """Each job gets its rows' place in a block of whole batches, which the batch hands on as it is."""
        spec, size = self.node.schema[self.steps[-1][0].written[0]], self.node.into_batch
        assert spec.dtype is not None and spec.shape is not None
        room: Array | None = None
        for chunk in chunks:
            start = 0
            while start < len(chunk):
                rows = self.stage.rows_within(size)
                if room is None:
                    room = self.context.arena.empty((max(rows // size, 1) * size, *spec.shape), spec.dtype)
                part = chunk.slice(start, start + _even_share(len(room), rows))
                start += len(part)
                job = partial(self.within_budget, part, iteration, room[: len(part)])
                room = room[len(part) :] if len(part) < len(room) else None
                yield job
                del job


class Unchanged(Operator[Node], runs=WithRoles):
    """For a node that does nothing to rows. It adds nothing to the cursor, so a pass may remove it."""

    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return self.input.chunks(iteration, cursor)


class ProjectOperator(Operator[Project], runs=Project):
    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for chunk in self.input.chunks(iteration, cursor):
            yield chunk.with_columns({name: chunk.columns[name] for name in self.node.columns})


class RenameOperator(Operator[Rename], runs=Rename):
    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for chunk in self.input.chunks(iteration, cursor):
            yield chunk.with_columns(dict(zip(self.node.schema, chunk.columns.values(), strict=True)))
