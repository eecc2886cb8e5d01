"""Operators that keep one process's part of the rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Chunk
from feedline.plan.windows import FixedWindow, LastRepetition, Window
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Replaying, after, first
from feedline.runtime.operators.control import RepeatOperator
from feedline.runtime.operators.sources import LeafOperator
from feedline.runtime.resume.seeking import chunks_from


class WindowOperator(Replaying[Window], runs=Window):
    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        node, seen = self.node, 0
        if isinstance(self.input, LeafOperator) and node.stop:
            self.input.stop = node.stop
        chunks = chunks_from(self.input, iteration, node.start)
        for chunk in chunks if node.stop is None else first(chunks, node.stop - node.start):
            yield chunk.where(np.arange(seen, seen + len(chunk)) // node.run % node.count == node.index)
            seen += len(chunk)


class FixedWindowOperator(Replaying[FixedWindow], runs=FixedWindow):
    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        chunks = self.good_input(iteration, None) if self.node.only_good else self.input.chunks(iteration)
        return after(first(chunks, self.node.stop), self.node.start)


class LastRepetitionOperator(RepeatOperator, runs=LastRepetition):
    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return super().produce(iteration, [*cursor[:-1], self.node.count - 1])
