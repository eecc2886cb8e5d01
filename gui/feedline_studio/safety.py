"""What the editor does for its own survival: reporting its bugs, and collecting garbage on the GUI thread."""

from __future__ import annotations

import gc
import sys
import traceback
from types import TracebackType

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from feedline_studio import plain

_COLLECT_EVERY_MS = 250
_YOUNG_PER_FULL_COLLECTION = 40


class SafetyNet(QObject):
    """A context manager around the event loop."""

    _caught = Signal(str, str)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._reported: set[tuple[str, int | None]] = set()
        self._collections = 0
        # Queued, since the exception may come from another thread or from the middle of a paint.
        self._caught.connect(self._show, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=_COLLECT_EVERY_MS)
        self._timer.timeout.connect(self._collect)

    def __enter__(self) -> None:
        self._previous_hook, sys.excepthook = sys.excepthook, self._catch
        # Left automatic, the collector would run on engine threads too, and destroy widgets there.
        gc.disable()
        gc.freeze()
        self._timer.start()

    def __exit__(self, *exception: object) -> None:
        self._timer.stop()
        gc.unfreeze()
        gc.enable()
        sys.excepthook = self._previous_hook

    def _collect(self) -> None:
        self._collections += 1
        gc.collect(1 if self._collections % _YOUNG_PER_FULL_COLLECTION else 2)

    def _catch(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        details = "".join(traceback.format_exception(kind, error, trace))
        print(details, file=sys.stderr)
        frames = traceback.extract_tb(trace)
        place = (frames[-1].filename, frames[-1].lineno) if frames else (details, None)
        if place not in self._reported:  # a fault in painting would otherwise raise a box per frame
            self._reported.add(place)
            self._caught.emit(f"{kind.__name__}: {error}"[:300], details)

    def _show(self, summary: str, details: str) -> None:
        advice = "Your pipeline is autosaved, and you can go on working. Please report the details."
        plain.warn(self._window, "Feedline hit a bug of its own.", f"{summary}\n\n{advice}", details)
