import shutil
import subprocess
import sys
from itertools import combinations

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication

from feedline.document.files.saving import write_document
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import Document
from feedline_studio.canvas.recipes import own_folder
from feedline_studio.resources import asset
from support.editor import PHOTOS, photo_pipeline
from support.previews import job_for

RUN_SCRIPT = """
import numpy, pipeline
batch = next(iter(pipeline.build(output="train")))
numpy.savez("batch.npz", image=batch["image"], boxes=numpy.concatenate(list(batch["boxes"])))
"""


def overlaps(canvas):
    boxes = {key: item.box() for key, item in canvas.graph.boxes().items()}
    return [(a, b) for a, b in combinations(boxes, 2) if boxes[a].intersects(boxes[b])]


def test_from_a_dropped_yolo_folder_to_a_script_with_mosaic_in_six_actions(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    window, session = user.window, user.session
    folder = shutil.copytree(asset("examples/data/yolo"), tmp_path / "views")

    user.hand.drop(QPointF(0, 0), folder)
    user.until(lambda: session.status("yolo").schema)
    assert window.status.message.text().startswith("Read views as YOLO, split train. Other splits: val.")
    user.press("Ctrl+Shift+R")
    assert [each.title for each in window.canvas.search.matches] == ["YOLO recipe"]
    user.press("Return")
    user.until(lambda: session.document.outputs)
    user.click(window.toolbar.export_button)
    dialog = QApplication.activeModalWidget()
    user.qtbot.keyClick(dialog.view.trainer, Qt.Key.Key_Down)
    user.until(dialog.export_button.isEnabled)
    user.click(dialog.export_button)

    script = (tmp_path / "pipeline.py").read_text()
    assert ".mosaic(" in script and '"val"' in script and "to_dataloader" in script
    subprocess.run([sys.executable, "-c", RUN_SCRIPT], cwd=tmp_path, check=True)
    (previewed,) = job_for(window.bridge).probe(window.bridge.target(session.output)).entries(0, 1)
    with np.load(tmp_path / "batch.npz") as exported:
        np.testing.assert_array_equal(previewed.values["image"], exported["image"], strict=True)
        np.testing.assert_array_equal(np.concatenate(list(previewed.values["boxes"])), exported["boxes"])
    user.settle()
    assert not overlaps(window.canvas) and not user.told
    user.press("Ctrl+Z")
    assert list(session.document.nodes) == ["yolo"]


def test_a_folder_that_two_layouts_fit_asks_which(user):
    user.hand.drop(QPointF(0, 0), asset("examples/data/scenes"))
    user.until(QApplication.activePopupWidget)
    menu = QApplication.activePopupWidget()
    assert [each.text() for each in menu.actions()] == [
        "Read scenes as COCO",
        "Read scenes as Image folder with masks",
    ]
    assert not user.session.document.nodes
    menu.setActiveAction(menu.actions()[1])
    user.qtbot.keyClick(menu, "\r")
    assert user.params("image_folder")["masks"].endswith("masks")


def test_a_saved_selection_is_added_by_typing_its_name_and_covers_nothing(user):
    user.begin(photo_pipeline("Decode", "Invert", "HorizontalFlip"))
    user.session.select(["invert", "horizontal_flip"])
    user.window.canvas.commands.save_recipe.trigger()
    dialog = QApplication.activeModalWidget()
    dialog.setTextValue("../Night <b>shots")
    dialog.accept()
    assert [path.name for path in own_folder().iterdir()] == ["night_b_shots.feedline"]

    user.session.select(["image_folder"])
    user.activate()
    user.hand.type("night\n")
    user.until(lambda: "invert_2" in user.session.document)
    assert user.session.document.upstream("horizontal_flip_2") == ["invert_2", "decode_2", "image_folder"]
    user.settle()
    assert user.session.status("horizontal_flip_2").thumbnails and not overlaps(user.window.canvas)


def test_a_recipe_s_code_waits_for_trust_and_a_damaged_one_is_named(user):
    node = new_node(Document(), "filter")
    code = {name: "def keep(*row):\n    return 1 / 0\n" for name in node.params if name != "stream"}
    own_folder().mkdir(parents=True)
    (own_folder() / "broken.feedline").write_text("{")
    write_document(Document({"filter": node.replace(params=code)}), own_folder() / "stranger.feedline")
    user.hand.drop(QPointF(0, 0), PHOTOS)
    user.until(lambda: user.session.document.nodes)
    user.hand.type("stranger\n")
    assert "broken.feedline" in user.window.status.message.text()
    user.until(lambda: "filter" in user.session.document)
    assert not user.session.trusted
