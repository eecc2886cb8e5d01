"""Policies, crops for evaluation, and the choice between MixUp and CutMix."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.cli import main
from support.pictures import picture
from support.rows import assert_same_rows
from support.transform_laws import assert_lawful

PHOTOS = Path(__file__).parents[4] / "assets/examples/data/photos"
GRID = np.arange(30, dtype=np.uint8).reshape(5, 6)
NEW = [
    v.AutoAugment(v.AutoAugmentPolicy.CIFAR10),
    v.RandomLighting(0.3),
    v.RandomGaussianBlur(3),
    v.UniformAugment([v.HorizontalFlip(), v.Invert(), v.RandomRotation(9)]),
    v.RandomSelectSubpolicy([[(v.Invert(), 0.5), (v.RandomRotation(9), 1)], [(v.VerticalFlip(), 0.2)]]),
    v.Letterbox(32),
    v.ResizeToFit(32),
    v.Resize(20, v.Inter.TORCHVISION, max_size=25, rounding="torchvision"),
    v.TenCrop(8, stacked=True),
]


def outcomes(transform, image, count=1000):
    return [row["image"] for row in fl.arrays({"image": np.array([image] * count)}).map(transform)]


@pytest.mark.parametrize("transform", NEW, ids=lambda each: each.kind)
def test_each_is_lawful_and_saves_and_exports(transform, tmp_path):
    photos = [picture(20 + n, 30, n) for n in range(8)]
    assert_lawful(transform, [photos], [fl.TensorSpec(np.uint8, (-1, -1, 3), "image", layout="HWC")])
    dataset = fl.image_folder(PHOTOS).take(4).map([v.Decode(), transform], "image")
    dataset.save(file := tmp_path / "a.feedline")
    assert main(["export", str(file), "-o", str(tmp_path / "script.py")]) == 0
    expected = list(dataset)
    assert_same_rows(fl.load(file), expected)
    assert_same_rows(runpy.run_path(str(tmp_path / "script.py"))["build"](), expected)


def test_the_crops_come_in_mindspores_order():
    assert [crop[0, 0] for crop in v.FiveCrop((2, 3))(GRID)] == [0, 3, 18, 21, 14]
    assert v.TenCrop((2, 3), stacked=True)(GRID)[5:, 0, 0].tolist() == [5, 2, 23, 20, 15]
    assert [crop[0, 0] for crop in v.TenCrop((2, 3), True)(GRID)[5:]] == [24, 27, 6, 9, 14]
    with pytest.raises(fl.FeedlineError, match="5 x 6"):
        v.FiveCrop(6)(GRID)


def test_crops_become_columns_or_one_stack_that_later_transforms_take():
    images = fl.arrays({"image": [picture(20, 30)] * 2})
    (row, _) = images.map(v.FiveCrop(8), "image", list("abcde"))
    (batch,) = images.map([v.FiveCrop(8, stacked=True), v.HWC2CHW()]).batch(2)
    assert np.array_equal(batch["image"][0], [row[name].transpose(2, 0, 1) for name in "abcde"])


def test_uniform_augment_applies_each_pick_half_of_the_time():
    adding = [v.Rescale(1, amount) for amount in (1, 10, 100)]
    sums = Counter(int(each[0, 0]) for each in outcomes(v.UniformAugment(adding), np.zeros((2, 2), "f")))
    expected = {0: 250} | dict.fromkeys((1, 10, 100), 167) | dict.fromkeys((11, 101, 110), 83)
    assert sums == pytest.approx(expected, abs=40)


def test_a_subpolicy_applies_each_transform_by_its_chance():
    a, b, c = (v.Rescale(1, amount) for amount in (1, 10, 100))
    policy = v.RandomSelectSubpolicy([[(a, 0.3), (b, 1)], [(c, 0.8)]])
    sums = Counter(int(each[0, 0]) for each in outcomes(policy, np.zeros((2, 2), "f")))
    assert sums == pytest.approx({11: 150, 10: 350, 100: 400, 0: 100}, abs=45)
    with pytest.raises(fl.PlanError, match="3 transforms, but 1 chances"):
        v.RandomSelectSubpolicy([a, b, c], [[0.5]])


def test_lighting_shifts_along_imagenets_colours():
    shifts = np.array(outcomes(v.RandomLighting(0.2), np.full((1, 1, 3), 128, np.uint8)))[:, 0, 0] - 128.0
    assert shifts.std(axis=0) == pytest.approx([6.4, 6.5, 6.6], abs=0.4)  # as MindSpore 2.10 gives
    assert (shifts[:, 0] - shifts[:, 2]).std() == pytest.approx(1.45, abs=0.15)


def test_mixup_or_cutmix_gives_each_batch_one_of_them_with_labels_that_fit():
    data = {"image": np.float32([0, 1] * 600)[:, None, None, None] * np.ones((3, 16, 16), "f")}
    dataset = fl.arrays(data | {"label": np.tile(np.eye(2, dtype=np.int32), (600, 1))}).batch(12)
    ways = Counter()
    for batch in dataset.map(v.MixUpOrCutMix(prob=0.8, switch_prob=0.25), ["image", "label"]):
        images = batch["image"]
        assert images.mean(axis=(1, 2, 3)) == pytest.approx(batch["label"][:, 1], abs=1e-5)
        assert (images[:, 0] == images[:, 2]).all()
        is_pasted = images.std(axis=(1, 2, 3)).max() > 0.01
        ways["cutmix" if is_pasted else "mixup" if (batch["label"] % 1).any() else "none"] += 1
    assert ways == pytest.approx({"mixup": 60, "cutmix": 20, "none": 20}, abs=12)
