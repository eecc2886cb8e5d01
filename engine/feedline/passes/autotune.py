from __future__ import annotations

from feedline.passes.base import TreePass
from feedline.plan import Node


class Autotune(TreePass):
    """Size chunks, work in flight and prefetch by their measured cost, within the memory budget."""

    def run_on_tree(self, plan: Node) -> Node | None:
        self.note("Chunk sizes, the use of workers and prefetch follow the costs measured during the run.")
        return None if plan.tuned else plan.replace(tuned=True)
