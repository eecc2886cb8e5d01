"""A parameter's JSON value as a line of text, and back: `224`, `0.5, 1`, `cat, dog`, `{"a": 1}`."""

from __future__ import annotations

import ast
import json
import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType
from typing import Any

from feedline.document.model.values import from_json, to_json
from feedline.errors import FeedlineError
from feedline.ops.params import UNSET, Param, alternatives


def members(param: Param) -> list[Any]:
    """The types that it takes, apart from None."""
    return [each for each in alternatives(param.annotation) if each is not NoneType]


def is_optional(param: Param) -> bool:
    return NoneType in alternatives(param.annotation)


def complaint(param: Param, value: Any) -> str:
    """Why a plain JSON value does not suit the parameter, or nothing."""
    if value is UNSET:
        return f"{param.name} needs a value." if param.required else ""
    try:
        # Only whole-number keys need reading back; a dict that names an array file must not be opened.
        keyed = isinstance(value, dict) and all(key.lstrip("-").isdecimal() for key in value)
        param.checked(from_json(value, param.annotation, str) if keyed else value)
    except FeedlineError as error:
        return error.reason
    return ""


def parse(text: str, param: Param) -> Any:
    """The first reading of the parameter's type, or else the likeliest, for the check to explain."""
    unbounded = Param(param.name, param.annotation)
    readings = list(_readings(text, param))
    return next((each for each in readings if not complaint(unbounded, each)), readings[0])


def _readings(text: str, param: Param) -> Iterator[Any]:
    if not text:
        yield from (UNSET,) if param.required and members(param) != [str] else (None, [], "", {})
        return
    if members(param) == [str]:
        yield text
        return
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, FeedlineError):
            with warnings.catch_warnings(action="ignore"):
                value = to_json(read(text.strip()))
            yield from (value, [value])
    words = [word.strip() for word in text.split(",") if word.strip()]
    yield from (words, text) if len(words) > 1 else (text, words)


def spell(value: Any, param: Param) -> str:
    """The plainest text that `parse` reads back as this value."""
    if value is UNSET:
        return ""
    exact = json.dumps(value, ensure_ascii=False)
    spellings = [""] if value is None or value == [] else []
    if isinstance(value, str):
        spellings.append(value)
    elif isinstance(value, list):
        spellings += [", ".join(map(_short, value)), exact[1:-1]]
    elif value is not None:
        spellings.append(_short(value))
    return next((text for text in spellings if parse(text, param) == value), exact)


def _short(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_numeric(value: Any) -> bool:
    """A finite number, or a short list of them."""
    items = value if isinstance(value, list) else [value]
    return 0 < len(items) <= 8 and all(type(each) in (int, float) and abs(each) < 1e300 for each in items)


def nudged(value: Any, steps: int, param: Param) -> Any:
    """Each number moved by some steps of a size that suits it, and kept within the parameter's range."""
    if isinstance(value, list):
        return [nudged(each, steps, param) for each in value]
    low = -math.inf if param.minimum is None else param.minimum
    high = math.inf if param.maximum is None else param.maximum
    fractional = Param(param.name, param.annotation)
    if all(complaint(fractional, each) for each in (0.5, [0.5], [0.5] * 2, [0.5] * 3, [0.5] * 4)):
        return int(min(max(int(value) + steps, low), high))
    scale = high - low if high - low <= 100 else max(abs(value), 1)
    step = min(10 ** (round(math.log10(scale or 1)) - 2), 1)
    return min(max(round(value + steps * step, 6), low), high)
