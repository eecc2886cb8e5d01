import tracemalloc

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.transforms.vision import decode_crop
from support.pictures import any_jpeg, encoded, mutated, picture
from support.rows import assert_same_rows, frozen
from support.transform_laws import run

CHAINS = [
    [v.RandomResizedCrop(16)],
    [v.RandomResizedCrop((9, 40), interpolation=v.Inter.CUBIC)],
    [v.ResizedCrop(3, 2, 14, 9, 8)],
    [v.CenterCrop((21, 60))],
    [v.Crop((2, 5), (14, 20))],
    [v.RandomCrop(20)],
    [v.RandomCrop(30, 4, True, 9)],
    [v.RandomCrop(12, 5, padding_mode=v.Border.REFLECT)],
    [v.Resize((20, 24))],
    [v.Resize(30), v.RandomCrop(16)],
    [v.Resize(150, v.Inter.CUBIC), v.Crop((0, 0), 40)],
    *([v.Resize(14, each), v.CenterCrop(7)] for each in v.Inter),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("jpegs"), np.random.default_rng(1)
    for number in range(60):
        content = any_jpeg(rng, *rng.integers(3, 130, 2))
        if number % 3 == 0:
            content = mutated(rng, content)
        (folder / f"{number:02}.jpg").write_bytes(encoded(picture(40, 50), "PNG") if number == 1 else content)
    return folder


def outcomes(dataset):
    """Every row that can be made, and the error of each one that cannot."""
    found = []
    while len(found) < len(dataset):
        try:
            for row in dataset.skip(len(found)):
                found.append(frozen(row))
        except fl.DataError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize("chain", CHAINS, ids=repr)
def test_fusion_changes_no_byte_and_no_error(folder, chain):
    dataset = fl.image_folder(folder).map([v.Decode(), *chain, v.RandomHorizontalFlip()])
    assert "Fused Decode + " in dataset.explain()
    fused, plain = outcomes(dataset), outcomes(dataset.with_passes(disable=["fuse_decode_crop"]))
    assert [number for number in range(len(plain)) if fused[number] != plain[number]] == []
    assert {type(each) for each in plain} == {tuple, str}


@pytest.mark.parametrize(
    "flip", [[], [v.HorizontalFlip()], [v.RandomHorizontalFlip()], [v.RandomVerticalFlip()]]
)
@pytest.mark.parametrize(
    "crop",
    [[], [v.RandomResizedCrop(16)], [v.RandomResizedCrop((9, 40), interpolation="pilcubic")], [v.Resize(12)]],
)
def test_unusual_files_among_ordinary_ones_keep_their_place_and_their_draws(folder, crop, flip):
    source = fl.image_folder(folder).repeat(2).with_options(on_error="skip")
    dataset = source.map([v.Decode(), *crop, *flip])
    assert_same_rows(dataset, dataset.with_passes(optimize=False))


def test_a_flip_after_the_crop_is_part_of_the_fused_step(folder):
    dataset = fl.image_folder(folder).map([v.Decode(), v.RandomResizedCrop(8), v.RandomHorizontalFlip()])
    assert "DecodeAndCrop(Decode + RandomResizedCrop + RandomHorizontalFlip)" in dataset.explain()


def test_fusion_respects_the_switch_for_exif(tmp_path):
    (tmp_path / "1.jpg").write_bytes(encoded(picture(40, 60), orientation=6))
    dataset = fl.image_folder(tmp_path).map([v.Decode(upright=False), v.Resize(20)])
    assert next(iter(dataset))["image"].shape == (20, 30, 3)


def test_the_single_node_gives_the_rows_of_the_two(folder):
    source = fl.image_folder(folder).with_options(on_error="skip")
    two = source.map([v.Decode(), v.RandomResizedCrop(16)]).with_passes(optimize=False)
    assert_same_rows(source.map(v.RandomCropDecodeResize(16)), two)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("crop", [v.RandomResizedCrop(8), v.CenterCrop(224)], ids=repr)
def test_a_chunk_of_large_pngs_is_not_held_decoded_and_keeps_its_draws(monkeypatch, crop):
    monkeypatch.setattr(decode_crop, "_MOST_OPENED_BYTES", 2**21)
    files = [encoded(picture(600, 600), "PNG")] * 24 + [encoded(picture(30, 30))[:-99]]
    columns, specs = (
        [[np.frombuffer(file, np.uint8) for file in files]],
        [fl.TensorSpec(role="encoded_image")],
    )
    fused = decode_crop.DecodeAndCrop(v.Decode(), [crop])
    tracemalloc.start()
    *rows, (failure,) = run(fused, columns, specs, whole_chunks=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 600 * 600 * 3
    assert "cut off" in failure.reason
    for row in (0, 5, 23):
        assert np.array_equal(rows[row], run(fused, columns, specs, slice(row, row + 1))[0])


def test_the_single_node_moves_boxes():
    row = encoded(picture(40, 60)), np.array([[5, 5, 50, 30]], np.float32)
    one = fl.Execute(v.RandomCropDecodeResize(20, (2, 2), (1, 1)))(*row)
    assert (one[0].shape, one[1].tolist()) == ((20, 20, 3), [[0, 2.5, 20, 15]])


def test_steps_on_other_columns_are_left_apart(tmp_path):
    (tmp_path / "1.jpg").write_bytes(encoded(picture(40, 60)))
    dataset = fl.zip(fl.image_folder(tmp_path), fl.arrays({"other": picture(9, 9)[None]}))
    (row,) = dataset.map(v.Decode(), "image").map(v.CenterCrop(4), "other")
    assert (row["image"].shape, row["other"].shape) == ((40, 60, 3), (4, 4, 3))


@pytest.mark.parametrize(
    "chain",
    [
        [v.Decode(), v.Resize(30)],
        [v.Decode(), v.Resize(60), v.CenterCrop(40)],
        [v.Decode(), v.RandomResizedCrop(32)],
        [v.RandomCropDecodeResize(32)],
    ],
    ids=repr,
)
def test_scaled_decode_is_close_in_any_order_of_passes(tmp_path, chain):
    for number, options in enumerate([{}, {"progressive": True}, {"orientation": 6}, {"mode": "CMYK"}]):
        (tmp_path / f"{number}.jpg").write_bytes(encoded(picture(301, 403, number), **options))
    dataset = fl.image_folder(tmp_path).map(chain)
    scaled = list(dataset.with_passes(enable=["scaled_decode"]))
    errors = [
        np.abs(a["image"].astype(int) - b["image"]).mean() for a, b in zip(scaled, dataset, strict=True)
    ]
    assert min(errors[:3]) > 0
    assert max(errors) < 4
    assert_same_rows(dataset.with_passes(["fuse_maps", "scaled_decode", "fuse_decode_crop"]), scaled)
