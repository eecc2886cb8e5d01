"""Image files of any format as pixels. The format is taken from the bytes."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import numpy as np

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.images import jpeg
from feedline.limits import MAX_IMAGE_PIXELS

if TYPE_CHECKING:
    from PIL.Image import Image

# Left to itself Pillow also opens formats that run other programs, such as PostScript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_ORIENTATION_TAG, _TIFF_BITS_TAG = 0x0112, 258
_PNG_BITS_OFFSET = 24
_STEP_16_TO_8 = 257


def decode_image(data: Array, *, upright: bool = True, keep_16_bit: bool = False) -> Array:
    """RGB pixels as (height, width, 3): uint8, or uint16 with `keep_16_bit`. Alpha is dropped."""
    header = whole_jpeg_header(data)
    pixels = None if header is None else jpeg.decode(data, header)
    orientation = 1 if header is None else header.orientation
    if pixels is None:
        image, orientation = _load(data, header)
        pixels = _rgb(image, data)
    if keep_16_bit and pixels.dtype == np.uint8:
        pixels = pixels.astype(np.uint16) * np.uint16(_STEP_16_TO_8)
    elif not keep_16_bit and pixels.dtype == np.uint16:
        pixels = ((pixels.astype(np.uint32) + _STEP_16_TO_8 // 2) // _STEP_16_TO_8).astype(np.uint8)
    return np.ascontiguousarray(turned_upright(pixels, orientation) if upright else pixels)


def decode_mask(data: Array, *, upright: bool = True, keep_16_bit: bool = False) -> Array:
    """Class numbers as (height, width): a palette's indices or the grey levels, never scaled."""
    image, orientation = _load(data, whole_jpeg_header(data))
    numbers = np.asarray(image)
    if numbers.ndim == 3:
        colours = numbers[..., : 1 if numbers.shape[2] == 2 else 3]
        numbers = numbers[..., 0]
        if (colours != numbers[..., None]).any():
            raise DataError("the mask holds colours, not class numbers. Save it as a palette or grey PNG.")
    mask = numbers.astype(np.uint16 if keep_16_bit else np.uint8)
    if image.mode != "1" and not np.array_equal(mask, numbers):
        advice = "Renumber its classes." if keep_16_bit else "Set keep_16_bit=True."
        raise DataError(f"the mask holds values up to {numbers.max()} that {mask.dtype} cannot. {advice}")
    return np.ascontiguousarray(turned_upright(mask, orientation) if upright else mask)


def whole_jpeg_header(data: Array) -> jpeg.Header | None:
    """The header of a JPEG file that is whole and within the limits, or None for another format."""
    if not jpeg.is_jpeg(data):
        return None
    header = jpeg.read_header(data)
    require_within_limit(header.height, header.width)
    jpeg.require_whole(data, header)
    return header


def require_within_limit(height: int, width: int) -> None:
    if height * width > MAX_IMAGE_PIXELS:
        raise DataError(
            f"an image of {height} x {width} is past the limit of {MAX_IMAGE_PIXELS:,} pixels. "
            "Use a smaller one."
        )


def turned_upright(pixels: Array, orientation: int) -> Array:
    """A view of the pixels as EXIF says to show them."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _load(data: Array, header: jpeg.Header | None) -> tuple[Image, int]:
    """The first frame, and its EXIF orientation."""
    from PIL import Image, UnidentifiedImageError

    if not len(data):
        raise DataError("the file is empty. Replace or remove it.")
    try:
        image = Image.open(io.BytesIO(data.data), formats=_FORMATS)
        require_within_limit(image.height, image.width)
        image.load()
        orientation = image.getexif().get(_ORIENTATION_TAG, 1) if header is None else header.orientation
    except DataError:
        raise
    except Image.DecompressionBombError as error:
        raise DataError("the image is past the limit on pixels. Use a smaller one.") from error
    except (UnidentifiedImageError, KeyError):  # the latter from a Pillow that lacks one of the formats
        raise DataError(
            "it is not an image that can be read (JPEG, PNG, BMP, GIF, TIFF, WebP, PPM, JPEG 2000 or AVIF). "
            "Replace or remove it."
        ) from None
    except Exception as error:  # each of Pillow's readers raises kinds of its own
        raise DataError(f"the image is damaged or cut off ({error}). Replace or remove it.") from error
    if header is not None and image.size != (header.width, header.height):  # crops are drawn from the header
        raise DataError("the JPEG file gives two sizes for its image. Replace or remove it.")
    return image, int(orientation) if orientation in range(1, 9) else 1


def _rgb(image: Image, data: Array) -> Array:
    """uint8, or uint16 for a file with more than 8 bits a value."""
    if image.mode == "F" or image.mode.startswith("I"):
        grey = np.asarray(image)
        top = 1 if image.mode == "F" else 2**16 - 1
        if not (grey.min() >= 0 and grey.max() <= top):
            raise DataError(f"the image's values do not lie from 0 to {top}. Save it with 8 or 16 bits.")
        grey = np.rint(grey * (2**16 - 1)) if image.mode == "F" else grey
        return grey.astype(np.uint16)[..., None].repeat(3, axis=2)
    if _has_16_bit_colour(image, data):
        import cv2  # Pillow keeps only the high byte

        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is not None:
            return pixels[..., ::-1]
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB, Pillow warns about a palette with transparency
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _has_16_bit_colour(image: Image, data: Array) -> bool:
    if image.format == "PNG":
        return bool(data[_PNG_BITS_OFFSET] == 16)
    return image.format == "TIFF" and 16 in np.ravel(image.getexif().get(_TIFF_BITS_TAG, ()))
