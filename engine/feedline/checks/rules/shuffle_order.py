"""A shuffle that comes too late."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    on_trunk,
    repeats,
    shuffles,
    upstream,
)
from feedline.checks.finding import Finding, Fix, Mistake, name_of
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, Concat, Mix, Node, Shuffle, walk
from feedline.plan.batching import Batching

AFTER_BATCH = Mistake(
    "batch-before-shuffle",
    "Only the order of the batches changes. Each batch holds the same neighbouring rows in every epoch, "
    "often all of one class, which biases gradients and batch statistics.",
)
AFTER_REPEAT = Mistake(
    "shuffle-after-repeat",
    "The passes blur into each other: a row may come twice before another has come once.",
    "advice",
)


def after_batch(checked: CheckedPipeline) -> Iterator[Finding]:
    mixed: set[int] = set()
    for node in checked.nodes:
        inputs = [id(child) in mixed for child in node.inputs]
        inherits = all(inputs) if isinstance(node, Concat) else any(inputs)
        if inherits or isinstance(node, Mix) or (shuffles(node) and not is_batched(node.schema)):
            mixed.add(id(node))
    for shuffle in filter(shuffles, checked.nodes):
        # Windows of neighbouring rows are made by batching, shuffling, and batching again.
        if not is_batched(shuffle.schema) or any(
            isinstance(n, Batching) for n in checked.downstream(shuffle)
        ):
            continue
        batches = [
            node
            for node in upstream(shuffle, shuffles)
            if isinstance(node, Batching) and id(node) not in mixed and not is_batched(node.input.schema)
        ]
        if batches:
            message = (
                f"The only shuffle comes after {batches[0].kind}, so it mixes whole batches and no rows."
            )
            yield AFTER_BATCH.at(shuffle, message, _shuffle_first(shuffle, batches))


def _shuffle_first(shuffle: Node, batches: list[Batching]) -> Fix:
    if isinstance(shuffle, Shuffle) and on_trunk(shuffle, batches[0]):
        title = f"Move the shuffle before {batches[0].kind}"
        return Fix(title, fixes.moving_before(shuffle.origin, batches[0].origin))
    steps = (
        fixes.adding_before(each.origin, "shuffle", buffer_size=10_000 if each.size == ENDLESS else None)
        for each in batches
    )
    return Fix("Add a shuffle before each batch", fixes.in_turn(steps))


def after_repeat(checked: CheckedPipeline) -> Iterator[Finding]:
    for shuffle in filter(shuffles, checked.all(Shuffle)):
        # A mix of repeated datasets has no passes to keep apart.
        before = walk(shuffle, lambda node: isinstance(node, Mix))
        if found := [node for node in before if repeats(node)]:
            move = fixes.moving_before(shuffle.origin, found[0].origin)
            fix = Fix(f"Move the shuffle before {name_of(found[0])}", move)
            yield AFTER_REPEAT.at(
                shuffle, "The shuffle comes after a repeat.", fix if on_trunk(shuffle, found[0]) else None
            )
