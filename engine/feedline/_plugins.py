"""Importing the installed plugins, which declares their ops and roles."""

from __future__ import annotations

import warnings
from functools import cache


@cache
def load_plugins() -> None:
    from importlib.metadata import entry_points  # slow to import, and most pipelines need no plugin

    for plugin in entry_points(group="feedline.plugins"):
        try:
            plugin.load()
        except Exception as error:
            warnings.warn(f"The Feedline plugin {plugin.name!r} failed to load: {error}", stacklevel=2)
