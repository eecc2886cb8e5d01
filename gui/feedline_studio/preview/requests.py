"""Numbered requests to the engine: a newer one cancels the older, and stale replies are dropped."""

from __future__ import annotations

import atexit
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from feedline.service.request import Activity, EngineError, Outcome, Request, Snapshot
from feedline_studio.preview.connection import Connection

Handler: TypeAlias = Callable[[Any], object]
_STUCK_SECONDS = 4.0


@dataclass(frozen=True)
class _Awaited:
    number: int
    on_result: Handler
    on_progress: Handler | None
    on_error: Handler


class Requests(QObject):
    """Use it on the GUI thread, where the handlers run too."""

    settled = Signal(object)
    """The channel whose request has ended, in any way."""
    stuck_changed = Signal()
    active = Signal(str, object)
    """A channel, and the Activity of its request."""
    _arrived = Signal(int, str, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._numbers = count(1)
        self._latest: dict[str, _Awaited] = {}
        self._open: dict[int, str] = {}
        """The channel of each request that has not ended, even if it was cancelled."""
        self._prepare: dict[int, Handler] = {}
        self._closed = False
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self.connection = Connection(self._receive, self)
        self.connection.dropped.connect(self._fail_all)
        self.is_stuck = False
        """A job in another process has long been cancelled, and still goes on."""
        self._cancelled: dict[int, float] = {}
        self._watch = QTimer(self, interval=250)
        self._watch.timeout.connect(self._look_for_stuck)

    def submit(
        self,
        channel: str,
        snapshot: Snapshot,
        request: Request[Any],
        on_result: Handler,
        on_progress: Handler | None,
        on_error: Handler,
        prepare: Handler | None = None,
    ) -> None:
        if self._closed:
            return
        if older := self._latest.get(channel):
            self._call_off(older.number)
        if (number := next(self._numbers)) == 1:
            # At exit PySide destroys every QObject, whatever threads still use. Hooks run last in, first out.
            atexit.register(self.shutdown)
        self._latest[channel] = _Awaited(number, on_result, on_progress, on_error)
        self._open[number] = channel
        if prepare is not None:
            self._prepare[number] = prepare
        if (transport := self.connection.transport) is not None:
            transport.submit(channel, number, snapshot, request)
        else:
            self._receive(number, "error", EngineError("The engine is not running.", is_lost=True))

    def steer(self, channel: str, request: Request[Any]) -> None:
        if (awaited := self._latest.get(channel)) and self.connection.transport is not None:
            self.connection.transport.steer(awaited.number, request)

    def cancel(self, channel: str) -> None:
        if awaited := self._latest.pop(channel, None):
            self._call_off(awaited.number)
            self.settled.emit(channel)

    def pending(self) -> list[str]:
        """The channels whose latest request has not been answered."""
        return list(self._latest)

    @property
    def idle(self) -> bool:
        """No reply is awaited, and no cancelled job is still winding down."""
        return not self._open

    def shutdown(self) -> None:
        """It sends no signal, so it works even once Qt's side of this object is gone."""
        atexit.unregister(self.shutdown)
        self._closed = True
        self._latest.clear()
        self._open.clear()
        self.connection.close()

    def _call_off(self, number: int) -> None:
        if self.connection.transport is not None:
            self.connection.transport.cancel(number)
        if self.connection.address is not None:
            self._cancelled[number] = time.monotonic()
            if not self._watch.isActive():
                self._watch.start()

    def _look_for_stuck(self) -> None:
        now, could_answer = time.monotonic(), self.connection.could_answer
        self._cancelled = {
            n: since if could_answer else now for n, since in self._cancelled.items() if n in self._open
        }
        if not self._cancelled:
            self._watch.stop()
        if self.is_stuck != any(now - since > _STUCK_SECONDS for since in self._cancelled.values()):
            self.is_stuck = not self.is_stuck
            self.stuck_changed.emit()

    def _fail_all(self, reason: str) -> None:
        for number in list(self._open):
            self._prepare.pop(number, None)
            self._deliver(number, "error", EngineError(reason, is_lost=True))
        self._look_for_stuck()

    def _receive(self, number: int, outcome: Outcome, value: Any) -> None:
        """On a thread of the transport."""
        if outcome != "progress" and (prepare := self._prepare.pop(number, None)) and outcome == "result":
            try:
                value = prepare(value)
            except Exception as error:
                outcome, value = "error", EngineError.of(error)
        if not self._closed:
            self._arrived.emit(number, outcome, value)

    def _deliver(self, number: int, outcome: Outcome, value: Any) -> None:
        channel = self._open.get(number, "") if outcome == "progress" else self._open.pop(number, "")
        awaited = self._latest.get(channel)
        if awaited is None or awaited.number != number:
            return
        if isinstance(value, Activity):
            self.active.emit(channel, value)
            return
        if outcome == "cancelled":  # not by the editor, so the engine is closing
            outcome, value = "error", EngineError("The engine has ended.", is_lost=True)
        if outcome != "progress":
            del self._latest[channel]
        handlers = {"progress": awaited.on_progress, "result": awaited.on_result, "error": awaited.on_error}
        try:
            if (handler := handlers[outcome]) is not None:
                handler(value)
        except Exception as error:
            if self.connection.address is None or outcome == "error":
                raise
            # A reply from another process can be well formed and still make no sense.
            if outcome == "progress" and self._latest.get(channel) is awaited:
                self.cancel(channel)
            awaited.on_error(EngineError(f"the engine's reply could not be shown: {EngineError.of(error)}"))
        finally:
            if outcome != "progress":
                self.settled.emit(channel)
