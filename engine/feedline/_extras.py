"""Optional libraries, imported on first use."""

from importlib import import_module
from typing import Any

from feedline.errors import MissingExtraError


def require(module: str, extra: str = "") -> Any:
    """Import an optional library. Unless it is given, its extra has the library's name."""
    try:
        return import_module(module)
    except ImportError as error:
        extra = extra or module.partition(".")[0]
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({error}). In Feedline's folder run: pip install '.[{extra}]'"
        ) from error
