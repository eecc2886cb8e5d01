from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Batch, Map, Node


class BatchInPlace(NodePass):
    """Have the last transform before a batch write straight into the batch's memory."""

    def leave_batch(self, node: Batch) -> Node | None:
        before = node.input
        if not isinstance(before, Map) or not before.steps or before.into_batch == node.batch_size:
            return None
        last = before.bound_steps[-1][0]
        name = last.written[0]
        if not last.transform.fills_out or not before.schema[name].is_fixed or node.schema[name].ragged:
            return None
        if before.size is not None and 0 <= before.size < node.batch_size:
            return None  # the memory of a whole batch would be set aside for a few rows
        self.note(
            f"{' + '.join(part.name for part in last.unfused())} writes {name!r} straight into the batch."
        )
        return node.over(before.replace(into_batch=node.batch_size))
