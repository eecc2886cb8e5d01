"""From an optimized plan to operators."""

from __future__ import annotations

from typing import Any

from feedline import plan as nodes
from feedline.errors import PlanError
from feedline.limits import MAX_PLAN_DEPTH
from feedline.passes.remove_no_ops import does_nothing
from feedline.plan.deferring import ReadReferences, RowReference
from feedline.plan.samplers import Sampler
from feedline.plan.source import Indices, Records
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.plan.windows import FixedWindow, LastRepetition, Window
from feedline.runtime.context import Context
from feedline.runtime.operators import batching, combining, control, functions, mapping, selecting, shuffling
from feedline.runtime.operators.base import Operator
from feedline.runtime.operators.deferring import ReadReferencesOperator, RowReferenceOperator
from feedline.runtime.operators.sources import IndicesOperator, RecordsOperator, StreamOperator
from feedline.runtime.operators.windows import FixedWindowOperator, LastRepetitionOperator, WindowOperator

_OPERATORS: dict[type[nodes.Node], type[Operator[Any]]] = {
    Indices: IndicesOperator,
    Records: RecordsOperator,
    nodes.Source: StreamOperator,
    RowReference: RowReferenceOperator,
    ReadReferences: ReadReferencesOperator,
    nodes.Map: mapping.MapOperator,
    nodes.Project: mapping.ProjectOperator,
    nodes.Rename: mapping.RenameOperator,
    nodes.WithRoles: mapping.Unchanged,
    nodes.Filter: functions.FilterOperator,
    nodes.FlatMap: functions.FlatMapOperator,
    nodes.Shuffle: shuffling.ShuffleOperator,
    Sampler: shuffling.SamplerOperator,
    nodes.Take: selecting.TakeOperator,
    nodes.Skip: selecting.SkipOperator,
    nodes.Shard: selecting.ShardOperator,
    nodes.Split: selecting.SplitOperator,
    nodes.Batch: batching.BatchOperator,
    nodes.PaddedBatch: batching.PaddedBatchOperator,
    nodes.BucketByLength: batching.BucketOperator,
    nodes.Repeat: control.RepeatOperator,
    nodes.Zip: combining.ZipOperator,
    nodes.Concat: combining.ConcatOperator,
    nodes.Mix: combining.MixOperator,
    Window: WindowOperator,
    FixedWindow: FixedWindowOperator,
    LastRepetition: LastRepetitionOperator,
}


def build_operator(node: nodes.Node, context: Context, depth: int = 0) -> Operator[nodes.Node]:
    """A node reached by two paths gets an operator for each."""
    if depth > MAX_PLAN_DEPTH:
        reason = f"the pipeline is more than {MAX_PLAN_DEPTH} ops deep."
        raise PlanError(reason, node=node.kind, origin=node.origin)
    if isinstance(node, nodes.Source) and isinstance(node.reader, nodes.IndexedReader):
        node = nodes.Map.reading(node)
    elif isinstance(node, VocabularyBuilder):
        node = nodes.Project(list(node.schema)).over(node.input)
    inputs = [build_operator(child, context, depth + 1) for child in node.inputs]
    return operator_class(node)(node, inputs, context)


def operator_class(node: nodes.Node) -> type[Operator[Any]]:
    if does_nothing(node):
        return mapping.Unchanged
    if isinstance(node, nodes.Shard) and node.contiguous:
        return selecting.BlockShardOperator
    if isinstance(node, nodes.Cache):
        from feedline.runtime.operators.cache import CacheOperator

        return CacheOperator
    for base in type(node).__mro__:
        if base in _OPERATORS:
            return _OPERATORS[base]
    raise PlanError("it cannot run in this place.", node=node.kind, origin=node.origin)
