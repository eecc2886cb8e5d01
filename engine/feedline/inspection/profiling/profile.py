"""Where a run's time goes, and what holds it back. The editor and `feedline profile` show the same."""

from __future__ import annotations

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline._wording import counted
from feedline.data import Chunk, Schema
from feedline.data.spec import is_batched
from feedline.inspection.profiling.advice import CONSUMER_ADVICE, Advice, Advisor
from feedline.passes.pipeline import Pipeline
from feedline.runtime.context import Stopped
from feedline.runtime.monitor import Monitor, NodeStats
from feedline.runtime.tree import ExecutionTree
from feedline.transforms.vision.kernels import describe

_FULL = 0.9
_MOSTLY_IDLE = 0.5
_WORTH_SHOWING = 0.01


@dataclass(frozen=True)
class NodeTime:
    name: str
    origin: str
    rows: int
    ms_per_row: float
    per_batch: bool
    """Its rows are batches."""
    share: float
    """Of the time spent in all nodes, from 0 to 1."""
    queue_fill: float | None
    storage: float = 0.0
    """The part of its own time that went by in waiting for a disk or a server, from 0 to 1."""

    @property
    def cost(self) -> str:
        digits = 0 if self.ms_per_row >= 100 else 2 if self.ms_per_row >= 0.1 else 4
        return f"{self.ms_per_row:,.{digits}f} ms/{'batch' if self.per_batch else 'row'}"


@dataclass(frozen=True)
class Profile:
    nodes: tuple[NodeTime, ...]
    """From the sources to the output."""
    rows: int
    """Each row of a batch counts."""
    seconds: float
    workers: int
    bottleneck: NodeTime | None
    """None where the consumer is the limit, or nothing has run."""
    verdict: str
    advice: tuple[Advice, ...]
    kernels: str = field(default_factory=describe)
    """Whether the compiled kernels are in use, on the machine that ran it."""

    @property
    def rows_per_second(self) -> float:
        return self.rows / self.seconds if self.seconds else 0.0

    @property
    def totals(self) -> str:
        workers = counted(self.workers, "worker")
        return (
            f"{self.rows:,} rows in {self.seconds:.2f} s with {workers}: {self.rows_per_second:,.0f} rows/s"
        )

    @property
    def waits(self) -> bool:
        """Whether waiting for storage took enough of the time to be shown."""
        return sum(node.share * node.storage for node in self.nodes) >= _WORTH_SHOWING

    def text(self) -> str:
        width = max([4, *(len(node.name) for node in self.nodes)])
        lines = [
            f"{self.totals} ({self.kernels})",
            "",
            f"{'Node':<{width}}  {'Cost':>17}  {'Time':>5}  {'Queue':>5}" + "  Storage" * self.waits,
        ]
        for node in self.nodes:
            queue = "" if node.queue_fill is None else f"{node.queue_fill:.0%}"
            line = f"{node.name:<{width}}  {node.cost:>17}  {node.share:>5.0%}  {queue:>5}"
            lines.append((line + f"  {node.storage:>7.0%}" * bool(self.waits and node.storage)).rstrip())
        tries = ["What to try:", *(f"- {each.text}" for each in self.advice)] if self.advice else []
        return "\n".join([*lines, "", self.verdict, *tries])


class Profiler:
    """Making one runs the passes, which may open sources. `read` is quick enough for any thread."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._advisor = Advisor(pipeline)

    def read(self, monitor: Monitor, rows: int, seconds: float) -> Profile:
        """What `monitor` has seen of a run that delivered so many rows in so long."""
        found = [each for each in monitor.snapshot() if each.rows or each.seconds]
        found.sort(key=self._advisor.position)
        total, workers = sum(max(each.seconds, 0.0) for each in found), max(monitor.workers, 1)
        if not total:
            return Profile((), rows, seconds, workers, None, "No rows have come through yet.", ())
        nodes = tuple(self._node_time(each, total) for each in found)
        pooled = sum(each.seconds for each in found if each.parallel) / workers
        serial = sum(each.seconds for each in found if not each.parallel)
        if monitor.output_fill >= _FULL and max(pooled, serial) < _MOSTLY_IDLE * seconds:
            verdict = "The consumer is the limit: rows are ready before they are asked for."
            return Profile(nodes, rows, seconds, workers, None, verdict, (CONSUMER_ADVICE,))
        waiting = max(range(len(found)), key=lambda k: found[k].storage_seconds)
        if (waited := found[waiting].storage_seconds) > _MOSTLY_IDLE * max(seconds, total):
            verdict = f"Storage is the limit: {nodes[waiting].name} waited {waited:.2f} s for its files."
            advice = self._advisor.storage_advice(found[waiting])
            return Profile(nodes, rows, seconds, workers, nodes[waiting], verdict, advice)
        # The workers and the driving thread run side by side, so the busier of the two sets the pace.
        slowest = max(
            (k for k, each in enumerate(found) if each.parallel == (pooled >= serial)),
            key=lambda k: found[k].seconds,
        )
        node, stats = nodes[slowest], found[slowest]
        cost = node.cost.replace("/", " per ")
        verdict = f"The bottleneck is {node.name}: {node.share:.0%} of the time, at {cost}"
        verdict += "." if stats.parallel or workers == 1 else ", on one thread."
        return Profile(nodes, rows, seconds, workers, node, verdict, self._advisor.advice(stats, workers))

    def _node_time(self, stats: NodeStats, total: float) -> NodeTime:
        seconds, site = max(stats.seconds, 0.0), self._advisor.site_of(stats)
        batched = site is not None and is_batched(site.after)
        fill = None if stats.queue_fill is None else min(stats.queue_fill, 1.0)
        cost = 1000 * seconds / max(stats.rows, 1)
        storage = min(stats.storage_seconds / seconds, 1.0) if seconds else 0.0
        return NodeTime(stats.name, stats.origin, stats.rows, cost, batched, seconds / total, fill, storage)


def profile(pipeline: Pipeline, seconds: float = 5.0, epochs: int = 1) -> Profile:
    """Run so many epochs, or -1 for no end, but for no longer than `seconds`."""
    pipeline = pipeline.without_device()
    monitor, schema, rows = Monitor(), pipeline.plan.schema, 0
    with ExecutionTree(pipeline, epochs, monitor=monitor) as tree:
        alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), tree.close)
        alarm.name, alarm.daemon = "feedline-profile", True
        start = time.perf_counter()
        alarm.start()
        try:
            with suppress(Stopped):
                before = -1
                while rows > before:  # after the last epoch, the next has no rows
                    before = rows
                    for chunk in tree.chunks():
                        rows += rows_in(chunk, schema)
            spent = time.perf_counter() - start
        finally:
            alarm.cancel()
            alarm.join()
    return Profiler(pipeline).read(monitor, rows, spent)


def rows_in(chunk: Chunk, schema: Schema) -> int:
    """Each row of a batch counts."""
    name = next((name for name, spec in schema.items() if spec.batch_dims), None)
    if name is None:
        return len(chunk)
    return _members(chunk.columns[name], schema[name].batch_dims + 1)


def _members(value: Any, depth: int) -> int:
    if isinstance(value, np.ndarray):
        return math.prod(value.shape[:depth])
    return sum(_members(each, depth - 1) for each in value) if depth > 1 else len(value)
