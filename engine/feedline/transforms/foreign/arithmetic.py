"""The few operations by which constants in source text are followed."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

MAX_ITEMS = 10_000
"""The most values that one expression may hold, counting those of the names in it."""
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: math.pow(base, power) and base**power,  # the first refuses a huge one
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
    ast.LtE: operator.le,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "int": int,
    "float": float,
    # Rounding to -n digits works out 10**n.
    "round": lambda number, ndigits=None: round(number, ndigits and max(ndigits, -400)),
    "min": min,
    "max": max,
    "tuple": tuple,
    "list": list,
    "dict": dict,
    "math.floor": math.floor,
    "math.ceil": math.ceil,
    "torch.nn.ModuleList": list,
    **dict.fromkeys(("torch.tensor", "torch.Tensor", "numpy.array"), lambda items: _Numbers(items)),
}


class _Numbers(tuple[float, ...]):
    """An array, on which arithmetic is by element."""


def calculated(op: type[ast.AST], left: Any, right: Any) -> Any:
    if isinstance(left, _Numbers) and isinstance(right, int | float):
        return _Numbers(calculated(op, each, right) for each in left)
    sizes = [len(each) if isinstance(each, list | tuple | str) else each for each in (left, right)]
    has_sequence = any(isinstance(each, list | tuple | str) for each in (left, right))
    is_large = op is ast.Mult and abs(sizes[0] * sizes[1]) > (MAX_ITEMS if has_sequence else 2**64)
    if is_large or isinstance(left, _Numbers | bytes) or isinstance(right, _Numbers | bytes):
        raise ValueError
    if op is ast.Mod and has_sequence:
        raise ValueError
    return OPERATORS[op](left, right)
