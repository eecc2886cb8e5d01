"""Paths relative to a document or a script, so that a project's folder can move."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path, PurePath

from feedline.document.model.catalog import node_type
from feedline.document.model.graph import Document
from feedline.document.model.values import map_strings
from feedline.storage.urls import is_url


def folder_of(file: str | os.PathLike[str]) -> Path:
    """Where the file really is, so that `..` means the same by whichever link it was opened."""
    return Path(os.path.realpath(file)).parent


def absolute(path: str, folder: Path) -> str:
    if is_url(path):
        return path
    return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111 (Path's raises for unknown users)


def relative(path: str, file: str | os.PathLike[str]) -> str:
    """With forward slashes. It stays absolute only where no relative path leads there, as across drives."""
    if is_url(path):
        return path
    folder = folder_of(file)
    try:
        # The data may have been named through the same link as the file, which is the shorter way.
        short = os.path.relpath(path, Path(file).absolute().parent)
        if os.path.realpath(absolute(f"./{short}", folder)) != os.path.realpath(path):
            short = os.path.relpath(path, folder)
    except ValueError:
        return path
    return "./" * short.startswith("~") + PurePath(short).as_posix()


def with_paths(document: Document, change: Callable[[str], str]) -> Document:
    """The document with every path in its parameters changed."""
    nodes = {
        key: node.replace(params=map_strings(node.params, node_type(node.type).params, path=change))
        for key, node in document.nodes.items()
    }
    return document.replace(nodes=nodes)
