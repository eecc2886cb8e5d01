"""All declared ops: Feedline's own and those of installed plugins."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

from feedline._plugins import load_plugins
from feedline.ops.op import DECLARED, Op

_PACKAGES = ("feedline.ops", "feedline.plan", "feedline.sources", "feedline.transforms", "feedline.passes")


def all_ops() -> dict[str, type[Op]]:
    """Every source, dataset op, transform and pass, by the name it has in files."""
    _import_everything()
    return dict(DECLARED)


@cache
def _import_everything() -> None:
    for name in _PACKAGES:
        for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
            import_module(module.name)
    load_plugins()
