"""Memory for batches, reused once nobody holds it: fresh pages cost more to touch than to fill."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import Array, Column

_WORTH_REUSING = 2**17
_KEPT_BY_MALLOC = 2**25
_CACHE_LINE = 64
"""Blocks start at one, since a line that is written whole need not be read first."""


class Arena:
    def __init__(self) -> None:
        # glibc keeps freed memory up to twice the largest block freed so far. Freeing one large, untouched
        # block keeps it from giving each chunk's memory back to the system and faulting it in again.
        np.empty(_KEPT_BY_MALLOC // 2, np.uint8)
        self._free: deque[Array] = deque(maxlen=8)
        self._leases: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size < _WORTH_REUSING or dtype.hasobject:
            return np.empty(shape, dtype)
        block = self._reuse(size)
        # NumPy points every view at the array that wraps the memoryview, so it dies with the last view.
        lease = np.frombuffer(memoryview(block), np.uint8, size)  # type: ignore[arg-type]
        self._leases[id(lease)] = lease
        weakref.finalize(lease, self._free.append, block).atexit = False
        return lease.view(dtype).reshape(shape)

    def _reuse(self, size: int) -> Array:
        for _ in range(len(self._free)):
            block = self._free.popleft()
            if size <= len(block) <= 2 * size:
                return block
            self._free.append(block)
        if self._free:
            self._free.popleft()  # none fits, so the sizes have moved on
        block = np.empty(size + _CACHE_LINE, np.uint8)
        return block[-_address(block) % _CACHE_LINE :][:size]

    def joined(self, parts: Sequence[Column]) -> Array | None:
        """The parts as one array without a copy, if they lie end to end in memory from here."""
        first = parts[0]
        if isinstance(first, list) or (lease := self._leases.get(id(first.base))) is None:
            return None
        start = end = _address(first)
        for part in parts:
            if isinstance(part, list) or part.base is not lease or _address(part) != end:
                return None
            end += part.nbytes
        offset = start - _address(lease)
        return lease[offset : offset + end - start].view(first.dtype).reshape(-1, *first.shape[1:])


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
