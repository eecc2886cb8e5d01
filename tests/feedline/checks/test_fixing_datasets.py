"""Fixes on datasets that were built in Python, and datasets that are checked beside each other."""

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as t
from feedline import vision as v
from feedline.checks import check_document
from support.checking import pictures, rules, saved

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NORMALIZE = v.Normalize([120, 115, 100], [58, 57, 57])
FLIP = v.RandomHorizontalFlip()


def images(ds):
    return [row["image"].tolist() for row in ds]


def test_a_fix_gives_the_dataset_that_one_would_have_written():
    data = pictures()
    wrong = data.map([v.Resize(4), FLIP]).cache().batch(4).with_options(seed=3)
    (finding,) = wrong.check()
    right = data.map(v.Resize(4)).cache().map(FLIP).batch(4).with_options(seed=3)
    mended = finding.fix(wrong)
    assert [images(mended), images(mended)] == [images(right), images(right)]
    assert (finding.origin, mended.check(), rules(wrong.check())) == ("", [], [finding.rule])


def test_the_fixes_of_one_check_apply_in_turn_around_code_that_cannot_be_saved():
    class Dim:
        def __call__(self, image):
            return image // 2

    ds = pictures().map(t.RandomApply([Dim()], 1), "image").map(FLIP).cache().batch(4).shuffle()
    ds = fl.zip(
        ds, pictures().map(v.Normalize(MEAN, STD)).rename("image", "b").project("b").batch(4).repeat()
    )
    ds = ds.take(2).with_options(purpose="train")
    found = [each for each in ds.check() if each.fix and each.rule != "zip-misaligned"]
    assert {"batch-before-shuffle", "cache-freezes-randomness", "normalize-units"} <= set(rules(found))
    for each in found:
        ds = each.fix(ds)
    assert not set(rules(found)) & set(rules(ds.check())) - {"split-after-shuffle"}
    assert next(iter(ds))["image"].max() <= 127


def test_a_fix_reaches_into_a_container_and_keeps_its_functions():
    seen = []
    ds = pictures().map(t.RandomApply([v.Normalize(MEAN, STD), lambda x: seen.append(1) or x], 1), "image")
    mended = ds.check(sample=False)[0].fix(ds)
    assert np.abs(next(iter(mended))["image"]).max() < 3
    assert seen


def test_a_fix_refuses_another_dataset():
    (finding,) = pictures().map(FLIP).cache().check()
    with pytest.raises(fl.DocumentError, match="not here"):
        finding.fix(pictures().map(FLIP).cache())


def test_a_fix_of_a_split_takes_all_its_parts_or_warns():
    data = fl.arrays({"id": np.arange(48), "label": np.repeat(np.arange(8), 6)})
    train, val = data.split([0.85, 0.15])
    (finding,) = val.check()
    with pytest.warns(fl.DataWarning, match="all parts"):
        finding.fix(val)
    train, val = finding.fix(train, val)
    assert sorted(int(row["id"]) for part in (train, val) for row in part) == list(range(48))
    assert len({int(row["label"]) for row in val}) == 8


@pytest.mark.parametrize("options", [{}, {"purpose": "eval"}])
def test_validation_gets_the_normalization_of_training(options):
    train, val = pictures(40).split([0.8, 0.2])
    train, val = train.shuffle().map([FLIP, NORMALIZE]).batch(4), val.batch(4).with_options(**options)
    (finding,) = train.check(val)
    assert finding.rule == "evaluation-pixels-differ"
    assert val.check(train) == [finding]
    wanted = (next(iter(val))["image"] - np.array(NORMALIZE.mean)) / NORMALIZE.std
    val = finding.fix(val)
    np.testing.assert_allclose(next(iter(val))["image"], wanted, atol=1e-5)
    assert train.check(val) == []


def test_a_normalization_in_a_function_is_missed_in_validation_too():
    def scaled(image):
        return image / 255

    train, val = pictures(40).split([0.8, 0.2])
    train = train.shuffle().map(scaled, "image").batch(4)
    (finding,) = train.check(val.batch(4))
    assert "from 0 to 1 in the Output 'training', but from 0 to 255" in finding.message
    assert train.check(val.map(scaled, "image").batch(4)) == []


@pytest.mark.parametrize("mixing", [v.MixUpBatch(), t.RandomChoice([v.MixUpBatch(), v.CutMixBatch("NHWC")])])
def test_mixup_gets_its_one_hot(mixing, tmp_path):
    ds = pictures(classes=3).batch(4).map(mixing, ["image", "label"])
    (finding,) = ds.check()
    assert finding.rule == "mixing-needs-one-hot"
    assert next(iter(finding.fix(ds)))["label"].shape == (4, 3)
    document = saved(ds, tmp_path)
    (drawn,) = check_document(document)
    assert check_document(drawn.fix(document)) == []


def test_an_error_without_a_fix_is_raised():
    with pytest.raises(fl.PlanError, match="nothing"):
        pictures().map(FLIP, "nothing").check()


@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (lambda data: [data.block_shuffle(50).batch(4)], "class-imbalance"),
        (lambda data: [data.block_shuffle(50).cache()], "cache-freezes-randomness"),
        (
            lambda data: [data.map(lambda x, rng: rng.permutation([x])[0], "id").block_shuffle(50).cache()],
            "cache-freezes-randomness",
        ),
        (lambda data: data.split([0.5, 0.5], by="group"), "split-lacks-class"),
    ],
)
def test_no_fix_gives_a_pipeline_that_is_refused(build, rule):
    label = np.repeat([0, 1], [200, 4])
    parts = build(fl.arrays({"id": np.arange(204), "group": np.arange(204) // 10, "label": label}))
    found = parts[0].check(*parts[1:])
    assert rule in rules(found)
    for fix in (each.fix for each in found if each.fix):
        assert all(list(each) for each in (fix(*parts) if parts[1:] else [fix(*parts)]))


def test_copies_that_a_split_by_a_column_keeps_together_are_no_leak():
    data = fl.arrays({"id": np.arange(40)})
    assert rules((data + data).split([0.5, 0.5])[0].check()) == ["split-after-copies"]
    assert (data + data).split([0.5, 0.5], by="id")[0].check() == []
