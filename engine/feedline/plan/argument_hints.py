"""Arguments that other loaders take, and what to write instead."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from feedline.errors import PlanError

P = ParamSpec("P")
T = TypeVar("T")

_WORKERS = "Set it for the whole pipeline, with .with_options(workers=...)."
_SEED = "Set it for the whole pipeline, with .with_options(seed=...)."
_SHARD = "Add .shard(count, index)."
_AFTER_BATCH = "Add .map(function, columns) after the batch. To pad, use padded_batch."
_INSTEAD = {
    "input_columns": "Write columns=.",
    "predicate": "Write function=.",
    "drop_last": "Write drop_remainder=.",
    "reshuffle_each_iteration": "Write reshuffle=.",
    "python_multiprocessing": "Write processes=.",
    "num_parallel_workers": _WORKERS,
    "num_parallel_calls": _WORKERS,
    "num_workers": _WORKERS,
    "seed": _SEED,
    "generator": _SEED,
    "shuffle": "Nothing is shuffled unless you add .shuffle(), which goes before the batch.",
    "sampler": "Add .sample(sampler).",
    "num_samples": "Add .take(count).",
    "num_shards": _SHARD,
    "shard_id": _SHARD,
    "decode": "Add .map(vision.Decode()).",
    "transform": "Add .map(transforms, columns).",
    "collate_fn": _AFTER_BATCH,
    "per_batch_map": _AFTER_BATCH,
}


def with_argument_hints(function: Callable[P, T]) -> Callable[P, T]:
    """The function, which now refuses those arguments, unless it has them, by saying what to write."""

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs:
            if name in _INSTEAD and name not in inspect.signature(function).parameters:
                raise PlanError(f"there is no parameter {name!r}. {_INSTEAD[name]}", node=function.__name__)
        return function(*args, **kwargs)

    return checked
