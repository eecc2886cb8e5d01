import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import feedline as fl
from feedline import vision as v
from support.pictures import encoded, picture

PIXELS = picture(30, 44)


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        ("JPEG", "RGB", {}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("PNG", "P", {}),
        ("PNG", "P", {"transparency": bytes(range(200))}),
        ("PNG", "RGBA", {}),
        ("PNG", "LA", {}),
        ("PNG", "1", {}),
        ("GIF", "P", {}),
        ("BMP", "RGB", {}),
        ("TIFF", "CMYK", {}),
        ("WEBP", "RGB", {}),
        ("PPM", "RGB", {}),
    ],
)
def test_every_kind_of_image_becomes_rgb(format, mode, options):
    content = encoded(PIXELS, format, mode, **options)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))[..., :3]
    pixels = v.Decode(alpha="drop")(content)
    assert (pixels.dtype, pixels.shape) == (np.uint8, (30, 44, 3))
    assert np.abs(pixels.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_unless_switched_off(format, orientation):
    content = encoded(PIXELS, format, orientation=orientation)
    stored = Image.open(io.BytesIO(content))
    assert np.abs(v.Decode(upright=False)(content).astype(int) - stored).max() <= 2
    assert np.abs(v.Decode()(content).astype(int) - ImageOps.exif_transpose(stored)).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("is_colour", [False, True])
def test_16_bits_are_scaled_or_kept(suffix, is_colour):
    red = np.array([[0, 300, 40000, 65535]], np.uint16)
    content = cv2.imencode(suffix, np.dstack([red * 0, red * 0, red]) if is_colour else red)[1]
    assert v.Decode()(content)[..., 0].tolist() == [[0, 1, 156, 255]]
    kept = v.Decode(keep_16_bit=True)(content)
    assert kept.dtype == np.uint16
    assert kept[..., 0].tolist() == red.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not an image"),
        (encoded(PIXELS)[:-200], "cut off"),
        (encoded(PIXELS, "PNG")[:-200], "cut off"),
    ],
    ids=["empty", "html", "postscript", "jpeg", "png"],
)
def test_a_bad_file_is_explained(content, message):
    with pytest.raises(fl.DataError, match=message):
        v.Decode()(content)


def test_a_column_of_the_wrong_kind_is_explained():
    with pytest.raises(fl.PlanError, match="decoded already"):
        v.Decode()(PIXELS)
    with pytest.raises(fl.PlanError, match="ReadFile"):
        v.Decode()("cat.jpg")
    with pytest.raises(fl.PlanError, match="Add Decode first"):
        v.Resize(8)(encoded(PIXELS))


def test_bytes_held_as_a_numpy_string_are_decoded():
    assert np.array_equal(v.Decode()(np.array([encoded(PIXELS, "PNG")])), PIXELS)


def test_boxes_and_labels_pass_through():
    boxes = np.array([[1, 2, 3, 4]], np.float32)
    image, same_boxes, labels = v.Decode()(encoded(PIXELS, "PNG"), boxes, [7])
    assert np.array_equal(image, PIXELS)
    assert (same_boxes.tolist(), labels.tolist()) == (boxes.tolist(), [7])


def decoded_mask(content, **options):
    masks = fl.arrays({"mask": [content]}).with_roles(mask="mask")
    return next(iter(masks.map(v.Decode(**options), "mask")))["mask"]


def test_a_mask_keeps_its_class_numbers():
    numbers = np.array([[0, 2, 255]], np.uint8)
    palette = Image.fromarray(numbers)
    palette.putpalette(list(picture(16, 16).ravel()))
    for content in (encoded(palette, "PNG"), encoded(numbers, "PNG"), encoded(numbers, "PNG", "RGB")):
        assert decoded_mask(content).tolist() == [[0, 2, 255]]
    assert decoded_mask(encoded(numbers > 0, "PNG")).tolist() == [[0, 1, 1]]


def test_a_mask_that_would_be_misread_is_refused():
    with pytest.raises(fl.DataError, match="colours"):
        decoded_mask(encoded(PIXELS, "PNG"))
    wide = encoded(np.array([[0, 300]], np.uint16), "PNG")
    with pytest.raises(fl.DataError, match="keep_16_bit"):
        decoded_mask(wide)
    assert decoded_mask(wide, keep_16_bit=True).tolist() == [[0, 300]]
