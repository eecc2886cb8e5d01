"""Automatic layout with notes and frames. A frame is laid out inside, then placed as one large node."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from feedline.document.model import edits
from feedline.document.model.graph import DocNode, Document, Point
from feedline.document.model.layout import layout
from feedline_studio.canvas.items import FRAME_BAR
from feedline_studio.canvas.placing import snapped
from feedline_studio.canvas.scene import GraphScene

_PADDING = 30
_INSET = (_PADDING, FRAME_BAR + _PADDING)


def arranged(scene: GraphScene, ids: Iterable[str]) -> Document:
    """The document with these items in order, from the corner where they began."""
    document, boxes, chosen = scene.session.document, scene.boxes(), set(scene.with_contents(ids))
    sizes = {key: (boxes[key].body.width(), boxes[key].room().height()) for key in chosen}
    frames = sorted(
        (key for key in document.frames if key in chosen), key=lambda key: sizes[key][0] * sizes[key][1]
    )
    loose = [key for key in (*document.notes, *document.nodes, *frames) if key in chosen]
    offsets: dict[str, dict[str, Point]] = {key: {key: (0.0, 0.0)} for key in loose}
    """For each item that is in no frame so far, where it and its contents lie from its corner."""
    for key, chain in scene.fold_of.items():
        if key in offsets and key != chain[-1]:
            offsets[chain[-1]] |= offsets.pop(key)
    for number, frame in enumerate(frames):
        inside = set(scene.with_contents([frame])).difference(frames[number:])
        if members := [key for key in offsets if key in inside]:
            placed = _placed(document, members, offsets, sizes, _INSET)
            width, height = (
                max(at[axis] + sizes[key][axis] for key, at in placed.items()) for axis in (0, 1)
            )
            sizes[frame] = (width + _PADDING, height + _PADDING)
            document = edits.update(document, frame, size=sizes[frame])
            offsets[frame] |= placed
            for key in members:
                del offsets[key]
    corner = snapped(scene.bounds(chosen).topLeft())
    return edits.move(document, _placed(document, list(offsets), offsets, sizes, corner))


def _placed(
    document: Document,
    blocks: list[str],
    offsets: dict[str, dict[str, Point]],
    sizes: dict[str, Point],
    corner: Point,
) -> dict[str, Point]:
    block_of = {key: block for block in blocks for key in offsets[block]}
    wires = tuple(
        replace(wire, source=block_of[wire.source], target=block_of[wire.target])
        for wire in document.wires
        if wire.source in block_of and wire.target in block_of
    )
    spots = layout(Document({block: DocNode(block, "") for block in blocks}, wires), sizes)
    return {
        key: (corner[0] + spots[block][0] + x, corner[1] + spots[block][1] + y)
        for block in blocks
        for key, (x, y) in offsets[block].items()
    }
