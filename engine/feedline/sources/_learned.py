"""Keeping what a table's first rows showed, so that each rank and each resume need not fetch them again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from feedline.plan.source import Source
from feedline.storage import Location
from feedline.storage.atomic import write_atomically
from feedline.storage.folders import cache_folder
from feedline.storage.urls import unsigned

_RULES = 1
"""Raise it when the same rows come to give other columns or types."""


def learned(source: Source, files: Sequence[Location], learn: Callable[[], tuple[Any, int]]) -> Any:
    """`learn` gives plain data, and how many of the first files it has read for it."""
    if not files[0].is_remote:
        return learn()[0]
    settings = {p.name: vars(source)[p.name] for p in source.params() if p.name != "paths"}
    key = repr((_RULES, source.kind, settings, [unsigned(file.address) for file in files]))
    path = cache_folder("columns") / hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
    with suppress(OSError, ValueError):
        versions, found = json.loads(path.read_bytes())
        if versions == [file.version() for file in files[: len(versions)]]:
            return found
    found, count = learn()
    versions = [file.version() for file in files[:count]]
    if all(each.partition(" ")[2] for each in versions):  # a size alone would not show a change
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps([versions, found]).encode())
    return found
