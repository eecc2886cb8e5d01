"""Users' Python functions as transforms."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from feedline.data import Column, TensorList, TensorSpec
from feedline.data.columns import Value, to_public, to_value
from feedline.errors import DataError, PlanError
from feedline.ops.dice import Dice
from feedline.ops.params import PathLike, param
from feedline.ops.signatures import TextArguments, returned_keys
from feedline.ops.signatures import takes_rng as takes_rng
from feedline.ops.transform import Draws, Named, RandomTransform, Transform
from feedline.roles import role_of

PURE_HELP = "Promise that the result depends on the arguments alone, which lets passes move or skip calls."
PROCESSES_HELP = "Run it in worker processes: for code that holds the GIL, or may crash."
FOREIGN_PACKAGES = ("torchvision", "timm", "albumentations")
_FOREIGN_MODULES = ("torchvision.transforms.", "timm.data.", "albumentations.")
_LAST_EXACT_FLOAT = 2**53


def is_foreign(thing: Any) -> bool:
    """Whether it is a transform of one of those libraries, or of a class derived from one."""
    modules = [kind.__module__ for kind in type(thing).__mro__]
    if modules[0].startswith("torch.nn.") and type(thing).__name__ == "Sequential":
        return len(thing) > 0 and any(map(is_foreign, thing))
    return callable(thing) and any(module.startswith(_FOREIGN_MODULES) for module in modules)


def loaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function itself. Where it is kept as text or in a file, that code is run."""
    return function.load() if hasattr(function, "require_trust") else function  # type: ignore[attr-defined]


def call_with_row(
    function: Callable[..., Any], values: Sequence[Any], rng: Any = None, text: TextArguments | None = None
) -> Any:
    """Call a user's function on copies, which it is free to change."""
    arguments: list[Any] = [to_public(value).copy() for value in values]
    text = text or TextArguments.of(loaded(function))
    for position, value in enumerate(arguments):
        if text.has(position) and value.dtype is not None and (value.dtype.kind == "U" or not value.nbytes):
            arguments[position] = (
                [e.tolist() for e in value] if isinstance(value, TensorList) else value.tolist()
            )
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
    if (not was_entered and "positional argument" in str(error) and "'rng'" not in str(error)) or str(
        error
    ).startswith("only integers,"):
        return (
            f"The function gets one array per column, here {len(arguments)}, and not the row as a dict. "
            "List the columns that it takes."
        )
    if not was_entered and "'rng'" in str(error):
        return "The node's code must show that it takes rng: name the function's file, or call it from a def."
    has_text = any(getattr(getattr(value, "dtype", None), "kind", "") == "U" for value in arguments)
    lacks_method = isinstance(error, AttributeError) and any(error.obj is value for value in arguments)
    if has_text and (lacks_method or "unsized object" in str(error)):
        return "Text comes as a NumPy array. Write `def f(text: str)`, or call str() on it."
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
        return Named({key: exact_value(item).copy() for key, item in result.items()})
    return [exact_value(item).copy() for item in (result if isinstance(result, tuple) else (result,))]


class UserCode(RandomTransform, internal=True):
    """Code that Feedline did not write. It has the parameters `function` and `pure`."""

    @property
    def wants_process(self) -> bool:
        return False

    @property
    def slow_to_load(self) -> object:
        """An object for whose lifetime worker processes should stay, as starting one takes seconds."""
        return None


class Python(UserCode):
    """Apply your own function to each row.

    It gets the chosen columns' values and returns a value, a tuple of them for several columns, or a dict of
    columns. An argument annotated as `str` gets text as that. If it has an argument named `rng`, that is a
    NumPy generator for this row and epoch.
    """

    category = "Python"

    function: Callable[..., Any] | str = param("The function or, with a file, its name.")
    pure: bool = param(PURE_HELP, default=False)
    processes: bool = param(PROCESSES_HELP, default=False)
    file: PathLike | None = param(
        "A Python file that defines the function. The editor follows its changes.",
        default=None,
        editor="file",
        kw_only=True,
    )

    def validate(self) -> None:
        if self.file is None and isinstance(self.function, str):
            raise PlanError(f"function must be a function, not {self.function!r}. A name needs a file.")

    @cached_property
    def called(self) -> Callable[..., Any]:
        if self.file is None:
            return cast(Callable[..., Any], self.function)
        from feedline.ops.file_function import FileFunction

        return FileFunction(self.file, self.function)

    @property
    def as_digested(self) -> Callable[[dict[str, Any]], list[Any]]:
        """Only a function in a file has this: resume states and caches know it by its definition."""
        if self.file is None:
            raise AttributeError("as_digested")
        name, tree = self.called.__name__, getattr(self.called, "definition", None)
        return lambda arguments: [self.kind, {**arguments, "function": name}, tree and ast.unparse(tree)]

    @cached_property
    def is_random(self) -> bool:
        return takes_rng(self.called)

    @property
    def is_pure(self) -> bool:
        return self.pure

    @property
    def wants_process(self) -> bool:
        return self.processes

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return returned_keys(self.called)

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

    def call(self, values: Sequence[Any], draw: Draws) -> Any:
        return call_with_row(loaded(self.called), values, draw.get("rng"), self._text_arguments)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return values_from(self.call(values, draw))

    @cached_property
    def _text_arguments(self) -> TextArguments:
        return TextArguments.of(loaded(self.called))


def as_transform(thing: Transform | Callable[..., Any], **settings: Any) -> Transform:
    """`settings` are `pure`, `processes` and `stream`, for a function."""
    if isinstance(thing, type) and issubclass(thing, Transform):
        raise PlanError(f"{thing.kind} is a class. Write {thing.kind}(...) to make one.")
    if isinstance(thing, type) and thing.__module__.startswith(_FOREIGN_MODULES):
        raise PlanError(f"{thing.__name__} is a class. Write {thing.__name__}(...) to make one.")
    if isinstance(thing, Transform):
        return thing
    if not is_foreign(thing):
        return Python(thing, **settings)
    from feedline.transforms.foreign.transform import Foreign

    return Foreign(thing, **{name: value for name, value in settings.items() if name != "processes"})
