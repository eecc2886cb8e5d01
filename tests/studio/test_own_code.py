"""The large code editor, functions in the user's files, and pasted recipes, in the whole window."""

from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline_studio.panels.code import ExportDialog
from support.editor import photo_pipeline

RECIPE = """
size = 32
train = transforms.Compose([
    transforms.RandomResizedCrop(size),
    transforms.RandomHorizontalFlip(),
    transforms.ToTensor(),
])
"""


def kinds_in_order(document):
    return [document.nodes[key].type for key in document.order]


def paste(user, text):
    said = []
    user.session.message.connect(said.append)
    QApplication.clipboard().setText(text)
    user.window.canvas.setFocus()
    user.press("Ctrl+V")
    return said[-1]


def test_typing_in_the_large_editor_edits_the_node_and_marks_the_failing_line(user):
    user.begin(photo_pipeline("Decode", "Python", "output"), select="python")
    before = user.params("python")["function"]
    user.click(user.row("function").field.expand_button)
    dock = user.window.inspector.code_dock
    assert dock.editor.toPlainText() == before
    user.type_into(dock.editor, "def f(image):\nhalf = image // 2\nreturn hlaf", enter=False)
    user.until(lambda: dock.editor.error_line == 3)
    assert "hlaf" in dock.complaint.text() and user.session.trusted
    assert user.params("python")["function"] == dock.editor.toPlainText()
    user.window.undo()
    assert dock.editor.toPlainText() == user.params("python")["function"] == before

    user.type_into(dock.editor, "lambda image: 255 - image", enter=False)
    user.session.select(["decode"])
    assert user.params("python")["function"] == "lambda image: 255 - image"
    assert dock.editor.isReadOnly() and not dock.editor.toPlainText()


def test_saving_a_named_file_refreshes_the_node_and_another_file_needs_trust(user, tmp_path):
    file = tmp_path / "steps.py"
    file.write_text("import numpy\n\ndef corner(image):\n    return image[:4, :nothing]\n")
    document = edits.set_param(photo_pipeline("Decode", "Python", "output"), "python", "function", "corner")
    user.begin(edits.set_param(document, "python", "file", str(file)), select="python")
    user.click(user.row("function").field.expand_button)
    dock = user.window.inspector.code_dock
    user.until(lambda: dock.editor.error_line == 4)
    assert dock.editor.toPlainText() == file.read_text()
    file.write_text("import numpy\ndef corner(:\n")
    user.until(lambda: dock.editor.error_line == 2)
    file.write_text("def corner(image):\n    return image[:4, :6]\n")
    user.until(lambda: not (status := user.session.status("python")).error and status.thumbnails)
    assert dock.editor.error_line is None

    user.session.apply("Other", edits.set_param(user.session.document, "python", "file", f"{file}2"))
    assert not user.session.trusted


def test_a_pasted_compose_goes_in_after_the_selected_node_as_one_edit(user):
    user.begin(start := photo_pipeline("batch", "output"), select="image_folder")
    user.until(lambda: user.session.status("image_folder").schema)
    assert paste(user, RECIPE) == "Made 4 nodes of the recipe."
    steps = ["Decode", "RandomResizedCrop", "RandomHorizontalFlip", "ToTensor"]
    document = user.session.document
    assert kinds_in_order(document) == ["image_folder", *steps, "batch", "output"]
    lefts = [document.nodes[key].position[0] for key in document.order]
    assert lefts == sorted(set(lefts))
    user.settle()
    assert user.session.status("output").schema["image"].shape[1:] == (3, 32, 32)
    user.window.undo()
    assert user.session.document.nodes == start.nodes


def test_several_recipes_get_frames_and_pasted_code_waits_for_trust(user, tmp_path):
    user.begin(photo_pipeline("Decode"))
    own = f"transforms.Lambda(lambda x: open({str(tmp_path / 'ran')!r}, 'w'))"
    said = paste(
        user, f"{RECIPE}val = transforms.Compose([{own}])\ntest = transforms.Compose([transforms.Resize(n)])"
    )
    assert [frame.title for frame in user.session.document.frames.values()] == ["train", "val"]
    assert "Lambda" in [node.title for node in user.session.document.nodes.values()]
    assert "stay foreign: Lambda" in said and "test: Not pasted" in said and "value of n" in said
    user.settle()
    assert not user.session.trusted and not (tmp_path / "ran").exists()
    assert "holds no nodes" in paste(user, "Dear all,")


def test_the_export_dialog_offers_the_trainers_that_fit_the_target(user):
    user.begin(photo_pipeline("batch", "output"))
    user.window.export()
    view = user.window.findChild(ExportDialog).view
    view.trainer.setCurrentIndex(view.trainer.findData("lightning"))
    view.trainer.activated.emit(view.trainer.currentIndex())
    user.until(lambda: "lightning.Trainer(" in view.script)
    view.target.setCurrentIndex(view.target.findData("mindspore"))
    assert [view.trainer.itemData(k) for k in range(view.trainer.count())] == [None, "mindspore"]
    view.window().reject()
