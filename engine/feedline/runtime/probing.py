"""Questions about a pipeline that may take a little running."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from feedline.data import Failure, Schema, TensorSpec
from feedline.data.columns import cells, spec_of
from feedline.errors import DataError
from feedline.ops import param
from feedline.passes.pipeline import Pipeline
from feedline.plan import (
    Batch,
    IndexedReader,
    Map,
    Node,
    PaddedBatch,
    Repeat,
    Shuffle,
    Source,
    Split,
    Take,
    Zip,
    walk,
)
from feedline.plan.blocks import BlockReader
from feedline.plan.node import rewrite
from feedline.plan.samplers import Sampler
from feedline.plan.selecting import Selection, has_fixed_members
from feedline.plan.source import Read
from feedline.runtime.context import Context
from feedline.runtime.label_scan import Membership, label_scan_plan, scan_labels
from feedline.runtime.run import Run
from feedline.runtime.tree import ExecutionTree

_MOST_ROWS_PROBED = 64
"""How far to look for a dtype, past bad rows and empty lists."""


def rows(pipeline: Pipeline) -> Iterator[dict[str, Any]]:
    """The rows of epoch 0."""
    return iter(next(Run(pipeline, 1)))


def schema(pipeline: Pipeline) -> Schema:
    """The inferred schema. A dtype or rank that inference cannot know comes from the first row to show it."""
    plan = pipeline.without_device().plan
    specs = dict(plan.schema)
    for count in (1, _MOST_ROWS_PROBED):
        if all(spec.dtype is not None and spec.shape is not None for spec in specs.values()):
            break
        probe = pipeline.over(_first_rows(plan, count))
        with suppress(DataError), ExecutionTree(probe, keep_failures=True) as tree:
            for chunk in tree.chunks():
                specs = {n: reduce(_completed, cells(chunk.columns[n]), spec) for n, spec in specs.items()}
    return Schema(specs)


def _first_rows(plan: Node, count: int) -> Node:
    """Each source is cut to so many rows, where no op on the way needs more of them."""
    harmless = Batch | PaddedBatch | Repeat | Shuffle | Zip

    def cut(node: Node) -> Node:
        if node.has_lanes:  # it would index every file
            return node.input
        if isinstance(node, Batch | PaddedBatch):
            return node.replace(drop_remainder=False)
        return node if node.inputs else Take(count).over(node)

    if all(n.row_wise or n.has_lanes or not n.inputs or isinstance(n, harmless) for n in walk(plan)):
        batches = [node for node in walk(plan) if isinstance(node, Batch | PaddedBatch)]
        if not batches or (batches == [plan]):
            plan = rewrite(plan, cut)
    return Take(count).over(plan)


def _completed(spec: TensorSpec, value: Any) -> TensorSpec:
    """One row's sizes promise nothing about the next row's, so they are given as -1."""
    if isinstance(value, Failure) or (value.dtype == np.float64 and not value.nbytes):  # an empty list
        return spec
    seen = spec_of(value)
    shape = (-1,) * len(seen.shape or ()) if spec.shape is None else spec.shape
    return spec.replace(dtype=seen.dtype if spec.dtype is None else spec.dtype, shape=shape)


def size(pipeline: Pipeline, index_all: bool = False) -> int | None:
    """Like `Node.size`, but it counts a `block_shuffle`, and a split or sample that needs only labels.

    With `index_all`, it counts every source that is read in blocks.
    """
    if pipeline.plan.size is not None:
        return pipeline.plan.size

    def counted(node: Node) -> Node:
        if index_all and not node.inputs:
            return indexed(node)
        if node.has_lanes and node.size is None:
            return rewrite(node, indexed)
        if not isinstance(node, Split | Sampler) or node.size is not None or not _is_quick_to_scan(node):
            return node
        context = Context(pipeline.options)
        try:
            found = scan_labels(node, context)
        finally:
            context.stop()
            for thread in context.pool.threads:
                thread.join()
        if isinstance(node, Split):
            return _Counted(int(found.counts[Membership(node, found).of_scanned == node.part].sum())).over(
                node
            )
        classes = np.repeat(found.classes, found.counts)
        return _Counted(len(node.positions(len(classes), 0, classes))).over(node)

    return rewrite(Pipeline(pipeline.plan, passes=()).optimized(), counted).size


def indexed(node: Node) -> Node:
    """For a source that is read in blocks, a stand-in that has its size. It may take a scan."""
    if not (isinstance(node, Source) and isinstance(node.reader, BlockReader)):
        return node
    from feedline.runtime.blocks.building import build_index

    return _Counted(build_index(node).rows).over(node)


def _is_quick_to_scan(node: Selection) -> bool:
    """Whether every epoch has the same rows, and a label scan takes only indices and a read of the label."""
    if not has_fixed_members(node.scanned_input or node.input, once=False):
        return False
    steps = (step for each in walk(label_scan_plan(node)) if isinstance(each, Map) for step in each.steps)
    sources = (each for each in walk(node.scanned_input or node.input) if isinstance(each, Source))
    return all(isinstance(step.transform, Read) for step in steps) and all(
        isinstance(source.reader, IndexedReader) for source in sources
    )


class _Counted(Node):
    count: int = param()

    def infer_size(self) -> int:
        return self.count
