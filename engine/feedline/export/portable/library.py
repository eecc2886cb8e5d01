"""The helper definitions that a script may need, and the refusals that stop one from being written."""

from __future__ import annotations

import ast
import inspect
import symtable
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from feedline.errors import DocumentError
from feedline.export.script import Script
from feedline.export.syntax import Code, call, literal
from feedline.export.user_code import Import
from feedline.ops import Op
from feedline.ops.op import brief

T = TypeVar("T")

_IMPORTS = (
    "import gzip, io, json, re, unicodedata",
    "import numpy as np",
    "from collections import Counter",
    "from functools import partial",
    "from itertools import chain, islice",
    "from pathlib import Path",
    "from PIL import Image, ImageOps",
    "from pyarrow import parquet",
)
_OF_NO_EFFECT = ("stream", "pure", "processes", "inplace")


class Inexpressible(Exception):
    """Its text says what the target lacks. The writer adds the node, and goes on to find the rest."""


def require(condition: object, lack: str) -> None:
    if not condition:
        raise Inexpressible(lack)


def require_known(op: Op | Mapping[str, Any], known: Collection[str]) -> None:
    """A parameter that nobody has taught the target must keep its default."""
    given = (op.arguments() if isinstance(op, Op) else op).items()
    unknown = [f"{name}={brief(v)}" for name, v in given if name not in known and name not in _OF_NO_EFFECT]
    require(not unknown, f"it has no counterpart for {', '.join(unknown)}")


def by_rule(rule: Callable[..., T] | None, op: Op, *context: Any) -> T:
    """Call a rule with `context`, and then with the op's parameters that the rule's signature names."""
    if rule is None or not type(op).__module__.startswith("feedline."):
        raise Inexpressible("it has no such op")
    names = list(inspect.signature(rule).parameters)[len(context) :]
    require_known(op, names)
    return rule(*context, **{name: vars(op)[name] for name in names})


def refusal(title: str, lacks: dict[tuple[str, str, str], None]) -> DocumentError:
    """One error for all that is listed, as (origin, kind, lack)."""
    listing = "".join(f"\n- {kind} ({origin}): {lack}." for origin, kind, lack in lacks)
    origin, kind, _ = next(iter(lacks))
    advice = "Change or bypass these nodes, or export to python"
    return DocumentError(
        f"{title} cannot express this pipeline. {advice}:{listing}", node=kind, origin=origin
    )


@cache
def _definitions(package: str) -> dict[str, str]:
    """Top-level blocks by name. Two blank lines part them."""
    texts = (files(name).joinpath("helpers.py.in").read_text("utf-8") for name in (__package__, package))
    blocks = [block.strip() for text in texts for block in text.split("\n\n\n")]
    heads = (ast.parse(block).body[0] for block in blocks)
    return {getattr(h, "name", b.partition(" ")[0]): b for h, b in zip(heads, blocks, strict=True)}


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced())
    for inner in scope.get_children():
        yield from _global_names(inner)


class Library:
    """Puts into a script the imports and helpers that its code names, and only those."""

    def __init__(self, package: str, imports: Collection[str]) -> None:
        self._definitions = _definitions(package)
        self._imported = {each.name for text in (*_IMPORTS, *imports) for each in Import.parse(text)}
        self._added: set[str] = set()
        # Declared as imports, so that neither a variable nor the user's code takes a helper's name.
        self.statements = [*_IMPORTS, *imports, *(f"import {name}" for name in self._definitions)]

    def supply(self, script: Script, source: str) -> None:
        for name in dict.fromkeys(_global_names(symtable.symtable(source, "<script>", "exec"))):
            if name in self._imported:
                script.use(name)
            elif name in self._definitions and name not in self._added:
                self._added.add(name)
                self.supply(script, self._definitions[name])
                script.define(self._definitions[name])


def literals(**values: Any) -> dict[str, Code]:
    """Keyword arguments, without those that are None."""
    return {name: literal(value) for name, value in values.items() if value is not None}


def bound(function: str, **values: Any) -> Code:
    named = literals(**values)
    return call("partial", function, **named) if named else function
