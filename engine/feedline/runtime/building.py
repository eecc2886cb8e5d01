"""From an optimized plan to operators."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from feedline import plan as nodes
from feedline.errors import PlanError
from feedline.limits import MAX_PLAN_DEPTH
from feedline.plan.block_shuffle import BlockShuffle
from feedline.plan.control import EpochControl
from feedline.plan.deferring import ReadReferences, RowReference
from feedline.plan.node import chain
from feedline.plan.source import Reading
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.runtime import operators
from feedline.runtime.context import Context
from feedline.runtime.operators import mapping
from feedline.runtime.operators.base import OPERATORS, Operator

_ON_FIRST_USE = {
    "block_shuffle": "block_shuffling",
    "cache": "cache",
    "device_queue": "device",
    "exclude": "excluding",
}
"""By a node's kind, the modules of operators whose imports would delay every pipeline's first batch."""


def build_operator(node: nodes.Node, context: Context, depth: int = 0) -> Operator[nodes.Node]:
    """A node reached by two paths gets an operator for each."""
    depth += _is_users(node)
    if depth > MAX_PLAN_DEPTH:
        reason = f"the pipeline is more than {MAX_PLAN_DEPTH} ops deep."
        raise PlanError(reason, node=node.kind, origin=node.origin)
    if isinstance(node, nodes.Source) and isinstance(node.reader, nodes.IndexedReader):
        node = nodes.Map.reading(node)
    elif isinstance(node, BlockShuffle):
        node = _over_indices(node)
    elif isinstance(node, VocabularyBuilder):
        node = nodes.Project(list(node.schema)).over(node.input)
    inputs = [build_operator(child, context, depth) for child in node.inputs]
    return operator_class(node)(node, inputs, context)


def _is_users(node: nodes.Node) -> bool:
    """Sources, and the few nodes that passes add, do not count towards the limit."""
    if isinstance(node, nodes.Map):
        return not all(isinstance(step.transform, Reading) for step in node.steps)
    return bool(node.inputs) and not isinstance(node, EpochControl | RowReference | ReadReferences)


def _over_indices(node: BlockShuffle) -> nodes.Node:
    """A source with random access is read after its `block_shuffle`, even where no pass has seen to that."""
    leaf, spans, _ = node.parts()
    if isinstance(leaf, nodes.Source) and isinstance(leaf.reader, nodes.IndexedReader):
        reading = nodes.Map.reading(leaf)
        return chain(reading.input, [*spans, node, reading])
    return node.at_its_source()


def operator_class(node: nodes.Node) -> type[Operator[Any]]:
    if node.does_nothing:
        return mapping.Unchanged
    _declare_operators()
    if node.kind in _ON_FIRST_USE:
        import_module(f"{operators.__name__}.{_ON_FIRST_USE[node.kind]}")
    for base in type(node).__mro__:
        for operator in OPERATORS.get(base, ()):
            if operator.suits(node):
                return operator
    ours = type(node).__module__.startswith("feedline.")
    reason = "it cannot run in this place." if ours else "a dataset op must be a Grouping or a Repacking."
    raise PlanError(reason, node=node.kind, origin=node.origin)


@cache
def _declare_operators() -> None:
    for module in pkgutil.iter_modules(operators.__path__):
        if module.name not in _ON_FIRST_USE.values():
            import_module(f"{operators.__name__}.{module.name}")
