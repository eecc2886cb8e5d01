"""Columns that a transform may have misread are named, and right ones are not."""

import warnings

import numpy as np
import pytest

import feedline as fl
from feedline import transforms
from feedline import vision as v
from support.pictures import picture

IMAGE = picture(32, 48)
PLANES = np.ascontiguousarray(IMAGE.transpose(2, 0, 1))
POINTS = np.float32([[3, 4], [10, 20]])


def rows(**columns):
    return fl.arrays({name: np.array([value] * 2) for name, value in columns.items()})


def flipped(name, value, role=None):
    dataset = rows(image=IMAGE, **{name: value}).with_roles({"image": "image", name: role})
    return dataset.map(v.HorizontalFlip(), ["image", name])


def said(dataset):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            list(dataset)
        except fl.DataError as error:
            return [str(error)]
    return [str(each.message) for each in caught if each.category is fl.DataWarning]


def assert_says(dataset, words):
    messages = said(dataset)
    assert [words in message for message in messages] == [True] if words else not messages, messages


@pytest.mark.parametrize(
    ("role", "value", "words"),
    [
        ("boxes", [[30, 20, 5, 5]], 'ConvertBoxes("xywh", "xyxy")'),
        ("boxes", [[0.5, 0.5, 0.2, 0.2]], "If they are fractions"),
        ("boxes", [[20, 30, 200, 220]], "annotated at another size"),
        ("boxes", [[0, 0, 1, 1]], ""),
        ("boxes", [[-2, 0, 50, 33], [5, 5, 5, 5]], ""),
        ("keypoints", POINTS / 48, "If they are fractions"),
        ("keypoints", [[[100, 4, 2]]], "annotated at another size"),
        ("keypoints", [[[100, 4, 0], [50, 33, 1], [0, 0, 0]]], ""),
        ("keypoints", POINTS, ""),
        ("mask", np.zeros((16, 24)), "the mask listed with it is 16 x 24"),
        ("instances", np.zeros((1, 16, 24)), "instance masks are 16 x 24"),
    ],
)
def test_annotations_that_do_not_fit_their_image(role, value, words):
    assert_says(flipped("marks", np.float32(value), role), words)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("marks", POINTS, "it has no role"),
        ("marks", np.ones((1, 2, 3)), "moved as an image only because of its shape"),
        ("features", [[1, 2, 3, 4]], "moved as boxes only because of its shape"),
        ("landmarks", POINTS.ravel(), "was not moved"),
        ("bbox", [1, 2, 3, 4], "was not moved"),
        ("boxes", [[1, 2, 3, 4]], ""),
        ("num_keypoints", [17, 3], ""),
        ("depth", np.ones((32, 48)), ""),
    ],
)
def test_a_shape_is_not_taken_for_a_role_without_a_word(name, value, words):
    assert_says(flipped(name, np.float32(value)), words)


@pytest.mark.parametrize(
    ("name", "role", "found"),
    [("face_landmarks", None, True), ("kpts", None, True), ("a", "keypoints", True), ("scores", None, False)],
)
def test_the_checker_finds_points_that_a_flip_leaves_behind(name, role, found):
    dataset = rows(image=IMAGE, **{name: POINTS}).with_roles({"image": "image", name: role})
    findings = dataset.map(v.RandomHorizontalFlip(), "image").check()
    assert any(f.rule == "geometry-leaves-annotations" and name in f.message for f in findings) == found


@pytest.mark.parametrize("transform", [v.ToTensor(), v.HWC2CHW(), v.CutOut(2)], ids=repr)
def test_an_image_whose_channels_are_first_is_not_read_otherwise_without_a_word(transform):
    assert_says(rows(image=PLANES).map(transform), "seem to be first")
    assert_says(rows(image=IMAGE).map(lambda x: x.transpose(2, 0, 1)).map(transform), "seem to be first")
    assert_says(rows(image=IMAGE).map(transform), "")


def test_to_tensor_says_that_it_leaves_16_bit_pixels_above_1():
    assert_says(rows(image=IMAGE * np.uint16(257)).map(v.ToTensor()), "16-bit")
    assert_says(rows(image=IMAGE.astype(np.uint16)).map(v.ToTensor()), "")


def test_cutmix_asks_too():
    batches = rows(image=PLANES, label=np.float32([0, 1])).batch(2)
    assert_says(batches.map(v.CutMixBatch(v.ImageBatchFormat.NHWC), ["image", "label"]), "seem to be first")
    assert_says(batches.map(v.CutMixBatch(v.ImageBatchFormat.NCHW), ["image", "label"]), "")


def test_many_bands_need_their_layout():
    bands = rows(image=np.zeros((13, 32, 48), np.float32))
    assert_says(bands.map(v.Resize((8, 8))), "DescribeImage")
    assert_says(described := bands.map([v.DescribeImage("CHW"), v.Resize((8, 8))]), "")
    assert next(iter(described))["image"].shape == (13, 8, 8)


@pytest.mark.parametrize(("name", "role"), [("y", "label"), ("ner_tags", None), ("y", "mask")])
def test_padding_with_a_class(name, role):
    dataset = fl.arrays({name: [np.array([1]), np.array([0, 2])]}).with_roles({name: role})
    for padded in dataset.padded_batch(2), dataset.map(transforms.PadEnd([3])):
        assert_says(padded, "padded with 0, which is also a class")
    assert_says(dataset.padded_batch(2, pad_value=-100), "")
    assert_says(dataset.padded_batch(2, lengths=True), "")
    assert_says(dataset.padded_batch(1), "")
    assert_says(dataset.map(transforms.PadEnd([3], 0)), "")


def test_pad_end_takes_a_masks_ignore_value():
    (row, _) = rows(mask=np.uint8([[1]])).map([v.DescribeMask(255), transforms.PadEnd([1, 2])])
    assert row["mask"].tolist() == [[1, 255]]
