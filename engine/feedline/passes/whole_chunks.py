from __future__ import annotations

from feedline.ops import Transform
from feedline.passes.base import NodePass
from feedline.plan import Map, Node


class WholeChunks(NodePass):
    """Let transforms work on all rows of a chunk in one call, so that Python costs per chunk."""

    def leave_map(self, node: Map) -> Node | None:
        able = [step for step in node.steps if type(step.transform).apply_chunk is not Transform.apply_chunk]
        if node.whole_chunks or not able:
            return None
        self.note(f"Run on whole chunks where shapes allow: {', '.join(step.name for step in able)}.")
        return node.replace(whole_chunks=True)
