"""Calling off a look into a pipeline from another thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Cancelled(BaseException):
    """Not an Exception, so that no handler of bad rows can mistake it for one."""


class Cancel:
    def __init__(self) -> None:
        self.cancelled = False
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Returns at once: closing a tree waits for its workers, so that is left to another thread."""
        with self._lock:
            self.cancelled = True
            callbacks, self._callbacks = self._callbacks, []
        for callback in reversed(callbacks):
            threading.Thread(target=callback, name="feedline-cancel", daemon=True).start()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have a cancel call `callback`, such as a tree's `close`. The block then raises Cancelled."""
        with self._lock:
            self.check()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                if callback in self._callbacks:
                    self._callbacks.remove(callback)
            self.check()
