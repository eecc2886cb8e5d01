"""The execution tree: one thread drives its operators, and a pool does their heavy work."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from feedline.data import Chunk
from feedline.notices import COLLECTING
from feedline.ops.stopping import ONLY_LOOKING, STOP_WANTED
from feedline.passes.pipeline import Pipeline
from feedline.plan import DeviceQueue, EpochControl, Source, walk
from feedline.runtime.building import build_operator
from feedline.runtime.context import Context, Stopped
from feedline.runtime.iteration import Iteration
from feedline.runtime.monitor import Monitor
from feedline.runtime.operators import control
from feedline.runtime.resume.seeking import chunks_from
from feedline.runtime.scheduling.channel import Channel, Marker
from feedline.runtime.skips import SkipLog
from feedline.storage.waiting import LOCAL_COPY, PROGRESS, WAITED

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

_JOIN_SECONDS = 0.7
"""How long closing waits for a user's function that is running in a thread."""


@dataclass(frozen=True)
class Position:
    """How far an epoch has come. If the cursor does not fit the tree, the rows delivered are passed over."""

    delivered: int = 0
    cursor: tuple[int, ...] = ()
    layout: str = ""


class ExecutionTree:
    """Serves `epochs` epochs from number `start`. Its threads start at the first read and end at `close`.

    With `keep_failures` it serves a preview: failed cells reach the reader, nothing is moved to a device, and
    the arrays may be shared with sources and caches.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        epochs: int = 1,
        start: int = 0,
        *,
        position: Position | None = None,
        keep_failures: bool = False,
        monitor: Monitor | None = None,
        processes: ProcessPool | None = None,
        skip_log: SkipLog | None = None,
    ) -> None:
        if not keep_failures and not (position and position.delivered):
            for source in (node for node in walk(pipeline.plan) if isinstance(node, Source)):
                source.reopen_if_changed()
        plan = pipeline.optimized(epochs)
        tuned = any(node.tuned for node in walk(plan))
        self.context = Context(
            pipeline.options, tuned=tuned, monitor=monitor, processes=processes, skip_log=skip_log
        )
        if monitor is not None:
            monitor.workers = self.context.pool.size
        device = plan if isinstance(plan, DeviceQueue) else None
        plan = plan if device is None else plan.input
        plan, epochs = (plan.input, plan.count) if isinstance(plan, EpochControl) else (plan, 1)
        root = build_operator(plan, self.context)
        if not keep_failures:
            root = control.OutputOperator(plan, [root], self.context)
        self.layout = root.layout
        if position is not None and position.layout == root.layout and len(position.cursor) == root.width:
            first_pass = root.chunks(Iteration(start), position.cursor)
        else:
            first_pass = chunks_from(root, Iteration(start), position.delivered if position else 0)
        items = control.epochs(root, start, epochs, first_pass)
        compact = pipeline.options.text == "object"
        self.row_of: Callable[[Chunk, int], dict[str, Any]] = Chunk.compact_row if compact else Chunk.row
        """How to get a row, as users have it, from one of this tree's chunks."""
        if device is None or keep_failures:
            self._channel = Channel(self.context)
        else:
            from feedline.runtime.operators.device import DeviceTransfer

            transfer = DeviceTransfer(device)
            items, self.row_of = transfer.moved(items), transfer.row
            self._channel = Channel(self.context, device.prefetch)
        self._driver = threading.Thread(
            target=_drive,
            args=(items, self._channel, self.context, keep_failures),
            name="feedline-tree",
            daemon=True,
        )
        self._ended, self._warns = False, not keep_failures
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether it came with a fork, which copies its locks but none of its threads."""
        return self._process != os.getpid()

    def next_chunk(self) -> Chunk | None:
        """None at the end of each epoch. An error closes the tree."""
        if self._ended:
            return None
        self.context.check_stop()
        if self._driver.ident is None:
            self._driver.start()
        item = self._channel.get()
        if self._warns:
            self.context.skip_log.notices.warn()
        if isinstance(item, BaseException):
            self.close()
            try:
                raise item
            finally:
                del item  # or the traceback and this frame would keep each other alive
        self._ended = item is Marker.END_OF_DATA
        return item if isinstance(item, Chunk) else None

    def chunks(self) -> Iterator[Chunk]:
        """The rest of the current epoch."""
        return iter(self.next_chunk, None)

    def epoch_ends_next(self) -> bool:
        return not self.is_inherited and self._channel.ends_next()

    def close(self) -> None:
        """Safe from any thread, and more than once."""
        if self.is_inherited:
            return
        self.context.stop()
        self._channel.close()
        workers, deadline = self.context.pool.threads, time.monotonic() + _JOIN_SECONDS
        if threading.current_thread() in (self._driver, *workers):
            return  # the garbage collector can bring us here
        # Only once the driver is gone does the list of workers stop growing.
        for thread in chain([self._driver], workers):
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _drive(
    items: Generator[Chunk | Marker, None, None], channel: Channel, context: Context, only_looking: bool
) -> None:
    ONLY_LOOKING.set(only_looking)
    STOP_WANTED.set(lambda: context.stopped)
    PROGRESS.set(context.progress)
    WAITED.set(context.monitor.add_wait if context.monitor else None)
    if context.options.local_copy_mb:
        from feedline.storage.remote.local_copy import LocalCopy

        LOCAL_COPY.set(LocalCopy(context.options.local_copy_mb << 20))
    COLLECTING.set(context.skip_log.notices)
    with suppress(Stopped), closing(items):
        try:
            for item in items:
                channel.put(item)
                del item  # a batch's memory is reused only once nothing refers to it
        except BaseException as error:
            channel.put(error)
