import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu, QToolButton

from feedline.document.model import edits
from feedline.document.model.catalog import new_node, node_type, node_types
from feedline.document.model.graph import IN, PASSES, Document, Wire
from feedline.ops.params import UNSET
from feedline_studio.files.disk import Disk
from feedline_studio.panels.inspector import notation
from feedline_studio.panels.inspector.fields import Context, TextField
from feedline_studio.panels.inspector.form import Form
from support.canvas import LEFT, chain
from support.editor import PHOTOS, photo_pipeline

FOLDER = node_type("image_folder").params[0].name


def test_every_op_has_a_form_that_shows_its_values_and_accepts_them(qtbot):
    for kind in node_types().values():
        form = Form(kind.params, Context(Form, Path.cwd, Disk(None)))
        qtbot.addWidget(form)
        with qtbot.assertNotEmitted(form.edited):
            form.show_values(new_node(Document(), kind.kind).params)
            form.flush()
        assert list(form.rows) == [param.name for param in kind.params]
        for name, row in form.rows.items():
            if row.field.value not in (UNSET, []):
                assert not row.complaint.text(), (kind.kind, name)
            if isinstance(row.field, TextField) and row.field.value is not UNSET:
                assert notation.parse(row.field.edit.text(), row.param) == row.field.value, (kind.kind, name)


def test_typing_applies_at_each_key_and_is_one_undo_step(user):
    user.begin(chain("Resize"), "resize")
    before = user.session.document
    user.type_into(user.row("size").field.edit, "120, 80", enter=False)
    assert user.params("resize")["size"] == [120, 80]
    user.press("Ctrl+Z")
    assert user.session.document == before
    assert user.row("size").field.edit.text() == str(before.nodes["resize"].params["size"])


def test_a_wrong_value_is_explained_in_place_and_can_be_reset(user):
    user.begin(photo_pipeline("Decode", "RandomHorizontalFlip"), "random_horizontal_flip")
    row = user.row("prob")
    for text, advice in (("1.5", "from 0 to 1"), ("half", "must be a number")):
        user.set("prob", text)
        assert advice in row.complaint.text()
        user.until(lambda advice=advice: advice in user.session.status("random_horizontal_flip").error)
    user.until(lambda: user.session.status("decode").thumbnails)
    user.click(row.reset_button)
    assert "prob" not in user.params("random_horizontal_flip")
    user.until(row.complaint.isHidden)


def test_values_that_do_not_go_together_are_explained_in_place(user):
    user.begin(photo_pipeline("Decode", "RandomResizedCrop"), "random_resized_crop")
    user.type_into(user.row("scale").field.parts[0].edit, "3")
    user.until(lambda: "lower bound" in user.row("scale").complaint.text())


def test_an_emptied_field_goes_back_to_its_default(user):
    user.begin(edits.set_param(chain("output"), "output", "seed", 64), "output")
    user.set("seed", "")
    assert "seed" not in user.params("output")
    assert user.row("seed").field.edit.text() == "0"


def test_a_parameter_that_this_version_does_not_know_can_be_removed(user):
    user.begin(edits.set_param(chain("take"), "take", "from_the_future", [1]), "take")
    user.click(user.row("from_the_future").reset_button)
    assert "from_the_future" not in user.params("take")


def test_dragging_a_label_scrubs_its_number_in_one_step(user):
    user.begin(edits.set_param(chain("take"), "take", "count", 10), "take")
    label = user.row("count").label
    QTest.mousePress(label, LEFT, pos=QPoint(5, 5))
    for x in (20, 35, 65):
        QTest.mouseMove(label, QPoint(x, 5))
    QTest.mouseRelease(label, LEFT, pos=QPoint(65, 5))
    assert (user.params("take")["count"], user.hand.steps) == (30, 1)


def test_choices_switches_and_ranges(user):
    user.begin(chain("RandomResizedCrop", "batch"), "random_resized_crop")
    user.type_into(user.row("scale").field.parts[0].edit, "0.4")
    box = user.row("interpolation").field.box
    QTest.keyClicks(box, "near")
    assert user.params("random_resized_crop")["scale"] == [0.4, 1]
    assert user.params("random_resized_crop")["interpolation"] == "nearest"
    user.session.select(["batch"])
    QTest.keyClick(user.row("drop_remainder").field.box, Qt.Key.Key_Space)
    assert user.params("batch")["drop_remainder"] is True


def test_columns_are_ticked_from_the_upstream_schema_in_order(user):
    user.begin(photo_pipeline("project"), "project")
    columns = user.row("columns").field.list
    user.until(columns.count)
    assert "encoded image" in columns.item(0).text()
    for row in (1, 0):
        QTest.mouseClick(columns.viewport(), LEFT, pos=columns.visualItemRect(columns.item(row)).center())
    assert user.params("project")["columns"] == ["label", "image"]
    user.until(lambda: list(user.session.status("project").schema or ()) == ["label", "image"])


def test_a_label_is_the_first_column_offered_to_stratify_by(user):
    user.begin(photo_pipeline("split"), "split")
    box = user.row("stratify").field.box
    user.until(lambda: box.count() == 3)
    assert box.itemText(1) == "label"


def test_a_wide_table_lists_its_first_columns_and_leaves_the_rest_to_the_schema(user, tmp_path):
    (tmp_path / "wide.csv").write_text(",".join(f"c{k}" for k in range(208)) + "\n" + ",".join("1" * 208))
    user.begin(edits.set_param(chain("csv"), "csv", "paths", [str(tmp_path / "wide.csv")]), "csv")
    samples = user.window.show_panel("Samples")
    user.until(lambda: "and 184 more" in user.window.inspector.report.columns.text())
    assert samples.schema_view.topLevelItemCount() == 0
    user.click(samples.bar.schema)
    assert samples.schema_view.topLevelItemCount() == 208


@pytest.mark.parametrize(
    ("params", "words"),
    [({"tokens": ["a", "b"], "ids": [0, 2]}, "have gaps"), ({"tokens": ["a\nb"]}, "cannot be a line")],
)
def test_a_vocabulary_that_lines_cannot_hold_is_not_saved(user, tmp_path, params, words):
    user.begin(edits.add(Document(), new_node(Document(), "vocab", **params)), "vocab")
    button = user.window.inspector.report.save_button
    user.until(button.isVisible)
    user.will_choose(tmp_path / "vocab.txt")
    user.click(button)
    user.until(lambda: words in user.window.status.message.text())
    assert not list(tmp_path.iterdir())


def test_a_dict_gets_an_entry_for_a_column(user):
    user.begin(photo_pipeline("rename"), "rename")
    user.settle()
    field = user.row("names").field
    user.click(field.add_button)
    ((_, new_name),) = field.entries.values()
    user.type_into(new_name.edit, "<b>x</b>")
    assert user.params("rename")["names"] == {"image": "<b>x</b>"}
    user.until(lambda: "&lt;b&gt;x" in user.window.inspector.report.columns.text())


def test_transforms_inside_a_transform_are_added_edited_and_reordered(user):
    user.begin(edits.set_param(photo_pipeline("Decode", "Compose"), "compose", "transforms", []), "compose")
    field = user.row("transforms").field
    field.menu.aboutToShow.emit()
    offered = {each.text(): each for group in field.menu.findChildren(QMenu) for each in group.actions()}
    offered["CenterCrop"].trigger()
    offered["Resize"].trigger()
    user.type_into(field.forms[0].rows["size"].field.edit, "9")
    buttons = [each for each in field.findChildren(QToolButton) if each.isVisible()]
    user.click(next(each for each in buttons if each.accessibleName() == "Move down"))
    assert [part["type"] for part in user.params("compose")["transforms"]] == ["Resize", "CenterCrop"]
    user.until(lambda: "[9, 9, 3]" in str(user.session.status("compose").schema))


def test_retyping_a_splits_fractions_keeps_its_wires(user):
    document = edits.set_param(chain("split"), "split", "fractions", [0.6, 0.2, 0.2])
    document = edits.connect(chain("output", document=document, y=200), Wire("split", "part2", "output", IN))
    user.begin(document, "split")
    user.set("fractions", "0.8, 0.1, 0.1")
    assert user.session.document.wires == document.wires


def test_a_typed_path_applies_only_when_whole_and_survives_leaving_the_node(user):
    user.begin(chain("image_folder", "output"), "image_folder")
    user.type_into(user.row(FOLDER).field.edit, str(PHOTOS), enter=False)
    assert user.hand.steps == 0
    user.session.select(["output"])
    assert user.params("image_folder")[FOLDER] == str(PHOTOS)


def test_a_browsed_folder_shows_its_rows_and_ignored_files(user, tmp_path):
    folder = shutil.copytree(min(PHOTOS.iterdir()), tmp_path / "photos")
    count = len(list(folder.iterdir()))
    (folder / "notes.txt").touch()
    user.begin(chain("image_folder"), "image_folder")
    user.will_choose(folder)
    user.click(user.row(FOLDER).field.folder_button)
    report = user.window.inspector.report
    user.until(lambda: "notes.txt" in report.ignored.text() and report.rows.text() == f"Gives {count} rows")


def test_locate_repoints_every_path_that_moved_along(user, tmp_path):
    for name in ("new/train", "new/val", "old/kept"):
        shutil.copytree(min(PHOTOS.iterdir()), tmp_path / name)
    document = Document()
    for name in ("train", "val", "kept"):
        document = edits.add(
            document, new_node(document, "image_folder", **{FOLDER: str(tmp_path / "old" / name)})
        )
    user.begin(document, "image_folder")
    button = user.window.inspector.report.locate_button
    user.until(button.isVisible)
    user.will_choose(tmp_path / "new/train")
    user.click(button)
    user.until(lambda: user.hand.steps == 1)
    found = [Path(node.params[FOLDER]) for node in user.session.document.nodes.values()]
    assert found == [tmp_path / name for name in ("new/train", "new/val", "old/kept")]


def test_an_output_lays_out_its_default_passes_in_one_step(user):
    user.begin(chain("output"), "output")
    user.click(user.window.inspector.passes_button)
    assert user.session.document.wires_into("output", PASSES)
    assert user.hand.steps == 1


def test_a_python_node_starts_out_working_and_marks_the_line_that_raises(user):
    user.begin(photo_pipeline("Decode"), "decode")
    user.add("Python")
    user.until(lambda: user.session.status("python").thumbnails)
    row = user.row("function")
    user.type_into(row.field.editor, "def halve(image):\nsmall = image[::2]\nreturn smal", enter=False)
    user.until(lambda: row.field.editor.error_line == 3)
    assert "NameError" in user.window.inspector.report.error.text()
    QTest.keyClicks(row.field.editor, "l)")
    user.until(lambda: "not valid Python" in row.complaint.text())
    assert user.session.trusted
