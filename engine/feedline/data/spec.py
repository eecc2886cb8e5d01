"""What is known about a column before any row is read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from feedline.data.skeleton import Skeleton
from feedline.errors import PlanError

Role: TypeAlias = str
"""The name of a role in `feedline.roles`, such as image, boxes or label."""
BoxFormat = Literal["xyxy", "xywh", "cxcywh", "xyxy_fraction", "xywh_fraction", "cxcywh_fraction"]
TEXT: np.dtype[Any] = np.dtype(str)


def plain_dtype(dtype: Any) -> np.dtype[Any]:
    """The dtype without a string width."""
    resolved: np.dtype[Any] = np.dtype(dtype)
    if resolved.kind in "OUT":
        return TEXT
    return np.dtype(bytes) if resolved.kind == "S" else resolved


@dataclass(frozen=True)
class TensorSpec:
    """One column of a row. None means not known, and -1 is a dimension that varies."""

    dtype: np.dtype[Any] | None = None
    shape: tuple[int, ...] | None = None
    role: Role | None = None
    layout: Literal["HWC", "CHW", "HW"] | None = None
    channels: str | None = None
    """The channel order, such as RGB, BGR, RGBA or L."""
    value_range: tuple[float, float] | None = None
    normalized: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """Per channel (mean, std) such that `value * std + mean` gives the pixels back on the 0-255 scale."""
    class_names: tuple[str, ...] | None = None
    """For a label: the name of each class, by its number."""
    batch_dims: int = 0
    """How many leading dimensions were added by batching."""
    ragged: bool = False
    """The value is a TensorList, whose length is the first dimension."""
    pad_value: int | float | None = None
    """What a padded batch fills it with, unless told otherwise."""
    ignore_value: int | None = None
    """The value that is no class. A mask's new border gets it."""
    sample_rate: int | None = None
    """For a sound: samples per second."""
    box_format: BoxFormat | None = None
    """None is x1, y1, x2, y2 in pixels."""
    skeleton: Skeleton | None = None
    details: tuple[tuple[str, Any], ...] = ()
    """Whatever else its role needs, as names and hashable values. Files keep the numbers and text."""

    def __post_init__(self) -> None:
        if self.dtype is not None:
            object.__setattr__(self, "dtype", plain_dtype(self.dtype))
        if self.shape is not None:
            object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))

    def replace(self, **changes: Any) -> TensorSpec:
        return replace(self, **changes)

    def detail(self, name: str, default: Any = None) -> Any:
        return dict(self.details).get(name, default)

    def with_details(self, **details: Any) -> TensorSpec:
        return replace(self, details=tuple(sorted({**dict(self.details), **details}.items())))

    def meaning(self) -> TensorSpec:
        """What its values stand for, without how they are stored: as much as code of a user's may keep."""
        unknown = dict.fromkeys(("dtype", "shape", "layout", "channels", "value_range", "normalized"))
        return self.replace(ragged=False, **unknown)

    @property
    def is_fixed(self) -> bool:
        """Whether every row is known to have this very dtype and shape."""
        return self.dtype is not None and self.shape is not None and -1 not in self.shape

    @property
    def is_text(self) -> bool:
        return self.dtype is not None and self.dtype.kind == "U"

    def __str__(self) -> str:
        dtype = "?" if self.dtype is None else "str" if self.is_text else self.dtype.name
        shape = "?" if self.shape is None else ", ".join(map(str, self.shape))
        notes = [self.role, self.layout, self.channels, self.box_format]
        notes += [f"{self.sample_rate} Hz" if self.sample_rate else None]
        notes += [None if self.ignore_value is None else f"ignore {self.ignore_value}"]
        notes += ["normalized" if self.normalized else None, "ragged" if self.ragged else None]
        return " ".join([f"{dtype}[{shape}]", *(note for note in notes if note)])


def _plain_details(pairs: Iterable[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    return tuple((str(name), value) for name, value in pairs if isinstance(value, int | float | str))


_FROM_JSON: dict[str, Any] = {
    "pad_value": lambda value: value if isinstance(value, int) else float(value),
    "ignore_value": int,
    "sample_rate": int,
    "box_format": lambda name: {each: each for each in get_args(BoxFormat)}[name],
    "skeleton": lambda parts: Skeleton.of(**parts),
    "details": _plain_details,
}


def role_facts_to_json(spec: TensorSpec) -> dict[str, Any]:
    """What a spec carries for its role, for a file to keep."""
    facts = {name: getattr(spec, name) for name in _FROM_JSON}
    facts |= {"skeleton": spec.skeleton and vars(spec.skeleton), "details": _plain_details(spec.details)}
    return {name: value for name, value in facts.items() if value not in (None, ())}


def role_facts_from_json(described: Mapping[str, Any]) -> dict[str, Any]:
    """As arguments of TensorSpec. A file may hold anything, so each is converted or refused."""
    try:
        return {name: convert(described[name]) for name, convert in _FROM_JSON.items() if name in described}
    except PlanError as error:
        raise ValueError(error.reason) from None


def common_shape(a: tuple[int, ...] | None, b: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """The most exact shape that describes both."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else -1 for x, y in zip(a, b, strict=True))


class Schema(Mapping[str, TensorSpec]):
    """The columns of a row, in order."""

    def __init__(self, columns: Mapping[str, TensorSpec] | Iterable[tuple[str, TensorSpec]] = ()) -> None:
        self._columns: dict[str, TensorSpec] = {}
        for name, spec in columns.items() if isinstance(columns, Mapping) else columns:
            if name in self._columns:
                raise PlanError(f"there would be two columns named {name!r}. Rename or drop one of them.")
            self._columns[name] = spec

    def __getitem__(self, name: str) -> TensorSpec:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def require(self, names: Iterable[str]) -> list[TensorSpec]:
        """The specs of these columns, or an error that lists the columns there are."""
        try:
            return [self._columns[name] for name in names]
        except KeyError as missing:
            there = ", ".join(map(repr, self))
            raise PlanError(f"there is no column {missing.args[0]!r}. Choose from: {there}.") from None

    def with_role(self, role: Role) -> list[str]:
        return [name for name, spec in self.items() if spec.role == role]

    def __repr__(self) -> str:
        return "Schema(" + ", ".join(f"{name}: {spec}" for name, spec in self.items()) + ")"


def is_batched(schema: Schema) -> bool:
    return any(spec.batch_dims for spec in schema.values())
