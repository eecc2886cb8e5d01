"""Rewriting a plan so that its first rows come from all over its sources."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable

import numpy as np

from feedline.data import Array, Chunk
from feedline.data import columns as col
from feedline.plan import ENDLESS, Cache, Concat, Mix, Node, Repeat, Shuffle, Take, Zip, walk
from feedline.plan.node import chain
from feedline.plan.samplers import Sampler
from feedline.plan.source import Indices

SCANNED_ROWS = 200_000
SCANNED_BYTES = 2**29
SCANNED_SECONDS = 5.0
KEPT_ROWS = 4096
KEPT_BYTES = 2**26


def spread_order(count: int) -> Array:
    """Each of `count` positions once, so that every first few are about evenly spaced."""
    stride = max(round(count * (math.sqrt(5) - 1) / 2), 1)
    while math.gcd(stride, count) > 1:
        stride += 1
    return np.arange(count, dtype=np.int64) * stride % max(count, 1)


class Spread(Sampler, kind="spread", internal=True):
    """All row numbers, in spread order."""

    def positions(self, rows: int, key: int, classes: Array | None) -> Array:
        return spread_order(rows)

    def infer_size(self) -> int | None:
        return self.input.size


class Thinned(Node, kind="thinned", internal=True):
    """Evenly spaced rows from a bounded scan of a stream, in spread order."""

    changes_count = True

    def infer_size(self) -> int | None:
        return None


def _one_in(n: int, start: int, stop: int) -> Array:
    """Evenly spaced row numbers with no period: every n-th row would see one of two alternating labels."""
    numbers = np.arange(start, stop)
    return numbers[numbers * ((math.sqrt(5) - 1) / 2) % 1 * n < 1]


def thinned(chunks: Iterable[Chunk]) -> Chunk | None:
    """One row in n is kept, and n doubles whenever that is too much."""
    kept: list[Chunk] = []
    stride, seen, scanned, held, held_bytes = 1, 0, 0, 0, 0
    deadline = time.monotonic() + SCANNED_SECONDS
    for chunk in chunks:
        chunk = chunk.slice(0, SCANNED_ROWS - seen)
        part = chunk.take(_one_in(stride, seen, seen + len(chunk)) - seen)
        if len(part):  # a listed cell may be a view that would keep its whole run alive
            kept.append(part.with_columns({name: col.copied(c) for name, c in part.columns.items()}))
        seen, scanned = seen + len(chunk), scanned + chunk.nbytes
        held, held_bytes = held + len(part), held_bytes + part.nbytes
        while held > KEPT_ROWS or (held_bytes > KEPT_BYTES and held > 1):
            staying = np.isin(_one_in(stride, 0, seen), _one_in(2 * stride, 0, seen))
            kept, stride = [Chunk.concat(kept).take(np.flatnonzero(staying))], 2 * stride
            held, held_bytes = len(kept[0]), kept[0].nbytes
        if seen >= SCANNED_ROWS or scanned >= SCANNED_BYTES or time.monotonic() > deadline:
            break
    return Chunk.concat(kept).take(spread_order(held)) if kept else None


def is_indices(plan: Node) -> bool:
    """Whether its rows are still row numbers, so that running it reads nothing."""
    return all(not node.row_wise and (node.inputs or isinstance(node, Indices)) for node in walk(plan))


def spread(plan: Node) -> Node:
    """For a plan whose selections have been pushed down. Its rows are all real; its batches are made anew."""
    above: list[Node] = []
    while plan.row_wise or plan.row_map.on_shares or isinstance(plan, Cache | Shuffle):
        if not isinstance(plan, Repeat | Shuffle):
            above.append(plan)
        plan = plan.input
    if isinstance(plan, Concat | Mix):
        sizes = [child.size if child.size not in (None, ENDLESS) else None for child in plan.inputs]
        weights = plan.weights if isinstance(plan, Mix) else () if None in sizes or not any(sizes) else sizes
        plan = Mix(weights, stream=0, origin=plan.origin).over(*map(spread, plan.inputs))  # type: ignore[arg-type]
    elif isinstance(plan, Zip) and (in_step := _spread_in_step(plan)) is not None:
        plan = in_step
    else:
        plan = (Spread() if is_indices(plan) and plan.size != ENDLESS else Thinned()).over(plan)
    return chain(plan, above[::-1])


def _spread_in_step(plan: Zip) -> Node | None:
    """Zipped rows stay partners only if every input can be put in the very same order."""
    if plan.size in (None, ENDLESS):
        return None
    inputs = []
    for child in plan.inputs:
        above = []
        while child.row_wise:
            above.append(child)
            child = child.input
        if not is_indices(child):
            return None
        inputs.append(chain(child, [Take(plan.size or 0), Spread(), *above[::-1]]))
    return plan.over(*inputs)
