"""Editing the Exclude node that follows a source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, Document, Wire
from feedline.document.model.placing import STEP, free_place

EXCLUDE = "exclude"


def with_excluded(document: Document, source: str, paths: Sequence[str]) -> Document:
    """With these rows left out of all that the source feeds."""
    for node, port, wires in _places(document, source):
        fed = [document.nodes[wire.target] for wire in wires]
        if len(fed) == 1 and fed[0].type == EXCLUDE and not fed[0].bypassed:
            exclude, listed = fed[0].id, fed[0].params.get("paths")
        else:
            (document, exclude), listed = added_after(document, node, port, EXCLUDE, wires), []
        listed = listed if isinstance(listed, list) else []
        document = edits.set_param(document, exclude, "paths", list(dict.fromkeys([*listed, *paths])))
    return document


def past_excludes(document: Document, node_id: str) -> str:
    """Where a node's rows leave once they are cleaned: the Exclude that takes them all, or else the node."""
    seen = {node_id}
    while len(wires := document.wires_out_of(node_id)) == 1 and wires[0].source_port == OUT:
        if document.nodes[wires[0].target].type != EXCLUDE or wires[0].target in seen:
            break
        seen.add(node_id := wires[0].target)
    return node_id


def before_excludes(document: Document, node_id: str) -> str:
    """The node whose rows an Exclude cleans. Any other node is its own."""
    chain = (node_id, *document.upstream(node_id))
    return next((key for key in chain if document.nodes[key].type != EXCLUDE), node_id)


def _places(document: Document, source: str) -> Iterator[tuple[str, str, list[Wire]]]:
    """Right after the source, but never before a Zip, where the rows would lose their partners."""
    ahead = [source, *document.downstream(source)]
    zips = {key for key in ahead if document.nodes[key].type == "zip"}
    paired = zips.union(*map(document.upstream, zips))
    for node in (key for key in ahead if key == source or key in paired):
        for port in dict.fromkeys(wire.source_port for wire in document.wires_out_of(node)) or [OUT]:
            wires = document.wires_out_of(node, port)
            if (free := [wire for wire in wires if wire.target not in paired]) or not wires:
                yield node, port, free


def added_after(
    document: Document, source: str, port: str, kind: str, wires: Sequence[Wire]
) -> tuple[Document, str]:
    """Lead these wires out of a port through a new node, and move the nodes after it over to make room."""
    left, top = document.nodes[source].position
    later = [document.nodes[key] for w in wires for key in (w.target, *document.downstream(w.target))]
    moved = {node.id: node.position for node in later if node.position[0] >= left}
    document = edits.move(document, {key: (x + STEP, y) for key, (x, y) in moved.items()})
    node = new_node(document, kind, free_place(document, (left + STEP, top)))
    document = edits.connect(edits.add(document, node), Wire(source, port, node.id, IN))
    led = (replace(w, source=node.id, source_port=OUT) if w in wires else w for w in document.wires)
    return document.replace(wires=tuple(led)), node.id
