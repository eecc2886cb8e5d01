"""Shards that take different numbers of steps."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.subject import Subject, on_trunk
from feedline.plan import ENDLESS, BucketByLength, Node, Shard
from feedline.plan.mapping import FunctionNode
from feedline.plan.samplers import DistributedSampler

_WHY = (
    "A worker that runs out of rows first leaves the others waiting for it, and distributed training hangs."
)
UNEVEN = Mistake("unequal-shards", _WHY)
FILTERED = Mistake("filter-after-shard", _WHY)


def uneven(subject: Subject) -> Iterator[Finding]:
    for shard, count in _shards(subject):
        rows = shard.input.size
        if shard.remainder != "uneven" or (rows is not None and rows % count == 0):
            continue
        message = f"With remainder='uneven', the {count} shards may differ in length."
        if rows is not None:
            message = f"{rows:,} rows give shards of {rows // count:,} and {rows // count + 1:,} rows."
        fix = Fix("Pad the short shards", fixes.setting(shard.origin, remainder="pad"))
        # Evaluation may well prefer uneven shards to rows that are scored twice.
        yield UNEVEN.at(shard, message, fix, advice=subject.is_evaluation)


def filtered(subject: Subject) -> Iterator[Finding]:
    for shard, _ in _shards(subject):
        after = [n for n in subject.downstream(shard) if isinstance(n, FunctionNode | BucketByLength)]
        if after:
            last = after[-1]
            fix = Fix(f"Move {shard.kind} after {last.kind}", fixes.moving_after(shard.origin, last.origin))
            message = f"{last.kind} comes after {shard.kind}, so each shard ends up with another length."
            yield FILTERED.at(last, message, fix if on_trunk(last, shard) else None)


def _shards(subject: Subject) -> Iterator[tuple[Shard | DistributedSampler, int]]:
    """Those whose length matters: a shard that is repeated without end never runs out."""
    for node in subject.nodes:
        if isinstance(node, Shard | DistributedSampler) and not _never_ends(subject, node):
            count = node.count if isinstance(node, Shard) else node.num_shards
            if count > 1:
                yield node, count


def _never_ends(subject: Subject, node: Node) -> bool:
    return any(each.size == ENDLESS for each in (node, *subject.downstream(node)))
