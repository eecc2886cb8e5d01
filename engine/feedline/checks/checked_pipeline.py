"""A pipeline as the rules see it, and the questions about its graph that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from feedline.data import Schema, TensorSpec
from feedline.ops import Op, Transform
from feedline.ops.compose import Container
from feedline.passes.pipeline import Pipeline
from feedline.plan import Cache, Map, Node, Shuffle, Source, Step, walk
from feedline.plan.node import rewrite
from feedline.plan.samplers import Sampler
from feedline.plan.streams import settle_streams

N = TypeVar("N", bound=Node)
_LABEL_NAMES = ("label", "labels", "class", "category", "target", "y")


@dataclass(eq=False)
class CheckedPipeline:
    pipeline: Pipeline
    output: str = ""
    """The id of its Output, if it came from a document."""
    name: str = ""
    """That Output's name."""
    others: tuple[CheckedPipeline, ...] = ()
    """The document's other Outputs."""

    @cached_property
    def plan(self) -> Node:
        """With its streams settled and one transform in each map, so that a script's is like a document's."""
        return rewrite(settle_streams(self.pipeline.plan), _one_step_each)

    @property
    def is_evaluation(self) -> bool:
        return self.pipeline.options.purpose == "eval"

    @cached_property
    def nodes(self) -> list[Node]:
        return list(walk(self.plan))

    def all(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def downstream(self, node: Node) -> list[Node]:
        """What it leads to, each after its inputs."""
        reached = {id(node): node}
        for each in self.nodes:
            if any(id(child) in reached for child in each.inputs):
                reached[id(each)] = each
        return list(reached.values())[1:]


def _one_step_each(node: Node) -> Node:
    if not isinstance(node, Map):
        return node
    plan = node.input
    for step, _, _ in node.bound_steps:
        plan = Map([step], origin=step.origin or node.origin, inputs=(plan,))
    return plan


def step_of(node: Map) -> Step:
    return node.steps[0]


def upstream(node: Node, stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """What leads to it, sources first. It does not go to or past a node to `stop` at."""
    return list(walk(node, stop))[:-1]


def trunk(node: Node) -> Iterator[Node]:
    """What leads to it, the nearest first, as far as a source or a node that joins branches."""
    while len(node.inputs) == 1:
        yield (node := node.input)


def on_trunk(node: Node, below: Node) -> bool:
    return any(each is below for each in trunk(node))


def sources(node: Node) -> list[Source]:
    return [each for each in walk(node) if isinstance(each, Source)]


def is_cache(node: Node) -> bool:
    return isinstance(node, Cache)


def shuffles(node: Node) -> bool:
    if isinstance(node, Shuffle):
        return node.buffer_size != 1
    return isinstance(node, Sampler) and node.is_random


def varies(node: Node) -> bool:
    """Whether it draws anew in each epoch."""
    if isinstance(node, Shuffle):
        return node.reshuffle and shuffles(node)
    return _draws(step_of(node).transform) if isinstance(node, Map) else node.is_random


def _draws(transform: Transform) -> bool:
    chance = getattr(transform, "prob", None)
    if chance == 1 and isinstance(transform, Container):
        return any(map(_draws, transform.parts))
    return transform.is_random and chance != 0 and not (chance == 1 and transform.kind.endswith("Flip"))


def leaves(transform: Transform) -> list[Transform]:
    """The transform, or all those inside it."""
    if isinstance(transform, Container):
        return [leaf for part in transform.parts for leaf in leaves(part)]
    return [transform]


def settings(op: Op, *ignored: str) -> tuple[str, dict[str, Any]]:
    """Equal for ops that do the same."""
    return op.kind, {name: value for name, value in op.arguments().items() if name not in ignored}


def label_column(schema: Schema) -> str | None:
    """The column that holds one class for each row, going by its role or else its name."""
    named = [name for name in _LABEL_NAMES if name in schema and schema[name].role is None]
    for name in [*schema.with_role("label"), *named]:
        spec = schema[name]
        if not spec.ragged and (spec.shape or ())[spec.batch_dims :] in ((), (1,)):
            return name
    return None


def class_name(spec: TensorSpec, label: object) -> str:
    names = spec.class_names or ()
    return repr(names[label]) if isinstance(label, int) and 0 <= label < len(names) else f"class {label!r}"
