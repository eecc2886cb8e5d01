from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from feedline_studio.panels.samples.painting import TableStyle, Texts
from feedline_studio.panels.samples.panel import SamplesPanel
from feedline_studio.preview.checker import Checker
from support.previews import classification, drawn, editor_parts, photo_folder, source_of

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def editor(qtbot):
    with editor_parts(qtbot) as parts:
        parts.panel = SamplesPanel(parts.session, parts.bridge, parts.runner)
        qtbot.addWidget(parts.panel)
        parts.panel.resize(1050, 380)
        parts.panel.show()

        def select(node):
            parts.session.select([node])
            parts.settle()

        def click(widget, point=None):
            QTest.mouseClick(widget, LEFT, pos=point or widget.rect().center())
            parts.settle()
            parts.panel.grab()  # whatever is shown must also paint

        parts.select, parts.click = select, click
        yield parts
        parts.panel.grab()


@pytest.fixture
def photos(editor, tmp_path):
    editor.load(classification(folder := photo_folder(tmp_path / "photos")))
    return folder


def wheel(widget, notches, point=None):
    point = QPointF(point or widget.rect().center())
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(point, point, QPoint(), QPoint(0, 120 * notches), *keys))


def pick(editor, address):
    grid = editor.panel.grid
    editor.click(grid.viewport(), grid.rect_of(address).center())
    return grid.cells[address]


def test_an_empty_document_says_how_to_begin(editor):
    assert "drop a folder" in editor.panel.grid.message


def test_batches_are_grouped_and_shown_as_their_pictures(editor, photos):
    grid = editor.panel.grid
    assert grid.groups[0].count == 8 and "float32[8, 3, 24, 24]" in grid.groups[0].title
    cell = grid.cells[0, 3]
    assert cell.sample.pictures[0].notes == ("CHW", "normalized")
    assert cell.sample.caption in cell.place and cell.images[0].width() == 24
    editor.panel.bar.schema.click()
    assert editor.panel.schema_view.topLevelItem(0).text(0) == "image"


def test_an_edit_updates_the_same_samples(editor, photos):
    editor.select("random_resized_crop")
    grid = editor.panel.grid
    places = [grid.cells[0, k].place for k in range(12)]
    editor.edit("random_resized_crop", "size", 12)
    editor.settle()
    assert [grid.cells[0, k].place for k in range(12)] == places
    assert {cell.images[0].width() for cell in grid.cells.values()} == {12}


def test_samples_can_come_from_across_the_source(editor, photos):
    editor.select("image_folder")
    grid = editor.panel.grid
    assert {grid.cells[0, k].sample.caption for k in range(6)} == {"ant"}
    QTest.keyClick(editor.panel.bar.order, Qt.Key.Key_Down)
    editor.settle()
    assert {grid.cells[0, k].sample.caption for k in range(6)} == {"ant", "bee", "cat"}


def test_a_long_table_loads_as_it_scrolls_and_forgets_what_is_far(editor, tmp_path):
    np.savez(tmp_path / "t.npz", a=np.arange(10**6), b=np.arange(10**6) / 4)
    editor.load(drawn(source_of("arrays", tmp_path / "t.npz"), "output"))
    grid = editor.panel.grid
    assert isinstance(grid._style, TableStyle) and len(grid.cells) <= 48
    for _ in range(45):
        wheel(grid.viewport(), -5)
        editor.until(lambda: all(at in grid.cells for at in grid.in_view()))
    assert (0, 0) not in grid.cells
    grid.verticalScrollBar().setValue(grid.verticalScrollBar().maximum())
    editor.settle()
    assert grid.cells[0, 999_999].sample.fields[0].text == "999999"


def test_a_stream_scrolls_to_its_end(editor, tmp_path):
    (tmp_path / "lines.txt").write_text("".join(f"line <b>{k}</b>\n" for k in range(70)))
    editor.load(drawn(source_of("text_lines", tmp_path / "lines.txt"), "output"))
    grid = editor.panel.grid
    for _ in range(6):
        wheel(grid.viewport(), -50)
        editor.settle()
    assert grid.groups[0].count == 70 and grid.cells[0, 69].sample.fields[0].text == "line <b>69</b>"


def test_padded_tokens_show_their_padding(editor, tmp_path):
    (tmp_path / "lines.txt").write_text("a b c d\ne f\n")
    source = source_of("text_lines", tmp_path / "lines.txt")
    editor.load(drawn(source, "WhitespaceTokenizer", "padded_batch", "output"))
    field = editor.panel.grid.cells[0, 1].sample.fields[0]
    assert isinstance(editor.panel.grid._style, Texts)
    assert ([token.text for token in field.tokens], field.padding) == (["e", "f"], 2)


def test_a_double_click_zooms_to_pixel_values(editor, photos):
    editor.select("normalize")
    grid = editor.panel.grid
    QTest.mouseDClick(grid.viewport(), LEFT, pos=grid.rect_of((0, 2)).center())
    editor.settle()
    zoom = editor.panel.zoom
    scale, corner = zoom.pixels.placement()
    point = (corner + QPointF(5.5, 7.5) * scale).toPoint()
    wheel(zoom.pixels, 6, point)
    editor.click(zoom.pixels, point)
    zoom.grab()
    assert zoom.pixels.placement()[0] > 4 * scale
    assert "x 5, y 7" in zoom.readout.text()
    assert f"{zoom.pixels.picture.values[7, 5, 0]:.6g}" in zoom.readout.text()
    editor.click(zoom.next)
    assert grid.current == (0, 3) and grid.cells[0, 3].place in zoom.details.toPlainText()


def test_trace_shows_the_picked_sample_at_every_node_with_its_draws(editor, photos):
    picked = pick(editor, (0, 4))
    editor.click(editor.panel.bar.trace)
    cells = list(editor.panel.closer_grid.cells.values())
    assert [cell.node for cell in cells] == editor.session.document.order[:-1]
    assert editor.panel.closer_grid.groups[0].title == "Trace of " + "/".join(Path(picked.place).parts[-2:])
    assert cells[0].sample.pictures[0].notes == ("encoded",) and cells[-1].images == picked.images
    assert [cell.node for cell in cells if cell.details] == ["random_resized_crop", "random_horizontal_flip"]
    closer = editor.panel.closer_grid
    QTest.mouseDClick(closer.viewport(), LEFT, pos=closer.rect_of((0, 2)).center())
    assert editor.session.current == "decode"


def test_a_low_panel_shrinks_the_traced_pictures_to_keep_the_draws_in_view(editor, photos):
    editor.click(editor.panel.bar.trace)
    closer = editor.panel.closer_grid
    spare = closer.viewport().height() - closer.rect_of((0, 0)).bottom()
    editor.panel.resize(1050, editor.panel.height() - spare - 20)
    QApplication.processEvents()
    assert closer.rect_of((0, 0)).bottom() <= closer.viewport().height()


def test_variations_show_one_sample_under_16_draws(editor, photos):
    picked = pick(editor, (0, 1))
    editor.click(editor.panel.bar.variations)
    cells = list(editor.panel.closer_grid.cells.values())
    assert len({cell.details for cell in cells}) == 16 and cells[0].images == picked.images
    editor.select("decode")
    assert "No random transform" in editor.panel.closer_grid.groups[0].title


def test_compare_keeps_a_while_b_follows_edits(editor, photos):
    editor.select("random_resized_crop")
    editor.click(editor.panel.bar.compare)
    editor.edit("random_resized_crop", "size", 12)
    editor.settle()
    a, b = editor.panel.pinned_grid, editor.panel.grid
    wheel(a.viewport(), -30)
    editor.settle()
    assert a.isVisible() and a.verticalScrollBar().value() == b.verticalScrollBar().value() > 0
    at = list(a.in_view())[-1]
    assert (a.cells[at].images[0].width(), b.cells[at].images[0].width()) == (24, 12)
    assert a.cells[at].place == b.cells[at].place


def test_a_pinned_panel_stays_on_its_node(editor, photos):
    editor.select("decode")
    editor.click(editor.panel.pin_button)
    editor.select("batch")
    assert editor.panel.bar.heading.text() == "Decode"
    editor.click(editor.panel.pin_button)
    assert editor.panel.bar.heading.text() == "Batch"


def test_the_slider_sets_the_thumbnail_size(editor, photos):
    before = editor.panel.grid.rect_of((0, 0)).width()
    editor.click(editor.panel.bar.side, QPoint(editor.panel.bar.side.width() - 3, 8))
    assert editor.panel.grid.rect_of((0, 0)).width() > before


def test_a_bad_row_is_a_failed_cell_among_the_rest_and_names_its_node_downstream(editor, tmp_path):
    folder = photo_folder(tmp_path / "photos")
    (folder / "ant" / "006.jpg").write_bytes(b"junk")
    editor.load(drawn(source_of("image_folder", folder), "Decode", ("batch", {"batch_size": 8}), "output"))
    grid = editor.panel.grid
    assert grid.message_is_error and "Decode, upstream" in grid.message and "006.jpg" in grid.message
    assert "The Audit panel finds" in grid.message
    editor.click(editor.panel.pin_button)
    editor.click(editor.panel.remedies.buttons["Show its samples"])
    assert [bool(grid.cells[0, k].sample.failure) for k in range(8)] == [k == 6 for k in range(8)]
    assert editor.panel.remedies.isHidden()


def test_a_bad_row_in_the_first_batch_can_be_skipped_from_its_error(editor, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"n": 0}\n{"n": \n' + '{"n": 1}\n' * 6)
    Checker.of(editor.bridge, editor.runner)
    editor.load(drawn(source_of("jsonl", tmp_path / "rows.jsonl"), ("batch", {"batch_size": 4}), "output"))
    grid, remedies, fix = editor.panel.grid, editor.panel.remedies, "Fix: Skip bad rows, with on_error='skip'"
    assert grid.message_is_error and "line 2" in grid.message
    editor.until(lambda: fix in remedies.buttons)
    editor.click(remedies.buttons[fix])
    editor.until(lambda: grid.cells)
    assert grid.groups[0].count == 4 and remedies.isHidden()


def test_a_node_without_rows_says_so(editor, tmp_path):
    np.save(tmp_path / "n.npy", np.arange(3))
    editor.load(drawn(source_of("arrays", tmp_path / "n.npy"), ("skip", {"count": 3}), "output"))
    assert "No rows" in editor.panel.grid.message


def test_a_run_streams_its_samples_into_the_panel(editor, tmp_path):
    source = source_of("image_folder", photo_folder(tmp_path / "photos"))
    editor.load(drawn(source, "Decode", ("repeat", {"count": -1}), "output"))
    editor.runner.start()
    editor.until(lambda: editor.panel.live_grid.cells)
    assert editor.panel.live_grid.isVisible() and editor.panel.live_grid.cells[0, 0].images
    editor.runner.stop()
    assert editor.panel.grid.isVisible()


def test_the_first_rows_of_a_large_batch_show_before_it_is_whole(editor, photos):
    editor.edit("batch", "batch_size", 36)
    editor.settle()
    grid, before = editor.panel.grid, []
    add, editor.panel.feed._add = (
        editor.panel.feed._add,
        lambda page: (before.append(grid.cells[0, 15]), add(page)),
    )
    editor.edit("random_resized_crop", "size", 12)
    editor.settle()
    assert before[0].images == grid.cells[0, 15].images and before[0].images[0].width() == 12
