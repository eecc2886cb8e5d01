"""Run by CI outside the checkout: the installed command and editor work, and every example previews."""

import subprocess
import sys
import sysconfig
import tempfile
import time
from os import environ
from pathlib import Path

environ["FEEDLINE_STUDIO_HOME"] = tempfile.mkdtemp()
site = Path(sysconfig.get_path("purelib"))
assert not any((site / name).exists() for name in ("engine", "gui", "assets"))
NEEDS = {"chat": "tokenizers", "sound": "audio"}
"""Without their extras, these examples say how to install them."""


def main():
    from PySide6.QtWidgets import QApplication

    from feedline_studio.examples import examples
    from feedline_studio.window import Window

    app = QApplication([])
    window = Window()
    window.show()
    assert len(examples()) >= 6
    for example in examples():
        assert example.path.is_relative_to(site)
        window.files.open(example.path)
        deadline = time.monotonic() + 60
        while not (example.path.stem in window.windowTitle() and window.bridge.idle):
            assert time.monotonic() < deadline, example.title
            app.processEvents()
            time.sleep(0.01)
        document = window.session.document
        errors = [window.session.status(node).error for node in document.nodes]
        if example.path.stem in NEEDS:
            assert any(f"pip install '.[{NEEDS[example.path.stem]}]'" in each for each in errors), errors
            continue
        for output in document.outputs:
            status = window.session.status(output.id)
            assert status.schema and not status.error, (example.title, status)
        command = [Path(sys.executable).with_name("feedline"), "run", example.path]
        subprocess.run([*command, "--output", document.outputs[0].params["name"]], check=True)
    window.close()


main()
