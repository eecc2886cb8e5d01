"""Operators that reorder rows."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from feedline.data import Array, Chunk
from feedline.data import columns as col
from feedline.data.chunk import IDENTITY, SOURCE_ROW_ID
from feedline.ops.dice import key_of, permutation, scramble
from feedline.plan import Shuffle, walk
from feedline.plan.node import inferred
from feedline.plan.samplers import Sampler
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.label_scan import LabelScan, scan_labels
from feedline.runtime.operators.base import Replaying, gathered, picked


class ShuffleOperator(Replaying[Shuffle], runs=Shuffle):
    """Each incoming row swaps with a slot chosen by its position, so chunk sizes cannot change the order."""

    gives_fresh_arrays = True

    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        key, size = self.pass_key(iteration if self.node.reshuffle else Iteration()), self.node.buffer_size
        chunks, filling, held = self.input.chunks(iteration), [], 0
        for chunk in chunks:
            filling.append(chunk)
            held += len(chunk)
            if size is not None and held > size:
                break
        buffer = gathered(filling)
        del filling
        if buffer is None:
            return
        if size is not None and held > size:
            rest, buffer, position = [buffer.slice(size)], buffer.take(np.arange(size)), 0
            for chunk in chain(rest, chunks):
                slots = scramble(np.arange(position, position + len(chunk)), key ^ 1) % np.uint64(size)
                position += len(chunk)
                yield _swap(buffer, slots.astype(np.int64), chunk)
                rest.clear()
        yield from picked(buffer, permutation(len(buffer), key))


def _swap(buffer: Chunk, slots: Array, incoming: Chunk) -> Chunk:
    """What putting each incoming row in its slot, one after another, would push out."""
    order = np.argsort(slots, kind="stable")
    again = np.flatnonzero(slots[order[1:]] == slots[order[:-1]])
    pushers, pushed = order[again + 1], order[again]
    out = buffer.take(slots)
    _put(out, pushers, incoming.take(pushed))
    # Of several rows with one slot, the last must stay. NumPy does not promise which write wins.
    _put(buffer, slots, incoming)
    last = np.setdiff1d(pushers, pushed, assume_unique=True)
    _put(buffer, slots[last], incoming.take(last))
    return out


def _put(target: Chunk, rows: Array, source: Chunk) -> None:
    target.tags[rows] = source.tags
    for name, new in source.columns.items():
        old = target.columns[name]
        if not isinstance(old, list) and col.are_alike(old, new):
            old[rows] = new
            continue
        old = target.columns[name] = col.cells(old)
        for row, value in zip(rows.tolist(), col.cells(new), strict=True):
            # A view would keep its whole chunk alive for as long as it sits in the buffer.
            old[row] = value.copy() if isinstance(value, np.ndarray) and value.base is not None else value


class SamplerOperator(Replaying[Sampler], runs=Sampler):
    @inferred
    def _label_scan(self) -> LabelScan:
        return scan_labels(self.node, self.context)

    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        if (rows := gathered(self.input.chunks(iteration))) is None:
            return
        classes = None
        if self.node.label_column is not None:
            found, known = self._label_scan.find(rows.tags[:, SOURCE_ROW_ID])
            classes = np.where(known, self._label_scan.classes[found], -1)
        positions = self.node.positions(len(rows), self.pass_key(iteration), classes)
        occurrences, start = _occurrences(positions), 0
        key = key_of(-3, sum(isinstance(node, Sampler) for node in walk(self.node)))
        for chunk in picked(rows, positions):
            numbers, start = occurrences[start : start + len(chunk)], start + len(chunk)
            again = renewed(renewed(chunk.identities, key) + numbers, key)
            yield chunk.with_tag(IDENTITY, np.where(numbers > 0, again, chunk.identities))


def _occurrences(positions: Array) -> Array:
    """For each entry, how many equal ones come before it."""
    order = np.argsort(positions, kind="stable")
    ordered, numbers = positions[order], np.empty(len(positions), np.int64)
    numbers[order] = np.arange(len(positions)) - np.searchsorted(ordered, ordered)
    return numbers
