from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Map, Node, Project, Rename, Repeat, Shard, Skip, Take


def does_nothing(node: Node) -> bool:
    match node:
        case Repeat(count=1) | Skip(count=0) | Take(count=-1) | Shard(count=1, mark=None) | Map(steps=()):
            return True
        case Project() | Rename():
            return list(node.schema) == list(node.input.schema)
    return False


class RemoveNoOps(NodePass):
    """Remove ops that leave every row as it is, such as repeat(1), skip(0) and take(-1)."""

    def leave(self, node: Node) -> Node | None:
        if not does_nothing(node):
            return None
        self.note(f"Removed {node!r}, which does nothing.")
        return node.input
