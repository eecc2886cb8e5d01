"""Telling whether a file has changed, without reading it."""

from __future__ import annotations

import os


def file_version(file: str | os.PathLike[str]) -> str:
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path for each of a million files is slow)
    except (OSError, ValueError):
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
