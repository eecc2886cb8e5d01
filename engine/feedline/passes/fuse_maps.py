from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Map, Node


class FuseMaps(NodePass):
    """Merge neighbouring maps, so that one task takes a chunk through all of their transforms."""

    def visit_map(self, node: Map) -> Node | None:
        run = [node]
        while isinstance(run[-1].input, Map):
            run.append(run[-1].input)
        if len(run) == 1:
            return None
        steps = [step for each in reversed(run) for step in each.steps]
        self.note(f"Merged {len(run)} maps into one: {', '.join(step.name for step in steps)}.")
        whole_chunks = any(each.whole_chunks for each in run)
        return node.replace(steps=steps, inputs=run[-1].inputs, whole_chunks=whole_chunks)
