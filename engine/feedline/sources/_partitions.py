"""The columns that Hive, Spark and pyarrow keep in folder names, as in table/lang=de/0.parquet."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np

from feedline.data import TEXT, Column, Failure
from feedline.sources._table import column_spec

if TYPE_CHECKING:
    from feedline.sources._shards import Shards
    from feedline.sources._table import TableSource

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Partitions:
    """A column that the files hold themselves, among the `taken`, is left to them."""

    def __init__(self, source: TableSource, shards: Shards, taken: Container[str]) -> None:
        from feedline.formats.tables.cells import CellType

        self._values = {
            str(file): dict(_pair(folder) for folder in parts[:-1] if "=" in folder[1:])
            for file, parts in zip(shards.files, shards.parts, strict=True)
        }
        self._types = {}
        for name in dict.fromkeys(name for values in self._values.values() for name in values):
            if name not in taken:
                texts = {values.get(name) for values in self._values.values()}
                is_whole = all(_WHOLE.fullmatch(text) for text in texts if text is not None)
                dtype = partial(np.dtype, np.int64 if is_whole and texts != {None} else TEXT)
                self._types[name] = source.cell_type(CellType(name, TEXT, null_is_empty=True), dtype)
        self.specs = {name: column_spec(cells) for name, cells in self._types.items()}

    def column(self, name: str, file: str, rows: int) -> Column:
        import pyarrow as pa

        value, faults = self._types[name].convert(pa.array([self._values[file].get(name)], pa.large_string()))
        return [Failure(faults[0], file)] * rows if faults else value.repeat(rows)


def _pair(folder: str) -> tuple[str, str | None]:
    name, _, value = folder.partition("=")
    return unquote(name), None if value == _NULL else unquote(value)
