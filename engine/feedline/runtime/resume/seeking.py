"""Starting an operator at its n-th row without making those before."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.data import Chunk
from feedline.plan import Node, Shard
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Operator, Replaying, after
from feedline.runtime.operators.control import OutputOperator


def chunks_from(operator: Operator[Node], iteration: Iteration, position: int) -> Iterator[Chunk]:
    """Where arithmetic cannot tell the way, the rows before are made and dropped."""
    if (cursor := _cursor_at(operator, position)) is not None:
        return operator.chunks(iteration, cursor)
    return after(operator.chunks(iteration), position)


def _cursor_at(operator: Operator[Node], position: int) -> list[int] | None:
    node, options = operator.node, operator.context.options
    if not position:
        return [0] * operator.width
    if operator.drops_bad_rows and (options.on_error == "skip" or options.max_skipped is not None):
        return None
    if isinstance(operator, OutputOperator):
        return _cursor_at(operator.input, position)
    if not node.is_pure:
        return None
    if node.row_wise or node.does_nothing:
        return _cursor_at(operator.input, position)
    if isinstance(operator, Replaying) or getattr(operator, "seeks", False):
        return [position]
    if isinstance(node, Shard):
        numbers: list[int] | None = [position * node.count] * 2
    else:
        size = max(node.input.size or 0, 0) if options.on_error == "raise" else 0
        numbers = node.row_map.cursor_at(position, [size]) if len(node.inputs) == 1 else None
    if numbers is None or (cursor := _cursor_at(operator.input, numbers[0])) is None:
        return None
    return [*cursor, *numbers[1 : 1 + operator.own_cursor]]
