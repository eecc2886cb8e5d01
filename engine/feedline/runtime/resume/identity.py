"""Whether a resume state belongs to a pipeline, however that was built and wherever its files are now."""

from __future__ import annotations

import ast
import hashlib
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from feedline.errors import DataWarning, FeedlineError, StateError
from feedline.ops import Op
from feedline.ops.captured import captured, held_by, instructions_of, is_from_library
from feedline.ops.function import as_transform, is_foreign
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Source, walk
from feedline.plan.streams import settle_streams
from feedline.runtime.resume.fingerprint import Fingerprint
from feedline.sources.arrays import ArraysReader
from feedline.sources.generator import Generator
from feedline.storage import Location
from feedline.storage.urls import is_url, unsigned
from feedline.storage.versions import file_versions

_PYTHON = "{}.{}".format(*sys.version_info)
_MOST_SIZES, _MOST_REMOTE_SIZES, _MOST_FILES_READ = 20_000, 64, 256
_MOST_BYTES = 2**24
"""Of a source's content. Past it, evenly spaced pieces stand for the whole."""
_PIECES = 8
_CHANGING = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "remove"}


class Identity:
    """`pipeline`, `seed` and `code` are as release 0.1 wrote them. Its states lack the other digests."""

    def __init__(self, pipeline: Pipeline) -> None:
        plan = Pipeline(settle_streams(pipeline.plan), passes=()).optimized()
        sources = [node for node in walk(plan) if isinstance(node, Source)]
        seen = [_sampled_files(source) for source in sources]  # first, since it asks servers all at once
        as_built, portable = Fingerprint(plan, strict=False), _Portable(plan)
        remote = [(file, version) for _, files in seen for file, version in files if file.is_remote]
        self.parts: dict[str, Any] = {
            "pipeline": as_built.data,
            "seed": pipeline.options.seed,
            "code": as_built.code,
            "python": _PYTHON,
            "ops": portable.data,
            "source_code": _source_code(portable.functions),
            "files": _digest(part for each in seen for part in _names_and_sizes(*each)),
            "content": _content(sources),
            "tokenizers": _tokenizers(portable.functions),
            "foreign": portable.data if portable.has_foreign else "",
            "tables": _tables(portable.functions),
        }
        if remote:  # a copy at other URLs has other versions
            self.parts["urls"] = _digest(unsigned(file.address) for file, _ in remote)
            self.parts["versions"] = _digest(version for _, version in remote)

    def has_ops_of(self, state: Mapping[str, Any]) -> bool:
        return bool(state["pipeline"] == self.parts["pipeline"] or state.get("ops") == self.parts["ops"])

    def require_same(self, state: Mapping[str, Any], same_ops: bool = False, advice: str = "") -> None:
        """`advice` is for other ops."""

        def agrees(key: str) -> bool:
            return bool(self.parts[key]) and state.get(key) == self.parts[key]

        def differs(key: str) -> bool:
            return bool(self.parts[key] and state.get(key)) and not agrees(key)

        other_code = state["python"] == _PYTHON and state["code"] != self.parts["code"]
        differences = {
            "its ops, parameters or data differ": not (same_ops or self.has_ops_of(state)),
            "its files have other names or sizes": differs("files"),
            "the content of its data differs": differs("content"),
            f"its seed was {state['seed']}": state["seed"] != self.parts["seed"],
            "a Python function differs": other_code and not agrees("source_code"),
            "a foreign transform's settings differ": differs("foreign") and not same_ops,
            "a function's tokenizer differs": differs("tokenizers"),
        }
        for difference, is_so in differences.items():
            if is_so:
                reason = f"the state is from another pipeline: {difference}. Start with resume=None."
                raise StateError(reason + advice * difference.startswith("its ops"))
        if "urls" in self.parts and agrees("urls") and differs("versions"):
            raise StateError(
                "files on the server have been replaced since the state was saved. Start with resume=None "
                "or, if they hold the same rows, remove the state's entry 'versions'."
            )
        if differs("tables") and not agrees("source_code"):  # a training loop may change one on purpose
            warnings.warn(
                "A list, dict, array or attribute that a function reads differs from when the state was "
                "saved, so the resumed rows may differ too.",
                DataWarning,
                stacklevel=2,
            )


class _Portable(Fingerprint):
    """The ops alone, so that it is the same for a script and for the document that the script saves."""

    def __init__(self, plan: Node) -> None:
        self.functions: list[Any] = []
        self.has_foreign = False
        super().__init__(plan, strict=False)

    def _node(self, node: Node, inputs: list[int]) -> Iterator[str]:
        if isinstance(node, Generator):
            self.functions.append(node.source)
        elif not (isinstance(node, Source) and isinstance(node.reader, ArraysReader)):
            yield from super()._node(node, inputs)
            return
        yield f"{node.kind} {list(node.schema)}"

    def _contents(self, value: Any) -> list[Any]:
        value = as_transform(value) if is_foreign(value) else value  # as inside a RandomApply
        if isinstance(value, Op) and hasattr(value, "identity"):  # another library's object, or its code
            self.has_foreign = True
            return [value.kind, *value.identity()]
        contents = super()._contents(value)
        if isinstance(value, Op) and not getattr(value, "is_random", True):
            contents[1].pop("stream", None)  # a document numbers every op that could become random
        return contents

    def _behaviour(self, value: Any) -> list[Any]:
        self.functions.append(value)
        return ["code"]


def ops_digest(plan: Node) -> str:
    return _Portable(Pipeline(plan, passes=()).optimized()).data


def _digest(parts: Iterable[str | bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode("utf-8", "backslashreplace") + b"\0" if isinstance(part, str) else part)
    return digest.hexdigest()[:32]


def _evenly(items: Any, most: int) -> Any:
    return items[:: -(-len(items) // most) or 1]


def _files(source: Source) -> Any:
    """Arrays go by their values, which are the same in memory and in the files of a saved document."""
    return () if isinstance(source.reader, ArraysReader) else source.reader.files()


def _sampled_files(source: Source) -> tuple[int, list[tuple[Location, str]]]:
    """How many files it has, and all or many of them with their versions."""
    files = _files(source)
    each_is_a_request = len(files) and isinstance(files[0], str) and is_url(files[0])
    some = _evenly(files, _MOST_REMOTE_SIZES if each_is_a_request else _MOST_SIZES)
    return len(files), list(zip(map(Location, some), file_versions(some), strict=True))


def _names_and_sizes(count: int, files: list[tuple[Location, str]]) -> Iterator[str]:
    yield str(count)
    yield from (f"{file.name} {version.split()[0]}" for file, version in files)


def _content(sources: list[Source]) -> str:
    """Empty where reading it would take requests to a server."""
    parts: list[str] = []
    for source in sources:
        if isinstance(source.reader, ArraysReader):
            parts.append(_digest(source.reader.content(_MOST_BYTES)))
        files = [Location(file) for file in _evenly(_files(source), _MOST_FILES_READ)]
        if any(file.is_remote for file in files):
            return ""
        parts += (_digest(_pieces(file, _MOST_BYTES // len(files))) for file in files)
    return _digest(parts)


def _pieces(file: Location, most: int) -> Iterator[bytes]:
    with suppress(OSError, FeedlineError):  # reading its rows will tell
        if file.is_file():
            size, piece = file.size(), most // _PIECES
            with file.open() as opened:
                for number in range(_PIECES):
                    opened.seek(number * (piece if size <= most else (size - piece) // (_PIECES - 1)))
                    yield opened.read(piece)


def _source_code(functions: list[Any]) -> str:
    """Of the functions as a document would hold them. Empty if one cannot be saved."""
    from feedline.capturing import source_of, source_of_rows

    try:
        texts = [source_of(each) if callable(each) else source_of_rows(each) for each in functions]
        return _digest(ast.unparse(ast.parse(text)) for text in texts)
    except (FeedlineError, SyntaxError, ValueError, RecursionError):
        return ""


def _tokenizers(functions: list[Any]) -> str:
    if not functions:
        return ""
    from feedline.transforms.text.identity import tokenizer_digest

    found = list(filter(None, map(tokenizer_digest, held_by(functions))))
    return _digest(found) if found else ""


def _tables(functions: list[Any]) -> str:
    """The lists, dicts and arrays of plain values that functions only read, such as a vocabulary."""
    parts: list[str | bytes] = []
    for value in (value for function in functions for value in _read_by(function)):
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            parts.append(_evenly(value.reshape(-1), _MOST_BYTES // 8).tobytes())
        elif isinstance(value, dict | list | set):
            items = [*value, *value.values()] if isinstance(value, dict) else value
            plain = [repr(item) for item in items if isinstance(item, str | int | float)]
            parts.append(repr(sorted(plain) if isinstance(value, set) else plain))
    return _digest(parts) if parts else ""


def _read_by(function: Any) -> list[Any]:
    """Of a callable object, the whole numbers that only its `__init__` sets, as one list."""
    if isinstance(function, FunctionType):
        return captured(function) if not is_from_library(function) and _only_reads(function) else []
    if isinstance(function, type) or is_from_library(type(function)):
        return []
    members = [each for kind in type(function).__mro__ for each in vars(kind).values()]
    methods = [each for each in members if isinstance(each, FunctionType) and each.__name__ != "__init__"]
    assigned = {s.argval for method in methods for s in instructions_of(method) if s.opname == "STORE_ATTR"}
    attributes = sorted(getattr(function, "__dict__", {}).items())
    return [[value for name, value in attributes if isinstance(value, int) and name not in assigned]]


def _only_reads(function: FunctionType) -> bool:
    """Otherwise what it refers to may be a count or a cache of its own, which differs from run to run."""
    return not any(
        step.opname in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR")
        or (step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _CHANGING)
        for step in instructions_of(function)
    )
