from __future__ import annotations

from feedline.passes.base import NodePass, PassResult
from feedline.passes.push_down import movable
from feedline.plan import IndexedReader, Map, Node, Rename, Repeat, Source, Zip, walk
from feedline.plan.combining import Combining
from feedline.plan.deferring import Branches, ReadReferences, RowReference, reference_column
from feedline.plan.selecting import Selection, Shard, Split, has_fixed_members
from feedline.plan.source import INDEX_COLUMN


def _is_fixed_by_row(plan: Node) -> bool:
    """Whether one scan tells every value of a row from its first source row, in any epoch."""
    return not any(
        isinstance(node, Zip | ReadReferences) or (node.row_wise and node.is_random) for node in walk(plan)
    ) and has_fixed_members(plan, once=False)


class DeferReads(NodePass):
    """After a zip, concat or mix of sources with random access, choose the rows first and read them last."""

    def run(self, plan: Node) -> PassResult:
        self._branches = sum(isinstance(node, RowReference) for node in walk(plan))
        return super().run(plan)

    def leave_selection(self, node: Selection) -> Node | None:
        if isinstance(node, Shard) and node.mark:
            return None
        if isinstance(node, Split) and node.by is not None and not _is_fixed_by_row(node.input):
            return None
        repeats, below = [], node.input
        while isinstance(below, Repeat):
            repeats.append(below)
            below = below.input
        if not isinstance(below, Combining | ReadReferences) or (found := self._referenced(below)) is None:
            return None
        references, groups = found
        for repeat in reversed(repeats):
            references = repeat.over(references)
        self.note(f"Moved {node.kind} ahead of the reading in the branches that it combines.")
        return ReadReferences(groups, result=node.schema, inputs=(node.over(references),))

    def _referenced(self, node: Node) -> tuple[Node, list[Branches]] | None:
        """A plan that gives references in place of the node's rows, and what reads each of its columns."""
        if isinstance(node, ReadReferences):
            return node.input, list(node.groups)
        if not isinstance(node, Combining):
            return self._branch(node)
        children = [found for child in node.inputs if (found := self._referenced(child)) is not None]
        if len(children) < len(node.inputs):
            return None
        if not isinstance(node, Zip):
            if any(len(groups) > 1 for _, groups in children):
                return None
            merged = {number: nodes for _, (group,) in children for number, nodes in group.items()}
            return node.over(*(references for references, _ in children)), [merged]
        inputs: list[Node] = []
        all_groups: list[Branches] = []
        for references, groups in children:
            names = {reference_column(k): reference_column(len(all_groups) + k) for k in range(len(groups))}
            inputs.append(Rename(names).over(references) if all_groups else references)
            all_groups += groups
        return node.over(*inputs), all_groups

    def _branch(self, node: Node) -> tuple[Node, list[Branches]] | None:
        nodes, below = movable(node)
        if isinstance(below, Source) and isinstance(below.reader, IndexedReader):
            nodes.insert(0, Map.reading(below))
            below = nodes[0].input
        if list(below.schema) != [INDEX_COLUMN]:
            return None
        self._branches += 1
        return RowReference(self._branches).over(below), [{self._branches: nodes}]
