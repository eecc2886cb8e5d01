"""Users' Python functions as transforms."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data import Column, TensorSpec
from feedline.data.columns import Value, to_public, to_value
from feedline.errors import DataError, PlanError
from feedline.ops.dice import Dice
from feedline.ops.params import param
from feedline.ops.transform import Draws, RandomTransform, Transform
from feedline.roles import role_of

PURE_HELP = "Promise that the result depends on the arguments alone, which lets passes move or skip calls."
PROCESSES_HELP = "Run it in worker processes: for code that holds the GIL, or may crash."
_LAST_EXACT_FLOAT = 2**53


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-ins have no signature
        return False


def call_with_row(function: Callable[..., Any], values: Sequence[Any], rng: Any = None) -> Any:
    """Call a user's function on copies, which it is free to change."""
    arguments = [to_public(value).copy() for value in values]
    try:
        return function(*arguments) if rng is None else function(*arguments, rng=rng)
    except SystemExit as error:
        raise DataError(f"the function called exit({error.code!r}).") from error
    except (TypeError, AttributeError, IndexError) as error:
        if advice := _advice(error, arguments):
            raise DataError(f"{type(error).__name__}: {error}. {advice}") from error
        raise


def _advice(error: Exception, arguments: Sequence[Any]) -> str:
    """For a function written for rows in another form than it gets."""
    was_entered = error.__traceback__ is not None and error.__traceback__.tb_next is not None
    if (not was_entered and "positional argument" in str(error)) or str(error).startswith("only integers,"):
        return (
            f"The function gets one array per column, here {len(arguments)}, and not the row as a dict. "
            "List the columns that it takes."
        )
    has_text = any(value.dtype is not None and value.dtype.kind == "U" for value in arguments)
    lacks_method = isinstance(error, AttributeError) and any(error.obj is value for value in arguments)
    if has_text and (lacks_method or "unsized object" in str(error)):
        return "Text comes as a NumPy array, so call str() on it first."
    return ""


def exact_value(thing: Any) -> Value:
    refuse_loss(thing, value := to_value(thing))
    return value


def refuse_loss(thing: Any, value: Value) -> None:
    """Refuse what NumPy changed without a word when it made `value` of a user's `thing`."""
    # The first test keeps numpy.ma, which is slow to import, from loading.
    if hasattr(thing, "filled") and isinstance(thing, np.ma.MaskedArray) and np.count_nonzero(thing.mask):
        raise DataError("an array has masked values. Say what they become, with its .filled(value).")
    if isinstance(thing, list | tuple) and value.dtype == np.float64:
        large = np.abs(np.asarray(value)) >= _LAST_EXACT_FLOAT
        if large.any() and any(isinstance(n, int | np.integer) for n in np.array(thing, object)[large]):
            raise DataError(
                "a list holds a whole number that would be rounded to float64. Make it an array of the dtype "
                "that you mean, such as uint64."
            )


def values_from(result: Any) -> list[Any]:
    """A function's result as a value per column. Copied, since a function may reuse its buffer."""
    if result is None:
        raise DataError("the function returned None. Add a return statement.")
    if isinstance(result, Mapping):
        raise DataError(
            "the function returned a dict. Return a tuple, and name its values in output_columns."
        )
    return [exact_value(item).copy() for item in (result if isinstance(result, tuple) else (result,))]


class Python(RandomTransform):
    """Apply your own function to each row.

    It gets the chosen columns' values and returns a value, or a tuple of them for several columns. If it has
    an argument named `rng`, that is a NumPy generator for this row and epoch.
    """

    category = "Python"

    function: Callable[..., Any] = param("The function.")
    pure: bool = param(PURE_HELP, default=False)
    processes: bool = param(PROCESSES_HELP, default=False)

    @cached_property
    def is_random(self) -> bool:
        return takes_rng(self.function)

    @property
    def is_pure(self) -> bool:
        return self.pure

    def output_count(self, inputs: int) -> int | None:
        return None

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        """A function most likely keeps what a column means, unless it decodes or tokenizes it."""
        return [
            spec.meaning() if role_of(spec).survives_code else spec.meaning().replace(role=None)
            for spec in specs
        ]

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"rng": [dice.generator(row) for row in range(len(dice))]}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return values_from(call_with_row(self.function, values, draw.get("rng")))


def as_transform(thing: Transform | Callable[..., Any]) -> Transform:
    if isinstance(thing, type) and issubclass(thing, Transform):
        raise PlanError(f"{thing.kind} is a class. Write {thing.kind}(...) to make one.")
    return thing if isinstance(thing, Transform) else Python(thing)
