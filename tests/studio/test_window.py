import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QPushButton, QTreeWidget

from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline_studio import examples, shortcuts, theme
from feedline_studio.panels.bottom import PANELS
from feedline_studio.safety import SafetyNet
from support.canvas import LEFT, chain
from support.editor import PHOTOS, photo_pipeline


def test_it_starts_on_an_untitled_example_that_shows_images(user, tmp_path):
    before = examples.FIRST.read_bytes()
    user.window.files.start(None)
    grid = user.window.show_panel("Samples").grid
    user.until(lambda: any(cell.images for cell in grid.cells.values()))
    user.will_choose(tmp_path / "mine.feedline")
    user.press("Ctrl+S")
    assert user.session.path == tmp_path / "mine.feedline"
    assert examples.FIRST.read_bytes() == before


def test_the_start_page_opens_recent_files_and_examples(user, tmp_path):
    write_document(chain("shuffle"), tmp_path / "a&b.feedline")
    user.open(tmp_path / "a&b.feedline")
    first = examples.examples()[0]
    for title, name in ((first.title, first.path.stem), ("a&b.feedline", "a&b")):
        user.press("Ctrl+Shift+H")
        QApplication.processEvents()
        cards = user.window.start_page.findChildren(QPushButton)
        user.click(next(card for card in cards if card.accessibleName() == title))
        assert user.window.files.name == name
        assert user.window.canvas.isVisible()


def test_every_panel_fits_a_small_screen(user):
    user.begin(photo_pipeline("Decode", "output"))
    for title in PANELS:
        assert user.window.show_panel(title).isVisible()
        QApplication.processEvents()
        least = user.window.minimumSizeHint()
        assert (least.width() <= 1366, least.height() <= 700) == (True, True), title


def test_the_theme_and_layout_are_remembered(user):
    user.press("Ctrl+Shift+T")
    user.press("Ctrl+[")
    user.window.close()
    theme.themes.name = "dark"
    user.open_window()
    assert not theme.current().dark
    assert not user.window.palette_panel.isVisible()
    user.press("Ctrl+F")
    assert user.window.palette_panel.search.hasFocus()


def test_a_menu_bar_that_ignores_the_focus_leaves_copy_to_the_code_panel(user):
    def is_kept_from_menus(widget, key):
        """As Qt asks on macOS, before it lets a menu have the key."""
        widget.setFocus()
        event = QKeyEvent(QEvent.Type.ShortcutOverride, key, Qt.KeyboardModifier.ControlModifier)
        event.ignore()
        QApplication.sendEvent(widget, event)
        return event.isAccepted()

    user.begin(photo_pipeline("output"), "output")
    code = user.window.show_panel("Code").findChild(QPlainTextEdit)
    user.until(code.isVisible)
    assert is_kept_from_menus(code, Qt.Key.Key_C)
    assert not is_kept_from_menus(code, Qt.Key.Key_S)
    assert not is_kept_from_menus(user.window.canvas, Qt.Key.Key_C)


def test_help_lists_every_shortcut_and_none_is_taken_twice(user):
    actions = [action for group in user.window.menus.by_title.values() for action in group]
    keys = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert set(keys.values()) == {1}
    user.press("F1")
    rows = [
        item.text(1)
        for tree in user.window.findChildren(QTreeWidget)
        for item in tree.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
    ]
    assert {action.iconText() for action in actions if action.shortcuts()} | {"Pan", "Zoom"} <= set(rows)


def test_help_names_the_gestures_keys_as_a_mac_does(user, monkeypatch):
    monkeypatch.setattr(shortcuts, "sys", SimpleNamespace(platform="darwin"))
    user.press("F1")
    trees, anywhere = user.window.findChildren(QTreeWidget), Qt.MatchFlag.MatchRecursive
    found = [item.text(0) for tree in trees for item in tree.findItems("Cut wires", anywhere, 1)]
    assert found == ["⌘ right-drag"]


def test_only_quit_and_about_move_to_the_application_menu_of_a_mac(user):
    roles = {action.text(): action.menuRole() for action in user.window.menus.findChildren(QAction)}
    moved = {text: role for text, role in roles.items() if role != QAction.MenuRole.NoRole}
    assert moved == {"Quit": QAction.MenuRole.QuitRole, "About Feedline": QAction.MenuRole.AboutRole}


def test_the_palette_adds_by_double_click_and_by_drag(user):
    palette = user.window.palette_panel
    user.type_into(palette.search, "rrc", enter=False)
    item = palette.tree.topLevelItem(0)
    assert item.text(0) == "RandomResizedCrop"
    assert "region" in palette.help.text()
    spot = palette.tree.visualItemRect(item).center()
    QTest.mouseClick(palette.tree.viewport(), LEFT, pos=spot)
    QTest.mouseDClick(palette.tree.viewport(), LEFT, pos=spot)
    dragged = palette.tree.mimeData([item]).data("application/x-feedline-op").data().decode()
    user.hand.drop(QPointF(0, 300), kind=dragged)
    assert [node.type for node in user.session.document.nodes.values()] == ["RandomResizedCrop"] * 2


def test_enter_adds_nothing_when_nothing_matches(user):
    user.add("no such node anywhere")
    assert not user.session.document.nodes
    assert "No node matches" in user.window.palette_panel.help.text()


def test_the_toolbar_sets_the_seed_of_the_chosen_output_and_the_epoch(user):
    user.begin(chain("output", document=chain("output")))
    bar = user.window.toolbar
    QTest.keyClick(bar.output, Qt.Key.Key_Down)
    user.type_into(bar.seed.edit, "41")
    user.click(bar.next_seed)
    user.type_into(bar.seed.edit, "-3")
    QTest.keyClick(bar.epoch, Qt.Key.Key_Up)
    assert (user.params("output").get("seed"), user.params("output_2")["seed"]) == (None, 42)
    assert bar.seed.edit.text() == "42"
    assert user.session.epoch == 1


def test_an_endless_run_pauses_resumes_and_stops(user):
    user.begin(edits.set_param(photo_pipeline("repeat", "output"), "repeat", "count", -1))
    bar, menus, status = user.window.toolbar, user.window.menus, user.window.status
    user.click(bar.widgetForAction(menus.run))
    user.until(lambda: "rows/s" in status.rate.text())
    user.click(bar.widgetForAction(menus.pause))
    assert status.rate.text().startswith("Paused")
    user.click(bar.widgetForAction(menus.run))
    assert user.window.runner.state == "running"
    user.click(bar.widgetForAction(menus.stop))
    assert status.rate.text().startswith("Stopped")


def test_skipped_rows_are_counted_and_listed(user, tmp_path):
    folder = shutil.copytree(min(PHOTOS.iterdir()), tmp_path / "photos")
    (folder / "broken.jpg").write_bytes(b"not a picture")
    document = photo_pipeline("Decode", "output", folder=folder)
    user.begin(edits.set_param(document, "output", "on_error", "skip"))
    with user.qtbot.waitSignal(user.window.runner.finished, timeout=30_000):
        user.press("F5")
    assert user.window.status.skipped.text() == "1 skipped"
    user.click(user.window.status.skipped)
    assert "broken.jpg" in user.window.status.findChild(QPlainTextEdit).toPlainText()


@pytest.mark.qt_no_exception_capture
def test_a_bug_shows_one_message_and_keeps_the_work(user, studio_home):
    user.add("Shuffle")
    with SafetyNet(user.window):
        for _ in range(3):
            QTimer.singleShot(0, lambda: 1 / 0)
        user.until(lambda: user.told)
    assert len(user.told) == 1
    assert "ZeroDivisionError" in user.told[0]
    user.until(lambda: list(studio_home.glob("autosave/*.autosave")))
    assert list(user.session.document.nodes) == ["shuffle"]
