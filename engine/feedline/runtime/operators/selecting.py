"""Operators that keep some rows, in their order."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Chunk
from feedline.data.chunk import SOURCE_ROW_ID
from feedline.notices import Notice
from feedline.plan import Shard, Skip, Split, Take
from feedline.plan.node import inferred
from feedline.runtime.iteration import Iteration
from feedline.runtime.label_scan import Membership, labels_of, scan_labels
from feedline.runtime.operators.base import Cursor, Operator, Replaying, after, counting, extended, first


class TakeOperator(Operator[Take], runs=Take):
    own_cursor = 1
    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        given = cursor[-1]
        for chunk in first(self.input.chunks(iteration, cursor[:-1]), self.node.count - given):
            yield extended(chunk, counting(given, len(chunk)))
            given += len(chunk)


class SkipOperator(Operator[Skip], runs=Skip):
    """Its own number in the cursor says whether the skipping is done."""

    own_cursor = 1
    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        inner, count = cursor[:-1], 0 if cursor[-1] else self.node.count
        if count and getattr(self.input, "seeks", False):  # its cursor is the position
            inner, count = [count], 0
        for chunk in after(self.input.chunks(iteration, inner), count):
            yield extended(chunk, 1)


def _marked(chunk: Chunk, node: Shard, is_padding: bool) -> Chunk:
    if not node.mark:
        return chunk
    return chunk.with_columns({**chunk.columns, node.mark: np.full(len(chunk), is_padding)})


class ShardOperator(Operator[Shard], runs=Shard):
    """Deals the rows in rounds. Its own number is how many it has seen, or -1 after the padding."""

    own_cursor = 1

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        node, seen = self.node, cursor[-1]
        if seen < 0:
            return
        head: list[Chunk] = []
        held: list[Chunk] = []
        for chunk in self.input.chunks(iteration, cursor[:-1]):
            if node.remainder == "pad" and not cursor[-1] and seen < node.count:
                head.append(chunk.take(np.arange(min(len(chunk), node.count - seen))))
            rows = np.arange((node.index - seen) % node.count, len(chunk), node.count)
            mine = _marked(extended(chunk.take(rows), seen + rows + 1), node, False)
            seen += len(chunk)
            if node.remainder == "drop":  # a row is given only once its round is whole
                mine = Chunk.concat([*held, mine])
                ready = int(np.count_nonzero(mine.cursors[:, -1] <= seen - seen % node.count))
                mine, held = mine.slice(0, ready), [mine.slice(ready)] * (ready < len(mine))
            yield mine
        if node.remainder == "pad" and 0 < seen % node.count <= node.index:
            position = (seen - seen % node.count + node.index) % seen
            for chunk in first(after(head or self.input.chunks(iteration), position), 1):
                yield _marked(extended(chunk, -1), node, True)


class ContiguousShardOperator(Replaying[Shard], runs=Shard):
    @classmethod
    def suits(cls, node: Shard) -> bool:
        return node.contiguous

    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        node, total = self.node, self.node.input.size
        if total is None:
            total = sum(map(len, self.input.chunks(iteration)))
        left = node.share_of(total)
        start = node.index * left
        if node.remainder == "uneven":
            start = node.index * (total // node.count) + min(node.index, total % node.count)
        while left:
            rows = min(left, total - start % total)
            for chunk in first(after(self.input.chunks(iteration), start % total), rows):
                yield _marked(chunk, node, start >= total)
            start, left = start + rows, left - rows


class SplitOperator(Operator[Split], runs=Split):
    @inferred
    def _membership(self) -> Membership:
        return Membership(self.node, scan_labels(self.node, self.context))

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        node, seen, kept = self.node, 0, 0
        for chunk in self.input.chunks(iteration, cursor):
            if node.by in chunk.columns:
                parts = node.parts_by(labels_of(chunk.columns[node.by], node.by))
            else:  # also where passes have moved it ahead of reading that column
                parts = self._membership.parts(chunk.tags[:, SOURCE_ROW_ID])
            mine = chunk.where(parts == node.part)
            seen, kept = seen + len(chunk), kept + len(mine)
            yield mine
        if node.by is not None and seen and not kept and not any(cursor):
            message = f"part {node.part + 1} has no rows, since {node.by!r} has few values. Try another seed."
            self.context.skip_log.notices.add("empty", Notice(message, node.kind, node.origin))
