"""Paths that stand for many files: `train-{000..127}.tar`, `{a,b}.csv` and globs."""

from __future__ import annotations

import math
import re
from itertools import product

from feedline.errors import PlanError
from feedline.storage.location import Location

_BRACES = re.compile(r"\{(\d{1,12}\.\.\d{1,12}|[^{}]*,[^{}]*)\}")
_WILDCARDS = "*?["
MOST_FILES = 1_000_000


def spelled_out(path: Location) -> list[Location]:
    """Each path that its braces stand for. A local name that exists is taken as it is spelled."""
    if not _BRACES.search(path.written) or (not path.is_remote and path.exists()):
        return [path]
    root, pattern = (path, path.written) if path.is_remote else _split(path, "{}")
    choices = [_choices(part) if number % 2 else [part] for number, part in enumerate(_BRACES.split(pattern))]
    if math.prod(map(len, choices)) > MOST_FILES:
        raise PlanError(f"the pattern stands for more than {MOST_FILES:,} files. Narrow its ranges.")
    if not all(choices):
        raise PlanError(f"a range in {pattern!r} runs backwards. Write the lower number first.")
    names = map("".join, product(*choices))
    return [path.spelled(name) if path.is_remote else root / name for name in names]


def is_pattern(path: Location) -> bool:
    return any(mark in path.written for mark in _WILDCARDS)


def matches(pattern: Location) -> list[Location]:
    root, rest = _split(pattern, _WILDCARDS)
    return root.glob(rest)


def _split(path: Location, marks: str) -> tuple[Location, str]:
    """The folder above the first of the marks, and the rest. "data [old]" is a plain name if it exists."""
    root, names = path.parent, [path.name]
    while any(mark in root.written for mark in marks) and root != root.parent:
        if not root.is_remote and root.is_dir():
            break
        root, names = root.parent, [root.name, *names]
    return root, "/".join(names)


def _choices(braced: str) -> list[str]:
    if "," in braced:
        return braced.split(",")
    first, last = braced.split("..")
    numbers = range(int(first), int(last) + 1)[: MOST_FILES + 1]
    return [str(number).zfill(len(first)) for number in numbers]
