import pytest
from PySide6.QtWidgets import QApplication

from feedline.document.files.saving import document_bytes, write_document
from support.documents import chain
from support.shards import write_shards
from support.web_server import WebServer


@pytest.fixture
def server(tmp_path):
    write_shards(tmp_path, "jsonl", files=40, rows=30, width=100)
    with WebServer(tmp_path) as server:
        yield server


def reading(server, *steps):
    return chain(("jsonl", {"paths": server.url + "/s-{000..039}.jsonl"}), *steps, "output")


def test_an_opened_file_contacts_its_host_only_once_allowed(user, server, tmp_path):
    write_document(reading(server, "batch"), tmp_path / "theirs.feedline")
    user.open(tmp_path / "theirs.feedline")
    user.session.select(["jsonl"])
    for panel in ("Code", "Problems", "Stats", "Passes", "Samples"):
        user.window.show_panel(panel)
        user.settle()
    assert not server.requests
    user.click(user.window.trust_banner.buttons["Allow and read"])
    user.until(lambda: user.session.status("jsonl").sample_text)
    user.open(tmp_path / "theirs.feedline")
    assert user.session.trusted


def test_a_typed_host_needs_no_asking_but_a_pasted_one_does(user, server):
    user.add("jsonl")
    user.set("paths", server.url + "/s-000.jsonl")
    user.until(lambda: user.session.status("jsonl").sample_text)
    with WebServer(server.root) as other:
        QApplication.clipboard().setText(document_bytes(reading(other)).decode())
        user.window.canvas.setFocus()
        user.press("Ctrl+V")
        user.settle()
        assert user.window.trust_banner.isVisible()
        assert not other.requests


def test_work_on_many_files_shows_its_progress_and_can_be_stopped(user, server):
    server.delay = 60
    user.begin(reading(server, ("block_shuffle", {"window": 64})), "jsonl")
    activity = user.window.statusBar().activity
    user.until(activity.isVisible)
    assert activity.label.text().endswith(": 0 of 40")
    user.click(activity.stop_button)
    user.settle()
    assert not activity.isVisible()
    server.wake.set()
    user.window.bridge.refresh()
    user.until(lambda: user.session.status("block_shuffle").sample_text)
