"""A card's frame, words and bars. Qt draws what users wrote, so any script shows and nothing is markup."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter

from feedline.inspection.statistics.cards import Card, Series, number
from feedline_studio import theme

_PAD, _LINE, _LEGEND = 9, 17, 150
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Plot:
    """All that decides a histogram's pixels."""

    series: tuple[Series, ...]
    colours: tuple[str, ...]
    width: int
    height: int
    scale: float
    background: str
    ink: str
    grid: str


def least_width(card: Card) -> int:
    return 240 + _LEGEND * card.has_legend


def plot_of(card: Card, box: QRect, scale: float) -> Plot:
    look, area = theme.current(), _plot_area(card, box)
    colours = tuple(each.name() for each in _colours(card))
    inks = look.node.name(), look.muted.name(), theme.mix(look.node, look.border, 0.7).name()
    return Plot(card.series, colours, area.width(), area.height(), scale, *inks)


def description(card: Card) -> str:
    """All of a card's words, for its tooltip."""
    lines = [f"{card.column}: {card.topic}", card.warning, card.caption]
    lines += [f"{s.name}: mean {s.mean:.6g}, std {s.std:.6g}" for s in card.series if card.has_legend]
    lines += [f"{name}: {_amount(count)} ({count / (card.total or 1):.1%})" for name, count in card.bars[:30]]
    return "\n".join(filter(None, lines))


def paint_card(painter: QPainter, card: Card, box: QRect, image: QImage | None) -> None:
    look, plain = theme.current(), painter.font()
    painter.setPen(look.error if card.warning else look.border)
    painter.setBrush(look.node)
    painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
    line = QRect(box.left() + _PAD, box.top() + 5, box.width() - 2 * _PAD, _LINE)
    bold = QFont(plain)
    bold.setWeight(QFont.Weight.DemiBold)
    painter.setFont(bold)
    used = _write(painter, line.adjusted(0, 0, -line.width() * 2 // 5, 0), card.column, look.text)
    painter.setFont(plain)
    _write(painter, line.adjusted(used + 7, 0, 0, 0), card.topic, look.text)
    small = QFont(plain)
    small.setPixelSize(11)
    painter.setFont(small)
    line.translate(0, _LINE)
    if card.warning:
        line.setLeft(line.left() + _write(painter, line, card.warning, look.error) + 7)
    _write(painter, line, card.caption, look.muted)
    body = _body(box)
    if image is not None and card.series:
        painter.drawImage(_plot_area(card, box), image)
    elif card.series:
        _write(painter, _plot_area(card, box), "Drawing…", look.muted, Qt.AlignmentFlag.AlignCenter)
    if card.has_legend:
        _paint_legend(painter, card, QRect(body.right() - _LEGEND, body.top(), _LEGEND, body.height()))
    if card.bars:
        _paint_bars(painter, card, body)
    painter.setFont(plain)


def _body(box: QRect) -> QRect:
    return box.adjusted(_PAD, 2 * _LINE + 7, -_PAD, -4)


def _plot_area(card: Card, box: QRect) -> QRect:
    return _body(box).adjusted(-6, 0, 6 - (_LEGEND + 6) * card.has_legend, 0)


def _colours(card: Card) -> list[QColor]:
    look = theme.current()
    named = {"R": look.error, "G": look.ok, "B": look.accent, "A": look.muted}
    return [named.get(s.name, look.series[k % len(look.series)]) for k, s in enumerate(card.series)]


def _write(painter: QPainter, box: QRect, text: str, colour: QColor, align: Qt.AlignmentFlag = _LEFT) -> int:
    """Returns the width that it took."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, box.width())
    painter.setPen(colour)
    painter.drawText(box, align, text)
    return metrics.horizontalAdvance(text)


def _fitting(count: int, unlisted: int, height: int) -> int:
    """How many lines to show, keeping one to say that there are more."""
    room = max(height // _LINE, 2)
    return count if count + bool(unlisted) <= room else room - 1


def _paint_legend(painter: QPainter, card: Card, box: QRect) -> None:
    look, shown = theme.current(), _fitting(len(card.series), 0, box.height() - _LINE)
    rows = [("", "mean", "std", look.muted)]
    rows += [
        (s.name, number(s.mean), number(s.std), c) for s, c in zip(card.series, _colours(card), strict=True)
    ]
    for row, (name, mean, std, colour) in enumerate(rows[: shown + 1]):
        top, ink = box.top() + row * _LINE, look.text if row else look.muted
        _write(painter, QRect(box.left() + 6, top, 46, _LINE), name, colour)
        _write(painter, QRect(box.left() + 22, top, 66, _LINE), mean, ink, _RIGHT)
        _write(painter, QRect(box.left() + 90, top, 60, _LINE), std, ink, _RIGHT)
    if rest := len(card.series) - shown:
        _write(
            painter,
            QRect(box.left() + 6, box.top() + (shown + 1) * _LINE, 140, _LINE),
            f"{rest} more",
            look.muted,
        )


def _paint_bars(painter: QPainter, card: Card, box: QRect) -> None:
    look, metrics = theme.current(), painter.fontMetrics()
    bars = card.bars[: _fitting(len(card.bars), card.unlisted, box.height())]
    figures = [(_amount(count), f"{count / (card.total or 1):.0%}") for _, count in bars]
    names = min(max(metrics.horizontalAdvance(name) for name, _ in bars) + 8, box.width() * 2 // 5)
    shares = metrics.horizontalAdvance("100%") + 6
    amounts = max(metrics.horizontalAdvance(amount) for amount, _ in figures) + 8
    longest, largest = box.width() - names - amounts - shares, max(count for _, count in bars) or 1
    step = min(box.height() // (len(bars) + 1), 22) if len(bars) * 22 < box.height() - 22 else _LINE
    for row, ((name, count), (amount, share)) in enumerate(zip(bars, figures, strict=True)):
        line = QRect(box.left(), box.top() + row * step, box.width(), step)
        _write(painter, QRect(line.left(), line.top(), names - 6, step), name, look.text)
        _write(painter, line.adjusted(0, 0, -shares, 0), amount, look.text if count else look.warning, _RIGHT)
        _write(painter, line, share, look.muted, _RIGHT)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.mix(look.node, look.accent, 0.8))
        length = max(longest * count / largest, bool(count))
        painter.drawRoundedRect(QRectF(line.left() + names, line.top() + 3, length, step - 6), 2, 2)
    if rest := len(card.bars) - len(bars) + card.unlisted:
        line = QRect(box.left(), box.top() + len(bars) * step, box.width(), _LINE)
        _write(painter, line, f"and {rest:,} more", look.muted)


def _amount(count: float) -> str:
    return f"{count / 1e6:,.1f}M" if count >= 1e6 else f"{count:,.0f}"
