"""Pointing a document at data that has moved."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from feedline.document.model.catalog import node_type
from feedline.document.model.graph import DocNode, Document
from feedline.document.model.values import map_strings
from feedline.service.job import Job
from feedline.service.request import Request
from feedline.storage.urls import is_url


@dataclass(frozen=True)
class Locate(Request[dict[str, str]]):
    """Given that `old` is now at `new`, where each missing path went: those inside it, and its neighbours."""

    old: Path
    new: Path

    def answer(self, job: Job) -> dict[str, str]:
        return _moves(job.document, self.old, self.new)


def missing_paths(node: DocNode) -> list[str]:
    missing: list[str] = []

    def look(path: str) -> str:
        if not is_url(path) and "{" not in path and not _is_there(path):
            missing.append(path)
        return path

    map_strings(node.params, node_type(node.type).params, path=look)
    return missing


def _is_there(path: str) -> bool:
    return os.path.lexists(path) or next(glob.iglob(path, recursive=True), None) is not None  # noqa: PTH207


def fixed_part(path: str) -> Path:
    """The path itself, or the folder in which a pattern's wildcards begin."""
    return next(each for each in (Path(path), *Path(path).parents) if not set(str(each)) & set("*?"))


def _moves(document: Document, old: Path, new: Path) -> dict[str, str]:
    folders = list(zip((old, *old.parents), (new, *new.parents), strict=False))
    found = {}
    for path in (path for node in document.nodes.values() for path in missing_paths(node)):
        for before, after in folders:
            if Path(path).is_relative_to(before):
                moved = str(after / Path(path).relative_to(before))
                if before == old or _is_there(moved):
                    found[path] = moved
                    break
    return found
