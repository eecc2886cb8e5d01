from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Filter, Map, Node, Step
from feedline.plan.node import chain


class HoistFilters(NodePass):
    """Move a pure filter ahead of the transforms that it does not depend on, so that they see fewer rows."""

    def leave_filter(self, node: Filter) -> Node | None:
        if not node.pure:
            return None
        passed: list[Map] = []
        below = node.input
        while isinstance(below, Map):
            cut = len(below.steps)
            while cut and _commutes(below.steps[cut - 1], node):
                cut -= 1
            if cut < len(below.steps):
                passed.insert(0, below.replace(steps=below.steps[cut:]))
            if cut:
                below = (
                    below.replace(steps=below.steps[:cut], into_batch=0) if cut < len(below.steps) else below
                )
                break
            below = below.input
        if not passed:
            return None
        names = ", ".join(step.name for each in passed for step in each.steps)
        self.note(f"Moved the filter on {', '.join(node.reads)} ahead of {names}.")
        return chain(below, [node, *passed])


def _commutes(step: Step, node: Filter) -> bool:
    return step.transform.is_pure and bool(step.columns) and not set(step.written) & set(node.reads)
