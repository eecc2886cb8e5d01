"""torchvision, timm and Albumentations objects in `map`, against the libraries themselves."""

import gc
import os
import random

import numpy as np
import psutil
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms
from feedline import vision as v
from feedline.data.spec import Skeleton, TensorSpec
from feedline.document.files.loading import read_document
from feedline.export import export
from feedline.ops import Call, Dice

pytestmark = pytest.mark.peers
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 24, 32, 3), np.uint8)
MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)


@pytest.fixture(scope="module", autouse=True)
def libraries():
    global torch, T, v2, A, timm
    torch, T, v2, A, timm = map(
        pytest.importorskip,
        ["torch", "torchvision.transforms", "torchvision.transforms.v2", "albumentations", "timm.data"],
    )


def images(ds):
    return [row["image"].tobytes() for row in ds]


def applied(thing, values, specs, seed=0):
    """In this process, which spares each case the start of a worker."""
    transform = transforms.Foreign(thing)
    transform.infer(specs)
    made = transform.run(
        [[value] for value in values], Call(specs, Dice.for_rows(seed, np.zeros(1, np.int64)))
    )
    if isinstance(made[0][0], fl.data.Failure):
        raise made[0][0].error()
    return [column[0] for column in made]


def test_each_library_gets_the_form_that_it_is_written_for():
    image, picture = IMAGES[0], Image.fromarray(IMAGES[0])
    planes = torch.from_numpy(image).permute(2, 0, 1)
    to_float = v2.ToDtype(torch.float32, scale=True)
    cases = [
        (T.Resize((8, 9)), picture),
        (v2.Resize((8, 9)), picture),
        (T.Compose([T.CenterCrop(8), T.ToTensor(), T.Normalize(MEAN, STD)]), picture),
        (T.Compose([T.ToPILImage(), T.Grayscale(3), T.ToTensor()]), image),
        (v2.Compose([v2.Resize(8), v2.ToImage(), to_float]), picture),
        (v2.Compose([v2.Resize(8), to_float, v2.Normalize(MEAN, STD)]), planes),
        (torch.nn.Sequential(T.CenterCrop(8), T.ConvertImageDtype(torch.float32)), planes),
        (timm.create_transform(16), picture),
    ]
    for thing, given in cases:
        np.testing.assert_array_equal(transforms.Foreign(thing)(image), np.asarray(thing(given)), repr(thing))
    recipe = A.Compose([A.Resize(8, 9), A.Normalize(), A.ToTensorV2()])
    np.testing.assert_array_equal(transforms.Foreign(recipe)(image), recipe(image=image)["image"])


@pytest.mark.parametrize("shape", [(24, 32), (24, 32, 1), (24, 32, 3), (3, 24, 32)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_transform_that_makes_no_tensor_keeps_the_layout(shape, dtype):
    image = np.random.default_rng(1).integers(0, 255, shape).astype(dtype)
    for flip in (T.RandomHorizontalFlip(1), v2.RandomHorizontalFlip(1), A.HorizontalFlip(p=1)):
        np.testing.assert_array_equal(
            transforms.Foreign(flip)(image), np.flip(image, 2 if shape[0] == 3 else 1)
        )


def test_the_schema_knows_the_layout_and_the_way_back_to_pixels():
    rows = fl.arrays({"image": IMAGES})
    ours = rows.map([v.ToTensor(), v.Normalize(MEAN, STD)]).plan.schema["image"]
    for thing in (
        T.Compose([T.RandomCrop(8), T.ToTensor(), T.Normalize(MEAN, STD)]),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]),
        A.Compose([A.Normalize(MEAN, STD), A.ToTensorV2()]),
    ):
        theirs = rows.map(thing).plan.schema["image"]
        assert (theirs.role, theirs.layout) == ("image", "CHW")
        np.testing.assert_allclose(theirs.normalized, ours.normalized)


def annotated():
    """Two squares, each in a channel of its own."""
    image, boxes = np.zeros((40, 60, 3), np.uint8), np.array([[2, 4, 10, 12], [40, 20, 56, 36]], np.float32)
    for n, (left, top, right, bottom) in enumerate(boxes.astype(int)):
        image[top:bottom, left:right, n] = 255
    instances = np.moveaxis(image[..., :2] > 0, -1, 0)
    points = np.array([[[x1 + 1, y1 + 2, 2], [x2 - 1, y1 + 2, 2]] for x1, y1, x2, _ in boxes], np.float32)
    values = [
        image,
        boxes,
        np.array([7, 9]),
        (instances[0] * 7 + instances[1] * 9).astype(np.uint8),
        instances,
        points,
    ]
    specs = [TensorSpec(role=role) for role in ("image", "boxes", "label", "mask", "instances")]
    return values, [*specs, TensorSpec(role="keypoints", skeleton=Skeleton.of(["left_eye", "right_eye"], []))]


@pytest.mark.parametrize("library", ["v2", "albumentations", "albumentations with its own format"])
def test_boxes_labels_masks_and_keypoints_move_with_the_image(library):
    steps = [A.RandomCrop(30, 30), A.HorizontalFlip()]
    thing = {
        "v2": v2.Compose([v2.RandomCrop(30), v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes()]),
        "albumentations": A.Compose(steps),
        "albumentations with its own format": A.Compose(steps, A.BboxParams("yolo", ["classes"])),
    }[library]
    left_over = set()
    for seed in range(25):
        image, boxes, labels, mask, instances, points = applied(thing, *annotated(), seed)
        assert labels.tolist() == [label for n, label in enumerate((7, 9)) if image[..., n].any()]
        assert (mask.dtype, instances.dtype, instances.shape) == (np.uint8, bool, (len(boxes), 30, 30))
        for box, label, instance, pair in zip(boxes, labels, instances, points, strict=True):
            square = image[..., int(label == 9)] > 0
            ys, xs = np.nonzero(square)
            np.testing.assert_allclose(box, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1e-3)
            assert (square == instance).all() and (square == (mask == label)).all()
            for x, y, _ in pair[pair[:, 2] > 0]:
                assert box[0] - 1 <= x <= box[2] + 1 and box[1] <= y <= box[3]
            assert not pair[:, 2].all() or pair[0, 0] < pair[1, 0], "left and right change places in a mirror"
        left_over.add(tuple(labels))
    assert len(left_over) > 1


def test_an_image_without_objects_passes():
    (image, *rest), specs = annotated()
    values = [image, *(value if value.shape == (40, 60) else value[:0] for value in rest)]
    for thing in (v2.Resize((20, 30)), A.Resize(20, 30)):
        shapes = [value.shape for value in applied(thing, values, specs)]
        assert shapes == [(20, 30, 3), (0, 4), (0,), (20, 30), (0, 20, 30), (0, 2, 3)]


def test_mixup_takes_a_batch_and_its_labels():
    specs = [TensorSpec(role="image", layout="HWC", batch_dims=1), TensorSpec(role="label", batch_dims=1)]
    values = [IMAGES[:4].astype(np.float32), np.arange(4, dtype=np.int32)]
    mixed, labels = applied(v2.MixUp(num_classes=4), values, specs)
    np.testing.assert_allclose(mixed, np.tensordot(labels, values[0], 1), rtol=1e-4, atol=1e-3)


def test_what_cannot_work_is_refused_with_its_remedy():
    rows = fl.arrays({"image": IMAGES, "mask": IMAGES[..., 0]}).with_roles(mask="mask")
    with pytest.raises(fl.PlanError, match=r"transforms\.v2"):
        _ = rows.map(T.RandomCrop(8), ["image", "mask"]).schema
    with pytest.raises(fl.PlanError, match="Decode"):
        _ = fl.arrays({"image": [np.zeros(5, np.uint8)]}).map(v2.Resize(8)).schema
    with pytest.raises(fl.PlanError, match=r"ToTensor\(\.\.\.\)"):
        rows.map(T.ToTensor)


def test_only_a_recipe_that_draws_counts_as_random():
    fixed = [T.Compose([T.Resize(8), T.ToTensor()]), timm.create_transform(8), A.Compose([A.Resize(8, 8)])]
    drawing = [T.Compose([T.Lambda(abs)]), A.Resize(8, 8, p=0.5), A.SmallestMaxSize([8, 9]), v2.RandomCrop(8)]
    assert [transforms.Foreign(each).is_random for each in fixed + drawing] == [False] * 3 + [True] * 4


def test_a_call_in_this_process_leaves_its_generators_as_they_were():
    def states():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().numpy().tobytes()

    before = states()
    transforms.Foreign(timm.create_transform(8, is_training=True, auto_augment="rand-m9"))(IMAGES[0])
    assert states() == before


@pytest.fixture(scope="module")
def recipes(libraries):
    """Between them they draw from torch, `random`, NumPy and generators of their own."""
    return [
        A.Compose(
            [A.RandomCrop(20, 20), A.OneOf([A.GaussNoise(), A.RandomGamma()], p=1)], A.BboxParams("coco")
        ),
        transforms.RandomApply([v2.ColorJitter(0.4, 0.4)], 0.8),
        T.Compose(
            [T.RandomRotation(30, T.InterpolationMode.BILINEAR), T.Lambda(lambda image: image.rotate(90))]
        ),
        timm.create_transform(
            16, is_training=True, auto_augment="rand-m9-mstd0.5", re_prob=0.5, re_mode="pixel"
        ),
    ]


def pipeline(recipes, workers=2):
    return fl.arrays({"image": IMAGES}).shuffle().map(recipes, "image").with_options(seed=3, workers=workers)


def test_the_same_bytes_for_any_workers_after_a_resume_from_a_file_and_from_a_script(recipes, tmp_path):
    ds = pipeline(recipes)
    first, second = images(ds), images(ds)
    assert len(set(first + second)) == 24
    assert images(pipeline(recipes, workers=1).with_passes(optimize=False)) == first
    run = ds.epochs(1)
    next(next(run))
    state = run.state_dict()
    run.close()
    ds.save(tmp_path / "saved.feedline")
    with pytest.raises(fl.FeedlineError, match="trust"):
        fl.load(tmp_path / "saved.feedline")
    script = {"__file__": str(tmp_path / "script.py"), "__name__": "script"}
    exec(export(read_document(tmp_path / "saved.feedline"), "python", script["__file__"]), script)
    for again in (fl.load(tmp_path / "saved.feedline", trust=True), script["build"]()):
        assert images(next(again.with_options(workers=1).epochs(1, resume=state))) == first[1:]
    with pytest.raises(fl.StateError):
        pipeline([A.Compose([A.RandomCrop(20, 21)]), *recipes[1:]]).epochs(1, resume=state)


def test_workers_stay_between_loops_and_end_with_the_transform():
    def children():
        return {child.pid for child in psutil.Process().children()}

    gc.collect()
    others, ds = children(), pipeline([A.HorizontalFlip()], workers=1)
    images(ds)
    started = children() - others
    images(ds)
    assert len(started) == 1 and children() - others == started
    del ds
    gc.collect()
    assert not children() & started
