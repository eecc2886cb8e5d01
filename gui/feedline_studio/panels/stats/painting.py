"""A card's frame, words and bars. Qt draws what users wrote, so any script shows and nothing is markup."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter

from feedline.inspection.finding.query import Condition
from feedline.inspection.statistics.cards import Card, number
from feedline_studio import theme
from feedline_studio.panels.stats.plots import Plot

_PAD, _LINE, _LEGEND = 9, 17, 150
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def least_width(card: Card) -> int:
    return 240 + _LEGEND * card.has_legend


def plot_of(card: Card, box: QRect) -> Plot:
    return Plot(card.series, _body(box).adjusted(-6, 0, 6 - (_LEGEND + 6) * card.has_legend, 0))


def bar_lines(card: Card, box: QRect) -> list[QRect]:
    """Where each bar that fits on the card lies."""
    body = _body(box)
    count = _fitting(len(card.bars), card.unlisted, body.height())
    step = 22 if (count + 1) * 22 < body.height() else _LINE
    return [QRect(body.left(), body.top() + row * step, body.width(), step) for row in range(count)]


def description(card: Card) -> str:
    """All of a card's words, for its tooltip."""
    lines = [f"{card.column}: {card.topic}", card.warning, card.caption]
    lines += [f"{s.name}: mean {s.mean:.6g}, std {s.std:.6g}" for s in card.series if card.has_legend]
    lines += [f"{name}: {_amount(count)} ({count / (card.total or 1):.1%})" for name, count in card.bars[:30]]
    if card.measure:
        action = (
            "Click or drag to filter" if card.series else "Click to filter" if card.keys else "Click to sort"
        )
        lines.append(f"{action} the samples by {card.measure}. With Ctrl, stay here to add more.")
    return "\n".join(filter(None, lines))


def paint_card(painter: QPainter, card: Card, box: QRect, chosen: Condition | None) -> None:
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
    if card.series:
        span = (chosen.low, chosen.high) if chosen and not chosen.values else None
        plot_of(card, box).paint(painter, _colours(card), span)
    if card.has_legend:
        _paint_legend(painter, card, QRect(body.right() - _LEGEND, body.top(), _LEGEND, body.height()))
    if card.bars:
        _paint_bars(painter, card, bar_lines(card, box), chosen.values if chosen else ())
    painter.setFont(plain)


def _body(box: QRect) -> QRect:
    return box.adjusted(_PAD, 2 * _LINE + 7, -_PAD, -4)


def _colours(card: Card) -> list[QColor]:
    look = theme.current()
    named = {"R": look.error, "G": look.ok, "B": look.accent, "A": look.muted}
    channels = [each.name.rpartition(" ")[2] for each in card.series]
    if [each.is_pinned for each in card.series] == [True, False]:
        return [look.series[1], look.series[0]]
    names = list(dict.fromkeys(channels))
    return [named.get(name, look.series[names.index(name) % len(look.series)]) for name in channels]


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


def _paint_bars(painter: QPainter, card: Card, lines: Sequence[QRect], chosen: Sequence[object]) -> None:
    look, metrics, box = theme.current(), painter.fontMetrics(), lines[0]
    bars, pinned = card.bars[: len(lines)], card.pinned_bars[: len(lines)]
    shares = [count / (card.total or 1) for _, count in bars]
    amounts = ["?" if math.isnan(each) else f"{each:.0%} →" for each in pinned] or [
        _amount(n) for _, n in bars
    ]
    names = min(max(metrics.horizontalAdvance(name) for name, _ in bars) + 8, box.width() * 2 // 5)
    last = metrics.horizontalAdvance("100%") + 6
    longest = box.width() - names - max(map(metrics.horizontalAdvance, amounts)) - 8 - last
    largest = max(each for each in (*shares, *pinned) if not math.isnan(each)) or 1
    for row, (line, (name, count)) in enumerate(zip(lines, bars, strict=True)):
        if row < len(card.keys) and card.keys[row] in chosen:
            painter.fillRect(line.adjusted(-3, 0, 3, 0), theme.mix(look.node, look.warning, 0.3))
        _write(painter, QRect(line.left(), line.top(), names - 6, line.height()), name, look.text)
        _write(
            painter, line.adjusted(0, 0, -last, 0), amounts[row], look.text if count else look.warning, _RIGHT
        )
        _write(painter, line, f"{shares[row]:.0%}", look.text if pinned else look.muted, _RIGHT)
        painter.setPen(Qt.PenStyle.NoPen)
        parts = [(share, look.series[1]) for share in pinned[row : row + 1]] + [(shares[row], look.accent)]
        thickness = (line.height() - 6) / len(parts)
        for place, (share, colour) in enumerate(parts):
            painter.setBrush(theme.mix(look.node, colour, 0.8))
            length = max(longest * share / largest, 1) if share > 0 else 0
            top = line.top() + 3 + place * thickness
            painter.drawRoundedRect(QRectF(line.left() + names, top, length, thickness), 2, 2)
    if rest := len(card.bars) - len(bars) + card.unlisted:
        _write(painter, lines[-1].translated(0, box.height()), f"and {rest:,} more…", look.muted)


def _amount(count: float) -> str:
    return f"{count / 1e6:,.1f}M" if count >= 1e6 else f"{count:,.0f}"
