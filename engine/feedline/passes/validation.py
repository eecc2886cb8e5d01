from __future__ import annotations

from feedline.errors import PlanError
from feedline.limits import MAX_PLAN_NODES
from feedline.passes.base import PassResult, TreePass
from feedline.plan import DeviceQueue, Map, Node, walk
from feedline.plan.block_shuffle import BlockShuffle
from feedline.plan.mapping import FunctionNode
from feedline.plan.node import rewrite
from feedline.plan.selecting import Selection


class Validation(TreePass, internal=True):
    """Have each node check its inputs, and spell out what later passes must not have to guess."""

    def run_on_tree(self, plan: Node) -> Node:
        paths: dict[int, int] = {}
        for node in walk(plan):
            if not node.inputs and node.input_count != 0:
                raise PlanError(
                    "it has no input. Connect a dataset to it.", node=node.kind, origin=node.origin
                )
            if isinstance(node, DeviceQueue) and node is not plan:
                raise PlanError(
                    "it must be the last op. Move it to the end.", node=node.kind, origin=node.origin
                )
            paths[id(node)] = 1 + sum(paths[id(child)] for child in node.inputs)
            if paths[id(node)] > MAX_PLAN_NODES:
                raise PlanError(f"the pipeline unfolds into more than {MAX_PLAN_NODES} ops.", node=node.kind)
            _ = node.schema, node.size
        return rewrite(plan, _spelled_out)

    def run(self, plan: Node) -> PassResult:
        return PassResult(super().run(plan).plan, modified=False)  # it means the same as before


def _spelled_out(node: Node) -> Node:
    if isinstance(node, Map) and not all(step.columns for step in node.steps):
        return node.replace(steps=[step for step, _, _ in node.bound_steps])
    if isinstance(node, FunctionNode) and not node.columns:
        return node.replace(columns=node.reads)
    if isinstance(node, BlockShuffle):
        return node.at_its_source()
    if isinstance(node, Selection) and node.scanned_input is None:
        return node.replace(scanned_input=node.input)
    return node
