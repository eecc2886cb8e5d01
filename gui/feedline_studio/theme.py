"""The colours, style sheet and icons of the light and dark themes."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QIcon,
    QIconEngine,
    QPainter,
    QPainterPath,
    QPalette,
    QPixmap,
    QRawFont,
)
from PySide6.QtWidgets import QApplication

from feedline_studio.resources import asset

NAMES = ("dark", "light")
_GLYPH_SIDE = 512

# The first word found in a category's name picks its place in the series, so that related ones match.
_CATEGORY_WORDS = {
    "source": 2, "delivery": 3, "pass": 4, "python": 5, "text": 7, "vocab": 7, "batch": 9,
    "policies": 8, "color": 8, "erase": 8, "value": 6, "image": 1,
    "transform": 6, "shape": 6,
    "row": 0, "column": 0, "combine": 0, "sampler": 0,
}  # fmt: skip


@dataclass(frozen=True)
class Theme:
    name: str
    dark: bool
    window: QColor
    panel: QColor
    field: QColor
    hover: QColor
    canvas: QColor
    grid: QColor
    node: QColor
    border: QColor
    text: QColor
    muted: QColor
    accent: QColor
    on_accent: QColor
    error: QColor
    warning: QColor
    ok: QColor
    selection: QColor
    ports: Mapping[str, QColor]
    """By port type: dataset, vocabulary, passes."""
    series: tuple[QColor, ...]
    """For plots and classes."""

    def port_colour(self, port_type: str) -> QColor:
        return self.ports.get(port_type, self.muted)

    def category_colour(self, name: str) -> QColor:
        known = (place for word, place in _CATEGORY_WORDS.items() if word in name.lower())
        return self.series[next(known, zlib.crc32(name.encode())) % len(self.series)]


class _Themes(QObject):
    changed = Signal()
    name = NAMES[0]


themes = _Themes()


def current() -> Theme:
    return _load(themes.name)


def set_theme(name: str) -> None:
    """Restyle the whole application."""
    themes.name = name
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    sheet = _style_sheet(current())
    if app.styleSheet() != sheet:
        if not app.styleSheet():
            app.setStyle("Fusion")
        app.setPalette(_palette(current()))
        app.setStyleSheet(sheet)
    themes.changed.emit()


def mix(base: QColor, tint: QColor, amount: float) -> QColor:
    """`base` with a share of `tint`."""
    pairs = (base.red(), tint.red()), (base.green(), tint.green()), (base.blue(), tint.blue())
    red, green, blue = (round(a + (b - a) * amount) for a, b in pairs)
    return QColor(red, green, blue)


def code_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


def icon(name: str, colour: str = "text") -> QIcon:
    """A Material Design icon, such as "play", in the named colour of whichever theme is current."""
    return QIcon(_ThemedIcon(name.removeprefix("mdi6."), colour))


class _ThemedIcon(QIconEngine):
    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self._name, self._colour, self._glyph = name, colour, _glyph(name)

    def clone(self) -> QIconEngine:
        return _ThemedIcon(self._name, self._colour)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        theme = current()
        colour = _faint(theme) if mode == QIcon.Mode.Disabled else getattr(theme, self._colour)
        side = min(rect.width(), rect.height())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(rect.x() + (rect.width() - side) / 2, rect.y() + (rect.height() - side) / 2)
        painter.scale(side / _GLYPH_SIDE, side / _GLYPH_SIDE)
        painter.fillPath(self._glyph, colour)
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, QRect(QPoint(), size), mode, state)
        return pixmap


@cache
def _icon_font() -> tuple[QRawFont, dict[str, str]]:
    """Read from qtawesome's files, since importing it takes a third of a second."""
    package = find_spec("qtawesome")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).with_name("fonts")
    font, names = (next(folder.glob(f"materialdesignicons6-*.{suffix}")) for suffix in ("ttf", "json"))
    return QRawFont(font.read_bytes(), _GLYPH_SIDE), json.loads(names.read_bytes())


@cache
def _glyph(name: str) -> QPainterPath:
    """In a square of `_GLYPH_SIDE`."""
    font, codes = _icon_font()
    (index,) = font.glyphIndexesForString(chr(int(codes[name], 16)))
    return font.pathForGlyph(index).translated(0, font.ascent())


@cache
def _load(name: str) -> Theme:
    saved = json.loads(asset(f"themes/{name}.json").read_text(encoding="utf-8"))
    return Theme(
        name=name,
        dark=saved.pop("dark"),
        ports={port: QColor(colour) for port, colour in saved.pop("ports").items()},
        series=tuple(map(QColor, saved.pop("series"))),
        **{key: QColor(colour) for key, colour in saved.items()},
    )


def _faint(theme: Theme) -> QColor:
    return mix(theme.panel, theme.muted, 0.55)


def _style_sheet(theme: Theme) -> str:
    colours = {key: value for key, value in vars(theme).items() if isinstance(value, QColor)}
    colours |= {f"{key}_wash": mix(theme.panel, colours[key], 0.2) for key in ("accent", "warning", "error")}
    colours["faint"] = _faint(theme)
    glyphs = {way: way for way in ("up", "down", "left", "right")} | {"check": f"check-{theme.name}"}
    return Template(asset("themes/widgets.qss").read_text(encoding="utf-8")).substitute(
        {key: colour.name() for key, colour in colours.items()},
        **{key: asset(f"icons/{name}.svg").as_posix() for key, name in glyphs.items()},
    )


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(theme.node, theme.panel)
    for colour, roles in (
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (theme.field, (role.Base,)),
        (theme.window, (role.AlternateBase,)),
        (theme.node, (role.ToolTipBase,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, colour)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, _faint(theme))
    return palette
