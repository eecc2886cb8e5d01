import subprocess
import sys

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication

from feedline.document.model.graph import PASSES
from feedline_studio.panels.code import ExportDialog
from support.editor import PHOTOS
from support.previews import job_for

STEPS = ("Shuffle", "Decode", "RandomResizedCrop", "RandomHorizontalFlip", "Normalize", "HWC2CHW", "Batch")
RUN_SCRIPT = """
import sys, numpy, train_data
batches = list(train_data.build())
assert "PySide6" not in sys.modules
numpy.savez("batches.npz", *(batch["image"] for batch in batches))
"""


def test_from_a_dropped_folder_to_a_script_that_yields_the_previewed_batches(user, tmp_path):
    window, session, hand = user.window, user.session, user.hand
    grid = window.show_panel("Samples").grid

    def captions():
        return [cell.images[0].size().toTuple() for cell in grid.cells.values() if cell.images]

    hand.drop(QPointF(0, 0), PHOTOS)
    user.until(captions)
    for name in (*STEPS, "Repeat", "Output"):
        user.add(name)
    assert len(hand.links) == len(STEPS) + 2

    window.canvas.zoom_to_fit()
    hand.click(hand.on("random_resized_crop"))
    user.set("size", "24, 48")
    user.until(lambda: captions() and all(width == 2 * height for width, height in captions()))
    hand.click(hand.on("repeat"))
    user.set("count", "2")
    user.type_into(window.toolbar.seed.edit, "7")

    session.select([])
    user.add("Fuse maps")
    pass_id = session.current
    window.canvas.zoom_to_fit()
    hand.drag(hand.output(pass_id), hand.input("output", PASSES))
    assert session.document.wires_into("output", PASSES)

    with user.qtbot.waitSignal(window.runner.finished, timeout=30_000):
        user.press("F5")
    assert window.status.rate.text().startswith("Done")
    assert "rows/s" in window.status.rate.text()

    saved = session.document
    user.save_as(tmp_path / "train")
    user.press("Ctrl+N")
    assert not session.document.nodes
    user.open(tmp_path / "train.feedline")
    assert session.document == saved
    session.select(["batch"])
    user.set("batch_size", "5")
    user.press("Ctrl+Z")
    assert session.document == saved
    user.press("Ctrl+Shift+Z")
    assert user.params("batch")["batch_size"] == 5

    user.click(window.toolbar.export_button)
    dialog = QApplication.activeModalWidget()
    assert isinstance(dialog, ExportDialog)
    user.until(dialog.export_button.isEnabled)
    user.click(dialog.export_button)
    subprocess.run([sys.executable, "-c", RUN_SCRIPT], cwd=tmp_path, check=True)

    probe = job_for(window.bridge).probe(window.bridge.target("output"))
    with np.load(tmp_path / "batches.npz") as exported:
        previewed = probe.entries(0, len(exported) + 1)
        assert len(previewed) == len(exported) > 2
        for entry, batch in zip(previewed, exported.values(), strict=True):
            np.testing.assert_array_equal(entry.values["image"], batch, strict=True)
    assert not user.told
