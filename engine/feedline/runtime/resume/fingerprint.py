"""Digests of plans: a loose one tells pipelines apart, and a strict one tells when a cache is stale."""

from __future__ import annotations

import copyreg
import gc
import hashlib
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial, reduce
from itertools import count
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from feedline.ops import Op
from feedline.ops.captured import captured, is_from_library, is_library
from feedline.plan import Cache, DeviceQueue, Map, Node, Source, Split, Step, walk
from feedline.plan.source import Unread
from feedline.storage import Location
from feedline.storage.urls import Url, is_url, unsigned
from feedline.storage.versions import file_version, file_versions

_HOW_NOT_WHAT = ("pure", "processes")
_SAMPLES = 64
_CACHED_FUNCTION: Any = type(cache(len))


class Fingerprint:
    """`strict` reads all that could change a row: every file's size and time, whole arrays, functions' state.

    Otherwise it must outlast a moved folder, a new process and a new release, so it takes file names, samples
    of arrays and the parameters that differ from their defaults. Functions go into a digest of their own,
    `code`, since their bytecode holds for one version of Python.
    """

    def __init__(self, plan: Node, strict: bool) -> None:
        self._strict = strict
        self._data, self._code = hashlib.sha256(), hashlib.sha256()
        self._seen: dict[int, Any] = {}
        self._arrays: dict[int, tuple[Any, str]] = {}
        self.has_code = False
        self._details = hashlib.sha256()
        self.names_suffice = True
        """Whether `data` and `code` tell it from every other plan with functions of the same names."""
        self.unknown: list[str] = []
        """The types of the objects whose content cannot be read."""
        numbers: dict[int, int] = {}
        fresh = count()
        for node in walk(plan):
            inputs = [numbers[id(child)] for child in node.inputs]
            # Joining or dividing maps, or adding a device, does not renumber what follows.
            is_link = isinstance(node, Map | DeviceQueue)
            numbers[id(node)] = inputs[0] if is_link else next(fresh)
            for part in self._node(node, inputs):
                self._data.update(part.encode("utf-8", "backslashreplace") + b"\0")

    @property
    def data(self) -> str:
        return self._data.hexdigest()[:32]

    @property
    def code(self) -> str:
        return self._code.hexdigest()[:32]

    @property
    def details(self) -> str:
        """What a strict digest knows of libraries' functions beyond their names. Release 0.1 lacked it."""
        return self._details.hexdigest()[:32] if self.has_code else ""

    def _node(self, node: Node, inputs: list[int]) -> Iterator[str]:
        if isinstance(node, Map):
            for step in node.steps:
                yield from self._value(step)
        elif isinstance(node, Cache):
            yield node.kind
        elif not isinstance(node, DeviceQueue):
            yield from self._value((node, inputs, node.part if isinstance(node, Split) else 0))
        if isinstance(source := node.source if isinstance(node, Unread) else node, Source):
            yield f"{source.size} {list(source.schema)}"
            files = source.reader.files()
            files = files if self._strict else files[:: len(files) // _SAMPLES + 1]
            yield from map(self._file, files, file_versions(files))

    def _file(self, file: str | Path | Location, version: str) -> str:
        if self._strict and is_url(address := getattr(file, "address", file)):
            file = unsigned(str(address))
        return f"{file} {version}" if self._strict else f"{Location(file).name} {version.split()[0]}"

    def _value(self, value: Any, depth: int = 0) -> Iterator[str]:
        nested = partial(self._value, depth=depth + 1)
        if isinstance(value, Enum):
            yield repr(value.value)
        elif isinstance(value, Url):  # like a path: a copy elsewhere, or signed again, is the same data
            yield unsigned(value) * self._strict
        elif isinstance(value, str | bytes | int | float | complex | np.generic | range | None):
            yield repr(value.item() if isinstance(value, np.generic) else value)
        elif isinstance(value, Path):
            yield (
                self._file(value, file_version(value))
                if self._strict and value.is_file()
                else str(value) * self._strict
            )
        elif isinstance(value, np.ndarray):
            if id(value) not in self._arrays:
                self._arrays[id(value)] = value, " ".join(self._array(value))
            yield self._arrays[id(value)][1]
        elif depth > 50 or id(value) in self._seen:
            self.unknown += [type(value).__name__] * (depth > 50)
            yield "again"
        else:
            self._seen[id(value)] = value
            try:
                for item in self._contents(value):
                    yield from nested(item)
                yield "end"
            finally:
                if isinstance(
                    value, Op | Step | tuple | list | Mapping
                ):  # sharing one of these changes nothing
                    del self._seen[id(value)]

    def _array(self, array: np.ndarray[Any, Any]) -> Iterator[str]:
        yield f"{array.dtype} {array.shape}"
        if not self._strict and array.ndim:
            array = array[:: len(array) // _SAMPLES + 1]
        if array.dtype.hasobject:
            yield from self._value(array.tolist(), 1)
        else:
            yield hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()

    def _contents(self, value: Any) -> list[Any]:
        if isinstance(value, Step):
            return [value.transform, value.columns, value.written, value.parts]
        if isinstance(value, Op):
            arguments = {k: v for k, v in sorted(value.arguments().items()) if k not in _HOW_NOT_WHAT}
            if hasattr(value, "as_digested"):
                return list(value.as_digested(arguments))
            ours = type(value).__module__.startswith("feedline.")
            content = [value.content_digest()] if hasattr(value, "content_digest") else []
            return [value.kind, arguments, *content, *(() if ours else self._behaviour(type(value)))]
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, list | tuple):
            return list(
                value if self._strict or isinstance(value, tuple) else value[:: len(value) // _SAMPLES + 1]
            )
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        # Imported late: it brings in the generic transforms, which most pipelines start without.
        from feedline.transforms.text.vocab import Vocabulary, vocabulary_to_json

        if isinstance(value, Vocabulary):
            return [vocabulary_to_json(value)]
        if hasattr(value, "to_json"):  # such as a pandas table that a function refers to
            with suppress(TypeError):
                return [value.to_json()]
        return self._behaviour(value)

    def _behaviour(self, value: Any) -> list[Any]:
        """A function, a class or an object of the user's: digested as code."""
        self.has_code = True
        for part in self._value(self._workings(value), 1):
            self._code.update(part.encode("utf-8", "backslashreplace") + b"\0")
        return ["code"]

    def _workings(self, value: Any) -> list[Any]:
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, ModuleType):
            file = getattr(value, "__file__", None)
            return [value.__name__, Path(file) if file and self._strict and not is_library(value) else None]
        if isinstance(value, BuiltinFunctionType):  # such as the `get` of a dict
            owners = [] if isinstance(value.__self__, ModuleType | None) else [value.__self__]
            return [value.__name__, *self._settled(owners)]
        if isinstance(value, np.ufunc) or (isinstance(value, type | FunctionType) and is_from_library(value)):
            if self._strict:
                self._note_details(value)
            return [value.__name__]
        if isinstance(value, type):
            return list(map(self._members, value.__mro__))
        if isinstance(value, FunctionType):
            return [value.__code__, self._settled([*(value.__defaults__ or ()), *captured(value)], int)]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod | _CACHED_FUNCTION):
            return [value.__wrapped__]
        return [type(value), self._settled(self._state_of(value))]

    def _note_details(self, value: Any) -> None:
        module = sys.modules.get(getattr(value, "__module__", None) or "numpy")
        name = getattr(module, "__name__", "")
        package = name.partition(".")[0]
        if package == "feedline":
            return
        version = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
        parts: list[Any] = [name, str(version), getattr(value, "__code__", None)]
        path = getattr(value, "__qualname__", value.__name__).split(".")
        if reduce(lambda owner, part: getattr(owner, part, None), path, module) is not value:
            made_with = self._made_with(value)
            self.names_suffice &= not made_with
            parts += made_with
        # Kept out of `code`, which the keys of older caches are made of.
        code, self._code, seen, self._seen = self._code, self._details, self._seen, dict(self._seen)
        for part in self._value(parts, 1):
            self._details.update(part.encode("utf-8", "backslashreplace") + b"\0")
        self._code, self._seen = code, seen

    def _made_with(self, value: Any) -> list[Any]:
        """What a function or class that a library made at run time was made with."""
        if isinstance(value, FunctionType):
            cells = []
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # not yet assigned
                    cells.append(cell.cell_contents)
            return [*cells, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).items()]
        if isinstance(value, type):
            is_local = "<locals>" in value.__qualname__
            return [v for name, v in vars(value).items() if is_local and (name[:2] != "__" or callable(v))]
        wrapped = [each for each in gc.get_referents(value) if callable(each)]  # as by np.frompyfunc
        self.unknown += ["ufunc"] * (not wrapped and "O->" in value.types[0] and len(value.types) == 1)
        return wrapped

    def _state_of(self, value: Any) -> list[Any]:
        with suppress(Exception):
            reducer = copyreg.dispatch_table.get(type(value))  # as for a compiled pattern
            reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(reduced, str):
                return [reduced]
            items = reduced[3] if len(reduced) > 3 else None  # as of a deque
            return [*reduced[1], *_flat(reduced[2:3]), *(items or ())]
        if not _holds_nothing_hidden(value):
            self.unknown.append(type(value).__name__)
        return list(getattr(value, "__dict__", {}).values())

    def _members(self, kind: type) -> list[Any]:
        with_values = self._strict and not is_from_library(kind)
        return [
            member
            for name, member in vars(kind).items()
            if isinstance(member, FunctionType) or (with_values and not name.startswith("__"))
        ]

    def _settled(self, values: list[Any], also: type = str) -> list[Any]:
        """A loose digest leaves out what may change while the pipeline runs, such as a list of calls."""
        return [
            v for v in values if self._strict or isinstance(v, (str, float, tuple, FunctionType, Op, also))
        ]


def _holds_nothing_hidden(value: Any) -> bool:
    """Of an object that refuses to be pickled: whether it is a lock or a log, or has only attributes."""
    kind = type(value)
    if kind.__module__ == "_thread" or (
        isinstance(value, io.IOBase) and not getattr(value, "closed", True) and not value.readable()
    ):
        return True
    return kind.__basicsize__ <= _PlainObject.__basicsize__ and hasattr(value, "__dict__")


class _PlainObject:
    pass


def _flat(states: tuple[Any, ...]) -> list[Any]:
    return [item for state in states for item in (state.values() if isinstance(state, dict) else [state])]
