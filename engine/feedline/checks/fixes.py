"""Edits that several fixes share. A node that is not in the document raises a LookupError."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from feedline.checks.finding import Edit
from feedline.document.model import edits
from feedline.document.model.catalog import fresh_name, new_node, part_port
from feedline.document.model.graph import IN, OUT, Document, Wire
from feedline.document.model.placing import STEP, free_place, spliced
from feedline.plan import Node, Split


def setting(node_id: str, **params: Any) -> Edit:
    def edit(document: Document) -> Document:
        for name, value in params.items():
            document = edits.set_param(document, node_id, name, value)
        return document

    return edit


def removing(node_id: str) -> Edit:
    return lambda document: edits.remove(document, [document.nodes[node_id].id])


def removing_on_the_way(node_id: str, target: str) -> Edit:
    """Whatever else it feeds keeps it."""

    def edit(document: Document) -> Document:
        document, ids = unshared(document, node_id, target)
        return removing(ids[node_id])(document)

    return edit


def replacing(node_id: str, kind: str, **params: Any) -> Edit:
    """Another transform takes its place and its columns."""

    def edit(document: Document) -> Document:
        old = document.nodes[node_id]
        columns = {name: old.params[name] for name in ("columns", "output_columns") if name in old.params}
        new = new_node(document, kind, old.position, **columns, **params)
        return edits.remove(edits.insert_after(edits.add(document, new), new.id, node_id), [node_id])

    return edit


def in_turn(steps: Iterable[Edit]) -> Edit:
    listed = list(steps)

    def edit(document: Document) -> Document:
        for step in listed:
            document = step(document)
        return document

    return edit


def adding_after(node_id: str, kind: str, /, **params: Any) -> Edit:
    def edit(document: Document) -> Document:
        if len(wires := document.wires_out_of(node_id, OUT)) == 1:
            return _added_on(document, wires[0], kind, params)
        return _added_after(document, node_id, OUT, kind, params)

    return edit


def adding_on_the_way(after: Node, output: str, kind: str, /, **params: Any) -> Edit:
    """Add a node on the wire that leads to this Output, and on no other."""
    node_id, port = after.origin, part_port(after.part) if isinstance(after, Split) else OUT

    def edit(document: Document) -> Document:
        ahead = {output, *document.upstream(output)}
        wire = next((each for each in document.wires_out_of(node_id, port) if each.target in ahead), None)
        if wire is None:
            return _added_after(document, node_id, port, kind, params)
        return _added_on(document, wire, kind, params)

    return edit


def adding_before(node_id: str, kind: str, **params: Any) -> Edit:
    return lambda document: _added_on(document, wire_into(document, node_id), kind, params)


def _added_on(document: Document, wire: Wire, kind: str, params: dict[str, Any]) -> Document:
    document, added = spliced(document, kind, wire)
    return setting(added, **params)(document)


def _added_after(document: Document, node_id: str, port: str, kind: str, params: dict[str, Any]) -> Document:
    x, y = document.nodes[node_id].position
    node = new_node(document, kind, free_place(document, (x + STEP, y)), **params)
    return edits.insert_after(edits.add(document, node), node.id, node_id, port)


def moving_before(node_id: str, target: str) -> Edit:
    """Move a node upstream. Each node that it passes takes the next one's position."""

    def edit(document: Document) -> Document:
        passed = _between(document, target, node_id)[:-1]
        document = _rotated(document, [*passed, node_id], [node_id, *passed])
        return edits.insert_on_wire(_unplugged(document, node_id), node_id, wire_into(document, target))

    return edit


def moving_after(node_id: str, target: str) -> Edit:
    def edit(document: Document) -> Document:
        document, copies = unshared(document, node_id, target)
        moved, *passed = _between(document, copies[node_id], target)
        document = _rotated(document, [moved, *passed], [*passed, moved])
        return edits.insert_after(_unplugged(document, moved), moved, target)

    return edit


def unshared(document: Document, first: str, last: str) -> tuple[Document, dict[str, str]]:
    """Give `last` its own copy of the nodes from `first` on that also feed others, so they can be edited.

    Also returns the id that each node now goes by on the way to `last`.
    """
    path = _between(document, first, last)
    ids = {last: last}
    for node_id in reversed(path[:-1]):
        fed = [wire.target for wire in document.wires_out_of(node_id)]
        ids[node_id] = node_id
        if any(target not in path or ids[target] != target for target in fed):
            node = document.nodes[node_id]
            ids[node_id] = fresh_name(node_id, document)
            copy = node.replace(id=ids[node_id], position=free_place(document, node.position))
            document = edits.add(document, copy)
    wires = []
    for wire in document.wires:
        if wire.target not in ids or ids[wire.target] != wire.target:
            wires.append(wire)
        if wire.target in ids:
            wires.append(replace(wire, source=ids.get(wire.source, wire.source), target=ids[wire.target]))
    return document.replace(wires=tuple(wires)), ids


def wire_into(document: Document, node_id: str) -> Wire:
    return document.wires_into(node_id, IN)[0]


def _between(document: Document, first: str, last: str) -> list[str]:
    """Both ends and all that lies on a way between them, in order."""
    inside = {first, *document.downstream(first)} & {last, *document.upstream(last)}
    if first not in inside or first not in document.nodes:
        raise LookupError(first)
    return [node_id for node_id in document.order if node_id in inside]


def _rotated(document: Document, before: list[str], after: list[str]) -> Document:
    return edits.move(
        document, {new: document.nodes[old].position for old, new in zip(before, after, strict=True)}
    )


def _unplugged(document: Document, node_id: str) -> Document:
    node = document.nodes[node_id]
    return edits.add(edits.remove(document, [node_id]), node)
