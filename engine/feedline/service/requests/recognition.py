"""Finds the source that reads each dropped file or folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feedline.document.model.catalog import node_type
from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.plan import Source
from feedline.plan.options import Options
from feedline.service.request import FileRequest, sentence
from feedline.storage import Location

if TYPE_CHECKING:
    from feedline.layouts import Layout

_LARGEST_PIPELINE = 2**22
"""Bytes. A larger JSON file is taken for data, since parsing it would hold up the window."""


@dataclass(frozen=True)
class Recognized:
    path: Path
    kind: str = ""
    """Of the source that reads it. Empty if none does."""
    params: dict[str, Any] = field(default_factory=dict)
    is_pipeline: bool = False
    problem: str = ""
    title: str = ""
    """Of the layout, such as "YOLO, split train"."""
    remark: str = ""


def recognize(path: Path) -> list[Recognized]:
    """One for each layout that fits."""
    from feedline.layouts import layouts

    if not os.access(path, os.R_OK):
        return [
            Recognized(path, problem=f"{path.name} cannot be read. Check that it is there and open to you.")
        ]
    if _is_pipeline(path):
        return [Recognized(path, is_pipeline=True)]
    try:
        found = layouts(Location(path))
    except FeedlineError as error:
        reason = error.reason if error.place == str(path) else sentence(error)
        return [Recognized(path, problem=f"No source reads {path.name}: {reason}")]
    return [_described(path, layout) for layout in found]


def _described(path: Path, layout: Layout) -> Recognized:
    from feedline.sources._annotated import AnnotatedSource
    from feedline.sources._table import TableSource
    from feedline.sources.image_folder import ImageFolder

    choice, (split, *_) = layout.first, layout.splits
    title = node_type(choice.source.kind).title
    title += "".join(f" with {name}" for name in ("masks", "metadata") if name in choice.params)
    guesses = " and ".join(choice.guesses())
    rest = (
        f"{layout.rest([split])} {f'Check its {guesses}, which the file does not tell.' if guesses else ''}"
    )
    if issubclass(choice.source, AnnotatedSource | ImageFolder):
        rest = f"{rest.strip()} Right-click it to add a recipe."
    params = dict(choice.params)
    if issubclass(choice.source, TableSource):
        with suppress(OSError, FeedlineError):  # its node will show that
            params, advice = _fitted(choice.source(**params), params)
            rest = f"{rest.strip()} {advice}"
    title += f", split {split}" if split else ""
    return Recognized(path, choice.source.kind, to_json(params), title=title, remark=rest.strip())


def _fitted(table: Source, params: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The parameters that suit what a table holds, and what to add next."""
    from feedline.checks.row_reader import RowReader
    from feedline.checks.rules.file_columns import file_columns
    from feedline.transforms.text.chat import split_conversations

    if names := split_conversations(table.schema):
        return {**params, "types": dict.fromkeys(names, "json")}, "It holds conversations: add ChatTemplate."
    for column in file_columns(table, RowReader(Options(), Cancel(), ResultCache(), None)):
        return params, f"{column} To load them, add {column.decoder}."
    return params, ""


def _is_pipeline(path: Path) -> bool:
    """Whether it is a Feedline document or MindSpore's serialized JSON."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix == ".json" and path.stat().st_size <= _LARGEST_PIPELINE:
        with suppress(ValueError, RecursionError):
            content = json.loads(path.read_bytes())
            return isinstance(content, dict) and "op_type" in content
    return suffix == ".feedline"


@dataclass(frozen=True)
class Recognize(FileRequest[list[Recognized]]):
    paths: tuple[Path, ...]

    def perform(self) -> list[Recognized]:
        found = []
        for path in self.paths:
            try:
                found += recognize(path)
            except Exception as error:  # a plugin's source may raise anything
                found.append(Recognized(path, problem=f"{path.name} could not be examined: {error}"))
        return found
