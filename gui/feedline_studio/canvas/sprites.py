"""Nodes painted once into pixmaps, so that a frame is mostly copying."""

from __future__ import annotations

import math
from collections import OrderedDict
from time import perf_counter
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPixmap

from feedline_studio.canvas.face import Face
from feedline_studio.canvas.node_painter import NodePainter, detail_at

_MOST_PIXELS = 12_000_000
_SECONDS_WHILE_MOVING, _SECONDS_AT_REST = 0.002, 0.025


class _Sprite(NamedTuple):
    pixmap: QPixmap
    face: Face
    selected: bool
    zoom: float
    ratio: float

    @property
    def pixels(self) -> int:
        return self.pixmap.width() * self.pixmap.height()


class Sprites:
    """A frame has a budget for painting. Past it older pixmaps are stretched, and `behind` is set."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, _Sprite] = OrderedDict()
        self._pixels = 0
        self.begin_frame(1.0, 1.0, moving=False)

    def begin_frame(self, zoom: float, ratio: float, moving: bool) -> None:
        self.zoom, self._ratio, self._moving = zoom, ratio, moving
        self._seconds_left = _SECONDS_WHILE_MOVING if moving else _SECONDS_AT_REST
        self.behind = False

    def draw(self, painter: QPainter, key: str, face: Face, selected: bool, bounds: QRectF) -> bool:
        """False if there is no pixmap yet, and no time to paint one."""
        sprite = self._kept.get(key)
        if sprite is None or self._is_stale(sprite, face, selected):
            if self._seconds_left > 0:
                sprite = self._paint(key, face, selected, bounds)
            else:
                self.behind = True
        if sprite is None:
            return False
        self._kept.move_to_end(key)
        if sprite.zoom == self.zoom:
            # On whole pixels the copy is quick and stays sharp.
            corner, ratio = painter.worldTransform().map(bounds.topLeft()), self._ratio
            painter.setWorldMatrixEnabled(False)
            painter.drawPixmap(
                QPointF(round(corner.x() * ratio), round(corner.y() * ratio)) / ratio, sprite.pixmap
            )
            painter.setWorldMatrixEnabled(True)
        else:
            target = QRectF(bounds.topLeft(), sprite.pixmap.deviceIndependentSize() / sprite.zoom)
            # It is on screen only until the view settles, so speed matters more than smoothness.
            painter.setRenderHints(painter.renderHints(), False)
            painter.drawPixmap(target, sprite.pixmap, QRectF(sprite.pixmap.rect()))
        return True

    def forget(self, key: str) -> None:
        if sprite := self._kept.pop(key, None):
            self._pixels -= sprite.pixels

    def clear(self) -> None:
        self._kept.clear()
        self._pixels = 0

    def _is_stale(self, sprite: _Sprite, face: Face, selected: bool) -> bool:
        if sprite.face is not face or sprite.selected != selected or sprite.ratio != self._ratio:
            return True
        if not self._moving:
            return sprite.zoom != self.zoom
        same_detail = detail_at(sprite.zoom) == detail_at(self.zoom)
        return not (same_detail and 0.7 < sprite.zoom / self.zoom < 1.6)

    def _paint(self, key: str, face: Face, selected: bool, bounds: QRectF) -> _Sprite:
        started, scale = perf_counter(), self.zoom * self._ratio
        pixmap = QPixmap(math.ceil(bounds.width() * scale), math.ceil(bounds.height() * scale))
        pixmap.setDevicePixelRatio(self._ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.scale(self.zoom, self.zoom)
            painter.translate(-bounds.topLeft())
            NodePainter(painter, face).paint(selected, detail_at(self.zoom))
        self.forget(key)
        while self._kept and self._pixels > _MOST_PIXELS * self._ratio**2:
            self.forget(next(iter(self._kept)))
        sprite = self._kept[key] = _Sprite(pixmap, face, selected, self.zoom, self._ratio)
        self._pixels += sprite.pixels
        self._seconds_left -= perf_counter() - started
        return sprite
