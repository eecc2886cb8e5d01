"""From a dirty folder, through the audit and a recipe, to a script."""

import runpy
import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QApplication

from feedline.inspection.views.overlay import class_colour, ink_on
from feedline_studio.editing.recipes import as_branches, recipes_of
from feedline_studio.panels.samples import cleaning
from feedline_studio.panels.samples.painting import shortened_to
from feedline_studio.resources import asset
from support.dirty import jpeg, scene
from support.editor import PHOTOS
from support.previews import job_for

RANDOM = "transforms.Compose([transforms.RandomResizedCrop(32), transforms.ToTensor()])"
FIXED = "transforms.Compose([transforms.Resize(36), transforms.CenterCrop(32), transforms.ToTensor()])"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def drop(user, folder, node):
    user.hand.drop(QPointF(0, 0), folder)
    user.until(lambda: user.session.status(node).schema)


def paste(user, text):
    QApplication.clipboard().setText(text)
    user.window.canvas.setFocus()
    user.press("Ctrl+V")


def test_a_dirty_folder_and_a_pasted_pair_of_recipes_become_a_script(user, tmp_path):
    window, session, folder = user.window, user.session, tmp_path / "mine"
    files = {f"{'ab'[k % 2]}/{k}.jpg": jpeg(scene(k)) for k in range(24)}
    for name, content in (files | {"a/0 (copy).jpg": files["a/0.jpg"], "b/bad.jpg": b"no"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    drop(user, folder, "image_folder")
    audit = window.show_panel("Audit")
    user.click(audit.start_button)
    for fault in ("unreadable", "duplicate"):
        user.settle()
        assert audit.fault == fault
        user.click(audit.all_button)
    user.settle()
    assert user.params("exclude")["paths"] == ["b/bad.jpg", "a/0 (copy).jpg"]
    assert (session.current, audit.audited.rows) == ("exclude", 24)

    session.select(["image_folder"])
    paste(user, f"train_tf = {RANDOM}\nval_tf = {FIXED}")
    user.until(lambda: session.document.outputs)
    assert window.status.message.text() == "Training uses train_tf, and validation val_tf."
    assert user.params("split")["by"] == "path"
    user.settle()
    boxes = [item.box() for item in window.canvas.graph.boxes().values()]
    assert sum(a.intersects(b) for a in boxes for b in boxes) == len(boxes)

    user.click(window.toolbar.export_button)
    dialog = QApplication.activeModalWidget()
    for _ in range(2):
        user.qtbot.keyClick(dialog.view.trainer, Qt.Key.Key_Down)
    user.until(lambda: "lightning" in dialog.view.script)
    bar = dialog.view.editor.verticalScrollBar()
    assert bar.value() == bar.maximum() > 0
    user.click(dialog.export_button)
    user.until((tmp_path / "pipeline.py").exists)

    build = runpy.run_path(str(tmp_path / "pipeline.py"))["build"]
    train, validation = (list(build(output=name)) for name in ("train", "validation"))
    assert sorted(path for batch in train + validation for path in batch["path"]) == sorted(files)
    (previewed,) = job_for(window.bridge).probe(window.bridge.target(session.output)).entries(0, 1)
    np.testing.assert_array_equal(previewed.values["image"], train[0]["image"], strict=True)


def test_one_pasted_recipe_goes_in_after_the_exclude(user):
    drop(user, PHOTOS, "image_folder")
    cleaning.exclude(user.session, {"image_folder": ["tree/tree_00.jpg"]})
    user.session.select(["image_folder"])
    user.settle()
    paste(user, RANDOM)
    assert user.session.document.upstream("decode") == ["exclude", "image_folder"]


@pytest.mark.parametrize("selected", ["yolo", "exclude"])
def test_a_recipe_keeps_what_is_excluded_out_and_finds_the_set_s_validation(user, tmp_path, selected):
    drop(user, shutil.copytree(asset("examples/data/yolo"), tmp_path / "views"), "yolo")
    cleaning.exclude(user.session, {"yolo": ["images/train/view_00.jpg"]})
    user.session.select([selected])
    user.settle()
    user.press("Ctrl+Shift+R")
    user.press("Return")
    user.until(lambda: user.session.document.outputs)
    train, validation = (user.session.document.upstream(each.id) for each in user.session.document.outputs)
    assert train[-2:] == ["exclude", "yolo"] and user.params(validation[-1])["split"] == "val"


def test_a_new_exclude_moves_a_wrapped_recipe_over_as_a_whole(user):
    drop(user, PHOTOS, "image_folder")
    paste(user, f"train = {RANDOM}\nval = {FIXED}")
    user.until(lambda: user.session.document.outputs)
    before = user.session.document
    cleaning.exclude(user.session, {"image_folder": ["tree/tree_00.jpg"]})
    after, later = user.session.document, before.downstream("image_folder")
    assert {after.nodes[key].position[0] - before.nodes[key].position[0] for key in later} == {260}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"a = {FIXED}\nb = {RANDOM}", "Training uses b, and validation a."),
        (f"train = {FIXED}\ntest = {RANDOM}", "Training uses train, and validation test."),
        (
            f"train = {RANDOM}\ntest = {FIXED}\nvalid = {FIXED}",
            "Training uses train, and validation valid. Not pasted: test.",
        ),
        (f"weak = {RANDOM}\nstrong = {RANDOM}\nval = {FIXED}", None),
        (f"train = {RANDOM}\nval = {FIXED.replace('36', 'size')}", None),
        (f"train = {RANDOM}", None),
    ],
)
def test_which_recipes_are_a_pair(text, said):
    pair = as_branches(recipes_of(text))
    assert (pair and pair.message) == said


def test_every_class_name_can_be_read_on_its_colour():
    def light(colour):  # as WCAG 2 defines it
        shares = QColor(*colour).getRgbF()[:3]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in shares]
        return np.dot(linear, [0.2126, 0.7152, 0.0722]) + 0.05

    for colour in map(class_colour, range(256)):
        darker, lighter = sorted([light(colour), light(ink_on(colour))])
        assert lighter / darker > 4.4


def test_a_tile_s_long_text_ends_on_a_whole_line(qapp):
    metrics, text = QFontMetrics(qapp.font()), "it is not an image that can be read " * 9
    room = QRect(0, 0, 100, metrics.lineSpacing() * 7 // 2)
    short = shortened_to(room, text, metrics)
    lines = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, short).height() / metrics.lineSpacing()
    assert round(lines) == 3 and short.endswith("…") and text.startswith(short[:-1])
    assert shortened_to(room, "empty", metrics) == "empty"


def test_a_pasted_pair_s_code_waits_for_trust(user, tmp_path):
    drop(user, PHOTOS, "image_folder")
    own = f"transforms.Compose([transforms.Lambda(lambda x: open({str(tmp_path / 'ran')!r}, 'w'))])"
    paste(user, f"train = {own}\nval = {own}")
    user.until(lambda: user.session.document.outputs)
    assert user.window.status.message.text().count("stay foreign: Lambda") == 1
    user.settle()
    assert not user.session.trusted and not (tmp_path / "ran").exists()
