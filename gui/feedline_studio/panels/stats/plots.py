"""Histograms, drawn by matplotlib into images. Import and use it off the GUI thread only."""

from __future__ import annotations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from PySide6.QtGui import QImage

from feedline.inspection.statistics.cards import number
from feedline_studio.panels.stats.painting import Plot

_DPI = 96
_FONT_POINTS = 8
_LEFT, _RIGHT, _BOTTOM, _TOP = 40, 14, 20, 7
_PIXELS_PER_TICK = 62
_LARGEST = 1e300
"""Beyond it, matplotlib's own arithmetic overflows."""


def drawn(plot: Plot) -> QImage:
    width, height = plot.width, plot.height
    figure = Figure((width / _DPI, height / _DPI), dpi=_DPI * plot.scale, facecolor=plot.background)
    canvas = FigureCanvasAgg(figure)
    box = _LEFT / width, _BOTTOM / height, 1 - (_LEFT + _RIGHT) / width, 1 - (_BOTTOM + _TOP) / height
    axes = figure.add_axes(box, facecolor=plot.background)
    shown = [(each, colour) for each, colour in zip(plot.series, plot.colours, strict=True) if each.counts]
    for each, colour in shown:
        edges = np.clip(each.edges, -_LARGEST, _LARGEST) - 0.5 * each.is_whole
        shares = np.array(each.counts) * (100 / sum(each.counts))
        axes.stairs(
            shares, edges, fill=True, color=colour, alpha=0.22 if len(shown) > 1 else 0.45, linewidth=0
        )
        axes.stairs(shares, edges, color=colour, linewidth=1.1)
    axes.margins(x=0.02, y=0.06)
    if len(shown) == 1 and len(shown[0][0].counts) == 1:
        centre = float(np.clip(shown[0][0].mean, -_LARGEST, _LARGEST))
        reach = max(2.0, abs(centre) * 1e-3)
        axes.vlines(centre, 0, 100, color=shown[0][1])
        axes.set_xlim(centre - reach, centre + reach)
    low, high = axes.get_xlim()
    fine = high - low < 0.01 * max(abs(low), abs(high))
    label = (lambda value: f"{value:.12g}") if fine else number
    room = _PIXELS_PER_TICK * (2 if fine or max(abs(low), abs(high)) >= 1e6 else 1)
    whole = all(each.is_whole for each in plot.series)
    locator = MaxNLocator(max(3, (width - _LEFT) // room + 1), steps=[1, 2, 5, 10], integer=whole)
    per_pixel = (high - low) / (width - _LEFT - _RIGHT)
    ticks = [
        tick
        for tick in locator.tick_values(low, high)
        if low <= tick <= high
        and min((tick - low) / per_pixel + _LEFT, (high - tick) / per_pixel + _RIGHT)
        >= 3.6 * len(label(tick))
    ]
    if len(ticks) > 1 and (ticks[1] - ticks[0]) / per_pixel < 7.5 * max(len(label(tick)) for tick in ticks):
        ticks = ticks[::2]
    axes.set_xticks(ticks, [label(tick) for tick in ticks], parse_math=False, usetex=False)
    axes.yaxis.set_major_locator(MaxNLocator(max(2, height // 40), steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}%"))
    axes.tick_params(colors=plot.ink, labelsize=_FONT_POINTS, length=0, pad=4)
    axes.grid(axis="y", color=plot.grid, linewidth=0.7)
    axes.set_axisbelow(True)
    for spine in axes.spines.values():
        spine.set_visible(False)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(plot.scale)
    return image
