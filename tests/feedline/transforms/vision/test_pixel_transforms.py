import numpy as np
import pytest

import feedline as fl
from feedline import TensorList, TensorSpec
from feedline import transforms as t
from feedline import vision as v
from feedline.ops import Dice
from feedline.transforms.vision.pixels import PixelTransform
from support.peers import run_peer
from support.transform_laws import assert_lawful, run

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(20, 230, (6, 19, 23, 3), dtype=np.uint8)
IMAGE = IMAGES[0]
SPEC = TensorSpec(np.uint8, IMAGE.shape, "image", "HWC", "RGB", (0, 255))
BOXES = TensorSpec(np.float32, (-1, 4), "boxes")
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

INPUTS = {
    "hwc": (IMAGES, SPEC),
    "unknown": (IMAGES, TensorSpec()),
    "strided": (IMAGES[:, ::-1, ::2], SPEC.replace(shape=(19, 12, 3))),
    "chw": (IMAGES.transpose(0, 3, 1, 2).copy(), SPEC.replace(shape=(3, 19, 23), layout="CHW")),
    "gray": (IMAGES[..., 0], SPEC.replace(shape=(19, 23), layout="HW", channels="L")),
    "one channel": (IMAGES[..., :1], SPEC.replace(shape=(19, 23, 1), channels="L")),
    "one pixel": (IMAGES[:, :1, :1], SPEC.replace(shape=(1, 1, 3))),
    "float": (IMAGES / np.float32(255), SPEC.replace(dtype=np.float32, value_range=(0, 1))),
    "16 bits": (IMAGES * np.uint16(257), SPEC.replace(dtype=np.uint16, value_range=(0, 65535))),
    "batched": (IMAGES.reshape(3, 2, 19, 23, 3), SPEC.replace(shape=(-1, 19, 23, 3), batch_dims=1)),
}


def new(cls):
    """As the editor makes it."""
    return cls(**{p.name: p.initial for p in cls.params() if repr(p.initial) != "UNSET"})


PUBLIC = [getattr(v, name) for name in v.__all__]
TRANSFORMS = [
    *[new(cls) for cls in PUBLIC if issubclass(cls, PixelTransform)],
    v.Normalize(0.5, 2),
    v.ToTensor(np.float16),
    v.ToType(np.int64),
    v.Rescale(-2, 1),
    v.Grayscale(3),
    v.RandomGrayscale(0.5),
    v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
    *[v.ConvertColor(mode) for mode in ("rgb2gray", "rgb2bgra", "gray2rgb")],
    v.RandAugment(3, 20),
    v.TrivialAugmentWide(),
]


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda transform: transform.kind)
def test_chunks_and_rows_agree_and_fit_the_schema(transform):
    accepted = []
    for name, (images, spec) in INPUTS.items():
        try:
            transform.infer([spec if spec.shape else SPEC])
        except fl.PlanError:
            continue
        assert_lawful(transform, [images], [spec])
        accepted.append(name)
    assert "hwc" in accepted or transform == v.ConvertColor("gray2rgb")


@pytest.mark.parametrize(
    "transform", [each for each in TRANSFORMS if not each.geometric], ids=lambda e: e.kind
)
def test_boxes_and_masks_listed_with_the_image_pass_through(transform):
    images, spec = INPUTS["gray" if transform == v.ConvertColor("gray2rgb") else "hwc"]
    boxes, masks = [np.ones((n, 4), np.float32) for n in range(6)], IMAGES[..., 0] // 100
    specs = [BOXES, spec, TensorSpec(np.uint8, (19, 23), "mask")]
    for number, row in enumerate(assert_lawful(transform, [boxes, images, masks], specs)):
        assert row[0] is boxes[number] and np.array_equal(row[2], masks[number])


@pytest.mark.parametrize(
    "chain",
    [
        [v.Normalize(MEAN, STD), v.HWC2CHW()],
        [v.ToTensor(), v.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.1], is_hwc=False)],
        [v.Rescale(2 / 255, -1), v.HWC2CHW(), v.Rescale(-3, 2), v.ToType("float64")],
        [t.TypeCast("float32"), v.Normalize(MEAN, STD), v.ConvertColor("rgb2bgr"), v.ConvertColor("bgr2rgb")],
    ],
)
def test_the_spec_knows_the_way_back_to_pixels(chain):
    (spec,) = t.Compose(chain).infer([SPEC])
    result = fl.Execute(chain)(IMAGE)
    mean, std = spec.normalized
    pixels = (result.transpose(1, 2, 0) if spec.layout == "CHW" else result) * std + mean
    assert np.abs(pixels - IMAGE).max() < 1e-3 and spec.channels == "RGB"


def test_to_tensor_gives_the_unit_range():
    (spec,) = v.ToTensor().infer([SPEC])
    assert (spec.shape, spec.layout, spec.value_range) == ((3, 19, 23), "CHW", (0, 1))
    assert v.ToTensor()(IMAGE[..., 0]).shape == (1, 19, 23)


def test_normalize_goes_by_the_declared_layout():
    result = fl.Execute([v.HWC2CHW(), v.Normalize(MEAN, STD)])(IMAGE)
    assert np.array_equal(result, ((IMAGE - np.float32(MEAN)) / np.float32(STD)).transpose(2, 0, 1))


def test_rescale_and_to_type_also_take_a_column_that_is_no_image():
    assert v.Rescale(2, 1)([1, 2]).tolist() == [3, 5]
    assert v.ToType("int8")(3.7).tolist() == 3


def test_a_ragged_batch_is_transformed_image_by_image():
    result = v.ToTensor()(TensorList([IMAGE, IMAGE[:5]]))
    assert [image.shape for image in result] == [(3, 19, 23), (3, 5, 23)]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (v.Invert(), [255, 155, 55]),
        (v.Posterize(2), [0, 64, 192]),
        (v.Posterize(0), [0, 0, 0]),
        (v.Solarize(100), [0, 155, 55]),
        (v.Solarize((0, 100)), [255, 155, 200]),
        (v.AdjustBrightness(1.5), [0, 150, 255]),
        (v.AdjustContrast(0.5), [50, 100, 150]),
        (v.AdjustGamma(2), [0, 39, 157]),
        (v.AutoContrast(), [0, 127, 255]),
        (v.AutoContrast(ignore=0), [0, 0, 255]),
        (v.Erase(0, 2, 1, 3, 7), [0, 100, 7]),
    ],
)
def test_results_on_three_grays(transform, expected):
    assert transform(np.uint8([[0, 100, 200]])).tolist() == [expected]


@pytest.mark.parametrize("transform", [v.AdjustHue(0.2), v.AdjustSaturation(0.3), v.AdjustContrast(0.5)])
def test_colors_change_alike_in_any_channel_order_and_unit(transform):
    expected = transform(IMAGE).astype(float)  # one step of an 8-bit hue is up to 6 levels
    swap = v.ConvertColor("rgb2bgr")
    assert np.abs(fl.Execute([swap, transform, swap])(IMAGE) - expected).max() <= 12
    assert (
        np.abs(fl.Execute([v.Rescale(2 / 255, -1), transform])(IMAGE) * 127.5 + 127.5 - expected).max() <= 12
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: v.Normalize([1, 2], [1]), "one per channel"),
        (lambda: v.Normalize([1], [0]), "above 0"),
        (lambda: v.Normalize(MEAN, STD)(IMAGE[..., 0]), "has 1 channel"),
        (lambda: v.Normalize(MEAN, STD)(b"\xff\xd8"), "Add Decode"),
        (lambda: fl.Execute([v.ToTensor(), v.HWC2CHW()])(IMAGE), "CHW already"),
        (lambda: v.Equalize()(IMAGE / 255), "needs uint8"),
        (lambda: v.RandAugment()(IMAGE / 255), "needs uint8"),
        (lambda: v.RandAugment(magnitude=31), "below num_magnitude_bins"),
        (lambda: v.ConvertColor("rgba2rgb")(IMAGE), "is for 4 channels"),
        (lambda: v.GaussianBlur(4), "must be odd"),
        (lambda: v.RandomColorAdjust((2, 1)), "smaller value first"),
        (lambda: v.Erase(0, 0, 20, 5)(IMAGE), "larger than the image"),
        (lambda: v.RandomErasing(value=300)(IMAGE), "cannot hold"),
        (lambda: v.MixUpBatch()(IMAGE, np.eye(3)), "after the batch"),
        (lambda: v.MixUpBatch()(IMAGES, np.arange(6)), "Add OneHot"),
        (lambda: v.MixUpBatch()(IMAGES, np.eye(5)), "6 images but 5 labels"),
        (lambda: v.CutMixBatch("NHWC")(IMAGES), "two columns"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(fl.FeedlineError, match=message):
        call()


@pytest.mark.parametrize("value", [0, (1, 2, 3), "random"])
def test_random_erasing_paints_the_rectangle_that_it_drew(value):
    erase, images = v.RandomErasing(0.7, (0.1, 0.3), value=value), np.full((40, 3, 30, 50), 9, np.float32)
    draws = erase.draw(Dice.for_rows(7, np.arange(40)), [images], [TensorSpec()])
    assert 15 < draws["applied"].sum() < 40
    for row, (image,) in enumerate(assert_lawful(erase, [images], [TensorSpec()])):
        top, left, height, width = (draws[name][row] for name in ("top", "left", "height", "width"))
        assert (image[:, top : top + height, left : left + width] != 9).all()
        assert (image != 9).sum() == 3 * height * width
        assert not draws["applied"][row] or 0.08 < height * width / 1500 < 0.33


def test_cut_out_blanks_at_most_its_squares():
    rows = run(v.CutOut(4, 2), [np.ones((30, 20, 20, 3), np.uint8)], [TensorSpec()])
    blanked = [(image == 0).all(axis=2).sum() for (image,) in rows]
    assert min(blanked) >= 4 and max(blanked) == 32


@pytest.mark.parametrize("policy", [v.RandAugment(2, 15), v.TrivialAugmentWide()])
def test_policies_keep_the_box_and_the_mask_on_the_object(policy):
    masks = np.zeros((60, 96, 96), np.uint8)
    masks[:, 40:56, 36:60] = 2
    columns = [np.repeat(masks[..., None] * 100, 3, axis=3), masks, np.tile([[36, 40, 60, 56]], (60, 1, 1))]
    specs = [TensorSpec(role="image"), TensorSpec(role="mask"), TensorSpec(np.int64, (1, 4), "boxes")]
    rows = assert_lawful(policy, columns, specs)
    for _, mask, boxes in rows:
        ys, xs = np.nonzero(mask)
        assert set(np.unique(mask)) == {0, 2}
        margins = (boxes[0] - [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]) * [-1, -1, 1, 1]
        assert margins.min() > -1.5 and margins.max() < 10  # a box turned twice grows twice
    assert 10 < sum(not np.array_equal(mask, masks[0]) for _, mask, _ in rows) < 50


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("mix", [v.MixUpBatch(0.8), v.CutMixBatch(v.ImageBatchFormat.NHWC, prob=0.8)])
def test_labels_are_mixed_in_the_proportion_of_the_pixels(mix, channels_first):
    labels = np.arange(21) % 5
    data = fl.arrays(
        {"image": np.ones((21, 12, 16, 3), np.float32) * labels[:, None, None, None], "label": labels}
    )
    data = data.map(v.HWC2CHW(), "image") if channels_first else data
    batches = list(data.map(t.OneHot(5), "label").batch(5).map(mix, ["image", "label"]))
    for batch in batches:
        assert batch["label"].dtype == np.float32
        assert batch["label"].sum(axis=1) == pytest.approx(1)
        assert batch["image"].mean(axis=(1, 2, 3)) == pytest.approx(batch["label"] @ np.arange(5), abs=1e-4)
    assert any(batch["label"].max(axis=1).min() < 1 for batch in batches)


@pytest.mark.parametrize("mix", [v.MixUpBatch(), v.CutMixBatch("NHWC")])
def test_mixing_does_not_depend_on_chunks(mix):
    images, spec = INPUTS["batched"]
    assert_lawful(
        mix, [images, np.tile(np.eye(2, dtype=np.int32), (3, 1, 1))], [spec, TensorSpec(np.int32, (2, 2))]
    )


@pytest.mark.peers
def test_pixels_are_within_one_level_of_mindspore(tmp_path):
    calls = [
        *[
            "Normalize([100, 110, 120], [50, 60, 70])",
            "Rescale(0.01, -1)",
            "ToTensor()",
            "HWC2CHW()",
            "Invert()",
        ],
        *[
            "Posterize(3)",
            "Solarize((90, 160))",
            "Equalize()",
            "AutoContrast(6.0, [118])",
            "GaussianBlur((3, 7))",
        ],
        *["AdjustBrightness(1.4)", "AdjustContrast(1.6)", "AdjustSaturation(1.7)", "AdjustHue(-0.24)"],
        *["AdjustGamma(1.5, 1.05)", "AdjustSharpness(2.3)", "Erase(3, 15, 9, 12, (1, 2, 3))"],
        *["RandomColor((0.4, 0.4))", "RandomSharpness((1.6, 1.6))", "RandomSolarize((99, 99))"],
    ]
    np.save(tmp_path / "in.npy", IMAGE)
    script = (
        "import sys, numpy as np; from mindspore.dataset import vision as v; image = np.load(sys.argv[1])\n"
        "np.savez(sys.argv[2], *[eval('v.' + call)(image) for call in sys.argv[3:]])"
    )
    run_peer("mindspore", script, tmp_path / "in.npy", tmp_path / "out.npz", *calls)
    with np.load(tmp_path / "out.npz") as theirs:
        for call, expected in zip(calls, theirs.values(), strict=True):
            ours = eval(f"v.{call}")(IMAGE)
            assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape), call
            assert np.abs(ours - expected.astype(float)).max() <= (1 if ours.dtype == np.uint8 else 1e-5), (
                call
            )


@pytest.mark.parametrize("transform", [v.GaussianBlur(3), v.RandomSharpness((2, 2)), v.Equalize()])
def test_more_channels_than_opencv_takes_are_each_treated_as_alone(transform):
    cube = np.random.default_rng(0).integers(0, 256, (9, 7, 257), np.uint8)
    result = transform(cube)
    for channel in (0, 128, 256):
        np.testing.assert_array_equal(result[..., channel], transform(cube[..., channel]))


def test_contrast_gives_a_view_the_bytes_of_its_copy():
    rng, adjust = np.random.default_rng(0), v.AdjustContrast(1.3)
    for _ in range(300):
        view = rng.random(rng.integers(4, 20, 2), np.float32)[1:-1, 1:-1]
        assert adjust(view).tobytes() == adjust(view.copy()).tobytes()
