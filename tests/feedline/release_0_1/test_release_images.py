"""What release 0.1 made of images.

Transforms that only move or look up pixels must give the same bytes on any machine. The others run kernels
of OpenCV, Pillow and NumPy whose rounding may depend on the version and the CPU. Their bytes are compared
where those libraries, called directly, give what they gave at the recording. Everywhere, the mean colours
of each result's quarters must be close, which shows another draw but not another rounding.
"""

import hashlib
import io
import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision as v
from support.rows import frozen

FIXTURES = Path(__file__).with_name("fixtures")
RECORDED = FIXTURES / "images.json"
PHOTOS = FIXTURES / "data" / "photos"


def pixels(number, height=24, width=32):
    """Slopes with some grain, made without a generator, whose values NumPy is free to change."""
    y, x = np.mgrid[:height, :width]
    slopes = np.stack([x * 190 // width, y * 170 // height, (width - x + y) * 150 // (width + height)], -1)
    grain = (x * x * 7 + y * y * 13 + x * y * (number + 3)) % 23
    return (np.roll(slopes, number, -1) + grain[..., None] + 9 + number).astype(np.uint8)


def images():
    return fl.arrays({"image": np.stack([pixels(n) for n in range(4)])}).with_roles(image="image")


def annotated():
    columns = {
        "image": np.stack([pixels(n) for n in range(4)]),
        "mask": np.stack([pixels(n)[..., 0] // 40 for n in range(4)]),
        "boxes": [np.array([[n, 2, 20, 15], [25, 17, 31, 23], [1, 1, 4, 5]], np.float32) for n in range(4)],
        "labels": [np.arange(3, dtype=np.int32)] * 4,
    }
    return fl.arrays(columns).with_roles(image="image", mask="mask", boxes="boxes", labels="label")


def on_images(*transforms):
    return images, lambda ds: ds.map(list(transforms), "image")


def on_annotated(*transforms):
    return annotated, lambda ds: ds.map(list(transforms), ["image", "mask", "boxes", "labels"])


def on_photos(*transforms):
    return lambda: fl.image_folder(PHOTOS), lambda ds: ds.map(list(transforms), "image")


def on_batches(transform):
    def batches():
        rows = {"image": np.stack([pixels(n) for n in range(12)]), "label": np.eye(12, dtype=np.float32)}
        return fl.arrays(rows).with_roles(image="image", label="label").batch(3)

    return batches, lambda ds: ds.map(transform, ["image", "label"])


PILCUBIC = v.Inter.PILCUBIC
FLIPS = v.RandomHorizontalFlip(), v.RandomVerticalFlip()
TO_TENSOR = v.Normalize([124, 116, 104], [58, 57, 57]), v.HWC2CHW()

EXACT = {
    "CutOut": on_images(v.CutOut(6, 2)),
    "RandomCrop": on_images(v.RandomCrop(16, padding=3)),
    "RandomErasing": on_images(v.RandomErasing(0.8)),
    "RandomHorizontalFlip": on_images(v.RandomHorizontalFlip()),
    "RandomInvert": on_images(v.RandomInvert()),
    "RandomPosterize": on_images(v.RandomPosterize((1, 7))),
    "RandomSolarize": on_images(v.RandomSolarize()),
    "RandomVerticalFlip": on_images(v.RandomVerticalFlip()),
    "annotations, flips": on_annotated(*FLIPS),
    "annotations, crop and flips": on_annotated(v.RandomCrop(16, padding=2), *FLIPS),
}
ROUNDED = {
    "CutMixBatch": on_batches(v.CutMixBatch(v.ImageBatchFormat.NHWC, prob=0.8)),
    "MixUpBatch": on_batches(v.MixUpBatch()),
    "RandAugment": on_images(v.RandAugment()),
    "RandAugment, strong and linear": on_images(v.RandAugment(4, 20, interpolation=v.Inter.LINEAR)),
    "RandomAdjustSharpness": on_images(v.RandomAdjustSharpness(4)),
    "RandomAffine": on_images(v.RandomAffine(30, (0.1, 0.2), (0.8, 1.2), 10)),
    "RandomAutoContrast": on_images(v.RandomAutoContrast()),
    "RandomColor": on_images(v.RandomColor()),
    "RandomColorAdjust": on_images(v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1)),
    "RandomColorAdjust, no hue": on_images(v.RandomColorAdjust(0.4, 0.4, 0.4)),
    "RandomCropDecodeResize": on_photos(v.RandomCropDecodeResize(24)),
    "RandomEqualize": on_images(v.RandomEqualize()),
    "RandomErasing, normalized": on_images(*TO_TENSOR, v.RandomErasing(0.8)),
    "RandomErasing, noise": on_images(*TO_TENSOR, v.RandomErasing(0.8, value="random")),
    "RandomGrayscale": on_images(v.RandomGrayscale(0.5)),
    "RandomPerspective": on_images(v.RandomPerspective(prob=0.8)),
    "RandomResizedCrop": on_images(v.RandomResizedCrop(16)),
    "RandomRotation": on_images(v.RandomRotation(60)),
    "RandomSharpness": on_images(v.RandomSharpness()),
    "TrivialAugmentWide": on_images(v.TrivialAugmentWide()),
    "annotations, resized crop and flips": on_annotated(v.RandomResizedCrop(16, (0.3, 1)), *FLIPS),
    "decode, linear crop": on_photos(v.Decode(), v.RandomResizedCrop(24)),
    "decode, pilcubic crop": on_photos(v.Decode(), v.RandomResizedCrop(24, interpolation=PILCUBIC)),
    "decode, enlarging linear crop": on_photos(v.Decode(), v.RandomResizedCrop(75)),
    "decode, enlarging pilcubic crop": on_photos(v.Decode(), v.RandomResizedCrop(75, interpolation=PILCUBIC)),
    "decode, whole recipe": on_photos(
        v.Decode(),
        v.RandomResizedCrop(32, interpolation=PILCUBIC),
        v.RandomHorizontalFlip(),
        v.RandAugment(),
        v.RandomColorAdjust(0.4, 0.4, 0.4),
        *TO_TENSOR,
        v.RandomErasing(),
    ),
}
RECIPES = EXACT | ROUNDED

SETTINGS = {
    "alone": lambda ds, op: op(ds),
    "repeat": lambda ds, op: op(ds).repeat(2),
    "zip": lambda ds, op: op(fl.zip(ds, fl.arrays({"y": np.arange(4, dtype=np.int64)}))),
    "concat": lambda ds, op: op(fl.concat(ds, ds.take(2))),
    "mix": lambda ds, op: op(fl.mix([ds, ds.take(2)])),
    "flat_map": lambda ds, op: op(
        fl.zip(ds.take(2), fl.arrays({"y": np.arange(2, dtype=np.int64)})).flat_map(lambda y: [y, y], "y")
    ),
    "shard": lambda ds, op: op(ds.shard(2, 1)),
}


def rows_of(name, setting="alone", optimize=True, epochs=2):
    source, op = RECIPES[name]
    ds = SETTINGS[setting](source(), op).with_options(seed=11).with_passes(optimize=optimize)
    return [row for epoch in ds.epochs(epochs) for row in epoch]


def digest(values):
    return hashlib.sha256(repr([frozen(value) for value in values]).encode()).hexdigest()[:12]


def digests(name):
    found = {setting: digest(rows_of(name, setting)) for setting in SETTINGS}
    if "Augment" in name:  # enough rows to draw each of the policy's ops, with either sign
        found["40 epochs"] = digest(rows_of(name, epochs=40))
    return found


def colours(name):
    """For each row, the mean colours of its quarters, on a scale of about 255."""
    means = []
    for row in rows_of(name):
        image = row["image"].reshape(-1, *row["image"].shape[-3:])[0]
        if image.shape[-1] != 3:
            image = image.transpose(1, 2, 0) * 58
        quarters = [part for half in np.array_split(image, 2) for part in np.array_split(half, 2, axis=1)]
        means += [round(float(mean)) for part in quarters for mean in part.mean((0, 1))]
    return means


@cache
def libraries():
    """A digest of what the libraries compute, with no code of Feedline's in between."""
    image, rng = pixels(1, 61, 83), np.random.Generator(np.random.PCG64(1))
    matrix = np.array([[0.93, 0.31, -2.2], [-0.27, 1.04, 3.6], [0.001, 0.002, 1]])
    results = [rng.beta(1, 1, 8), rng.permutation(8), rng.integers(0, 99, 8), rng.standard_normal(8)]
    for way in (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC):
        results += [cv2.resize(image, size, interpolation=way) for size in ((24, 24), (101, 75))]
        results.append(cv2.warpAffine(image, matrix[:2], (83, 61), flags=way))
        results.append(cv2.warpPerspective(image, matrix, (83, 61), flags=way))
    for code in (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_HSV2RGB_FULL):
        results += [cv2.cvtColor(each, code) for each in (image, image / np.float32(255))]
    results.append(cv2.addWeighted(image, 1.3, image[::-1].copy(), -0.3, 0))
    results.append(cv2.filter2D(image, -1, np.full((3, 3), 1 / 9)))
    results.append(np.asarray(Image.fromarray(image).resize((24, 75), Image.Resampling.BICUBIC)))
    results += [np.asarray(Image.open(io.BytesIO(f.read_bytes()))) for f in sorted(PHOTOS.glob("*/*"))]
    return digest(results)


def record():
    values = {name: digests(name) for name in RECIPES} | {f"{n}: colours": colours(n) for n in ROUNDED}
    return {RECORDED: {"libraries": libraries(), **values}}


@cache
def recorded():
    return json.loads(RECORDED.read_bytes())


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_the_bytes_of_the_release(name):
    if name in ROUNDED and libraries() != recorded()["libraries"]:
        pytest.skip("OpenCV, Pillow or NumPy compute other values here than at the recording")
    assert digests(name) == recorded()[name]
    assert digest(rows_of(name, optimize=False)) == recorded()[name]["alone"]


@pytest.mark.parametrize("name", ROUNDED)
def test_a_recipe_gives_the_colours_of_the_release_with_any_libraries(name):
    np.testing.assert_allclose(colours(name), recorded()[f"{name}: colours"], rtol=0, atol=4)
