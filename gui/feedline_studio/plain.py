"""Widgets that keep users' text as text. Left alone, Qt renders whatever looks like HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QMessageBox, QPushButton, QWidget


def label(text: str = "", *, role: str = "", wrap: bool = False, selectable: bool = False) -> QLabel:
    """`role` picks a look from the style sheet: title, heading, muted, error, warning or ok."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setProperty("role", role)
    if wrap:
        widget.setMinimumWidth(1)  # or one long path would widen the whole panel
    if selectable:
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def button(text: str = "", icon: QIcon | None = None) -> QPushButton:
    """A click leaves the keys where they are. Or else a button that then goes would hand them to a field."""
    widget = QPushButton(icon or QIcon(), caption(text))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def tooltip(text: str) -> str:
    """For `setToolTip`: shown literally, and wrapped."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def caption(text: str) -> str:
    """For buttons, tabs and menu items, where an ampersand would mark a shortcut."""
    return text.replace("&", "&&")


def ask(parent: QWidget | None, question: str, explanation: str, choices: Sequence[str]) -> str:
    """The choice that the user clicks. The first is the default, and Escape gives the last."""
    box = _box(parent, QMessageBox.Icon.Question, question, explanation)
    buttons = [box.addButton(caption(choice), QMessageBox.ButtonRole.ActionRole) for choice in choices]
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(buttons[-1])
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return next((c for c, button in zip(choices, buttons, strict=True) if button is clicked), choices[-1])


def warn(parent: QWidget | None, headline: str, explanation: str, details: str = "") -> None:
    box = _box(parent, QMessageBox.Icon.Warning, headline, explanation)
    box.setDetailedText(details)
    box.exec()
    box.deleteLater()


def tell(parent: QWidget | None, headline: str, explanation: str) -> None:
    box = _box(parent, QMessageBox.Icon.Information, headline, explanation)
    box.exec()
    box.deleteLater()


def _box(parent: QWidget | None, icon: QMessageBox.Icon, headline: str, explanation: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setWindowTitle("Feedline")
    box.setIcon(icon)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{headline}\n\n{explanation}" if explanation else headline)
    return box
