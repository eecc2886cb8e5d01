import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.document.model import edits
from feedline.inspection.profiling import advice as profile_advice
from feedline.inspection.profiling.profile import Profiler, profile
from feedline.inspection.profiling.remedies import EnablePasses, pass_chain
from feedline.passes.order import ORDER
from feedline.runtime.monitor import Monitor
from support.documents import chain, dataset_of
from support.pictures import encoded, picture


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "cat").mkdir()
    for number in range(4):
        (tmp_path / "cat" / f"{number}.jpg").write_bytes(encoded(picture(40, 50, number)))
    return fl.image_folder(tmp_path)


@pytest.fixture(autouse=True)
def four_cpus(monkeypatch):
    monkeypatch.setattr(profile_advice, "usable_cpus", lambda: 4)


def diagnosed(dataset, pooled, serial=None, workers=4, fill=0.0, seconds=1.0):
    monitor = Monitor()
    monitor.workers, monitor.output_fill = workers, fill
    for name, spent in {**pooled, **(serial or {})}.items():
        stats = monitor.stats_for(name, name, "")
        stats.parallel = name in pooled
        monitor.add(stats, spent, 100)
    return Profiler(dataset._pipeline).read(monitor, 100, seconds)


def labels(found):
    return [each.remedy.label for each in found.advice if each.remedy]


def test_a_profile_counts_every_row_of_every_epoch_and_lists_the_nodes_as_drawn(photos):
    found = profile(photos.map([v.Decode(), v.Resize(8)]).batch(3)._pipeline, 60, epochs=2)
    assert found.rows == 8
    assert [node.name for node in found.nodes] == ["image_folder", "Decode", "Resize", "batch"]
    assert sum(node.share for node in found.nodes) == pytest.approx(1)
    assert all(words in found.text() for words in ("8 rows in", "ms/batch", found.verdict))


def test_a_profile_of_endless_rows_ends():
    assert profile(fl.arrays({"x": np.arange(3)}).repeat()._pipeline, 0.05).seconds >= 0.05


def test_slow_decoding_calls_for_scaled_decode_and_a_cache_after_the_resize(photos):
    dataset = photos.map([v.Decode(), v.Resize(8), v.RandomHorizontalFlip()])
    found = diagnosed(dataset, {"Decode": 3, "Resize": 1})
    assert found.verdict == "The bottleneck is Decode: 75% of the time, at 30.00 ms per row."
    assert labels(found) == ["Enable scaled_decode", "Add a cache"]
    assert "cache after Resize" in found.text()
    assert labels(diagnosed(dataset.cache().with_passes(enable=["scaled_decode"]), {"Decode": 3})) == []


def test_no_cache_is_offered_that_would_freeze_a_shuffle(photos):
    found = diagnosed(photos.shuffle().map(v.Decode()), {"Decode": 1})
    assert labels(found) == []
    assert "move shuffle after that" in found.text()


def test_work_on_large_images_calls_for_resizing_earlier(photos):
    dataset = photos.map([v.Decode(), v.RandomColorAdjust(0.2), v.Resize((8, 8))])
    assert "Move Resize ahead of RandomColorAdjust" in diagnosed(dataset, {"RandomColorAdjust": 1}).text()


def test_a_slow_function_calls_for_workers_processes_and_purity():
    dataset = fl.arrays({"x": np.arange(9)}).map(lambda x: x).take(3)
    found = diagnosed(dataset, {"Python": 1}, workers=1)
    assert labels(found) == ["Use 4 workers", "Use processes", "Mark as pure"]
    assert "rows that take drops" in found.text()


def test_the_driving_thread_can_be_the_limit_with_less_time_than_the_workers(photos):
    found = diagnosed(photos.map(v.Decode()).batch(2), {"Decode": 2}, {"batch": 0.9})
    assert found.bottleneck.name == "batch"


def test_a_full_queue_and_idle_workers_name_the_consumer(photos):
    found = diagnosed(photos.map(v.Decode()), {"Decode": 1}, fill=1.0, seconds=10)
    assert found.bottleneck is None
    assert found.verdict.startswith("The consumer is the limit")


@pytest.mark.parametrize("kept", [None, ["autotune"], ["push_down"], ["fuse_maps", "whole_chunks"]])
def test_enabling_a_pass_wires_it_in_at_its_usual_place(tmp_path, kept):
    np.save(tmp_path / "x.npy", np.arange(3))
    document = chain(("arrays", {"data": str(tmp_path / "x.npy")}), "output")
    if kept:
        document, ids = edits.lay_out_default_passes(document, "output")
        document = edits.remove(document, set(ids) - set(kept))
    remedy = EnablePasses("", ("scaled_decode",))
    document = remedy.apply(document, "output")
    wanted = [kind for kind in ORDER if kind in (*(kept or ORDER), "scaled_decode")]
    assert pass_chain(document, "output") == wanted == [p.kind for p in dataset_of(document)._pipeline.passes]
    assert remedy.apply(document, "output") == document
    assert remedy.apply(edits.bypass(document, ["scaled_decode"]), "output") == document
