import errno
import json
import os

import pytest

from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from support.canvas import chain


@pytest.fixture
def file(user, tmp_path):
    path = tmp_path / "work.feedline"
    write_document(chain("take"), path)
    user.open(path)
    user.session.select(["take"])
    return path


@pytest.mark.parametrize(
    ("answer", "closes", "saves"), [("Save", True, True), ("Discard", True, False), ("Cancel", False, False)]
)
def test_closing_asks_about_unsaved_work(user, file, answer, closes, saves):
    user.set("count", "77")
    assert user.window.isWindowModified()
    user.answers.append(answer)
    user.press("Ctrl+Q")
    assert user.window.isHidden() == closes
    assert (read_document(file).nodes["take"].params.get("count") == 77) == saves


def test_a_full_disk_is_said_and_leaves_the_old_file_whole(user, file, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = file.read_bytes()
    user.set("count", "77")
    monkeypatch.setattr(os, "fsync", full)
    user.answers.append("Save")
    user.press("Ctrl+Q")
    assert "No space left" in user.told[-1]
    assert user.window.isVisible()
    assert user.window.isWindowModified()
    assert file.read_bytes() == before


def test_a_change_on_disk_is_noticed_and_reloading_it_can_be_undone(user, file):
    user.set("count", "77")
    banner = user.window.files.disk_banner
    for kind in ("skip", "shuffle"):
        write_document(chain(kind), file)
        user.until(banner.isVisible)
        user.click(banner.buttons["Reload"])
        assert list(user.session.document.nodes) == [kind]
        assert not user.window.isWindowModified()
    user.press("Ctrl+Z")
    user.press("Ctrl+Z")
    assert user.params("take")["count"] == 77


def test_save_asks_before_replacing_anothers_change_but_not_its_own(user, file):
    user.press("Ctrl+S")
    user.press("Ctrl+S")
    assert not user.told
    write_document(chain("skip"), file)
    user.press("Ctrl+S")
    assert "another program" in user.told[0]
    assert list(read_document(file).nodes) == ["skip"]


def test_a_deleted_file_counts_as_unsaved_work(user, file):
    file.unlink()
    user.until(user.window.isWindowModified)
    user.click(user.window.files.disk_banner.buttons["Save"])
    assert list(read_document(file).nodes) == ["take"]


def test_newer_and_damaged_files_get_a_message_and_leave_the_document_alone(user, file, tmp_path):
    newer = json.dumps({**json.loads(file.read_text()), "version": 99})
    for text, word in ((newer, "newer"), (file.read_text()[:40], "line")):
        (tmp_path / "bad.feedline").write_text(text)
        user.open(tmp_path / "bad.feedline")
        assert "bad.feedline cannot be opened" in user.told[-1]
        assert word in user.told[-1]
        assert user.session.path == file


def test_mindspore_json_opens_untitled_and_is_saved_under_a_new_name(user, tmp_path):
    tree = {
        "op_type": "ImageFolderDataset",
        "dataset_dir": str(tmp_path),
        "class_indexing": {},
        "extensions": [],
    }
    (tmp_path / "tree.json").write_text(json.dumps(tree))
    user.open(tmp_path / "tree.json")
    assert user.session.document.outputs
    user.will_choose(tmp_path / "tree")
    user.press("Ctrl+S")
    assert read_document(tmp_path / "tree.feedline") == user.session.document
    assert json.loads((tmp_path / "tree.json").read_text()) == tree
