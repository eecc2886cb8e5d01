import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QTimer
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline_studio import examples, settings
from feedline_studio.files.autosave import claim_orphans
from feedline_studio.files.chooser import Chooser
from feedline_studio.panels.bottom import PANELS
from feedline_studio.resources import asset
from support.canvas import LEFT
from support.hosts import connect
from support.previews import classification, drawn, photo_folder, source_of
from support.web_server import WebServer

WATCHED, TOUCHED = [], []


def note_access(event, arguments):
    if WATCHED and event in ("open", "os.scandir", "os.listdir") and WATCHED[0] in str(arguments[0]):
        TOUCHED.append(arguments[0])
    if WATCHED and event == "socket.connect" and isinstance(arguments[1], tuple):
        TOUCHED.append(arguments[1])


@pytest.fixture(scope="module")
def audit_hook():
    sys.addaudithook(note_access)


@pytest.fixture
def watch(home, audit_hook):
    """Call it once the host's files are made. What it returns gives those that this process touched since."""

    def touched():
        WATCHED.clear()
        return TOUCHED

    TOUCHED.clear()
    yield lambda: WATCHED.append(str(home)) or touched
    WATCHED.clear()


def in_the_chooser(user, *steps):
    """Each step is a path to type and confirm, or a function of the dialog."""
    timer, waiting = QTimer(user.window, interval=5), list(steps)

    def step():
        if (
            isinstance(dialog := QApplication.activeModalWidget(), Chooser)
            and dialog.remark.text() != "Listing…"
        ):
            timer.stop()
            if callable(action := waiting.pop(0)):
                action(dialog)
            else:
                dialog.name.setText(str(action))
                dialog.choose_button.click()
            if waiting:
                timer.start()

    timer.timeout.connect(step)
    timer.start()


def test_the_whole_job_is_done_without_the_editor_touching_a_file_of_the_host(
    user, quick_engines, home, monkeypatch, watch
):
    """It visits every panel there is, so a new one that reads data by itself fails here."""
    photos, listed = photo_folder(home / "photos", per_class=3), []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", None)
    touched = watch()
    connect(user)
    in_the_chooser(user, photos)
    user.window.menus.add_folder.trigger()
    user.until(lambda: "image_folder" in user.session.document.nodes)

    user.begin(classification(home), "image_folder")
    in_the_chooser(
        user,
        lambda dialog: (
            listed.append(dialog.list.item(0).text())
            or dialog.list.itemDoubleClicked.emit(dialog.list.item(0))
        ),
        "nowhere",
        lambda dialog: listed.append(dialog.remark.text()),
        "",
    )
    user.click(user.row(next(iter(user.params("image_folder")))).field.folder_button)
    assert listed == ["photos", f"There is no such folder: {photos}/nowhere"]
    assert str(photos) in user.params("image_folder").values()

    user.session.select(["output"])
    for title in PANELS:
        user.window.show_panel(title)
        user.settle()
    samples = user.window.show_panel("Samples")
    user.click(samples.bar.trace)
    user.until(lambda: len(samples.closer_grid.cells) > 4)
    with user.qtbot.waitSignal(user.window.runner.finished, timeout=30_000):
        user.window.run()

    in_the_chooser(user, home / "train")
    user.press("Ctrl+S")
    user.window.export()
    dialog = QApplication.activeModalWidget()
    user.until(dialog.export_button.isEnabled)
    user.click(dialog.export_button)
    user.window.write_data()
    user.click(QApplication.activeModalWidget().write_button)
    user.until(lambda: user.window.status.message.text().startswith("Wrote 2 batches"))
    saved = user.session.document
    user.window.files.new()
    in_the_chooser(user, home / "train.feedline")
    user.press("Ctrl+O")

    assert (touched(), user.told) == ([], [])
    assert user.session.document == saved == read_document(home / "train.feedline")
    assert (
        '"photos"' in (home / "train.feedline").read_text()
        and "def build" in (home / "train_data.py").read_text()
    )
    assert settings.recent_files() == [home / "train.feedline"]
    user.window.connecting.go_home()
    assert settings.recent_files() == [] and user.session.path is None


def test_a_recipe_and_an_audit_of_the_hosts_data(user, quick_engines, home, tmp_path, watch):
    views = shutil.copytree(asset("examples/data/yolo"), home / "views")
    bad = min((views / "images/train").iterdir())
    bad.write_bytes(b"no image")
    touched = watch()
    connect(user)
    user.window.canvas.add_paths([views])
    user.until(lambda: "yolo" in user.session.document and user.session.status("yolo").schema)
    user.press("Ctrl+Shift+R")
    user.press("Return")
    user.until(lambda: user.session.document.outputs)

    audit = user.window.show_panel("Audit")
    user.click(audit.start_button)
    user.settle()
    assert audit.grid.cells[0, 0].sample.failure
    user.will_choose(tmp_path / "audit.html")
    user.click(audit.report_button)
    user.settle()
    user.click(audit.all_button)
    user.until(lambda: user.session.status(user.session.output).thumbnails and user.window.bridge.idle)

    assert (touched(), user.told) == ([], [])
    assert user.params("exclude")["paths"][0].endswith(bad.name)
    assert bad.name in (tmp_path / "audit.html").read_text()


def test_a_sound_of_the_host_is_played_here_exactly(user, quick_engines, home, monkeypatch, watch):
    played, wave = [], (np.sin(np.arange(4000) / 7) * 30_000).astype(np.int16)
    (home / "hum").mkdir()
    soundfile.write(home / "hum/a.wav", wave, 8000)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not played.append(url.toLocalFile()))
    touched = watch()
    connect(user)
    user.begin(drawn(source_of("audio_folder", home)), "audio_folder")
    samples = user.window.show_panel("Samples")
    user.settle()
    samples.grid.grab()
    QTest.mouseDClick(samples.grid.viewport(), LEFT, pos=samples.grid.rect_of((0, 0)).center())
    user.settle()
    user.click(samples.zoom.listen)
    assert touched() == []
    np.testing.assert_array_equal(soundfile.read(played[0], dtype="int16")[0], wave)


def test_a_function_in_a_file_of_the_host_runs_only_there(user, quick_engines, home, numbers, watch):
    (home / "next.py").write_text("def where(x):\n    return -1\n")
    (home / "steps.py").write_text("import os\n\ndef where(x):\n    return os.getpid()\n")
    touched = watch()
    connect(user)
    user.begin(drawn(numbers, ("Python", {"file": str(home / "steps.py"), "function": "where"})), "python")
    user.until(lambda: user.session.status("python").sample_text and user.window.bridge.idle)
    assert int(user.session.status("python").sample_text.split()[0]) != os.getpid()
    user.click(user.row("function").field.expand_button)
    user.until(lambda: "getpid" in user.window.inspector.code_dock.editor.toPlainText())
    (home / "next.py").replace(home / "steps.py")
    user.until(lambda: user.session.status("python").sample_text == "-1\n-1")
    assert touched() == []


def test_a_recipe_is_pasted_after_a_source_of_the_host(user, quick_engines, home, watch):
    photos = photo_folder(home / "photos", per_class=1)
    touched = watch()
    connect(user)
    user.begin(drawn(source_of("image_folder", photos), "output"), "image_folder")
    user.until(lambda: user.session.status("image_folder").schema)
    QApplication.clipboard().setText(
        "transforms.Compose([transforms.RandomResizedCrop(9), transforms.ToTensor()])"
    )
    user.window.canvas.setFocus()
    user.press("Ctrl+V")
    user.settle()
    assert (user.session.status("output").schema["image"].shape, touched()) == ((3, 9, 9), [])


def test_a_url_is_read_and_written_by_the_host_once_the_user_agrees(
    user, quick_engines, home, tmp_path, monkeypatch, watch
):
    monkeypatch.setenv("FEEDLINE_CACHE", str(home / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    (web := tmp_path / "web").mkdir()
    (web / "a.csv").write_text("n\n1\n2\n")
    with WebServer(web) as server:
        write_document(drawn(("csv", {"paths": f"{server.url}/a.csv"}), "output"), home / "a.feedline")
        touched = watch()
        connect(user)
        assert user.window.files.open(home / "a.feedline")
        for title in PANELS:
            user.window.show_panel(title)
            user.settle()
        assert not server.requests
        user.click(user.window.trust_banner.buttons["Allow and read"])
        user.until(lambda: user.session.status("csv").sample_text == "1\n2")

        user.window.write_data()
        dialog = QApplication.activeModalWidget()
        dialog.file.setText(f"{server.url}/b.parquet")
        user.click(dialog.write_button)
        user.until(lambda: user.window.status.message.text().startswith("Wrote 2 rows"))
    assert touched() == [] and (web / "b.parquet").exists()


def test_an_example_is_the_hosts_own_copy(user, quick_engines):
    user.window.files.open(examples.FIRST)
    connect(user)
    user.until(lambda: user.window.files.shows_example and user.session.status("output").thumbnails)
    assert user.session.path is None


def test_a_change_on_the_host_is_noticed_and_without_a_connection_a_copy_is_saved_here(
    user, quick_engines, home, numbers, tmp_path
):
    connect(user)
    user.begin(drawn(numbers, "batch"))
    in_the_chooser(user, home / "a.feedline")
    user.press("Ctrl+S")
    with (home / "a.feedline").open("a") as file:
        file.write("\n")
    user.window.files.watch.look_soon()
    user.until(user.window.files.disk_banner.isVisible)

    user.session.apply("Edit", edits.set_param(user.session.document, "batch", "batch_size", 7))
    connection = user.session.requests.connection
    connection._has_worked = False  # so that it stays down
    connection.transport.process.kill()
    user.until(lambda: connection.state == "lost")
    user.answers.append("Save a copy on this computer…")
    user.will_choose(tmp_path / "copy.feedline")
    user.press("Ctrl+S")
    assert read_document(tmp_path / "copy.feedline") == user.session.document and user.window.files.unsaved

    autosave = user.window.files.autosave
    autosave.wait()
    autosave._lock.unlock()  # as a crash would
    (orphan,) = claim_orphans()
    assert (orphan.draft.host, orphan.draft.path) == ("gpu-box", Path(home / "a.feedline"))
    assert orphan.draft.document == user.session.document
    orphan.discard()
