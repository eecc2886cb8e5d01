from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, DocNode, Wire
from support.editor import photo_pipeline


def test_the_script_follows_edits_and_can_be_copied(user):
    user.begin(photo_pipeline("take", "output"), "take")
    panel = user.window.show_panel("Code")
    user.set("count", "37")
    user.until(lambda: ".take(37)" in panel.view.editor.toPlainText())
    user.click(panel.copy_button)
    assert ".take(37)" in QApplication.clipboard().text()


def test_a_node_that_cannot_be_exported_is_named_and_nothing_is_written(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document = photo_pipeline("output")
    document = edits.add(
        document, DocNode("odd", "from_a_plugin"), new_node(document, "output", name="other")
    )
    wires = (Wire("image_folder", OUT, "odd", IN), Wire("odd", OUT, "output_2", IN))
    user.begin(document.replace(wires=document.wires + wires))
    user.press("Ctrl+E")
    dialog = QApplication.activeModalWidget()
    user.until(dialog.view.problem.isVisible)
    assert "from_a_plugin" in dialog.view.problem.text()
    assert not dialog.export_button.isEnabled()
    assert not list(tmp_path.iterdir())

    user.qtbot.keyClicks(dialog.view.output, "outp")
    user.until(dialog.export_button.isEnabled)
    user.click(dialog.export_button)
    assert "def build(" in (tmp_path / "pipeline.py").read_text(encoding="utf-8")


def test_export_asks_before_replacing_a_file(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pipeline.py").write_text("mine")
    user.begin(photo_pipeline("output"))
    user.press("Ctrl+E")
    dialog = QApplication.activeModalWidget()
    user.until(dialog.export_button.isEnabled)
    user.click(dialog.export_button)
    assert "exists already" in user.told[0]
    assert (tmp_path / "pipeline.py").read_text() == "mine"
