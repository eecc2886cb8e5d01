"""The ways a node comes onto the canvas, each as one undo step."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QPointF

from feedline import limits
from feedline.document.building.presets import preset
from feedline.document.model import edits
from feedline.document.model.catalog import new_node, node_type, title_of
from feedline.document.model.graph import IN, Document, Point, Wire
from feedline.ops import Transform
from feedline.service.requests.recognition import Recognized
from feedline_studio.canvas import placing
from feedline_studio.canvas.camera import Camera
from feedline_studio.canvas.face import HEADER, WIDTH
from feedline_studio.editing import wiring
from feedline_studio.editing.wiring import End


def _corner(point: QPointF) -> Point:
    """Of a node whose header is centred on the point."""
    return placing.snapped(point - QPointF(WIDTH / 2, HEADER / 2))


def after_selection(camera: Camera, kind: str, point: QPointF, column: str = "") -> str:
    """Wired in after the selected node if it fits there, and otherwise loose, near the point."""
    session = camera.session
    columns = {"columns": [column]} if column and node_type(kind).is_a(Transform) else {}
    node = new_node(session.document, kind, _corner(point), **columns)
    document = edits.add(session.document, node)
    if session.current is not None and session.current in session.selection:
        document = wiring.attach(document, node.id, session.current, session.current_port)
        document = wiring.fed_like(document, node.id, session.current)
    return _added(camera, placing.beside_its_neighbour(camera.graph, document, node.id), node.id)


def at_point(camera: Camera, kind: str, point: QPointF, wire: Wire | None = None) -> str:
    """Exactly there, and inside the wire if it fits."""
    node = new_node(camera.session.document, kind, _corner(point))
    document = edits.add(camera.session.document, node)
    if wire and (inserted := wiring.inserted(document, node.id, wire)):
        document = placing.make_room(camera.graph, inserted, node.id)
    return _added(camera, document, node.id)


def at_end_of_wire(camera: Camera, kind: str, point: QPointF, end: End) -> str:
    """With its port where a wire from `end` was let go."""
    corner = placing.snapped(point - QPointF(0 if end.is_output else WIDTH, HEADER / 2))
    node = new_node(camera.session.document, kind, corner)
    document = edits.add(camera.session.document, node)
    if port := wiring.port_facing(node_type(kind), end):
        document = wiring.plug(document, end, End(node.id, port, not end.is_output))
        document = wiring.fed_like(document, node.id, end.node)
    return _added(camera, document, node.id)


def sources(camera: Camera, found: Sequence[Recognized], point: Point) -> None:
    document, ids = camera.session.document, []
    for each in found:
        spot = placing.free_spot(camera.graph, document, _corner(QPointF(*point)))
        node = new_node(document, each.kind, spot, **each.params)
        document = edits.add(document, node)
        ids.append(node.id)
    commit(camera, f"Add {found[0].path.name if len(ids) == 1 else f'{len(ids)} sources'}", document, ids)


def _added(camera: Camera, document: Document, node_id: str) -> str:
    feeding = document.wires_into(node_id, IN)
    if feeding and (schema := camera.session.status(feeding[0].source).schema):
        document = preset(document, node_id, schema)
    commit(camera, f"Add {title_of(document.nodes[node_id])}", document, [node_id])
    return node_id


def commit(camera: Camera, text: str, document: Document, new: Sequence[str]) -> None:
    """Make the edit, and select and show what it brought."""
    if len(document.nodes) > limits.MAX_DOCUMENT_NODES:
        limit = limits.MAX_DOCUMENT_NODES
        camera.session.message.emit(f"A document holds at most {limit:,} nodes. Put the rest in another one.")
        return
    camera.session.apply(text, document)
    camera.session.select(new)
    camera.bring_into_view(camera.graph.room(new))
