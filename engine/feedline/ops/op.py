"""The base of everything that can be a node in the editor: sources, dataset ops, transforms and passes."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform, get_type_hints

from feedline.errors import FeedlineError, PlanError
from feedline.ops.params import UNSET, Param, param
from feedline.storage.urls import Url, without_secrets

DECLARED: dict[str, type[Op]] = {}
"""Every op imported so far, by kind. `feedline.registry` imports them all."""


class _Signature:
    """Lets `help()` and notebooks show the parameters, without costing anything at import."""

    def __get__(self, instance: object, owner: type[Op]) -> inspect.Signature:
        if instance is not None:
            raise AttributeError("__signature__")
        kind = inspect.Parameter
        return inspect.Signature(
            [
                kind(
                    p.name,
                    kind.KEYWORD_ONLY if p.kw_only else kind.POSITIONAL_OR_KEYWORD,
                    default=kind.empty if p.required else p.default,
                )
                for p in owner.params()
            ]
        )


@dataclass_transform(field_specifiers=(param,))
class Op:
    """A class whose annotated `param(...)` attributes are its checked, frozen parameters.

    The docstring's first line is the op's help. `class X(Base, kind="x")` sets the name used in files, which
    defaults to the class's; `internal=True` keeps a base class or a pass's product out of the palette.
    """

    kind: ClassVar[str]
    category: ClassVar[str] = "Other"
    """The palette's heading."""
    __signature__ = _Signature()

    def __init_subclass__(cls, kind: str | None = None, internal: bool = False) -> None:
        cls.kind = kind or cls.__name__
        if not internal and not cls.__name__.startswith("_"):
            taken = DECLARED.get(cls.kind)
            # A user's class that happens to share a name must not displace a built-in op.
            if taken is None or not taken.__module__.startswith("feedline."):
                DECLARED[cls.kind] = cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        fields = _fields(type(self))
        try:
            positional = [name for name, field in fields.items() if not field.kw_only]
            if len(args) > len(positional):
                raise PlanError(f"it takes {len(positional)} values without a name, not {len(args)}.")
            for name, value in zip(positional, args, strict=False):
                if kwargs.setdefault(name, value) is not value:
                    raise PlanError(f"{name} is given twice.")
            for name, field in fields.items():
                if field.required and name not in kwargs:
                    raise PlanError(f"{name} needs a value.")
                if name not in kwargs:
                    self.__dict__[name] = field.default
            self._assign(kwargs)
        except FeedlineError as error:
            raise error.at(self.kind, kwargs.get("origin", "")) from None

    def _assign(self, values: Mapping[str, Any]) -> None:
        fields = _fields(type(self))
        for name, value in values.items():
            if name not in fields:
                known = ", ".join(p.name for p in self.params()) or "none"
                raise PlanError(f"there is no parameter {name!r}. Its parameters are: {known}.")
            self.__dict__[name] = value if fields[name].hidden else fields[name].checked(value)
        if not values or not all(fields[name].hidden for name in values):
            self.validate()

    def validate(self) -> None:
        """Raise a PlanError if the parameters, each fine alone, do not go together."""

    @classmethod
    def params(cls) -> list[Param]:
        """The parameters that users see, in order."""
        return [field for field in _fields(cls).values() if not field.hidden]

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or cls.kind).split("\n\n")[0].replace("\n", " ")

    def arguments(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        values = ((p, self.__dict__[p.name]) for p in self.params())
        return {p.name: value for p, value in values if p.required or not _same(value, p.default)}

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        fields = _fields(type(self))
        copy = object.__new__(type(self))
        copy.__dict__.update((name, self.__dict__[name]) for name in fields)
        try:
            copy._assign(changes)
        except FeedlineError as error:
            raise error.at(self.kind) from None
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """Cached properties stay behind, since they may hold open files or a whole table."""
        return {
            name: v for name, v in self.__dict__.items() if not hasattr(getattr(type(self), name, 0), "func")
        }

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _fields(type(self)):
            raise AttributeError(f"{self.kind} is frozen. Use replace({name}=...) to get a changed copy.")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(_same(self.__dict__[p.name], other.__dict__[p.name]) for p in self.params())

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        required = {p.name for p in self.params() if p.required and not p.kw_only}
        shown = (
            brief(value) if name in required else f"{name}={brief(value)}"
            for name, value in self.arguments().items()
        )
        return f"{self.kind}({', '.join(shown)})"


def brief(value: Any) -> str:
    """A parameter's value, short enough for one line of `explain`."""
    if isinstance(value, Enum):
        return repr(value.value)
    if isinstance(value, Path):
        return repr(value.name)
    if isinstance(value, Url):
        return repr(without_secrets(value).rstrip("/").rpartition("/")[2])
    if isinstance(value, tuple):
        return "[" + ", ".join([*map(brief, value[:6]), *["..."] * (len(value) > 6)]) + "]"
    if isinstance(value, Mapping):
        return "{" + ", ".join([*map(repr, list(value)[:6]), *["..."] * (len(value) > 6)]) + "}"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Op):
        return repr(value)
    return str(getattr(value, "__name__", "")) or reprlib.repr(value)


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return list(a) == list(b) and all(_same(a[key], b[key]) for key in a)
    return (a == b) is True  # arrays are the same only if they are one object


_FIELDS: dict[type[Op], dict[str, Param]] = {}


def _fields(cls: type[Op]) -> dict[str, Param]:
    """Resolved on first use rather than at import, which keeps `import feedline` quick."""
    if cls not in _FIELDS:
        _FIELDS[cls] = _resolved_fields(cls)
    return _FIELDS[cls]


def _resolved_fields(cls: type[Op]) -> dict[str, Param]:
    fields: dict[str, Param] = {}
    for base in reversed(cls.__mro__[1:]):
        if issubclass(base, Op):
            fields.update(_fields(base))
    written = {
        name: annotation
        for name, annotation in inspect.get_annotations(cls).items()
        if "ClassVar" not in str(annotation)
    }
    for name, annotation in written.items():
        declared = cls.__dict__.get(name, UNSET)
        field = declared if isinstance(declared, Param) else Param(default=declared)
        if not field.hidden:
            holder = type("Holder", (), {"__annotations__": {name: annotation}, "__module__": cls.__module__})
            field = replace(field, annotation=get_type_hints(holder)[name])
        field = replace(field, name=name)
        if not field.hidden and not field.required:
            field = replace(field, default=field.checked(field.default))
        fields[name] = field
    return dict(sorted(fields.items(), key=lambda item: item[1].kw_only))
