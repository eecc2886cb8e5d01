"""A function that is named by its file. The file is read to see what it takes, and run at the first call."""

from __future__ import annotations

import ast
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from feedline.errors import PlanError
from feedline.ops.signatures import STORED_CODE, signature_with

_LOADING = threading.RLock()


class FileFunction:
    """`function` is its name, as text or as a node's stored code."""

    def __init__(self, file: str | Path, function: Any) -> None:
        if not isinstance(file, Path):
            raise PlanError("code is never run from a URL. Download the file, and name your copy.")
        self._file, self._given = file, function
        name = function if isinstance(function, str) else getattr(function, "source", "")
        self.__name__ = name = name.strip()
        defined = {each.name: each for each in _read(file).body if isinstance(each, ast.FunctionDef)}
        if not all(part.isidentifier() for part in name.split(".")):
            known = ", ".join(defined) or "none"
            raise PlanError(
                f"with a file, function is only a name. The functions in {file.name} are: {known}."
            )
        self.definition = defined.get(name)
        self.__signature__ = signature_with(self.definition)
        self._function: Callable[..., Any] | None = None

    def __call__(self, *values: Any, **named: Any) -> Any:
        return self.load()(*values, **named)

    def require_trust(self) -> None:
        if not isinstance(self._given, str):
            self._given.require_trust()

    def load(self) -> Callable[..., Any]:
        self.require_trust()
        with _LOADING:
            if self._function is None:
                # A document's code is marked as such, so that the editor can show the line at fault.
                is_stored = not isinstance(self._given, str)
                module = _run(self._file, f"{STORED_CODE}{self._file}>" if is_stored else str(self._file))
                found: Any = module
                for name in self.__name__.split("."):
                    found = getattr(found, name, None)
                if not callable(found):
                    raise PlanError(f"{self._file.name} has no function {self.__name__}. Check the name.")
                self._function = found
            return self._function


def import_root(file: Path) -> Path:
    """The folder from which the file's own imports are found: its own, or that above its package."""
    return next((each for each in file.parents if not (each / "__init__.py").is_file()), file.parent)


def _read(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), str(file))
    except OSError as error:
        raise PlanError(f"{error.strerror}. Check the path.", place=str(file)) from None
    except SyntaxError as error:
        place = f"{file}, line {error.lineno or 1}"
        raise PlanError(f"the file is not valid Python: {error.msg}.", place=place) from None
    except (ValueError, RecursionError, MemoryError):
        raise PlanError("the file cannot be read as Python.", place=str(file)) from None


def _run(file: Path, shown_as: str) -> ModuleType:
    """From its present text, under a name that displaces no module. Relative imports work in a package."""
    root = import_root(file)
    if str(root) not in sys.path:
        sys.path.append(str(root))
    package = ".".join(file.parent.relative_to(root).parts)
    if package:
        import_module(package)
    module = ModuleType(f"{package}.{file.stem}_in_feedline".lstrip("."))
    module.__file__, module.__package__ = str(file), package
    sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
    exec(compile(_read(file), shown_as, "exec", dont_inherit=True), vars(module))
    return module
