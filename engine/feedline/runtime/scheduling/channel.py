"""The queue from the execution tree to its consumer."""

from __future__ import annotations

import threading
import time
from collections import deque
from enum import Enum
from typing import TypeAlias

from feedline.data import Chunk
from feedline.runtime.context import Context, Stopped


class Marker(Enum):
    END_OF_PASS = "end of pass"
    END_OF_DATA = "end of data"


Item: TypeAlias = Chunk | Marker | BaseException

_FIRST_LIMIT = 2**23
_MOST_ITEMS = 64
_HELD_UP_SECONDS = 0.05
"""A shorter wait for room is only a burst, with a consumer that is quicker on the whole."""
_LOAD_SECONDS = 0.05


class Channel:
    """Bounded in bytes, with markers and errors in band. It runs at most into the next epoch.

    When tuned, its bound doubles each time that it runs dry after having held the tree up, since only
    then would a longer queue have helped.
    """

    def __init__(self, context: Context, most_items: int = _MOST_ITEMS) -> None:
        self._context = context
        self._changed = threading.Condition()
        self._items: deque[tuple[Item, int]] = deque()
        self._most_items = most_items
        self._limit = min(_FIRST_LIMIT, context.memory // 2)
        self._bytes = self._ends = 0
        self._held_up = 0.0
        self._noted: tuple[float, float] | None = None

    def put(self, item: Item) -> None:
        """Returns once there is room for more."""
        size = item.nbytes if isinstance(item, Chunk) else 0
        with self._changed:
            self._items.append((item, size))
            self._bytes += size
            self._ends += item is Marker.END_OF_PASS
            self._changed.notify_all()
            del item
            while size and self._fill() >= 1 and not self._context.stopped:
                began = time.monotonic()
                self._changed.wait()
                self._held_up += time.monotonic() - began
            while self._ends > 1 and not self._context.stopped:
                self._changed.wait()
        self._context.check_stop()

    def get(self) -> Item:
        self._note_load()
        with self._changed:
            if self._context.monitor is not None:
                self._context.monitor.output_fill = min(self._fill(), 1.0)
            if not self._items:
                if self._held_up > _HELD_UP_SECONDS and self._context.tuned:
                    self._limit = min(2 * self._limit, self._context.memory // 2)
                self._held_up = 0.0
            while not self._items and not self._context.stopped:
                self._changed.wait(0.2)  # Windows delivers Ctrl-C only between waits
            if self._context.stopped:
                raise Stopped
            item, size = self._items.popleft()
            self._bytes -= size
            self._ends -= item is Marker.END_OF_PASS
            self._changed.notify_all()
            return item

    def _note_load(self) -> None:
        now, worked = time.perf_counter(), time.thread_time()
        before, worked_before = self._noted or (now, worked)
        if now - before > _LOAD_SECONDS:
            self._context.consumer_load = (worked - worked_before) / (now - before)
        if now - before > _LOAD_SECONDS or not self._noted:
            self._noted = now, worked

    def ends_next(self) -> bool:
        with self._changed:
            return bool(self._items) and self._items[0][0] is Marker.END_OF_PASS

    def close(self) -> None:
        with self._changed:
            self._items.clear()
            self._changed.notify_all()

    def _fill(self) -> float:
        """Two items always fit, so that making the next overlaps with using the last."""
        return max(min(self._bytes / self._limit, len(self._items) / 2), len(self._items) / self._most_items)
