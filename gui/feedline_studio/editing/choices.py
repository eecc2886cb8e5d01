"""Which types of node to offer, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from feedline.data import Schema
from feedline.document.catalog import NodeType, node_types
from feedline.ops import Transform
from feedline_studio.editing.wiring import End, port_facing


def search(query: str, kinds: Iterable[NodeType]) -> list[NodeType]:
    """The matches, best first: by the start of the title, its capitals or words, and last the help."""
    words = query.lower().replace("_", " ").split()
    ranks = {kind: rank for kind in kinds if (rank := _rank(words, kind)) is not None}
    return sorted(ranks, key=ranks.__getitem__) if words else list(ranks)


def _rank(words: list[str], kind: NodeType) -> tuple[int, int] | None:
    wanted, name = "".join(words), kind.title.lower().replace(" ", "")
    capitals = "".join(filter(str.isupper, kind.title)).lower()
    about = f"{kind.kind} {kind.category} {kind.summary}".lower()
    tests = (
        name.startswith(wanted),
        wanted == capitals or all(word in name for word in words),
        all(word in about for word in words),
    )
    return (tests.index(True), len(name)) if any(tests) else None


def offered(end: End | None = None, schema: Schema | None = None) -> list[NodeType]:
    """The types that could be wired to `end`, whose rows have this schema. With no end, all of them."""
    kinds = [kind for kind in node_types().values() if end is None or port_facing(kind, end)]
    if schema is not None:
        kinds = [kind for kind in kinds if not _wanted_roles(kind) or _has_column_for(kind, schema)]
    # The few that suit these very rows, such as a decoder, come before the many image transforms.
    family = {kind: (kind.is_a(Transform), _wanted_roles(kind)[:1]) for kind in kinds}
    sizes = Counter(family.values()) if schema else Counter({each: int(each[0]) for each in family.values()})
    return sorted(kinds, key=lambda kind: (bool(kind.inputs), sizes[family[kind]], kind.category, kind.title))


def _wanted_roles(kind: NodeType) -> tuple[str, ...]:
    return kind.op.accepts if kind.op is not None and issubclass(kind.op, Transform) else ()


def _has_column_for(kind: NodeType, schema: Schema) -> bool:
    return any(spec.role is None or spec.role in _wanted_roles(kind) for spec in schema.values())
