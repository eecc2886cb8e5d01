"""Stream numbers: which op a random draw belongs to. They are settled before any pass runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from feedline.ops import Op
from feedline.plan.mapping import Map, Step
from feedline.plan.node import Node, rewrite

AnOp = TypeVar("AnOp", bound=Op)


def settle_streams(plan: Node) -> Node:
    """Give each random op without a number the count of those before it, or the next free one."""
    return _renumber(plan, lambda given, default: default if given is None else given)


def drop_default_streams(plan: Node) -> Node:
    """The reverse: forget each number that settling would give again."""
    return _renumber(plan, lambda given, default: None if given == default else given)


def _renumber(plan: Node, choose: Callable[[int | None, int], int | None]) -> Node:
    used: set[int] = set()
    seen = 0

    def numbered(op: AnOp) -> AnOp:
        nonlocal seen
        if not getattr(op, "is_random", False):
            return op
        default, given = seen, getattr(op, "stream", None)
        while default in used:
            default += 1
        used.add(default if given is None else given)
        seen += 1
        chosen = choose(given, default)
        return op if chosen == given else op.replace(stream=chosen)

    def numbered_step(step: Step) -> Step:
        transform = numbered(step.transform)
        return step if transform is step.transform else replace(step, transform=transform)

    def change(node: Node) -> Node:
        if not isinstance(node, Map):
            return numbered(node)
        return node.replace(steps=[numbered_step(step) for step in node.steps]) if node.is_random else node

    return rewrite(plan, change)
