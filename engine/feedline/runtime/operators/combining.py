"""Operators with several inputs."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np

from feedline.data import Array, Chunk
from feedline.data.chunk import IDENTITY, SOURCE, SOURCE_ROW_ID
from feedline.ops import Dice
from feedline.ops.dice import key_of
from feedline.plan import Concat, Mix, Node, Zip
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.operators.base import Cursor, N, Operator, counting
from feedline.runtime.operators.pairing import Pairing

_CHOICES_AT_ONCE = 1024
_JOIN_SECONDS, _JOIN_BYTES = 0.02, 2**16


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


def _adopted(chunk: Chunk, number: int, tag_width: int) -> Array:
    """The tags of an input's rows, made distinct from those with the same index in the other inputs."""
    tags = np.full((len(chunk), tag_width), -1, np.int64)
    tags[:, : chunk.tags.shape[1]] = chunk.tags
    tags[:, IDENTITY : SOURCE_ROW_ID + 1] = renewed(tags[:, IDENTITY : SOURCE_ROW_ID + 1], key_of(-7, number))
    return tags


class _SideBySide(Operator[N]):
    """Reads all of its inputs at once, so its cursor has the numbers of each."""

    @cached_property
    def spans(self) -> list[slice]:
        """Where each input's numbers are in the cursor."""
        return [slice(a, b) for a, b in pairwise(accumulate((each.width for each in self.inputs), initial=0))]

    def feeds(self, iteration: Iteration, cursor: Cursor) -> list[_Feed]:
        return [
            _Feed(each.chunks(iteration, cursor[span]))
            for each, span in zip(self.inputs, self.spans, strict=True)
        ]


class ZipOperator(_SideBySide[Zip], runs=Zip):
    def __init__(self, node: Zip, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.tag_width = SOURCE + sum(each.tag_width - SOURCE for each in inputs)
        self._pairing = Pairing(node, context)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        feeds = self.feeds(iteration, cursor)
        while all(feed.fill() for feed in feeds):
            rows = min(map(len, feeds))
            parts = [feed.pop(rows) for feed in feeds]
            self._pairing.check(parts)
            tags = np.hstack([parts[0].tags, *(part.tags[:, SOURCE:] for part in parts[1:])])
            tags[:, IDENTITY] = reduce(lambda a, b: renewed(a, key_of(-8)) + b, (p.identities for p in parts))
            columns = {name: column for part in parts for name, column in part.columns.items()}
            yield Chunk(columns, tags, np.hstack([part.cursors for part in parts]))


def _joined(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Small chunks that come quickly as one, or each would take its own way up through nested concats."""
    held: list[Chunk] = []
    due = time.monotonic() + _JOIN_SECONDS
    try:
        for chunk in chunks:
            held.append(chunk)
            if time.monotonic() > due or chunk.nbytes > _JOIN_BYTES:
                whole, held = Chunk.concat(held), []
                yield whole
                due = time.monotonic() + _JOIN_SECONDS
    except Exception:
        yield from [Chunk.concat(held)] if held else ()
        raise
    yield from [Chunk.concat(held)] if held else ()


class ConcatOperator(Operator[Concat], runs=Concat):
    """Its cursor is that of the input being read and then its number, so more inputs do not widen it."""

    own_cursor = 1

    def __init__(self, node: Concat, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.width = max(each.width for each in inputs) + self.own_cursor

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for number, each in list(enumerate(self.inputs))[cursor[-1] :]:
            chunks = each.chunks(iteration, cursor[: each.width] if number == cursor[-1] else None)
            for chunk in _joined(chunks) if isinstance(each, ConcatOperator) else chunks:
                cursors = np.zeros((len(chunk), self.width), np.int64)
                cursors[:, : each.width], cursors[:, -1] = chunk.cursors, number
                yield Chunk(chunk.columns, _adopted(chunk, number, self.tag_width), cursors)


class MixOperator(_SideBySide[Mix], runs=Mix):
    """Its own numbers are, for each input, whether it has ended, and last the count of rows given."""

    def __init__(self, node: Mix, inputs: Sequence[Operator[Node]], context: Context) -> None:
        self.own_cursor = len(inputs) + 1
        super().__init__(node, inputs, context)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        feeds, state, key = (
            self.feeds(iteration, cursor),
            np.array(cursor, np.int64),
            self.pass_key(iteration),
        )
        ended, shares = state[-self.own_cursor : -1], np.array(self.node.shares)
        while (weights := shares * (ended == 0)).any():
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
            choices = _at_hand(choices, feeds)
            cursors, parts = np.tile(state, (len(choices), 1)), []
            cursors[:, -1] = given[: len(choices)]
            for number in np.unique(choices).tolist():
                span, so_far = self.spans[number], np.cumsum(choices == number)
                part = feeds[number].pop(int(so_far[-1]))
                cursors[:, span] = np.vstack([state[span], part.cursors])[so_far]
                parts.append(Chunk(part.columns, _adopted(part, number, self.tag_width), part.cursors[:, :0]))
            state[:] = cursors[-1]
            yield (
                Chunk.concat(parts).take(np.argsort(np.argsort(choices, kind="stable"))).with_cursors(cursors)
            )


def _at_hand(choices: Array, feeds: Sequence[_Feed]) -> Array:
    """The choices up to the first whose row has yet to be read. The work does not grow with the inputs."""
    for number in dict.fromkeys(choices.tolist()):  # in the order of their first turns
        if not len(turns := np.flatnonzero(choices == number)):
            break
        if len(turns) > len(feeds[number]):
            choices = choices[: turns[len(feeds[number])]]
    return choices
