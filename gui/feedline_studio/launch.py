"""Starting the editor. Qt is imported only once it is known to load."""

from __future__ import annotations

import gc
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from feedline.service.address import USUAL_COMMAND, Address
from feedline.service.serving import share_one_heap
from feedline_studio.display import why_no_window

_AFTER_FIRST_PAINT_MS = 30


def launch(
    path: Path | None, trust: bool, host: str = "", command: str = "", in_process: bool = False
) -> int:
    """Open the editor on a file, or on an example, and return the exit code once it closes.

    With a `host`, the file and the engine are there.
    """
    local, started = None if in_process else Address(), None
    engine = Address(host, command or USUAL_COMMAND) if host else local
    if engine is not None and not host:
        with suppress(OSError):  # the window tries again, and says why it fails
            started = engine.start()  # it loads while Qt does
    share_one_heap()
    if problem := why_no_window():
        print(f"feedline: the editor cannot open: {problem}", file=sys.stderr)
        return 1
    gc.disable()  # the window starts threads before the safety net takes over collecting

    from PySide6.QtCore import QTimer
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from feedline_studio import settings
    from feedline_studio.resources import asset
    from feedline_studio.safety import SafetyNet
    from feedline_studio.window import Window

    app = QApplication(["feedline"])
    app.setApplicationName("Feedline")
    app.setWindowIcon(QIcon(str(asset("icons/feedline.svg"))))
    if host and not command:
        engine = Address(host, settings.remote_commands().get(host, USUAL_COMMAND))
    window = Window(engine, started)
    window.connecting.local = local
    window.show()
    # Ctrl-C in the terminal ends the editor at once, and the autosave keeps the work.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with SafetyNet(window):
        begin = partial(window.files.start, path, trust)
        QTimer.singleShot(_AFTER_FIRST_PAINT_MS, lambda: window.connecting.when_there(begin))
        return app.exec()
