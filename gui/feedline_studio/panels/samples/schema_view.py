"""A node's columns, listed beside its samples."""

from __future__ import annotations

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidget, QTreeWidgetItem

from feedline.data import Schema, TensorSpec
from feedline.roles import role_of
from feedline_studio import plain

_LISTED_NAMES = 20


class SchemaView(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setHeaderLabels(["Column", "Type"])
        self.setRootIsDecorated(False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self._schema: Schema | None = None
        self._shown: list[tuple[str, TensorSpec]] = []

    def show_schema(self, schema: Schema | None) -> None:
        """The list is made only when seen, since a table may have thousands of columns."""
        self._schema, columns = schema, list((schema or {}).items())
        if not self.isVisible() or columns == self._shown:
            return
        self._shown = columns
        self.clear()
        for name, spec in columns:
            kind, _, notes = str(spec).partition("] ")
            item = QTreeWidgetItem(self, [name, f"{kind}]\n{notes}" if len(notes) > 8 else str(spec)])
            tip = plain.tooltip(_explained(name, spec))
            for column in range(2):
                item.setToolTip(column, tip)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.show_schema(self._schema)


def _explained(name: str, spec: TensorSpec) -> str:
    lines = [f"{name}: {spec}"]
    if spec.value_range is not None:
        lines.append(f"Values from {spec.value_range[0]:g} to {spec.value_range[1]:g}")
    if names := spec.class_names:
        listed = ", ".join(names[:_LISTED_NAMES]) + ", …" * (len(names) > _LISTED_NAMES)
        lines.append(f"{len(names):,} {role_of(spec).class_noun}: {listed}")
    return "\n".join(lines)
