"""The compiled colour jitter against `tones.py`. FEEDLINE_FUZZ asks for more cases."""

import os

import cv2
import numpy as np
import pytest

from feedline import vision as v
from feedline.native.colors import Recipe, adjust
from feedline.transforms.vision import native_tones
from feedline.transforms.vision.kernels import describe
from feedline.transforms.vision.native_tones import JITTERS, can_jitter, jittered, jittered_each
from feedline.transforms.vision.tones import Tones

TIMES = max(int(os.environ.get("FEEDLINE_FUZZ", "0")) // 300, 1)
PIXEL = np.zeros((1, 1, 3), np.uint8)
pytestmark = pytest.mark.skipif(
    not adjust({0: Recipe(PIXEL, PIXEL, [("brightness", 1)])}, False), reason="the kernel cannot run"
)


def some_steps(rng):
    def amount(name):
        if name == "hue":
            return rng.uniform(-0.5, 0.5)
        return rng.choice(
            [rng.uniform(0, 2), rng.integers(21) / 10, 2 ** rng.uniform(0, 24)], p=[0.5, 0.4, 0.1]
        )

    return [
        (name, float(amount(name))) for name in rng.permutation(list(JITTERS))[: rng.integers(5)].tolist()
    ]


@pytest.mark.parametrize("is_bgr", [False, True])
def test_jitter_gives_the_plain_bytes_and_leaves_its_input(is_bgr):
    assert can_jitter()
    rng, meaning = np.random.default_rng(0), Tones(0, 255, True, is_bgr)
    sizes = np.exp(rng.uniform(0, 4.5, (1500 * TIMES, 2))).astype(int)
    images = [rng.integers(0, 256, (*size, 3), np.uint8) for size in sizes]
    copies, steps = [image.copy() for image in images], [some_steps(rng) for _ in images]
    for image, copy, own, result in zip(
        images, copies, steps, jittered_each(images, meaning, steps), strict=True
    ):
        assert np.array_equal(result, jittered(copy, meaning, own)), (image.shape, own)
        assert np.array_equal(image, copy)


def test_every_colour_has_opencvs_hsv():
    colours = np.ascontiguousarray(np.indices((256, 256, 256), np.uint8).transpose(1, 2, 3, 0)).reshape(
        4096, -1, 3
    )
    expected = cv2.cvtColor(colours, cv2.COLOR_RGB2HSV_FULL)
    assert np.array_equal(adjust({0: Recipe(colours, colours, [("hsv", 0)])}, False)[0], expected)


def test_a_blend_that_rounds_otherwise_than_opencv_is_not_used(monkeypatch):
    def unfused(a, own, b, other, _):
        return np.rint(a * np.float32(own) + b * np.float32(other)).clip(0, 255).astype(np.uint8)

    monkeypatch.setattr(cv2, "addWeighted", unfused)
    can_jitter.cache_clear()
    try:
        assert "except for colour jitter" in describe()
        monkeypatch.setattr(native_tones, "adjust", None)
        assert v.RandomColorAdjust(saturation=(0, 0))(np.uint8([[[255, 0, 0]]])).tolist() == [[[76] * 3]]
    finally:
        can_jitter.cache_clear()
