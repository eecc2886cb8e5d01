import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest

import feedline as fl
from support.rows import assert_same_rows


@pytest.fixture(autouse=True)
def temporary_files_here(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_show_starts_a_trusting_editor_without_waiting_and_passes_on_its_complaint(monkeypatch, capsys):
    started, popen = [], subprocess.Popen

    def stand_in(command, **options):
        script = "import sys; sys.stdin.read(); sys.exit('no display')"
        started.extend(
            [command, popen([sys.executable, "-c", script], **{**options, "stdin": subprocess.PIPE})]
        )
        return started[1]

    monkeypatch.setattr(subprocess, "Popen", stand_in)
    ds = fl.arrays({"x": np.arange(6)}).map(lambda x: x + 1).batch(2)
    ds.show()
    (*_, module, file, flag), editor = started
    (watcher,) = (thread for thread in threading.enumerate() if thread.name == "editor-watch")
    editor.stdin.close()
    watcher.join()
    assert (module, flag, capsys.readouterr().err) == ("feedline", "--trust", "no display\n")
    assert_same_rows(fl.load(file, trust=True), ds)


def test_a_dataset_that_cannot_be_saved_is_refused_and_leaves_nothing(tmp_path):
    lock = threading.Lock()
    with pytest.raises(fl.DocumentError):
        fl.arrays({"x": np.arange(6)}).map(lambda x: lock and x).show()
    assert not list(tmp_path.iterdir())
