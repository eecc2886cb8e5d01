"""The compiled kernels against their plain counterparts. FEEDLINE_FUZZ asks for more cases."""

import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.formats.images import jpeg
from feedline.formats.images.loading import ordinary_jpeg_headers, whole_jpeg_header
from feedline.native import images as native
from feedline.native import library
from feedline.ops import Dice
from feedline.storage.whole_file import read_each, read_whole
from feedline.transforms.vision.kernels import describe
from feedline.transforms.vision.moves import Cut, Mirror, Scale, moved
from feedline.transforms.vision.native_moves import job_for, moved_each

pytestmark = pytest.mark.skipif(library.load() is None, reason="the kernels are not compiled")
TIMES = max(int(os.environ.get("FEEDLINE_FUZZ", "0")) // 300, 1)
SAMPLINGS = [getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{each}") for each in (420, 422, 444, 440, 411)]


def side(rng, most=200):
    return int(np.exp(rng.uniform(0, np.log(most))))


def noise(rng, most=200):
    return rng.integers(0, 256, (side(rng, most), side(rng, most), 3), np.uint8)


def some_moves(rng, height, width):
    moves = []
    for kind in "cut", "scale", "cut", "mirror":
        if rng.random() < 0.3:
            continue
        if kind == "cut":
            tall, wide = int(rng.integers(1, height + 1)), int(rng.integers(1, width + 1))
            moves.append(
                Cut(tall, wide, int(rng.integers(height - tall + 1)), int(rng.integers(width - wide + 1)))
            )
        elif kind == "scale":
            kernel = [v.Inter.LINEAR, v.Inter.PILCUBIC, v.Inter.AREA][rng.choice(3, p=[0.45, 0.45, 0.1])]
            size = (max(height // 2, 1), max(width // 2, 1)) if rng.random() < 0.1 else (side(rng), side(rng))
            moves.append(Scale(*size, height, width, kernel))
        else:
            moves.append(Mirror(height, width, bool(rng.random() < 0.8)))
        height, width = moves[-1].height, moves[-1].width
    return moves


def some_jpeg(rng):
    image = (
        noise(rng) if rng.random() < 0.5 else rng.integers(0, 256, (*rng.integers(40, 160, 2), 3), np.uint8)
    )
    if rng.random() < 0.5:  # smooth, with specks: short codes, long runs of zeros and large values
        smooth = cv2.resize(image[:3, :4], image.shape[1::-1])
        image = np.where(rng.random(image.shape) < rng.choice([0, 0.01, 0.2]), image // 128 * 255, smooth)
    settings = {
        cv2.IMWRITE_JPEG_QUALITY: rng.choice([rng.integers(5, 101), 100], p=[0.8, 0.2]),
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: rng.choice(SAMPLINGS),
        cv2.IMWRITE_JPEG_RST_INTERVAL: rng.choice([0, 0, 1, 5]),
        cv2.IMWRITE_JPEG_OPTIMIZE: rng.integers(2),
    }
    flat = [int(number) for pair in settings.items() for number in pair]
    return cv2.imencode(".jpg", image[..., 0] if rng.random() < 0.15 else image, flat)[1].ravel()


def damaged(rng, file):
    file = file.copy()
    places = rng.integers(2, len(file) - 2, rng.integers(1, 4))
    if rng.random() < 0.3:
        return np.delete(file, slice(places[0], places[0] + rng.integers(1, 200)))
    file[places] = rng.choice([0, 255, *rng.integers(0, 256, 3)], len(places))
    return file


def test_moves_give_the_plain_bytes():
    rng = np.random.default_rng(0)
    images = [noise(rng) for _ in range(1500 * TIMES)]
    moves = [some_moves(rng, *image.shape[:2]) for image in images]
    for image, own, result in zip(images, moves, moved_each(images, moves), strict=True):
        assert np.array_equal(result, moved(image, own)), (image.shape, own)


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
def test_a_region_has_the_pixels_of_the_whole_decode(shrink):
    if not native.can_decode():
        pytest.skip("Pillow's JPEG library cannot decode regions")
    rng = np.random.default_rng(1)
    for _ in range(300 * TIMES):
        file = some_jpeg(rng)
        if shrink > 1 and min(jpeg.read_header(file)[:2]) < 8 * shrink:
            continue
        whole = jpeg.decode(file, jpeg.read_header(file), shrink=shrink)
        for _ in range(8):
            moves = some_moves(rng, *whole.shape[:2])
            job, rest = job_for(file, whole.shape[:2], moves)
            (region,) = native.place([job._replace(shrink=shrink)])
            assert np.array_equal(moved(region, rest), moved(whole, moves)), (whole.shape, moves)


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_end_as_on_the_plain_path(tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    for number in range(500 * TIMES):
        file = damaged(rng, some_jpeg(rng))
        try:
            header = jpeg.read_header(file)
        except fl.DataError:
            header = None
        if header is None or header.height * header.width < 10**6:
            file.tofile(tmp_path / f"{number}.jpg")
    ops = [v.Decode(), v.RandomResizedCrop(24)]

    def outcome():
        ds = fl.image_folder(tmp_path, paths=True).map(ops, "image").with_options(on_error="skip")
        return {str(row["path"]): row["image"].tobytes() for row in ds}

    compiled = outcome()
    monkeypatch.setattr(library, "load", lambda: None)
    assert compiled == outcome()
    assert 200 * TIMES < len(compiled) < 500 * TIMES


@pytest.mark.parametrize("restart_interval", [0, 1, 7, 1000])
def test_a_file_many_times_the_readers_window_is_decoded_to_its_last_row(restart_interval):
    image = np.random.default_rng(6).integers(0, 2, (400, 600, 3), np.uint8) * 255
    settings = [cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_RST_INTERVAL, restart_interval]
    file = cv2.imencode(".jpg", image, settings)[1].ravel()
    assert native.can_decode() and len(file) > 200_000
    (region,) = native.place([job_for(file, (400, 600), [Cut(150, 200, 250, 333)])[0]])
    assert np.array_equal(region, cv2.imdecode(file, cv2.IMREAD_COLOR)[250:, 333:533, ::-1])


def test_headers_read_together_equal_headers_read_alone():
    rng = np.random.default_rng(5)
    files = [some_jpeg(rng) for _ in range(100)]
    assert None not in ordinary_jpeg_headers(files)
    for file in files * 30 * TIMES:
        start = damaged(rng, file[: jpeg.read_header(file).scan_offset + rng.integers(0, 9)])
        file = np.concatenate([start[: rng.integers(len(start) * 8)], file[-2:]])
        (header,) = ordinary_jpeg_headers([file])
        assert header is None or header == whole_jpeg_header(file)


def test_a_job_that_reaches_outside_its_image_is_declined():
    rng = np.random.default_rng(3)
    native.can_decode()
    done = 0
    for _ in range(3000 * TIMES):
        image = rng.integers(0, 256, (9, 9, 3), np.uint8)
        region, window = ((*rng.integers(-1, 4, 2).tolist(), *rng.integers(0, 9, 2).tolist()) for _ in "ab")
        scaled = tuple(rng.integers(-1, 14, 2).tolist())
        source = image if rng.random() < 0.5 else cv2.imencode(".jpg", image)[1].ravel()
        job = native.Job(
            source, (9, 9), region, native.Method(rng.integers(3)), scaled, window, rng.random() < 0.5
        )
        if native.place([job])[0] is not None:
            done += 1
            for (top, left, height, width), size in (region, (9, 9)), (window, scaled):
                assert 0 <= top < top + height <= size[0] and 0 <= left < left + width <= size[1]
    assert done


def test_a_file_of_another_size_than_stated_is_declined():
    native.can_decode()
    file = cv2.imencode(".jpg", np.zeros((40, 90, 3), np.uint8))[1].ravel()
    assert native.place([job_for(file, (40, 30), [])[0]]) == [None]


@pytest.mark.parametrize("as_list", [False, True])
def test_planes_hold_the_entries_of_the_table(as_list):
    rng = np.random.default_rng(4)
    for _ in range(100 * TIMES):
        images = rng.integers(0, 256, (side(rng, 5), side(rng, 30), side(rng, 30), 3), np.uint8)[:, :, ::-1]
        entries = rng.normal(size=(3, 256)).astype(np.float32)
        out = np.empty(images.size + 1, np.float32)[1:]
        assert native.look_up_planes(list(images) if as_list else images, entries, out)
        assert np.array_equal(out, entries[np.arange(3), images].transpose(0, 3, 1, 2).ravel())


def test_files_read_together_equal_files_read_alone(tmp_path):
    for name, size in ("empty", 0), ("small", 5), ("größer", 300), ("large", 200_000):
        (tmp_path / name).write_bytes(np.random.default_rng(size).bytes(size))
    os.mkfifo(tmp_path / "pipe")
    for names in (
        ["large", "missing", "empty", ".", "pipe", "größer", "small"],
        ["small", "a\0b", "large"],
        [],
    ):
        paths = [str(tmp_path / name) for name in names]
        for path, found in zip(paths, read_each(paths, "Look."), strict=True):
            alone = read_whole(path, "Look.")
            assert np.array_equal(found, alone) if isinstance(alone, np.ndarray) else found == alone


def test_random_numbers_are_the_plain_ones(monkeypatch):
    def thrown():
        rng, found = np.random.default_rng(7), []
        for _ in range(200 * TIMES):
            identities = rng.integers(-(2**63), 2**63, 2 * side(rng))[:: rng.integers(1, 3)]
            dice = Dice.for_rows(int(rng.integers(2**64, dtype=np.uint64)), identities)
            size = None if rng.random() < 0.5 else int(rng.integers(40))
            found += dice.bits(size), dice.uniform(size=size), dice.fork(3).uniform(-2, 5, size)
        return [(each.dtype, each.shape, each.tobytes()) for each in found]

    compiled = thrown()
    monkeypatch.setattr(library, "load", lambda: None)
    assert compiled == thrown()


def test_a_kernel_that_differs_from_its_library_is_not_used(monkeypatch):
    resize = cv2.resize
    monkeypatch.setattr(cv2, "resize", lambda *given, **named: resize(*given, **named) ^ 1)
    native.can_scale_linear.cache_clear()
    try:
        image = np.full((8, 8, 3), 10, np.uint8)
        assert (v.Resize(4)(image) == 11).all()
        assert "except for linear scaling" in describe()
    finally:
        native.can_scale_linear.cache_clear()


@pytest.mark.parametrize(("switch", "words"), [("", "compiled kernels"), ("0", "plain kernels")])
def test_the_version_says_which_kernels_run(switch, words):
    command = [sys.executable, "-m", "feedline", "--version"]
    assert words in subprocess.check_output(command, env={**os.environ, library.SWITCH: switch}, text=True)


def test_the_declared_fields_lie_where_the_real_header_has_them(tmp_path):
    def compiles(code):
        (tmp_path / "check.c").write_text(
            "#include <stdio.h>\n#include <jpeglib.h>\n#include <jpegint.h>\n" + code
        )
        command = ["cc", "-fsyntax-only", f"-I{library.path().parent}", tmp_path / "check.c"]
        return subprocess.run(command, env={**os.environ, "LD_PRELOAD": ""}).returncode == 0

    if not shutil.which("cc") or not compiles(""):
        pytest.skip("libjpeg's headers are not installed")
    fields = {
        ("Decoder", "jpeg_decompress_struct"): "errors=err owner=client_data input=src width=image_width "
        "height=image_height output_colors=out_color_space scale_numerator=scale_num "
        "scale_denominator=scale_denom",
        ("Errors", "jpeg_error_mgr"): "fail=error_exit report=emit_message values=msg_parm",
        ("Entropy", "jpeg_entropy_decoder"): "read_mcu=decode_mcu",
    }
    claims = ["RGB == JCS_RGB", "sizeof(Errors) >= sizeof(struct jpeg_error_mgr)"]
    claims += ["offsetof(struct jpeg_source_mgr, next_input_byte) == 0"]
    whole = "struct jpeg_decompress_struct"
    claims += [f"sizeof({whole}) - sizeof(Stages) == offsetof({whole}, entropy)"]
    for (ours, theirs), pairs in fields.items():
        for own, real in (pair.split("=") for pair in pairs.split()):
            claims.append(f"offsetof({ours}, {own}) == offsetof(struct {theirs}, {real})")
    assert compiles('#include "jpeg.c"\n' + "".join(f'_Static_assert({each}, "");\n' for each in claims))
