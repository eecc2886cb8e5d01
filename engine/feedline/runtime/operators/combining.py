"""Operators with several inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from feedline.data import Chunk
from feedline.data.chunk import HOME, IDENTITY, SOURCE
from feedline.ops import Dice
from feedline.ops.dice import key_of
from feedline.plan import Concat, Mix, Node, Zip
from feedline.runtime.context import Context
from feedline.runtime.lap import Lap, renewed
from feedline.runtime.operators.base import Cursor, N, Operator, counting

_CHOICES_AT_ONCE = 1024


class _Feed:
    """One input, read only when its rows at hand have run out, so that errors come at a fixed row."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks = chunks
        self._chunk: Chunk | None = None

    def __len__(self) -> int:
        return 0 if self._chunk is None else len(self._chunk)

    def fill(self) -> bool:
        """Whether there are rows left."""
        if not len(self):
            self._chunk = next(self._chunks, None)
        return self._chunk is not None

    def pop(self, rows: int) -> Chunk:
        assert self._chunk is not None
        popped, self._chunk = self._chunk.slice(0, rows), self._chunk.slice(rows)
        return popped


class _Combining(Operator[N]):
    def spans(self) -> list[slice]:
        """Where each input's numbers are in the cursor."""
        return [slice(a, b) for a, b in pairwise(accumulate((each.width for each in self.inputs), initial=0))]

    def feeds(self, lap: Lap, cursor: Cursor) -> list[_Feed]:
        return [
            _Feed(each.chunks(lap, cursor[span]))
            for each, span in zip(self.inputs, self.spans(), strict=True)
        ]

    def adopted(self, chunk: Chunk, number: int) -> Chunk:
        """An input's rows, made distinct from the rows with the same index in the other inputs."""
        tags = np.full((len(chunk), self.tag_width), -1, np.int64)
        tags[:, : chunk.tags.shape[1]] = chunk.tags
        for tag in (IDENTITY, HOME):
            tags[:, tag] = renewed(chunk.tags[:, tag], key_of(-7, number))
        return Chunk(chunk.columns, tags, chunk.cursors)


class ZipOperator(_Combining[Zip]):
    def __init__(self, node: Zip, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.tag_width = SOURCE + sum(each.tag_width - SOURCE for each in inputs)

    def produce(self, lap: Lap, cursor: Cursor) -> Iterator[Chunk]:
        feeds = self.feeds(lap, cursor)
        while all(feed.fill() for feed in feeds):
            rows = min(map(len, feeds))
            parts = [feed.pop(rows) for feed in feeds]
            tags = np.hstack([parts[0].tags, *(part.tags[:, SOURCE:] for part in parts[1:])])
            tags[:, IDENTITY] = reduce(lambda a, b: renewed(a, key_of(-8)) + b, (p.identities for p in parts))
            columns = {name: column for part in parts for name, column in part.columns.items()}
            yield Chunk(columns, tags, np.hstack([part.cursors for part in parts]))


class ConcatOperator(_Combining[Concat]):
    own_cursor = 1

    def produce(self, lap: Lap, cursor: Cursor) -> Iterator[Chunk]:
        for number, span in list(enumerate(self.spans()))[cursor[-1] :]:
            for chunk in self.inputs[number].chunks(lap, cursor[span]):
                cursors = np.zeros((len(chunk), self.width), np.int64)
                cursors[:, span], cursors[:, -1] = chunk.cursors, number
                yield self.adopted(chunk, number).with_cursors(cursors)


class MixOperator(_Combining[Mix]):
    """Its own numbers are, for each input, whether it has ended, and last the count of rows given."""

    def __init__(self, node: Mix, inputs: Sequence[Operator[Node]], context: Context) -> None:
        self.own_cursor = len(inputs) + 1
        super().__init__(node, inputs, context)

    def produce(self, lap: Lap, cursor: Cursor) -> Iterator[Chunk]:
        feeds, state, key = self.feeds(lap, cursor), np.array(cursor, np.int64), self.pass_key(lap)
        ended = state[-self.own_cursor : -1]
        while (weights := np.array(self.node.shares) * (ended == 0)).any():
            given = counting(int(state[-1]), _CHOICES_AT_ONCE)
            live, edges = np.flatnonzero(weights), np.cumsum(weights[weights > 0])
            choices = live[
                np.searchsorted(edges[:-1], Dice.for_rows(key, given).uniform(0, edges[-1]), "right")
            ]
            if not feeds[choices[0]].fill():
                if self.node.until == "first":
                    return
                ended[choices[0]] = 1
                continue
            for number, feed in enumerate(feeds):  # stop at the first choice that is not at hand
                if len(wanted := np.flatnonzero(choices == number)) > len(feed):
                    choices = choices[: wanted[len(feed)]]
            cursors, parts = np.tile(state, (len(choices), 1)), []
            cursors[:, -1] = given[: len(choices)]
            for number, span in enumerate(self.spans()):
                if (so_far := np.cumsum(choices == number))[-1]:
                    part = self.adopted(feeds[number].pop(int(so_far[-1])), number)
                    cursors[:, span] = np.vstack([state[span], part.cursors])[so_far]
                    parts.append(part.with_cursors(part.cursors[:, :0]))
            state[:] = cursors[-1]
            yield (
                Chunk.concat(parts).take(np.argsort(np.argsort(choices, kind="stable"))).with_cursors(cursors)
            )
