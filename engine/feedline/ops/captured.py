"""What a user's function or object refers to, found without running it."""

from __future__ import annotations

import dis
import gc
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_OBJECTS, _MOST_ITEMS = 10_000, 64


def is_library(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return file is None or file.startswith(_LIBRARIES) or module.__name__.partition(".")[0] == "feedline"


def is_from_library(value: type | FunctionType) -> bool:
    return is_library(sys.modules.get(value.__module__))


def instructions_of(function: FunctionType) -> list[dis.Instruction]:
    """Also those of the functions and comprehensions in it."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [step for code in codes for step in dis.get_instructions(code)]


def captured(function: FunctionType) -> list[Any]:
    """The values that a function reads from outside itself. Those that it assigns to are its counters."""
    steps, values = instructions_of(function), dict(function.__kwdefaults__ or {})
    # Not `co_names`, in which `x.mean()` looks like a use of a global named `mean`.
    read = (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    values |= {name: function.__globals__[name] for name in read if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    assigned = {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    found = [value for name, value in values.items() if name not in assigned]
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    attributes -= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    opened = set()
    for module in found:  # it grows, so `package.config.SIZE` is followed to its end
        if isinstance(module, ModuleType) and not is_library(module) and module not in opened:
            opened.add(module)
            found += [vars(module)[name] for name in sorted(attributes) if name in vars(module)]
    return found


def held_by(thing: object) -> Iterator[object]:
    """The objects that it leads to, the nearest first. Of a long list, only the first items are followed."""
    seen, waiting = {id(thing): thing}, deque([thing])
    while waiting and len(seen) < _MOST_OBJECTS:
        for part in _parts(waiting.popleft()):
            if id(part) not in seen:
                seen[id(part)] = part
                waiting.append(part)
                yield part


def _parts(thing: object) -> list[Any]:
    if isinstance(thing, FunctionType):
        if is_from_library(thing) and not thing.__closure__:
            return []
        return [*(thing.__defaults__ or ()), *captured(thing)]
    if isinstance(thing, type):
        return [v for kind in thing.__mro__ if not is_from_library(kind) for v in vars(kind).values()]
    if isinstance(thing, ModuleType | np.ndarray | Iterator):
        return []
    if isinstance(thing, dict):
        return list(islice(thing.values(), _MOST_ITEMS))
    if isinstance(thing, list | tuple | set | frozenset | deque):
        return list(islice(thing, _MOST_ITEMS))
    return gc.get_referents(thing)
