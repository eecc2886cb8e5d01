"""The context menu of whatever lies at a point."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QMenu

from feedline.document.model import edits
from feedline.document.model.catalog import title_of
from feedline.document.model.graph import OUTPUT, PASSES, Wire
from feedline_studio import plain, theme
from feedline_studio.editing import wiring

if TYPE_CHECKING:
    from feedline_studio.canvas.view import Canvas

_FRAME_COLOURS = ("Blue", "Orange", "Green", "Pink", "Violet", "Yellow")


def menu_at(canvas: Canvas, point: QPointF) -> QMenu:
    """What is there becomes the selection, unless it is part of it."""
    menu, session, commands = QMenu(canvas), canvas.session, canvas.commands
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    canvas.graph.about_to_change.connect(menu.close)
    if item := canvas.graph.box_at(point):
        if item.id not in session.selection:
            session.select(canvas.graph.fold_of.get(item.id, [item.id]))
        if item.id in session.document.nodes:
            menu.addActions([commands.add, commands.recipe, *commands.rewiring])
            _add_node_entries(menu, canvas, item.id)
        elif item.id in session.document.frames:
            _add_colours(menu.addMenu("Colour"), canvas, item.id)
        menu.addActions([commands.rename, commands.frame, commands.save_recipe])
        menu.addSeparator()
        menu.addActions([commands.cut, commands.copy, commands.duplicate, commands.delete])
    elif wire := canvas.wire_at(point):
        session.select(())
        canvas.graph.select_wire(wire)
        menu.addAction("Insert a node…", partial(canvas.offer_nodes_at, point, wire))
        menu.addAction(commands.delete)
    else:
        menu.addAction("Add a node here…", partial(canvas.offer_nodes_at, point))
        menu.addAction("Add a note here", partial(commands.add_note, point))
        menu.addAction("Add a frame here", partial(commands.add_frame, point))
        menu.addAction("Paste here", partial(commands.paste_at, point))
        menu.addSeparator()
        menu.addActions([commands.select_all, commands.layout, commands.fit])
    return menu


def _add_node_entries(menu: QMenu, canvas: Canvas, node_id: str) -> None:
    document = canvas.session.document
    if document.nodes[node_id].type == OUTPUT and not document.wires_into(node_id, PASSES):
        menu.addAction("Show the default passes as nodes", partial(canvas.commands.lay_out_passes, node_id))
    for port in {
        socket.end.port for socket in canvas.graph.nodes[node_id].face.sockets if socket.end.port.many
    }:
        wires = document.wires_into(node_id, port.name)
        if len(wires) > 1:
            order = menu.addMenu("Reorder inputs")
            for slot, wire in enumerate(wires[1:]):
                title = plain.caption(title_of(document.nodes[wire.source])[:40])
                order.addAction(f"Move {slot + 2} ({title}) up", partial(_move_input, canvas, wire, slot))


def _move_input(canvas: Canvas, wire: Wire, slot: int) -> None:
    before = canvas.session.document
    after = wiring.with_weights_following(before, wiring.move_input(before, wire, slot), wire.target)
    canvas.session.apply("Reorder inputs", after)


def _add_colours(menu: QMenu, canvas: Canvas, frame_id: str) -> None:
    menu.addAction("None", partial(_set_colour, canvas, frame_id, ""))
    for name, colour in zip(_FRAME_COLOURS, theme.current().series, strict=False):
        menu.addAction(_swatch(colour), name, partial(_set_colour, canvas, frame_id, colour.name()))


def _set_colour(canvas: Canvas, frame_id: str, colour: str) -> None:
    canvas.session.apply("Colour frame", edits.update(canvas.session.document, frame_id, color=colour))


def _swatch(colour: QColor) -> QIcon:
    pixmap = QPixmap(12, 12)
    pixmap.fill(colour)
    return QIcon(pixmap)
