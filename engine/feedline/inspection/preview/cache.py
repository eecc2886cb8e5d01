"""Results kept by the content of the plan that made them, within a budget of bytes."""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_right, insort
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import count
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline.data import Chunk
from feedline.document.building.built import digest
from feedline.ops import Op
from feedline.ops.stored_function import StoredFunction
from feedline.plan import Node, Source, Step, walk

_ENTRY_BYTES = 4096
"""What an entry is charged besides its data, so that tiny ones cannot pile up without bound."""


@dataclass(frozen=True)
class _Run:
    key: Hashable
    start: int


class ResultCache:
    """The least recently used go first. Any thread may use it."""

    def __init__(self, budget: int = 2**27) -> None:
        self.budget = budget
        self.nbytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._starts: dict[Hashable, list[int]] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, nbytes: int = 0) -> None:
        nbytes += _ENTRY_BYTES
        with self._lock:
            self._remove(key)
            if nbytes <= self.budget:
                self._entries[key] = value, nbytes
                self.nbytes += nbytes
                if isinstance(key, _Run):
                    insort(self._starts.setdefault(key.key, []), key.start)
            while self.nbytes > self.budget:
                self._remove(next(iter(self._entries)))

    def put_rows(self, key: Hashable, start: int, chunk: Chunk) -> None:
        self.put(_Run(key, start), chunk, chunk.nbytes + chunk.cursors.nbytes)

    def rows_near(self, key: Hashable, position: int) -> tuple[int, Chunk] | None:
        """The last run of rows that starts at or before `position`, and where it starts."""
        with self._lock:
            starts = self._starts.get(key, [])
            before = bisect_right(starts, position)
            return (starts[before - 1], self.get(_Run(key, starts[before - 1]))) if before else None

    def clear(self) -> None:
        with self._lock:
            self._entries, self._starts, self.nbytes = OrderedDict(), {}, 0

    def _remove(self, key: Hashable) -> None:
        if key in self._entries:
            self.nbytes -= self._entries.pop(key)[1]
            if isinstance(key, _Run):
                self._starts[key.key].remove(key.start)
                if not self._starts[key.key]:
                    del self._starts[key.key]


def content_keys(plan: Node) -> dict[int, str]:
    """By the id of each node, a digest that is equal where the rows and the ops that they blame are."""
    keys: dict[int, str] = {}
    for node in walk(plan):
        # A label scan reads a selection's input as it was drawn, which passes may have moved away from it.
        scanned_input = getattr(node, "scanned_input", None) if getattr(node, "label_column", None) else None
        parts = (
            _content(node),
            [keys[id(each)] for each in node.inputs],
            scanned_input and content_keys(scanned_input)[id(scanned_input)],
        )
        keys[id(node)] = digest(*parts)
    return keys


def _content(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str | bytes | Enum | PurePath | np.dtype):
        return value
    if isinstance(value, Source):
        return serial_number(value.reader), value.origin, value.only
    if isinstance(value, Op):
        hidden = getattr(value, "origin", ""), getattr(value, "part", 0)
        return serial_number(type(value)), hidden, [_content(vars(value)[p.name]) for p in value.params()]
    if isinstance(value, Step):
        return _content(value.transform), value.columns, value.outputs, [s.origin for s in value.unfused()]
    if isinstance(value, StoredFunction):
        return "code", value.source
    if isinstance(value, Mapping):
        return "mapping", _content(list(value.items()))
    if isinstance(value, tuple | list):
        return value if set(map(type, value)) <= {int, float, str} else [_content(item) for item in value]
    return "object", serial_number(value)


_numbers = count()
_serials: dict[int, tuple[int, weakref.ref[Any]]] = {}


def serial_number(thing: object) -> int:
    """Like `id`, but never given to another object."""
    address = id(thing)
    if address not in _serials:
        try:
            _serials.setdefault(
                address, (next(_numbers), weakref.ref(thing, lambda _: _serials.pop(address, None)))
            )
        except TypeError:
            return next(_numbers)  # its end cannot be noticed, so it matches nothing
    return _serials[address][0]
