"""Finding the files that a source's `paths` parameter stands for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from feedline.errors import DataError
from feedline.storage.location import Location
from feedline.storage.patterns import is_pattern, matches, spelled_out
from feedline.storage.waiting import at_once

_CHECKED_URLS = 64
"""Of a longer list, a missing file is noticed when it is reached, so that the first rows come at once."""
Paths: TypeAlias = str | Path | Location | Sequence[str | Path | Location]


def expand(paths: Paths, suffixes: tuple[str, ...] = ()) -> list[Location]:
    """The files, pinned, in the order given. A glob pattern or a folder gives its files in sorted order.

    Of a folder, only files with one of the lower-case `suffixes` count, if there are any suffixes.
    """
    given = named(paths)
    if not any(path.is_remote for path in given):
        return [file.pinned() for path in given for file in _expand_one(path, suffixes)]

    def files_at(path: Location) -> list[Location]:
        is_plain = path.is_remote and "." in path.name and not is_pattern(path)
        return [path] if is_plain and len(given) > _CHECKED_URLS else _expand_one(path, suffixes)

    return [
        file.pinned()
        for found in at_once(files_at, given, "Looking for files", _CHECKED_URLS)
        for file in found
    ]


def named(paths: Paths) -> list[Location]:
    """What the parameter names, with `{000..127}` and `{a,b}` spelled out. Folders and globs stay."""
    given = [paths] if isinstance(paths, str | Path | Location) else paths
    if not given:
        raise DataError("the list of files is empty. Give at least one file.")
    return [each for path in given for each in spelled_out(Location(path))]


def files_in(folder: Path | Location, suffixes: tuple[str, ...] = ()) -> list[Location]:
    """The files right inside a folder that are not hidden and have one of the suffixes, sorted."""
    place = Location(folder)
    visible = (name for name in sorted(place.listing().files) if name[0] != ".")
    return [place / name for name in visible if name.lower().endswith(suffixes or "")]


def _expand_one(path: Location, suffixes: tuple[str, ...]) -> list[Location]:
    if path.is_remote and is_pattern(path) and (found := matches(path)):
        return found
    if path.is_dir():
        found = files_in(path, suffixes)
        kind = " or ".join(suffixes) + " " if suffixes else ""
        reason = f"this folder holds no {kind}files. Choose another folder, or name the files."
    elif path.exists():
        return [path]
    elif is_pattern(path):
        found = matches(path)
        reason = "no file matches this pattern. Check the path."
    else:
        found, reason = [], "there is no such file or folder. Check the path."
    if not found:
        raise DataError(reason, place=str(path))
    return found
