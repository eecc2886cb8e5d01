"""What a new user must be able to see, and to tell apart."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from feedline.document.model import edits
from feedline.document.model.graph import Wire
from feedline_studio.canvas.items import note_pixels
from feedline_studio.resources import asset
from support.canvas import LEFT, chain
from support.editor import photo_pipeline
from support.previews import photo_folder


def test_outputs_are_told_apart_by_their_names(user):
    user.begin(edits.set_param(chain("output"), "output", "name", "validation"), "output")
    assert user.window.canvas.graph.nodes["output"].face.title == "Output: validation"
    assert user.window.show_panel("Samples").bar.heading.text() == "Output: validation"


def test_a_form_names_units_and_says_what_may_stay_empty(user):
    user.begin(chain("output"), "output")
    assert user.row("memory_mb").label.text() == "Memory (MB)"
    assert user.row("workers").field.edit.placeholderText() == "optional"


def test_a_measured_mean_is_shown_whole(user):
    user.begin(
        edits.set_param(chain("Normalize"), "normalize", "mean", [125.016, 96.5847, 81.2423]), "normalize"
    )
    edit = user.row("mean").field.edit
    user.until(lambda: edit.fontMetrics().horizontalAdvance(edit.text()) + 16 < edit.width())


def test_the_palette_starts_with_its_sources_in_view(user):
    tree = user.window.palette_panel.tree
    user.until(tree.topLevelItemCount)
    first = tree.topLevelItem(0)
    assert (first.text(0), first.isExpanded(), tree.topLevelItem(1).isExpanded()) == ("Sources", True, False)
    QTest.mouseClick(tree.viewport(), LEFT, pos=tree.visualItemRect(first).center())
    assert not first.isExpanded()


def test_a_note_grows_from_afar_as_far_as_it_has_room(qapp):
    assert note_pixels("Short", 180, 100, zoom=1) == note_pixels("long " * 200, 180, 100, zoom=0.5)
    assert note_pixels("Short", 180, 100, zoom=0.5) > note_pixels("Short", 180, 100, zoom=1)


def test_a_vocabulary_shows_its_size_and_first_tokens(user):
    user.window.files.open(asset("examples/text.feedline"))
    user.session.select(["build_vocab"])
    report = user.window.inspector.report
    user.until(lambda: report.rows.text().startswith("Gives a vocabulary of "))
    assert report.columns.text().startswith("&lt;pad&gt;")


def test_a_node_behind_a_problem_says_that_it_waits(user):
    document = edits.set_param(photo_pipeline("split"), "split", "stratify", "image")
    document = edits.connect(
        chain("output", document=document, y=300), Wire("split", "part0", "output", "in")
    )
    user.begin(document, "output")
    user.until(lambda: user.window.inspector.report.rows.text().startswith("Waiting"))


def test_samples_fade_while_their_successors_are_slow_to_come(user):
    document = photo_pipeline("Python")
    user.begin(document, "python")
    grid = user.window.show_panel("Samples").grid
    user.until(lambda: grid.cells)
    endless = "def spin(value):\n    while True:\n        pass\n"
    with user.window.trust.typing():
        user.session.apply("Edit", edits.set_param(document, "python", "function", endless))
    user.until(lambda: grid.veiled)
    user.session.undo_stack.undo()
    user.until(lambda: grid.cells and not grid.veiled)


def test_a_double_click_on_a_tab_enlarges_the_panel_and_back(user):
    tabs = user.window.tabs
    heights = [tabs.height()]
    for _ in range(2):
        QTest.mouseDClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(0).center())
        heights.append(tabs.height())
    assert heights[1] > heights[0] + 100
    assert abs(heights[2] - heights[0]) < 30


def test_a_button_that_goes_away_hands_the_keys_to_no_field(user):
    user.begin(photo_pipeline("Decode", "output"), "output")
    user.window.canvas.setFocus()
    button = user.window.inspector.passes_button
    user.click(button)
    assert not isinstance(QApplication.focusWidget(), QLineEdit)


def test_laid_out_passes_end_at_the_right_so_that_their_last_wire_crosses_none():
    document, ids = edits.lay_out_default_passes(chain("output"), "output")
    assert document.nodes[ids[-1]].position[0] == max(document.nodes[each].position[0] for each in ids)


def test_a_list_of_columns_sits_right_under_its_label(user):
    user.begin(photo_pipeline("batch"), "batch")
    user.settle()
    row = user.row("ragged")
    assert row.field.height() <= row.field.list.height() + 4


def test_automatic_layout_keeps_training_and_validation_in_a_row_each(user):
    user.window.files.open(asset("examples/classification.feedline"))
    user.press("Ctrl+L")
    assert len({node.position[1] for node in user.session.document.nodes.values()}) == 2


def test_one_bad_file_leaves_the_pictures_on_the_nodes_after_it(user, tmp_path):
    folder = photo_folder(tmp_path / "photos", per_class=2)
    (folder / "ant" / "000.jpg").write_bytes(b"no")
    user.begin(photo_pipeline("Decode", "ToTensor", "batch", "output", folder=folder))
    user.until(lambda: user.session.status("decode").error)
    user.settle()
    assert all(item.face.thumbnails for item in user.window.canvas.graph.nodes.values())


def test_what_all_tiles_share_is_said_once(user):
    user.window.files.open(asset("examples/classification.feedline"))
    bar = user.window.show_panel("Samples").bar
    user.until(lambda: bar.count.text() == "4 batches · CHW normalized 128×128")


def test_the_palette_leads_with_what_suits_the_chosen_column(user):
    palette = user.window.palette_panel
    user.begin(photo_pipeline("Decode"), "decode")
    user.until(lambda: palette.column.currentData() == "image")
    assert palette.tree.topLevelItem(0).child(0).text(0) == "Resize"
    QTest.keyClick(palette.column, Qt.Key.Key_Down)
    assert palette.tree.topLevelItem(0).child(0).text(0) == "OneHot"
    user.add("cast")
    assert user.params("type_cast")["columns"] == ["label"]
