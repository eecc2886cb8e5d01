from __future__ import annotations

from feedline.passes.base import TreePass
from feedline.plan import (
    Concat,
    Filter,
    Map,
    Mix,
    Node,
    Project,
    Rename,
    Repeat,
    Source,
    WithRoles,
    Zip,
    walk,
)
from feedline.plan.selecting import Selection
from feedline.plan.vocabulary import VocabularyBuilder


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
                needed = _needed(node, child, wanted[id(node)]) & set(child.schema) or {_cheapest(child)}
                wanted.setdefault(id(child), set()).update(needed)
        rebuilt: dict[int, Node] = {}
        for node in order:
            rebuilt[id(node)] = self._pruned(
                node, [rebuilt[id(child)] for child in node.inputs], wanted[id(node)]
            )
        return rebuilt[id(plan)]

    def _pruned(self, node: Node, inputs: list[Node], wanted: set[str]) -> Node:
        kept = [name for name in node.schema if name in wanted]
        if isinstance(node, Source):
            if len(kept) == len(node.schema):
                return node
            self.note(f"{node.kind} reads only {', '.join(kept)}.")
            return node.replace(only=tuple(kept))
        if isinstance(node, Concat | Mix):
            inputs = [each if list(each.schema) == kept else Project(kept).over(each) for each in inputs]
        elif isinstance(node, Map) and len(steps := _live_steps(node, wanted)[0]) < len(node.steps):
            dead = [step.name for number, step in enumerate(node.steps) if number not in steps]
            self.note(f"Removed {', '.join(dead)}, whose result is not used.")
            node = node.replace(steps=[node.steps[number] for number in steps], into_batch=0)
            return node.over(*inputs) if steps else inputs[0]
        elif isinstance(node, Project) and len(kept) < len(node.columns):
            node = node.replace(columns=kept)
        elif isinstance(node, Rename) and not node.names.keys() <= inputs[0].schema.keys():
            node = node.replace(
                names={old: new for old, new in node.names.items() if old in inputs[0].schema}
            )
        elif isinstance(node, WithRoles) and not node.roles.keys() <= inputs[0].schema.keys():
            node = node.replace(
                roles={name: role for name, role in node.roles.items() if name in inputs[0].schema}
            )
        return node.over(*inputs)


def _needed(node: Node, child: Node, wanted: set[str]) -> set[str]:
    """The columns of `child` that `node` needs in order to give those that are wanted."""
    if isinstance(node, Project | VocabularyBuilder):
        return wanted
    if isinstance(node, Map):
        return _live_steps(node, wanted)[1]
    if isinstance(node, Rename):
        return {name for name in child.schema if node.names.get(name, name) in wanted}
    if isinstance(node, Filter):
        return wanted | set(node.reads)
    if isinstance(node, Selection | Repeat | WithRoles | Zip | Concat | Mix):
        return wanted
    return set(child.schema)


def _live_steps(node: Map, wanted: set[str]) -> tuple[list[int], set[str]]:
    """The numbers of the steps to keep, and the columns needed before them."""
    live: list[int] = []
    for number, (step, _, _) in reversed(list(enumerate(node.bound_steps))):
        # Without a step that renames, its old columns would stay and might clash with later names.
        if wanted & set(step.written) or not step.transform.is_pure or step.written != step.columns:
            live.append(number)
            wanted = wanted - set(step.written) | set(step.columns)
    return live[::-1], wanted


def _cheapest(node: Node) -> str:
    return next((name for name, spec in node.schema.items() if spec.shape == ()), next(iter(node.schema)))
