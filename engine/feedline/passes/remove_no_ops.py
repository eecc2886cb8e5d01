from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Node


class RemoveNoOps(NodePass):
    """Remove ops that leave every row as it is, such as repeat(1), skip(0) and take(-1)."""

    def leave(self, node: Node) -> Node | None:
        if not node.does_nothing:
            return None
        self.note(f"Removed {node!r}, which does nothing.")
        return node.input
