"""The way to the engine, wherever that runs, and getting it back when it is lost."""

from __future__ import annotations

import subprocess
import time
from functools import partial
from typing import Any, Literal, TypeAlias

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from feedline.service.address import Address, Ending
from feedline.service.engine import Deliver, Engine, Transport
from feedline.service.link import Link

State: TypeAlias = Literal["connecting", "ready", "lost"]
_RETRY_MS = (0, 1000, 2000, 4000, 8000, 15_000)
_MOST_ENDS, _WITHIN_SECONDS = 3, 60.0
"""An engine that ends so often with no edit between is brought down by the pipeline, and stays off."""


class Connection(QObject):
    changed = Signal()
    dropped = Signal(str)
    """No request that was under way will be answered, for this reason."""
    _told = Signal(int, object)

    def __init__(self, deliver: Deliver, parent: QObject) -> None:
        super().__init__(parent)
        self.address: Address | None = None
        """None for threads of this process."""
        self.transport: Transport | None = Engine(deliver)
        self.state: State = "ready"
        self.ending: Ending | None = None
        """Why the last engine went, until the next is ready."""
        self._deliver = deliver
        self._attempt = self._failures = 0
        self._has_worked = False
        self._ends: list[float] = []
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(partial(self._start, may_ask=False))
        self._told.connect(self._follow, Qt.ConnectionType.QueuedConnection)

    @property
    def host(self) -> str:
        return self.address.host if self.address else ""

    @property
    def will_retry(self) -> bool:
        return self._retry.isActive()

    @property
    def could_answer(self) -> bool:
        """The engine has started, and no long message holds up the pipe."""
        return self.state == "ready" and not (
            isinstance(self.transport, Link) and self.transport.is_receiving
        )

    def open(self, address: Address | None, started: subprocess.Popen[bytes] | None = None) -> None:
        """`started` is its process, if that was started ahead."""
        self.address, self.ending, self._has_worked, self._ends = address, None, False, []
        self._start(started=started)

    def restart(self) -> None:
        self._ends = []
        self._start()

    def follow_edit(self) -> None:
        """The edit may have mended what brought the engine down."""
        was_given_up, self._ends = len(self._ends) >= _MOST_ENDS, []
        if was_given_up and self.state == "lost":
            self._start(may_ask=False)

    def close(self) -> None:
        """It sends no signal."""
        self._attempt += 1
        if self.transport is not None:
            self.transport.close()
        self.transport = None

    def _start(self, may_ask: bool = True, started: subprocess.Popen[bytes] | None = None) -> None:
        if self.transport is None and self.state != "lost":
            return  # closed
        self._retry.stop()
        if isinstance(self.transport, Link):
            self.transport.close(patience=0)
            self.transport = None
        self.close()
        self.state = "lost"
        self.dropped.emit("The engine was restarted.")
        if (address := self.address) is None:
            self.transport, self.state = Engine(self._deliver), "ready"
        else:
            self.state = "connecting"
            tell = partial(self._told.emit, self._attempt)
            try:
                self.transport = Link(address, started or address.start(may_ask), self._deliver, tell)
            except OSError as error:
                self._follow(self._attempt, address.not_started(error))
        self.changed.emit()

    def _follow(self, attempt: int, ending: Any) -> None:
        if attempt != self._attempt:
            return
        if ending is None:
            self.state, self.ending, self._has_worked, self._failures = "ready", None, True, 0
        else:
            now = time.monotonic()
            if self.state == "ready":
                self._ends = [*(each for each in self._ends if now - each < _WITHIN_SECONDS), now]
            self.state, self.ending, self.transport = "lost", ending, None
            if ending.may_pass and self._has_worked and len(self._ends) < _MOST_ENDS:
                self._retry.start(_RETRY_MS[min(self._failures, len(_RETRY_MS) - 1)])
            self._failures += 1
            self.dropped.emit(ending.reason)
        self.changed.emit()
