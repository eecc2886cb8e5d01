"""Nodes that choose and order rows, as calls of helpers that work alike on indices and on rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from feedline.export.portable.library import require
from feedline.export.syntax import Code, literal
from feedline.plan import Map, Node, Rename

Stages: TypeAlias = list[tuple[Code, ...]]
"""Helpers to apply in turn, each with the arguments that follow the items."""


class Chooser(Protocol):
    def rng(self, renewed: bool = True) -> str: ...

    def labels(self, column: str) -> str: ...


def source_column(node: Node, column: str) -> str:
    """The name in the source of a column that has come down to this node unchanged."""
    while node.inputs:
        if isinstance(node, Rename):
            column = next((old for old, new in node.names.items() if new == column), column)
        written = (
            [name for step, _, _ in node.bound_steps for name in step.written]
            if isinstance(node, Map)
            else []
        )
        require(column not in written, f"it needs {column!r} as the source gives it")
        node = node.input
    return column


def _capped(count: int | None) -> Stages:
    return [] if count is None else [("islice", str(count))]


def _shuffle(at: Chooser, buffer_size: int | None, reshuffle: bool) -> Stages:
    rng = at.rng(reshuffle)
    return [("shuffled", rng) if buffer_size is None else ("buffer_shuffled", str(buffer_size), rng)]


def _shard(at: Chooser, count: int, index: int, remainder: str, contiguous: bool = False) -> Stages:
    return [("block_sharded" if contiguous else "sharded", *map(literal, (count, index, remainder)))]


def _random(at: Chooser, replacement: bool, num_samples: int | None) -> Stages:
    if replacement:
        return [("drawn", at.rng(), str(num_samples))]
    return [("shuffled", at.rng()), *_capped(num_samples)]


def _weighted(at: Chooser, weights: Sequence[float], num_samples: int | None, replacement: bool) -> Stages:
    return [("drawn", at.rng(), *map(literal, (num_samples, list(weights), replacement)))]


def _balanced(at: Chooser, num_val: int, shuffle: bool, class_column: str, num_samples: int | None) -> Stages:
    chosen = ("balanced", at.labels(class_column), str(num_val), at.rng())
    return [chosen, *([("shuffled", at.rng())] if shuffle else []), *_capped(num_samples)]


def _distributed(
    at: Chooser, num_shards: int, shard_id: int, shuffle: bool, num_samples: int | None, remainder: str
) -> Stages:
    dealt: Stages = [("shuffled", at.rng())] if shuffle else []
    return [*dealt, *_shard(at, num_shards, shard_id, remainder), *_capped(num_samples)]


SELECTIONS: dict[str, Callable[..., Stages]] = {
    "shuffle": _shuffle,
    "take": lambda at, count: _capped(None if count == -1 else count),
    "skip": lambda at, count: [("islice", str(count), "None")],
    "repeat": lambda at, count: [("repeated", str(count))],
    "shard": _shard,
    "SequentialSampler": lambda at, start_index, num_samples: [
        ("islice", str(start_index), str(num_samples and start_index + num_samples))
    ],
    "RandomSampler": _random,
    "SubsetSampler": lambda at, indices, num_samples: [("picked", literal(list(indices[:num_samples])))],
    "SubsetRandomSampler": lambda at, indices, num_samples: [
        ("picked", literal(list(indices))),
        *_random(at, False, num_samples),
    ],
    "WeightedRandomSampler": _weighted,
    "PKSampler": _balanced,
    "DistributedSampler": _distributed,
}
