import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from feedline.document.model import edits
from feedline.service.requests.passes import changes
from feedline_studio.panels.passes import panel as passes_panel
from support.documents import dataset_of
from support.pictures import encoded, picture
from support.previews import classification, drawn, photo_folder, source_of


@pytest.fixture
def folder(tmp_path):
    return photo_folder(tmp_path / "photos", per_class=2)


def passes(user, document):
    user.begin(document)
    panel = user.window.show_panel("Passes")
    user.until(lambda: panel.changes)
    return panel


def click_row(view, row):
    view.scrollToItem(view.item(row))
    QTest.mouseClick(
        view.viewport(), Qt.MouseButton.LeftButton, pos=view.visualItemRect(view.item(row)).center()
    )


def choose(panel, kind):
    click_row(panel.list, [each.kind for each in panel.changes].index(kind))


def marks(lines):
    return {(each.mark, *each.line.origins) for each in lines if each.mark}


def test_lines_are_marked_with_what_each_pass_did(folder):
    steps = "Decode", ("Resize", {"size": 8}), "shuffle", ("repeat", {"count": 1}), "output"
    pipeline = dataset_of(drawn(source_of("image_folder", folder), *steps))._pipeline
    found = {each.kind: each for each in changes(pipeline)}
    assert marks(found["remove_no_ops"].before) == {("removed", "repeat")}
    assert marks(found["remove_no_ops"].after) == set()
    assert marks(found["push_down"].after) == {
        ("moved", "shuffle"),
        ("injected", "image_folder"),
        ("changed", "image_folder"),
    }
    assert marks(found["fuse_decode_crop"].before) == {("fused", "decode"), ("fused", "resize")}
    assert marks(found["scaled_decode"].after) == {("changed", "decode", "resize")}
    assert marks(found["epoch_control"].after) == {("injected",)}
    assert not any(marks(each.before + each.after) for each in found.values() if not each.modified)


def test_the_arrows_step_through_the_passes_that_change_the_plan(user, folder):
    panel = passes(user, classification(folder))
    assert panel.sentence.text().startswith("Moved shuffle")
    user.click(panel.next_button)
    assert panel.change.kind == "fuse_maps"
    user.click(panel.previous_button)
    assert (panel.change.kind, panel.previous_button.isEnabled()) == ("push_down", False)


def test_clicking_a_line_reveals_its_node(user, folder):
    panel = passes(user, classification(folder))
    click_row(panel.after, [each.mark for each in panel.after.lines].index("moved"))
    assert (user.session.current, panel.change.kind) == ("shuffle", "push_down")


def test_the_default_passes_are_laid_out_and_the_panel_follows_their_nodes(user, folder):
    panel = passes(user, classification(folder))
    user.click(panel.lay_out_button)
    assert (user.session.undo_stack.count(), panel.lay_out_button.isVisible()) == (1, False)
    user.session.select(["pointwise_table"])
    user.until(lambda: panel.change.kind == "pointwise_table")
    user.session.apply("Bypass", edits.bypass(user.session.document, ["pointwise_table"]))
    user.until(lambda: panel.sentence.text().startswith("Off."))


def test_measure_tells_an_exact_pass_from_an_approximate_one(user, tmp_path, monkeypatch):
    monkeypatch.setattr(passes_panel, "MEASURE_SECONDS", 0.1)
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat" / "large.jpg").write_bytes(encoded(picture(200, 240, 0)))
    panel = passes(
        user, drawn(source_of("image_folder", tmp_path), "Decode", ("Resize", {"size": 16}), "output")
    )
    for kind, words in (("fuse_decode_crop", "match bit for bit"), ("scaled_decode", "mean error")):
        choose(panel, kind)
        user.click(panel.measure_button)
        user.until(lambda: "rows/s" in panel.result.text())
        assert words in panel.result.text()


def test_measuring_can_be_cancelled(user, folder, monkeypatch):
    monkeypatch.setattr(passes_panel, "MEASURE_SECONDS", 3600)
    panel = passes(user, classification(folder))
    user.click(panel.measure_button)
    user.until(lambda: "Timing" in panel.result.text())
    user.click(panel.measure_button)
    user.settle()
    assert (panel.measure_button.text(), panel.result.isVisible()) == ("Measure", False)


def test_without_an_output_it_says_so(user):
    panel = user.window.show_panel("Passes")
    assert "Add an Output" in panel.hint.text()
    assert not panel.measure_button.isEnabled()
