"""Starting the editor. Qt is imported only once it is known to load."""

from __future__ import annotations

import ctypes
import gc
import signal
import sys
from pathlib import Path

from feedline_studio.display import why_no_window

_AFTER_FIRST_PAINT_MS = 30
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc gives threads heaps of their own, up to eight a core, and what is freed in one serves no other.
    Cached rows outlive the threads that made them, so each heap would grow towards the size of the cache.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def launch(path: Path | None, trust: bool) -> int:
    """Open the editor on a file, or on an example, and return the exit code once it closes."""
    share_one_heap()
    if problem := why_no_window():
        print(f"feedline: the editor cannot open: {problem}", file=sys.stderr)
        return 1
    gc.disable()  # the window starts threads before the safety net takes over collecting

    from PySide6.QtCore import QTimer
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from feedline_studio.resources import asset
    from feedline_studio.safety import SafetyNet
    from feedline_studio.window import Window

    app = QApplication(["feedline"])
    app.setApplicationName("Feedline")
    app.setWindowIcon(QIcon(str(asset("icons/feedline.svg"))))
    window = Window()
    window.show()
    # Ctrl-C in the terminal ends the editor at once, and the autosave keeps the work.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with SafetyNet(window):
        QTimer.singleShot(_AFTER_FIRST_PAINT_MS, lambda: window.files.start(path, trust))
        return app.exec()
