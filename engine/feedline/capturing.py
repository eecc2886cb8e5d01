"""From a live function to source text that gives it again in another process."""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import inspect
import linecache
import math
import reprlib
import site
import sys
import textwrap
from collections.abc import Iterator
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from feedline.errors import DocumentError
from feedline.limits import MAX_NESTING
from feedline.ops.function import is_foreign
from feedline.ops.signatures import is_text, syntax_of, takes_rng
from feedline.ops.stored_function import StoredFunction
from feedline.transforms.foreign.parts import arguments_of, library_of, settings_of

_MAX_LITERAL_ITEMS = 100_000
_CUSTOMARY_IMPORTS = {
    "T": "torchvision.transforms",
    "v2": "torchvision.transforms.v2",
    "tv_tensors": "torchvision.tv_tensors",
    "A": "albumentations",
}


def source_of(function: Any) -> str:
    """An import, or a definition with all that it uses. Raises a DocumentError where neither will do."""
    if isinstance(function, StoredFunction):
        return function.source
    try:
        return _source(function, _Capture(copies_own_code=True))
    except DocumentError:
        return _source(function, _Capture(copies_own_code=False))


def source_of_rows(rows: Any) -> str:
    """A function that gives a list of plain rows."""
    capture = _Capture(copies_own_code=False)
    return capture.text(f"lambda: {capture.expression(rows)}")


def _source(function: Any, capture: _Capture) -> str:
    result = capture.expression(function)
    if takes_rng(function) and not takes_rng(StoredFunction(capture.text(result))):
        # Whether a function draws must be plain from the text, which is read before it is trusted.
        result = f"lambda *values, rng: {result}(*values, rng=rng)"
    return capture.text(result)


def _refusal(problem: str) -> DocumentError:
    return DocumentError(
        f"its function cannot be saved, because {problem}. "
        "Define it at the top of an installed module, or let it use only plain values, modules and functions."
    )


class _Capture:
    """Collects the imports and definitions that a function needs.

    A module beside the user's script cannot be imported from elsewhere, so it is best to copy its functions.
    """

    def __init__(self, copies_own_code: bool) -> None:
        self._copies_own_code = copies_own_code
        self._imports: list[str] = []
        self._blocks: list[str] = []
        self._bound: dict[str, Any] = {}
        self._last_defined = ""
        self._unfinished: set[str] = set()
        """The functions whose definitions are being written, which no value can hold yet."""
        self._asked: set[tuple[str, int]] = set()
        """Each name given to `bind`, with its value's id. A function in the value may use the name."""

    def text(self, result: str) -> str:
        blocks = ["\n".join(self._imports)] * bool(self._imports) + self._blocks
        gives_result = result == self._last_defined if self._blocks else blocks == [self._sole_import(result)]
        return "\n\n\n".join(blocks + [result] * (not gives_result)) + "\n"

    def _sole_import(self, name: str) -> str:
        return next((line for line in self._imports if line.endswith(f" import {name}")), "")

    def _is_new(self, name: str, value: Any) -> bool:
        if name not in self._bound:
            self._bound[name] = value
            return True
        if self._bound[name] is not value:
            raise _refusal(f"it uses two different things named {name}")
        return False

    def bind(self, name: str, value: Any) -> None:
        """Make `name` stand for `value`."""
        if isinstance(value, ModuleType):
            if value.__name__ == "__main__":
                raise _refusal("it uses the main script as a module")
            if self._is_new(name, value):
                self._imports.append(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif (name, id(value)) not in self._asked and self._bound.get(name, self) is not value:
            self._asked.add((name, id(value)))
            written = self.expression(value)
            if written != name and self._is_new(name, value):
                self._blocks.append(f"{name} = {written}")
                self._last_defined = name

    def expression(self, value: Any, depth: int = 0) -> str:
        """Python text for a value, after binding the names that the text uses."""
        if depth > MAX_NESTING:
            raise _refusal("a value that it uses is nested too deeply")
        inner = functools.partial(self.expression, depth=depth + 1)
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, range):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float({str(value)!r})"
        if kind in (list, tuple, set, frozenset):
            items = list(map(inner, value))
            listed = f"[{', '.join(sorted(items) if kind in (set, frozenset) else items)}]"
            if kind is tuple:
                return f"({listed[1:-1]}{',' * (len(items) == 1)})"
            return listed if kind is list else f"{kind.__name__}({listed})"
        if kind is dict:
            return "{" + ", ".join(f"{inner(key)}: {inner(item)}" for key, item in value.items()) + "}"
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufUS":
            if value.size > _MAX_LITERAL_ITEMS:
                raise _refusal(f"it uses an array of more than {_MAX_LITERAL_ITEMS} values")
            self.bind("np", np)
            array = f"np.array({inner(value.tolist())}, {str(value.dtype)!r})"
            array += f".reshape({value.shape})" * (value.size == 0)
            return array + "[()]" * isinstance(value, np.generic)
        if isinstance(value, np.dtype):
            return f"{inner(np.dtype)}({str(value)!r})"
        if isinstance(value, PurePath):
            self.bind("pathlib", sys.modules["pathlib"])
            return f"pathlib.Path({str(value)!r})"
        if kind is functools.partial:
            named = (f"{key}={inner(item)}" for key, item in value.keywords.items())
            return f"{inner(kind)}({', '.join([inner(value.func), *map(inner, value.args), *named])})"
        if (written := self._foreign(value, depth)) is not None:
            return written
        if self._copies_own_code and isinstance(value, FunctionType) and not _is_library(value):
            return self._defined(value)
        return self._imported(value) or self._defined(value)

    def _foreign(self, value: Any, depth: int) -> str | None:
        """A transform of torchvision, timm or Albumentations as its constructor call, or a value in one."""
        inner, kind = functools.partial(self.expression, depth=depth + 1), type(value)
        if kind.__module__ == "torch" and kind.__name__ in ("dtype", "Tensor"):
            self.bind("torch", sys.modules["torch"])
            if kind.__name__ == "dtype":
                return str(value)
            if str(value.dtype) != "torch.float32" or value.ndim != 1:
                return f"torch.tensor({inner(value.numpy())})"
            return f"torch.tensor({inner([float(str(each)) for each in value.numpy()])})"
        if kind.__module__.startswith("torch.nn.") and is_foreign(value):
            self.bind("torch", sys.modules["torch"])
            return f"torch.nn.Sequential({', '.join(map(inner, value))})"
        if kind.__module__.startswith("torch.nn.") and kind.__name__ == "ModuleList":
            return inner(list(value))
        if isinstance(value, type):
            return self._public(value) if library_of(value.__module__) else None
        if isinstance(value, Enum) and value.name in kind.__members__:
            return f"{self._public(kind)}.{value.name}"
        if library_of(kind.__module__) is None:
            return None
        given, defaults = arguments_of(value)
        given = {name: each for name, each in given.items() if name not in defaults}
        try:
            is_same = settings_of(kind(**given)) == settings_of(value)
        except Exception:
            is_same = False
        if not is_same:
            raise DocumentError(
                f"its {kind.__name__} cannot be saved, because its attributes do not show how it was made. "
                "Write the code that makes it in a Foreign node."
            )
        steps = "".join(f"{inner(each)},\n" for each in given.pop("transforms", ()))
        written = ["[\n" + textwrap.indent(steps, "    ") + "]"] if steps else []
        written += [f"{name}={inner(each)}" for name, each in given.items()]
        return f"{self._public(kind)}({', '.join(written)})"

    def _public(self, kind: type) -> str:
        """By the name under which its library documents it."""
        for alias, name in _CUSTOMARY_IMPORTS.items():
            if getattr(sys.modules.get(name), kind.__name__, None) is kind:
                self.bind(alias, sys.modules[name])
                return f"{alias}.{kind.__name__}"
        return self._imported(kind) or self._defined(kind)

    def _imported(self, value: Any) -> str | None:
        module = getattr(value, "__module__", None) or ("numpy" if isinstance(value, np.ufunc) else "")
        path = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
        if not isinstance(module, str) or not isinstance(path, str) or not _is_installed(module):
            return None
        found: Any = sys.modules[module]
        for part in path.split("."):
            found = getattr(found, part, None)
        if found is None or (found is not value and not (inspect.isroutine(value) and found == value)):
            return None
        name = path.partition(".")[0]
        if module != "builtins" and self._is_new(name, getattr(sys.modules[module], name)):
            self._imports.append(f"from {module} import {name}")
        return path

    def _defined(self, function: Any) -> str:
        if not isinstance(function, FunctionType):
            raise _refusal(f"it is or uses {reprlib.repr(function)}")
        if hasattr(function, "__wrapped__"):
            raise _refusal(f"{function.__name__} is wrapped by a decorator")
        if (tree := syntax_of(function)) is None:
            raise _refusal(f"the source of {function.__name__} cannot be found")
        if isinstance(tree, ast.FunctionDef) and not self._is_new(tree.name, function):
            if tree.name in self._unfinished:
                raise _refusal(f"{tree.name} uses a value that holds {tree.name} itself")
            return tree.name
        if any(isinstance(each, ast.Nonlocal | ast.Global) for each in ast.walk(tree)):
            raise _refusal(f"{function.__name__} changes a variable outside itself")
        self._unfinished.add(function.__code__.co_name)
        for name, value in _outer_values(function):
            self.bind(name, value)
            if isinstance(value, ModuleType) and value.__name__ == name:
                self._import_submodules(name, function.__code__)
        text = self._standalone(tree, function)
        self._unfinished.discard(function.__code__.co_name)
        if isinstance(tree, ast.Lambda):
            return text
        self._blocks.append(text)
        self._last_defined = tree.name
        return tree.name

    def _import_submodules(self, package: str, code: CodeType) -> None:
        """`import PIL` alone would not give `PIL.Image`."""
        for attribute in (name for each in _codes(code) for name in each.co_names):
            line = f"import {package}.{attribute}"
            if f"{package}.{attribute}" in sys.modules and line not in self._imports:
                self._imports.append(line)

    def _standalone(self, tree: ast.FunctionDef | ast.Lambda, function: FunctionType) -> str:
        """The text as written, unless its heading needs names that are gone: then defaults become values."""
        arguments = tree.args
        every = [
            *arguments.posonlyargs,
            *arguments.args,
            *arguments.kwonlyargs,
            arguments.vararg,
            arguments.kwarg,
        ]
        heading = [*arguments.defaults, *arguments.kw_defaults, *(each.annotation for each in every if each)]
        if isinstance(tree, ast.FunctionDef):
            heading += [tree.returns, *tree.decorator_list]
            if all(each is None or isinstance(each, ast.Constant) for each in heading):
                lines = linecache.getlines(function.__code__.co_filename)[tree.lineno - 1 : tree.end_lineno]
                written = textwrap.dedent("".join(lines)).rstrip()
                if _means(written, tree):
                    return written
            tree.returns, tree.decorator_list = None, []
        for each in filter(None, every):
            each.annotation = _text_annotation(function.__annotations__.get(each.arg))

        def as_tree(value: Any) -> ast.expr:
            return ast.parse(self.expression(value), mode="eval").body

        named = function.__kwdefaults__ or {}
        arguments.defaults = [as_tree(value) for value in function.__defaults__ or ()]
        arguments.kw_defaults = [
            as_tree(named[a.arg]) if a.arg in named else None for a in arguments.kwonlyargs
        ]
        return ast.unparse(tree)


def _text_annotation(annotation: Any) -> ast.expr | None:
    """The one kind that changes what the function gets."""
    written = "list[str]" if "[" in str(annotation) else "str"
    return ast.parse(written, mode="eval").body if is_text(annotation) else None


def _means(text: str, tree: ast.stmt) -> bool:
    """Dedenting changes a string that spans lines."""
    try:
        return ast.dump(ast.parse(text).body[0]) == ast.dump(tree)
    except SyntaxError:
        return False


def _is_library(function: FunctionType) -> bool:
    roots = (sys.prefix, sys.base_prefix, site.getusersitepackages(), PurePath(__file__).parent)
    file = function.__code__.co_filename
    return file.startswith("<frozen") or any(PurePath(file).is_relative_to(str(root)) for root in roots)


def _is_installed(name: str) -> bool:
    """Whether importing this name gives the module, as it does not for a script or a notebook."""
    top = name.partition(".")[0]
    if name not in sys.modules or top in ("__main__", "__mp_main__"):
        return False
    return any(
        finder.find_spec(top, None) for finder in sys.meta_path if "pytest" not in type(finder).__module__
    )


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _outer_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    try:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise _refusal(f"{function.__name__} uses a variable that has no value yet") from None
    yield from zip(function.__code__.co_freevars, cells, strict=True)
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    shared = function.__globals__.keys() - {"__name__"}  # a class's body also has names of its own
    loads = (
        s for s in steps if s.opname == "LOAD_GLOBAL" or (s.opname == "LOAD_NAME" and s.argval in shared)
    )
    for name in dict.fromkeys(step.argval for step in loads):
        if name in function.__globals__:
            yield name, function.__globals__[name]
        elif not hasattr(builtins, name):
            raise _refusal(f"it uses the name {name}, which has no value")
