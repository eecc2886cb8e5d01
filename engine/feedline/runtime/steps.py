"""Running one step of a Map on a chunk: dice in, failed cells out."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from feedline.data import Array, Chunk, Column, Failure, Schema
from feedline.data.columns import cell, cells
from feedline.notices import RUNNING_NODE
from feedline.ops import Call, Dice, Transform
from feedline.ops.compose import Container
from feedline.ops.dice import FusedDice
from feedline.ops.function import UserCode
from feedline.ops.transform import failure_from
from feedline.plan.mapping import Step, placed
from feedline.plan.options import Options
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.monitor import Monitor, NodeStats
from feedline.storage.faults import POINTER, StorageError
from feedline.storage.versions import file_version


def apply_step(
    step: Step,
    schema: Schema,
    chunk: Chunk,
    context: Context,
    iteration: Iteration,
    whole_chunks: bool = False,
    out: Array | None = None,
) -> Chunk:
    """`step` is resolved and `schema` is that of `chunk`. `out` is batch memory for the first output."""
    work = partial(_apply, step, schema, chunk, context, iteration, whole_chunks, out)
    if (monitor := context.monitor) is None:
        return work()
    shares = _shares(monitor, step, schema, chunk, context, iteration)

    def report(seconds: float) -> None:
        for part, share in zip(step.unfused(), shares, strict=True):
            monitor.add(step_stats(monitor, part), seconds * share, len(chunk))

    with monitor.own_time(report):
        return work()


def step_stats(monitor: Monitor, step: Step) -> NodeStats:
    stats = monitor.stats_for(getattr(step.transform, "source", step), step.name, step.origin)
    stats.parallel = True
    return stats


def runs_in_process(transform: Transform, options: Options) -> bool:
    if isinstance(transform, Container):
        return any(runs_in_process(part, options) for part in transform.parts)
    everywhere = options.processes or options.timeout is not None
    return isinstance(transform, UserCode) and (transform.wants_process or everywhere)


def _apply(
    step: Step,
    schema: Schema,
    chunk: Chunk,
    context: Context,
    iteration: Iteration,
    whole_chunks: bool = False,
    out: Array | None = None,
) -> Chunk:
    failed = chunk.failures(step.columns)
    live = _without(chunk, failed)
    made: list[Column] = [[] for _ in step.written]
    if len(live):
        made = _run(step, schema, live, context, iteration, whole_chunks, None if failed else out)
        _settle_failures(made, step, schema, live, context, iteration)
    if failed:
        results = [iter(cells(column)) for column in made]
        made = [[failed.get(row) or next(each) for row in range(len(chunk))] for each in results]
    return chunk.with_columns(dict(placed(chunk.columns, step.columns, step.written, made)))


def _without(chunk: Chunk, failed: dict[int, Failure]) -> Chunk:
    return chunk.take(np.delete(np.arange(len(chunk)), list(failed))) if failed else chunk


def _dice(step: Step, chunk: Chunk, context: Context, iteration: Iteration) -> Dice | None:
    if not (transform := step.transform).is_random:
        return None
    streams = getattr(transform, "fused_streams", None) or [getattr(transform, "stream", None)]
    dice = [iteration.dice(context.options.seed, stream or 0, chunk.identities) for stream in streams]
    return dice[0] if len(dice) == 1 else FusedDice(dice)


def _run(
    step: Step,
    schema: Schema,
    chunk: Chunk,
    context: Context,
    iteration: Iteration,
    whole_chunks: bool,
    out: Array | None,
) -> list[Column]:
    transform = step.transform
    if runs_in_process(transform, context.options):
        transform = context.processes.stand_in(transform, context)
    specs, dice, names = schema.require(step.columns), _dice(step, chunk, context, iteration), step.written
    call = Call(specs, dice, whole_chunks, out, len(names), context.check_stop, names)
    columns = [chunk.columns[name] for name in step.columns]
    outer = RUNNING_NODE.set((step.name, step.origin))
    try:
        if context.files_read is not None:
            context.files_read.update(
                {file: file_version(file) for file in step.transform.files_read(columns)}
            )
        made = list(transform.run(columns, call))
        if not isinstance(cell(made[0], 0), Failure):
            step.transform.review(step.columns, [cell(column, 0) for column in columns], call.specs)
        return made
    except Exception as error:
        if isinstance(error, StorageError) and error.reason != POINTER:  # no row is at fault
            raise error.at(step.name, step.origin) from None
        if len(chunk) == 1:
            return [[failure_from(error)] for _ in step.written]
    finally:
        RUNNING_NODE.reset(outer)
    # Which rows fail must not depend on which share a chunk.
    rows = [
        _run(step, schema, chunk.slice(r, r + 1), context, iteration, False, None) for r in range(len(chunk))
    ]
    return [[cell(row[k], 0) for row in rows] for k in range(len(step.written))]


def _settle_failures(
    made: list[Column], step: Step, schema: Schema, chunk: Chunk, context: Context, iteration: Iteration
) -> None:
    """Say where each new failure is. Where a fused step failed, its parts have the last word."""
    for row in chunk.with_columns(dict(zip(step.written, made, strict=True))).failures():
        if step.parts:
            alone, before = chunk.slice(row, row + 1), schema
            for part in step.parts:
                alone, before = _apply(part, before, alone, context, iteration), part.infer(before)
            values = [cell(alone.columns[name], 0) for name in step.written]
        else:
            values = [located(cell(column, row), step, chunk.tags[row], context) for column in made]
        for k, value in enumerate(values):
            made[k] = cells(made[k])
            made[k][row] = value


def located(value: Any, step: Step, tags: Array, context: Context) -> Any:
    if not isinstance(value, Failure):
        return value
    row, place = context.place(tags), value.place
    if place and row and place not in row and row not in place and not step.columns[0].startswith("#"):
        place = f"{row}: {place}"  # a file that the row names, as in ReadFile
    return replace(
        value, node=value.node or step.name, origin=value.origin or step.origin, place=place or row
    )


def _shares(
    monitor: Monitor, step: Step, schema: Schema, chunk: Chunk, context: Context, iteration: Iteration
) -> list[float]:
    """A fused step's time is divided as its parts' times are on one row."""
    if not step.parts:
        return [1.0]
    if id(step) not in monitor.shares:
        seconds, alone = [], chunk.slice(0, 1)
        for part in step.unfused():
            work = partial(_apply, part, schema, alone, context, iteration)
            alone, schema = work(), part.infer(schema)
            # The best of a few warm calls: a cold or interrupted one would name the wrong bottleneck.
            seconds.append(min(_seconds_of(work) for _ in range(3)) + 1e-9)
        monitor.shares[id(step)] = [each / sum(seconds) for each in seconds]
    return monitor.shares[id(step)]


def _seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
