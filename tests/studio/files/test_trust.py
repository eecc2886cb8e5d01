import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from feedline.document.files.saving import document_bytes, write_document
from feedline.document.model import edits
from support.editor import photo_pipeline


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "the code ran"


@pytest.fixture
def document(marker):
    code = f"open({str(marker)!r}, 'w').close()\ndef same(value):\n    return value\n"
    return edits.set_param(photo_pipeline("Decode", "Python", "output"), "python", "function", code)


@pytest.fixture
def file(user, document, tmp_path):
    write_document(document, tmp_path / "theirs.feedline")
    user.open(tmp_path / "theirs.feedline")
    return tmp_path / "theirs.feedline"


def assert_held_back(user, marker):
    user.settle()
    assert user.window.trust_banner.isVisible()
    assert user.session.status("decode").thumbnails
    assert not marker.exists()


def test_code_runs_only_once_trusted_and_the_rest_previews_meanwhile(user, file, marker):
    user.window.show_panel("Code")
    user.press("F5")
    assert_held_back(user, marker)
    user.click(user.window.trust_banner.buttons["Trust and run"])
    user.until(marker.exists)
    assert not user.window.trust_banner.isVisible()


def test_trust_lasts_until_the_files_code_changes(user, file, document, marker):
    user.click(user.window.trust_banner.buttons["Trust and run"])
    user.open(file)
    assert user.session.trusted
    write_document(edits.set_param(document, "python", "function", "lambda value: value"), file)
    user.until(user.window.files.disk_banner.isVisible)
    user.click(user.window.files.disk_banner.buttons["Reload"])
    assert not user.session.trusted
    user.open(file)
    assert not user.session.trusted


def test_pasted_code_is_not_trusted(user, document, marker):
    QApplication.clipboard().setText(document_bytes(document).decode())
    user.window.canvas.setFocus()
    user.press("Ctrl+V")
    assert_held_back(user, marker)


def test_editing_saving_deleting_and_undoing_do_not_grant_trust(user, file, marker):
    user.click(user.window.trust_banner.buttons["Show the code"])
    QTest.keyClicks(user.row("function").field.editor, "pass; ")
    user.press("Ctrl+S")
    assert "pass; " in file.read_text()
    user.open(file)
    user.session.select(["python"])
    user.press("Del")
    assert user.session.trusted
    user.press("Ctrl+Z")
    assert_held_back(user, marker)
