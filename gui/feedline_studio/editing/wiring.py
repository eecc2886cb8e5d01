"""What the canvas's gestures do to the wires of a document."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from feedline.document.model import edits
from feedline.document.model.catalog import NodeType, Port, PortType, node_type, ports_of
from feedline.document.model.graph import IN, Document, Wire
from feedline.errors import PlanError


class End(NamedTuple):
    """A place where a wire can end."""

    node: str
    port: Port
    is_output: bool
    slot: int = 0
    """The position among the wires of a port that takes many."""


def between(one: End, other: End) -> Wire:
    source, target = (one, other) if one.is_output else (other, one)
    return Wire(source.node, source.port.name, target.node, target.port.name)


def port_facing(kind: NodeType, end: End) -> Port | None:
    """The port by which a node of this type would be wired to `end`."""
    ports = kind.inputs if end.is_output else kind.outputs
    return next((port for port in ports if port.type == end.port.type), None)


def plug(document: Document, one: End, other: End) -> Document:
    """Wire two ends. Raises a PlanError if they do not fit."""
    wire, target = between(one, other), other if one.is_output else one
    document = edits.connect(document, wire)
    return move_input(document, wire, target.slot) if target.port.many else document


def move_input(document: Document, wire: Wire, slot: int) -> Document:
    """Give a wire another position among those that enter its port."""
    siblings = document.wires_into(wire.target, wire.target_port)
    ordered = list(siblings)
    ordered.remove(wire)
    ordered.insert(slot, wire)
    return document.replace(wires=tuple(ordered.pop(0) if w in siblings else w for w in document.wires))


def with_weights_following(old: Document, new: Document, node_id: str) -> Document:
    """Where a node's inputs have only changed places, any list with a number for each does the same."""
    before, after = old.wires_into(node_id, IN), new.wires_into(node_id, IN)
    if len(before) < 2 or Counter(before) != Counter(after):
        return new
    places = {wire: [k for k, each in enumerate(before) if each == wire] for wire in before}
    order = [places[wire].pop(0) for wire in after]
    node = new.nodes[node_id]
    for each in node_type(node.type).params:
        values = node.params.get(each.name)
        if each.annotation == Sequence[float] and isinstance(values, list) and len(values) == len(order):
            new = edits.set_param(new, node_id, each.name, [values[k] for k in order])
    return new


def unplug(document: Document, wire: Wire) -> Document:
    """Take out one wire, even if it has a twin, as in a dataset concatenated with itself."""
    wires = list(document.wires)
    wires.remove(wire)
    return document.replace(wires=tuple(wires))


def detach(document: Document, ids: Iterable[str]) -> Document:
    """Lift nodes out of their pipeline, which closes behind them.

    They keep the wires among them, and those from the side, such as a vocabulary's.
    """
    lifted = set(ids)
    kept = (
        wire
        for wire in document.wires
        if wire.target in lifted and (wire.source in lifted or wire.target_port != IN)
    )
    return document.replace(wires=(*edits.remove(document, lifted).wires, *kept))


def swapped(document: Document, node_id: str, later: bool) -> Document | None:
    """A node and its neighbour in a plain chain change places. None if there is no such neighbour."""
    wires = document.wires_out_of(node_id) if later else document.wires_into(node_id, IN)
    if len(wires) != 1 or wires[0].target_port != IN or document.wires_out_of(wires[0].source) != wires:
        return None
    first, second = document.nodes[wires[0].source], document.nodes[wires[0].target]
    if not (_hands_on(document, first.id) and _hands_on(document, second.id)):
        return None
    with suppress(PlanError):
        document = edits.insert_after(detach(document, [first.id]), first.id, second.id)
        return edits.move(document, {first.id: second.position, second.id: first.position})
    return None


def _hands_on(document: Document, node_id: str) -> bool:
    inputs, outputs = ports_of(document, node_id)
    return len(outputs) == 1 and any(
        p.name == IN and not p.many and p.type == outputs[0].type for p in inputs
    )


def is_loose(document: Document, node_id: str) -> bool:
    """Whether nothing flows through a node, so that dropping it on a wire breaks nothing."""
    return not document.wires_out_of(node_id) and edits.through_wire(document, node_id) is None


def inserted(document: Document, node_id: str, wire: Wire) -> Document | None:
    """The document with the wire led through the node, or None if it does not fit there."""
    with suppress(PlanError):
        return edits.insert_on_wire(document, node_id, wire)
    return None


def fed_like(document: Document, new: str, anchor: str) -> Document:
    """A new node that only a vocabulary joins to `anchor` gets the rows that `anchor` gets."""
    joined = any(
        {wire.source, wire.target} == {new, anchor} for wire in document.wires if wire.target_port != IN
    )
    feeding = document.wires_into(anchor, IN)
    if joined and feeding and not document.wires_into(new, IN):
        with suppress(PlanError):  # it takes no rows
            return edits.connect(document, Wire(feeding[0].source, feeding[0].source_port, new, IN))
    return document


def attach(document: Document, new: str, anchor: str, port: str | None = None) -> Document:
    """Wire a new node after `anchor` if it fits there, or else before it, or else not at all.

    What `anchor` still needs from the side, such as a vocabulary, goes there first. After a vocabulary,
    the rows go on from the node that uses it.
    """
    inputs, outputs = ports_of(document, anchor)
    takes, gives = ports_of(document, new)
    for side in inputs:
        is_waiting = side.required and side.name != IN and not document.wires_into(anchor, side.name)
        if is_waiting and gives and gives[0].type == side.type:
            return edits.connect(document, Wire(new, gives[0].name, anchor, side.name))
    for output in sorted(
        outputs, key=lambda each: (each.name != port, bool(document.wires_out_of(anchor, each.name)))
    ):
        if entry := next((each for each in takes if each.type == output.type), None):
            branch = Wire(anchor, output.name, new, entry.name)
            if document.wires_out_of(anchor, output.name) and gives and gives[0].type == output.type:
                with suppress(PlanError):  # in a graph with a cycle
                    return edits.insert_after(document, new, anchor, output.name)
            return edits.connect(document, branch)
    if any(each.type is PortType.VOCABULARY for each in outputs) and takes:
        for wire in document.wires_out_of(anchor)[:1]:
            return attach(document, new, wire.target)
    for entry in inputs:
        if gives and gives[0].type == entry.type:
            present = document.wires_into(anchor, entry.name)
            if entry.many or not present:
                return edits.connect(document, Wire(new, gives[0].name, anchor, entry.name))
            return inserted(document, new, present[0]) or document
    return document
