"""What a user's function shows before it is called: what it takes, and the columns that it gives."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

STORED_CODE = "<feedline code "
"""How the file name of a document's code starts, in a traceback."""
TEXT_ANNOTATIONS = ("str", "list[str]", "List[str]", "Sequence[str]")


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-ins have no signature
        return False


def signature_with(definition: Definition | None) -> inspect.Signature:
    """For code that has not been run: it says only whether there is an `rng`."""
    kind = inspect.Parameter
    names = (
        [] if definition is None else [a.arg for a in (*definition.args.args, *definition.args.kwonlyargs)]
    )
    rng = [kind("rng", kind.KEYWORD_ONLY)] if "rng" in names else []
    return inspect.Signature([kind("values", kind.VAR_POSITIONAL), *rng])


@dataclass(frozen=True)
class TextArguments:
    """Which of a function's arguments are annotated as `str`, or as a list of it."""

    named: tuple[bool, ...] = ()
    rest: bool = False

    @classmethod
    def of(cls, function: Callable[..., Any]) -> TextArguments:
        if getattr(function, "__objclass__", None) is str:  # such as str.lower
            return cls((True,))
        try:
            declared = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            return cls()
        named = [each for each in declared if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        rest = any(is_text(each.annotation) for each in declared if each.kind is each.VAR_POSITIONAL)
        return cls(tuple(is_text(each.annotation) for each in named), rest)

    def has(self, position: int) -> bool:
        return self.named[position] if position < len(self.named) else self.rest


def is_text(annotation: Any) -> bool:
    return annotation is str or str(annotation).rpartition(".")[2].strip("'") in TEXT_ANNOTATIONS


def returned_keys(function: Callable[..., Any]) -> tuple[str, ...]:
    """The keys of the dict that it returns, if each `return` spells out the same ones."""
    definition = getattr(function, "definition", None)
    if isinstance(function, FunctionType) and _builds_dict(function):
        definition = syntax_of(function)
    if not isinstance(definition, ast.FunctionDef | ast.Lambda):
        return ()
    results = [definition.body] if isinstance(definition, ast.Lambda) else list(_returned(definition))
    first, *others = [_keys(each) for each in results] or [()]
    return first if all(set(each) == set(first) for each in others) else ()


def _builds_dict(function: FunctionType) -> bool:
    """This spares most functions the parsing of their file."""
    steps = (step.opname for step in dis.get_instructions(function))
    return "dict" in function.__code__.co_names or any(name.endswith("_MAP") for name in steps)


def _returned(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield from _returned(child)


def _keys(result: ast.expr | None) -> tuple[str, ...]:
    keys: list[Any] = []
    match result:
        case ast.Dict(keys=written):
            keys = [key.value if isinstance(key, ast.Constant) else None for key in written]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=named):
            keys = [each.arg for each in named]
    return tuple(dict.fromkeys(keys)) if all(isinstance(key, str) for key in keys) else ()


def syntax_of(function: FunctionType) -> Definition | None:
    """Its def or lambda in its file. Among lambdas on one line, the positions in its code tell which."""
    code = function.__code__
    try:
        module = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        module = ast.Module([], [])
    spans = [
        (line, start) for line, _, start, end in code.co_positions() if line and start is not None and end
    ]
    found: list[ast.FunctionDef | ast.Lambda] = []
    for each in ast.walk(module):
        if isinstance(each, ast.FunctionDef) and each.name == code.co_name:
            if min([each.lineno, *(part.lineno for part in each.decorator_list)]) == code.co_firstlineno:
                found.append(each)
        elif isinstance(each, ast.Lambda) and (code.co_name, code.co_firstlineno) == (
            "<lambda>",
            each.lineno,
        ):
            body = each.body
            first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
            if any(first <= span < last for span in spans) and all(each_span < last for each_span in spans):
                found.append(each)
    if len(found) > 1:  # a lambda within a lambda
        names = list(code.co_varnames[: code.co_argcount])
        found = [
            each for each in found if [a.arg for a in (*each.args.posonlyargs, *each.args.args)] == names
        ]
    return found[0] if len(found) == 1 else None
