"""A pipeline on Ray, which schedules and retries its pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

from feedline._extras import require
from feedline.data import TensorList, Value
from feedline.errors import FeedlineError, PlanError
from feedline.passes.pipeline import Pipeline
from feedline.runtime.partition.row_ranges import Count, RowRanges

Job = TypeVar("Job")
Result = TypeVar("Result")
_TASKS_PER_CPU = 4
_FEWEST_TASKS = 8
"""A cluster that scales itself may have no CPU yet."""


def to_ray(pipeline: Pipeline, epoch: int = 0) -> Any:
    """A Ray Data dataset with the rows of one epoch, in order."""
    if not isinstance(epoch, Integral) or epoch < 0:
        raise PlanError(f"epoch must be a whole number, 0 or more, not {epoch!r}.", node="to_ray")
    ray, data = require("ray"), require("ray.data")
    if not ray.is_initialized():
        ray.init()  # Ray Data would do so too, but only after the pieces are sized for the cluster
    ranges = ranges_on_ray(pipeline, int(epoch))
    parts = max(min(task_count(), ranges.size), 1)
    pieces = [ranges.piece(*ends) for ends in pairwise(ranges.size * k // parts for k in range(parts + 1))]

    def read_feedline(number: dict[str, int]) -> Iterator[dict[str, Any]]:
        for row in pieces[number["id"]].rows():
            yield {name: _for_ray(value) for name, value in row.items()}

    dataset = data.range(parts, override_num_blocks=parts).flat_map(read_feedline)
    dataset.context.execution_options.preserve_order = True
    return dataset


def ranges_on_ray(pipeline: Pipeline, epoch: int) -> RowRanges:
    def run_counts(jobs: list[Count]) -> list[Any]:
        results = dict(run_tasks(Count.run, jobs))
        return [results[number] for number in range(len(jobs))]

    # Ray runs a task on each CPU and does not confine it there, so a thread per CPU in each would multiply.
    options = pipeline.options.replace(workers=pipeline.options.workers or 1)
    return RowRanges(replace(pipeline, options=options), epoch, run_counts, task_count())


def task_count() -> int:
    """Several for each CPU, so that a slow or lost task holds up little."""
    cpus = require("ray").cluster_resources().get("CPU", 0)
    return max(int(cpus) * _TASKS_PER_CPU, _FEWEST_TASKS)


def run_tasks(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[tuple[int, Result]]:
    """Each job's number and result, as they finish. The first error ends the rest."""
    ray = require("ray")

    def feedline_task(job: Job) -> Result | FeedlineError:
        try:
            return work(job)
        except FeedlineError as error:
            return error  # raised, it would arrive wrapped in a traceback

    task = ray.remote(feedline_task)
    pending = {task.remote(job): number for number, job in enumerate(jobs)}
    try:
        while pending:
            (done,), _ = ray.wait(list(pending))
            number, result = pending.pop(done), ray.get(done)
            if isinstance(result, FeedlineError):
                raise result
            yield number, result
    finally:
        with suppress(ray.exceptions.RayError):
            for each in pending:
                ray.cancel(each)


def _for_ray(value: Value) -> Any:
    if isinstance(value, TensorList):
        return [_for_ray(element) for element in value]
    if value.dtype.kind in "US":
        return value.tolist()
    return value if value.ndim else value[()]
