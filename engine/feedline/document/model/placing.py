"""Finding room on the canvas for a node that is added to a document."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING

from feedline.document.model import edits
from feedline.document.model.catalog import new_node

if TYPE_CHECKING:
    from feedline.document.model.graph import Document, Point, Wire

NODE_WIDTH = 200
USUAL_HEIGHT = 190
"""Of a node once its preview has arrived."""
GAP = (60, 40)
STEP = NODE_WIDTH + GAP[0]
"""From a node to the next in its chain."""
_SNAP = 10
_ROW_REACH = USUAL_HEIGHT - 2 * _SNAP
"""Nodes whose tops are nearer than this stand in one row."""


def free_place(
    document: Document, wanted: Point, heights: Mapping[str, int] | None = None, ignored: Container[str] = ()
) -> Point:
    """`wanted`, or the first place below it that no node or note covers. `heights` are those known."""
    taken = [(*note.position, *note.size) for note in document.notes.values()]
    taken += [
        (*node.position, NODE_WIDTH, (heights or {}).get(key, USUAL_HEIGHT))
        for key, node in document.nodes.items()
        if key not in ignored
    ]
    x, y = wanted
    for left, top, width, height in sorted(taken, key=lambda box: box[1]):
        if left - NODE_WIDTH < x < left + width and top - _ROW_REACH < y < top + height:
            y = math.ceil((top + height + GAP[1]) / _SNAP) * _SNAP
    return x, y


def spliced(document: Document, kind: str, wire: Wire) -> tuple[Document, str]:
    """Lead a wire through a new node, and also return its id. In a full row, the nodes after it move over."""
    (left, top), (right, level) = document.nodes[wire.source].position, document.nodes[wire.target].position
    if 0 < right - left < 2 * STEP and abs(level - top) < _ROW_REACH:
        later = (document.nodes[each] for each in (wire.target, *document.downstream(wire.target)))
        in_row = (n for n in later if n.position[0] >= right and abs(n.position[1] - level) < _ROW_REACH / 2)
        shifted = {n.id: (n.position[0] + STEP, n.position[1]) for n in in_row}
        document, place = edits.move(document, shifted), (right, level)
    else:
        place = free_place(document, (left + STEP, top))
    node = new_node(document, kind, place)
    return edits.insert_on_wire(edits.add(document, node), node.id, wire), node.id
