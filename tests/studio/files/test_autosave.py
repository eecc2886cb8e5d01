import subprocess
import sys

import pytest

from feedline.document.files.saving import write_document
from feedline.storage.atomic import atomic_path
from feedline_studio.files.autosave import claim_orphans
from support.canvas import chain

EDITOR = """
import sys
from pathlib import Path
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from feedline_studio.window import Window

app = QApplication([])
window = Window()
window.show()
window.files.start(Path(sys.argv[1]))
window.session.select(["take"])
edit = window.inspector.form.rows["count"].field.edit
edit.selectAll()
QTest.keyClicks(edit, "4321")
print("typed", flush=True)
app.exec()
"""


def test_the_last_edit_survives_a_kill_and_a_running_editor_keeps_its_own(user, tmp_path, studio_home):
    path = tmp_path / "work.feedline"
    write_document(chain("take"), path)
    with subprocess.Popen([sys.executable, "-c", EDITOR, path], stdout=subprocess.PIPE) as editor:
        try:
            assert editor.stdout.readline().strip() == b"typed"
            drafts = studio_home / "autosave"
            user.until(lambda: any(b"4321" in file.read_bytes() for file in drafts.glob("*.autosave")))
            assert not claim_orphans()
        finally:
            editor.kill()

    user.window.files.start(None)
    assert user.params("take")["count"] == 4321
    assert user.session.path == path
    assert user.window.isWindowModified()
    assert "restored" in user.window.files.recovery_banner.label.text()
    assert not claim_orphans()
    user.press("Ctrl+S")
    user.until(lambda: not list(studio_home.glob("autosave/*")))


def leave_behind(user, studio_home):
    """What a crash would, and a fresh window."""
    user.window.files.autosave.wait()
    (draft,) = studio_home.glob("autosave/*.autosave")
    draft.rename(draft.with_stem("crashed"))
    user.open_window()


def test_work_on_another_file_is_offered_and_kept_until_discarded(user, tmp_path, studio_home):
    user.add("Shuffle")
    leave_behind(user, studio_home)
    write_document(chain("take"), tmp_path / "other.feedline")
    user.window.files.start(tmp_path / "other.feedline")
    assert list(user.session.document.nodes) == ["take"]
    user.window.close()
    user.open_window()
    user.window.files.start(tmp_path / "other.feedline")
    user.click(user.window.files.recovery_banner.buttons["Discard"])
    assert not list(studio_home.glob("autosave/*.autosave"))


def test_recovered_code_is_not_trusted(user, studio_home):
    user.add("Python")
    leave_behind(user, studio_home)
    user.window.files.start(None)
    assert list(user.session.document.nodes) == ["python"]
    assert not user.session.trusted


def test_what_a_kill_left_half_written_goes_with_its_draft(user, studio_home):
    user.add("Shuffle")
    leave_behind(user, studio_home)
    with atomic_path(studio_home / "autosave/crashed.autosave") as partial:
        partial.write_bytes((studio_home / "autosave/crashed.autosave").read_bytes())
    partial.touch()
    (orphan,) = claim_orphans()
    orphan.discard()
    assert not partial.exists()


@pytest.mark.parametrize("lock", [b"4321\npython\nanother-host\nanother-machine\nanother-boot\n", b""])
def test_a_lock_from_another_host_name_or_a_power_cut_does_not_hide_the_draft(user, studio_home, lock):
    user.add("Shuffle")
    leave_behind(user, studio_home)
    (studio_home / "autosave/crashed.lock").write_bytes(lock)
    user.window.files.start(None)
    assert list(user.session.document.nodes) == ["shuffle"]


def test_a_damaged_autosave_is_passed_over(studio_home):
    (studio_home / "autosave").mkdir()
    (studio_home / "autosave/a.autosave").write_bytes(b"\0\xff")
    assert not claim_orphans()
