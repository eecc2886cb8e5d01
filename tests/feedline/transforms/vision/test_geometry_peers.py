"""Geometry and policies against Albumentations, torchvision and MindSpore."""

import os
from collections import Counter

import cv2
import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.transforms.vision.learned_policies import subpolicies
from support.peers import run_peer
from support.pictures import picture
from support.scenes import COLUMNS, ROLES, scene

pytestmark = pytest.mark.peers


def ours(transform, row):
    dataset = fl.arrays({name: [value] for name, value in row.items()}).with_roles(ROLES)
    return next(iter(dataset.map(transform, COLUMNS)))


def photo_scene(number):
    row = scene(number)
    return row | {"image": picture(*row["mask"].shape, number)}


@pytest.fixture(scope="module")
def albumentations():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    return pytest.importorskip("albumentations")


@pytest.mark.parametrize(
    ("transform", "make", "shift"),
    [
        # It mirrors the indices of pixels: x becomes w - 1 - x there, and w - x here.
        (v.HorizontalFlip(), lambda a: [a.HorizontalFlip(p=1)], (1, 0)),
        (v.VerticalFlip(), lambda a: [a.VerticalFlip(p=1)], (0, 1)),
        (v.Resize((70, 150)), lambda a: [a.Resize(70, 150)], 0),
        (v.Resize(64, rounding="albumentations"), lambda a: [a.SmallestMaxSize(64)], 0),
        (v.ResizeToFit(80), lambda a: [a.LongestMaxSize(80)], 0),
        (v.Crop((5, 20), (38, 60)), lambda a: [a.Crop(20, 5, 80, 43)], 0),
        (v.CenterCrop(60), lambda a: [a.CenterCrop(60, 60)], 0),
        (v.Pad((1, 2, 3, 4), 9), lambda a: [a.Pad((1, 2, 3, 4), fill=9)], 0),
        (
            v.Letterbox(160),
            lambda a: [
                a.LongestMaxSize(160),
                a.PadIfNeeded(160, 160, border_mode=cv2.BORDER_CONSTANT, fill=114),
            ],
            0,
        ),
    ],
    ids=lambda each: getattr(each, "kind", ""),
)
@pytest.mark.parametrize("number", [3, 4, 9])
def test_albumentations_moves_everything_alike(albumentations, transform, make, shift, number):
    row = photo_scene(number)
    theirs = albumentations.Compose(
        make(albumentations),
        bbox_params=albumentations.BboxParams("pascal_voc", ["labels"]),
        keypoint_params=albumentations.KeypointParams("xy", remove_invisible=False),
    )(
        image=row["image"],
        mask=row["mask"],
        masks=row["instances"].astype(np.uint8),
        bboxes=row["boxes"],
        labels=row["labels"],
        keypoints=row["keypoints"].reshape(-1, 3)[:, :2],
    )
    mine = ours(transform, row)
    kept = np.isin(row["labels"], mine["labels"])
    assert np.array_equal(mine["image"], theirs["image"]) and np.array_equal(mine["mask"], theirs["mask"])
    assert np.array_equal(mine["instances"], np.asarray(theirs["masks"])[kept])
    assert mine["labels"].tolist() == list(theirs["labels"])
    assert mine["boxes"] == pytest.approx(theirs["bboxes"], abs=1e-3)
    points, seen = theirs["keypoints"].reshape(-1, 3, 2)[kept] + shift, mine["keypoints"][..., 2] > 0
    assert np.array_equal(seen, ((points >= 0) & (points < mine["mask"].shape[::-1])).all(axis=2))
    # It scales points by the ratio that it was asked for, and not by that of the rounded sizes.
    assert mine["keypoints"][seen, :2] == pytest.approx(
        points[seen], abs=0.5 * ("Size" in repr(make(albumentations))) + 1e-3
    )


@pytest.fixture(scope="module")
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


@pytest.mark.parametrize(
    ("transform", "name", "arguments"),
    [
        (v.Resize(48, v.Inter.TORCHVISION, rounding="torchvision"), "resize", {"size": 48}),
        (v.Resize((30, 200), v.Inter.PILLINEAR), "resize", {"size": (30, 200)}),
        (v.CenterCrop((61, 64), rounding="torchvision"), "center_crop", {"output_size": (61, 64)}),
        (v.Rotate(90, expand=True), "rotate", {"angle": 90, "expand": True}),
        (v.Rotate(25), "rotate", {"angle": 25}),
        (
            v.Affine(10, (0, 0), 1.2, (8, 0)),
            "affine",
            {"angle": 10, "translate": [0, 0], "scale": 1.2, "shear": [8, 0]},
        ),
    ],
    ids=lambda each: getattr(each, "kind", ""),
)
@pytest.mark.parametrize("number", [4, 9])
def test_torchvision_moves_images_and_boxes_alike(v2, transform, name, arguments, number):
    from torchvision import tv_tensors

    row, function = photo_scene(number), getattr(v2.functional, name)
    mine = ours(transform, row)
    image = function(tv_tensors.Image(row["image"].transpose(2, 0, 1).copy()), **arguments).numpy()
    differs = np.abs(image.transpose(1, 2, 0) - mine["image"].astype(int)) > 1
    assert differs.mean() <= (0.002 if name in ("rotate", "affine") else 0)  # ties for the nearest pixel
    boxes = tv_tensors.BoundingBoxes(row["boxes"], format="XYXY", canvas_size=row["mask"].shape)
    moved = function(boxes, **arguments).numpy()[np.isin(row["labels"], mine["labels"])]
    assert mine["boxes"] == pytest.approx(moved, abs=1e-3)


@pytest.mark.parametrize("policy", v.AutoAugmentPolicy)
def test_the_learned_policies_are_torchvisions(v2, policy):
    theirs = [step for pair in v2.AutoAugment(v2.AutoAugmentPolicy(policy.value))._policies for step in pair]
    mine = zip(*(each.ravel().tolist() for each in subpolicies(policy.value)), strict=True)
    assert [(name.replace("_", "").replace("saturation", "color"), *rest) for name, *rest in mine] == [
        (name.lower(), chance, level or 0) for name, chance, level in theirs
    ]


RANDOM = [
    *(f"v.AutoAugment(v.AutoAugmentPolicy.{name})" for name in ("IMAGENET", "CIFAR10", "SVHN")),
    "v.UniformAugment([v.HorizontalFlip(), v.Invert(), v.Solarize(100), v.Posterize(2)], 2)",
    "v.RandomSelectSubpolicy([[(v.HorizontalFlip(), 0.3), (v.Invert(), 1)], [(v.VerticalFlip(), 0.8)]])",
    "v.RandomLighting(0.2)",
]
IN_MINDSPORE = """
import sys
import numpy as np
import mindspore.dataset as ds
import mindspore.dataset.vision as v
from PIL import Image

ds.config.set_seed(1)
images, made = np.load(sys.argv[1]), {}
for code in sys.argv[3:]:
    rows = ds.NumpySlicesDataset({"image": images}, shuffle=False).map(eval(code), num_parallel_workers=1)
    made[code] = [row[0] for row in rows.create_tuple_iterator(num_epochs=1, output_numpy=True)]
photo = Image.fromarray(images[0])
made["crops"] = [*v.FiveCrop((9, 13))(photo), *v.TenCrop((9, 13))(photo), *v.TenCrop((9, 13), True)(photo)]
np.savez(sys.argv[2], **{name: np.array(each) for name, each in made.items()})
"""
IMAGES = np.array([picture(24, 32) // 4 * 3 + 20] * 6000)


@pytest.fixture(scope="module")
def mindspore(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mindspore")
    np.save(folder / "images.npy", IMAGES)
    run_peer("mindspore", IN_MINDSPORE, folder / "images.npy", folder / "made.npz", *RANDOM)
    with np.load(folder / "made.npz") as made:
        return dict(made)


def drawn(code):
    return np.array([row["image"] for row in fl.arrays({"image": IMAGES}).map(eval(code))])


def distinct(images):
    counts = Counter(image.tobytes() for image in images)
    return np.array([np.frombuffer(each, np.uint8) for each in counts], np.int16), np.array(
        list(counts.values())
    )


@pytest.mark.parametrize("code", RANDOM[:-1])
def test_each_image_of_mindspore_comes_as_often_here(mindspore, code):
    # MindSpore 2.10 shifts by pixels times the image's size, which leaves only the fill. Those are left out.
    theirs, their_counts = distinct(image for image in mindspore[code] if image.std())
    mine, my_counts = distinct(drawn(code))
    distances = np.array([np.abs(mine - image).mean(axis=1) for image in theirs])
    assert distances.min(axis=1)[their_counts > 10].max() < 0.3
    is_near = distances < 0.3
    alike = (is_near @ is_near.T) @ their_counts
    assert (np.abs(is_near @ my_counts - alike) < 5 * np.sqrt(2 * alike) + 5).all()


def test_lighting_varies_as_in_mindspore(mindspore):
    theirs, mine = (
        (each - IMAGES.astype(float)).mean(axis=(1, 2)) for each in (mindspore[RANDOM[-1]], drawn(RANDOM[-1]))
    )
    assert np.linalg.eigvalsh(np.cov(mine.T)) == pytest.approx(np.linalg.eigvalsh(np.cov(theirs.T)), rel=0.1)
    assert np.corrcoef(mine.T) == pytest.approx(np.corrcoef(theirs.T), abs=0.005)


def test_the_crops_are_mindspores(mindspore):
    crops = v.FiveCrop((9, 13)), v.TenCrop((9, 13)), v.TenCrop((9, 13), True)
    assert np.array_equal([each for crop in crops for each in crop(IMAGES[0])], mindspore["crops"])
