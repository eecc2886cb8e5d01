"""The form fields for plain values. Each shows and gives a parameter's JSON value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QLineEdit, QToolButton, QWidget

from feedline.data import Schema
from feedline.ops.params import UNSET, Param, describe
from feedline_studio import plain, theme
from feedline_studio.files.disk import Disk
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector import notation

_LONGEST_LIST = 1000
_PIXELS_PER_STEP = 3
_PATIENCE_MS = 700


@dataclass(frozen=True)
class Context:
    """What fields need from their surroundings."""

    make_form: Callable[..., Any]
    """Builds the form of a transform inside another."""
    folder: Callable[[], Path]
    """What a relative path starts from."""
    disk: Disk
    open_code: Callable[[Any], None] = lambda field: None
    """Shows a code field in the large editor."""


class Field(QWidget):
    edited = Signal(object)
    finished = Signal()
    """The gesture is over: the next edit is a new undo step."""
    wide = False
    """It goes under its label instead of beside it."""

    def __init__(self, param: Param) -> None:
        super().__init__()
        self.param = param
        self.value: Any = UNSET
        self._held: list[Any] = []
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(self.flush)

    def show_value(self, value: Any) -> None:
        """What is being typed stays as it is, unless the value has changed by other means."""
        if value != self.value or type(value) is not type(self.value):
            self.value = value
            self._held.clear()
            self.display(value)

    def display(self, value: Any) -> None:
        """Put a value into the widgets."""

    def show_schema(self, schema: Schema | None) -> None:
        """The columns that reach the node."""

    def problem(self) -> str:
        return notation.complaint(self.param, self.value)

    def give(self, value: Any, finished: bool = False) -> None:
        self._held.clear()
        self.value = value
        self.edited.emit(value)
        if finished:
            self.finished.emit()

    def hold(self, value: Any, until_finished: bool = False) -> None:
        """Give a value that may be half typed only after a pause."""
        self._held[:] = [value]
        if until_finished:
            self._patience.stop()
        else:
            self._patience.start()

    def flush(self) -> None:
        if self._held:
            self.give(self._held[0])

    def finish(self) -> None:
        self.flush()
        self.finished.emit()

    def row(self, *widgets: QWidget) -> QHBoxLayout:
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in widgets:
            layout.addWidget(widget)
        self.setFocusProxy(widgets[0])
        return layout


def small_button(icon: str, tip: str) -> QToolButton:
    button = QToolButton()
    button.setIcon(theme.icon(icon, "muted"))
    button.setToolTip(plain.tooltip(tip))
    button.setAccessibleName(tip)
    button.setStyleSheet("padding: 1px")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class Chooser(QComboBox):
    """It leaves the wheel to the form, so that scrolling past it changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setMaxVisibleItems(20)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class SwitchField(Field):
    def __init__(self, param: Param) -> None:
        super().__init__(param)
        self.box = QCheckBox()
        self.box.clicked.connect(self._toggled)
        self.row(self.box)

    def display(self, value: Any) -> None:
        self.box.setChecked(value is True)

    def _toggled(self) -> None:
        self.give(self.box.isChecked(), finished=True)


class ChoiceField(Field):
    def __init__(self, param: Param, choices: Sequence[Any]) -> None:
        super().__init__(param)
        self._choices = [None] * notation.is_optional(param) + list(choices)
        self.box = Chooser()
        self.box.activated.connect(self._chosen)
        self.row(self.box)
        self.display(UNSET)

    def offer(self, choices: Sequence[Any]) -> None:
        self._choices = [None] * notation.is_optional(self.param) + list(choices)
        self.display(self.value)

    def caption(self, choice: Any) -> str:
        if choice is None:  # beside True and False, "none" would read as a second no
            return "auto" if self.param.annotation == bool | None else "none"
        return str(choice)

    def display(self, value: Any) -> None:
        self._shown = self._choices + [value] * (value is not UNSET and value not in self._choices)
        self.box.clear()
        self.box.addItems([self.caption(each) for each in self._shown])
        self.box.setCurrentIndex(-1 if value is UNSET else self._shown.index(value))

    def _chosen(self, index: int) -> None:
        self.give(self._shown[index], finished=True)


class _RangeEdit(QLineEdit):
    """A line under the text shows where the number lies in its range."""

    share: float | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.share is not None:
            with QPainter(self) as painter:
                bar = QRectF(4, self.height() - 3, (self.width() - 8) * self.share, 2)
                painter.fillRect(bar, theme.current().accent)


class TextField(Field):
    """Any value, as a line of text. Numbers also follow arrow keys and a drag on the field or its label."""

    def __init__(self, param: Param) -> None:
        super().__init__(param)
        self.placeholder = "required" if param.required else "optional"
        self.edit = _RangeEdit()
        self.edit.setMaxLength(2**24)
        self.edit.setMinimumWidth(30)
        self.edit.setToolTip(plain.tooltip(describe(param.annotation).capitalize() + _bounds(param)))
        self.edit.textEdited.connect(self._typed)
        self.edit.editingFinished.connect(self.finish)
        self.edit.installEventFilter(self)
        WindowKeys(self.edit)
        self._drag: tuple[float, Any] | None = None
        self._dragged = False
        self.row(self.edit)
        self.display(UNSET)

    def display(self, value: Any) -> None:
        long = isinstance(value, list) and len(value) > _LONGEST_LIST
        self.edit.setText("" if long else notation.spell(value, self.param))
        self.edit.setCursorPosition(0)
        self.edit.setPlaceholderText(f"{len(value):,} values" if long else self.placeholder)
        self._show_share(value)

    def _show_share(self, value: Any) -> None:
        low, high = self.param.minimum, self.param.maximum
        self.edit.share = None
        if low is not None and high is not None and 0 < high - low <= 360 and type(value) in (int, float):
            self.edit.share = min(max((value - low) / (high - low), 0), 1)

    def _typed(self, text: str) -> None:
        value = notation.parse(text, self.param)
        self._show_share(value)
        wrong = bool(notation.complaint(self.param, value))
        if not text and wrong:
            self.hold(UNSET, until_finished=True)  # the default must not come back in the middle of typing
        elif not text or wrong:
            self.hold(value)
        else:
            self.give(value)

    def _nudge(self, start: Any, steps: int) -> None:
        value = notation.nudged(start, steps, self.param)
        self.display(value)
        self.give(value)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            steps = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}.get(Qt.Key(event.key()), 0)
            if steps and notation.is_numeric(self.value):
                self._nudge(
                    self.value, steps * (10 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
                )
                return True
        if isinstance(event, QMouseEvent) and isinstance(watched, QWidget):
            return self._scrub(watched, event)
        if event.type() == QEvent.Type.Enter and isinstance(watched, QWidget):
            resting = Qt.CursorShape.IBeamCursor if watched is self.edit else Qt.CursorShape.ArrowCursor
            watched.setCursor(Qt.CursorShape.SizeHorCursor if self._can_scrub(watched) else resting)
        return False

    def _can_scrub(self, handle: QWidget) -> bool:
        return notation.is_numeric(self.value) and not (handle is self.edit and self._typing())

    def _typing(self) -> bool:
        """A click gives the focus before its press arrives, so the focus alone cannot tell."""
        return self.edit.hasFocus() and self.edit.cursor().shape() == Qt.CursorShape.IBeamCursor

    def _scrub(self, handle: QWidget, event: QMouseEvent) -> bool:
        x = event.globalPosition().x()
        if event.type() == QEvent.Type.MouseButtonPress:
            if event.button() == Qt.MouseButton.LeftButton and self._can_scrub(handle):
                self._drag, self._dragged = (x, self.value), False
            return self._drag is not None
        if self._drag is None:
            return False
        if event.type() == QEvent.Type.MouseMove:
            steps = int((x - self._drag[0]) / _PIXELS_PER_STEP)
            self._dragged = self._dragged or abs(steps) > 1
            if self._dragged:
                self._nudge(self._drag[1], steps)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._drag = None
            if self._dragged:
                self.finish()
            else:
                self.edit.setFocus()
                self.edit.setCursor(Qt.CursorShape.IBeamCursor)
                self.edit.selectAll()
        return True


def _bounds(param: Param) -> str:
    ends = (("at least", param.minimum), ("at most", param.maximum))
    given = [(words, int(end) if end % 1 == 0 else end) for words, end in ends if end is not None]
    return "".join(f", {words} {end:,}" for words, end in given) + "."


class TupleField(Field):
    """A box for each of a few values, such as the two ends of a range."""

    def __init__(self, param: Param) -> None:
        super().__init__(param)
        kinds = get_args(notation.members(param)[0])
        self.parts = [TextField(replace(param, annotation=kind, default=UNSET)) for kind in kinds]
        for part in self.parts:
            part.edited.connect(self._part_edited)
            part.finished.connect(self.finished)
        self.row(*self.parts)

    def display(self, value: Any) -> None:
        values = value if isinstance(value, list) else [value]
        for position, part in enumerate(self.parts):
            part.show_value(values[position] if position < len(values) else UNSET)

    def _part_edited(self) -> None:
        self.give([None if part.value is UNSET else part.value for part in self.parts])
