"""A cache in the wrong place."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    is_cache,
    on_trunk,
    repeats,
    trunk,
    upstream,
    varies,
)
from feedline.checks.finding import Finding, Fix, Mistake, listed, name_of
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, Cache, Node, Shuffle
from feedline.plan.batching import Batching

FROZEN = Mistake(
    "cache-freezes-randomness",
    "A cache replays its first epoch, so the model meets the same order and the same augmentations in every "
    "epoch, and overfits sooner.",
)
NEVER_FULL = Mistake(
    "cache-after-endless-repeat",
    "The first pass never ends, so the cache is never used, and grows until memory or the disk is full.",
)


def frozen_randomness(checked: CheckedPipeline) -> Iterator[Finding]:
    for cache in checked.all(Cache):
        frozen = [
            node
            for node in upstream(cache, is_cache)
            if varies(node) and not _is_shuffled_again(checked, node, cache)
        ]
        if frozen and cache.size != ENDLESS:
            message = f"The cache comes after {listed(map(name_of, frozen))}, whose draws it freezes."
            yield FROZEN.at(cache, message, _fix(cache, frozen[0]))


def endless_input(checked: CheckedPipeline) -> Iterator[Finding]:
    for cache in checked.all(Cache):
        if cache.size == ENDLESS:
            first = next(n for n in upstream(cache) if varies(n) or n.size == ENDLESS)
            cause = "an endless repeat" if any(repeats(n) for n in upstream(cache)) else "endless rows"
            yield NEVER_FULL.at(cache, f"The cache comes after {cause}.", _fix(cache, first))


def _is_shuffled_again(checked: CheckedPipeline, node: Node, cache: Cache) -> bool:
    """A frozen order does no harm if it decides nothing else, and the rows are shuffled anew afterwards."""
    if not isinstance(node, Shuffle) or is_batched(cache.schema):
        return False
    after = checked.downstream(node)
    if any(each.changes_count and any(each is n for n in after) for each in upstream(cache)):
        return False
    again = (each for each in checked.downstream(cache) if isinstance(each, Shuffle | Batching))
    return isinstance(first := next(again, None), Shuffle) and varies(first)


def _fix(cache: Cache, first: Node) -> Fix:
    passed = (each for each in trunk(cache) if each is first or on_trunk(each, first))
    if first.inputs and on_trunk(cache, first.input) and not any(each.has_lanes for each in passed):
        title = f"Move the cache before {name_of(first)}"
        return Fix(title, fixes.moving_before(cache.origin, first.origin))
    return Fix("Remove the cache", fixes.removing(cache.origin))
