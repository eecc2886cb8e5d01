"""The bundled example pipelines."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from feedline_studio.resources import asset

FIRST = asset("examples/classification.feedline")


@dataclass(frozen=True)
class Example:
    path: Path
    title: str
    description: str
    icon: str


def examples() -> list[Example]:
    index = FIRST.with_name("index.json")
    entries = json.loads(index.read_text(encoding="utf-8")) if index.exists() else []
    return [Example(index.with_name(e["file"]), e["title"], e["description"], e["icon"]) for e in entries]


def is_example(path: Path) -> bool:
    return path.resolve().parent == FIRST.parent
