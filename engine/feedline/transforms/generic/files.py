"""Loading the files whose paths a column holds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorSpec
from feedline.data.columns import cells, spec_of
from feedline.errors import DataError, PlanError
from feedline.ops import Call, Draws, PathLike, Transform, param
from feedline.storage import Location
from feedline.storage.urls import is_url
from feedline.storage.whole_file import read_whole

_ADVICE = "Correct the path, or set root to the folder that it starts from."


class ReadFile(Transform):
    """Load the file whose path the column holds, as bytes that Decode can turn into an image or a sound."""

    category = "Image files"
    accepts = ("text",)

    root: PathLike | None = param(
        "The folder that relative paths start from. None for the current one.", default=None, editor="folder"
    )
    sound: bool = param("The files are sounds, so previews show them as such.", default=False, kw_only=True)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if self.root is not None and not is_url(self.root) and not Path(self.root).is_dir():
            raise PlanError(f"there is no folder {self.root}. Set root to the folder that holds the files.")
        for spec in specs:
            _require_path(spec)
        role = "encoded_audio" if self.sound else "encoded_image"
        return [TensorSpec(np.dtype(np.uint8), (-1,), role) for _ in specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        for value in values:
            _require_path(spec_of(value))
        return [self._read(value.item()) for value in values]

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        if self.root is None or not is_url(self.root):
            return super().run(columns, call)
        for value in (value for column in columns for value in cells(column)):
            _require_path(spec_of(value))
        root = Location(self.root)
        return [list(root.read_files([str(c.item()) for c in cells(each)], _ADVICE)) for each in columns]

    def files_read(self, columns: Sequence[Column]) -> list[str]:
        names = (name for column in columns for value in cells(column) for name in value.flat)
        if self.root is not None and is_url(self.root):
            return [(Location(self.root) / str(name)).address for name in names]
        return [str(Path(self.root or "", str(name)).absolute()) for name in names]

    def _read(self, name: str) -> Array:
        if not name:
            raise DataError("the path is empty. Fill it in, or filter such rows out.")
        content = read_whole(str(Path(self.root or "", name)), _ADVICE)
        if isinstance(content, Failure):
            raise content.error()
        return content


def _require_path(spec: TensorSpec) -> None:
    if spec.batch_dims:
        raise PlanError("it loads one file a row. Move it ahead of the batch.")
    if (spec.dtype is not None and not spec.is_text) or spec.shape not in (None, (), (1,), (-1,)):
        raise PlanError(f"it needs one path as text, not {spec}. Choose the column that holds the paths.")
