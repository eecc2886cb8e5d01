"""A form with a row for each parameter, and the choice of a field for each annotation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QVBoxLayout, QWidget

from feedline.data import Schema
from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline.ops import Op
from feedline.ops.params import UNSET, Param, alternatives
from feedline_studio import plain
from feedline_studio.editing.naming import param_caption, sentence
from feedline_studio.panels.inspector import notation
from feedline_studio.panels.inspector.columns import ColumnField, ColumnsField
from feedline_studio.panels.inspector.containers import DictField, OpsField
from feedline_studio.panels.inspector.fields import (
    ChoiceField,
    Context,
    Field,
    SwitchField,
    TextField,
    TupleField,
    small_button,
)
from feedline_studio.panels.inspector.paths import PathField
from feedline_studio.panels.inspector.text import CodeField, LinesField, ListField

_DTYPES = (
    *("float32", "float16", "float64", "int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64", "bool", "str"),
)
_LABEL_WIDTH = 104
_MOST_ENTRIES = 50
_ROOM = 20


def field_for(param: Param, context: Context, value: Any = UNSET) -> Field:
    """`value` matters where only text can show it, such as a list given in place of a function."""
    members = notation.members(param)
    origins = [get_origin(each) or each for each in members]
    lists = [each for each in members if get_origin(each) in (Sequence, tuple)]
    items = [item for each in lists for item in alternatives(get_args(each)[0])]
    if Callable in origins and not isinstance(value, list | dict):
        return CodeField(param, context)
    if base := next((each for each in [*items, *members] if _derives(each, Op)), None):
        return OpsField(param, base, base in items, context)
    if Path in members or Path in items:
        return PathField(param, context)
    if origins == [Mapping] and not (isinstance(value, dict) and len(value) > _MOST_ENTRIES):
        return DictField(param, lambda entry: field_for(entry, context), context)
    if param.editor == "column" and Mapping not in origins and not param.name.startswith("output"):
        return ColumnsField(param) if lists else ColumnField(param)
    if param.editor == "dtype" and not lists:
        return ChoiceField(param, _DTYPES)
    if param.editor == "multiline":
        return ListField(param) if lists else LinesField(param)
    if members == [bool] and not notation.is_optional(param):
        return SwitchField(param)
    if all(choices := [_choices(each) for each in members]):
        return ChoiceField(param, [choice for group in choices for choice in group])
    kinds = get_args(members[0])
    if origins == [tuple] and ... not in kinds and len(kinds) <= 3 and not notation.is_optional(param):
        return TupleField(param)
    return TextField(param)


def _derives(annotation: Any, base: type) -> bool:
    return isinstance(annotation, type) and not get_origin(annotation) and issubclass(annotation, base)


def _choices(annotation: Any) -> list[Any]:
    if _derives(annotation, Enum):
        return [member.value for member in annotation]
    if annotation is bool:
        return [True, False]
    return list(get_args(annotation)) if get_origin(annotation) is Literal else []


def _stored(value: Any) -> Any:
    with suppress(FeedlineError):
        return value if value is UNSET else to_json(value)
    return UNSET


def _is_long(value: Any) -> bool:
    """Too long to show beside its label."""
    return isinstance(value, list) and len(value) > 2 and len(", ".join(map(str, value[:9]))) > _ROOM


class Row(QWidget):
    """A parameter's label, field, reset button, help and complaint."""

    edited = Signal(str, object)

    def __init__(self, param: Param, context: Context, value: Any, with_help: bool) -> None:
        super().__init__()
        self.param, self.field = param, field_for(param, context, value)
        self._default = _stored(param.default)
        self._fresh = _stored(param.initial) if param.required else self._default
        self._lost = self._error = ""
        self.label = plain.label(param_caption(param.name), wrap=True)
        self.label.setToolTip(plain.tooltip(f"{param.name}: {param.help}"))
        self.label.setBuddy(self.field)
        self.reset_button = small_button("restore", "Reset to the default")
        policy = self.reset_button.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.reset_button.setSizePolicy(policy)
        self.complaint = plain.label(role="error", wrap=True)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(3)
        grid.setVerticalSpacing(2)
        grid.setColumnStretch(1, 1)
        if self.field.wide or _is_long(value):
            grid.addWidget(self.label, 0, 0, 1, 2)
            grid.addWidget(self.field, 1, 0, 1, 3)
        else:
            self.label.setFixedWidth(_LABEL_WIDTH if with_help else _LABEL_WIDTH - 16)
            grid.addWidget(self.label, 0, 0)
            grid.addWidget(self.field, 0, 1)
        grid.addWidget(self.reset_button, 0, 2)
        grid.addWidget(self.complaint, 2, 0, 1, 3)
        if with_help and param.help:
            grid.addWidget(plain.label(param.help.replace("`", ""), role="help", wrap=True), 3, 0, 1, 3)
        if isinstance(self.field, TextField):
            self.label.installEventFilter(self.field)
        self.field.edited.connect(self._field_edited)
        self.reset_button.clicked.connect(self._reset)

    def show_value(self, value: Any, lost: str = "") -> None:
        self._lost = lost
        self.field.show_value(self._default if value is UNSET else value)
        self._review()

    def show_error(self, error: str) -> None:
        """The node's error belongs here too if it begins with this parameter's name."""
        self._error = error if error.startswith(f"{self.param.name} ") else ""
        self._review()

    def _review(self) -> None:
        problem = self._lost or self.field.problem() or self._error
        self.complaint.setText(sentence(problem))
        self.complaint.setVisible(bool(problem))
        self.reset_button.setVisible(self._fresh is not UNSET and self.field.value != self._fresh)
        edit = getattr(self.field, "edit", None)
        if isinstance(edit, QLineEdit) and bool(edit.property("wrong")) != bool(problem):
            edit.setProperty("wrong", bool(problem))
            edit.style().polish(edit)

    def _field_edited(self, value: Any) -> None:
        if value is UNSET:
            self.field.show_value(self._default)
        self._review()
        is_default = value == self._default and type(value) is type(self._default)
        self.edited.emit(self.param.name, UNSET if is_default else value)

    def _reset(self) -> None:
        self.field.finished.emit()
        self.field.show_value(self._fresh)
        self.field.give(self._fresh, finished=True)


class Form(QWidget):
    edited = Signal(str, object)
    """A parameter's name and its JSON value, or UNSET for its default."""
    finished = Signal()

    def __init__(self, params: Sequence[Param], context: Context, with_help: bool = True) -> None:
        super().__init__()
        self._params, self._context, self._with_help = params, context, with_help
        self.rows: dict[str, Row] = {}
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(9 if with_help else 4)

    def show_values(self, values: Mapping[str, Any], lost: Mapping[str, str] | None = None) -> None:
        for param in self._params:
            value = values.get(param.name, UNSET)
            if param.name not in self.rows:
                self.rows[param.name] = row = Row(param, self._context, value, self._with_help)
                row.edited.connect(self.edited)
                row.field.finished.connect(self.finished)
                self._layout.addWidget(row)
            self.rows[param.name].show_value(value, (lost or {}).get(param.name, ""))

    def show_schema(self, schema: Schema | None) -> None:
        for row in self.rows.values():
            row.field.show_schema(schema)

    def show_error(self, error: str) -> None:
        for row in self.rows.values():
            row.show_error(error)

    def flush(self) -> None:
        """Give what is typed and not yet given."""
        for field in self.findChildren(Field):
            field.flush()
