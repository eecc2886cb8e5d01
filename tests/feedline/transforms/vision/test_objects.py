"""Boxes, keypoints and masks stay on their objects."""

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.document.building.columns import automatic_columns
from support.scenes import COLUMNS, assert_on_their_objects, scene, scenes
from support.transform_laws import assert_fits

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")

UPRIGHT = [
    v.RandomHorizontalFlip(),
    v.VerticalFlip(),
    v.Resize((100, 120)),
    v.Resize(110, v.Inter.PILLINEAR),
    v.ResizeToFit(120),
    v.Letterbox((128, 100), 0),
    v.RandomResizedCrop(96, scale=(0.7, 1)),
    v.RandomCrop(80, 6, pad_if_needed=True),
    v.CenterCrop((70, 140)),
    v.Pad((1, 2, 3, 4)),
    v.Rotate(90, expand=True),
    v.RandomAffine(0, (-0.3, 0.3, -0.3, 0.3), (0.8, 1.2)),
    v.FilterBoxes(min_size=0.01),
]
TURNING = [
    v.RandomRotation(180),
    v.RandomRotation(40, expand=True),
    v.RandomAffine(20, shear=10),
    v.RandomPerspective(0.3, prob=1),
]


@pytest.mark.parametrize("seed", range(24))
def test_through_random_chains_everything_stays_on_its_painted_object(seed):
    rng, turns = np.random.default_rng(seed), seed % 2
    dataset = scenes(10).with_options(seed=seed)
    if seed % 3 == 0:
        dataset = dataset.shuffle().mosaic(128, fill_value=0, scale=(0.8, 1))
    for transform in rng.choice(UPRIGHT + TURNING * 2 * turns, 3):
        dataset = dataset.map(transform, COLUMNS)
    for row in dataset:
        assert_on_their_objects(row, slack=4, tight=not turns)  # each scaling may shift a mask by a pixel
        for name, value in row.items():
            assert_fits(value, dataset.schema[name])


def test_the_check_sees_an_annotation_that_was_left_behind():
    for name in ("boxes", "keypoints", "instances", "mask"):
        rows = scenes(5).map(v.HorizontalFlip(), [each for each in COLUMNS if each != name])
        with pytest.raises(AssertionError):
            assert_on_their_objects(list(rows)[4])


def pose(points):
    data = {"image": np.zeros((1, 20, 30, 3), np.uint8), "points": np.float32([points])}
    described = v.DescribeKeypoints(["nose", "Left eye", "Right eye"])
    return fl.arrays(data).with_roles(image="image").map(described, "points")


def test_a_flip_swaps_left_and_right_and_leaves_unplaced_points():
    (row,) = pose([[[0, 0, 0], [4, 5, 2], [10, 6, 1]]]).map(v.HorizontalFlip(), ["image", "points"])
    assert row["points"].tolist() == [[[0, 0, 0], [20, 6, 1], [26, 5, 2]]]


def test_a_point_that_a_crop_cuts_off_is_no_longer_visible():
    (row,) = pose([[3, 3, 2], [12, 5, 2], [25, 6, 1]]).map(v.Crop((2, 10), 10), ["image", "points"])
    assert row["points"].tolist() == [[0, 0, 0], [2, 3, 2], [0, 0, 0]]


def test_a_skeleton_must_fit_its_points():
    with pytest.raises(fl.PlanError, match="describes 3 points, but the column has 2"):
        _ = pose([[1, 1], [2, 2]]).schema


def test_a_lost_object_leaves_all_of_its_columns():
    whole = scene(4)
    row = list(scenes(5).map(v.Crop((0, 0), 40), COLUMNS))[4]
    (kept,) = np.flatnonzero((whole["boxes"][:, :2] < 40).all(axis=1))
    assert row["ids"].tolist() == [whole["ids"][kept]]
    assert np.array_equal(row["instances"], whole["instances"][[kept], :40, :40])
    assert np.array_equal(row["keypoints"], whole["keypoints"][[kept]])


def test_a_node_moves_every_annotation_unless_told_otherwise():
    assert set(automatic_columns(v.RandomCrop(8), scenes(5).schema)) >= set(COLUMNS) - {"ids"}


@pytest.mark.parametrize(
    "transform",
    [v.Pad(9, 7), v.Letterbox((99, 300)), v.Rotate(45), v.RandomCrop(200, pad_if_needed=True)],
    ids=repr,
)
def test_new_pixels_of_a_mask_get_its_ignore_value(transform):
    for value in 255, 9, None:
        row = next(iter(scenes(1).map(v.DescribeMask(value), "mask").map(transform, ["image", "mask"])))
        assert set(np.unique(row["mask"])) == {0, value or 0}


def test_a_batch_pads_a_mask_with_its_ignore_value():
    (batch,) = scenes(2).project(["mask"]).padded_batch(2)
    assert (batch["mask"] == 255).sum() == batch["mask"].size - scene(0)["mask"].size - scene(1)["mask"].size


def test_an_ignore_value_must_fit_the_mask():
    with pytest.raises(fl.PlanError, match="uint8 cannot hold -100"):
        _ = scenes(1).map(v.DescribeMask(-100), "mask").schema


FORMATS = {
    "xyxy": [10, 4, 30, 20],
    "xywh": [10, 4, 20, 16],
    "cxcywh": [20, 12, 20, 16],
    "xyxy_fraction": [0.125, 0.1, 0.375, 0.5],
    "xywh_fraction": [0.125, 0.1, 0.25, 0.4],
    "cxcywh_fraction": [0.25, 0.3, 0.25, 0.4],
}


def with_boxes(boxes):
    data = {"image": np.zeros((1, 40, 80, 3), np.uint8), "boxes": np.float32([boxes])}
    labels = {"labels": np.arange(len(boxes))[None]}
    return fl.arrays(data | labels).with_roles(image="image", boxes="boxes", labels="label")


@pytest.mark.parametrize("source", FORMATS)
def test_boxes_convert_between_all_formats_and_then_move_rightly(source):
    for target, expected in FORMATS.items():
        converted = with_boxes([FORMATS[source]]).map(v.ConvertBoxes(source, target))
        assert next(iter(converted))["boxes"][0] == pytest.approx(expected)
        moved = converted.map([v.HorizontalFlip(), v.Pad(5)], ["image", "boxes"])
        (row,) = moved.map(v.ConvertBoxes(target, "xyxy"))
        assert row["boxes"][0] == pytest.approx([55, 9, 75, 25])


def test_a_conversion_from_another_format_than_the_columns_is_refused():
    once = with_boxes([FORMATS["xyxy"]]).map(v.ConvertBoxes("xyxy", "xywh"))
    with pytest.raises(fl.PlanError, match="are xywh here, not xyxy"):
        list(once.map(v.ConvertBoxes("xyxy", "xywh")))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"min_size": 2}, [0, 1]),
        ({"min_area": 30}, [0, 2]),
        ({"min_area": 30.1}, [0]),
        ({"max_aspect": 2}, [0, 1]),
        ({"max_aspect": 1.9}, [0]),
    ],
)
@pytest.mark.parametrize("form", ["xyxy", "cxcywh"])
def test_boxes_are_filtered_with_their_labels(settings, kept, form):
    dataset = with_boxes([[0, 0, 20, 20], [4, 4, 6, 8], [0, 0, 30, 1], [5, 5, 5, 9]])
    (row,) = dataset.map(v.ConvertBoxes("xyxy", form)).map(v.FilterBoxes(**settings))
    assert row["labels"].tolist() == kept and len(row["boxes"]) == len(kept)


def test_letterbox_scales_and_centres():
    image, boxes = v.Letterbox(40)(np.zeros((40, 80, 3), np.uint8), np.float32([FORMATS["xyxy"]]))
    assert image[:, 0, 0].tolist() == [114] * 10 + [0] * 20 + [114] * 10
    assert boxes.tolist() == [[5, 12, 15, 20]]
    small = v.Letterbox(6, 9, scale_up=False, center=False)(np.zeros((2, 3), np.uint8))
    assert np.argwhere(small == 0).max(axis=0).tolist() == [1, 2]
