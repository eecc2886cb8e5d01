import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.ops.params import UNSET
from feedline.registry import all_ops
from feedline.transforms.vision.geometry import GeometricTransform
from support.pictures import encoded, picture
from support.rows import assert_same_rows
from support.transform_laws import assert_lawful, bits, run

IMAGE = picture(40, 60)
TRANSFORMS = [
    v.Resize(55),
    v.Resize((50, 70), v.Inter.PILCUBIC),
    v.Resize((30, 50), v.Inter.ANTIALIAS),
    v.ResizedCrop(5, 6, 30, 40, (45, 50), v.Inter.CUBIC),
    v.RandomResizedCrop(48, scale=(0.6, 1)),
    v.Crop((12, 3), (20, 30)),
    v.CenterCrop((51, 30)),
    v.RandomCrop(36, 3),
    v.RandomCrop((45, 50), (1, 2), True, (9, 8, 7)),
    v.Pad((1, 2, 3, 4), (200, 100, 50)),
    v.Pad((3, 2), padding_mode=v.Border.REFLECT),
    v.PadToSize((50, 71), fill_value=9),
    v.HorizontalFlip(),
    v.VerticalFlip(),
    v.RandomHorizontalFlip(),
    v.RandomVerticalFlip(),
    v.Rotate(90, expand=True),
    v.Rotate(20, v.Inter.LINEAR, center=(25, 15), fill_value=99),
    v.RandomRotation(40, expand=True),
    v.Affine(10, (0.1, -0.1), 1.2, (5, 10)),
    v.RandomAffine(20, (-0.1, 0.1, -0.1, 0.1), (0.9, 1.2), 10),
    v.Perspective([(0, 0), (59, 0), (59, 39), (0, 39)], [(5, 2), (55, 4), (59, 39), (2, 35)]),
    v.RandomPerspective(0.3, prob=0.8),
]
each_transform = pytest.mark.parametrize("transform", TRANSFORMS, ids=repr)


def seeded(transform, *values):
    return fl.Execute(transform, seed=3)(*values)


def fits(spec, value):
    sizes = zip(spec.shape, value.shape, strict=True)
    return spec.dtype == value.dtype and all(said in (-1, found) for said, found in sizes)


@each_transform
def test_image_box_and_mask_stay_together_as_the_schema_says(transform):
    mask = np.zeros((40, 60), np.int64)
    mask[10:26, 18:40] = 2
    row = {
        "image": np.dstack([mask * 127] * 3).astype(np.uint8),
        "boxes": np.array([[18, 10, 40, 26]], np.float32),
        "labels": np.array([7]),
        "mask": mask,
        "label": 5,
    }
    dataset = fl.arrays({name: np.array([value] * 6) for name, value in row.items()})
    dataset = dataset.with_roles(boxes="boxes", labels="label", mask="mask").map(transform, list(row))
    for moved in dataset:
        assert all(fits(dataset.schema[name], value) for name, value in moved.items())
        assert np.unique(moved["mask"]).tolist() == [0, 2]
        assert (moved["labels"].tolist(), moved["label"]) == ([7], 5)
        for inside in moved["mask"] == 2, moved["image"].min(axis=2) > 127:
            ys, xs = np.nonzero(inside)
            assert moved["boxes"][0] == pytest.approx(
                [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.6
            )


@each_transform
def test_layouts_and_dtypes_agree(transform):
    expected = seeded(transform, IMAGE)
    assert np.array_equal(seeded(transform, IMAGE.transpose(2, 0, 1)), expected.transpose(2, 0, 1))
    assert np.array_equal(seeded(transform, np.stack([IMAGE, IMAGE]))[1], expected)
    for grey in IMAGE[..., 0], IMAGE[..., :1], IMAGE[..., 0].astype(np.int32), np.dstack([IMAGE[..., 0]] * 6):
        moved = seeded(transform, grey)
        assert (moved.dtype, moved.shape[2:]) == (grey.dtype, grey.shape[2:])
        assert np.abs(np.atleast_3d(moved)[..., 0].astype(int) - expected[..., 0]).mean() < 1


@each_transform
@pytest.mark.parametrize("shape", [(40, 60, 3), (40, 60, 1), (40, 60), (3, 40, 60)], ids=str)
def test_whole_chunks_give_the_bytes_of_single_rows(transform, shape):
    images = np.random.default_rng(0).integers(0, 256, (9, *shape), dtype=np.uint8)
    dataset = fl.arrays({"image": images}).map(transform, "image")
    assert_same_rows(dataset, dataset.with_passes(optimize=False))


@pytest.mark.parametrize("transform", [*TRANSFORMS, v.RandAugment(), v.TrivialAugmentWide()], ids=repr)
def test_a_chunk_of_unequal_photos_gives_the_bytes_of_single_rows(transform):
    photos = [picture(40 + n, 60 + n % 3, n) for n in range(6)]
    assert_lawful(transform, [photos], [fl.TensorSpec(np.uint8, (-1, -1, 3), "image", layout="HWC")])


@each_transform
def test_a_chunk_of_photos_with_objects_gives_the_bytes_and_the_faults_of_single_rows(transform):
    rng = np.random.default_rng(0)
    photos = [picture(40 + n, 60 + n % 3, n) for n in range(6)]
    boxes = [
        np.sort(rng.uniform(2, 40, (n, 2, 2)), axis=1).reshape(-1, 4).astype(np.float32) for n in range(6)
    ]
    columns = [photos, boxes, [np.arange(n) for n in range(6)], np.arange(6)]
    specs = [
        fl.TensorSpec(np.uint8, (-1, -1, 3), "image", layout="HWC"),
        fl.TensorSpec(np.float32, (-1, 4), "boxes"),
        fl.TensorSpec(np.int64, (-1,), "label"),
        fl.TensorSpec(np.int64, (), "label"),
    ]
    by_row = assert_lawful(transform, columns, specs)
    boxes[2] = np.ones((2, 5), np.float32)
    rows = run(transform, columns, specs, whole_chunks=True)
    assert all("shape (n, 4)" in failure.reason for failure in rows[2])
    assert list(map(bits, rows[3])) == list(map(bits, by_row[3]))


def test_every_new_node_works_with_its_initial_values():
    kinds = [kind for kind in all_ops().values() if issubclass(kind, GeometricTransform)]
    for kind in kinds:
        transform = kind(**{p.name: p.initial for p in kind.params() if p.initial is not UNSET})
        assert transform(encoded(IMAGE) if "encoded_image" in kind.accepts else IMAGE).shape[-1] == 3
    assert len(kinds) >= 19


def test_a_crop_drops_lost_boxes_with_all_that_belongs_to_them():
    boxes = np.array([[0, 0, 10, 10], [15, 15, 50, 25], [10, 30, 20, 40]], np.float32)
    _, kept, labels, names, points = v.Crop((10, 10), 20)(IMAGE, boxes, [1, 2, 3], list("abc"), boxes[:, :2])
    assert kept.tolist() == [[5, 5, 20, 15]]
    assert (labels.tolist(), names.tolist(), len(points)) == ([2], ["b"], 1)


@pytest.mark.parametrize("count", [0, 2, 3])
@pytest.mark.parametrize("role", ["mask", None])
def test_a_mask_for_each_box_goes_with_its_box(count, role):
    boxes = np.array([[0, 0, 5, 5], [12, 12, 20, 20], [0, 0, 5, 5]], np.float32)[:count]
    masks = np.arange(count, dtype=np.uint8)[:, None, None] * np.ones((40, 60), np.uint8)
    dataset = fl.arrays({"image": [IMAGE], "boxes": [boxes], "masks": [masks]}).with_roles(masks=role)
    (row,) = dataset.map(v.Crop((10, 10), 20), ["image", "boxes", "masks"])
    assert row["masks"].tolist() == np.ones((min(count, 1), 20, 20)).tolist()


def test_a_mask_alone_is_not_interpolated():
    dataset = fl.arrays({"m": np.eye(8, dtype=np.uint8)[None] * 2}).with_roles(m="mask")
    (row,) = dataset.map([v.Resize(21), v.Rotate(30, v.Inter.CUBIC, fill_value=9)], "m")
    assert np.unique(row["m"]).tolist() == [0, 2]


def test_sizes_offsets_and_directions():
    assert v.Resize(25)(IMAGE).shape == (25, 37, 3)
    assert np.array_equal(v.CenterCrop((11, 20))(IMAGE), IMAGE[14:25, 20:40])
    assert np.array_equal(v.CenterCrop((43, 60))(IMAGE)[2:42], IMAGE)
    assert np.array_equal(v.Rotate(90, expand=True)(IMAGE), np.rot90(IMAGE))
    assert np.array_equal(v.Affine(90, (0, 0), 1, 0)(IMAGE[:, :40]), np.rot90(IMAGE[:, :40], -1))
    assert v.Rotate(45, fill_value=(1, 2, 3))(IMAGE)[0, 0].tolist() == [1, 2, 3]
    assert np.array_equal(
        v.Pad((1, 2), 0, "symmetric")(IMAGE), np.pad(IMAGE, [(2, 2), (1, 1), (0, 0)], "symmetric")
    )


def test_random_crops_reach_every_place():
    images = np.arange(20, dtype=np.uint8).reshape(1, 4, 5).repeat(200, axis=0)
    corners = {int(row["image"][0, 0]) for row in fl.arrays({"image": images}).map(v.RandomCrop(3))}
    assert corners == {0, 1, 2, 5, 6, 7}


def test_a_region_that_never_fits_falls_back_to_the_centre():
    assert np.array_equal(v.RandomResizedCrop(40, (2, 2), (1, 1))(IMAGE), IMAGE[:, 10:50])


def test_a_ragged_batch_is_resized_image_by_image():
    dataset = fl.arrays({"image": [IMAGE, IMAGE[:20]]}).batch(2, ragged=["image"]).map(v.Resize((8, 9)))
    (batch,) = dataset
    assert np.array_equal(batch["image"][1], v.Resize((8, 9))(IMAGE[:20]))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: v.Crop((30, 0), 20)(IMAGE), "does not fit"),
        (lambda: v.RandomCrop(50)(IMAGE), "pad_if_needed"),
        (lambda: v.PadToSize(50)(IMAGE), "larger size"),
        (lambda: v.Resize((10**6, 10**6))(IMAGE), "past the limit"),
        (lambda: v.Pad(10**6)(IMAGE), "past the limit"),
        (lambda: v.Resize(8)(IMAGE[:0]), "empty"),
        (lambda: v.Resize(8)(np.arange(5.0)), "needs an image"),
        (lambda: v.CenterCrop(8)(IMAGE, np.zeros((2, 4)), [1, 2, 3]), "one entry per box"),
        (lambda: v.RandomCrop(8)(IMAGE, picture(50, 70)), "one size"),
        (lambda: v.RandomResizedCrop(8, scale=(1, 0.5)), "lower bound first"),
        (lambda: v.HorizontalFlip()(IMAGE, np.zeros((20, 30), np.uint8)), "one size"),
        (lambda: v.HorizontalFlip()(IMAGE, np.zeros((60, 40), np.uint8)), "upright=False"),
        (lambda: v.RandomRotation(-5), "negative"),
        (lambda: v.Perspective([(0, 0)] * 4, [(0, 0)] * 4), "one line"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(fl.FeedlineError, match=message):
        attempt()


@pytest.mark.parametrize("resample", [v.Inter.NEAREST, v.Inter.ANTIALIAS])
def test_a_warp_takes_the_longest_side_that_opencv_does_and_refuses_a_longer_one(resample):
    strip = np.arange(2 * 32767, dtype=np.float64).reshape(2, -1)
    assert np.allclose(v.Rotate(180, resample)(strip[:, 1:]), strip[::-1, :0:-1], atol=0.1)
    with pytest.raises(fl.DataError, match="limit of 32,766"):
        v.Rotate(180, resample)(strip)
