"""Repeat and epoch control. Neither has a thread or a queue: each restarts its input in its consumer's."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from itertools import count

from feedline.data import Chunk
from feedline.data import columns as col
from feedline.data.chunk import IDENTITY
from feedline.plan import Node, Repeat
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.operators.base import Cursor, Operator, extended
from feedline.runtime.scheduling.channel import Marker


def marked(chunks: Iterator[Chunk]) -> Iterator[Chunk | Marker]:
    yield from chunks
    yield Marker.END_OF_PASS


def _numbers(start: int, stop: int | None) -> Iterator[int]:
    return count(start) if stop is None else iter(range(start, stop))


class RepeatOperator(Operator[Repeat], runs=Repeat):
    """Swallows each end of pass below its count."""

    own_cursor = 1
    keeps_ownership = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        inner: Cursor | None = cursor[:-1]
        for number in _numbers(cursor[-1], None if self.node.count == -1 else self.node.count):
            key, is_empty = self.node.repetition_key(number), not any(inner or ())
            for item in marked(self.input.chunks(iteration.within(key) if number else iteration, inner)):
                if isinstance(item, Chunk):
                    is_empty = False
                    yield extended(
                        item.with_tag(IDENTITY, renewed(item.identities, key)) if number else item, number
                    )
                elif is_empty and (self.node.count == -1 or self.node.input.size == 0):
                    return  # repeating nothing must not spin
            self.context.check_stop()
            inner = None


class OutputOperator(Operator[Node]):
    """Ends failed cells, and makes sure that what the user gets is theirs alone."""

    self_timed = True
    drops_bad_rows = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for chunk in self.good_input(iteration, cursor):
            if not self.input.owns_arrays:
                chunk = chunk.with_columns(
                    {name: col.copied(column) for name, column in chunk.columns.items()}
                )
            yield chunk


def epochs(
    root: Operator[Node], start: int, total: int, first_pass: Iterator[Chunk]
) -> Generator[Chunk | Marker, None, None]:
    """Epoch control: a repeat that forwards every end of pass, and ends with the end of data."""
    for number in _numbers(start, None if total == -1 else start + total):
        yield from marked(first_pass if number == start else root.chunks(Iteration(number)))
    yield Marker.END_OF_DATA
