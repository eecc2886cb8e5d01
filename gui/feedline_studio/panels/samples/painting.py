"""How one sample is drawn: as a tile with pictures, as text with its tokens, or as a table's row."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from heapq import nlargest

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from feedline.inspection.views.rendering import Field, file_name
from feedline_studio import theme
from feedline_studio.panels.samples.overlay import draw_shapes
from feedline_studio.panels.samples.sounds import paint_plot
from feedline_studio.panels.samples.token_text import chips_of, counts_of, paint_chip
from feedline_studio.preview.cells import Cell

PAD = 4
_MAX_PICTURES = 3
_AXIS_ROOM = 40
_MAX_TEXT_FIELDS = 4
_TOKENS_PER_LINE = 10
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class Style:
    """Cells of one size. It is chosen, and measured, from the first cells that arrive."""

    gap = 0
    header_height = 0
    fills_width = True
    shared_notes: tuple[str, ...] = ()

    def __init__(self, cells: Sequence[Cell], metrics: QFontMetrics) -> None:
        self.line = metrics.height()
        self.size = QSize(200, self.line + 2 * PAD)

    def paint(self, painter: QPainter, rect: QRect, cell: Cell) -> None:
        draw_line(painter, rect, cell.sample.caption, theme.current().text)

    def paint_header(self, painter: QPainter, rect: QRect) -> None:
        """What stays at the top while the cells scroll."""


class Tiles(Style):
    gap = 4
    fills_width = False

    def __init__(self, cells: Sequence[Cell], metrics: QFontMetrics, side: int, headed: bool) -> None:
        super().__init__(cells, metrics)
        self._side, self._headed = side, headed
        across = min(max((len(cell.images) for cell in cells), default=1), _MAX_PICTURES) or 1
        width = max(across * (side + PAD) - PAD, 150 * headed)
        if any(picture.plot for cell in cells for picture in cell.sample.pictures):
            width = across * (2 * side + _AXIS_ROOM + PAD) - PAD
        self._metrics, self._width = metrics, width
        notes = [cell.sample.pictures[0].notes for cell in cells if cell.sample.pictures]
        if notes and not headed:
            self.shared_notes = tuple(note for note in notes[0] if all(note in each for each in notes))
            sizes = {each.size for cell in cells for each in cell.sample.pictures[:1] if each.plot is None}
            if len(sizes) == 1 and all(cell.place for cell in cells):  # then that line names the file
                self.shared_notes += tuple(f"{across}×{down}" for across, down in sizes)
        lines = 2 + headed + max((len(self._packed(cell.details)) for cell in cells), default=0)
        self.size = QSize(width + 2 * PAD, side + lines * self.line + 2 * PAD + 2 + 2 * headed)

    def _packed(self, details: Sequence[str]) -> list[str]:
        """As many to a line as fit."""
        lines: list[str] = []
        for detail in details:
            if lines and self._metrics.horizontalAdvance(joined := f"{lines[-1]}, {detail}") < self._width:
                lines[-1] = joined
            else:
                lines.append(detail)
        return lines

    def paint(self, painter: QPainter, rect: QRect, cell: Cell) -> None:
        colours, sample = theme.current(), cell.sample
        inner = rect.adjusted(PAD, PAD, -PAD, -PAD)
        if self._headed:
            draw_line(painter, _top(inner, self.line), cell.heading, colours.accent)
            inner.setTop(inner.top() + self.line + 2)  # clear of an underscore
        well = _top(inner, self._side)
        if sample.failure is not None:
            painter.fillRect(well, theme.mix(colours.panel, colours.error, 0.18))
            _draw_wrapped(painter, well, sample.failure.reason, colours.error)
            lines = [
                (file_name(sample.failure.place or cell.place), colours.error),
                ("bad row", colours.muted),
            ]
        elif cell.images:
            self._paint_pictures(painter, well, cell)
            first = sample.pictures[0]
            caption = sample.caption or file_name(cell.place) or cell.heading
            size = " · ".join(first.notes) if first.plot else f"{first.size[0]}×{first.size[1]}"
            name = file_name(cell.place) if size in self.shared_notes else size
            lines = [(caption, colours.text), (name if name != caption else "", colours.muted)]
        else:
            painter.fillRect(well, colours.field)
            _draw_wrapped(
                painter, well, "\n".join(f"{f.column}: {f.text}" for f in sample.fields), colours.text
            )
            lines = [("", colours.text)] * 2
        lines += [(line, colours.warning) for line in self._packed(cell.details)]
        for number, (text, colour) in enumerate(lines):
            row = QRect(inner.left(), well.bottom() + 3 + number * self.line, inner.width(), self.line)
            draw_line(painter, row, text, colour)

    def _paint_pictures(self, painter: QPainter, well: QRect, cell: Cell) -> None:
        shown = list(zip(cell.images, cell.sample.pictures, strict=True))[:_MAX_PICTURES]
        width = (well.width() + PAD) // len(shown) - PAD
        for number, (image, picture) in enumerate(shown):
            slot = QRect(well.left() + number * (width + PAD), well.top(), width, well.height())
            if picture.plot is not None:
                paint_plot(painter, slot, image, picture.plot)
                continue
            painter.fillRect(slot, theme.current().field)
            area = QRect(slot.topLeft(), image.size().scaled(slot.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(slot.center())
            # Small images stay blocky, as their pixels are.
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, area.width() < 2 * image.width())
            painter.drawImage(area, image)
            draw_shapes(painter, QRectF(area), picture)
            _draw_badge(painter, slot, " ".join(n for n in picture.notes if n not in self.shared_notes))


class Texts(Style):
    """A line for each text column, and a few for each column of tokens."""

    def __init__(self, cells: Sequence[Cell], metrics: QFontMetrics) -> None:
        super().__init__(cells, metrics)
        fields = max((cell.sample.fields for cell in cells), key=len, default=())
        self._step = self.line + 5
        self._gutter = (
            min(max(metrics.horizontalAdvance(cell.heading + "00") for cell in cells), 190) + 3 * PAD
        )
        self._names = (
            min(max((metrics.horizontalAdvance(f.column) for f in fields), default=0), 140) + 3 * PAD
        )
        longest = max((f.length + f.padding for cell in cells for f in cell.sample.fields), default=0)
        joins = any(f.joins for f in fields)  # a model's pieces are drawn closer, and without their ids
        self._lines = min(longest // (_TOKENS_PER_LINE * (1 + joins)) + 1 + joins, 3 + joins)
        most = max(self._line_count(cell) for cell in cells)
        self.size = QSize(320, max(most, 1) * self._step + 2 * PAD)

    def _line_count(self, cell: Cell) -> int:
        long, short = _by_length(cell.sample.fields)
        return sum(self._lines if f.kind == "tokens" else 1 for f in long) + bool(short or cell.details)

    def paint(self, painter: QPainter, rect: QRect, cell: Cell) -> None:
        colours = theme.current()
        painter.setPen(colours.border)
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        row = QRect(rect.left() + PAD, rect.top() + PAD, rect.width() - 2 * PAD, self._step)
        draw_line(
            painter, QRect(row.left(), row.top(), self._gutter - PAD, self._step), cell.heading, colours.muted
        )
        row.setLeft(row.left() + self._gutter)
        if (failure := cell.sample.failure) is not None:
            draw_line(painter, row, str(failure.error()), colours.error)
            return
        long, short = _by_length(cell.sample.fields)
        for field in long:
            draw_line(
                painter, QRect(row.left(), row.top(), self._names, self._step), field.column, colours.muted
            )
            body = row.adjusted(self._names, 0, 0, 0)
            if field.kind == "tokens":
                row.moveTop(self._paint_tokens(painter, body, field))
            else:
                draw_line(painter, body, field.text, colours.text)
            row.translate(0, self._step)
        draw_line(
            painter,
            row,
            "    ".join([*(f"{f.column}: {f.text}" for f in short), *cell.details]),
            colours.muted,
        )

    def _paint_tokens(self, painter: QPainter, line: QRect, field: Field) -> int:
        """Returns the top of the last line that it used."""
        colours, metrics = theme.current(), painter.fontMetrics()
        for number, count in enumerate(counts := counts_of(field)[: self._lines]):
            is_odd = field.padding if not number else not field.learnt or number > 1
            painter.setPen(colours.warning if is_odd else colours.muted)
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(line.translated(0, number * self._step), right, count)
        room, last = line.width() - max(map(metrics.horizontalAdvance, counts)) - 7 * PAD, QRect(line)
        for number, chip in enumerate(chips_of(field, metrics, room)):
            if chip.line == self._lines:
                draw_line(
                    painter, QRect(last.right() + PAD, last.top(), 20, last.height()), "…", colours.muted
                )
                break
            last = QRect(
                line.left() + chip.x, line.top() + chip.line * self._step + 1, chip.width, self._step - 3
            )
            paint_chip(painter, last, chip, field, number)
        return max(last.top() - 1, line.top())


class TableStyle(Style):
    def __init__(self, cells: Sequence[Cell], metrics: QFontMetrics) -> None:
        super().__init__(cells, metrics)
        texts: dict[str, list[str]] = {}
        for cell in cells:
            for field in cell.sample.fields:
                texts.setdefault(field.column, [field.column]).append(field.text[:80])
        self._gutter = (
            min(max(metrics.horizontalAdvance(cell.heading + "00000") for cell in cells), 220) + 2 * PAD
        )
        self._widths = {
            name: min(max(map(metrics.horizontalAdvance, nlargest(3, column, key=len))), 420) + 7 * PAD
            for name, column in texts.items()
        }
        self.header_height = self.size.height()
        self.size.setWidth(self._gutter + sum(self._widths.values()))

    def paint(self, painter: QPainter, rect: QRect, cell: Cell) -> None:
        colours = theme.current()
        painter.setPen(theme.mix(colours.panel, colours.border, 0.5))
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        draw_line(painter, rect.adjusted(PAD, 0, self._gutter - rect.width(), 0), cell.heading, colours.muted)
        if (failure := cell.sample.failure) is not None:
            draw_line(painter, rect.adjusted(self._gutter, 0, 0, 0), str(failure.error()), colours.error)
        else:
            self._paint_texts(painter, rect, {f.column: f.text for f in cell.sample.fields}, colours.text)
            draw_line(
                painter, rect.adjusted(self.size.width(), 0, 0, 0), "  ".join(cell.details), colours.muted
            )

    def paint_header(self, painter: QPainter, rect: QRect) -> None:
        painter.fillRect(rect, theme.current().window)
        self._paint_texts(painter, rect, {name: name for name in self._widths}, theme.current().accent)

    def _paint_texts(self, painter: QPainter, rect: QRect, texts: dict[str, str], colour: QColor) -> None:
        x, seen = rect.left() + self._gutter, painter.window()
        for name, width in self._widths.items():
            if x + width > seen.left() and x < seen.right():
                room = QRect(x, rect.top(), width - 3 * PAD, rect.height())
                draw_line(painter, room, texts.get(name, ""), colour)
            x += width


def style_for(cells: Sequence[Cell], metrics: QFontMetrics, side: int, headed: bool = False) -> Style:
    """`headed` tiles have their heading above them, as in a trace."""
    looks = {cell.sample.look for cell in cells if cell.sample.failure is None}
    if "pictures" in looks or not looks:
        return Tiles(cells, metrics, side, headed)
    return Texts(cells, metrics) if "text" in looks else TableStyle(cells, metrics)


def draw_line(painter: QPainter, rect: QRect, text: str, colour: QColor) -> None:
    if text:
        painter.setPen(colour)
        shown = painter.fontMetrics().elidedText(
            _one_line(text[:600]), Qt.TextElideMode.ElideRight, rect.width()
        )
        painter.drawText(rect, _LEFT, shown)


def _one_line(text: str) -> str:
    return "↵".join(text.splitlines()).replace("\t", " ")


def _draw_badge(painter: QPainter, slot: QRect, text: str) -> None:
    """Says, on the picture itself, that it is not shown as it is stored."""
    if text:
        painter.save()
        font = painter.font()
        font.setPointSizeF(max(font.pointSizeF() * 0.8, 6))
        painter.setFont(font)
        metrics = painter.fontMetrics()
        badge = QRect(0, 0, min(metrics.horizontalAdvance(text) + 2 * PAD, slot.width()), metrics.height())
        badge.moveBottomLeft(slot.bottomLeft())
        painter.fillRect(badge, QColor(0, 0, 0, 160))
        draw_line(painter, badge.adjusted(PAD - 1, 0, 0, 0), text, QColor(Qt.GlobalColor.white))
        painter.restore()


def _draw_wrapped(painter: QPainter, rect: QRect, text: str, colour: QColor) -> None:
    painter.setPen(colour)
    room = rect.adjusted(PAD, PAD, -PAD, -PAD)
    painter.drawText(room, Qt.TextFlag.TextWordWrap, shortened_to(room, text[:600], painter.fontMetrics()))


def shortened_to(room: QRect, text: str, metrics: QFontMetrics) -> str:
    """It ends in "…" on the last line that fits whole."""

    def overflows(part: str) -> bool:
        return metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, part).height() > room.height()

    if not overflows(text):
        return text
    too_long = bisect_left(range(len(text)), True, key=lambda count: overflows(text[:count] + "…"))
    return text[: max(too_long - 1, 0)].rstrip() + "…"


def _top(rect: QRect, height: int) -> QRect:
    return QRect(rect.left(), rect.top(), rect.width(), height)


def _by_length(fields: Sequence[Field]) -> tuple[list[Field], list[Field]]:
    """The fields that get lines of their own, and the rest, which share one."""
    long = [field for field in fields if field.kind in ("text", "tokens")][:_MAX_TEXT_FIELDS]
    return long, [field for field in fields if not any(field is other for other in long)]
