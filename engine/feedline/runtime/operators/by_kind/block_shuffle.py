"""`block_shuffle`, and the shards and windows of it, which work out their rows rather than read them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from feedline.data import Chunk
from feedline.data.chunk import IDENTITY
from feedline.plan import ENDLESS, IndexedReader, Node, Repeat, Shard, Source
from feedline.plan.block_shuffle import BlockShuffle
from feedline.plan.node import inferred
from feedline.plan.row_maps import Span
from feedline.plan.source import INDEX_COLUMN
from feedline.plan.windows import Window
from feedline.runtime.blocks.lanes import Layout, Order, layout_of_indices
from feedline.runtime.blocks.strands import Blocks
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.operators.base import Cursor, Operator, counting
from feedline.runtime.operators.selecting import ShardOperator
from feedline.runtime.operators.sources import LeafOperator, blamed
from feedline.runtime.operators.windows import WindowOperator

_N = TypeVar("_N", bound=Node)
_INDICES_AT_ONCE = 2**15
_NO_END = 2**62


class ByPosition(Operator[_N]):
    """It can give any of its rows, so its cursor is the position."""

    seeks = True

    def __init__(self, node: _N, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.width, self.layout = 1, "position"

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        (position,) = cursor
        for chunk in _rows(self, iteration, range(position, _count(self))):
            yield chunk.with_cursors(counting(position, len(chunk))[:, None])
            position += len(chunk)


class BlockShuffleOperator(ByPosition[BlockShuffle], runs=BlockShuffle):
    """It reads through the operator of its source, and runs none of those in between."""

    @inferred
    def _leaf(self) -> LeafOperator[Source]:
        below = self.input
        while not isinstance(below, LeafOperator):
            below = below.input
        return below

    @inferred
    def _blocks(self) -> Blocks | None:
        leaf = self._leaf
        with blamed(leaf.source):
            return Blocks(leaf.source, leaf.catalog, list(leaf.node.schema)) if leaf.catalog else None

    @inferred
    def lanes(self) -> Layout:
        node, blocks = self.node, self._blocks
        rows = range(blocks.count if blocks else self._leaf.source.size or 0)
        for each in node.parts()[1]:
            rows = rows[slice(*each.row_map.input_range(0, _NO_END) or ())]
        return (blocks.layout if blocks and rows else layout_of_indices)(
            rows or range(0), node.window, node.lanes
        )

    def rows(self, iteration: Iteration, positions: range) -> Iterator[Chunk]:
        order, leaf = Order(self.lanes, self.pass_key(iteration)), self._leaf
        if self._blocks:
            with blamed(leaf.source):
                yield from leaf.timed(self._blocks.chunks(order, positions, leaf.parsed, self.context))
            return
        for start in range(0, len(positions), _INDICES_AT_ONCE):
            now = positions[start : start + _INDICES_AT_ONCE]
            indices = order.source_rows(order.picks(np.arange(now.start, now.stop, now.step)).places)
            yield Chunk.from_source({INDEX_COLUMN: indices}, indices, leaf.number)


def _is_by_position(node: Node) -> bool:
    while not isinstance(node, BlockShuffle):
        is_share = (isinstance(node, Shard) and not node.contiguous) or (
            isinstance(node, Window) and node.count == 1
        )
        if not (is_share or type(node) is Repeat or isinstance(node.row_map, Span)):
            return False
        node = node.input
    leaf = node.parts()[0]  # where no pass has moved the reading, it comes in between
    return not (isinstance(leaf, Source) and isinstance(leaf.reader, IndexedReader))


class ShardOfBlocksOperator(ByPosition[Shard], ShardOperator, runs=Shard):
    @classmethod
    def suits(cls, node: Node) -> bool:
        return _is_by_position(node)


class WindowOfBlocksOperator(ByPosition[Window], WindowOperator, runs=Window):
    @classmethod
    def suits(cls, node: Node) -> bool:
        return _is_by_position(node)


def _span(node: Node) -> Span | None:
    if isinstance(node, Window):
        return Span(node.start, None if node.stop is None else max(node.stop - node.start, 0))
    return node.row_map if isinstance(node.row_map, Span) else None


def _count(operator: Operator[Any]) -> int:
    if isinstance(operator, BlockShuffleOperator):
        return operator.lanes.rows
    node, rows = operator.node, _count(operator.input)
    if span := _span(node):
        return span.size(rows) or 0
    if isinstance(node, Shard):
        return node.share_of(rows)
    assert isinstance(node, Repeat)
    return min(rows * (_NO_END if node.count == ENDLESS else node.count), _NO_END)


def _rows(operator: Operator[Any], iteration: Iteration, positions: range) -> Iterator[Chunk]:
    """The rows at these positions, all of which it has."""
    if not positions:
        return
    if isinstance(operator, BlockShuffleOperator):
        yield from operator.rows(iteration, positions)
        return
    node, below = operator.node, operator.input
    (start, stop, step), total = (positions.start, positions.stop, positions.step), _count(below)
    if span := _span(node):
        yield from _rows(below, iteration, range(start + span.start, stop + span.start, step))
    elif isinstance(node, Shard):
        mine = range(node.index, total, node.count)[start:stop:step]
        wrapped = (positions[-1] * node.count + node.index) % total
        for rows, is_padding in (mine, False), (range(wrapped, wrapped + len(positions) - len(mine)), True):
            for chunk in _rows(below, iteration, rows):
                marks = {node.mark: np.full(len(chunk), is_padding)} if node.mark else {}
                yield chunk.with_columns({**chunk.columns, **marks})
    else:
        assert isinstance(node, Repeat)
        while start < stop:
            number, first = divmod(start, total)
            key, rows = node.repetition_key(number), range(first, min(stop - number * total, total), step)
            for chunk in _rows(below, iteration.within(key) if number else iteration, rows):
                yield chunk.with_tag(IDENTITY, renewed(chunk.identities, key)) if number else chunk
            start += len(rows) * step
