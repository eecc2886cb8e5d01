"""The scene's items. They only paint: gestures are the view's, and state is the document's.

All are rectangle items, so that Qt finds their bounds without calling into Python.
"""

from __future__ import annotations

from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from feedline.document.model.graph import Frame, Note, Wire
from feedline_studio import theme
from feedline_studio.canvas.face import HEADER, PADDING, WIDTH, WRAPPED, Face, Socket, font
from feedline_studio.canvas.node_painter import DETAIL_ZOOM, RADIUS
from feedline_studio.canvas.sprites import Sprites

FRAME_BAR, GRIP = 34, 18
_MARGIN, _METER = 11, 20
_NOTE_PIXELS, _READABLE_PIXELS = 13, 11


class BoxItem(QGraphicsRectItem):
    """Something that can be selected and moved."""

    def __init__(self, item_id: str, level: float) -> None:
        super().__init__()
        self.id = item_id
        self.selected = False
        self.body = QRectF()
        self.setZValue(level)

    def box(self) -> QRectF:
        """Its body in the scene."""
        return self.body.translated(self.pos())

    def room(self) -> QRectF:
        """What to keep clear for it."""
        return self.box()


class NodeItem(BoxItem):
    def __init__(self, node_id: str, face: Face, sprites: Sprites) -> None:
        super().__init__(node_id, 1)
        self._sprites = sprites
        self.busy = False
        self.time_share: float | None = None
        self.queue_fill: float | None = None
        self.set_face(face)

    def set_face(self, face: Face) -> None:
        self.face = face
        self.body = QRectF(0, 0, WIDTH, face.height)
        self._bounds = self.body.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
        self.setRect(self._bounds.adjusted(0, -_METER, 0, 0))

    def room(self) -> QRectF:
        return QRectF(self.x(), self.y(), WIDTH, self.face.grown_height)

    def socket(self, port: str, is_output: bool, slot: int = 0) -> Socket | None:
        fitting = [s for s in self.face.sockets if s.end.port.name == port and s.end.is_output == is_output]
        return fitting[min(slot, len(fitting) - 1)] if fitting else None

    def anchor(self, port: str, is_output: bool, slot: int = 0) -> QPointF:
        """Where a wire meets it. A file may name a port that is not there."""
        socket = self.socket(port, is_output, slot)
        return self.pos() + (socket.point if socket else QPointF(WIDTH * is_output, HEADER / 2))

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        if not self._sprites.draw(painter, self.id, self.face, self.selected, self._bounds):
            painter.fillRect(self.body, theme.current().hover)
        if self.busy:
            painter.fillRect(QRectF(RADIUS, HEADER - 1, WIDTH - 2 * RADIUS, 2), theme.current().accent)
        if self.time_share is not None or self.queue_fill is not None:
            self._paint_meters(painter)

    def _paint_meters(self, painter: QPainter) -> None:
        """They change many times a second during a run, so they stay out of the cached picture."""
        colours = theme.current()
        heat = self.time_share or 0
        meters = (
            (
                "time",
                self.time_share,
                colours.error if heat > 0.5 else colours.warning if heat > 0.2 else colours.ok,
            ),
            ("queue", self.queue_fill, colours.accent),
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(font(10))
        for number, (name, share, colour) in enumerate(meters):
            if share is None:
                continue
            bar = QRectF(number * (WIDTH / 2 + 2), -_METER - 8, WIDTH / 2 - 2, 16)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colours.node)
            painter.drawRoundedRect(bar, 4, 4)
            painter.setBrush(theme.mix(colours.node, colour, 0.55))
            painter.drawRoundedRect(bar.adjusted(0, 0, -bar.width() * (1 - min(share, 1)), 0), 4, 4)
            if self._sprites.zoom >= DETAIL_ZOOM:
                painter.setPen(colours.text)
                painter.drawText(bar, Qt.AlignmentFlag.AlignCenter, f"{name} {share:.0%}")


def wire_path(start: QPointF, end: QPointF, end_top: float | None = None) -> QPainterPath:
    """From an output to an input. One that runs backwards crosses above the top of the node at its end."""
    path, run, drop = QPainterPath(start), end.x() - start.x(), end.y() - start.y()
    if run > -HEADER or (end_top is None and abs(drop) < 2 * HEADER):
        reach = QPointF(max(abs(run) / 2 if run > 0 else 70, min(abs(drop) / 3, 70)), 0)
        path.cubicTo(start + reach, end - reach, end)
        return path
    lane, turn, radius = (end.y() - HEADER / 2 if end_top is None else end_top) - 36, 26, 14
    corners = [QPointF(start.x() + turn, y) for y in (start.y(), lane)]
    corners += [QPointF(end.x() - turn, y) for y in (lane, end.y())]
    for before, corner, after in zip([start, *corners], corners, [*corners[1:], end], strict=False):
        path.lineTo(_towards(corner, before, radius))
        path.quadTo(corner, _towards(corner, after, radius))
    path.lineTo(end)
    return path


def _towards(point: QPointF, other: QPointF, distance: float) -> QPointF:
    length = (other - point).manhattanLength()
    return point + (other - point) * min(0.5, distance / length) if length else point


class WireItem(QGraphicsRectItem):
    def __init__(self, wire: Wire, slot: int, sprites: Sprites) -> None:
        super().__init__()
        self.wire, self.slot = wire, slot
        self.path = QPainterPath()
        self.carried = ""
        self.lit = False
        """It is selected, or is about to be cut or have a node put on it."""
        self._sprites = sprites
        self._pens = (QPen(), QPen())

    def route(self, source: NodeItem, target: NodeItem, is_in_fold: bool) -> None:
        wire = self.wire
        end = target.anchor(wire.target_port, False, self.slot)
        start = source.anchor(wire.source_port, True)
        self.path = QPainterPath() if is_in_fold else wire_path(start, end, target.y())
        self.setRect(self.path.controlPointRect().adjusted(-4, -4, 4, 4))
        socket = source.socket(wire.source_port, True)
        self.carried = socket.end.port.type.value if socket else ""
        colour = theme.current().port_colour(self.carried)
        self._pens = (QPen(colour, 0), QPen(colour, 2))

    def touches(self, area: QRectF | QPainterPath) -> bool:
        return QPainterPathStroker().createStroke(self.path).intersects(area)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        # Qt draws hairlines many times faster than wider strokes, and from afar they look the same.
        zoom = self._sprites.zoom
        pen = QPen(theme.current().text, max(3.5, 2 / zoom)) if self.lit else self._pens[zoom > 0.6]
        painter.strokePath(self.path, pen)


class AnnotationItem(BoxItem):
    """A note or a frame: it has a size of its own and text to edit."""

    field: str
    """The attribute that holds its text."""

    def __init__(self, item_id: str, level: float) -> None:
        super().__init__(item_id, level)
        self.text = ""

    def resize(self, width: float, height: float) -> None:
        self.body = QRectF(0, 0, width, height)
        self.setRect(self.body.adjusted(-2, -2, 2, 2))

    def grip(self) -> QRectF:
        return QRectF(
            self.box().bottomRight() - QPointF(GRIP, GRIP), self.box().bottomRight() + QPointF(4, 4)
        )

    def handle(self) -> QRectF:
        """The part of the scene by which it is dragged, and where its text is edited."""
        return self.box()

    def _paint_box(self, painter: QPainter, fill: QColor, edge: QColor) -> None:
        # Antialiasing a shape that covers the whole view is slow, so only the outline has it.
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(fill)
        painter.drawRoundedRect(self.body, RADIUS, RADIUS)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(theme.current().selection, 2) if self.selected else QPen(edge, 0))
        painter.drawRoundedRect(self.body, RADIUS, RADIUS)
        painter.setPen(QPen(edge, 0))
        corner = self.body.bottomRight() - QPointF(4, 4)
        for size in (5, 10):
            painter.drawLine(corner - QPointF(size, 0), corner - QPointF(0, size))


class NoteItem(AnnotationItem):
    field = "text"

    def __init__(self, item_id: str) -> None:
        super().__init__(item_id, -1)

    def show_state(self, note: Note) -> None:
        self.text = note.text

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        colours = theme.current()
        self._paint_box(painter, *(theme.mix(colours.node, colours.warning, share) for share in (0.16, 0.5)))
        area = self.body.adjusted(PADDING, PADDING, -PADDING, -PADDING)
        text = self.text[:4000] or "Double-click to write a note."
        painter.setFont(font(note_pixels(text, area.width(), area.height(), painter.worldTransform().m11())))
        painter.setPen(colours.text if self.text else colours.muted)
        painter.drawText(area, WRAPPED, text)


def note_pixels(text: str, width: float, height: float, zoom: float) -> int:
    """From afar the text grows, as far as the note has room, so that it can still be read."""
    wanted = min(round(_READABLE_PIXELS / zoom), 2 * _NOTE_PIXELS)
    return next((k for k in range(wanted, _NOTE_PIXELS, -2) if _fits(text, k, width, height)), _NOTE_PIXELS)


@lru_cache(1024)
def _fits(text: str, pixels: int, width: float, height: float) -> bool:
    needed = QFontMetricsF(font(pixels)).boundingRect(QRectF(0, 0, width, 0), WRAPPED, text)
    return needed.width() <= width and needed.height() <= height


class FrameItem(AnnotationItem):
    field = "title"

    def __init__(self, item_id: str) -> None:
        super().__init__(item_id, -2)
        self._colour = QColor()

    def show_state(self, frame: Frame) -> None:
        self.text, self._colour = frame.title, QColor(frame.color)

    def handle(self) -> QRectF:
        return QRectF(self.x(), self.y(), self.body.width(), FRAME_BAR)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        colours = theme.current()
        tint = self._colour if self._colour.isValid() else colours.muted
        wash = QColor(tint)
        wash.setAlpha(24)
        self._paint_box(painter, wash, theme.mix(colours.canvas, tint, 0.5))
        painter.fillRect(QRectF(2, 2, self.body.width() - 4, FRAME_BAR - 2), wash)
        bar = QRectF(PADDING + 3, 0, self.body.width() - 2 * PADDING, FRAME_BAR)
        title_font = font(15 if painter.worldTransform().m11() >= DETAIL_ZOOM else 26, True)
        title = QFontMetricsF(title_font).elidedText(
            self.text[:200], Qt.TextElideMode.ElideRight, bar.width()
        )
        painter.setFont(title_font)
        painter.setPen(theme.mix(colours.text, tint, 0.4))
        painter.drawText(bar, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, title)
