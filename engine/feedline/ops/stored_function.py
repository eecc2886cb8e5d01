"""Functions kept as source text. Nothing here runs the text until the function is first called.

The text's last statement gives the function: a def, a class, an import, an assignment or an expression
such as a lambda.
"""

from __future__ import annotations

import ast
import linecache
import threading
import traceback
import warnings
import zlib
from collections.abc import Callable
from typing import Any

from feedline.errors import PlanError
from feedline.ops.signatures import STORED_CODE, signature_with

_LOADING = threading.RLock()


def parse(source: str) -> ast.Module:
    """The syntax tree of code that ends by giving a function. Raises a PlanError that names the line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
            compile(source, "<code>", "exec", dont_inherit=True)  # finds a stray return or the like
    except SyntaxError as error:
        raise PlanError(
            f"the code is not valid Python: {error.msg}.", place=f"line {error.lineno or 1}"
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise PlanError(
            "the code cannot be read as Python. Simplify it, and remove null characters."
        ) from None
    if result_of(tree) is None:
        raise PlanError("the code must end with the function to use: a def, a lambda, or its name.")
    return tree


def result_of(tree: ast.Module) -> ast.expr | None:
    """The expression that gives the function once the statements have run."""
    match tree.body[-1] if tree.body else None:
        case ast.Expr(value=ast.Constant()):
            return None
        case ast.Expr(value=value):
            return value
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return ast.Name(name, ast.Load())
        case ast.ImportFrom(names=[*_, alias]) if alias.name != "*":
            return ast.Name(alias.asname or alias.name, ast.Load())
    return None


def _definition(tree: ast.Module) -> ast.FunctionDef | ast.Lambda | None:
    """The def or lambda that the result stands for, where the text alone shows it."""
    wanted: ast.expr | None = result_of(tree)
    for statement in reversed(tree.body):
        if isinstance(wanted, ast.Name):
            match statement:
                case ast.FunctionDef(name=wanted.id):
                    return statement
                case ast.Assign(targets=[ast.Name(id=wanted.id)], value=value):
                    wanted = value
    return wanted if isinstance(wanted, ast.Lambda) else None


class StoredFunction:
    """A callable that runs its source on the first call, in whichever process that is."""

    def __init__(self, source: str) -> None:
        tree = parse(source)
        result = result_of(tree)
        self.source = source
        self.__name__ = result.id if isinstance(result, ast.Name) else getattr(result, "attr", "<lambda>")
        self.definition = _definition(tree)
        self.__signature__ = signature_with(self.definition)
        self._function: Callable[..., Any] | None = None

    def __call__(self, *values: Any, **named: Any) -> Any:
        return self.load()(*values, **named)

    def require_trust(self) -> None:
        """Raise if the code may not be run."""

    def load(self) -> Callable[..., Any]:
        self.require_trust()
        if self._function is None:
            with _LOADING:
                self._function = self._load() if self._function is None else self._function
        return self._function

    def _load(self) -> Callable[..., Any]:
        filename = f"{STORED_CODE}{zlib.crc32(self.source.encode(errors='replace')):08x}>"
        linecache.cache[filename] = (len(self.source), None, self.source.splitlines(keepends=True), filename)
        tree = parse(self.source)
        result = result_of(tree)
        assert result is not None
        if isinstance(tree.body[-1], ast.Expr):
            tree.body.pop()
        scope: dict[str, Any] = {"__name__": __name__}
        exec(compile(tree, filename, "exec", dont_inherit=True), scope)
        last = ast.fix_missing_locations(ast.Expression(result))
        function: Callable[..., Any] = eval(compile(last, filename, "eval", dont_inherit=True), scope)
        if not callable(function):
            raise PlanError("the code must end with the function to use: a def, a lambda, or its name.")
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredFunction, (self.source,)

    def __eq__(self, other: object) -> bool:
        return self.source == other.source if isinstance(other, StoredFunction) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.source)

    def __repr__(self) -> str:
        return f"StoredFunction({self.source!r})"


def failing_line(error: BaseException) -> int | None:
    """The line of stored code at which this error, or the one that caused it, was raised."""
    cause = error.__cause__ or error
    here = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(cause.__traceback__)]
    frames = getattr(cause, "frames", here)  # an error from a worker process brings its own
    return next((line for filename, line in reversed(frames) if filename.startswith(STORED_CODE)), None)
