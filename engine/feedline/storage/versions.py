"""Telling whether a file has changed, without reading it."""

from __future__ import annotations

import os

from feedline.storage.location import Location
from feedline.storage.urls import is_url


def file_version(file: str | os.PathLike[str] | Location) -> str:
    """As `Location.version`, but with no object made for each of a million paths."""
    if isinstance(file, Location) or is_url(file):
        return Location(file).version()
    try:
        return version_of(os.stat(file))  # noqa: PTH116
    except (OSError, ValueError):
        return "missing"


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
