import numpy as np
import pytest
from PySide6.QtCore import QPoint

from feedline.document.model import edits
from feedline.document.model.graph import Wire
from feedline.inspection.statistics.scan import Cap
from feedline.service.requests import statistics
from feedline_studio import theme
from feedline_studio.resources import asset
from support.documents import dataset_of
from support.previews import drawn, photo_folder, source_of


@pytest.fixture
def photos(tmp_path):
    return source_of("image_folder", photo_folder(tmp_path / "photos", per_class=3))


def table(folder, **columns):
    np.savez(folder / "table.npz", **columns)
    return "arrays", {"data": str(folder / "table.npz")}


def stats(user, document=None, node=None):
    if document is not None:
        user.begin(document, node)
    panel = user.window.show_panel("Stats")
    user.until(lambda: not panel.scanning)
    return panel


def assert_standardized(document):
    pixels = np.concatenate([batch["image"] for batch in dataset_of(document)]).astype(float)
    assert pixels.mean(axis=(0, 2, 3)) == pytest.approx(0, abs=1e-3)
    assert pixels.std(axis=(0, 2, 3)) == pytest.approx(1, abs=1e-3)


def click_normalize(user, panel):
    before = user.session.document
    user.click(panel.normalize_button)
    user.until(lambda: user.session.document != before)
    after = user.session.document
    user.session.undo_stack.undo()
    assert user.session.document == before
    return after


@pytest.mark.parametrize("node", ["image_folder", "to_tensor", "normalize", "output"])
def test_mean_and_std_go_into_normalize_in_the_units_of_its_input(user, photos, node):
    document = drawn(photos, "Decode", "ToTensor", "Normalize", "batch", "output")
    assert_standardized(click_normalize(user, stats(user, document, node)))


@pytest.mark.parametrize("node", ["decode", "output"])
def test_a_missing_normalize_is_added_ahead_of_the_batch(user, photos, node):
    panel = stats(user, drawn(photos, "Decode", "ToTensor", "batch", "output"), node)
    assert panel.normalize_button.text().startswith("Add Normalize")
    document = click_normalize(user, panel)
    assert document.wires_out_of("normalize") == [Wire("normalize", "out", "batch", "in")]
    assert_standardized(document)


def test_a_normalize_with_the_wrong_number_of_channels_is_mended(user, photos):
    document = drawn(photos, "Decode", ("Normalize", {"mean": [1, 2], "std": [1, 2]}))
    assert (
        len(click_normalize(user, stats(user, document, "normalize")).nodes["normalize"].params["std"]) == 3
    )


def test_training_and_validation_keep_the_same_numbers(user):
    user.window.files.open(asset("examples/classification.feedline"))
    document = click_normalize(user, stats(user))
    first, second = (node.params for node in document.nodes.values() if node.type == "Normalize")
    assert (first["mean"], first["std"]) == (second["mean"], second["std"])


def test_all_rows_goes_past_the_cap(user, tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "CAP", Cap(rows=50))
    panel = stats(user, drawn(table(tmp_path, x=np.arange(3000.0)), "output"))
    assert "from across the source" in panel.scope.text()
    assert not panel.normalize_button.isVisible()
    user.click(panel.all_button)
    user.until(lambda: panel.scope.text().startswith("all 3,000 rows"))
    assert panel.board.cards[0].series[0].mean == 1499.5


def test_reading_all_rows_can_be_stopped(user, tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "CAP", Cap(rows=50))
    panel = stats(user, drawn(table(tmp_path, x=np.arange(3000.0)), ("repeat", {"count": 10**9}), "output"))
    user.click(panel.all_button)
    user.until(lambda: "so far" in panel.scope.text())
    user.click(panel.all_button)
    user.settle()
    assert "so far" not in panel.scope.text()
    assert panel.board.cards


def test_a_run_streams_into_the_panel_and_the_button_leads_back(user, tmp_path):
    panel = stats(user, drawn(table(tmp_path, x=np.arange(30.0)), ("repeat", {"count": 2}), "output"))
    user.window.run()
    user.until(lambda: panel.scope.text().startswith("60 rows of the run ·"))
    user.click(panel.run_button)
    user.until(lambda: panel.scope.text().startswith("all "))


def test_odd_names_and_values_are_drawn_in_both_themes(user, tmp_path):
    columns = {
        r"$\bad{$ <b>猫": np.array([1e-300, 1e308, -1e308, np.nan]),
        "same": np.full(4, 1e12),
        "none": np.full(4, np.inf),
        "words": np.array(["$x^$", "<i>", "$x^$", "<i>"]),
    }
    panel = stats(user, drawn(table(tmp_path, **columns), "output"))
    assert panel.faults.text() == "1 NaN, 4 infinite"
    for _ in range(2):
        user.window.toggle_theme()
        stats(user)
        image = panel.board.viewport().grab().toImage()
        corners = (box.bottomLeft() + QPoint(8, -3) for box in panel.board.boxes)
        assert {image.pixelColor(corner).name() for corner in corners} == {theme.current().node.name()}
    assert all(panel.board.viewport().rect().contains(box) for box in panel.board.boxes)


def test_of_a_wide_table_only_the_plots_in_view_are_drawn(user, tmp_path):
    panel = stats(user, drawn(table(tmp_path, **{f"c{k}": np.arange(5.0) for k in range(60)}), "output"))
    assert len(panel.board.cards) == 60
    assert 0 < len(panel.board._in_view()) <= 12


def test_a_broken_node_says_why_and_recovers(user, tmp_path):
    kind, params = table(tmp_path, x=np.arange(3.0))
    panel = stats(user, drawn((kind, {"data": str(tmp_path / "gone.npz")}), "output"))
    assert "gone.npz" in panel.board.message
    user.session.apply("Mend", edits.set_param(user.session.document, kind, "data", params["data"]))
    user.until(lambda: panel.board.cards)


def test_an_added_normalize_goes_into_validation_too(user):
    user.window.files.open(asset("examples/classification.feedline"))
    bare = edits.remove(user.session.document, ["normalize", "normalize_2"])
    document = click_normalize(user, stats(user, bare, "output"))
    train, validation = (
        [document.nodes[key].params for key in document.upstream(end.id) if key.startswith("normalize")]
        for end in document.outputs
    )
    assert len(train) == 1
    assert train == validation
