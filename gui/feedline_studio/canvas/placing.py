"""Where new nodes go, and how their neighbours make room."""

from __future__ import annotations

from collections.abc import Container

from PySide6.QtCore import QPointF

from feedline.document.model import edits
from feedline.document.model.graph import Document, Point
from feedline.document.model.placing import STEP, USUAL_HEIGHT, free_place
from feedline_studio.canvas.camera import GRID
from feedline_studio.canvas.scene import GraphScene


def snapped(point: QPointF) -> Point:
    step = GRID / 2
    return round(point.x() / step) * step, round(point.y() / step) * step


def free_spot(scene: GraphScene, document: Document, wanted: Point, ignored: Container[str] = ()) -> Point:
    """A free place on the grid, going by the heights that the nodes have on this canvas."""
    heights = {key: item.face.grown_height for key, item in scene.nodes.items()}
    return snapped(QPointF(*free_place(document, wanted, heights, ignored)))


def make_room(scene: GraphScene, document: Document, node_id: str) -> Document:
    """Push a node clear of what feeds it, and what follows it to the right. Frames keep their nodes."""
    x, y = document.nodes[node_id].position

    def in_its_row(ids: list[str]) -> list[float]:
        spots = (document.nodes[key].position for key in ids)
        return [spot[0] for spot in spots if abs(spot[1] - y) < USUAL_HEIGHT and abs(spot[0] - x) < STEP]

    x = max([x, *(left + STEP for left in in_its_row([w.source for w in document.wires_into(node_id)]))])
    moves, edge = {node_id: (x, y)}, document.nodes[node_id].position[0] - STEP
    followers = _rightwards(document, node_id, edge)
    nearest = min((left for left, top in followers.values() if abs(top - y) < USUAL_HEIGHT), default=x + STEP)
    if (shift := x + STEP - nearest) > 0:
        moves |= {key: (left + shift, top) for key, (left, top) in followers.items()}
        for key, frame in document.frames.items():
            if followers.keys() & scene.with_contents([key]):
                (left, top), (width, height) = frame.position, frame.size
                change = (
                    {"size": (width + shift, height)}
                    if left <= edge + GRID
                    else {"position": (left + shift, top)}
                )
                document = edits.update(document, key, **change)
    return edits.move(document, moves)


def _rightwards(document: Document, node_id: str, edge: float) -> dict[str, Point]:
    """What follows a node, up to where the pipeline wraps into another row."""
    found: dict[str, Point] = {}
    pending = [(node_id, edge)]
    while pending:
        source, left = pending.pop()
        for wire in document.wires_out_of(source):
            spot = document.nodes[wire.target].position
            if spot[0] > left and wire.target not in found and wire.target != node_id:
                found[wire.target] = spot
                pending.append((wire.target, spot[0] - GRID))
    return found


def beside_its_neighbour(scene: GraphScene, document: Document, node_id: str) -> Document:
    """Move a node that was just wired in next to what feeds it, or else before what it feeds."""
    feeding, fed = document.wires_into(node_id), document.wires_out_of(node_id)
    if feeding:
        x, y = document.nodes[feeding[0].source].position
        document = make_room(scene, edits.move(document, {node_id: (x + STEP, y)}), node_id)
        neighbours = {*(wire.source for wire in feeding), *(wire.target for wire in fed)}
        if any(wire.target in neighbours for each in neighbours for wire in document.wires_out_of(each)):
            # In line with them, the wire between its neighbours would run behind a node.
            x, y = document.nodes[node_id].position
            document = edits.move(document, {node_id: (x, y + USUAL_HEIGHT + 2 * GRID)})
    elif fed:
        x, y = document.nodes[fed[0].target].position
        document = edits.move(document, {node_id: (x - STEP, y)})
    spot = free_spot(scene, document, document.nodes[node_id].position, ignored={node_id})
    return edits.move(document, {node_id: spot})
