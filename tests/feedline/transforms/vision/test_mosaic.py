import runpy
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.cli import main
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.preview.tracing import trace
from feedline.runtime.partition.ranks import divisible, for_rank, for_worker
from support.rows import assert_same_rows
from support.scenes import COLUMNS, assert_on_their_objects, scenes

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
SCENES = Path(__file__).parents[4] / "assets/examples/data/scenes"


def flat_images(count):
    """Each image is all of its row's number, and has one box over the whole of it."""
    data = {
        "image": np.arange(count, dtype=np.uint8)[:, None, None, None] * np.ones((12, 16, 3), np.uint8),
        "boxes": np.float32([[[0, 0, 16, 12]]] * count),
        "labels": np.arange(count)[:, None],
        "row": np.arange(count),
    }
    return fl.arrays(data).with_roles(image="image", boxes="boxes", labels="label")


def first_epoch(dataset):
    return list(next(dataset.epochs(1)))


@pytest.mark.parametrize("count", [1, 3, 8, 9, 21])
def test_each_row_gives_one_that_shows_it_among_others(count):
    dataset = flat_images(count).mosaic((32, 40))
    assert len(dataset) == count
    for number, row in enumerate(dataset):
        assert (row["row"], row["labels"][0], row["image"].shape) == (number, number, (32, 40, 3))
        assert len(set(row["labels"].tolist())) == min(4, count - number // 8 * 8)
        expected = np.full((32, 40, 3), 114)
        for (left, top, right, bottom), label in zip(row["boxes"].astype(int), row["labels"], strict=True):
            expected[top:bottom, left:right] = label
        assert np.array_equal(row["image"], expected)


def test_every_annotation_comes_along():
    rows = list(scenes(16).mosaic(160, fill_value=0))
    for row in rows:
        assert_on_their_objects(row)
        assert (row["image"][row["mask"] == 255] == 0).all()
    assert max(len(set(row["ids"] // 10)) for row in rows) == 4
    assert any((row["mask"] == 255).any() for row in rows)


def test_rows_that_are_not_chosen_are_letterboxed():
    assert_same_rows(scenes(5).mosaic(64, prob=0), scenes(5).map(v.Letterbox(64), COLUMNS))
    counts = [len(row["labels"]) for row in flat_images(200).mosaic(16, prob=0.25)]
    assert set(counts) == {1, 4} and 30 < counts.count(4) < 70


def test_layouts_and_box_formats_make_no_difference():
    other = scenes(5).map(v.HWC2CHW(), "image").map(v.ConvertBoxes("xyxy", "cxcywh_fraction"))
    back = other.mosaic(64, fill_value=(255, 0, 0)).map(v.ConvertBoxes("cxcywh_fraction", "xyxy"))
    for mine, expected in zip(back, scenes(5).mosaic(64, fill_value=(255, 0, 0)), strict=True):
        assert np.array_equal(mine["image"].transpose(1, 2, 0), expected["image"])
        assert mine["boxes"] == pytest.approx(expected["boxes"], abs=1e-3)


def test_workers_passes_and_the_preview_agree_and_epochs_differ():
    dataset = flat_images(30).shuffle().mosaic(16).batch(4)
    expected = first_epoch(dataset.with_options(workers=1).with_passes(optimize=False))
    assert_same_rows(first_epoch(dataset.with_options(workers=4)), expected)
    assert_same_rows([entry.row() for entry in Probe(dataset._pipeline).entries(3, 99)], expected[3:])
    one, two = ([row["image"] for row in epoch] for epoch in flat_images(8).mosaic(16).epochs(2))
    assert not np.array_equal(one, two)


def test_it_resumes_at_every_row():
    dataset = flat_images(19).shuffle().mosaic(16)
    run = dataset.epochs(1)
    given = [(row, run.state_dict()) for row in next(run)]
    for done, (_, state) in enumerate(given, 1):
        assert_same_rows(list(next(dataset.epochs(1, resume=state))), [row for row, _ in given[done:]])


def test_ranks_and_workers_divide_it():
    dataset = flat_images(32).mosaic(16).batch(8)
    for part in range(2):
        for batch in fl.Dataset(for_rank(divisible(dataset._pipeline), 2, part)):
            assert {int(label) % 2 for labels in batch["labels"] for label in labels} == {part}
        mine = fl.Dataset(for_worker(divisible(dataset._pipeline), 0, 2, part))
        assert_same_rows(list(mine), first_epoch(dataset)[part::2])
    assert_same_rows(flat_images(32).mosaic(16).shard(3, 1), first_epoch(flat_images(32).mosaic(16))[1::3])


def test_a_trace_leads_to_all_four_images():
    probe = Probe(flat_images(16).shuffle().mosaic(16)._pipeline)
    member = probe.entries(10, 11)[0].members[0]
    steps = [step for step in trace(probe, member) if step.name == "arrays"]
    assert [step.sample.pictures[0].rgb[0, 0, 0] for step in steps] == member.values["labels"].tolist()


def test_it_saves_and_exports(tmp_path):
    dataset = fl.coco(SCENES / "annotations.json", SCENES / "images").take(9)
    dataset = dataset.map(v.Decode(), "image").mosaic((48, 64), 0.8, window=4)
    dataset.save(file := tmp_path / "a.feedline")
    assert main(["export", str(file), "-o", str(tmp_path / "script.py")]) == 0
    expected = first_epoch(dataset)
    assert_same_rows(fl.load(file), expected)
    assert_same_rows(runpy.run_path(str(tmp_path / "script.py"))["build"](), expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: flat_images(4).batch(2).mosaic(16), "before the batch"),
        (lambda: flat_images(4).project(["row"]).mosaic(16), "needs an image"),
        (lambda: flat_images(4).with_roles(boxes=None).mosaic(16, columns=["image", "boxes"]), "no role"),
        (lambda: flat_images(4).mosaic(16, scale=(1, 0.5)), "lower bound first"),
        (lambda: flat_images(4).mosaic(2**20), "limit"),
    ],
)
def test_what_it_cannot_do_is_explained(build, message):
    with pytest.raises(fl.FeedlineError, match=message):
        list(build())
