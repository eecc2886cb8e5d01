import numpy as np
import pytest

import feedline as fl
from feedline import TensorSpec
from feedline import transforms as t
from feedline import vision as v
from feedline.ops import Call
from feedline.transforms.vision.table import LookupTable
from support.rows import assert_same_rows, frozen

IMAGES = np.random.default_rng(0).integers(0, 256, (7, 9, 11, 3), dtype=np.uint8)
NORMALIZE = v.Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
STEPS = [
    *[
        NORMALIZE,
        v.Normalize(3, 7),
        v.Normalize((1, 2, 3), (4, 5, 6), is_hwc=False),
        v.Rescale(1 / 255, -0.5),
    ],
    *[v.HWC2CHW(), v.HWC2CHW(), v.ToTensor(), v.ToTensor("float16"), v.ToType("int64"), t.TypeCast("uint8")],
    *[
        v.Invert(),
        v.Posterize(5),
        v.Solarize(99),
        v.AdjustBrightness(1.3),
        v.AdjustGamma(0.6),
        v.ToType("bool"),
    ],
    *[v.RandomInvert(), v.HorizontalFlip(), t.TypeCast("str")],
]
SOURCES = [
    lambda: fl.arrays({"image": IMAGES}),
    lambda: fl.arrays({"image": IMAGES[..., 0]}),
    lambda: fl.arrays({"image": IMAGES[..., :1]}),
    lambda: fl.arrays({"image": IMAGES[:, :1, :1]}),
    lambda: fl.arrays({"image": IMAGES}).batch(3),
    lambda: fl.arrays({"image": IMAGES}).map(t.Slice("::-1, ::2"), "image"),
    *[
        lambda change=change: fl.arrays({"image": IMAGES}).map(change, "image")
        for change in (
            lambda x: x,
            lambda x: x[: 2 + x[0, 0, 0] % 3],
            lambda x: x.transpose(2, 0, 1),
            lambda x: x / np.float32(255) if x[0, 0, 0] % 2 else x,
            lambda x: x[..., 0] if x[0, 0, 0] % 2 else x,
            lambda x: x[0, 0],
        )
    ],
]


def outcome(rows):
    seen = []
    try:
        seen.extend(map(frozen, rows))
    except fl.FeedlineError as error:
        seen.append(str(error))
    return seen


@pytest.mark.parametrize("source", range(len(SOURCES)))
def test_any_chain_gives_the_bytes_and_errors_of_the_plain_run(source):
    rng, compared = np.random.default_rng(source), 0
    while compared < 12:
        chain = [STEPS[n] for n in rng.integers(0, len(STEPS), rng.integers(1, 5))]
        try:
            rows = SOURCES[source]().map(chain, "image")
            rows = rows.batch(2) if rows.schema["image"].is_fixed else rows
        except fl.PlanError:
            continue
        expected = outcome(rows.with_passes(optimize=False))
        assert outcome(rows.with_passes(["pointwise_table"])) == expected, chain
        assert outcome(rows) == expected, chain
        compared += 1


def test_explain_names_the_steps_of_each_table():
    rows = fl.arrays({"image": IMAGES}).map([v.Invert(), v.RandomInvert(), NORMALIZE, v.HWC2CHW()], "image")
    assert "Collapsed Normalize + HWC2CHW into one table" in str(rows.explain())


def test_floats_and_labels_are_left_alone():
    rows = fl.arrays({"image": IMAGES / 255, "label": IMAGES[:, 0, 0, 0]})
    assert "Collapsed" not in str(rows.map(NORMALIZE, "image").map(v.ToType("int32"), "label").explain())


@pytest.mark.parametrize("columns", [["image", "boxes"], ["boxes", "image"]])
def test_columns_listed_beside_the_image_do_not_stop_it(columns):
    rows = fl.arrays({"image": IMAGES, "boxes": np.ones((7, 2, 4), np.float32)})
    rows = rows.with_roles(image="image", boxes="boxes").map(
        [NORMALIZE, v.HWC2CHW(), t.TypeCast("float16")], columns
    )
    assert "Collapsed Normalize + HWC2CHW into" in str(rows.explain())
    assert_same_rows(rows.batch(3), rows.batch(3).with_passes(optimize=False))


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("side", [1, 9, 150, 600])
def test_it_fills_and_returns_the_memory_it_is_given(side, as_list):
    images = np.random.default_rng(side).integers(0, 256, (5, side, side, 3), dtype=np.uint8)[:, :, ::-1]
    out = np.empty((5, 3, side, side), np.float32)
    call = Call([TensorSpec(np.uint8, (side, side, 3), "image")], whole_chunks=True, out=out)
    (result,) = LookupTable([NORMALIZE, v.HWC2CHW()]).run([list(images) if as_list else images], call)
    assert result is out
    assert np.array_equal(out, [NORMALIZE(image).transpose(2, 0, 1) for image in images])


@pytest.mark.parametrize(
    "shape", [(130, 140, 2), (1, 17000, 4), (17000, 1, 3), (3, 90, 80, 3), (130, 140, 1)]
)
def test_large_images_and_batches_given_one_by_one_keep_their_places(shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *shape), dtype=np.uint8)
    call = Call([TensorSpec(np.uint8, shape, "image", batch_dims=len(shape) - 3)], whole_chunks=True)
    (result,) = LookupTable([v.Invert(), v.HWC2CHW()]).run([list(images)], call)
    assert np.array_equal(result, np.moveaxis(255 - images, -1, -3))


def test_an_error_lands_on_the_step_at_fault():
    rows = fl.arrays({"image": IMAGES}).map(
        [lambda x: x[..., 0], v.Invert(), NORMALIZE, v.HWC2CHW()], "image"
    )
    with pytest.raises(fl.DataError, match="has 1 channel") as caught:
        list(rows)
    assert caught.value.node == "Normalize"
