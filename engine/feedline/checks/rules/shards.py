"""Shards that take different numbers of steps."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    counts_by_content,
    on_trunk,
)
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.plan import ENDLESS, Node, Shard
from feedline.plan.samplers import DistributedSampler

_WHY = (
    "A worker that runs out of rows first leaves the others waiting for it, and distributed training hangs."
)
UNEVEN = Mistake("unequal-shards", _WHY)
FILTERED = Mistake("filter-after-shard", _WHY)


def uneven(checked: CheckedPipeline) -> Iterator[Finding]:
    for shard, count in _shards(checked):
        rows = shard.input.size
        if shard.remainder != "uneven" or (rows is not None and rows % count == 0):
            continue
        message = f"With remainder='uneven', the {count} shards may differ in length."
        if rows is not None:
            message = f"{rows:,} rows give shards of {rows // count:,} and {rows // count + 1:,} rows."
        fix = Fix("Pad the short shards", fixes.setting(shard.origin, remainder="pad"))
        # Evaluation may well prefer uneven shards to rows that are scored twice.
        yield UNEVEN.at(shard, message, fix, advice=checked.is_evaluation)


def filtered(checked: CheckedPipeline) -> Iterator[Finding]:
    for shard, _ in _shards(checked):
        after = [n for n in checked.downstream(shard) if counts_by_content(n)]
        if after:
            last = after[-1]
            fix = Fix(f"Move {shard.kind} after {last.kind}", fixes.moving_after(shard.origin, last.origin))
            message = f"{last.kind} comes after {shard.kind}, so each shard ends up with another length."
            yield FILTERED.at(last, message, fix if on_trunk(last, shard) else None)


def _shards(checked: CheckedPipeline) -> Iterator[tuple[Shard | DistributedSampler, int]]:
    """Those whose length matters: a shard that is repeated without end never runs out."""
    for node in checked.nodes:
        if isinstance(node, Shard | DistributedSampler) and not _never_ends(checked, node):
            count = node.count if isinstance(node, Shard) else node.num_shards
            if count > 1:
                yield node, count


def _never_ends(checked: CheckedPipeline, node: Node) -> bool:
    return any(each.size == ENDLESS for each in (node, *checked.downstream(node)))
