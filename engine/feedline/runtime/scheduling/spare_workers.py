"""Worker processes that wait between loops, because what they have imported takes seconds to load.

They end with the object that they were started for, or with this process.
"""

from __future__ import annotations

import os
import weakref

from feedline.ops.worker import Worker

_WAITING: dict[tuple[int, int], list[Worker]] = {}
"""By process, since a fork copies this, and by the id of the object."""


def take(keeper: object) -> list[Worker]:
    waiting, taken = _WAITING.get((os.getpid(), id(keeper)), []), []
    while waiting:
        try:
            worker = waiting.pop()
        except IndexError:  # another thread's loop was quicker
            break
        if worker.alive:
            taken.append(worker)
        else:
            worker.close()
    return taken


def keep(keeper: object, workers: list[Worker]) -> list[Worker]:
    """Returns those that cannot be kept."""
    key = os.getpid(), id(keeper)
    if key not in _WAITING:
        try:
            weakref.finalize(keeper, _end, key)
        except TypeError:
            return workers
    _WAITING.setdefault(key, []).extend(workers)
    return []


def _end(key: tuple[int, int]) -> None:
    for worker in _WAITING.pop(key, []) if key[0] == os.getpid() else []:
        worker.close()
