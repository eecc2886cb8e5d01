"""What the table sources share: declared types, class numbers and roles."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.data import TEXT, Failure, Role, Schema, TensorSpec
from feedline.data.columns import cells as cells_of
from feedline.errors import PlanError
from feedline.ops import param
from feedline.plan.source import Source, StreamReader
from feedline.sources._files import files_in

if TYPE_CHECKING:
    from feedline.formats.tables.cells import CellType

_TYPES = (
    "str", "class", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
)  # fmt: skip
_MAX_CLASSES = 100_000
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][-+]\d{1,3})?")


class FileSource(Source, internal=True):
    """A source whose first parameter takes files, patterns and folders."""

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if not path.is_dir():
            return super().recognize(path)
        names = [file.name.lower() for file in files_in(path)]
        names = [name for name in names if not name.startswith(("_", "readme", "license"))]
        has_folders = any(entry.is_dir() and entry.name[0] != "." for entry in path.iterdir())
        ours = names and not has_folders and all(name.endswith(cls.suffixes) for name in names)
        return {cls.params()[0].name: path} if ours else None


class TableSource(FileSource, internal=True):
    types: Mapping[str, str] = param(
        "The type of some columns: str, bool, int32, float32 and so on, or class to number the distinct "
        "values in sorted order, which reads the files once.",
        default={},
        kw_only=True,
    )
    class_names: Mapping[str, Sequence[str]] = param(
        "For a column of text labels, its classes in order. Each label becomes its position.",
        default={},
        kw_only=True,
    )
    fill: Mapping[str, str | int | float] = param(
        "What a column's missing values become. Otherwise they are NaN in floats, and errors elsewhere.",
        default={},
        kw_only=True,
    )

    def _assign(self, values: Mapping[str, Any]) -> None:
        if isinstance(types := values.get("types"), Mapping):
            values = {**values, "types": {name: _type_name(kind) for name, kind in types.items()}}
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
        return None if kind is None else TEXT if kind in ("str", "class") else np.dtype(kind)

    def cell_type(self, base: CellType, infer: Callable[[], np.dtype[Any]]) -> CellType:
        """`base`, with what the user declared for its column, or else the inferred dtype."""
        dtype, fill, classes = (
            self.declared(base.name),
            self.fill.get(base.name),
            self.class_names.get(base.name),
        )
        if classes and dtype is not None and len(classes) - 1 > np.iinfo(dtype).max:
            raise PlanError(f"the classes of {base.name!r} do not fit {dtype}. Choose a wider type.")
        cells = replace(
            base,
            dtype=infer() if dtype is None else dtype,
            declared=dtype is not None,
            classes=None if classes is None else tuple(classes),
            fill=base.fill if fill is None else str(fill),
        )
        _ = cells.filling  # refuses a fill that the column cannot hold
        return cells


def column_spec(cells: CellType, shape: tuple[int, ...] = ()) -> TensorSpec:
    role: Role | None = None
    name = cells.name.lower()
    if cells.classes is not None or name == "label" or (name == "labels" and not shape):
        role = "label"
    elif cells.dtype == TEXT and len(shape) < 2:
        role = "tokens" if shape else "text"
    return TensorSpec(cells.dtype, shape, role, class_names=cells.classes)


def schema_of(columns: Iterable[CellType]) -> Schema:
    return Schema((cells.name, column_spec(cells)) for cells in columns)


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
                found[name].update(() if isinstance(value, Failure) else value.ravel().tolist())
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
