"""Python expressions that break into lines as ruff's formatter would break them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

WIDTH = 88
INDENT = "    "


@dataclass(frozen=True)
class Brackets:
    """Items between an opening such as `f(` and its closing bracket."""

    opening: str
    items: Sequence[Code]
    closing: str


Code: TypeAlias = str | Brackets
"""A string is source text that is never broken. For a value, use `literal`."""


def call(function: str, /, *arguments: Code, **named: Code) -> Brackets:
    keywords = (prefixed(f"{name}=", value) for name, value in named.items())
    return Brackets(f"{function}(", [*arguments, *keywords], ")")


def listed(items: Iterable[Code], brackets: str = "[]") -> Brackets:
    return Brackets(brackets[0], list(items), brackets[1])


def mapping(pairs: Iterable[tuple[Code, Code]]) -> Brackets:
    return listed((prefixed(f"{flat(key)}: ", value) for key, value in pairs), "{}")


def prefixed(prefix: str, code: Code) -> Code:
    return (
        prefix + code if isinstance(code, str) else Brackets(prefix + code.opening, code.items, code.closing)
    )


def literal(value: Any) -> Code:
    """None, a number, text, bytes, or lists, tuples and dicts of these."""
    if isinstance(value, str | bytes):
        return quoted(value)
    if isinstance(value, float):
        return repr(value).replace("e+", "e") if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, list | tuple):
        return listed(map(literal, value), "()" if isinstance(value, tuple) else "[]")
    if isinstance(value, Mapping):
        return mapping((literal(key), literal(item)) for key, item in value.items())
    return repr(value)


def quoted(text: str | bytes) -> str:
    """In double quotes, unless single ones need fewer escapes. Whatever it holds stays text."""
    plain = text.decode("latin-1") if isinstance(text, bytes) else text
    quote = "'" if plain.count('"') > plain.count("'") else '"'
    escape = ascii if isinstance(text, bytes) else repr
    inside = "".join(f"\\{each}" if each == quote else escape(each)[1:-1] for each in plain)
    return "b" * isinstance(text, bytes) + quote + inside + quote


def flat(code: Code) -> str:
    if isinstance(code, str):
        return code
    lone = len(code.items) == 1 and code.opening.endswith("(") and not _is_call(code)
    return code.opening + ", ".join(map(flat, code.items)) + "," * lone + code.closing


def _is_call(code: Brackets) -> bool:
    before = code.opening[-2:-1]
    return before.isalnum() or before in ("_", ")", "]")


def fits(line: str) -> bool:
    wide = 0 if line.isascii() else sum(unicodedata.east_asian_width(each) in "WF" for each in line)
    return len(line) + wide <= WIDTH and "\n" not in line


def lines(code: Code, depth: int = 1, suffix: str = "") -> list[str]:
    """On one line if it fits, and otherwise with each item on a line of its own."""
    indent = INDENT * depth
    whole = indent + flat(code) + suffix
    if isinstance(code, str) or not code.items or fits(whole):
        return [whole]
    inner = [line for item in code.items for line in lines(item, depth + 1, ",")]
    return [indent + code.opening, *inner, indent + code.closing + suffix]


def chain_lines(target: str | None, start: Code, methods: Sequence[Brackets], depth: int = 1) -> list[str]:
    """Assign `start.method(...).method(...)` to a variable, or return it if `target` is None."""
    lead, indent = f"{target} = " if target else "return ", INDENT * depth
    if isinstance(start, str) and methods:
        start, methods = prefixed(f"{start}.", methods[0]), methods[1:]
    whole = ".".join(map(flat, [start, *methods]))
    if not methods or fits(indent + lead + whole):
        return lines(prefixed(lead, whole if methods else start), depth)
    if fits(indent + INDENT + whole) and (
        len(methods) > 1 or not fits(f"{indent}{lead}{flat(start)}.{methods[0].opening}")
    ):
        return [f"{indent}{lead}(", indent + INDENT + whole, f"{indent})"]
    if len(methods) == 1:  # the formatter stacks only chains of three or more calls
        variable = target or "dataset"
        return chain_lines(variable, start, [], depth) + chain_lines(target, variable, methods, depth)
    stacked = [line for each in methods for line in lines(prefixed(".", each), depth + 1)]
    return [f"{indent}{lead}(", *lines(start, depth + 1), *stacked, f"{indent})"]
