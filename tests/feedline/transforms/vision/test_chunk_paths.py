"""What a transform that takes a whole chunk of photos must still do as one that goes row by row."""

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.data.budget import BYTES_LEFT, OverBudget
from feedline.native import images as native
from feedline.transforms.vision.decode_crop import DecodeAndCrop
from support.pictures import encoded, picture
from support.transform_laws import run

PHOTO, FILE = fl.TensorSpec(np.uint8, (-1, -1, 3), "image", layout="HWC"), fl.TensorSpec(role="encoded_image")


def as_file(image):
    return np.frombuffer(encoded(image), np.uint8)


@pytest.mark.parametrize("base", [v.Decode, v.RandomColorAdjust, v.RandAugment, v.RandomHorizontalFlip])
def test_a_subclass_has_its_say(base):
    class _Blank(base):
        def apply(self, values, draw, specs):
            return [super().apply(values, draw, specs)[0] * 0]

    image, spec = (as_file(picture(9, 9)), FILE) if base is v.Decode else (picture(9, 9), PHOTO)
    assert not np.any(run(_Blank(), [[image] * 3], [spec], whole_chunks=True))


@pytest.mark.parametrize(
    ("transform", "image", "spec"),
    [
        (v.Resize(100), picture(9, 9), PHOTO),
        (v.Decode(), as_file(picture(100, 100)), FILE),
        (DecodeAndCrop(v.Decode(), [v.Resize(100)]), as_file(picture(9, 9)), FILE),
    ],
    ids=["Resize", "Decode", "both"],
)
def test_results_count_against_the_budget_of_a_job(transform, image, spec):
    token = BYTES_LEFT.set([100_000])
    try:
        assert len(run(transform, [[image] * 3], [spec], whole_chunks=True)) == 3
        with pytest.raises(OverBudget):
            run(transform, [[image]], [spec], whole_chunks=True)
    finally:
        BYTES_LEFT.reset(token)


def test_a_stop_is_looked_for_between_large_files():
    if not native.can_decode():
        pytest.skip("the kernels are not compiled")
    file, looks = as_file(np.zeros((3000, 4000, 3), np.uint8)), []
    crop = DecodeAndCrop(v.Decode(), [v.RandomResizedCrop(8)])
    rows = run(crop, [[file] * 7], [FILE], whole_chunks=True, check_stop=lambda: looks.append(1))
    assert len(looks) == 3 and np.array_equal(rows, np.zeros((7, 1, 8, 8, 3)))
