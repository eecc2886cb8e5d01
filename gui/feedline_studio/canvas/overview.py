"""The whole graph as plain boxes and hairlines in a few calls: the view from afar, and the minimap."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import QObject, QRectF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, Qt

from feedline_studio import theme
from feedline_studio.canvas.items import NodeItem
from feedline_studio.canvas.node_painter import tint_of
from feedline_studio.canvas.scene import GraphScene


class _Shapes(NamedTuple):
    boxes: dict[int, list[QRectF]]
    """By colour."""
    wires: dict[str, QPainterPath]
    """By port type."""


class Overview(QObject):
    def __init__(self, scene: GraphScene) -> None:
        super().__init__(scene)
        self._scene = scene
        scene.reshaped.connect(self._forget)

    def _forget(self) -> None:
        self.__dict__.pop("_shapes", None)
        self.__dict__.pop("bounds", None)

    @cached_property
    def bounds(self) -> QRectF:
        return self._scene.bounds()

    @cached_property
    def _shapes(self) -> _Shapes:
        shapes, colours = _Shapes({}, {}), dict[tuple[object, ...], int]()
        for item in self._scene.nodes.values():
            face = item.face
            look = (face.category, face.bypassed, bool(face.error), bool(face.findings), item.selected)
            if look not in colours:
                colours[look] = _colour(item).rgba()
            shapes.boxes.setdefault(colours[look], []).append(item.box())
        for wire in self._scene.wires.values():
            if wire.isVisible():
                shapes.wires.setdefault(wire.carried, QPainterPath()).addPath(wire.path)
        return shapes

    def paint(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for carried, path in self._shapes.wires.items():
            painter.strokePath(path, QPen(theme.current().port_colour(carried), 0))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, boxes in self._shapes.boxes.items():
            painter.setBrush(QColor.fromRgba(colour))
            painter.drawRects(boxes)


def _colour(item: NodeItem) -> QColor:
    colours = theme.current()
    if item.selected:
        return colours.text
    if item.face.error or item.face.findings:
        return colours.error if item.face.error else colours.warning
    return theme.mix(colours.node, tint_of(item.face), 0.5)
