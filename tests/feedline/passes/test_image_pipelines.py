"""Random pipelines over awkward image files: no default pass changes a byte, an error or a skip."""

import random

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as t
from feedline import vision as v
from feedline.passes.order import default_passes
from support.pictures import any_jpeg, encoded, picture
from support.rows import frozen


def make_folder(folder):
    rng = np.random.default_rng(4)
    kinds = [{"mode": "L"}, {"mode": "CMYK"}, {"progressive": True}, {"orientation": 6}, {"orientation": 3}]
    files = [encoded(picture(*rng.integers(17, 70, 2), n), **kind) for n, kind in enumerate(kinds)]
    files += [any_jpeg(rng, *rng.integers(9, 90, 2)) for _ in range(6)]
    files += [encoded(picture(1, 33)), encoded(picture(23, 31), "PNG", "RGBA")]
    for place, content in [(8, files[2][:-40]), (11, files[5][: len(files[5]) * 9 // 10]), (13, b"")]:
        files.insert(place, content)
    for number, content in enumerate(files):
        path = folder / "abc"[number // 6] / f"{number:02}.jpg"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_folder(tmp_path_factory.mktemp("images"))


def geometry(rng):
    size, how = (rng.randint(3, 20), rng.randint(3, 20)), rng.choice(list(v.Inter))
    return [
        v.RandomResizedCrop(size, interpolation=how),
        v.Resize(size, how),
        v.CenterCrop(size),
        v.RandomCrop(size, rng.choice([None, 2]), rng.random() < 0.7),
        v.Crop((1, 2), size),
        v.Resize(size[0] + 8, how),
        v.RandomHorizontalFlip(),
        v.RandomVerticalFlip(),
        v.RandomRotation(30),
        v.RandomAffine(10, shear=5),
        v.Pad(rng.randint(0, 3)),
    ]


def colors(rng):
    return [
        v.Invert(),
        v.Posterize(rng.randint(1, 8)),
        v.Solarize(rng.randint(0, 255)),
        v.AdjustGamma(0.7),
        v.AdjustBrightness(1.3),
        v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
        v.RandomGrayscale(0.5),
        v.ConvertColor(v.ConvertMode.COLOR_RGB2BGR),
        v.GaussianBlur(3),
        v.TrivialAugmentWide(),
        t.RandomApply([v.Invert(), v.RandomHorizontalFlip()]),
        lambda image, rng: image // rng.integers(1, 4, dtype=np.uint8),
    ]


def transforms(rng):
    """Mostly in the order of a real recipe, since that is what the passes look for."""
    chain = [v.Decode(upright=rng.random() < 0.8), *rng.sample(geometry(rng)[5:], rng.random() < 0.3)]
    chain += rng.sample(geometry(rng)[:5], rng.random() < 0.9)
    chain += rng.sample(geometry(rng) + colors(rng), rng.randint(0, 3))
    normalize = v.Normalize([120, 110, 100], [60, 50, 70])
    endings = [[], [normalize], [normalize, v.HWC2CHW()], [v.HWC2CHW()], [v.ToTensor(), v.RandomErasing()]]
    endings += [
        [v.Rescale(1 / 255, 0), v.Normalize([0.5], [0.2]), v.HWC2CHW(), t.TypeCast("float16")],
        [v.ToTensor(), v.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.1], is_hwc=False)],
    ]
    return chain + rng.choice(endings)


def select(ds, rng):
    n, pure = rng.randint(1, 3), rng.random() < 0.8
    return rng.choice(
        [
            lambda: ds.shuffle(),
            lambda: ds.shuffle(n + 1),
            lambda: ds.shard(n, rng.randrange(n), rng.choice(["pad", "drop", "uneven"])),
            lambda: ds.filter(lambda label: label != n, "label", pure=pure),
            lambda: ds.filter(lambda image: image.size % 5 != n, "image", pure=pure),
            lambda: ds.skip(n),
            lambda: ds.take(4 * n),
            lambda: ds.repeat(2).take(20),
            lambda: ds.split([0.7, 0.3])[0],
            lambda: fl.concat(ds.take(n), ds.skip(2 * n)),
        ]
    )()


def pipeline(folder, rng):
    ds, chain = fl.image_folder(folder), transforms(rng)
    while chain:
        ds = select(ds, rng) if rng.random() < 0.5 else ds
        count = rng.choice([1, 2, len(chain), len(chain)])
        ds, chain = ds.map(chain[:count], "image"), chain[count:]
    for _ in range(rng.randint(0, 2)):
        ds = select(ds, rng)
    if rng.random() < 0.15:
        ds = ds.project(rng.choice(["image", "label"]))
    if rng.random() < 0.7:
        ds = rng.choice([ds.batch, ds.batch, ds.padded_batch])(rng.randint(1, 5), rng.random() < 0.3)
    return ds.with_options(seed=rng.randrange(9), on_error=rng.choice(["raise", "skip", "skip"]))


def outcome(ds):
    """The rows of two epochs with the error or the skips. Each array is wiped once it has been seen."""
    found, held = [], []
    try:
        for epoch in ds.epochs(2):
            for row in epoch:
                found.append(frozen(row))
                for array in row.values():
                    array[...] = 1
                    held.append(array)
        found.append(sorted(map(str, ds.skipped)))
    except fl.FeedlineError as error:
        found.append(str(error))
    assert all((array == 1).all() for array in held)
    return found


@pytest.mark.parametrize("seed", range(24))
def test_each_pass_alone_and_all_together_give_the_bytes_and_errors_of_the_plain_run(folder, seed):
    rng = random.Random(seed)
    ds = pipeline(folder, rng)
    expected = outcome(ds.with_passes(optimize=False).with_options(workers=1))
    passes = default_passes()
    for chosen in [*([each] for each in passes), passes, rng.sample(passes, len(passes))]:
        variant = ds.with_passes(chosen).with_options(workers=rng.choice([1, 2, 4]))
        same = outcome(variant) == expected
        assert same, variant.explain()
