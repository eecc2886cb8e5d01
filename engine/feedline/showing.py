"""Opening a dataset that was built in Python in the editor."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from feedline.document.files.saving import save_pipeline
from feedline.passes.pipeline import Pipeline


def show(pipeline: Pipeline) -> None:
    """The editor outlives this process. Its temporary file stays, since the user may save to it."""
    folder = Path(tempfile.mkdtemp(prefix="feedline-"))
    file, log = folder / "dataset.feedline", folder / "editor.log"
    try:
        save_pipeline(pipeline, file)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    with log.open("wb") as messages:
        editor = subprocess.Popen(
            [sys.executable, "-m", "feedline", str(file), "--trust"],  # the code is the caller's own
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            start_new_session=True,  # interrupting a notebook's kernel must not close it
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
        )
    threading.Thread(target=_report_failure, args=(editor, log), name="editor-watch", daemon=True).start()


def _report_failure(editor: subprocess.Popen[bytes], log: Path) -> None:
    """A notebook shows what is printed here, but not what another process prints."""
    if editor.wait() > 0:
        print(log.read_text(errors="replace").strip(), file=sys.stderr)
