from __future__ import annotations

from typing import cast

from feedline.passes.base import TreePass
from feedline.plan import (
    Map,
    Node,
    Source,
    walk,
)


class PruneColumns(TreePass):
    """Do not read or compute the columns that are dropped later on.

    It stops at a batch: a bad cell there fails its row, whether or not the column is used afterwards.
    """

    def run_on_tree(self, plan: Node) -> Node | None:
        order = list(walk(plan))
        wanted: dict[int, set[str]] = {id(plan): set(plan.schema)}
        for node in reversed(order):
            for child in node.inputs:
                # One column must stay, to carry the number of rows.
                needed = node.needed_columns(wanted[id(node)]) & set(child.schema) or {_cheapest(child)}
                wanted.setdefault(id(child), set()).update(needed)
        rebuilt: dict[int, Node] = {}
        for node in order:
            rebuilt[id(node)] = self._pruned(
                node, [rebuilt[id(child)] for child in node.inputs], wanted[id(node)]
            )
        return rebuilt[id(plan)]

    def _pruned(self, node: Node, inputs: list[Node], wanted: set[str]) -> Node:
        kept = [name for name in node.schema if name in wanted]
        if isinstance(node, Source) and len(kept) < len(node.schema):
            self.note(f"{node.kind} reads only {', '.join(kept)}.")
            return node.replace(only=tuple(kept))
        pruned = node.pruned(inputs, wanted)
        if isinstance(node, Map):
            live = set() if pruned is inputs[0] else set(map(id, cast(Map, pruned).steps))
            if dead := [step.name for step in node.steps if id(step) not in live]:
                self.note(f"Removed {', '.join(dead)}, whose result is not used.")
        return pruned


def _cheapest(node: Node) -> str:
    return next((name for name, spec in node.schema.items() if spec.shape == ()), next(iter(node.schema)))
