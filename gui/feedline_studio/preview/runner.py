"""Run, Pause and Stop: one epoch of the selected Output, streamed in the background."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeAlias

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.data import Chunk, Schema
from feedline.data.spec import is_batched
from feedline.errors import FeedlineError
from feedline.inspection.preview.sampling import pad_values, values_of
from feedline.inspection.views.rendering import members, render
from feedline.plan import ENDLESS, Node
from feedline.runtime import probing
from feedline.runtime.monitor import Monitor
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree
from feedline_studio.preview.bridge import RUN_CHANNEL, Bridge
from feedline_studio.preview.cells import Cell
from feedline_studio.preview.pages import PAGE
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot, Target

State: TypeAlias = Literal["idle", "running", "paused"]
ChunkHook: TypeAlias = Callable[[Chunk, Schema], object]

_TICK_MS = 100
_SAMPLE_SECONDS = 0.4
_RATE_SECONDS = 2.0


@dataclass
class _Shared:
    """What the run's thread writes and the GUI thread reads at each tick."""

    target: Target
    monitor: Monitor
    hooks: list[ChunkHook]
    skip_log: SkipLog
    unpaused: threading.Event
    sample_side: int
    rows: int = 0
    samples: int = 0
    total: int | None = None


class Runner(QObject):
    """A run goes on with the document as it was at the start, whatever is edited meanwhile."""

    state_changed = Signal(str)
    progress = Signal(object, object, float, int)
    """Rows or batches so far, their total or None, single rows per second, and the epoch."""
    sampled = Signal(object, str)
    """Cells of the latest rows, and their title."""
    failed = Signal(object)
    """The FeedlineError that ended the run."""
    finished = Signal()
    """The epoch came to its end."""
    skipped_changed = Signal()

    def __init__(self, bridge: Bridge, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self.state: State = "idle"
        self.monitor: Monitor | None = None
        """Of the latest run."""
        self.skipped: list[SkippedRow] = []
        self.chunk_hooks: list[ChunkHook] = []
        """Each is called on the run's thread with every chunk and its schema."""
        self._sample_side = 0
        self._run: _Shared | None = None
        self._readings: deque[tuple[float, int]] = deque()
        self._seconds = 0.0
        """How long the run has gone on, without its pauses."""
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)
        bridge.session.was_reset.connect(self._forget)

    @property
    def active(self) -> bool:
        return self.state != "idle"

    @property
    def sample_side(self) -> int:
        """The size of the thumbnails that `sampled` carries, or 0 while nobody looks."""
        return self._sample_side

    @sample_side.setter
    def sample_side(self, side: int) -> None:
        self._sample_side = side
        if self._run is not None:
            self._run.sample_side = side

    def start(self) -> None:
        """Run the selected Output, or without one the current node. It resumes a paused run."""
        session = self._bridge.session
        if self.active:
            self.resume()
            return
        if (node := session.output or session.current) is None:
            self.failed.emit(FeedlineError("There is nothing to run. Add a source and wire it to an Output."))
            return
        self.monitor, snapshot = Monitor(), self._bridge.snapshot
        target = self._bridge.target(node, None if session.output else session.current_port)
        run = _Shared(target, self.monitor, self.chunk_hooks, SkipLog(), threading.Event(), self._sample_side)
        self._run, self._seconds = run, 0.0
        self._set_skipped([])
        self._go()
        self._bridge.submit(
            RUN_CHANNEL,
            lambda _, token: _stream(snapshot, run, token),
            self._finish,
            lambda news: self.sampled.emit(*news),
            lambda error: self._fail(snapshot, target, error),
        )

    def pause(self) -> None:
        """The engine rests once its queues are full."""
        if self._run is not None and self.state == "running":
            self._run.unpaused.clear()
            self._tick()
            self._timer.stop()
            self._set_state("paused")

    def resume(self) -> None:
        if self.state == "paused":
            self._go()

    def stop(self) -> None:
        """End the run, and any preview that is under way."""
        self._bridge.stop()
        self._end()

    def _go(self) -> None:
        assert self._run is not None
        self._readings = deque([(time.monotonic(), self._run.samples)])
        self._run.unpaused.set()
        self._timer.start()
        self._set_state("running")

    def _end(self) -> None:
        self._bridge.cancel(RUN_CHANNEL)
        self._tick(is_last=True)
        self._timer.stop()
        self._run = None
        self._set_state("idle")

    def _forget(self) -> None:
        self._end()
        self._set_skipped([])

    def _finish(self, _: None) -> None:
        if self._run is not None:
            self._run.total = self._run.rows
        self._end()
        self.finished.emit()

    def _fail(self, snapshot: Snapshot, target: Target, error: FeedlineError) -> None:
        self._end()
        self._bridge.report_error(snapshot, target, error)
        self.failed.emit(error)

    def _tick(self, is_last: bool = False) -> None:
        """The rate is that of the last moments, and in the end that of the whole run."""
        if (run := self._run) is None:
            return
        now, samples = time.monotonic(), run.samples
        if self.state == "running":
            self._seconds += now - self._readings[-1][0]
        while len(self._readings) > 1 and now - self._readings[1][0] > _RATE_SECONDS:
            self._readings.popleft()
        then, before = self._readings[0]
        self._readings.append((now, samples))
        count, seconds = (samples, self._seconds) if is_last else (samples - before, now - then)
        self.progress.emit(run.rows, run.total, count / max(seconds, 1e-3), run.target.epoch)
        self._set_skipped(run.skip_log.rows())

    def _set_skipped(self, rows: list[SkippedRow]) -> None:
        if len(rows) != len(self.skipped):
            self.skipped = rows
            self.skipped_changed.emit()

    def _set_state(self, state: State) -> None:
        if state != self.state:
            self.state = state
            self.state_changed.emit(state)


def _stream(snapshot: Snapshot, run: _Shared, token: Token) -> None:
    pipeline = snapshot.pipeline(run.target, token)
    plan = pipeline.without_device().plan
    pipeline, schema, due = pipeline.over(plan), plan.schema, 0.0
    size = probing.size(pipeline)
    run.total = None if size == ENDLESS else size
    tree = ExecutionTree(
        pipeline,
        start=run.target.epoch,
        monitor=run.monitor,
        processes=snapshot.processes,
        skip_log=run.skip_log,
    )
    with tree, token.calling(tree.close):
        for chunk in tree.chunks():
            while not run.unpaused.wait(0.02):
                token.check()
            for hook in list(run.hooks):
                hook(chunk, schema)
            if run.sample_side and time.monotonic() >= due:
                token.report(_latest(chunk, plan, run))
                due = time.monotonic() + _SAMPLE_SECONDS
            run.rows += len(chunk)
            run.samples += _sample_count(chunk, schema)


def _sample_count(chunk: Chunk, schema: Schema) -> int:
    name = next((name for name, spec in schema.items() if spec.batch_dims), None)
    if name is None:
        return len(chunk)
    column: Any = chunk.columns[name]
    if isinstance(column, list):
        return sum(len(value) if getattr(value, "ndim", 1) else 1 for value in column)
    return len(column) * (int(column.shape[1]) if column.ndim > 1 else 1)


def _latest(chunk: Chunk, plan: Node, run: _Shared) -> tuple[list[Cell], str]:
    schema, pads, batched = plan.schema, pad_values(plan), is_batched(plan.schema)
    rows = (values_of(chunk.slice(row, row + 1)) for row in range(1 if batched else len(chunk)))
    shown = islice((member for row in rows for member in members(row, schema)), PAGE)
    first = 0 if batched else run.rows
    cells = [
        Cell.of(render(each, schema, pads), run.sample_side or 1, str(k))
        for k, each in enumerate(shown, first)
    ]
    return cells, f"Epoch {run.target.epoch}, {'batch' if batched else 'from row'} {run.rows:,}"
