"""Where failed cells end: they are raised, or dropped and recorded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.data import Chunk, Failure
from feedline.errors import DataError
from feedline.limits import MAX_BAD_ROWS_IN_A_ROW
from feedline.notices import Notices
from feedline.plan.options import Options


@dataclass(frozen=True)
class SkippedRow:
    node: str
    place: str
    """The file, and the row or offset in it."""
    reason: str
    origin: str = ""

    def __str__(self) -> str:
        return f"{self.node}: {self.place}: {self.reason}"


class SkipLog:
    """Each bad row once, however many epochs meet it, and what else the run has to say."""

    def __init__(self) -> None:
        self._rows: dict[SkippedRow, None] = {}
        self.notices = Notices()

    def add(self, failure: Failure) -> None:
        self._rows[SkippedRow(failure.node, failure.place, failure.reason, failure.origin)] = None

    def rows(self) -> list[SkippedRow]:
        return list(self._rows.copy())


def good_rows(
    chunks: Iterable[Chunk],
    options: Options,
    log: SkipLog,
    *,
    skipped: int,
    from_start: bool,
    columns: Sequence[str] | None = None,
) -> Iterator[Chunk]:
    """One pass without the rows that failed in these columns. All rows before a fatal one are given first.

    `skipped` is how many this pass has lost already. With a budget, that count ends each row's cursor, so a
    resume goes on with it. Operators share no count, since how far one reads ahead of the next varies.
    """
    good = in_a_row = 0
    last: Failure | None = None
    for chunk in chunks:
        failures = chunk.failures(columns)
        good += len(chunk) - len(failures)
        if options.max_skipped is not None:
            so_far = skipped + np.searchsorted(list(failures), np.arange(len(chunk)))
            chunk = chunk.with_cursors(np.column_stack([chunk.cursors, so_far]))
        if not failures:
            in_a_row = 0
            yield chunk
            continue
        keep, fatal = np.ones(len(chunk), bool), None
        for row, last in failures.items():
            in_a_row = in_a_row + 1 if row == 0 or not keep[row - 1] else 1
            keep[row], skipped = False, skipped + 1
            if fatal := _fatal(last, options, log, skipped, in_a_row):
                keep[row:] = False
                break
        in_a_row *= not keep[-1]
        if keep.any():
            yield chunk.where(keep)
        if fatal:
            raise fatal
    if last is not None and from_start and not good:
        raise _with_remark(last, "Every row is bad, so there is nothing left after skipping.")


def _fatal(failure: Failure, options: Options, log: SkipLog, skipped: int, in_a_row: int) -> DataError | None:
    if options.on_error == "raise":
        return failure.error()
    log.add(failure)
    if options.max_skipped is not None:
        over = skipped > options.max_skipped
        return (
            _with_remark(failure, f"That is more bad rows than max_skipped, {options.max_skipped}.")
            if over
            else None
        )
    if in_a_row > MAX_BAD_ROWS_IN_A_ROW:
        return _with_remark(failure, f"That is {in_a_row} bad rows in a row; set max_skipped to allow more.")
    return None


def _with_remark(failure: Failure, remark: str) -> DataError:
    return replace(failure, reason=f"{failure.reason} ({remark})").error()
