"""A strip above the canvas that says something about the document and offers what to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from feedline_studio import plain


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self.label = plain.label(wrap=True)
        self.buttons: dict[str, QPushButton] = {}
        self._choices: Mapping[str, Callable[[], object]] = {}
        self._layout = QHBoxLayout(self)
        self._layout.setContentsMargins(12, 5, 8, 5)
        self._layout.addWidget(self.label, 1)
        self.hide()

    def say(self, text: str, choices: Mapping[str, Callable[[], object]]) -> None:
        self.label.setText(text)
        self._choices = choices
        if list(choices) != list(self.buttons):
            for button in self.buttons.values():
                button.hide()
                button.deleteLater()
            self.buttons = {caption: plain.button(caption) for caption in choices}
            for button in self.buttons.values():
                button.clicked.connect(self._choose)
                self._layout.addWidget(button)
                button.show()
        self.show()

    def _choose(self) -> None:
        chosen = next(caption for caption, button in self.buttons.items() if button is self.sender())
        self._choices[chosen]()
