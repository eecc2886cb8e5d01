"""The form fields that hold other fields: dicts, and transforms inside a transform."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args

from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QPushButton, QVBoxLayout, QWidget

from feedline.data import Schema
from feedline.document.model.catalog import new_node, node_type, node_types
from feedline.document.model.graph import Document
from feedline.document.model.values import nested_op
from feedline.ops import Op
from feedline.ops.params import UNSET, Param
from feedline.roles.base import role_names
from feedline_studio import plain, theme
from feedline_studio.panels.inspector import notation
from feedline_studio.panels.inspector.fields import Context, Field, TextField, small_button

_CONTAINERS_OWN = "stream"
"""A part draws from its container's stream."""


class _Entries(Field):
    """A stack of entries over an Add button."""

    wide = True

    def __init__(self, param: Param, adding: str) -> None:
        super().__init__(param)
        self._boxes: list[QWidget] = []
        self.add_button = QPushButton(theme.icon("plus"), adding)
        self._stack = QVBoxLayout(self)
        self._stack.setContentsMargins(0, 0, 0, 0)
        self._stack.setSpacing(4)
        self._stack.addWidget(self.add_button)

    def append(self, box: QWidget) -> None:
        self._stack.insertWidget(len(self._boxes), box)
        self._boxes.append(box)
        box.show()

    def discard(self, box: QWidget) -> None:
        self._boxes.remove(box)
        self._stack.removeWidget(box)
        box.hide()
        box.deleteLater()

    def clear(self) -> None:
        for box in list(self._boxes):
            self.discard(box)


class DictField(_Entries):
    def __init__(self, param: Param, make_field: Callable[[Param], Field], context: Context) -> None:
        super().__init__(param, "Add an entry")
        keys, values = get_args(notation.members(param)[0])
        self._key = Param("key", keys, editor="column" if param.editor in ("column", "role") else None)
        if param.editor == "role":
            machine = context.disk.machine
            values = Literal[machine.plugins.roles if machine else tuple(role_names())] | None
        self._item = Param("value", values, minimum=param.minimum, maximum=param.maximum)
        self._make_field = make_field
        self._schema: Schema | None = None
        self.entries: dict[QWidget, tuple[Field, Field]] = {}
        self.add_button.clicked.connect(self._add_blank)

    def show_schema(self, schema: Schema | None) -> None:
        self._schema = schema
        for key, _ in self.entries.values():
            key.show_schema(schema)

    def display(self, value: Any) -> None:
        self.clear()
        self.entries.clear()
        for key, item in value.items() if isinstance(value, dict) else ():
            self._add(notation.parse(key, self._key) if self._key.annotation is int else key, item)

    def problem(self) -> str:
        keys = [str(key.value) for key, _ in self.entries.values() if key.value is not UNSET]
        return "two entries have the same key." if len(set(keys)) < len(keys) else super().problem()

    def _add_blank(self) -> None:
        used = [key.value for key, _ in self.entries.values()]
        free = [name for name in self._schema or () if name not in used] if self._key.editor else []
        key, item = self._add(free[0] if free else UNSET, UNSET)
        (item if free else key).setFocus()

    def _add(self, *values: Any) -> tuple[Field, Field]:
        box, remove = QWidget(), small_button("close", "Remove this entry")
        layout = QHBoxLayout(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        self.entries[box] = pair = (self._make_field(self._key), self._make_field(self._item))
        for field, value, blank in zip(pair, values, ("name", "value"), strict=True):
            if isinstance(field, TextField):
                field.placeholder = blank
                field.display(UNSET)
            field.show_schema(self._schema)
            field.show_value(value)
            field.edited.connect(self._collect)
            field.finished.connect(self.finished)
            layout.addWidget(field, 1)
        layout.insertWidget(1, plain.label("→", role="muted"))
        layout.addWidget(remove)
        remove.clicked.connect(partial(self._remove, box))
        self.append(box)
        return pair

    def _remove(self, box: QWidget) -> None:
        del self.entries[box]
        self.discard(box)
        self._collect()
        self.finished.emit()

    def _collect(self) -> None:
        pairs = [(key.value, item.value) for key, item in self.entries.values()]
        value = {str(key): item for key, item in pairs if key is not UNSET and item is not UNSET}
        self.give(None if not value and notation.is_optional(self.param) else value)


class OpsField(_Entries):
    """One op, or an ordered list of them, each with a form of its own."""

    def __init__(self, param: Param, base: type[Op], many: bool, context: Context) -> None:
        super().__init__(param, "Add a transform" if many else "Choose a transform")
        self._base, self._many, self._context = base, many, context
        self.forms: list[Any] = []
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.add_button.setMenu(self.menu)

    def problem(self) -> str:
        return "" if self._parts() or not self.param.required else "add at least one transform."

    def _parts(self) -> list[Any]:
        if isinstance(self.value, list):
            return list(self.value)
        return [] if self.value is UNSET or self.value is None else [self.value]

    def display(self, value: Any) -> None:
        self.clear()
        self.forms.clear()
        for position, part in enumerate(self._parts()):
            self.append(self._box(position, part))

    def _box(self, position: int, part: Any) -> QWidget:
        op = nested_op(part) if isinstance(part, dict) else None
        if op is not None:
            title, values = node_type(op.kind).title, part.get("params", {})
            params = [each for each in op.params() if each.name != _CONTAINERS_OWN]
        elif isinstance(part, str):
            title, params, values = "Function", [Param("function", Callable[..., Any])], {"function": part}
        else:
            title, params, values = "Unknown transform", [], {}
        box, header = QFrame(), QHBoxLayout()
        box.setProperty("role", "group")
        header.setSpacing(0)
        header.addWidget(plain.label(title, role="strong", wrap=True), 1)
        for icon, tip, shift in (
            ("arrow-up", "Move up", -1),
            ("arrow-down", "Move down", 1),
            ("close", "Remove", 0),
        ):
            if 0 <= position + shift < len(self._parts()):
                header.addWidget(button := small_button(icon, tip))
                button.clicked.connect(partial(self._move, position, shift))
        form = self._context.make_form(params, self._context, with_help=False)
        form.show_values(values)
        form.edited.connect(partial(self._part_edited, position))
        form.finished.connect(self.finished)
        self.forms.append(form)
        layout = QVBoxLayout(box)
        layout.setContentsMargins(7, 4, 4, 6)
        layout.addLayout(header)
        layout.addWidget(form)
        return box

    def _fill_menu(self) -> None:
        if self.menu.isEmpty():
            groups: dict[str, QMenu] = {}
            for kind in sorted(node_types().values(), key=lambda each: (each.category, each.title)):
                if kind.is_a(self._base) and len(kind.inputs) == 1:  # a part has no port for a vocabulary
                    if kind.category not in groups:
                        groups[kind.category] = self.menu.addMenu(plain.caption(kind.category))
                    groups[kind.category].addAction(plain.caption(kind.title), partial(self.add, kind.kind))

    def add(self, kind: str) -> None:
        params = {k: v for k, v in new_node(Document(), kind).params.items() if k != _CONTAINERS_OWN}
        self._rearrange([*(self._parts() if self._many else []), {"type": kind, "params": params}])

    def _move(self, position: int, shift: int) -> None:
        parts = self._parts()
        moved = parts.pop(position)
        if shift:
            parts.insert(position + shift, moved)
        self._rearrange(parts)

    def _rearrange(self, parts: list[Any]) -> None:
        self._give_parts(parts)
        self.finished.emit()
        self.display(self.value)

    def _part_edited(self, position: int, name: str, value: Any) -> None:
        parts = self._parts()
        if isinstance(part := parts[position], dict):
            params = {k: v for k, v in {**part.get("params", {}), name: value}.items() if v is not UNSET}
            parts[position] = {**part, "params": params}
            self.forms[position].show_values(params)
        else:
            parts[position] = value
        self._give_parts(parts)

    def _give_parts(self, parts: list[Any]) -> None:
        self.give(parts if self._many else next(iter(parts), UNSET))
