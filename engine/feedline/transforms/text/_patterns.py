"""Regular expressions as MindSpore's users write them: with \\p{...} classes, and $1 in replacements."""

from __future__ import annotations

import re
import sys
import unicodedata
from functools import cache
from itertools import groupby

from feedline.errors import PlanError

_PIECE = re.compile(r"\\[pP]\{\w+\}|\\.|\[\^?\]?|.", re.DOTALL)
_REPLACEMENT = re.compile(r"\\(.)|\$(\d)|\$\{(\w+)\}|(.)", re.DOTALL)


def compiled(pattern: str, name: str) -> re.Pattern[str]:
    """Python's syntax, and general categories such as \\p{P}."""
    pieces, in_class = [], False
    for piece in _PIECE.findall(pattern):
        if piece.startswith(("\\p{", "\\P{")):
            ranges = category_ranges(piece[3:-1], piece[1] == "P")
            piece = ranges if in_class else f"[{ranges}]"
        elif piece[0] == "[" and not in_class:
            in_class = True
        elif piece.endswith("]") and piece[0] != "\\":
            in_class = False
        pieces.append(piece)
    try:
        return re.compile("".join(pieces))
    except (re.error, OverflowError, RecursionError) as error:
        raise PlanError(f"{name} is not a regular expression: {getattr(error, 'msg', error)}.") from None


def template(replacement: str, pattern: re.Pattern[str]) -> str:
    """The replacement in the syntax of `re.sub`."""
    pieces = []
    for escaped, number, name, literal in _REPLACEMENT.findall(replacement):
        if escaped.isdigit():
            raise PlanError(f"in replace, write ${escaped} for a group, not \\{escaped}.")
        if (number and int(number) > pattern.groups) or (name and name not in pattern.groupindex):
            raise PlanError(f"the pattern has no group {number or name}. Write \\$ for a dollar sign.")
        pieces.append(
            f"\\g<{number or name}>" if number or name else (escaped or literal).replace("\\", r"\\")
        )
    return "".join(pieces)


@cache
def category_ranges(category: str, negated: bool = False) -> str:
    """The inside of a character class for a Unicode general category."""
    runs = _category_runs()
    if not any(name.startswith(category) for name, _, _ in runs):
        raise PlanError(f"\\p{{{category}}} is not a general category. Use one such as L, Lu, N, P or S.")
    return "".join(f"\\U{a:08x}-\\U{b:08x}" for name, a, b in runs if name.startswith(category) != negated)


@cache
def _category_runs() -> list[tuple[str, int, int]]:
    runs, start = [], 0
    for name, members in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        stop = start + len(list(members))
        runs.append((name, start, stop - 1))
        start = stop
    return runs
