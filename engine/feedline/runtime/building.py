"""From an optimized plan to operators."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from feedline import plan as nodes
from feedline.errors import PlanError
from feedline.limits import MAX_PLAN_DEPTH
from feedline.plan.control import EpochControl
from feedline.plan.deferring import ReadReferences, RowReference
from feedline.plan.source import Reading
from feedline.roles.base import import_package
from feedline.runtime.context import Context
from feedline.runtime.operators import mapping
from feedline.runtime.operators.base import OPERATORS, Operator


def build_operator(node: nodes.Node, context: Context, depth: int = 0) -> Operator[nodes.Node]:
    """A node reached by two paths gets an operator for each."""
    depth += _is_users(node)
    if depth > MAX_PLAN_DEPTH:
        reason = f"the pipeline is more than {MAX_PLAN_DEPTH} ops deep."
        raise PlanError(reason, node=node.kind, origin=node.origin)
    if isinstance(node, nodes.Source) and isinstance(node.reader, nodes.IndexedReader):
        node = nodes.Map.reading(node)
    node = node.as_run()
    inputs = [build_operator(child, context, depth) for child in node.inputs]
    return operator_class(node)(node, inputs, context)


def _is_users(node: nodes.Node) -> bool:
    """Sources, and the few nodes that passes add, do not count towards the limit."""
    if isinstance(node, nodes.Map):
        return not all(isinstance(step.transform, Reading) for step in node.steps)
    return bool(node.inputs) and not isinstance(node, EpochControl | RowReference | ReadReferences)


def operator_class(node: nodes.Node) -> type[Operator[Any]]:
    if node.does_nothing:
        return mapping.Unchanged
    _declare_operators(node.kind)
    for base in type(node).__mro__:
        for operator in OPERATORS.get(base, ()):
            if operator.suits(node):
                return operator
    ours = type(node).__module__.startswith("feedline.")
    reason = "it cannot run in this place." if ours else "a dataset op must be a Grouping or a Repacking."
    raise PlanError(reason, node=node.kind, origin=node.origin)


@cache
def _declare_operators(kind: str) -> None:
    from importlib.util import find_spec

    import_package("feedline.runtime.operators")
    if kind.isidentifier() and find_spec(own := f"feedline.runtime.operators.by_kind.{kind}"):
        import_module(own)
