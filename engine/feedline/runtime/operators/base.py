"""What all operators share. They run inline, as generators on the thread that drives the tree."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from feedline.data import Array, Chunk
from feedline.data import columns as col
from feedline.errors import FeedlineError
from feedline.plan import Node
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.skips import good_rows

N = TypeVar("N", bound=Node)
Cursor: TypeAlias = Sequence[int]
"""Where to go on within a pass: the inputs' cursors, then the operator's own. All zeros is the start."""

_LARGE_ROW_BYTES = 2**14


OPERATORS: dict[type[Node], list[type[Operator[Any]]]] = {}
"""Those declared so far for each class of node, the latest first."""


class Operator(ABC, Generic[N]):
    """`class X(Operator[Take], runs=Take)` in any module of this package makes X the operator of Take."""

    own_cursor = 0
    """How many numbers it adds to its inputs' cursors."""
    keeps_ownership = False
    """If nobody else holds its input's arrays, nobody holds its output's."""
    gives_fresh_arrays = False
    """Each column that is one array is a copy, which the consumer may keep."""
    self_timed = False
    drops_bad_rows = False

    def __init_subclass__(cls, runs: type[Node] | None = None) -> None:
        super().__init_subclass__()
        if runs is not None:
            OPERATORS.setdefault(runs, []).insert(0, cls)

    @classmethod
    def suits(cls, node: N) -> bool:
        """For an operator that runs only some of the nodes of its class."""
        return True

    def __init__(self, node: N, inputs: Sequence[Operator[Node]], context: Context) -> None:
        self.node = node
        self.inputs = inputs
        self.context = context
        self.tag_width: int = max((each.tag_width for each in inputs), default=4)
        self.width: int = sum(each.width for each in inputs) + self.own_cursor
        self.owns_arrays: bool = self.keeps_ownership and all(each.owns_arrays for each in inputs)
        layouts = ",".join(each.layout for each in inputs)
        self.layout: str = f"{node.kind}({layouts})" if self.own_cursor or len(inputs) > 1 else layouts
        """What its cursor means. A stored cursor fits only a tree with the same layout."""
        if self.drops_bad_rows and context.options.max_skipped is not None:
            self.width, self.layout = self.width + 1, f"skipped({self.layout})"

    @property
    def input(self) -> Operator[Node]:
        return self.inputs[0]

    @abstractmethod
    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        """The chunks of one pass, from `cursor` on."""

    def chunks(self, iteration: Iteration, cursor: Cursor | None = None) -> Iterator[Chunk]:
        """`produce`, without empty chunks, timed, and with errors blamed."""
        chunks = self.produce(iteration, [0] * self.width if cursor is None else cursor)
        if (monitor := self.context.monitor) is not None and not self.self_timed:
            chunks = monitor.timed(chunks, monitor.stats_for(self.node, self.node.kind, self.node.origin))
        try:
            for chunk in chunks:
                self.context.check_stop()
                if len(chunk):
                    yield chunk
        except FeedlineError as error:
            if not error.node:
                error.at(self.node.kind, self.node.origin)
            raise

    def good_input(self, iteration: Iteration, cursor: Cursor | None) -> Iterator[Chunk]:
        """The input's rows, with failed cells raised or dropped."""
        return self.good(self.input.chunks, iteration, cursor)

    def good(
        self,
        produce: Callable[[Iteration, Cursor], Iterator[Chunk]],
        iteration: Iteration,
        cursor: Cursor | None,
        columns: Sequence[str] | None = None,
    ) -> Iterator[Chunk]:
        """`produce` takes the input's cursor. A number after that counts the rows skipped."""
        width, context = self.input.width, self.context
        cursor = cursor or [0] * width
        return good_rows(
            produce(iteration, cursor[:width]),
            context.options,
            context.skip_log,
            skipped=sum(cursor[width:]),
            from_start=not any(cursor),
            columns=columns,
        )

    def pass_key(self, iteration: Iteration) -> int:
        return iteration.key(self.context.options.seed, getattr(self.node, "stream", None) or 0)


class Replaying(Operator[N]):
    """An operator whose state is rows, which a cursor cannot hold. It resumes by running its pass again.

    Passes put such operators on indices where they can, and then that costs no reading.
    """

    def __init__(self, node: N, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.width, self.layout = 1, node.kind

    @abstractmethod
    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]: ...

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        (position,) = cursor
        for chunk in after(self.whole_pass(iteration), position):
            yield chunk.with_cursors(counting(position, len(chunk))[:, None])
            position += len(chunk)


def counting(before: int, rows: int) -> Array:
    """For each of so many rows, how many there have been up to and with it."""
    return np.arange(before + 1, before + rows + 1, dtype=np.int64)


def extended(chunk: Chunk, numbers: Array | int) -> Chunk:
    """With one more number in each row's cursor."""
    cursors = np.empty((len(chunk), chunk.cursors.shape[1] + 1), np.int64)
    cursors[:, :-1], cursors[:, -1] = chunk.cursors, numbers
    return chunk.with_cursors(cursors)


def after(chunks: Iterable[Chunk], count: int) -> Iterator[Chunk]:
    """All but the first `count` rows."""
    for chunk in chunks:
        if count < len(chunk):
            yield chunk.slice(count) if count else chunk
        count = max(count - len(chunk), 0)


def first(chunks: Iterable[Chunk], count: int) -> Iterator[Chunk]:
    """The first `count` rows. Nothing past them is asked for, so an error there is never raised."""
    if count > 0:
        for chunk in chunks:
            yield chunk.slice(0, count)
            if (count := count - len(chunk)) <= 0:
                return


def whole_groups(chunks: Iterator[Chunk], size: int, drop_remainder: bool) -> Iterator[list[Chunk]]:
    """Lists of chunks that hold one group or, as a single chunk, several whole ones."""
    pending: list[Chunk] = []
    held = 0
    for chunk in chunks:
        start = min(size - held, len(chunk)) if held else 0
        if held:
            pending.append(chunk.slice(0, start))
            if (held := held + start) < size:
                continue
            yield pending
        stop = len(chunk) - (len(chunk) - start) % size
        if stop > start:
            yield [chunk.slice(start, stop)]
        held = len(chunk) - stop
        pending = [chunk.slice(stop)] if held else []
    if held and not drop_remainder:
        yield pending


def gathered(chunks: Iterable[Chunk]) -> Chunk | None:
    """A whole pass as one chunk. Large rows are listed rather than copied, and may stay on disk."""
    parts = list(chunks)
    if len(parts) > 1 and parts[0].nbytes > _LARGE_ROW_BYTES * len(parts[0]):
        parts = [part.with_columns({n: col.cells(c) for n, c in part.columns.items()}) for part in parts]
    return Chunk.concat(parts) if parts else None


def picked(chunk: Chunk, positions: Array) -> Iterator[Chunk]:
    """The rows at these positions, a few megabytes at a time."""
    step = rows_in_a_run(chunk)
    for start in range(0, len(positions), step):
        yield chunk.take(positions[start : start + step])


def rows_in_a_run(chunk: Chunk) -> int:
    """Runs of listed rows are longer: nothing is copied for them, and no job can be longer than its run."""
    sample = chunk.slice(0, 8)
    listed = sum(col.nbytes(column) for column in sample.columns.values() if isinstance(column, list))
    return max(1, 2**21 * len(sample) // max(sample.nbytes - listed * 7 // 8, 1))
