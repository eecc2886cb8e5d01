"""Numbered requests to background threads: a newer one cancels the older, and stale results are dropped."""

from __future__ import annotations

import atexit
import threading
import time
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

from PySide6.QtCore import QObject, Qt, Signal

from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel, Cancelled

Handler: TypeAlias = Callable[[Any], object]
_SHUTDOWN_SECONDS = 3.0


class Token(Cancel):
    """What a job is given, to learn that it is no longer wanted and to send results on ahead."""

    def __init__(self, number: int, send: Callable[[Any], None]) -> None:
        super().__init__()
        self.number = number
        self._send = send

    def report(self, progress: Any) -> None:
        """Pass a value to the request's `on_progress`, on the GUI thread."""
        self.check()
        self._send(progress)


@dataclass(frozen=True)
class _Request:
    token: Token
    on_result: Handler
    on_progress: Handler | None
    on_error: Handler


class Requests(QObject):
    """Each channel works on one job at a time, on a thread that lives only while there is work."""

    settled = Signal(object)
    """The channel whose request has ended, in any way."""
    _arrived = Signal(object, int, str, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._numbers = count(1)
        self._latest: dict[Hashable, _Request] = {}  # GUI thread only, since handlers hold on to widgets
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, tuple[Callable[[Token], Any], Token]] = {}
        self._threads: dict[Hashable, threading.Thread] = {}
        self._closed = False
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        # At exit PySide destroys every QObject, whatever threads still use. Hooks run last in, first out.
        atexit.register(self.shutdown)

    def submit(
        self,
        channel: Hashable,
        work: Callable[[Token], Any],
        on_result: Handler,
        on_progress: Handler | None,
        on_error: Handler,
    ) -> int:
        number = next(self._numbers)
        if self._closed:
            return number
        token = Token(number, lambda value: self._arrived.emit(channel, number, "progress", value))
        if older := self._latest.get(channel):
            older.token.cancel()
        self._latest[channel] = _Request(token, on_result, on_progress, on_error)
        with self._lock:
            self._waiting[channel] = work, token
            if channel not in self._threads:
                thread = threading.Thread(
                    target=self._serve, args=(channel,), name="feedline-preview", daemon=True
                )
                self._threads[channel] = thread
                thread.start()
        return number

    def cancel(self, channel: Hashable) -> None:
        if request := self._latest.pop(channel, None):
            request.token.cancel()
            self.settled.emit(channel)

    def pending(self) -> list[Hashable]:
        """The channels whose latest request has not been answered."""
        return list(self._latest)

    @property
    def idle(self) -> bool:
        """No result is awaited, and no cancelled job is still winding down."""
        return not self._latest and not self._threads

    def shutdown(self) -> None:
        """It sends no signal, so it works even once Qt's side of this object is gone."""
        atexit.unregister(self.shutdown)
        self._closed = True
        while self._latest:
            self._latest.popitem()[1].token.cancel()
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        with self._lock:
            threads = list(self._threads.values())
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _serve(self, channel: Hashable) -> None:
        while True:
            with self._lock:
                if channel not in self._waiting:
                    del self._threads[channel]
                    return
                work, token = self._waiting.pop(channel)
            try:
                token.check()
                outcome = "result", work(token)
            except Cancelled:
                continue
            except BaseException as error:
                outcome = "error", _as_feedline_error(error, quiet=token.cancelled)
            if not token.cancelled:
                self._arrived.emit(channel, token.number, *outcome)

    def _deliver(self, channel: Hashable, number: int, kind: str, value: Any) -> None:
        request = self._latest.get(channel)
        if request is None or request.token.number != number:
            return
        if kind == "progress":
            if request.on_progress is not None:
                request.on_progress(value)
            return
        del self._latest[channel]
        (request.on_result if kind == "result" else request.on_error)(value)
        self.settled.emit(channel)


def _as_feedline_error(error: BaseException, quiet: bool) -> FeedlineError:
    """Anything else is a bug in Feedline or a plugin, whose traceback belongs in a report."""
    if isinstance(error, FeedlineError):
        return error
    if not quiet:
        traceback.print_exception(error)
    return FeedlineError(f"unexpected {type(error).__name__}: {error}")
