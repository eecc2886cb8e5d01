"""Finding the files that a source's `paths` parameter stands for."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from feedline.errors import DataError
from feedline.ops import PathLike


def expand(paths: PathLike | Sequence[PathLike], suffixes: tuple[str, ...] = ()) -> list[Path]:
    """The files, in the order given. A glob pattern or a folder gives its files in sorted order.

    Of a folder, only files with one of the lower-case `suffixes` count, if there are any suffixes.
    """
    given = [paths] if isinstance(paths, str | Path) else paths
    if not given:
        raise DataError("the list of files is empty. Give at least one file.")
    return [file for path in given for file in _expand_one(Path(path), suffixes)]


def files_in(folder: Path, suffixes: tuple[str, ...] = ()) -> list[Path]:
    """The files right inside a folder that are not hidden and have one of the suffixes, sorted."""
    return files_named(folder, lambda name: name.lower().endswith(suffixes or ""))


def files_named(folder: Path, wanted: Callable[[str], object]) -> list[Path]:
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.name[0] != "." and wanted(e.name) and e.is_file()]
    return [folder / name for name in sorted(names)]


def is_flat(folder: Path) -> bool:
    """Whether it holds no folders. Beside them, an archive is more likely a leftover than the data."""
    with os.scandir(folder) as entries:
        return not any(entry.name[0] != "." and entry.is_dir() for entry in entries)


def _expand_one(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if path.is_dir():
        found = files_in(path, suffixes)
        kind = " or ".join(suffixes) + " " if suffixes else ""
        reason = f"this folder holds no {kind}files. Choose another folder, or name the files."
    elif path.exists():
        return [path]
    elif any(mark in str(path) for mark in "*?["):
        found = _matches(path)
        reason = "no file matches this pattern. Check the path."
    else:
        found, reason = [], "there is no such file or folder. Check the path."
    if not found:
        raise DataError(reason, place=str(path))
    return found


def _matches(pattern: Path) -> list[Path]:
    # A folder that exists is taken as it is spelled, even if it is called "data [old]".
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden files)
    names.sort(key=lambda name: name.replace(os.sep, "/"))  # the same order on Windows
    return [root / name for name in names if (root / name).is_file()]
