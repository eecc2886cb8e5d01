"""The form field for files and folders."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_origin

from PySide6.QtWidgets import QLineEdit

from feedline.ops.params import UNSET, Param
from feedline_studio import plain
from feedline_studio.files.disk import Wanted
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector import notation
from feedline_studio.panels.inspector.fields import Context, Field, small_button

_SEPARATOR = " ; "


class PathField(Field):
    """It gives its path only once that is whole: `/` on the way to `/data` would scan the disk."""

    wide = True

    def __init__(self, param: Param, context: Context) -> None:
        super().__init__(param)
        self._context = context
        self._many = any(get_origin(each) in (Sequence, tuple) for each in notation.members(param))
        self._one = Path in notation.members(param)
        self.edit = QLineEdit(maxLength=2**24)
        self.edit.setPlaceholderText("Type a path, or browse" if param.required else "optional")
        self.edit.textEdited.connect(self._typed)
        self.edit.editingFinished.connect(self.finish)
        WindowKeys(self.edit)
        layout = self.row(self.edit)
        if param.editor != "folder":
            self.file_button = small_button(
                "file-search-outline", "Choose files" if self._many else "Choose a file"
            )
            self.file_button.clicked.connect(self._browse_files)
            layout.addWidget(self.file_button)
        if param.editor != "file" or self._many:
            self.folder_button = small_button("folder-open-outline", "Choose a folder")
            self.folder_button.clicked.connect(self._browse_folder)
            layout.addWidget(self.folder_button)

    def display(self, value: Any) -> None:
        if isinstance(value, dict):
            self.edit.setText(notation.spell(value, self.param))
        else:
            self.edit.setText(_SEPARATOR.join(self._paths(value)))
        self.edit.setToolTip(plain.tooltip("\n".join(self._paths(value)[:20])))

    @staticmethod
    def _paths(value: Any) -> list[str]:
        return [
            str(each) for each in (value if isinstance(value, list) else [value]) if each not in (UNSET, None)
        ]

    def _typed(self, text: str) -> None:
        if text.lstrip().startswith("{") and isinstance(value := notation.parse(text, self.param), dict):
            self.hold(value, until_finished=True)
            return
        # File managers copy a path with quotes around it.
        typed = [each.strip().strip("\"'") for each in (text.split(_SEPARATOR) if self._many else [text])]
        self.hold(self._value([each for each in typed if each]), until_finished=True)

    def _value(self, typed: list[str]) -> Any:
        folder = self._context.folder()
        paths = [self._context.disk.resolve(each, folder) for each in typed]
        if not paths:
            return UNSET
        return paths[0] if self._one and len(paths) == 1 else paths

    def _start(self) -> str:
        return next(iter(self._paths(self.value)), str(self._context.folder()))

    def _browse_files(self) -> None:
        wanted: Wanted = "files" if self._many else "file"
        caption = "Choose files" if self._many else "Choose a file"
        self._chosen(self._context.disk.choose(self.window(), wanted, caption, self._start()))

    def _browse_folder(self) -> None:
        self._chosen(self._context.disk.choose(self.window(), "folder", "Choose a folder", self._start()))

    def _chosen(self, paths: list[str]) -> None:
        if any(paths):
            self.display(value := self._value(paths))
            self.give(value, finished=True)
