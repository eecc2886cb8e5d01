"""Worker processes for users' functions. Each pool thread that runs one borrows a process for the chunk."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from feedline.data import Column, TensorSpec
from feedline.ops import Dice, Draws, Transform, param
from feedline.ops.compose import leaves
from feedline.ops.worker import Worker, pack
from feedline.runtime.scheduling import spare_workers

if TYPE_CHECKING:
    from feedline.runtime.context import Context

_keys = count()


class ProcessPool:
    """It may outlive trees, to keep its processes warm. Close it when done."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: dict[Worker, Context] = {}
        self._closed = False
        self._keeper: object = None
        self._stand_ins: weakref.WeakKeyDictionary[Context, dict[int, Transform]] = (
            weakref.WeakKeyDictionary()
        )

    def warm(self, processes: int = 1) -> None:
        """Start processes ahead of need."""
        with self._lock:
            if not self._closed:
                self._idle += [Worker() for _ in range(processes - len(self._idle))]

    def stand_in(self, transform: Transform, context: Context) -> Transform:
        """A transform that draws here and applies `transform` in a worker process."""
        with self._lock:
            known = self._stand_ins.setdefault(context, {})
            if id(transform) not in known:
                slow = (getattr(part, "slow_to_load", None) for part in leaves(transform))
                if (
                    self._keeper is None
                    and (keeper := next((k for k in slow if k is not None), None)) is not None
                ):
                    self._keeper = keeper
                    self._idle += spare_workers.take(keeper)
                key, packed, owner = next(_keys), pack(transform.apply), weakref.ref(context)
                known[id(transform)] = _StandIn(transform, lambda *row: self._call(owner(), key, packed, row))
            return known[id(transform)]

    def interrupt(self, context: Context | None = None) -> None:
        """End the calls under way for one tree, or for all."""
        with self._lock:
            busy = [worker for worker, user in self._busy.items() if context in (None, user)]
            for worker in busy:
                worker.kill()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
        self.interrupt()
        if self._keeper is not None:
            idle = spare_workers.keep(self._keeper, idle)
        for worker in idle:
            worker.close()

    def _call(self, context: Context | None, key: int, packed: bytes, arguments: tuple[Any, ...]) -> Any:
        assert context is not None
        with self._lock:
            context.check_stop()
            worker = self._idle.pop() if self._idle else Worker()
            self._busy[worker] = context
        try:
            worker.define(key, packed)
            return worker.call(key, arguments, context.options.timeout)
        finally:
            with self._lock:
                del self._busy[worker]
                if worker.alive and not self._closed:
                    self._idle.append(worker)
                else:
                    worker.close()
            context.check_stop()


class _StandIn(Transform):
    transform: Transform = param()
    send: Callable[..., Any] = param()

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return self.transform.draw(dice, columns, specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return self.send(values, draw, specs)  # type: ignore[no-any-return]
