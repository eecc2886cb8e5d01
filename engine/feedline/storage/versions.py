"""Telling whether a file has changed, without reading it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from feedline.storage.location import Location
from feedline.storage.urls import is_url
from feedline.storage.waiting import at_once


def file_version(file: str | os.PathLike[str] | Location) -> str:
    """As `Location.version`, but with no object made for each of a million paths."""
    if isinstance(file, Location) or is_url(file):
        return Location(file).version()
    try:
        return version_of(os.stat(file))  # noqa: PTH116
    except (OSError, ValueError):
        return "missing"


def file_versions(files: Sequence[str | os.PathLike[str] | Location]) -> list[str]:
    """Servers are asked about many files at once."""
    ends = (*files[:1], *files[-1:])
    if any(is_url(file) or (isinstance(file, Location) and file.is_remote) for file in ends):
        return at_once(file_version, files, "Looking at files")
    return [file_version(file) for file in files]


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
