"""Rows that are sorted by their label, and get no shuffle or one whose buffer is too small."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    class_name,
    label_column,
    shuffles,
    trunk,
    varies,
)
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.checks.partitions import members
from feedline.checks.row_reader import RowReader, are_classes, has_random_access
from feedline.data import Array
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, Node, Shuffle
from feedline.plan.batching import Batching
from feedline.plan.block_shuffle import BlockShuffle, can_block_shuffle

SMALL_BUFFER = Mistake(
    "shuffle-buffer-too-small",
    "A buffer mixes only rows that lie close together. The model gets one class after another, and forgets "
    "the earlier ones as it goes.",
)
UNSHUFFLED = Mistake(
    "sorted-and-unshuffled",
    "The model gets one class after another, and forgets the earlier ones as it goes.",
)
_USUAL_BATCH = 32
_TRIALS = 12
_LEAST_MIX = 0.75
"""Of the mix that a full shuffle gives."""
_SHOWN = 4
_LEAST_WINDOW, _USUAL_WINDOW = 128, 10_000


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
        seen = reader.labels(shuffle, column)
        if seen.complete and len(seen.values) <= shuffle.buffer_size:
            continue
        if not (poor := _poor_mix(shuffle, shuffle.input, column, after, reader)):
            continue
        message, details = f"With a buffer of {shuffle.buffer_size:,} rows, {poor[0]}", poor[1]
        fix = None
        if offer := _in_blocks(shuffle, column, after, reader):
            message, fix = f"{message} {offer[0]}", offer[1]
            details = [*(f"shuffle, {line[0].lower()}{line[1:]}" for line in details), *offer[2]]
        elif rows != ENDLESS and (seen.complete or has_random_access(shuffle)):
            fix = Fix("Shuffle the whole set", fixes.setting(shuffle.origin, buffer_size=None))
        else:
            message += (
                " Shuffle before any repeat, use a larger buffer, or write the files in a random order."
            )
        yield SMALL_BUFFER.at(shuffle, message, fix, details)


def _in_blocks(
    shuffle: Shuffle, column: str, after: Sequence[Node], reader: RowReader
) -> tuple[str, Fix, list[str]] | None:
    """A sentence, the fix and some real batches, where the rows come from a stream that has blocks."""
    if has_random_access(shuffle) or not can_block_shuffle(shuffle.input):
        return None
    window = max(shuffle.buffer_size or 0, _LEAST_WINDOW)
    blocks = BlockShuffle(window, stream=shuffle.stream).over(shuffle.input)
    fix = Fix(
        "Use block_shuffle",
        fixes.replacing(shuffle.origin, "block_shuffle", window=window, stream=shuffle.stream),
    )
    own, seen = reader.labels(shuffle, column), reader.labels(blocks, column)
    size = _batch_size(after, len(own.values))
    if len(seen.values) < size:  # its index takes longer to build than a check may
        return f"block_shuffle({window:,}) reads from all over the files at once.", fix, []
    batches = _cut(seen.values, size)
    if (classes := _mix_of(batches)[0]) <= _mix_of(_cut(own.values, size))[0]:
        return None
    lines = [f"block_shuffle, batch {line}" for line in _some_batches(batches, shuffle, column)]
    return f"block_shuffle({window:,}) gives {classes:.1f}.", fix, lines


def unshuffled(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """It takes inputs beside the labels, and batches or augmentation, to show that it is for training."""
    batches = checked.all(Batching)
    if checked.looks_held_out or any(n.reorders and n.is_random for n in checked.nodes):
        return
    if len(checked.plan.schema) == 1 or not (batches or any(map(varies, checked.nodes))):
        return
    rows = members(checked.plan)
    last = next((n for n in (rows, *trunk(rows)) if label_column(n.schema)), None)
    if last is None or is_batched(last.schema) or (column := label_column(last.schema)) is None:
        return
    first = next(n for n in (last, *trunk(last)) if not n.row_wise)
    if (
        batches
        and all(getattr(n, "batch_size", 2) == 1 for n in batches)
        and not any(map(varies, checked.nodes))
    ):
        return  # as for predictions
    if poor := _poor_mix(last, last, column, checked.downstream(last), reader):
        message = f"Nothing shuffles the rows, which are sorted by class: {poor[0]}"
        is_whole = first.size != ENDLESS and (
            has_random_access(first) or reader.labels(last, column).complete
        )
        edit = fixes.adding_on_the_way(first, checked.output, "shuffle")
        fix = Fix("Add a shuffle", edit) if is_whole else None
        if not is_whole and can_block_shuffle(first):
            edit = fixes.adding_on_the_way(first, checked.output, "block_shuffle", window=_USUAL_WINDOW)
            fix = Fix("Add a block_shuffle", edit)
        yield UNSHUFFLED.at(first, f"{message} If it is not for training, set purpose='eval'.", fix, poor[1])


def _poor_mix(
    node: Node, pool: Node, column: str, after: Sequence[Node], reader: RowReader
) -> tuple[str, list[str]] | None:
    """A sentence and some real batches, if a node's rows mix much worse than a full shuffle of `pool`."""
    seen = reader.labels(node, column)
    whole = seen.values if seen.complete else reader.spread_labels(pool, column)
    if not seen.complete and not has_random_access(pool) and can_block_shuffle(pool):
        # The first rows of a long stream may all be of one class.
        everywhere = reader.labels(BlockShuffle(_USUAL_WINDOW, stream=0).over(pool), column).values
        whole = everywhere if len(everywhere) else whole
    size = _batch_size(after, len(seen.values))
    if size < 2 or len(whole) < size or not are_classes(len(np.unique(whole)), len(whole)):
        return None
    batches = _cut(seen.values, size)
    rng, codes = np.random.default_rng(0), np.unique(whole, return_inverse=True)[1]
    ideal = np.array([_mix(_cut(rng.permutation(codes), size)) for _ in range(_TRIALS)])
    measured = _mix_of(batches)
    if not (measured < np.minimum(_LEAST_MIX * ideal.mean(0), ideal.min(0))).any():
        return None
    details = [f"Batch {line}" for line in _some_batches(batches, node, column)]
    sentence = f"a batch of {size} holds {measured[0]:.1f} classes on average."
    return f"{sentence} A full shuffle gives {ideal[:, 0].mean():.1f}.", details


def _batch_size(after: Sequence[Node], rows: int) -> int:
    batch = next((getattr(n, "batch_size", 0) for n in after if isinstance(n, Batching)), 0)
    return min(batch if batch > 1 else _USUAL_BATCH, rows // 2)


def _some_batches(batches: Array, node: Node, column: str) -> list[str]:
    return [
        f"{number:,}: "
        + listed(
            f"{count} \N{MULTIPLICATION SIGN} {class_name(node.schema[column], label)}"
            for label, count in Counter(batches[number].tolist()).most_common()
        )
        for number in np.unique(np.linspace(0, len(batches) - 1, _SHOWN).astype(int)).tolist()
    ]


def _mix_of(batches: Array) -> Array:
    return _mix(np.unique(batches, return_inverse=True)[1].reshape(batches.shape))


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
