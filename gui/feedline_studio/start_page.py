"""The page that offers a new pipeline, the recent files and the examples."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import (
    QGridLayout,
    QHBoxLayout,
    QLayout,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from feedline_studio import plain, settings, theme
from feedline_studio.examples import examples
from feedline_studio.resources import asset

_CARD_COLUMNS = 3
_RECENT_SHOWN = 7


class _Card(QPushButton):
    """A button with a picture, a title and a line or three about it."""

    def __init__(self, icon: QIcon, title: str, about: str, role: str) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.setAccessibleName(title)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        big = role == "card"
        words = QVBoxLayout()
        words.setSpacing(3 if big else 0)
        words.addWidget(plain.label(title, role="strong", wrap=True))
        words.addWidget(plain.label(about, role="muted" if big else "help", wrap=True))
        words.addStretch()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(*((12, 12, 12, 6) if big else (4, 5, 4, 0)))
        layout.addWidget(_picture(icon, 30 if big else 20), 0, Qt.AlignmentFlag.AlignTop)
        layout.addLayout(words, 1)
        self.setFixedSize(*((262, 88) if big else (270, 42)))


def _picture(icon: QIcon, side: int) -> QToolButton:
    """A button rather than a label, since it draws its icon afresh for each theme and scale."""
    picture = QToolButton()
    picture.setIcon(icon)
    picture.setIconSize(QSize(side, side))
    picture.setStyleSheet("padding: 0")
    picture.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    picture.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
    return picture


class StartPage(QScrollArea):
    new_requested = Signal()
    browse_requested = Signal()
    back_requested = Signal()
    open_requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)

    def showEvent(self, event: QShowEvent) -> None:
        page = QWidget()
        grid = QGridLayout(page)
        grid.setHorizontalSpacing(36)
        grid.setVerticalSpacing(26)
        grid.addLayout(self._header(), 1, 1, 1, 2)
        grid.addLayout(self._files(), 2, 1)
        grid.addLayout(self._examples(), 2, 2)
        for edge in (0, 3):
            grid.setColumnStretch(edge, 1)
            grid.setRowStretch(edge, 1 + edge // 3)
        self.setWidget(page)
        super().showEvent(event)

    def _header(self) -> QLayout:
        words, header = QVBoxLayout(), QHBoxLayout()
        words.setSpacing(0)
        words.addWidget(plain.label("Feedline", role="hero"))
        words.addWidget(
            plain.label("The batch in the preview is, bit for bit, the batch in training.", role="muted")
        )
        back = QPushButton(theme.icon("arrow-left"), "Back to the editor")
        back.setShortcut("Esc")
        back.clicked.connect(self.back_requested)
        header.addWidget(_picture(QIcon(str(asset("icons/feedline.svg"))), 56))
        header.addSpacing(8)
        header.addLayout(words, 1)
        header.addWidget(back)
        return header

    def _files(self) -> QLayout:
        column = QVBoxLayout()
        column.setSpacing(2)
        column.addWidget(plain.label("Start", role="heading"))
        column.addSpacing(6)
        for icon, title, about, signal in (
            ("plus", "New pipeline", "Then drop a folder or a file on it", self.new_requested),
            ("folder-open-outline", "Open…", "A .feedline file, or MindSpore JSON", self.browse_requested),
        ):
            column.addWidget(card := _Card(theme.icon(icon, "accent"), title, about, "row"))
            card.clicked.connect(signal)
        column.addSpacing(14)
        column.addWidget(plain.label("Recent", role="heading"))
        column.addSpacing(6)
        recent = settings.recent_files()[:_RECENT_SHOWN]
        for path in recent:
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 190)
            folder = self.fontMetrics().elidedText(str(path.parent), Qt.TextElideMode.ElideLeft, 220)
            column.addWidget(card := _Card(theme.icon("file-outline", "muted"), name, folder, "row"))
            card.setToolTip(plain.tooltip(str(path)))
            card.clicked.connect(partial(self._open, path))
        if not recent:
            column.addWidget(plain.label("The files that you open appear here.", role="muted"))
        column.addStretch()
        return column

    def _examples(self) -> QLayout:
        grid = QGridLayout()
        grid.setSpacing(10)
        grid.addWidget(plain.label("Examples", role="heading"), 0, 0)
        for number, example in enumerate(examples()):
            card = _Card(theme.icon(example.icon, "accent"), example.title, example.description, "card")
            card.clicked.connect(partial(self._open, example.path))
            grid.addWidget(card, 1 + number // _CARD_COLUMNS, number % _CARD_COLUMNS)
        grid.setRowStretch(grid.rowCount(), 1)
        return grid

    def _open(self, path: Path) -> None:
        self.open_requested.emit(path)
