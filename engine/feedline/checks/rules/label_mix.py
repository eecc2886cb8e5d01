"""A shuffle buffer that is too small to mix rows which are sorted by their label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, class_name, label_column, shuffles
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.checks.row_reader import RowReader, are_classes, has_random_access
from feedline.data import Array
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, Shuffle
from feedline.plan.batching import Batching

SMALL_BUFFER = Mistake(
    "shuffle-buffer-too-small",
    "A buffer mixes only rows that lie close together. The model gets one class after another, and forgets "
    "the earlier ones as it goes.",
)
_USUAL_BATCH = 32
_TRIALS = 12
_LEAST_MIX = 0.75
"""Of the mix that a full shuffle gives."""
_SHOWN = 4


def small_buffer(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for shuffle in () if checked.is_evaluation else checked.all(Shuffle):
        column, after, rows = label_column(shuffle.schema), checked.downstream(shuffle), shuffle.size
        if shuffle.buffer_size is None or column is None or is_batched(shuffle.schema):
            continue
        if (
            any(shuffles(n) and not is_batched(n.schema) for n in after)
            or 0 <= (rows or -1) <= shuffle.buffer_size
        ):
            continue
        batch = next((getattr(n, "batch_size", 0) for n in after if isinstance(n, Batching)), 0)
        size = batch if batch > 1 else _USUAL_BATCH
        seen = reader.labels(shuffle, column)
        whole = seen.values if seen.complete else reader.spread_labels(shuffle.input, column)
        size = min(size, len(seen.values) // 2)
        if (
            size < 2
            or not are_classes(len(np.unique(whole)), len(whole))
            or (seen.complete and len(whole) <= shuffle.buffer_size)
        ):
            continue
        batches = _cut(seen.values, size)
        rng, codes = np.random.default_rng(0), np.unique(whole, return_inverse=True)[1]
        ideal = np.array(
            [_mix(_cut(rng.permutation(codes), size)) for _ in range(_TRIALS) if len(codes) >= size]
        )
        measured = _mix(np.unique(batches, return_inverse=True)[1].reshape(batches.shape))
        if not len(ideal) or not (measured < np.minimum(_LEAST_MIX * ideal.mean(0), ideal.min(0))).any():
            continue
        message = (
            f"With a buffer of {shuffle.buffer_size:,} rows, a batch of {size} holds "
            f"{measured[0]:.1f} classes on average. A full shuffle gives {ideal[:, 0].mean():.1f}."
        )
        details = [
            f"Batch {number:,}: "
            + listed(
                f"{count} \N{MULTIPLICATION SIGN} {class_name(shuffle.schema[column], label)}"
                for label, count in Counter(batches[number].tolist()).most_common()
            )
            for number in np.unique(np.linspace(0, len(batches) - 1, _SHOWN).astype(int)).tolist()
        ]
        fix = None
        if rows != ENDLESS and (seen.complete or has_random_access(shuffle)):
            fix = Fix("Shuffle the whole set", fixes.setting(shuffle.origin, buffer_size=None))
        else:
            message += (
                " Shuffle before any repeat, use a larger buffer, or write the files in a random order."
            )
        yield SMALL_BUFFER.at(shuffle, message, fix, details)


def _cut(labels: Array, size: int) -> Array:
    return labels[: len(labels) // size * size].reshape(-1, size)


def _mix(batches: Array) -> Array:
    """The mean number of classes in a batch, and the chance that two of its rows differ in class.

    The first tells most where classes are many, and the second where they are few.
    """
    count, size = batches.shape
    keys = np.arange(count)[:, None] * (int(batches.max()) + 1) + batches
    groups = np.unique(keys, return_counts=True)[1]
    return np.array([len(groups) / count, 1 - (groups * (groups - 1)).sum() / (count * size * (size - 1))])
