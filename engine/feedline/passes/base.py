"""The three classes that passes derive from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import ClassVar, Literal, NamedTuple

from feedline.errors import FeedlineError
from feedline.ops import Op
from feedline.plan.node import Node


class PassResult(NamedTuple):
    plan: Node
    modified: bool
    note: str = ""
    """A sentence on what changed, for `explain`."""


@cache
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower().lstrip("_")


class Pass(Op, internal=True):
    """Maps a plan to a plan. Its name is the class's in snake case, unless `kind=` gives another."""

    category = "Passes"
    approximate: ClassVar[bool] = False
    """It may change output bytes."""

    def __init_subclass__(cls, kind: str | None = None, internal: bool = False) -> None:
        super().__init_subclass__(kind or _snake_case(cls.__name__), internal)

    def run(self, plan: Node) -> PassResult:
        raise FeedlineError("a pass must define run(), or derive from TreePass or NodePass.")

    def note(self, sentence: str) -> None:
        """Say what was changed. `explain` shows it."""
        self.__dict__.setdefault("_notes", []).append(sentence)

    def _result(self, before: Node, after: Node) -> PassResult:
        notes = list(dict.fromkeys(self.__dict__.pop("_notes", ())))
        return PassResult(after, after is not before, " ".join(notes) if after is not before else "")


class TreePass(Pass, internal=True):
    """A pass that gets the whole plan in one call."""

    def run_on_tree(self, plan: Node) -> Node | None:
        """Return the new plan, or None to leave it."""
        return None

    def run(self, plan: Node) -> PassResult:
        return self._result(plan, self.run_on_tree(plan) or plan)


class NodePass(Pass, internal=True):
    """A pass that visits each node once, from the output towards the sources.

    A hook is found by the node's class or else its bases, in snake case: `visit_repeat`, `visit_source`, and
    last the generic `visit`. Depth-first, `visit_*` runs on the way down and `leave_*` on the way up, when
    the node's inputs are rewritten already. Breadth-first, only `visit_*` runs, level by level.
    A hook returns a node to take this one's place, or None to keep it.
    """

    order: ClassVar[Literal["depth_first", "breadth_first"]] = "depth_first"

    def visit(self, node: Node) -> Node | None:
        return None

    def leave(self, node: Node) -> Node | None:
        return None

    def run(self, plan: Node) -> PassResult:
        traverse = self._depth_first if self.order == "depth_first" else self._breadth_first
        return self._result(plan, traverse(plan))

    def _dispatch(self, prefix: str, node: Node) -> Node:
        names = (f"{prefix}_{_snake_case(base.__name__)}" for base in type(node).__mro__)
        hook: Callable[[Node], Node | None] = getattr(
            self, next((n for n in names if hasattr(self, n)), prefix)
        )
        return hook(node) or node

    def _depth_first(self, plan: Node) -> Node:
        # Keyed by id, with the node kept alive beside its result so that the id stays its own.
        done: dict[int, tuple[Node, Node]] = {}
        entered: set[int] = set()
        stack: list[tuple[Node, Node, Iterator[Node]]] = []

        def enter(node: Node) -> None:
            entered.add(id(node))
            visited = self._dispatch("visit", node)
            stack.append((node, visited, iter(visited.inputs)))

        enter(plan)
        while stack:
            node, visited, inputs = stack[-1]
            child = next(inputs, None)
            if child is None:
                stack.pop()
                rebuilt = visited.over(*(done[id(each)][1] for each in visited.inputs))
                done[id(node)] = node, self._dispatch("leave", rebuilt)
            elif id(child) not in entered:
                enter(child)
            elif id(child) not in done:  # a hook wrapped the node it was given, which is not visited again
                stack.append((child, child, iter(child.inputs)))
        return done[id(plan)][1]

    def _breadth_first(self, plan: Node) -> Node:
        visited: dict[int, tuple[Node, Node]] = {}
        level = [plan]
        while level:
            below: list[Node] = []
            for node in level:
                if id(node) not in visited:
                    result = self._dispatch("visit", node)
                    visited[id(node)] = node, result
                    wraps = any(child is node for child in result.inputs)
                    below += [*result.inputs, *node.inputs] if wraps else result.inputs
            level = below
        return _Substitute(visited).run(plan).plan


class _Substitute(NodePass):
    """Puts in the nodes that a breadth-first walk chose."""

    def __init__(self, chosen: dict[int, tuple[Node, Node]]) -> None:
        self._chosen = chosen

    def visit(self, node: Node) -> Node | None:
        return self._chosen.get(id(node), (node, node))[1]
