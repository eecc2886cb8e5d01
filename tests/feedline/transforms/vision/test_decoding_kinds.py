"""Files whose pixels are easily misread, and annotations that may not fit them."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import feedline as fl
from feedline import vision as v
from feedline.formats.images.decoding import without_orientation
from feedline.formats.images.loading import stored_size
from support.checking import fixed, saved
from support.pictures import encoded, picture

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
PIXELS = picture(6, 8)
DEEP = np.random.default_rng(0).integers(0, 2**16, (4, 6, 8), np.uint16)
NUMBERS = np.arange(48, dtype=np.uint8).reshape(6, 8) % 4


def tiff(planes, photometric, order="<", planar=True, **more):
    count, height, width = planes.shape
    data = (planes if planar else planes.transpose(1, 2, 0)).astype(f"{order}u{planes.itemsize}").tobytes()
    strips = count if planar else 1
    tags = {
        256: [width], 257: [height], 258: [8 * planes.itemsize] * count, 262: [photometric], 277: [count],
        273: [8 + k * len(data) // strips for k in range(strips)], 279: [len(data) // strips] * strips,
        284: [1 + planar], **{int(name[1:]): values for name, values in more.items()},
    }  # fmt: skip
    entries = b""
    for tag, values in sorted(tags.items()):
        packed = struct.pack(f"{order}{len(values)}H", *values)
        if len(packed) > 4:
            packed, data = struct.pack(f"{order}I", 8 + len(data)), data + packed
        entries += struct.pack(f"{order}HHI4s", tag, 3, len(values), packed)
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8 + len(data))
    return start + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def chunk(kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def decoded(columns, roles=None, **options):
    rows = fl.arrays({name: [value] for name, value in columns.items()})
    roles = {name: name for name in columns if name != "image"} if roles is None else roles
    return next(iter(rows.with_roles(roles).map(v.Decode(**options), list(columns))))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_16_bit_tiff_keeps_every_value(order, planar, orientation):
    content, expected = tiff(DEEP[:3], 2, order, planar, t274=[orientation]), DEEP[:3].transpose(1, 2, 0)
    assert np.array_equal(v.Decode(keep_16_bit=True, upright=False)(content), expected)
    turned = np.rot90(expected, -1) if orientation == 6 else expected
    assert np.array_equal(v.Decode()(content), np.rint(turned / 257))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero_inverts_an_image_and_not_a_mask(order, dtype):
    content, top = tiff(NUMBERS[None].astype(dtype), 0, order, False), np.iinfo(dtype).max
    pixels = v.Decode(keep_16_bit=dtype is np.uint16)(content)
    assert np.array_equal(pixels[..., 1], top - NUMBERS.astype(int))
    assert np.array_equal(decoded({"mask": content})["mask"], NUMBERS)


@pytest.mark.parametrize("planar", [False, True])
def test_16_bit_inks_give_the_colours_of_8_bit_ones(planar):
    inks = (DEEP >> 8).astype(np.uint8)
    expected = Image.frombytes("CMYK", (8, 6), inks.transpose(1, 2, 0).tobytes()).convert("RGB")
    pixels = v.Decode()(tiff(inks.astype(np.uint16) * 257, 5, planar=planar))
    assert np.abs(pixels.astype(int) - expected).max() <= 1


def test_a_ppm_of_10_bits_is_kept_whole():
    values = (DEEP[:3] >> 6).transpose(1, 2, 0)
    content = b"P6\n# made by hand\n8 6\n1023\n" + values.astype(">u2").tobytes()
    assert np.array_equal(v.Decode(keep_16_bit=True)(content), np.rint(values * (65535 / 1023)))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7, 8])
def test_orientation_can_be_read_switched_off_and_taken_out(format, orientation):
    content = encoded(PIXELS, format, orientation=orientation)
    stored, data = v.Decode()(encoded(PIXELS, format)), np.frombuffer(content, np.uint8)
    assert np.array_equal(v.Decode(upright=False)(content), stored)
    assert np.array_equal(v.Decode()(without_orientation(data)), stored)
    assert stored_size(data) == (6, 8, orientation)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.abs(v.Decode()(content).astype(int) - shown).max() <= 2


@pytest.mark.parametrize("format", ["TIFF", "GIF", "PNG", "WEBP"])
def test_further_pages_are_named_or_chosen(format):
    first, second = (Image.new("RGB", (8, 6), (n, n, n)) for n in (10, 200))
    content = encoded(first, format, save_all=True, append_images=[second], lossless=True)
    with pytest.warns(fl.DataWarning, match="several pages"):
        assert v.Decode()(content).max() == 10
    assert [v.Decode(page=page)(content).max() for page in (0, 1)] == [10, 200]
    with pytest.raises(fl.DataError, match="no page 2: the file has 2"):
        v.Decode(page=2)(content)


def test_a_thumbnail_is_no_page_and_a_fourth_band_is_named():
    thumbnail = Image.new("RGB", (2, 2))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert np.array_equal(
        v.Decode()(encoded(PIXELS, "TIFF", save_all=True, append_images=[thumbnail])), PIXELS
    )
    with pytest.warns(fl.DataWarning, match="1 more values"):
        assert np.array_equal(v.Decode(keep_16_bit=True)(tiff(DEEP, 2, t338=[0]))[..., 2], DEEP[2])


@pytest.mark.parametrize(
    ("format", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("TIFF", "RGBA"), ("GIF", "RGBA")]
)
def test_a_drawing_on_a_transparent_ground(format, mode):
    drawing = np.zeros((6, 8, 4), np.uint8)
    drawing[2, :, 3] = 255
    content = encoded(drawing, format, mode)
    with pytest.warns(fl.DataWarning, match="transparent"):
        assert np.array_equal(v.Decode()(content), v.Decode(alpha="drop")(content))
    assert np.array_equal(v.Decode(alpha="white")(content)[..., 0], 255 - drawing[..., 3])


def test_half_transparent_pixels_are_blended_as_pillow_blends_them():
    image = Image.fromarray(np.dstack([PIXELS, picture(6, 8, 1)[..., 0]]))
    for name in ("white", "black"):
        expected = Image.alpha_composite(Image.new("RGBA", image.size, name), image).convert("RGB")
        assert np.abs(v.Decode(alpha=name)(encoded(image, "PNG")).astype(int) - expected).max() <= 1
    assert np.array_equal(v.Decode()(encoded(PIXELS, "PNG", "RGBA")), PIXELS)


@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"note " * 400_000)),
        chunk(b"iCCP", b"big\0\0" + zlib.compress(bytes(2_000_000))),
        chunk(b"iCCP", b"odd\0\7profile"),
        chunk(b"tEXt", b"a\0b", checksum=1),
        chunk(b"pHYs", b"\1"),
        chunk(b"eXIf", b"garbage"),
    ],
    ids=len,
)
def test_a_png_that_browsers_show_is_read(extra, at):
    whole = encoded(PIXELS, "PNG")
    content = whole[:at] + extra + whole[at:]
    assert np.array_equal(v.Decode()(content), PIXELS)
    assert stored_size(np.frombuffer(content, np.uint8)) == (6, 8, 1)
    with pytest.raises(fl.DataError, match="cut off"):
        v.Decode()(whole[:33] + extra + whole[33:-60])


def two_bit_png():
    rows = b"".join(
        b"\0" + (row.reshape(-1, 4) @ [64, 16, 4, 1]).astype(np.uint8).tobytes() for row in NUMBERS
    )
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 6, 2, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    "content",
    [
        two_bit_png(),
        b"P5 8 6 3\n" + NUMBERS.tobytes(),
        b"P5 8 6 1000\n" + NUMBERS.astype(">u2").tobytes(),
        cv2.imencode(".png", np.dstack([NUMBERS] * 3).astype(np.uint16))[1].tobytes(),
        encoded(NUMBERS, "WEBP", lossless=True),
        encoded(NUMBERS, "BMP"),
    ],
    ids=len,
)
def test_class_numbers_are_never_stretched(content):
    assert np.array_equal(decoded({"mask": content})["mask"], NUMBERS)


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {}), ("WEBP", {}), ("AVIF", {}), ("TIFF", {"compression": "jpeg"})]
)
def test_a_lossy_mask_is_named(format, options):
    with pytest.warns(fl.DataWarning, match="lossy"):
        decoded({"mask": encoded(NUMBERS * 50, format, **options)})


def test_a_mask_in_colours_or_in_alpha():
    colours = [(9, 9, 9), (255, 0, 0), (0, 0, 0), (0, 128, 255)]
    content = encoded(np.uint8(colours)[NUMBERS], "PNG")
    assert np.array_equal(decoded({"mask": content}, mask_colors=colours)["mask"], NUMBERS)
    with pytest.raises(fl.DataError, match=r"\(0, 128, 255\), which no class has"):
        decoded({"mask": content}, mask_colors=colours[:3])
    with pytest.warns(fl.DataWarning, match="transparency alone"):
        decoded({"mask": encoded(np.dstack([NUMBERS * 0, NUMBERS]), "PNG")})


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize("turns", [0, -1], ids=["drawn on the stored pixels", "drawn upright"])
def test_a_mask_is_turned_with_its_image(upright, turns):
    image = encoded(np.dstack([NUMBERS] * 3), "PNG", orientation=6)
    row = decoded({"image": image, "mask": encoded(np.rot90(NUMBERS, turns), "PNG")}, upright=upright)
    assert row["mask"].shape == ((8, 6) if upright else (6, 8))
    assert np.array_equal(row["image"][..., 0], row["mask"])


@pytest.mark.parametrize(
    ("orientation", "annotation", "words"),
    [
        (3, {"mask": encoded(NUMBERS, "PNG")}, "whether its mask must turn"),
        (6, {"boxes": np.float32([[1, 1, 2, 2]])}, "whether its boxes must turn"),
        (1, {"mask": encoded(NUMBERS[:3], "PNG")}, "its mask is 3 x 8"),
        (1, {"mask": NUMBERS[:3]}, "its mask is 3 x 8"),
        (1, {"boxes": np.float32([[6, 2, 14, 4]])}, "mostly outside"),
    ],
)
def test_annotations_that_may_not_fit_are_named(orientation, annotation, words):
    with pytest.warns(fl.DataWarning, match=words):
        decoded({"image": encoded(PIXELS, orientation=orientation), **annotation})


def test_annotations_that_fit_get_no_warning():
    image, mask = encoded(PIXELS, orientation=3), encoded(NUMBERS, "PNG", orientation=3)
    assert np.array_equal(decoded({"image": image, "mask": mask})["mask"], NUMBERS[::-1, ::-1])
    decoded({"image": image, "boxes": np.float32([[0, 0, 9, 6.5]])}, upright=False)


def test_a_mask_without_its_role_is_named_and_fixed(tmp_path):
    mask = Image.fromarray(NUMBERS)
    mask.putpalette(list(range(200, 212)))
    columns = {"image": encoded(PIXELS), "seg_mask": encoded(mask, "PNG")}
    with pytest.warns(fl.DataWarning, match="palette"):
        decoded(columns, roles={})
    dataset = fl.arrays({name: np.frombuffer(value, np.uint8)[None] for name, value in columns.items()})
    dataset = dataset.map(v.Decode(), "image").map(v.Decode(), "seg_mask")
    assert [finding.rule for finding in dataset.check(sample=False)] == ["mask-decoded-as-photo"]
    document = saved(dataset, tmp_path)
    (finding,) = fl.load(tmp_path / "saved.feedline").check(sample=False)
    assert "with_roles" in fixed(document, finding).nodes
