"""Write the pictures in docs/images from the real window. It needs no display."""

import os
import shutil
import tempfile
import time
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PIL import Image
from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline.inspection.finding.query import Condition, Field
from feedline_studio import theme
from feedline_studio.resources import asset
from feedline_studio.window import Window

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "images"
LARGE, SMALL = (1600, 1000), (1280, 760)
QUIET_SECONDS = 1.0
"""Longer than any pause between two steps of the editor's background work."""


def settle(window):
    busy = time.monotonic()
    while time.monotonic() - busy < QUIET_SECONDS:
        QApplication.processEvents()
        time.sleep(0.01)
        if not window.bridge.idle:
            busy = time.monotonic()


def show(window, example, node, panel="Samples", size=SMALL, colours="dark"):
    theme.set_theme(colours)
    window.session.undo_stack.setClean()
    window.resize(*size)
    window.reset_layout()
    window.files.open(asset(f"examples/{example}.feedline"))
    window.session.select([node])
    shown = window.show_panel(panel)
    settle(window)
    window.canvas.zoom_to_fit()
    return shown


def editor(window):
    show(window, "classification", "random_resized_crop", size=LARGE)


def first_nodes(window):
    show(window, "classification", "split")
    document = window.session.document
    rest = [*document.downstream("split"), *document.notes]
    document = edits.remove(document, set(rest) - {"split"})
    for change in (("image_folder", "paths", True), ("split", "stratify", None), ("split", "by", "path")):
        document = edits.set_param(document, *change)
    window.session.apply("Edit", document)
    settle(window)
    window.canvas.zoom_to_fit()


def stats(window):
    show(window, "classification", "random_horizontal_flip", "Stats")


def filters(window):
    panel = show(window, "classification", "decode", "Stats")
    panel.browsing.narrow(panel.target, Condition(Field("label", "value"), "label: house", (1,)))
    panel.browsing.narrow(
        panel.target, Condition(Field("image", "brightness"), "image brightness: 96 to 160", (), 96, 160)
    )
    window.show_panel("Samples")


def audit(window):
    folder = Path(os.environ["FEEDLINE_CACHE"], "photos")
    shutil.copytree(asset("examples/data/photos"), folder)
    for name in ("balloon/balloon_01", "house/house_02", "sailboat/sailboat_03"):
        Image.open(folder / f"{name}.jpg").reduce(2).save(folder / f"{name}_small.jpg")
    (folder / "tree" / "tree_04.jpg").write_bytes(b"")
    panel = show(window, "classification", "output", "Audit")
    window.session.apply(
        "Edit", edits.set_param(window.session.document, "image_folder", "path", str(folder))
    )
    panel.start_button.click()
    settle(window)
    panel.faults.setCurrentItem(panel.faults.topLevelItem(1))


def trace(window):
    show(window, "detection", "random_horizontal_flip", size=(1280, 860)).bar.trace.click()


def passes(window):
    show(window, "classification", "output", "Passes")


def problems(window):
    show(window, "mistakes", "normalize", "Problems")


def text(window):
    show(window, "text", "bucket_by_length", colours="light")


def chat(window):
    show(window, "chat", "pack")


def sound(window):
    show(window, "sound", "amplitude_to_db")


def save(window, name):
    """The interface and the drawn photos have few colours, so a palette keeps the files small."""
    picture = Image.fromqpixmap(window.grab()).convert("RGB")
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=8)
    picture.quantize(palette=palette).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["FEEDLINE_STUDIO_HOME"] = os.environ["FEEDLINE_CACHE"] = home
        app = QApplication([])
        for arrange in (
            editor,
            first_nodes,
            stats,
            filters,
            audit,
            trace,
            passes,
            problems,
            text,
            chat,
            sound,
        ):
            window = Window()
            window.show()
            arrange(window)
            settle(window)
            save(window, arrange.__name__.replace("_", "-"))
            window.session.undo_stack.setClean()
            window.close()
