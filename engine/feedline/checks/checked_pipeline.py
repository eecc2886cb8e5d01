"""A pipeline as the rules see it, and the questions about its graph that they share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, TypeVar

from feedline.data import Schema, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Op, Transform
from feedline.ops.compose import Container
from feedline.passes.pipeline import Pipeline
from feedline.plan import Cache, Map, Node, Source, Split, Step, walk
from feedline.plan.node import rewrite
from feedline.plan.row_maps import Chosen, EndToEnd, Interleaved, Repeated
from feedline.plan.streams import settle_streams
from feedline.roles import role_of

N = TypeVar("N", bound=Node)
_LABEL_NAMES = ("label", "labels", "class", "category", "target", "y")
_HELD_OUT = re.compile(
    r"(.+[ _-])?(val(id(ation)?)?|test(ing)?|eval(uation)?|dev|holdout)[ _-]?(set|data|images|\d*)(\.\w+)*",
    re.I,
)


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
        return rewrite(settle_streams(self.pipeline.plan), one_step_each)

    @property
    def is_evaluation(self) -> bool:
        return self.pipeline.options.purpose == "eval"

    @cached_property
    def looks_held_out(self) -> bool:
        """Marked for evaluation, or else named or split off as such data is, and never drawn from."""
        if self.is_evaluation or _HELD_OUT.fullmatch(self.name):
            return True
        if "train" in self.name.lower() or any(map(varies, self.nodes)):
            return False
        if splits := self.all(Split):
            return any(each.fractions[each.part] < max(each.fractions) for each in splits)
        given = [source.arguments() for source in sources(self.plan)]
        names = [str(each.get("split") or PurePath(str(each.get("path", ""))).name) for each in given]
        return all(map(_HELD_OUT.fullmatch, names))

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


def one_step_each(node: Node) -> Node:
    if not isinstance(node, Map):
        return node
    try:
        steps = [step for step, _, _ in node.bound_steps]
    except PlanError:  # a fix may mend that
        steps = list(node.steps)
        if not any(step.columns for step in steps):
            return node
    plan = node.input
    for step in steps:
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
    is_drawn = isinstance(node.row_map, Chosen) and node.reorders and node.is_random
    return is_drawn and getattr(node, "buffer_size", None) != 1


def repeats(node: Node) -> bool:
    return isinstance(node.row_map, Repeated) and not node.does_nothing


def pools(node: Node) -> bool:
    """Whether it gives the rows of all its inputs, as concat and mix do."""
    return isinstance(node.row_map, EndToEnd | Interleaved)


def counts_by_content(node: Node) -> bool:
    """Whether the values in the rows decide how many it gives, as for a filter."""
    return node.row_map.on_shares and not node.row_map.by_position


def varies(node: Node) -> bool:
    """Whether it draws anew in each epoch."""
    if hasattr(node, "reshuffle"):
        return bool(node.reshuffle) and shuffles(node)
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
    for name in [*(name for name, spec in schema.items() if role_of(spec).is_label), *named]:
        spec = schema[name]
        if not spec.ragged and (spec.shape or ())[spec.batch_dims :] in ((), (1,)):
            return name
    return None


def image_columns(schema: Schema, files: bool = False) -> list[str]:
    """Those that hold decoded images, or else those that hold image files."""
    return [
        name for name, spec in schema.items() if (role := role_of(spec)).is_image and role.is_file == files
    ]


def class_name(spec: TensorSpec, label: object) -> str:
    names = spec.class_names or ()
    return repr(names[label]) if isinstance(label, int) and 0 <= label < len(names) else f"class {label!r}"
