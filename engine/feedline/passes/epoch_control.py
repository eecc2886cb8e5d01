from __future__ import annotations

from feedline.ops import param
from feedline.passes.base import NodePass, TreePass
from feedline.plan import DeviceQueue, EpochControl, Node
from feedline.plan.node import rewrite
from feedline.plan.vocabulary import VocabularyBuilder


class InjectEpochControl(TreePass, kind="epoch_control", internal=True):
    """Put a node under the root that restarts the tree for each epoch, so that its threads serve them all."""

    epochs: int = param("How many epochs, or -1 for no end.", minimum=-1)

    class _Finder(NodePass):
        """Finds the node above which epoch control belongs, if there is one."""

        def __init__(self, root: Node) -> None:
            self.point: Node | None = root

        def visit_vocabulary_builder(self, node: VocabularyBuilder) -> None:
            self.point = None  # a vocabulary reads the data once

        def leave_device_queue(self, node: DeviceQueue) -> None:
            if self.point is not None:
                self.point = node.input

    def run_on_tree(self, plan: Node) -> Node | None:
        finder = self._Finder(plan)
        finder.run(plan)
        if finder.point is None or self.epochs in (0, 1):
            return None
        served = "endless" if self.epochs == -1 else self.epochs
        self.note(f"Injected epoch control, so that one tree serves {served} epochs.")
        return rewrite(
            plan, lambda node: EpochControl(self.epochs).over(node) if node is finder.point else node
        )
