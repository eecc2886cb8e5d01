"""What a pass gains on the user's own data, and whether the rows stay the same."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.data import Chunk, Row, TensorList
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel
from feedline.inspection.profiling.profile import rows_in
from feedline.passes.pipeline import Pipeline
from feedline.plan.control import without_caches
from feedline.runtime.context import Stopped
from feedline.runtime.tree import ExecutionTree

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

_ROUNDS = 5
_COMPARING_SHARE = 0.2
_PATIENCE = 5
"""How many times its budget a measurement may take, where single rows are slow."""


@dataclass
class Comparison:
    rows: int = 0
    identical: bool = True
    mismatch: str = ""
    """How the rows differ, where that is more than their numbers."""
    largest_error: float = 0.0
    total_error: float = 0.0
    values: int = 0
    """Those in the columns that differ."""

    def add(self, a: Row, b: Row) -> None:
        if list(a) != list(b):
            self.differ("the columns differ")
            return
        for name in a:
            left, right = (list(v) if isinstance(v, TensorList) else [v] for v in (a[name], b[name]))
            if [(x.dtype, x.shape) for x in left] != [(y.dtype, y.shape) for y in right]:
                self.differ(f"the dtype or shape of {name!r} differs")
                continue
            for x, y in zip(left, right, strict=True):
                if x.tobytes() != y.tobytes():
                    self._add_error(name, x, y)

    def differ(self, how: str) -> None:
        self.identical, self.mismatch = False, self.mismatch or how

    def _add_error(self, name: str, x: Any, y: Any) -> None:
        self.identical = False
        if x.dtype.kind not in "buif":
            self.differ(f"the values of {name!r} differ")
            return
        with np.errstate(invalid="ignore"):
            error = np.nan_to_num(np.abs(x.astype(np.float64) - y.astype(np.float64)))
        self.largest_error = max(self.largest_error, float(error.max()))
        self.total_error += float(error.sum())
        self.values += error.size

    def text(self) -> str:
        if self.identical:
            return f"The outputs match bit for bit over {self.rows:,} rows."
        mean = self.total_error / max(self.values, 1)
        how = self.mismatch or f"mean error {mean:.3g}, largest {self.largest_error:.3g}"
        return f"The outputs differ over {self.rows:,} rows: {how}."


@dataclass(frozen=True)
class Measurement:
    rates: tuple[tuple[float, float], ...]
    """For each round, the rows per second with the pass and without it."""
    comparison: Comparison

    @property
    def ratios(self) -> list[float]:
        return [on / off for on, off in self.rates]

    @property
    def medians(self) -> tuple[float, float]:
        return median(on for on, _ in self.rates), median(off for _, off in self.rates)

    @property
    def speed_up(self) -> float:
        on, off = self.medians
        return on / off

    def text(self) -> str:
        low, high, gain = min(self.ratios), max(self.ratios), self.speed_up
        on, off = self.medians
        if low <= 1 <= high:
            verdict = f"No clear difference in speed: {gain:.2f}×"
        else:
            verdict = f"{gain:.2f}× as fast" if gain > 1 else f"Slower: {gain:.2f}× the speed"
        rounds = f"{low:.2f} to {high:.2f} in {len(self.rates)} rounds" if low < high else "one round"
        return f"{verdict} ({rounds}; {on:,.0f} against {off:,.0f} rows/s). {self.comparison.text()}"


def measure(
    with_pass: Pipeline,
    without: Pipeline,
    cancel: Cancel,
    seconds: float,
    processes: ProcessPool | None = None,
    report: Callable[[float], object] = lambda share: None,
) -> Measurement:
    """Compare the first rows, which also warms both, then time them in turns. `report` gets the progress."""
    bench = _Bench(cancel, processes, time.monotonic() + max(_PATIENCE * seconds, 20))
    pair = _bare(with_pass), _bare(without)
    rates: list[tuple[float, float]] = []
    turn = seconds * (1 - _COMPARING_SHARE) / (2 * _ROUNDS)
    with suppress(Stopped):
        comparison = bench.compare(*pair, seconds * _COMPARING_SHARE)
        enough = time.monotonic() + 2 * seconds
        while len(rates) < _ROUNDS and not (rates and time.monotonic() > enough):
            report(_COMPARING_SHARE + (1 - _COMPARING_SHARE) * len(rates) / _ROUNDS)
            # Who goes first alternates, so that a drift in the machine's speed favours neither.
            timed = {side: bench.rate(pair[side], turn) for side in ((0, 1), (1, 0))[len(rates) % 2]}
            rates.append((timed[0], timed[1]))
    if not rates:
        raise FeedlineError("the first rows take too long to measure. Try a smaller batch or shuffle buffer.")
    return Measurement(tuple(rates), comparison)


def _bare(pipeline: Pipeline) -> Pipeline:
    """A cache would serve one side the rows that the other made."""
    return pipeline.over(without_caches(pipeline.without_device().plan))


@dataclass(frozen=True)
class _Bench:
    cancel: Cancel
    processes: ProcessPool | None
    deadline: float

    @contextmanager
    def _tree(self, pipeline: Pipeline, epochs: int) -> Iterator[ExecutionTree]:
        with (
            ExecutionTree(pipeline, epochs, processes=self.processes) as tree,
            self.cancel.calling(tree.close),
        ):
            alarm = threading.Timer(self.deadline - time.monotonic(), tree.close)
            alarm.name, alarm.daemon = "feedline-measure", True
            alarm.start()
            try:
                yield tree
            finally:
                alarm.cancel()
                alarm.join()

    def compare(self, a: Pipeline, b: Pipeline, seconds: float) -> Comparison:
        result, end, schema = Comparison(), time.monotonic() + seconds, a.plan.schema
        with self._tree(a, 1) as first, self._tree(b, 1) as second:
            others = _rows(second)
            for row in _rows(first):
                if (other := next(others, None)) is None:
                    break
                result.add(row.row(0), other.row(0))
                result.rows += rows_in(row, schema)
                if time.monotonic() > end:
                    return result
            else:
                if next(others, None) is None:
                    return result
        result.differ("one has more rows")
        return result

    def rate(self, pipeline: Pipeline, seconds: float) -> float:
        rows, schema = 0, pipeline.plan.schema
        with self._tree(pipeline, -1) as tree:
            start = now = time.perf_counter()
            while now - start < seconds or not rows:
                if (chunk := tree.next_chunk()) is not None:
                    rows += rows_in(chunk, schema)
                elif not rows:
                    raise FeedlineError("there are no rows to measure with.")
                now = time.perf_counter()
        return rows / (now - start)


def _rows(tree: ExecutionTree) -> Iterator[Chunk]:
    return (chunk.slice(row, row + 1) for chunk in tree.chunks() for row in range(len(chunk)))
