"""The controls above the samples."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QComboBox, QHBoxLayout, QSizePolicy, QSlider, QToolButton, QWidget

from feedline_studio import plain
from feedline_studio.panels.chips import tool

COMPARE_TIP = "Pin this node as A. Then edit it, or select another node, to see B. Or select two nodes first."


class Bar(QWidget):
    def __init__(self, pin: QToolButton) -> None:
        super().__init__()
        self.heading = plain.label(role="strong")
        self.count = plain.label(role="muted")
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.heading.setMaximumWidth(220)

        self.grid = _toggle("Grid", "view-grid-outline", "All samples. Double-click one to zoom.")
        self.trace = _toggle(
            "Trace", "ray-start-arrow", "The picked sample at every node, from its file onward"
        )
        self.variations = _toggle("Variations", "dice-multiple-outline", "The picked sample under 16 draws")
        self.live = _toggle("Run", "play-circle-outline", "The rows that the run is delivering now")
        self.views = QButtonGroup(self)
        for button in (self.grid, self.trace, self.variations, self.live):
            self.views.addButton(button)
        self.grid.setChecked(True)

        self.compare = _toggle("Compare", "compare", COMPARE_TIP)
        self.order = QComboBox()
        self.order.addItems(["In order", "Across the source"])
        self.order.setToolTip(
            plain.tooltip(
                "In order: the very rows that training gets in this epoch.\n"
                "Across the source: rows from all over the data, not only its start."
            )
        )
        self.side = QSlider(Qt.Orientation.Horizontal)
        self.side.setRange(48, 320)
        self.side.setValue(112)
        self.side.setSingleStep(8)
        self.side.setPageStep(32)
        self.side.setFixedWidth(72)
        self.side.setToolTip("Thumbnail size")
        self.schema = _toggle("", "table-column", "Show the schema")

        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(4)
        layout.addWidget(pin)
        layout.addWidget(self.heading)
        layout.addWidget(self.count, 1)
        for widget in (self.live, self.grid, self.trace, self.variations, self.compare):
            layout.addWidget(widget)
        for control in (self.order, self.side, self.schema):
            layout.addWidget(control)
        self.live.hide()


def _toggle(text: str, icon: str, tip: str) -> QToolButton:
    return tool(text, icon, tip, checkable=True)
