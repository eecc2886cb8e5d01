"""Paints a node's face: in full or, where that could not be read, with fewer and larger words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPainterPath, QPen

from feedline_studio import theme
from feedline_studio.canvas.face import (
    GAP,
    HEADER,
    LINE,
    PADDING,
    PORT_ROW,
    THUMBNAIL,
    WIDTH,
    WRAPPED,
    Face,
    font,
)

Detail: TypeAlias = Literal["full", "brief", "title"]
RADIUS, PORT_RADIUS = 7.0, 5.0
DETAIL_ZOOM, _FULL_ZOOM = 0.55, 0.85
_BRIEF_PIXELS, _BRIEF_LINE = 16, 20
_INNER = WIDTH - 2 * PADDING
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def detail_at(zoom: float) -> Detail:
    """Each keeps its text about 9 pixels high on screen, or more."""
    return "full" if zoom >= _FULL_ZOOM else "brief" if zoom >= DETAIL_ZOOM else "title"


def tint_of(face: Face) -> QColor:
    colours = theme.current()
    return colours.muted if face.bypassed or face.placeholder else colours.category_colour(face.category)


class NodePainter:
    def __init__(self, painter: QPainter, face: Face) -> None:
        self._painter, self._face = painter, face
        self._colours = theme.current()
        self._box = QRectF(0, 0, WIDTH, face.height)
        self._ink = self._colours.muted if face.bypassed or face.blocked else self._colours.text
        self._header = theme.mix(self._colours.node, tint_of(face), 0.14 if face.bypassed else 0.3)

    def paint(self, selected: bool, detail: Detail) -> None:
        detailed = detail != "title"
        hint = QPainter.RenderHint
        self._painter.setRenderHints(hint.Antialiasing | hint.TextAntialiasing | hint.SmoothPixmapTransform)
        self._fill(
            self._box.adjusted(-1, 1, 1, 3), QColor(0, 0, 0, 70 if self._colours.dark else 22), RADIUS + 1
        )
        {"full": self._details, "brief": self._brief, "title": self._summary}[detail]()
        self._outline(selected, 1 if detailed else 2)
        self._ports()
        if self._face.findings:
            self._badge(1 if detailed else 1.6)

    def _head(self, title_pixels: int, pixels: int) -> None:
        face, colours = self._face, self._colours
        self._fill(self._box, theme.mix(colours.node, colours.canvas, 0.6 if face.bypassed else 0), RADIUS)
        self._fill(QRectF(0, 0, WIDTH, HEADER), self._header, RADIUS)
        self._painter.fillRect(QRectF(0, HEADER - RADIUS, WIDTH, RADIUS), self._header)
        state = "bypassed" if face.bypassed else "unknown" if face.placeholder else ""
        title = QRectF(PADDING, 0, _INNER, HEADER)
        taken = self._text(title, state, colours.muted, 10, _RIGHT) + (GAP if state else 0)
        title.adjust(0, 0, -taken, 0)
        while (
            title_pixels > 14
            and QFontMetricsF(font(title_pixels, True)).horizontalAdvance(face.title) > title.width()
        ):
            title_pixels -= 1
        self._text(title, face.title, self._ink, title_pixels, bold=True)
        for socket in face.sockets:
            row = QRectF(PADDING + 2, socket.y - PORT_ROW / 2, _INNER - 4, PORT_ROW)
            colour = self._ink if socket.wired else colours.muted
            self._text(row, socket.label, colour, pixels, _RIGHT if socket.end.is_output else _LEFT)

    def _brief(self) -> None:
        """In the same box as the full face, so that nothing moves with the zoom."""
        face, sections = self._face, self._face.sections()
        self._head(_BRIEF_PIXELS + 1, _BRIEF_PIXELS - 1)
        top = sum(sections.get("sockets", (HEADER + GAP, 0)))
        area = QRectF(PADDING, top, _INNER, face.height - top - GAP)

        def taken(height: float) -> QRectF:
            part = QRectF(area.left(), area.top(), _INNER, height)
            area.setTop(part.bottom())
            return part

        if face.members:
            self._members(taken(len(face.members) * PORT_ROW), _BRIEF_PIXELS - 1)
        if face.error or face.about:
            self._painter.setFont(font(_BRIEF_PIXELS - 1))
            self._painter.setPen(self._colours.error if face.error else self._colours.muted)
            self._painter.drawText(area, WRAPPED, face.error or face.about)
            return
        if face.size:
            area.setBottom(area.bottom() - _BRIEF_LINE)
            last = QRectF(PADDING, area.bottom(), _INNER, _BRIEF_LINE)
            self._text(last, face.size, self._colours.muted, _BRIEF_PIXELS, _RIGHT)
        pictures = THUMBNAIL * bool(face.thumbnails)
        fitting = max(int(area.height() - pictures) // _BRIEF_LINE, 0)
        for pair in () if face.members else face.params[:fitting]:
            self._pairs(taken(_BRIEF_LINE), [pair], self._ink, _BRIEF_PIXELS, _BRIEF_LINE)
        if face.thumbnails:
            across = 2 if area.height() > THUMBNAIL + _BRIEF_LINE else 3
            self._pictures(area.adjusted(0, 2, 0, -2), face.thumbnails[:across], across)
        for line in face.sample[: max(int(area.height()) // _BRIEF_LINE, 0)]:
            self._text(taken(_BRIEF_LINE), line, self._colours.muted, _BRIEF_PIXELS)

    def _members(self, area: QRectF, pixels: int) -> None:
        face = self._face
        for number, (member, (title, value)) in enumerate(zip(face.members, face.params, strict=True)):
            row = QRectF(area.left(), area.top() + number * PORT_ROW, _INNER, PORT_ROW)
            if member == face.current:
                self._fill(
                    row.adjusted(-4, 0, 4, 0), theme.mix(self._colours.node, self._colours.accent, 0.3), 4
                )
            row.setLeft(row.left() + self._text(row, title, self._ink, pixels) + GAP)
            self._text(row, value if row.width() > 3 * pixels else "", self._colours.muted, pixels, _RIGHT)

    def _details(self) -> None:
        face, colours = self._face, self._colours
        self._head(12, 11)
        for name, (top, height) in face.sections().items():
            area = QRectF(PADDING, top, _INNER, height)
            if name == "params" and face.members:
                self._members(area, 11)
            elif name == "params":
                self._pairs(area, face.params, self._ink)
            elif name == "thumbnails":
                self._pictures(area, face.thumbnails)
            elif name == "sample":
                self._sample(area)
            elif name == "columns":
                self._pairs(area, face.columns, theme.mix(self._ink, colours.accent, 0.5))
            elif name == "about":
                self._paragraph(area.adjusted(0, 0, -PADDING, 0), face.about, colours.muted)
            elif name == "error":
                self._error(area)

    def _summary(self) -> None:
        face, painter = self._face, self._painter
        alarm = theme.mix(self._colours.node, self._colours.error, 0.14)
        self._fill(self._box, alarm if face.error else self._header, RADIUS)
        area = self._box.adjusted(PADDING, 2, -PADDING, -2)
        if face.thumbnails:
            side = min(_INNER / 2 - 2, area.height() - 2 * HEADER)
            if side > HEADER:
                self._pictures(
                    QRectF(PADDING, area.bottom() - side - GAP, _INNER, side), face.thumbnails[:2], 2
                )
                area.setBottom(area.bottom() - side - GAP)
        flags = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignCenter
        title = re.sub(r"(?<=[a-z])(?=[A-Z])", "\u200b", face.title) + "\n⚠" * bool(face.error)
        for pixels in (26, 22, 18):
            needed = QFontMetricsF(font(pixels, True)).boundingRect(area, flags, title)
            if needed.width() <= area.width() and needed.height() <= area.height():
                break
        painter.setFont(font(pixels, True))
        painter.setPen(self._colours.error if face.error else self._ink)
        painter.drawText(area, flags, title)

    def _outline(self, selected: bool, weight: float) -> None:
        face, colours = self._face, self._colours
        colour = colours.selection if selected else colours.error if face.error else colours.border
        pen = QPen(colour, weight * (2 if selected else 1.4 if face.error else 1))
        if face.bypassed or face.placeholder:
            pen.setDashPattern([4, 3])
            pen.setColor(colours.muted if colour is colours.border else colour)
        self._painter.setPen(pen)
        self._painter.setBrush(Qt.BrushStyle.NoBrush)
        self._painter.drawRoundedRect(self._box, RADIUS, RADIUS)

    def _ports(self) -> None:
        """Each type has its shape as well as its colour. A port with no wire is hollow."""
        painter = self._painter
        for socket in self._face.sockets:
            carried = socket.end.port.type.value
            colour = self._colours.port_colour(carried)
            painter.setPen(QPen(colour, 1.6))
            painter.setBrush(colour if socket.wired else self._colours.canvas)
            x, y, r = socket.point.x(), socket.y, PORT_RADIUS - 0.8
            if carried == "passes":
                r += 1.2
                painter.drawPolygon(
                    [QPointF(x - r, y), QPointF(x, y - r), QPointF(x + r, y), QPointF(x, y + r)]
                )
            elif carried == "vocabulary":
                painter.drawRect(QRectF(x - r, y - r, 2 * r, 2 * r))
            else:
                painter.drawEllipse(socket.point, r, r)

    def _badge(self, scale: float) -> None:
        box = QRectF(WIDTH - 12 - 28 * scale, -10, 28 * scale, 16 * scale)
        self._fill(box, self._colours.warning, box.height() / 2)
        text = f"! {min(self._face.findings, 99)}"
        self._text(
            box, text, self._colours.canvas, round(10 * scale), Qt.AlignmentFlag.AlignCenter, bold=True
        )

    def _pairs(
        self, area: QRectF, pairs: Sequence[tuple[str, str]], ink: QColor, pixels: int = 11, line: int = LINE
    ) -> None:
        for number, (name, value) in enumerate(pairs):
            row = QRectF(area.left(), area.top() + number * line, area.width(), line)
            kept = min(QFontMetricsF(font(pixels)).horizontalAdvance(name) + GAP + 1, 0.36 * row.width())
            colour = ink if name else self._colours.muted
            taken = self._text(row.adjusted(kept, 0, 0, 0), value, colour, pixels, _RIGHT)
            self._text(row.adjusted(0, 0, -taken - GAP, 0), name, self._colours.muted, pixels)

    def _pictures(self, area: QRectF, images: Sequence[QImage], across: int = 3) -> None:
        """Whole and in proportion, since a crop here would hide what a crop did."""
        painter, width = self._painter, (area.width() - 4 * (across - 1)) / across
        for number, image in enumerate(images):
            cell = QRectF(area.left() + number * (width + 4), area.top(), width, area.height())
            target = QRectF(
                QPointF(), image.size().toSizeF().scaled(cell.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            target.moveCenter(cell.center())
            corners = QPainterPath()
            corners.addRoundedRect(target, 3, 3)
            painter.setClipPath(corners)
            painter.drawImage(target, image)
            painter.setClipping(False)

    def _sample(self, area: QRectF) -> None:
        self._fill(area, self._colours.field, 4)
        for number, line in enumerate(self._face.sample):
            row = QRectF(area.left() + 5, area.top() + GAP / 2 + number * LINE, area.width() - 10, LINE)
            self._text(row, line, self._ink, 10)

    def _error(self, area: QRectF) -> None:
        self._fill(area, theme.mix(self._colours.node, self._colours.error, 0.14), 4)
        inside = area.adjusted(PADDING / 2, GAP / 2, -PADDING / 2, 0)
        self._paragraph(inside, self._face.error, self._colours.error)

    def _paragraph(self, area: QRectF, text: str, ink: QColor) -> None:
        self._painter.setFont(font(11))
        self._painter.setPen(ink)
        self._painter.drawText(area.adjusted(0, 0, 0, GAP / 2), WRAPPED, text)

    def _fill(self, box: QRectF, colour: QColor, radius: float) -> None:
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(colour)
        self._painter.drawRoundedRect(box, radius, radius)

    def _text(
        self,
        box: QRectF,
        text: str,
        ink: QColor,
        pixels: int,
        align: Qt.AlignmentFlag = _LEFT,
        bold: bool = False,
    ) -> float:
        """Draw one elided line, and return its width."""
        if not text:
            return 0
        metrics = QFontMetricsF(font(pixels, bold))
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, box.width())
        self._painter.setFont(font(pixels, bold))
        self._painter.setPen(ink)
        self._painter.drawText(box, align, text)
        return metrics.horizontalAdvance(text)
