"""Numbered requests to the engine: a newer one cancels the older, and stale replies are dropped."""

from __future__ import annotations

import atexit
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

from PySide6.QtCore import QObject, Qt, Signal

from feedline.service.engine import Engine, Transport
from feedline.service.request import Outcome, Request, Snapshot

Handler: TypeAlias = Callable[[Any], object]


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
        self._transport: Transport = Engine(self._receive)
        # At exit PySide destroys every QObject, whatever threads still use. Hooks run last in, first out.
        atexit.register(self.shutdown)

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
            self._transport.cancel(older.number)
        number = next(self._numbers)
        self._latest[channel] = _Awaited(number, on_result, on_progress, on_error)
        self._open[number] = channel
        if prepare is not None:
            self._prepare[number] = prepare
        self._transport.submit(channel, number, snapshot, request)

    def steer(self, channel: str, request: Request[Any]) -> None:
        if awaited := self._latest.get(channel):
            self._transport.steer(awaited.number, request)

    def cancel(self, channel: str) -> None:
        if awaited := self._latest.pop(channel, None):
            self._transport.cancel(awaited.number)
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
        self._transport.close()

    def _receive(self, number: int, outcome: Outcome, value: Any) -> None:
        """On a thread of the transport."""
        if outcome != "progress" and (prepare := self._prepare.pop(number, None)) and outcome == "result":
            value = prepare(value)
        if not self._closed:
            self._arrived.emit(number, outcome, value)

    def _deliver(self, number: int, outcome: Outcome, value: Any) -> None:
        channel = self._open.get(number, "") if outcome == "progress" else self._open.pop(number, "")
        awaited = self._latest.get(channel)
        if awaited is None or awaited.number != number:
            return
        if outcome == "progress":
            if awaited.on_progress is not None:
                awaited.on_progress(value)
            return
        del self._latest[channel]
        if outcome != "cancelled":
            (awaited.on_result if outcome == "result" else awaited.on_error)(value)
        self.settled.emit(channel)
