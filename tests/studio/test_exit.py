import subprocess
import sys

from feedline_studio.files.autosave import claim_orphans

EDITOR = """
from PySide6.QtWidgets import QApplication
from feedline.document.model import edits
from feedline_studio.window import Window

app = QApplication([])
window = Window()
window.show()
window.files.start(None)
window.session.apply("Edit", edits.set_param(window.session.document, "batch", "batch_size", 7))
window.runner.reported.connect(lambda _: app.exit())
window.run()
app.exec()
"""


def test_an_exit_with_the_window_open_and_busy_is_quiet_and_keeps_the_draft():
    done = subprocess.run([sys.executable, "-c", EDITOR], capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    (orphan,) = claim_orphans()
    assert orphan.draft.document.nodes["batch"].params["batch_size"] == 7
    orphan.discard()
