"""What the table sources share: declared types, class numbers and roles."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.data import TEXT, Failure, Role, TensorSpec
from feedline.data.columns import cells as cells_of
from feedline.errors import PlanError
from feedline.formats.records.stored import flatten
from feedline.ops import param
from feedline.plan.source import StreamReader
from feedline.sources._shards import FileSource

if TYPE_CHECKING:
    from feedline.formats.tables.arrow_columns import Leaf
    from feedline.formats.tables.cells import CellType

_TYPES = (
    "str", "class", "json", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
)  # fmt: skip
_MAX_CLASSES = 100_000
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][-+]\d{1,3})?")


class TableSource(FileSource, internal=True):
    types: Mapping[str, str] = param(
        "The type of some columns: str, bool, int32, float32 and so on; json to keep a nested value whole, "
        "as its text; or class to number the distinct values in sorted order, which reads the files once.",
        default={},
        kw_only=True,
    )
    class_names: Mapping[str, Sequence[str]] = param(
        "For a column of text labels, its classes in order. Each label becomes its position.",
        default={},
        kw_only=True,
    )
    fill: Mapping[str, str | int | float | bool | Sequence[Any]] = param(
        "What a column's missing values become. Otherwise they are NaN in floats, empty in text, and errors "
        "elsewhere.",
        default={},
        kw_only=True,
    )

    def _assign(self, values: Mapping[str, Any]) -> None:
        if isinstance(types := values.get("types"), Mapping):
            values = {**values, "types": {name: _type_name(kind) for name, kind in types.items()}}
        if isinstance(fill := values.get("fill"), Mapping):  # a document cannot hold bytes
            values = {**values, "fill": {k: list(v) if isinstance(v, bytes) else v for k, v in fill.items()}}
        super()._assign(values)

    def validate(self) -> None:
        for name, kind in self.types.items():
            if kind not in _TYPES:
                raise PlanError(f"the type of {name!r} must be one of {', '.join(_TYPES)}, not {kind!r}.")
        for name, classes in self.class_names.items():
            if not classes or len(set(classes)) < len(classes):
                raise PlanError(f"the class_names of {name!r} must list each class once.")

    def open_table(self) -> StreamReader:
        """Open it, taking a column of the type "class" that has no class_names as text."""
        raise PlanError("a table must define open_table().")

    def open(self) -> StreamReader:
        reader = self.open_table()
        reader.schema.require([*self.types, *self.class_names, *self.fill])
        unnamed = [
            name for name, kind in self.types.items() if kind == "class" and name not in self.class_names
        ]
        if not unnamed:
            return reader
        return self.replace(class_names={**self.class_names, **_distinct(reader, unnamed)}).open_table()

    def declared(self, name: str) -> np.dtype[Any] | None:
        kind = self.types.get(name)
        if name in self.class_names:
            return np.dtype(kind if kind and "int" in kind else np.int32)
        return None if kind is None else TEXT if kind in ("str", "class", "json") else np.dtype(kind)

    @property
    def whole(self) -> set[str]:
        """The columns that are JSON text."""
        return {name for name, kind in self.types.items() if kind == "json"}

    def cell_type(
        self, base: CellType, infer: Callable[[], np.dtype[Any]], leaf: Leaf | None = None
    ) -> CellType:
        """`base`, with what the user declared for its column, or else the inferred dtype."""
        dtype, fill, classes = (
            self.declared(base.name),
            self.fill.get(base.name),
            self.class_names.get(base.name),
        )
        if classes and dtype is not None and len(classes) - 1 > np.iinfo(dtype).max:
            raise PlanError(f"the classes of {base.name!r} do not fit {dtype}. Choose a wider type.")
        is_json = base.name in self.whole or bool(leaf and leaf.is_whole)
        if leaf and leaf.is_binary and isinstance(fill, str):
            fill = tuple(fill.encode())
        elif isinstance(fill, Sequence) and not isinstance(fill, str):
            fill = tuple(fill)
        if isinstance(fill, tuple) and not (is_json or (leaf and (leaf.dims or leaf.is_binary))):
            raise PlanError(f"the column {base.name!r} holds single values, so its fill cannot be a list.")
        cells = replace(
            base,
            dtype=infer() if dtype is None else dtype,
            declared=dtype is not None,
            classes=None if classes is None else tuple(classes),
            fill=base.fill if fill is None else fill,
            is_json=is_json,
        )
        _ = cells.filling, is_json or cells.list_filling  # they refuse a fill that the column cannot hold
        return cells


def column_spec(cells: CellType, shape: tuple[int, ...] = ()) -> TensorSpec:
    role: Role | None = None
    name = cells.name.lower()
    if cells.is_json:
        return TensorSpec(TEXT, ())
    if cells.classes is not None or name == "label" or (name == "labels" and not shape):
        role = "label"
    elif cells.dtype == TEXT and len(shape) < 2:
        role = "tokens" if shape else "text"
    return TensorSpec(cells.dtype, shape, role, class_names=cells.classes)


def _type_name(kind: Any) -> Any:
    """Python's and NumPy's types by name, so that they can be saved."""
    if isinstance(kind, type | np.dtype) or kind in ("int", "float"):
        dtype = np.dtype(kind)
        return "str" if dtype.kind == "U" else dtype.name
    return kind


def _distinct(reader: StreamReader, names: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {name: set() for name in names}
    for run in reader.scan(names, by_chunk=True):
        for name, column in (run() if callable(run) else run).items():
            for value in cells_of(column) if isinstance(column, list) else [column]:
                found[name].update(() if isinstance(value, Failure) else flatten(value)[0].tolist())
            if len(found[name]) > _MAX_CLASSES:
                raise PlanError(
                    f"the column {name!r} has more than {_MAX_CLASSES:,} classes. Keep it as text."
                )
    return {name: _classes(name, values - {""}) for name, values in found.items()}


def _classes(name: str, values: set[str]) -> list[str]:
    if not values:
        raise PlanError(f"the column {name!r} has no values to make classes of. Check the files.")
    spellings: dict[str | Decimal, str] = {}
    for value in sorted(values):
        other = spellings.setdefault(_meaning(value), value)
        if other != value and len(other + value) > 2:  # "a" and "A" are classes of handwriting
            raise PlanError(
                f"the column {name!r} has both {other!r} and {value!r}. Spell them alike or, if they are two "
                "classes, list the classes in class_names."
            )
    return sorted(sorted(values), key=Decimal) if all(map(_NUMBER.fullmatch, values)) else sorted(values)


def _meaning(label: str) -> str | Decimal:
    """Equal for two spellings of one word or number."""
    label = unicodedata.normalize("NFKC", label).strip(" ")
    return Decimal(label) if _NUMBER.fullmatch(label) else label.strip(" .").casefold()
