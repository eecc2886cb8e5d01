"""Samplers, under MindSpore's names: `ds.sample(sampler)` picks rows by their positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from feedline.data import Array
from feedline.errors import FeedlineError, PlanError
from feedline.ops import Dice, param
from feedline.ops.dice import permutation
from feedline.plan.node import RandomNode
from feedline.plan.selecting import Selection

_CAP_HELP = "How many rows to give at most. Empty for no limit."
_DRAWS_HELP = "How many rows to draw. Empty for as many as there are."


class Sampler(Selection, internal=True):
    category = "Samplers"
    reorders = True

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        """Which of `rows` rows to give, in order. `classes` numbers the class of each, if one is scanned."""
        raise FeedlineError("a sampler must define positions().")

    def infer_size(self) -> int | None:
        size = self.finite_input_size()
        return None if size is None else len(self.positions(size, 0, None))


def _uniform(count: int, key: int) -> Array:
    return Dice.for_rows(key, np.arange(count, dtype=np.int64)).uniform()


def _within(indices: Sequence[int], rows: int) -> Array:
    if indices and max(indices) >= rows:
        raise PlanError(f"the index {max(indices)} is past the last of the {rows} rows.")
    return np.array(indices, np.int64)


class SequentialSampler(Sampler):
    """The rows in order, from a starting position."""

    reorders = False
    start_index: int = param("The first row to give.", default=0, minimum=0)
    num_samples: int | None = param(_CAP_HELP, default=None, minimum=1)

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        return np.arange(self.start_index, rows)[: self.num_samples]


class RandomSampler(Sampler, RandomNode):
    """Rows drawn at random, each as likely as the others."""

    replacement: bool = param("Whether a row can be drawn again.", default=False)
    num_samples: int | None = param(_DRAWS_HELP, default=None, minimum=1)

    @property
    def renews_identities(self) -> bool:
        return self.replacement

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        if self.replacement and rows:
            return (_uniform(self.num_samples or rows, key) * rows).astype(np.int64)
        return permutation(rows, key)[: self.num_samples]


class SubsetSampler(Sampler):
    """The rows at the listed positions, in that order."""

    indices: Sequence[int] = param("The positions, from 0.", initial=(0, 1, 2), minimum=0)
    num_samples: int | None = param(_CAP_HELP, default=None, minimum=1)

    @property
    def renews_identities(self) -> bool:
        return len(set(self.indices)) < len(self.indices)

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        return _within(self.indices, rows)[: self.num_samples]


class SubsetRandomSampler(SubsetSampler, RandomNode):
    """The rows at the listed positions, in a random order."""

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        return _within(self.indices, rows)[permutation(len(self.indices), key)][: self.num_samples]


class WeightedRandomSampler(Sampler, RandomNode):
    """Rows drawn at random, each as likely as its weight says."""

    weights: Sequence[float] = param(
        "A weight per row. Rows past the end of the list are never drawn.", initial=(1.0, 1.0), minimum=0
    )
    num_samples: int | None = param(_DRAWS_HELP, default=None, minimum=1)
    replacement: bool = param("Whether a row can be drawn again.", default=True)

    def validate(self) -> None:
        if not 0 < sum(self.weights) < np.inf:
            raise PlanError("weights must be finite, and at least one above 0.")

    @property
    def renews_identities(self) -> bool:
        return self.replacement

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        weights = np.array(self.weights)
        if len(weights) > rows:
            raise PlanError(f"there are {len(weights)} weights for {rows} rows.")
        possible = np.flatnonzero(weights)
        if self.replacement:
            edges = np.cumsum(weights[possible])
            points = _uniform(self.num_samples or rows, key) * edges[-1]
            drawn: Array = possible[np.searchsorted(edges[:-1], points, side="right")]
            return drawn
        waits = -np.log1p(-_uniform(len(possible), key)) / weights[possible]  # a race of exponential clocks
        return possible[np.argsort(waits, kind="stable")][: self.num_samples]


class PKSampler(Sampler, RandomNode):
    """The same number of rows from every class. A class that is too small repeats its rows."""

    num_val: int = param("How many rows to give of each class.", initial=4, minimum=1)
    shuffle: bool = param(
        "Mix the classes, rather than give them one after another.", default=False, kw_only=True
    )
    class_column: str = param("The column with the class.", default="label", editor="column", kw_only=True)
    num_samples: int | None = param(_CAP_HELP, default=None, minimum=1, kw_only=True)

    @property
    def label_column(self) -> str:
        return self.class_column

    @property
    def renews_identities(self) -> bool:
        return True

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        assert classes is not None
        order = permutation(rows, key)
        order = order[np.argsort(classes[order], kind="stable")]
        _, starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
        chosen: Array = order[starts[:, None] + np.arange(self.num_val) % sizes[:, None]].ravel()
        return (chosen[permutation(len(chosen), key ^ 1)] if self.shuffle else chosen)[: self.num_samples]

    def infer_size(self) -> int | None:
        self.finite_input_size()
        return None


class DistributedSampler(Sampler, RandomNode):
    """One worker's share of the rows. Give every worker the same seed."""

    num_shards: int = param("How many workers there are.", initial=2, minimum=1)
    shard_id: int = param("Which one this is, from 0.", initial=0, minimum=0)
    shuffle: bool = param("Deal the rows anew each epoch.", default=True)
    num_samples: int | None = param(_CAP_HELP, default=None, minimum=1)
    remainder: Literal["pad", "drop", "uneven"] = param("As for shard.", default="pad", kw_only=True)

    def validate(self) -> None:
        if self.shard_id >= self.num_shards:
            raise PlanError(f"shard_id must be below num_shards, {self.num_shards}, not {self.shard_id}.")

    @property
    def is_random(self) -> bool:
        return self.shuffle

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        order = permutation(rows, key) if self.shuffle else np.arange(rows)
        rest = rows % self.num_shards
        dealt = rows + {"pad": -rest % self.num_shards, "drop": -rest, "uneven": 0}[self.remainder]
        return order[np.arange(self.shard_id, dealt, self.num_shards) % max(rows, 1)][: self.num_samples]
