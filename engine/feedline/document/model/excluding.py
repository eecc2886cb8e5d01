"""Editing the Exclude node that follows a source."""

from __future__ import annotations

from collections.abc import Iterable

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import OUT, Document
from feedline.document.model.placing import STEP, free_place

EXCLUDE = "exclude"


def with_excluded(document: Document, source: str, paths: Iterable[str]) -> tuple[Document, str]:
    """With these rows left out of all that the source feeds. Also returns the id of the Exclude."""
    fed = [document.nodes[wire.target] for wire in document.wires_out_of(source)]
    if len(fed) == 1 and fed[0].type == EXCLUDE and not fed[0].bypassed:
        node, listed = fed[0].id, fed[0].params.get("paths")
    else:
        (document, node), listed = added_after(document, source, OUT, EXCLUDE), []
    listed = listed if isinstance(listed, list) else []
    return edits.set_param(document, node, "paths", list(dict.fromkeys([*listed, *paths]))), node


def added_after(document: Document, source: str, port: str, kind: str) -> tuple[Document, str]:
    """Lead all that leaves a port through a new node, and move the nodes after it over to make room."""
    left, top = document.nodes[source].position
    fed = (wire.target for wire in document.wires_out_of(source, port))
    later = (document.nodes[each] for first in fed for each in (first, *document.downstream(first)))
    document = edits.move(
        document, {n.id: (n.position[0] + STEP, n.position[1]) for n in later if n.position[0] > left}
    )
    node = new_node(document, kind, free_place(document, (left + STEP, top)))
    return edits.insert_after(edits.add(document, node), node.id, source, port), node.id
