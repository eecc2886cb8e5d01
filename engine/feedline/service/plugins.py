"""Another machine's plugins as plain data, and stand-ins for them that give the palette and the forms.

A stand-in has a plugin's name, help, parameters and ports, and none of its code.
"""

from __future__ import annotations

from collections import abc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from enum import Enum
from functools import reduce
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline.ops.op import DECLARED, Op
from feedline.ops.params import UNSET, Param
from feedline.registry import all_ops
from feedline.roles.base import role_names
from feedline.service.codec import class_name, descendants
from feedline.transforms.text.vocab import Vocabulary

_SIMPLE: dict[str, Any] = {
    **{each.__name__: each for each in (int, float, bool, str, Path, NoneType)},
    "...": ...,
    "function": abc.Callable[..., Any],
}
_GENERIC: dict[str, Any] = {"tuple": tuple, "Sequence": abc.Sequence, "Mapping": abc.Mapping}


@dataclass(frozen=True)
class TypeInfo:
    name: str
    arguments: tuple[TypeInfo, ...] = ()
    choices: tuple[str | int | None, ...] = ()

    @classmethod
    def of(cls, annotation: Any) -> TypeInfo:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Literal:
            return cls("choice", choices=tuple(to_json(arguments)))
        if origin is abc.Callable:
            return cls("function")
        if origin in (Union, UnionType) or (origin in _GENERIC.values() and arguments):
            return cls(
                origin.__name__ if origin in _GENERIC.values() else "union", tuple(map(cls.of, arguments))
            )
        if origin is None and isinstance(annotation, type) and issubclass(annotation, Enum):
            values = tuple(member.value for member in annotation)
            return cls("choice", choices=values) if set(map(type, values)) <= {str, int} else cls("any")
        if origin is None and isinstance(annotation, type) and issubclass(annotation, Op | Vocabulary):
            return cls(class_name(_built_in(annotation)))
        return cls(next((name for name, each in _SIMPLE.items() if each is annotation), "any"))

    def annotation(self) -> Any:
        arguments = tuple(each.annotation() for each in self.arguments)
        if self.name == "choice":
            return Literal[self.choices]
        if self.name == "union":
            return reduce(or_, arguments)
        if self.name in _GENERIC:
            return _GENERIC[self.name][arguments]
        return _SIMPLE.get(self.name) or _class_named(self.name) or Any


@dataclass(frozen=True)
class ParamInfo:
    name: str
    type: TypeInfo
    help: str
    values: dict[str, Any]
    """Its default and its initial value, if it has them, as a document would hold them."""
    minimum: float | None
    maximum: float | None
    editor: str | None
    kw_only: bool
    hidden: bool

    @classmethod
    def of(cls, param: Param) -> ParamInfo:
        values: dict[str, Any] = {}
        for name in ("default", "initial"):
            if (value := getattr(param, name)) is not UNSET:
                values[name] = None
                with suppress(FeedlineError):
                    values[name] = to_json(value)
        return cls(type=TypeInfo.of(param.annotation), values=values, **_shared_fields(param))

    def param(self) -> Param:
        default, initial = (self.values.get(name, UNSET) for name in ("default", "initial"))
        return Param(
            annotation=self.type.annotation(), default=default, initial=initial, **_shared_fields(self)
        )


def _shared_fields(param: Param | ParamInfo) -> dict[str, Any]:
    names = {each.name for each in fields(Param)} & {each.name for each in fields(ParamInfo)}
    return {name: getattr(param, name) for name in names}


@dataclass(frozen=True)
class OpInfo:
    kind: str
    base: str
    """The built-in class that it extends."""
    help: str
    params: tuple[ParamInfo, ...]
    traits: dict[str, Any] = field(default_factory=dict)
    """The plain class attributes of that base to which it gives other values, such as its category."""

    @classmethod
    def of(cls, op: type[Op]) -> OpInfo:
        base = _built_in(op)
        values = {name: getattr(op, name) for name in _traits(base)}
        traits = {
            name: each for name, each in values.items() if _is_plain(each) and each != getattr(base, name)
        }
        return cls(op.kind, class_name(base), op.__doc__ or "", tuple(map(ParamInfo.of, op.params())), traits)

    def stand_in(self) -> type[Op]:
        base = _class_named(self.base)
        base = base if base is not None and issubclass(base, Op) else Op
        params = [each.param() for each in self.params]
        body = {name: value for name, value in self.traits.items() if name in _traits(base)}
        body |= {
            "__doc__": self.help or None,
            "__module__": "remote",
            "params": classmethod(lambda _: [*params]),
        }
        made: Callable[..., type[Op]] = type(base)
        return made("StandIn", (base,), body, kind=self.kind, internal=True)


@dataclass(frozen=True)
class Plugins:
    ops: tuple[OpInfo, ...] = ()
    roles: tuple[str, ...] = ()
    """All of them, for the forms that offer a choice."""

    @classmethod
    def installed(cls) -> Plugins:
        ops = (op for op in all_ops().values() if not _is_built_in(op))
        return cls(tuple(map(OpInfo.of, ops)), tuple(role_names()))

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """They take the place of this process's own plugins."""
        before = all_ops()
        built_in = {kind: op for kind, op in before.items() if _is_built_in(op)}
        _declare({each.kind: each.stand_in() for each in self.ops} | built_in)
        try:
            yield
        finally:
            _declare(before)


def _declare(ops: dict[str, type[Op]]) -> None:
    DECLARED.update(ops)
    for kind in DECLARED.keys() - ops.keys():
        del DECLARED[kind]


def _is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("feedline.")


def _built_in(kind: type) -> type:
    return next(filter(_is_built_in, kind.__mro__))


def _class_named(name: str) -> type | None:
    known = (*descendants(Op), *descendants(Vocabulary))
    return next((each for each in known if _is_built_in(each) and class_name(each) == name), None)


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value))
        if type(value) is tuple
        else type(value) in (NoneType, bool, int, float, str)
    )


def _traits(base: type) -> list[str]:
    return [n for n in dir(base) if not n.startswith("_") and n != "kind" and _is_plain(getattr(base, n, ()))]
