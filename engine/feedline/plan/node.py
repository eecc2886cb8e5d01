"""The base of plan nodes, and ways to walk a plan without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

from feedline.data import Schema
from feedline.errors import FeedlineError
from feedline.ops import Op, param
from feedline.ops.dice import STREAM_HELP
from feedline.plan.row_maps import ENDLESS as ENDLESS
from feedline.plan.row_maps import OneToOne, RowMap

T = TypeVar("T")


class inferred(cached_property[T]):
    """Cached without Python 3.11's lock. All nodes share that, so two threads that infer can deadlock."""

    def __init__(self, func: Callable[[Any], T]) -> None:
        super().__init__(func)
        self.lock = nullcontext()


class Node(Op, internal=True):
    """A dataset op with its inputs. The node at the output stands for the whole plan."""

    input_count: ClassVar[int | None] = 1
    """None for any number."""
    changes_count: ClassVar[bool] = False
    reorders: ClassVar[bool] = False
    row_wise: ClassVar[bool] = False
    """Each output row is made from the input row in its position, and nothing else."""
    has_lanes: ClassVar[bool] = False
    """It reads its source by itself, in an order that any number of ranks can share. So it stays there."""

    inputs: tuple[Node, ...] = param(default=(), hidden=True, kw_only=True)
    origin: str = param(default="", hidden=True, kw_only=True)
    """The id of the document node that it came from."""
    tuned: bool = param(default=False, hidden=True, kw_only=True)
    """Set on the last node: sizes and queues follow the costs measured during the run."""

    @property
    def input(self) -> Node:
        return self.inputs[0]

    @property
    def is_random(self) -> bool:
        return False

    @property
    def is_pure(self) -> bool:
        """Whether passes may change which rows it sees, how often and in what order."""
        return True

    @property
    def does_nothing(self) -> bool:
        """Whether it gives its input as it is, so that a pass may remove it."""
        return False

    @property
    def row_map(self) -> RowMap:
        """How its rows follow from its inputs'."""
        return RowMap() if self.changes_count or self.reorders else OneToOne()

    def needed_columns(self, wanted: set[str]) -> set[str]:
        """The columns of its inputs that it needs in order to give these."""
        return {name for child in self.inputs for name in child.schema}

    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        """This op over inputs that may lack the columns which it does not need."""
        return self.over(*inputs)

    def as_run(self) -> Node:
        """The plan that runs in its place, whichever passes are on."""
        return self

    def over(self, *inputs: Node) -> Self:
        """This op on other inputs."""
        same = len(inputs) == len(self.inputs) and all(
            a is b for a, b in zip(inputs, self.inputs, strict=True)
        )
        return self if same else self.replace(inputs=inputs)

    def infer_schema(self) -> Schema:
        """Raise a PlanError that says what to do if the inputs cannot fit."""
        return self.input.schema

    def infer_size(self) -> int | None:
        return self.input.size

    @inferred
    def schema(self) -> Schema:
        """The columns of its rows. It reads at most a source's headers or first row."""
        for node in _pending(self, "schema"):
            _ = node.schema
        try:
            return self.infer_schema()
        except FeedlineError as error:
            raise error.at(self.kind, self.origin) from error.__cause__

    @inferred
    def size(self) -> int | None:
        """The rows in one pass: a count, ENDLESS, or None if only a scan could tell."""
        for node in _pending(self, "size"):
            _ = node.size
        try:
            return self.infer_size()
        except FeedlineError as error:
            raise error.at(self.kind, self.origin) from error.__cause__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        mine, theirs = list(walk(self)), list(walk(other))
        return len(mine) == len(theirs) and all(
            Op.__eq__(a, b) is True and len(a.inputs) == len(b.inputs)
            for a, b in zip(mine, theirs, strict=True)
        )

    def __hash__(self) -> int:
        return hash(type(self))


class PassesColumnsOn(Node, internal=True):
    """It looks into no column, so it needs only those that are wanted of it."""

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return wanted


class RandomNode(Node, internal=True):
    stream: int | None = param(STREAM_HELP, default=None, minimum=0, kw_only=True)

    @property
    def is_random(self) -> bool:
        return True


def walk(plan: Node, skip: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Every node once, after its inputs. Nodes to `skip` are left out, and what only they lead to."""
    seen = {id(plan)}
    stack = [(plan, iter(plan.inputs))]
    while stack:
        node, inputs = stack[-1]
        child = next(inputs, None)
        if child is None:
            stack.pop()
            yield node
        elif id(child) not in seen and not skip(child):
            seen.add(id(child))
            stack.append((child, iter(child.inputs)))


def rewrite(plan: Node, change: Callable[[Node], Node]) -> Node:
    """Rebuild a plan from its sources up. `change` gets each node once, already over its new inputs."""
    rebuilt: dict[int, Node] = {}
    for node in walk(plan):
        rebuilt[id(node)] = change(node.over(*(rebuilt[id(child)] for child in node.inputs)))
    return rebuilt[id(plan)]


def chain(first: Node, rest: Sequence[Node]) -> Node:
    """Put each of `rest` over the one before it."""
    for node in rest:
        first = node.over(first)
    return first


def _pending(plan: Node, attribute: str) -> list[Node]:
    """The nodes upstream that lack a cached value. Filling them from the sources up avoids deep recursion."""
    return list(walk(plan, skip=lambda node: attribute in node.__dict__))[:-1]
