"""Parameters of ops: their declaration, and the checking of values against their annotations."""

from __future__ import annotations

import math
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from feedline.errors import PlanError
from feedline.storage import Location, urls

PathLike: TypeAlias = str | Path
"""As an annotation, a file or folder. It is stored as an absolute Path, or as text if it is a URL."""

Editor = Literal["file", "folder", "column", "dtype", "role", "multiline"]
UNSET: Any = type("Unset", (), {"__repr__": lambda self: "UNSET"})()


@dataclass(frozen=True)
class Param:
    name: str = ""
    annotation: Any = Any
    help: str = ""
    default: Any = UNSET
    initial: Any = UNSET
    minimum: float | None = None
    maximum: float | None = None
    editor: Editor | None = None
    kw_only: bool = False
    hidden: bool = False

    @property
    def required(self) -> bool:
        return self.default is UNSET

    def checked(self, value: Any) -> Any:
        """The value in its stored form: lists become tuples, and paths absolute."""
        try:
            result = _convert(value, self.annotation)
        except _Mismatch:
            raise PlanError(
                f"{self.name} must be {describe(self.annotation)}, not {_Brief().repr(value)}."
            ) from None
        if self.minimum is not None or self.maximum is not None:
            self._check_range(result)
        return result

    def _check_range(self, value: Any) -> None:
        if isinstance(value, tuple):
            for item in value:
                self._check_range(item)
        elif isinstance(value, int | float):
            low = -math.inf if self.minimum is None else self.minimum
            high = math.inf if self.maximum is None else self.maximum
            if not low <= value <= high:
                bounds = f"from {low} to {high}"
                if self.maximum is None or self.minimum is None:
                    bounds = f"at least {low}" if self.maximum is None else f"at most {high}"
                raise PlanError(f"{self.name} must be {bounds}, not {value}.")


def param(
    help: str = "",
    *,
    default: Any = UNSET,
    initial: Any = UNSET,
    minimum: float | None = None,
    maximum: float | None = None,
    editor: Editor | None = None,
    kw_only: bool = False,
    hidden: bool = False,
) -> Any:
    """Declare a parameter of an op.

    `initial` is what a new node in the editor starts with, where there is no `default`. The bounds are
    inclusive and hold for every number in the value. `editor` picks a form field that the annotation cannot.
    A `hidden` parameter is the engine's own: it is not checked, shown, saved or compared.
    """
    return Param("", Any, help, default, initial, minimum, maximum, editor, kw_only or hidden, hidden)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or the annotation alone. Of `PathLike` only `Path` is left."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return tuple(member for member in members if member is not str or Path not in members)


def describe(annotation: Any) -> str:
    """What an annotation accepts, in words."""
    members = alternatives(annotation)
    if len(members) > 1:
        return " or ".join(map(describe, members))
    annotation = members[0]
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return "one of " + ", ".join(map(repr, arguments))
    if origin is tuple and ... not in arguments:
        return f"{len(arguments)} values, each {describe(arguments[0])}"
    if origin in (tuple, Sequence):
        return f"a list, each item {describe(arguments[0])}"
    if origin is Mapping:
        return f"a dict from {describe(arguments[0])} to {describe(arguments[1])}"
    if origin is Callable:
        return "a function"
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return "one of " + ", ".join(repr(member.value) for member in annotation)
    return _WORDS.get(annotation) or f"a {(origin or annotation).__name__}"


_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text",
    Path: "a path",
    NoneType: "None",
    Any: "any value",
}


class _Brief(reprlib.Repr):
    def repr_str(self, value: str, level: int) -> str:
        return super().repr_str(urls.without_secrets(value), level)


class _Mismatch(Exception):
    pass


def _convert(value: Any, annotation: Any) -> Any:
    if isinstance(value, np.generic) or (annotation is not Any and getattr(value, "shape", None) == ()):
        value = np.asarray(value).item()
    for member in alternatives(annotation):
        try:
            return _convert_to(value, member, get_origin(member), get_args(member))
        except _Mismatch:
            continue
    raise _Mismatch


def _convert_to(value: Any, kind: Any, origin: Any, arguments: tuple[Any, ...]) -> Any:
    if kind is Any:
        return value
    if kind is int or kind is float:
        if type(value) is int or (kind is float and type(value) is float):
            return kind(value)
    elif kind is Path:
        if isinstance(value, Location):
            value = value.address
        if urls.is_url(value):
            return urls.checked(value)
        if isinstance(value, os.PathLike) or (isinstance(value, str) and value and "\0" not in value):
            return Path(os.path.abspath(Path(value).expanduser()))  # noqa: PTH100 (resolve() would follow links)
    elif origin is Literal:
        if isinstance(value, str | int) and value in arguments:
            return value
    elif origin in (tuple, Sequence):
        return _convert_items(value, arguments, fixed=origin is tuple and ... not in arguments)
    elif origin is Mapping:
        if isinstance(value, Mapping):
            return {_convert(k, arguments[0]): _convert(v, arguments[1]) for k, v in value.items()}
    elif origin is Callable:
        if callable(value):
            return value
    elif isinstance(kind, type) and issubclass(kind, Enum):
        for member in kind:
            if isinstance(value, str | int | Enum) and value in (member, member.value):
                return member
    elif isinstance(value, origin or kind):
        return value
    raise _Mismatch


def _convert_items(value: Any, arguments: tuple[Any, ...], fixed: bool) -> tuple[Any, ...]:
    if hasattr(value, "__array__"):  # also a torch tensor or a pandas column
        value = np.asarray(value).tolist()
    if not isinstance(value, list | tuple | range) or (fixed and len(value) != len(arguments)):
        raise _Mismatch
    if fixed:
        return tuple(map(_convert, value, arguments))
    item = arguments[0]
    if item in (int, float, str) and set(map(type, value)) <= {item}:
        return tuple(value)  # a million sample weights should not be converted one by one
    return tuple(_convert(each, item) for each in value)
