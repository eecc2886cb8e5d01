"""Finds the source that reads each dropped file or folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feedline.document.model.catalog import node_types
from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline.plan.source import Source
from feedline.service.request import FileRequest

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


def recognize(path: Path) -> Recognized:
    if not os.access(path, os.R_OK):
        return Recognized(
            path, problem=f"{path.name} cannot be read. Check that it is there and open to you."
        )
    if _is_pipeline(path):
        return Recognized(path, is_pipeline=True)
    sources = [kind.op for kind in node_types().values() if kind.op and issubclass(kind.op, Source)]
    # Many datasets keep pictures in their folder, so a source that reads plain pictures is asked last.
    for source in sorted(sources, key=lambda each: ".png" in each.suffixes):
        with suppress(OSError, FeedlineError):
            if (params := source.recognize(path)) is not None:
                return Recognized(path, source.kind, to_json(params))
    endings = ", ".join(sorted({suffix for source in sources for suffix in source.suffixes[:1]}))
    return Recognized(
        path, problem=f"No source reads {path.name}. Drop a folder of images, or one of: {endings}."
    )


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
                found.append(recognize(path))
            except Exception as error:  # a plugin's source may raise anything
                found.append(Recognized(path, problem=f"{path.name} could not be examined: {error}"))
        return found
