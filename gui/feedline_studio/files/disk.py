"""The files of the machine where the engine is: this one, or a host. Use it for all that a user names."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QProgressDialog, QWidget

from feedline.service.request import NO_DOCUMENT, EngineError, FileRequest
from feedline.service.requests.files import Exists
from feedline.service.requests.machine import Machine
from feedline.storage.urls import is_url
from feedline_studio import examples, plain
from feedline_studio.preview.requests import Requests

T = TypeVar("T")
Wanted = Literal["file", "files", "folder", "save", "name"]
"""The last two need not exist. For "save" the user confirms replacing one that does."""
_CHANNEL = "disk"
_PATIENCE_MS = 400


class Disk:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self.host = ""
        """Empty for this computer."""
        self.machine: Machine | None = None
        """Of that host."""

    @property
    def working_folder(self) -> Path:
        return self.machine.working_folder if self.machine else Path.cwd()

    @property
    def examples(self) -> Path | None:
        return self.machine.examples if self.machine else examples.FIRST.parent

    def resolve(self, typed: str, folder: Path) -> str:
        """An absolute path or a URL, from what the user typed."""
        if is_url(typed):
            return typed
        if self.machine is None:
            return os.path.normpath(folder / os.path.expanduser(typed))  # noqa: PTH111 (never raises)
        if typed.partition("/")[0] == "~":
            typed = self.machine.home.as_posix() + typed[1:]
        return posixpath.normpath(posixpath.join(folder.as_posix(), typed))

    def ask(self, request: FileRequest[T]) -> T:
        """Wait for the reply, or raise a FeedlineError. A slow host brings up a box that can be cancelled.

        Files on this computer are handled here, so that saving never depends on the engine.
        """
        if not self.host:
            return request.perform()
        replies: list[T] = []
        errors = [EngineError(f"{self.host} has not answered.", is_lost=True)]
        loop, timer = QEventLoop(), QTimer(singleShot=True, interval=_PATIENCE_MS)
        channel = f"{_CHANNEL} {id(loop)}"

        def follow(settled: str) -> None:
            if settled == channel:
                loop.quit()

        self._requests.settled.connect(follow)
        self._requests.submit(channel, NO_DOCUMENT, request, replies.append, None, errors.append)
        timer.timeout.connect(loop.quit)
        timer.start()
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        timer.stop()
        if channel in self._requests.pending():
            box = QProgressDialog(f"Waiting for {self.host}…", "Cancel", 0, 0, QApplication.activeWindow())
            box.setWindowModality(Qt.WindowModality.ApplicationModal)
            box.canceled.connect(lambda: self._requests.cancel(channel))
            box.show()
            loop.exec()
            box.hide()
            box.deleteLater()
        self._requests.settled.disconnect(follow)
        self._requests.cancel(channel)
        if not replies:
            raise errors[-1]
        return replies[0]

    def ask_later(
        self,
        channel: str,
        request: FileRequest[T],
        on_result: Callable[[T], object],
        on_error: Callable[[Any], object] = lambda error: None,
    ) -> None:
        """On this computer it is answered at once."""
        if self.host:
            self._requests.submit(channel, NO_DOCUMENT, request, on_result, None, on_error)
        else:
            on_result(request.perform())

    def cancel(self, channel: str) -> None:
        self._requests.cancel(channel)

    def may_replace(self, parent: QWidget, path: Path) -> bool:
        """Raises a FeedlineError if the host cannot be asked."""
        return not self.ask(Exists(path)) or confirm_replacing(parent, path)

    def choose(
        self, parent: QWidget, wanted: Wanted, caption: str, start: object, kinds: str = ""
    ) -> list[str]:
        """The paths that the user picks. `kinds` is a filter as Qt writes it."""
        if self.host:
            from feedline_studio.files.chooser import Chooser

            endings = tuple(re.findall(r"\*(\.[\w.]+)", kinds.partition(";;")[0]))
            return Chooser(parent, self, wanted, caption, Path(str(start)), endings).run()
        if wanted == "files":
            return QFileDialog.getOpenFileNames(parent, caption, str(start), kinds)[0]
        if wanted == "folder":
            chosen = QFileDialog.getExistingDirectory(parent, caption, str(start))
        elif wanted == "name":
            unasked = QFileDialog.Option.DontConfirmOverwrite
            chosen = QFileDialog.getSaveFileName(parent, caption, str(start), kinds, "", unasked)[0]
        else:
            dialog = QFileDialog.getOpenFileName if wanted == "file" else QFileDialog.getSaveFileName
            chosen = dialog(parent, caption, str(start), kinds)[0]
        return [chosen] if chosen else []


def confirm_replacing(parent: QWidget, path: Path) -> bool:
    return plain.ask(parent, f"{path.name} exists already.", str(path), ["Replace", "Cancel"]) == "Replace"
