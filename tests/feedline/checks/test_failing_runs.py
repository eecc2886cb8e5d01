"""Pipelines that would fail, warn or mislead once they run."""

from functools import reduce

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.checks import check_document
from feedline.inspection.cancel import Cancel
from feedline.inspection.statistics.normalize import moments, without_augmentation
from feedline.inspection.statistics.scan import Scan
from feedline.notices import notify
from support.checking import clicked_clean, folder, pictures, rules, saved


def numbers(count=3000, value=None):
    return fl.arrays({"x": np.arange(count) if value is None else np.full(count, value)})


def picky(x):
    if x == 2900:
        raise ValueError("not this one")
    return x


def choosy(x):
    return bool(picky(x) >= 0)


def sized(*sides):
    images = [np.full((side, side, 3), 9 * k, np.uint8) for k, side in enumerate(sides)]
    return fl.arrays({"image": images}).with_roles(image="image")


def by_class():
    return fl.arrays({"x": np.arange(60), "label": np.repeat([0, 1, 2], 20)})


WEIGHTED = fl.WeightedRandomSampler([1, 1] + [0] * 18, 40)
MISTAKEN = [
    ("failing-rows", lambda: numbers().map(picky).batch(8)),
    ("failing-rows", lambda: numbers().shuffle().repeat(2).map(picky).batch(8)),
    (
        "nan-or-infinite",
        lambda: numbers().shuffle().map(lambda x: np.float32(np.nan if x == 7 else x)).batch(8),
    ),
    ("failing-rows", lambda: numbers().filter(choosy).batch(8)),
    ("unequal-shapes-in-batch", lambda: sized(8, 8, 8, 9).batch(2)),
    ("unequal-shapes-in-batch", lambda: sized(8, 8, 9, 9).shuffle().batch(2)),
    ("unequal-shapes-in-batch", lambda: fl.arrays({"x": [np.zeros(k) for k in range(1, 9)]}).batch(4)),
    ("sorted-and-unshuffled", lambda: by_class().batch(8)),
    ("sorted-and-unshuffled", lambda: by_class().split([0.8, 0.2], "label")[0].batch(8).repeat()),
    ("weights-after-shuffle", lambda: numbers(20).shuffle().sample(WEIGHTED)),
    ("mix-weights-are-not-shares", lambda: fl.mix([numbers(200, 0), numbers(200, 1)], [0.9, 0.1])),
    ("mix-weights-are-not-shares", lambda: fl.mix([numbers(200).filter(choosy), numbers(200)], [1, 3])),
    ("mix-weights-are-not-shares", lambda: fl.mix([numbers(9), numbers(9).repeat()], [1, 1])),
]
SOUND = [
    lambda: numbers().take(2900).map(picky).batch(8),
    lambda: sized(8, 8, 9, 9).batch(2),
    lambda: sized(8, 9).batch(1),
    lambda: sized(8, 9).padded_batch(2),
    lambda: sized(8, 9).batch(2, ragged="image"),
    lambda: by_class(),
    lambda: by_class().shuffle().batch(8),
    lambda: by_class().batch(8).with_options(purpose="eval"),
    lambda: by_class().split([0.8, 0.2], "label")[1].batch(4),
    lambda: numbers(20).sample(WEIGHTED).shuffle(),
    lambda: numbers(20).shuffle().sample(fl.WeightedRandomSampler([1] * 20)),
    lambda: fl.mix([numbers(200), numbers(20)]),
    lambda: fl.mix([numbers(180), numbers(20)], [9, 1]),
    lambda: fl.mix([numbers(200), numbers(200)], [9, 1], until="first"),
    lambda: fl.mix([numbers(200).repeat(), numbers(200).repeat()], [9, 1]),
    lambda: fl.mix([numbers(200), numbers(200)], [9, 1]).batch(10).take(10).with_options(purpose="train"),
]


@pytest.mark.parametrize(("rule", "make"), MISTAKEN)
def test_it_is_found_and_the_fixed_dataset_runs(rule, make, tmp_path):
    ds = make()
    (finding,) = ds.check()
    assert (finding.rule, finding.severity) == (rule, "warning")
    mended = finding.fix(ds)
    assert all(each.severity == "advice" for each in mended.check())
    assert list(mended.take(400))
    document = clicked_clean(saved(ds, tmp_path))
    assert all(each.severity == "advice" for each in check_document(document, trust=True))


@pytest.mark.parametrize("make", SOUND)
def test_a_near_pipeline_has_no_warning(make):
    assert [each for each in make().check() if each.severity == "warning"] == []


def test_a_failure_names_its_row_and_one_on_every_row_is_not_to_be_skipped():
    (finding,) = numbers().map(picky).check()
    assert "2900" in finding.details[0] and "not this one" in finding.details[0]
    for ds in (numbers(9).map(lambda x: x.nothing).batch(2), numbers(9).batch(2).map(lambda x: x.nothing)):
        (finding,) = ds.check()
        assert (finding.rule, finding.fix) == ("failing-rows", None)


def test_a_sorted_folder_is_fine_where_its_name_says_validation(tmp_path):
    for name, found in (("train", ["sorted-and-unshuffled"]), ("val", [])):
        ds = fl.image_folder(folder(tmp_path / name, {"cat": 8, "dog": 8})).map(v.Decode()).batch(4)
        assert rules(ds.check()) == found


def test_notices_are_findings_and_no_warnings():
    def odd(x):
        if x == 5:
            notify("five", "There is a five.")
        return x

    source = numbers(9)
    source.plan.reader.notices = ["It left out b.txt."]
    found = source.map(odd).check()
    assert [(each.rule, each.node, each.message) for each in found] == [
        ("data-passed-over", "arrays", "It left out b.txt."),
        ("data-notice", "Python", "There is a five."),
    ]


def test_mean_and_std_are_measured_without_the_augmentation():
    data = pictures()
    steps = [v.RandomRotation(45), v.RandomCrop(4), v.Rescale(1 / 255, 0), v.RandomErasing(1)]
    pipeline = reduce(fl.Dataset.map, steps, data).batch(4)._pipeline
    statistics, _ = Scan(pipeline.over(without_augmentation(pipeline.plan)), Cancel()).in_order()
    pixels = np.stack([row["image"] for row in data]).reshape(-1, 3) / 255
    np.testing.assert_allclose(moments(statistics)["image"], [pixels.mean(0), pixels.std(0)], rtol=1e-3)
