"""Dividing a pipeline among distributed ranks, and among a DataLoader's workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from feedline.passes.order import default_passes, switched
from feedline.passes.pipeline import Pipeline
from feedline.plan import (
    Filter,
    Map,
    Node,
    Repeat,
    Shard,
    Skip,
    Source,
    Take,
    walk,
)
from feedline.plan.block_shuffle import BlockShuffle
from feedline.plan.node import chain, rewrite
from feedline.plan.row_maps import Groups, RowMap
from feedline.plan.samplers import DistributedSampler
from feedline.plan.source import Records
from feedline.plan.streams import settle_streams
from feedline.plan.windows import Window

_SINKING = ("hoist_filters", "push_down", "defer_reads")


def divisible(pipeline: Pipeline) -> Pipeline:
    """The same rows, with no device, from a plan in which a choice of rows moves ahead of the work on them.

    Functions count as pure here: whoever divides a pipeline wants each process to call them on its own rows.
    """
    plan = pipeline.without_device().plan
    passes = default_passes() if pipeline.passes is None else pipeline.passes
    missing = [name for name in _SINKING if all(each.kind != name for each in passes)]
    return replace(
        pipeline, plan=rewrite(settle_streams(plan), _as_pure), passes=switched(passes, missing, ())
    )


def _as_pure(node: Node) -> Node:
    if isinstance(node, BlockShuffle):
        return node.at_its_source()
    if isinstance(node, Filter):
        return node.replace(pure=True)
    return node.as_pure() if isinstance(node, Map) else node


def for_rank(pipeline: Pipeline, ranks: int, rank: int) -> Pipeline:
    """With a shard ahead of the last ops that can run on a share, unless it has a shard of its own."""
    if ranks == 1 or any(isinstance(node, Shard | DistributedSampler) for node in walk(pipeline.plan)):
        return pipeline
    below, above = split_tail(_counting_rows(pipeline), lambda rows: rows.on_shares)
    if any(node.has_lanes for node in walk(below)):
        # After a repeat, the shard pads no repetition, so that the order is the same for any number of ranks.
        ahead = list(takewhile(lambda node: node.row_wise or isinstance(node, Repeat), above))
        if any(isinstance(node, Repeat) for node in ahead):
            below, above = chain(below, ahead), above[len(ahead) :]
    return pipeline.over(chain(below, [Shard(ranks, rank), *above]))


def for_worker(pipeline: Pipeline, start: int, workers: int, worker: int) -> Pipeline | None:
    """Every n-th item from number `start + worker`, or None if finding them would take reading the others."""
    if pipeline.options.on_error == "skip":  # a bad row shifts all batches after it
        return None
    below, above, (first, run) = _ungrouped(_counting_rows(pipeline), start, 1)
    result = pipeline.over(chain(below, [Window(first, None, run, workers, worker), *above]))
    reads_all = any(isinstance(node, Map | Source | Records) for node in ahead_of_windows(result))
    return None if reads_all else result


def ahead_of_windows(pipeline: Pipeline) -> list[Node]:
    """The nodes that, even after the passes, work on the rows of all parts."""
    windows = (node for node in walk(pipeline.optimized()) if isinstance(node, Window))
    return [node for window in windows for node in walk(window.input)]


def _counting_rows(pipeline: Pipeline) -> Node:
    """A take or skip of batches becomes one of rows, ahead of the batching."""

    def lowered(node: Node) -> Node:
        if not isinstance(node, Take | Skip) or node.count == -1:
            return node
        below, above, (count,) = _ungrouped(node.input, node.count)
        return chain(below, [node.replace(count=count), *above])

    return pipeline.plan if pipeline.options.on_error == "skip" else rewrite(pipeline.plan, lowered)


def split_tail(plan: Node, also: Callable[[RowMap], bool] = lambda rows: False) -> tuple[Node, list[Node]]:
    """What lies before the last nodes that are row-wise or map their rows so, and those nodes in order."""
    above = []
    while plan.row_wise or also(plan.row_map):
        above.append(plan)
        plan = plan.input
    return plan, above[::-1]


def _ungrouped(plan: Node, *counts: int) -> tuple[Node, list[Node], list[int]]:
    """`split_tail` of the groupings in which these counts of rows are whole groups, and the counts ahead."""
    below, above = split_tail(plan)
    while isinstance(rows := below.row_map, Groups) and not any(n % rows.rows_out for n in counts):
        counts = tuple(rows.input_range(0, count)[1] for count in counts)
        earlier, between = split_tail(below.input)
        below, above = earlier, [*between, below, *above]
    return below, above, list(counts)
