"""The one ordered list of passes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib import import_module

from feedline._plugins import load_plugins
from feedline.errors import PlanError
from feedline.ops.op import DECLARED
from feedline.passes.base import Pass

# Each is declared in the module of its name. Those marked approximate are off until asked for.
ORDER = (
    "remove_no_ops",
    "prune_columns",
    "hoist_filters",
    "push_down",
    "fuse_maps",
    "fuse_decode_crop",
    "scaled_decode",
    "pointwise_table",
    "whole_chunks",
    "defer_reads",
    "parse_by_chunk",
    "batch_in_place",
    "autotune",
)
ALWAYS = ("validation", "epoch_control")


def default_passes() -> tuple[Pass, ...]:
    return tuple(each for each in map(pass_named, ORDER) if not each.approximate)


def pass_named(name: str | Pass) -> Pass:
    if isinstance(name, Pass):
        return name
    if not isinstance(name, str):
        raise PlanError(f"it takes names of passes, or instances of them, not {name!r}.", node="with_passes")
    if name in ORDER:
        import_module(f"feedline.passes.{name}")
    elif name not in DECLARED:
        load_plugins()
    found = DECLARED.get(name)
    if found is None or not issubclass(found, Pass):
        reason = "always runs" if name in ALWAYS else f"is not a pass. The passes are: {', '.join(ORDER)}"
        raise PlanError(f"{name!r} {reason}.", node="with_passes")
    return found()


def switched(
    passes: Sequence[Pass], enable: Iterable[str | Pass], disable: Iterable[str | Pass]
) -> tuple[Pass, ...]:
    """A pass of ours is enabled at its place in ORDER, and a user's own ahead of ours."""
    result = list(passes)
    for new in map(pass_named, enable):
        later = ORDER[ORDER.index(new.kind) :] if new.kind in ORDER else ORDER
        result = [each for each in result if each.kind != new.kind]
        result.insert(next((i for i, each in enumerate(result) if each.kind in later), len(result)), new)
    unwanted = {name if any(p.kind == name for p in result) else pass_named(name).kind for name in disable}
    return tuple(each for each in result if each.kind not in unwanted)
