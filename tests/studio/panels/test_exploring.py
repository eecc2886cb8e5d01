"""Plots as filters, sorting, searching, excluding and the Audit panel, worked with the mouse and keys."""

import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from feedline.document.model import edits
from feedline.document.model.graph import Wire
from feedline_studio.panels.stats.painting import bar_lines, plot_of
from support.canvas import LEFT
from support.dirty import jpeg, scene
from support.documents import dataset_of
from support.previews import drawn, photo_folder, source_of

CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
NONE = Qt.KeyboardModifier.NoModifier


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def table(tmp_path):
    np.savez(tmp_path / "t.npz", kind=np.arange(300) % 3, x=np.arange(300.0) * 7 % 300)
    return "arrays", {"data": str(tmp_path / "t.npz")}


def shown(user, title, document=None, node=None):
    if document is not None:
        user.begin(document, node)
    panel = user.window.show_panel(title)
    user.settle()
    panel.grab()
    return panel


def card(stats, column):
    return next(
        each for each in zip(stats.board.cards, stats.board.boxes, strict=True) if each[0].column == column
    )


def click_bar(user, stats, column, name, held=NONE):
    found, box = card(stats, column)
    line = bar_lines(found, box)[[each for each, _ in found.bars].index(name)]
    QTest.mouseClick(stats.board.viewport(), LEFT, held, line.center())
    user.settle()


def click_cell(grid, address, held=NONE):
    QTest.mouseClick(grid.viewport(), LEFT, held, grid.rect_of(address).center())


def choose(user, text):
    user.until(lambda: isinstance(QApplication.activePopupWidget(), QMenu))
    menu = QApplication.activePopupWidget()
    action = next(each for each in menu.actions() if each.text() == text)
    point = menu.actionGeometry(action).center()
    for step in range(8, -1, -1):  # in Qt 6.8 a menu takes no click until the mouse has moved over it
        QTest.mouseMove(menu.windowHandle(), point + QPoint(step, 0))
    QTest.mouseClick(menu, LEFT, pos=point)
    user.settle()


def texts(grid, column):
    return [
        f.text for _, cell in sorted(grid.cells.items()) for f in cell.sample.fields if f.column == column
    ]


def test_a_bar_and_a_range_combine_and_become_a_filter_before_the_batch(user, table):
    stats = shown(user, "Stats", drawn(table, "shuffle", "batch", "output"), "output")
    click_bar(user, stats, "kind", "1", CTRL)
    click_bar(user, stats, "kind", "2", CTRL)
    plot = plot_of(*card(stats, "x"))
    start, end = (QPoint(round(plot.x_of(x)), round(plot.area.center().y())) for x in (68, 124))
    QTest.mousePress(stats.board.viewport(), LEFT, pos=start)
    QTest.mouseMove(stats.board.viewport(), end)
    QTest.mouseRelease(stats.board.viewport(), LEFT, pos=end)
    assert user.window.tabs.currentIndex() == 0
    samples = shown(user, "Samples")
    assert [chip.text() for chip in samples.chips.chips] == ["kind: 1, 2", "x: 64 to 128"]
    wanted = {k * 7 % 300 for k in range(300) if k % 3 and 64 <= k * 7 % 300 < 128}
    assert samples.finder.status.text() == f"{len(wanted)} found in all 300 rows of Shuffle"
    assert set(map(float, texts(samples.grid, "x"))) <= wanted and samples.grid.groups[0].count == len(wanted)
    user.click(samples.chips.keep)
    user.until(lambda: "filter" in user.session.document.nodes)
    document = user.session.document
    assert document.wires_out_of("filter") == [Wire("filter", "out", "batch", "in")] and user.session.trusted
    assert {x for batch in dataset_of(document) for x in batch["x"].tolist()} == wanted


def test_a_chip_is_removed_with_a_click(user, table):
    click_bar(user, shown(user, "Stats", drawn(table, "output"), "arrays"), "kind", "0")
    samples = shown(user, "Samples")
    assert (samples.grid.groups[0].count, set(texts(samples.grid, "kind"))) == (100, {"0"})
    user.click(samples.chips.chips[0])
    user.settle()
    assert (samples.grid.groups[0].count, samples.chips.isVisible()) == (300, False)


def test_rows_are_sorted_both_ways_and_the_zoom_shows_the_picked_one(user, table):
    samples = shown(user, "Samples", drawn(table, "output"), "arrays")
    user.click(samples.finder.order)
    choose(user, "x")
    assert texts(samples.grid, "x")[:3] == ["0", "1", "2"]
    user.click(samples.finder.reverse)
    user.settle()
    assert texts(samples.grid, "x")[:3] == ["299", "298", "297"]
    QTest.mouseDClick(samples.grid.viewport(), LEFT, pos=samples.grid.rect_of((0, 1)).center())
    user.until(lambda: "298" in samples.zoom.details.toPlainText())


def test_a_stream_is_searched_and_jumped_through_even_past_its_end(user, tmp_path):
    lines = (json.dumps({"text": f"line {k}" + " Straße" * (k % 400 == 7)}) for k in range(1000))
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    samples = shown(user, "Samples", drawn(source_of("jsonl", tmp_path / "a.jsonl"), "output"), "output")
    for number, seen in ((700, "line 700"), (5_000_000, "line 999")):
        user.type_into(samples.finder.jump, str(number))
        user.settle()
        assert seen in [samples.grid.cells[at].sample.caption for at in samples.grid.in_view()]
    user.type_into(samples.finder.search, "STRASSE")
    user.settle()
    assert texts(samples.grid, "text") == [f"line {k} Straße" for k in (7, 407, 807)]
    user.click(samples.chips.drop)
    user.until(lambda: "filter" in user.session.document.nodes)
    assert len(list(dataset_of(user.session.document))) == 997


def test_samples_of_a_batch_are_excluded_in_one_undo_step(user, tmp_path, monkeypatch):
    folder = photo_folder(tmp_path / "photos", per_class=4)
    before = drawn(source_of("image_folder", folder), "shuffle", "Decode", "batch", "output")
    samples = shown(user, "Samples", before, "output")
    grid, opened = samples.grid, []
    for address, held in (((0, 1), NONE), ((0, 3), SHIFT), ((0, 2), CTRL)):
        click_cell(grid, address, held)
    places = [grid.cells[0, k].place for k in (1, 3)]
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()) or True)
    grid.menu_requested.emit(grid.mapToGlobal(QPoint(5, 5)))
    choose(user, "Show its folder")
    assert grid.cells[0, 2].place.replace("\\", "/").startswith(opened[0])
    QTest.keyClick(grid, Qt.Key.Key_Delete)
    user.until(lambda: "exclude" in user.session.document.nodes)
    assert [str(folder / path) for path in user.params("exclude")["paths"]] == places
    user.settle()
    assert grid.groups[0].count == 10 and not {cell.place for cell in grid.cells.values()} & set(places)
    user.session.undo_stack.undo()
    assert user.session.document == before


def test_paths_are_searched_and_what_is_found_is_excluded(user, tmp_path):
    photos = source_of("image_folder", photo_folder(tmp_path / "photos", per_class=3))
    samples = shown(user, "Samples", drawn(photos, "shuffle", "Decode", "output"), "output")
    user.type_into(samples.finder.search, "BEE/")
    user.settle()
    said = []
    user.session.message.connect(said.append)
    user.click(samples.chips.drop)
    user.until(lambda: said)
    assert "Turn on Paths" in said[0]
    samples.grid.setFocus()
    user.press("Ctrl+A")
    user.click(samples.finder.exclude)
    user.until(lambda: "exclude" in user.session.document.nodes)
    assert sorted(user.params("exclude")["paths"]) == [f"bee/00{k}.jpg" for k in range(3)]


def test_a_name_that_is_deleted_from_the_list_brings_its_row_back(user, table):
    user.begin(drawn(table, ("exclude", {"paths": ["row 0", "row 1"]})), "exclude")
    editor = user.row("paths").field.editor
    assert editor.toPlainText() == "row 0\nrow 1"
    user.type_into(editor, "row 1\n", enter=False)
    user.until(lambda: user.session.status("exclude").size == 299)
    assert user.params("exclude")["paths"] == ["row 1"]


def test_two_nodes_are_compared_in_samples_and_in_stats(user, table):
    document = edits.set_param(drawn(table, "take", "output"), "take", "count", 2)
    stats = shown(user, "Stats", document)
    user.session.select(["arrays", "take"])
    user.click(stats.compare_button)
    user.settle()
    kinds, x = card(stats, "kind")[0], card(stats, "x")[0]
    assert (kinds.bars, kinds.pinned_bars) == ((("0", 1), ("1", 1), ("2", 0)), (1 / 3,) * 3)
    assert [(each.is_pinned, sum(each.counts)) for each in x.series] == [(True, 300), (False, 2)]
    assert len({each.edges[1] - each.edges[0] for each in x.series}) == 1
    samples = shown(user, "Samples")
    assert (samples.pinned_grid.groups[0].count, samples.grid.groups[0].count) == (300, 2)


def test_the_audit_lists_faults_and_follows_what_is_excluded(user, tmp_path):
    files = {"a/0.jpg": 0, "a/1.jpg": 1, "b/2.jpg": 0, "b/3.jpg": 3}
    for name, content in ({name: jpeg(scene(k)) for name, k in files.items()} | {"b/bad.jpg": b"no"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    audit = shown(user, "Audit", drawn(source_of("image_folder", tmp_path), "Decode", "output"))
    user.click(audit.start_button)
    user.settle()
    assert audit.remark.text() == "3 flagged in all 5 rows" and audit.grid.cells[0, 0].sample.failure
    user.will_choose(tmp_path / "audit.html")
    user.click(audit.report_button)
    user.settle()
    assert "b/bad.jpg" in (tmp_path / "audit.html").read_text()
    click_cell(audit.grid, (0, 0))
    user.click(audit.exclude_button)
    user.settle()
    assert (audit.fault, audit.audited.rows_read, audit.all_button.text()) == (
        "duplicate",
        0,
        "Exclude 1 copy",
    )
    user.click(audit.all_button)
    user.settle()
    assert (audit.hint.text(), user.params("exclude")["paths"]) == (
        "No row is flagged.",
        ["b/bad.jpg", "b/2.jpg"],
    )
