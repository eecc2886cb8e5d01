"""What `Dataset.epochs` returns: the consumer's side of an execution tree."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from feedline.data import Chunk
from feedline.errors import PlanError, StateError
from feedline.passes.pipeline import Pipeline
from feedline.runtime.monitor import Monitor
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree, Position

if TYPE_CHECKING:
    from feedline.runtime.resume.state import StateFormat

__all__ = ["Epoch", "Run", "SkippedRow"]


class Run:
    """Iterate it for its epochs, and each epoch for its rows.

    Leaving the loop ends the threads. Reading on afterwards starts new ones at the same place.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        count: int,
        start: int = 0,
        resume: Mapping[str, Any] | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        if not all(isinstance(number, Integral) for number in (count, start)) or count < -1 or start < 0:
            raise PlanError(
                "the count must be a whole number, or -1 for no end, and start 0 or more.", node="epochs"
            )
        self._skip_log = SkipLog()
        self._pipeline, self._monitor = pipeline, monitor
        self._first = self._epoch = int(start)
        self._position = Position()
        self._format: StateFormat | None = None
        if resume is not None:
            first, self._epoch, self._position = self._states().read(resume)
            if self._epoch < self._first:
                reason = f"the state is in epoch {self._epoch}, before start={start}. Leave start out."
                raise StateError(reason)
            self._first = self._first or first
        self._stop = None if count == -1 else self._first + int(count)
        self._handed_out = -1
        self._loops = 0
        self._tree: ExecutionTree | None = None
        self._chunk: Chunk | None = None
        self._row = self._rows = 0

    @property
    def skipped(self) -> list[SkippedRow]:
        """The bad rows skipped so far, each once, with its file and reason."""
        return self._skip_log.rows()

    def state_dict(self) -> dict[str, Any]:
        """A few numbers, fit for JSON, with which `epochs(resume=...)` goes on after the last row given."""
        return self._states().write(self._first, self._epoch, self._reached())

    def __iter__(self) -> Iterator[Epoch]:
        self._loops += 1
        try:
            yield from iter(self._next_epoch, None)
        finally:
            self._leave_loop()

    def __next__(self) -> Epoch:
        if (epoch := self._next_epoch()) is None:
            raise StopIteration
        return epoch

    def close(self) -> None:
        """End the threads now."""
        self._position, self._chunk, self._row, self._rows = self._reached(), None, 0, 0
        if self._tree is not None:
            self._tree = None
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _states(self) -> StateFormat:
        from feedline.runtime.resume.state import StateFormat

        self._format = self._format or StateFormat(self._pipeline)
        return self._format

    def _leave_loop(self) -> None:
        self._loops -= 1
        if not self._loops:
            self.close()

    def _reached(self) -> Position:
        if self._chunk is None or self._tree is None:
            return self._position
        cursor = tuple(self._chunk.cursors[self._row - 1].tolist())
        return Position(self._position.delivered + self._row, cursor, self._tree.layout)

    def _next_epoch(self) -> Epoch | None:
        if self._handed_out == self._epoch:  # drop the rest of it
            if self._tree is not None and self._tree.epoch_ends_next():
                self._tree.next_chunk()
            else:
                self.close()
            self._end_epoch()
        if self._stop is not None and self._epoch >= self._stop:
            return None
        self._handed_out = self._epoch
        return Epoch(self, self._epoch)

    def _end_epoch(self) -> None:
        self._epoch += 1
        self._position, self._chunk, self._row, self._rows = Position(), None, 0, 0
        if self._epoch == self._stop:
            self.close()

    def _next_row(self, epoch: int) -> dict[str, Any] | None:
        if epoch != self._epoch:
            return None
        tree = self._tree or self._start()
        if self._chunk is None or self._row == self._rows:
            if tree.is_inherited:
                self.close()
                tree = self._start()
            self._position, self._chunk = self._reached(), None
            try:
                self._chunk = tree.next_chunk()
            except BaseException:
                self.close()
                raise
            if self._chunk is None:
                self._end_epoch()
                return None
            self._row, self._rows = 0, len(self._chunk)
        self._row += 1
        return tree.row_of(self._chunk, self._row - 1)

    def _start(self) -> ExecutionTree:
        left = -1 if self._stop is None else self._stop - self._epoch
        self._tree = ExecutionTree(
            self._pipeline,
            left,
            self._epoch,
            position=self._position,
            monitor=self._monitor,
            skip_log=self._skip_log,
        )
        self._finalizer = weakref.finalize(self, self._tree.close)  # also runs at exit
        return self._tree


class Epoch:
    """The rows of one epoch. Once the run has moved on, it has none left."""

    def __init__(self, run: Run, number: int) -> None:
        self._run = run
        self.number = number

    def __iter__(self) -> Iterator[dict[str, Any]]:
        run = self._run
        run._loops += 1
        try:
            while (row := run._next_row(self.number)) is not None:
                yield row
                del row
        finally:
            if run._epoch == self.number:
                run._leave_loop()
            else:
                run._loops -= 1  # it was read to its end, and the tree is at work on the next

    def __next__(self) -> dict[str, Any]:
        if (row := self._run._next_row(self.number)) is None:
            raise StopIteration
        return row
