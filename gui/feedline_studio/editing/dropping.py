"""Asks the engine which source reads each dropped file or folder, since that means opening them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QGraphicsView, QMenu

from feedline.document.model.graph import Point
from feedline.service.request import NO_DOCUMENT
from feedline.service.requests.recognition import Recognize, Recognized
from feedline_studio import plain
from feedline_studio.editing.session import Session

_CHANNEL = "drop "


class Recognizer(QObject):
    finished = Signal(object, object)
    """A Recognized per path, and the point of the drop."""

    def __init__(self, session: Session, canvas: QGraphicsView) -> None:
        super().__init__(canvas)
        self._session, self._canvas, self._drops = session, canvas, count()

    def start(self, paths: Sequence[Path], point: Point) -> None:
        def finish(found: list[Recognized]) -> None:
            where = f"On {host}: " if (host := self._session.disk.host) else ""
            fits = Counter(each.path for each in found)
            sure = [each for each in found if fits[each.path] == 1]
            self._add([replace(each, problem=each.problem and where + each.problem) for each in sure], point)
            if unsure := [each for each in found if fits[each.path] > 1]:
                self._ask(unsure, point)

        channel, say = f"{_CHANNEL}{next(self._drops)}", self._session.message.emit
        self._session.requests.submit(
            channel,
            NO_DOCUMENT,
            Recognize(tuple(dict.fromkeys(paths))),
            finish,
            None,
            lambda error: say(str(error)),
        )

    def _add(self, found: list[Recognized], point: Point) -> None:
        if said := [
            f"Read {each.path.name} as {each.title}. {each.remark}".strip() for each in found if each.kind
        ]:
            self._session.message.emit(" ".join(said[:3]))
            self._canvas.activateWindow()  # so that typing goes on here, not in the file manager
        self.finished.emit(found, point)

    def _ask(self, found: list[Recognized], point: Point) -> None:
        own = [each for each in found if each.path == found[0].path]
        name, titles = own[0].path.name, " and ".join(each.title for each in own)
        self._session.message.emit(f"Several layouts fit {name}: {titles}. Choose one.")
        menu = QMenu(self._canvas)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session.was_reset.connect(menu.close)
        for each in own:
            menu.addAction(plain.caption(f"Read {name} as {each.title}"), partial(self._add, [each], point))
        if rest := [each for each in found if each not in own]:
            menu.triggered.connect(lambda: self._ask(rest, point))
        menu.popup(self._canvas.viewport().mapToGlobal(self._canvas.mapFromScene(*point)))

    def abandon(self) -> None:
        for channel in self._session.requests.pending():
            if channel.startswith(_CHANNEL):
                self._session.requests.cancel(channel)
