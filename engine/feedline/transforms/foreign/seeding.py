"""Bringing code that draws from global or per-object generators under the rule: a draw follows from its row.

Before each row, every generator is seeded from the row's key. The global ones belong to a process, so rows
run side by side only in worker processes.
"""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from feedline.ops import worker
from feedline.ops.dice import key_of
from feedline.transforms.foreign.parts import is_generator

_GLOBAL_GENERATORS = threading.RLock()


def generators_in(thing: Any) -> list[Any]:
    """Those that an object holds, however deep, in an order that depends only on how it was built."""
    found, seen, waiting = [], set(), [thing]
    while waiting:
        if id(value := waiting.pop()) in seen or isinstance(value, type | ModuleType):
            continue
        seen.add(id(value))
        if is_generator(value):
            found.append(value)
        elif isinstance(value, list | tuple):
            waiting += value
        else:
            waiting += (value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).values()
    return found


@contextmanager
def seeded(key: int, own: list[Any]) -> Iterator[None]:
    """Outside a worker, as for a single image in a notebook, the global generators are put back after."""
    torch = sys.modules.get("torch")
    shared = [random, np.random, *([torch.default_generator] if torch else [])]
    with _GLOBAL_GENERATORS:
        restore = [] if worker.is_worker() else list(map(_restorer, shared))
        if torch and worker.is_worker() and torch.get_num_threads() > 1:
            torch.set_num_threads(1)  # the other cores have workers of their own
        for number, generator in [*enumerate(shared), *enumerate(own, 3)]:
            _seed(generator, key_of(key, number))
        cv2.setRNGSeed(key >> 33)
        try:
            yield
        finally:
            for action in restore:
                action()


def _seed(generator: Any, key: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(key).state
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(key)
    else:
        generator.seed(key if hasattr(generator, "getstate") else [key >> 32, key & 0xFFFFFFFF])


def _restorer(generator: Any) -> Any:
    get, put = ("getstate", "setstate") if generator is random else ("get_state", "set_state")
    state = getattr(generator, get)()
    return lambda: getattr(generator, put)(state)
