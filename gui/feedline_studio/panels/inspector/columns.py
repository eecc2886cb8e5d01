"""The form fields that choose among the columns reaching a node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from feedline.data import Schema
from feedline.document.building.presets import likeliest_first
from feedline.ops.params import UNSET, Param
from feedline_studio import plain, theme
from feedline_studio.panels.inspector.fields import ChoiceField, Field

_VISIBLE_ROWS = 7


def _captioned(name: str, schema: Schema | None) -> str:
    if schema is None:
        return name
    if name not in schema:
        return f"{name}  ·  not in the input"
    role = schema[name].role
    return f"{name}  ·  {role.replace('_', ' ')}" if role and role != name else name


class ColumnField(ChoiceField):
    _schema: Schema | None = None

    def __init__(self, param: Param) -> None:
        super().__init__(param, [])
        self.box.setPlaceholderText("Wire an input first")

    def show_schema(self, schema: Schema | None) -> None:
        if schema != self._schema:
            self._schema = schema
            self.box.setPlaceholderText("Choose a column" if schema else "Wire an input first")
            self.offer(likeliest_first(self.param, schema or Schema()))

    def caption(self, choice: Any) -> str:
        return _captioned(choice, self._schema) if isinstance(choice, str) else super().caption(choice)


class ColumnsField(Field):
    """Columns are passed in the order in which they were ticked."""

    wide = True

    def __init__(self, param: Param) -> None:
        super().__init__(param)
        self._schema: Schema | None = None
        self._names: list[str] = []
        self._automatic: list[str] = []
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.list.itemClicked.connect(self._toggle)
        self.list.addAction("Tick", "Space", self._toggle_current).setShortcutContext(
            Qt.ShortcutContext.WidgetShortcut
        )
        self._hint = plain.label("Wire an input to see its columns.", role="muted")
        self.row(self.list, self._hint)
        self.display(UNSET)

    def show_schema(self, schema: Schema | None) -> None:
        if schema != self._schema:
            self._schema = schema
            self.display(self.value)

    def show_automatic(self, names: Sequence[str]) -> None:
        """The columns that the node takes while none are chosen. They show as ticked."""
        self._automatic = [] if self.value else list(names)
        self.display(self.value)

    def _chosen(self) -> list[str]:
        values = self.value if isinstance(self.value, list) else [self.value]
        return [each for each in values if isinstance(each, str)] or self._automatic

    def display(self, value: Any) -> None:
        chosen = {name: place for place, name in enumerate(self._chosen(), 1)}
        names = list(dict.fromkeys([*(self._schema or ()), *chosen]))
        if names != self._names:
            self._names = names
            self.list.clear()
            self.list.addItems(names)
        for row, name in enumerate(names):
            item, missing = self.list.item(row), self._schema is not None and name not in self._schema
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            item.setCheckState(Qt.CheckState.Checked if name in chosen else Qt.CheckState.Unchecked)
            place = f"{chosen[name]}. " if name in chosen and len(chosen) > 1 else ""
            automatic = "  (automatic)" if name in chosen and not self.value else ""
            item.setText(place + _captioned(name, self._schema) + automatic)
            item.setData(Qt.ItemDataRole.ForegroundRole, theme.current().error if missing else None)
            item.setToolTip(plain.tooltip(str((self._schema or Schema()).get(name, ""))))
        self.list.setFixedHeight(max(self.list.sizeHintForRow(0), 0) * min(len(names), _VISIBLE_ROWS) + 2)
        self.list.setVisible(bool(names))
        self._hint.setVisible(not names)

    def _toggle_current(self) -> None:
        if self.list.currentRow() >= 0:
            self._toggle(self.list.currentItem())

    def _toggle(self, item: QListWidgetItem) -> None:
        name, chosen = self._names[self.list.row(item)], self._chosen()
        self.give(
            [each for each in chosen if each != name] if name in chosen else [*chosen, name], finished=True
        )
        self.display(self.value)
