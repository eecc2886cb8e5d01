"""Which types of node to offer, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from feedline.data import Schema
from feedline.document.model.catalog import NodeType, node_types
from feedline.document.model.graph import IN
from feedline.ops import Transform
from feedline_studio.editing.wiring import End, port_facing


def search(query: str, kinds: Iterable[NodeType], schema: Schema | None = None) -> list[NodeType]:
    """The matches, best first: by the title, its start, its capitals or words, and last the help.

    Among equals, those come first that would work on rows of `schema` as they are.
    """
    words = query.lower().replace("_", " ").split()
    ranks = {
        kind: (rank, _misfit(kind, schema), len(kind.title.replace(" ", "")))
        for kind in kinds
        if (rank := _rank(words, kind)) is not None
    }
    return sorted(ranks, key=ranks.__getitem__) if words else list(ranks)


def _misfit(kind: NodeType, schema: Schema | None) -> int:
    """0 if it works on such rows, 1 if it needs another input too, and 2 if it cannot take them."""
    if schema is None:
        return 0
    if not kind.inputs or not _has_column_for(kind, schema):
        return 2
    return int(any(port.required and port.name != IN for port in kind.inputs))


def _rank(words: list[str], kind: NodeType) -> int | None:
    wanted, name = "".join(words), kind.title.lower().replace(" ", "")
    capitals = "".join(filter(str.isupper, kind.title)).lower()
    about = f"{kind.kind} {kind.category} {kind.summary}".lower()
    tests = (
        name == wanted,
        name.startswith(wanted),
        wanted == capitals or all(word in name for word in words),
        all(word in about for word in words),
    )
    return tests.index(True) if any(tests) else None


def offered(end: End | None = None, schema: Schema | None = None) -> list[NodeType]:
    """The types that could be wired to `end`, whose rows have this schema. With no end, all of them."""
    kinds = [kind for kind in node_types().values() if end is None or port_facing(kind, end)]
    if schema is not None:
        kinds = [kind for kind in kinds if _has_column_for(kind, schema)]
    # The few that suit these very rows, such as a decoder, come before the many image transforms.
    family = {kind: (kind.is_a(Transform), _wanted_roles(kind)[:1]) for kind in kinds}
    sizes = Counter(family.values()) if schema else Counter({each: int(each[0]) for each in family.values()})
    main = {spec.role for spec in (schema or {}).values()} - {"label"}

    def place(kind: NodeType) -> tuple[bool, bool, int, str, str]:
        is_transform, roles = family[kind]
        is_aside = is_transform and not main.intersection(roles)
        return bool(kind.inputs), is_aside, sizes[family[kind]], kind.category, kind.title

    return sorted(kinds, key=place)


def _wanted_roles(kind: NodeType) -> tuple[str, ...]:
    return kind.op.accepts if kind.op is not None and issubclass(kind.op, Transform) else ()


def _has_column_for(kind: NodeType, schema: Schema) -> bool:
    roles = _wanted_roles(kind)
    return not roles or any(spec.role is None or spec.role in roles for spec in schema.values())
