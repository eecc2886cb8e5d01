"""Leaves out rows by their source and number."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.data import Chunk
from feedline.data.chunk import SOURCE
from feedline.notices import Notice
from feedline.plan.excluding import Exclude
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Operator


class ExcludeOperator(Operator[Exclude], runs=Exclude):
    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        node = self.node
        if unmatched := node.unmatched():
            more = f" and {len(unmatched) - 1:,} more" * (len(unmatched) > 1)
            message = f"no row has the path {unmatched[0]!r}{more}. Correct the list, or shorten it."
            self.context.skip_log.notices.add("unmatched", Notice(message, node.kind, node.origin))
        for chunk in self.input.chunks(iteration, cursor):
            pairs = chunk.tags[:, SOURCE:].reshape(len(chunk), -1, 2)  # a zipped row has several
            listed = np.zeros(pairs.shape[:2], bool)
            for number in np.unique(pairs[..., 0]).tolist():
                if (source := self.context.source_of(number)) is not None:
                    listed |= (pairs[..., 0] == number) & np.isin(pairs[..., 1], node.left_out(source))
            yield chunk.where(np.asarray(~listed.any(axis=1)))
