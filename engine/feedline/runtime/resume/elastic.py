"""Going on with another number of ranks, which a pipeline with a `block_shuffle` allows."""

from __future__ import annotations

from typing import NamedTuple

from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Shard, walk
from feedline.plan.node import chain
from feedline.plan.row_maps import Groups, Span


class Whole(NamedTuple):
    """All ranks' work as one pipeline, in which the shard is gone and a batch is the global one."""

    plan: Node
    step: int
    """How many of its rows go by while each rank gets one."""


def whole_of(share: Pipeline) -> Whole | None:
    """Of a plan with lanes. None unless one rank's count of steps tells which rows all ranks have had."""
    shards = [node for node in walk(share.plan) if isinstance(node, Shard)]
    if not shards:
        return Whole(share.plan, 1)
    if len(shards) > 1 or shards[0].contiguous or (share.options.on_error == "skip" and shards[0].count > 1):
        return None
    above: list[Node] = []
    node = share.plan
    while node is not shards[0]:
        is_batch = isinstance(node.row_map, Groups) and hasattr(node, "batch_size")
        if not (node.row_wise or is_batch or isinstance(node.row_map, Span)):
            return None
        above.append(node)
        node = node.input
    ranks, whole = shards[0].count, list[Node]()
    for node in reversed(above):
        if isinstance(rows := node.row_map, Groups):
            node, ranks = node.replace(batch_size=rows.rows_in * ranks), 1
        elif isinstance(rows, Span) and not node.does_nothing:
            node = node.replace(count=ranks * (rows.count or rows.start))
        whole.append(node)
    return Whole(chain(shards[0].input, whole), ranks)
