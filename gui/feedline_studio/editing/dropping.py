"""Asks the engine which source reads each dropped file or folder, since that means opening them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from feedline.document.model.graph import Point
from feedline.service.request import NO_DOCUMENT
from feedline.service.requests.recognition import Recognize, Recognized
from feedline_studio.editing.session import Session

_CHANNEL = "drop "


class Recognizer(QObject):
    finished = Signal(object, object)
    """A Recognized per path, and the point of the drop."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._drops = session, count()

    def start(self, paths: Sequence[Path], point: Point) -> None:
        def finish(found: list[Recognized]) -> None:
            where = f"On {host}: " if (host := self._session.disk.host) else ""
            self.finished.emit(
                [replace(each, problem=each.problem and where + each.problem) for each in found], point
            )

        channel, say = f"{_CHANNEL}{next(self._drops)}", self._session.message.emit
        self._session.requests.submit(
            channel, NO_DOCUMENT, Recognize(tuple(paths)), finish, None, lambda error: say(str(error))
        )

    def abandon(self) -> None:
        for channel in self._session.requests.pending():
            if channel.startswith(_CHANNEL):
                self._session.requests.cancel(channel)
