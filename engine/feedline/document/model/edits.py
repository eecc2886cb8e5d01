"""Pure edits: each takes a document and returns another. The canvas and the checker's fixes share them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from feedline.document.model.catalog import PortType, fresh_name, new_node, next_stream, ports_of
from feedline.document.model.graph import (
    EVERY_PARAM,
    IN,
    OUT,
    OUTPUT,
    PASSES,
    DocNode,
    Document,
    Frame,
    Note,
    Point,
    Wire,
    output_name,
)
from feedline.errors import PlanError
from feedline.ops.params import UNSET
from feedline.passes.order import default_passes

Item = TypeVar("Item", DocNode, Note, Frame)
_PASS_SPACING = (260.0, 150.0)
_PASSES_PER_ROW = 5


def add(document: Document, *items: DocNode | Note | Frame) -> Document:
    """Put in nodes, notes and frames. One whose id is there already takes the old one's place."""
    return document.replace(
        nodes=_with(document.nodes, [item for item in items if isinstance(item, DocNode)]),
        notes=_with(document.notes, [item for item in items if isinstance(item, Note)]),
        frames=_with(document.frames, [item for item in items if isinstance(item, Frame)]),
    )


def _with(existing: Mapping[str, Item], items: list[Item]) -> Mapping[str, Item]:
    return {**existing, **{item.id: item for item in items}} if items else existing


def remove(document: Document, ids: Iterable[str], heal: bool = True) -> Document:
    """Take out nodes, notes and frames. With `heal`, what fed a node goes on to feed what it fed."""
    gone = set(ids)
    wires = [
        _healed(document, wire, gone) if heal else None if wire.source in gone else wire
        for wire in document.wires
        if wire.target not in gone
    ]
    return document.replace(
        nodes={key: node for key, node in document.nodes.items() if key not in gone},
        wires=tuple(wire for wire in wires if wire is not None),
        notes={key: note for key, note in document.notes.items() if key not in gone},
        frames={key: frame for key, frame in document.frames.items() if key not in gone},
    )


def _healed(document: Document, wire: Wire, gone: set[str]) -> Wire | None:
    passed: set[str] = set()
    while wire.source in gone:
        feeding = through_wire(document, wire.source)
        if feeding is None or wire.source in passed:
            return None
        passed.add(wire.source)
        wire = replace(wire, source=feeding.source, source_port=feeding.source_port)
    return None if passed and wire.source == wire.target else wire


def through_wire(document: Document, node_id: str) -> Wire | None:
    """The wire whose value a node hands on when it is bypassed or deleted."""
    inputs, outputs = ports_of(document, node_id)
    fitting = {port.name for port in inputs if outputs and port.type == outputs[0].type}
    return next((wire for wire in document.wires_into(node_id) if wire.target_port in fitting), None)


def why_not_connect(document: Document, wire: Wire) -> str | None:
    """A sentence on why this wire cannot be drawn, or None if it can."""
    source = next((p for p in ports_of(document, wire.source)[1] if p.name == wire.source_port), None)
    target = next((p for p in ports_of(document, wire.target)[0] if p.name == wire.target_port), None)
    if source is None or target is None:
        return "a wire must lead from an output port to an input port."
    if source.type != target.type:
        return f"this port takes {target.type.described}, not {source.type.described}."
    if document.would_cycle(wire.source, wire.target):
        return "this wire would make a cycle. Data must flow one way, from sources to Outputs."
    return None


def connect(document: Document, wire: Wire) -> Document:
    """Draw a wire, in place of the one that is in a port that takes only one. Raises a PlanError if unfit."""
    if reason := why_not_connect(document, wire):
        raise PlanError(reason, origin=wire.target)
    present = document.wires_into(wire.target, wire.target_port)
    if wire in present:
        return document
    many = any(port.many for port in ports_of(document, wire.target)[0] if port.name == wire.target_port)
    return document.replace(wires=(*(w for w in document.wires if many or w not in present), wire))


def disconnect(document: Document, *wires: Wire) -> Document:
    gone = set(wires)
    return document.replace(wires=tuple(wire for wire in document.wires if wire not in gone))


def set_param(document: Document, node_id: str, name: str, value: Any = UNSET) -> Document:
    """Set a parameter to a JSON value, or back to its default. Wires of ports that vanish go with them."""
    node = document.nodes[node_id]
    params = {key: v for key, v in {**node.params, name: value}.items() if v is not UNSET}
    lost = {key: sentence for key, sentence in node.lost.items() if key not in (name, EVERY_PARAM)}
    edited = add(document, node.replace(params=params, lost=lost))
    vanished = {p.name for p in ports_of(document, node_id)[1]} - {
        p.name for p in ports_of(edited, node_id)[1]
    }
    loose = [wire for wire in document.wires_out_of(node_id) if wire.source_port in vanished]
    return disconnect(edited, *loose) if loose else edited


def update(document: Document, item_id: str, **changes: Any) -> Document:
    """Change fields, such as `title`, `silenced`, `text` or `size`, of a node, note or frame."""
    return add(document, replace(_item(document, item_id), **changes))


def _item(document: Document, item_id: str) -> DocNode | Note | Frame:
    return document.nodes.get(item_id) or document.notes.get(item_id) or document.frames[item_id]


def move(document: Document, positions: Mapping[str, Point]) -> Document:
    moved = (
        replace(_item(document, key), position=(float(x), float(y))) for key, (x, y) in positions.items()
    )
    return add(document, *moved)


def bypass(document: Document, ids: Iterable[str], bypassed: bool = True) -> Document:
    return add(document, *(document.nodes[key].replace(bypassed=bypassed) for key in ids))


def insert_on_wire(document: Document, node_id: str, wire: Wire) -> Document:
    """Lead a wire through a node of the document. Raises a PlanError if the node does not fit there."""
    return _insert(document, node_id, [wire])


def insert_after(document: Document, node_id: str, source: str, source_port: str = OUT) -> Document:
    """Lead all that leaves an output port through a node of the document."""
    wires = document.wires_out_of(source, source_port)
    return (
        _insert(document, node_id, wires)
        if wires
        else connect(document, Wire(source, source_port, node_id, IN))
    )


def _insert(document: Document, node_id: str, wires: list[Wire]) -> Document:
    first = wires[0]
    carried = next((p.type for p in ports_of(document, first.source)[1] if p.name == first.source_port), None)
    entry, leaving = ([p.name for p in side if p.type == carried] for side in ports_of(document, node_id))
    if not entry or not leaving:
        raise PlanError(
            f"it does not take and give {(carried or PortType.DATASET).described}.", origin=node_id
        )
    document = connect(document, Wire(first.source, first.source_port, node_id, entry[0]))
    rerouted = {wire: replace(wire, source=node_id, source_port=leaving[0]) for wire in wires}
    for wire in rerouted.values():
        if reason := why_not_connect(document, wire):
            raise PlanError(reason, origin=node_id)
    return document.replace(wires=tuple(rerouted.get(wire, wire) for wire in document.wires))


def extract(document: Document, ids: Iterable[str]) -> Document:
    """A fragment: these nodes, notes and frames, with the wires between them."""
    kept = set(ids)
    others = [key for key in (*document.nodes, *document.notes, *document.frames) if key not in kept]
    return remove(document, others, heal=False).replace(extra={})


def paste(document: Document, fragment: Document, offset: Point = (0.0, 0.0)) -> tuple[Document, list[str]]:
    """Add a copy of a fragment, with fresh ids, streams and Output names. Also returns the new ids."""
    taken = {*document.nodes, *document.notes, *document.frames}
    names = {output_name(node) for node in document.outputs}
    free_streams = count(next_stream(document))
    streams: dict[int, int] = {}  # nodes that drew alike in the fragment go on doing so
    ids: dict[str, str] = {}
    id_numbers: dict[str, int] = {}
    name_numbers: dict[str, int] = {}
    copies: list[DocNode | Note | Frame] = []
    for key in (*fragment.nodes, *fragment.notes, *fragment.frames):
        item = _item(fragment, key)
        ids[key] = fresh_name(key, taken, id_numbers)
        taken.add(ids[key])
        item = replace(
            item, id=ids[key], position=(item.position[0] + offset[0], item.position[1] + offset[1])
        )
        if isinstance(item, DocNode) and isinstance(stream := item.params.get("stream"), int):
            if stream not in streams:
                streams[stream] = next(free_streams)
            item = item.replace(params={**item.params, "stream": streams[stream]})
        if isinstance(item, DocNode) and item.type == OUTPUT:
            name = fresh_name(output_name(item), names, name_numbers)
            item = item.replace(params={**item.params, "name": name})
            names.add(output_name(item))
        copies.append(item)
    wires = (replace(wire, source=ids[wire.source], target=ids[wire.target]) for wire in fragment.wires)
    return add(document, *copies).replace(wires=(*document.wires, *wires)), list(ids.values())


def lay_out_default_passes(document: Document, output_id: str) -> tuple[Document, list[str]]:
    """Wire the default passes into an Output as a chain below the graph. Also returns the new ids."""
    passes = default_passes()
    left = document.nodes[output_id].position[0] - _PASS_SPACING[0] * min(len(passes), _PASSES_PER_ROW)
    top = max(node.position[1] for node in document.nodes.values()) + 2 * _PASS_SPACING[1]
    gap = -len(passes) % min(len(passes), _PASSES_PER_ROW)  # the chain ends at the right, by the Output
    ids: list[str] = []
    for number, each in enumerate(passes):
        row, column = divmod(number + gap, _PASSES_PER_ROW)
        node = new_node(document, each.kind, (left + column * _PASS_SPACING[0], top + row * _PASS_SPACING[1]))
        document = add(document, node)
        if ids:
            document = connect(document, Wire(ids[-1], OUT, node.id, IN))
        ids.append(node.id)
    return connect(document, Wire(ids[-1], OUT, output_id, PASSES)), ids
