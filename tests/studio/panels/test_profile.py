import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from feedline.inspection.profiling import advice as profile_advice
from feedline.runtime.monitor import Monitor
from feedline.service.requests import runs
from feedline.service.requests.runs import RowCounter
from feedline_studio.panels.profile.throughput import rates
from support.documents import dataset_of
from support.previews import drawn, photo_folder, source_of


@pytest.fixture
def photos(tmp_path):
    return source_of("image_folder", photo_folder(tmp_path / "photos", per_class=2))


@pytest.fixture
def slow_decode(monkeypatch):
    """In the first run."""

    def monitor():
        made = Monitor()
        monkeypatch.setattr(runs, "Monitor", Monitor)
        made.add(made.stats_for(None, "Decode", "decode"), 1e4, 0)
        return made

    monkeypatch.setattr(runs, "Monitor", monitor)


def test_the_canvas_gets_its_meters_while_the_panel_is_hidden(user, photos):
    user.begin(drawn(photos, "Decode", ("repeat", {"count": -1}), "output"))
    user.window.run()
    user.until(lambda: user.session.status("decode").queue_fill is not None)
    user.window.runner.stop()
    assert user.session.status("decode").time_share is not None
    assert user.session.status("decode").queue_fill is None
    user.window.bridge.refresh()
    assert user.session.status("decode").time_share is None


def test_a_click_runs_and_a_click_on_a_row_reveals_its_node(user, photos):
    user.begin(drawn(photos, "Decode", "output"))
    panel = user.window.show_panel("Profile")
    user.click(panel.run_button)
    user.until(lambda: panel.remark.text().startswith("6 rows") and panel.table.isVisible())
    assert panel.verdict.text().startswith("The ")
    place = panel.table.visualItemRect(panel.table.topLevelItem(1)).center()
    QTest.mouseClick(panel.table.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert user.session.current == "decode"


def test_each_remedy_is_one_click_and_one_undo_step(user, photos, slow_decode, monkeypatch):
    monkeypatch.setattr(profile_advice, "usable_cpus", lambda: 3)
    user.begin(drawn(photos, "Decode", ("Resize", {"size": 8}), ("output", {"workers": 1})))
    panel, runner = user.window.show_panel("Profile"), user.window.runner
    user.click(panel.run_button)
    user.until(
        lambda: not runner.active and len(panel.remedies) == 3 and all(b.isVisible() for b in panel.remedies)
    )
    for button in panel.remedies:
        user.click(button)
        assert not button.isEnabled()
    pipeline = dataset_of(user.session.document)._pipeline
    assert (pipeline.options.workers, pipeline.plan.kind) == (3, "cache")
    assert "scaled_decode" in [each.kind for each in pipeline.passes]
    assert user.session.undo_stack.count() == 3
    assert "before the last change" in panel.remark.text()


def test_a_run_leaves_the_keys_out_of_the_inspector(user, photos):
    user.begin(drawn(photos, "Decode", "output"), "output")
    panel = user.window.show_panel("Profile")
    for focused in (panel.run_button, panel.table):
        focused.setFocus()
        user.press("F5")
        user.until(lambda: not user.window.runner.active and panel.table.isVisible())
        assert QApplication.focusWidget() is panel


def test_earlier_rates_stay_in_view_and_a_run_that_fills_a_cache_says_so(user, photos, slow_decode):
    user.begin(drawn(photos, "Decode", "cache", ("output", {"name": "train", "workers": 1})))
    panel, runner = user.window.show_panel("Profile"), user.window.runner
    user.click(panel.run_button)
    user.until(lambda: not runner.active and panel.remark.text().startswith("6 rows"))
    first = panel.feed.profile
    assert any("fill the cache" in each.text for each in first.advice)
    assert panel.heading.text() == "Output: train"
    user.click(panel.run_button)
    user.until(lambda: not runner.active and panel.remark.text().startswith("6 rows"))
    assert f"earlier runs: {first.rows_per_second:,.0f} rows/s" in panel.remark.text()
    assert not any("fill the cache" in each.text for each in panel.feed.profile.advice)


def test_the_throughput_of_a_long_run_takes_bounded_memory(monkeypatch):
    row_counter = RowCounter()
    for second in range(1, 5000):
        monkeypatch.setattr(RowCounter, "seconds", float(second))
        row_counter.add([None] * 7, {})
    assert len(row_counter.readings) <= 241
    assert {rate for _, rate in rates(row_counter.readings)} == {7}
