"""What the two exports were written for. Anything else is refused by name, so nothing new is ignored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from importlib.resources import files
from typing import Any

from feedline.data import Schema
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import DocNode
from feedline.document.model.values import map_strings
from feedline.export.portable.library import require, require_known
from feedline.ops import Op
from feedline.plan import Source
from feedline.storage import Location
from feedline.storage.urls import is_url

_ROLES = (None, "encoded_image", "image", "mask", "boxes", "label", "text", "tokens")
_FACTS = (
    *("dtype", "shape", "role", "layout", "channels", "value_range", "normalized", "class_names"),
    *("batch_dims", "ragged", "details"),
)


@cache
def _parameters() -> dict[str, list[str]]:
    lines = files(__package__).joinpath("known.txt").read_text("utf-8").splitlines()[1:]
    return {kind: names.split() for kind, _, names in (line.partition(":") for line in lines)}


def require_local(node: DocNode) -> None:
    def local(path: str) -> str:
        require(not is_url(path), "it reads no URL")
        return path

    map_strings(node.params, node_type(node.type).params, path=local)


def require_known_op(kind: str, arguments: Mapping[str, Any], where: str = "") -> None:
    require(kind in _parameters(), f"it has no such op{where}")
    require_known(arguments, _parameters()[kind])
    for value in arguments.values():
        for part in value if isinstance(value, tuple | list) else ():
            if isinstance(part, Op):
                require_known_op(part.kind, part.arguments(), f" as {part.kind}")


def require_known_columns(schema: Schema) -> None:
    for name, spec in schema.items():
        require(spec.role in _ROLES, f"it has no role {spec.role!r}, which {name!r} has")
        new = [f.name for f in fields(spec) if f.name not in _FACTS and getattr(spec, f.name) != f.default]
        require(not new, f"it cannot keep the {' and '.join(new)} of {name!r}")


def require_known_files(source: Source) -> None:
    packed = {Location(file).compression for file in source.reader.files()} - {None, "gzip"}
    require(not packed, f"it unpacks only gzip, not {' or '.join(sorted(map(str, packed)))}")
