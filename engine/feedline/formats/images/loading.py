"""One page of an image file as it is stored: not turned, inverted or scaled."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.images import jpeg, png, tiff
from feedline.limits import MAX_IMAGE_PIXELS
from feedline.native.images import can_decode, read_headers
from feedline.notices import notify

if TYPE_CHECKING:
    from PIL.Image import Image

# Left to itself Pillow also opens formats that run other programs, such as PostScript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_ORIENTATION_TAG = 0x0112
_HEADER_BYTES = 2**12


@dataclass
class Loaded:
    image: Image
    data: Array
    """The file that `image` was read from."""
    orientation: int = 1
    page: tiff.Page | None = None
    planes: list[Image] = field(default_factory=list)
    """Where Pillow can read them only one by one. `image` is then the first."""

    @property
    def is_inverted(self) -> bool:
        return self.page is not None and self.page.photometric == tiff.WHITE_IS_ZERO

    @property
    def top(self) -> int:
        """The value that stands for white in the file."""
        if self.page is not None:
            return int(2**self.page.bits - 1)
        if self.image.format == "PNG":
            return int(2 ** png.bits(self.data) - 1)
        start = self.data[:_HEADER_BYTES].tobytes()
        if self.image.format == "PPM":
            found = re.match(rb"P[2356]\s+\d+\s+\d+\s+(\d+)", re.sub(rb"#[^\r\n]*", b"", start))
            return int(found[1]) if found else 255
        if self.image.format == "JPEG2000" and 0 <= (at := start.find(b"\xff\x4f\xff\x51")) < len(start) - 42:
            return int(2 ** ((start[at + 42] & 0x7F) + 1) - 1)
        return 255

    @property
    def is_lossy(self) -> bool:
        if self.image.format == "WEBP":
            return b"VP8L" not in self.data[:_HEADER_BYTES].tobytes()
        return self.page.is_lossy if self.page else self.image.format in ("JPEG", "MPO", "AVIF")


def whole_jpeg_header(data: Array) -> jpeg.Header | None:
    """The header of a JPEG file that is whole and within the limits, or None for another format."""
    if not jpeg.is_jpeg(data):
        return None
    header = jpeg.read_header(data)
    require_within_limit(header.height, header.width)
    jpeg.require_whole(data, header)
    return header


def ordinary_jpeg_headers(files: Sequence[Array | None]) -> list[jpeg.Header | None]:
    """`whole_jpeg_header` of many files at once. None for each one that it has yet to be asked about."""
    return [
        jpeg.Header(height, width, components, 1, True, height_offset, scan_offset)
        if 0 < height * width <= MAX_IMAGE_PIXELS
        else None
        for height, width, components, height_offset, scan_offset in read_headers(files).tolist()
    ]


def ordinary_jpeg_sizes(files: Sequence[Array | None]) -> Array:
    """Height and width of each file that the compiled kernels may decode. Zeros for the others."""
    sizes = read_headers(files)[:, :2]
    fitting: Array = sizes * (sizes[:, :1] * sizes[:, 1:] <= (MAX_IMAGE_PIXELS if can_decode() else 0))
    return fitting


def require_within_limit(height: int, width: int) -> None:
    if height * width > MAX_IMAGE_PIXELS:
        raise DataError(
            f"an image of {height} x {width} is past the limit of {MAX_IMAGE_PIXELS:,} pixels. "
            "Use a smaller one."
        )


def stored_size(data: Array) -> tuple[int, int, int]:
    """Height, width and EXIF orientation, where possible without decoding."""
    if jpeg.is_jpeg(data):
        header = jpeg.read_header(data)
        return header.height, header.width, header.orientation
    if tiff.is_tiff(data) and (page := next(tiff.pages(data), None)) and all(page.size):
        return *page.size, page.orientation
    if png.is_png(data) and (size := png.size_if_upright(data)) and all(size):
        return *size, 1
    with _explained():
        image = _opened(png.essentials(data) if png.is_png(data) and not _loads(data) else data)
        return image.height, image.width, _orientation(image)


def load(data: Array, header: jpeg.Header | None, page: int | None) -> Loaded:
    """With no `page` it takes the first, and says so if there are more."""
    if not len(data):
        raise DataError("the file is empty. Replace or remove it.")
    with _explained():
        if tiff.is_tiff(data) and (found := list(islice(tiff.pages(data), (page or 0) + 2))):
            _choose(page, len(found))
            return _tiff_page(found[page or 0])
        try:
            image = _frame(data, page)
        except Exception as error:
            if isinstance(error, DataError) or not png.is_png(data):
                raise
            image = _frame(data := png.essentials(data), page)
    if header is not None and image.size != (header.width, header.height):  # crops are drawn from the header
        raise DataError("the JPEG file gives two sizes for its image. Replace or remove it.")
    return Loaded(image, data, _orientation(image) if header is None else header.orientation)


def _choose(page: int | None, count: int) -> None:
    if page is None and count > 1:
        notify(
            "pages",
            "a file has several pages or frames, and only the first is decoded. Set page=0 if that is what "
            "you want, or save each page as a file of its own.",
        )
    elif page and page >= count:
        raise DataError(f"there is no page {page}: the file has {count}, counted from 0. Choose another.")


def _frame(data: Array, page: int | None) -> Image:
    image = _opened(data)
    # A camera's JPEG carries previews as further frames.
    is_animated = image.format != "MPO" and getattr(image, "is_animated", False)
    _choose(page, (getattr(image, "n_frames", 1) if page else 2) if is_animated else 1)
    if page:
        image.seek(page)
    image.load()
    return image


def _tiff_page(page: tiff.Page) -> Loaded:
    if page.further_bands:
        notify(
            "bands",
            f"a TIFF file has {page.further_bands} more values for each pixel than its colours, and they are "
            "left out. To keep them, read the file in a Python function.",
        )
    if page.has_deep_planes:
        planes = [_frame(page.plane(number), 0) for number in range(page.colours + page.has_alpha)]
        return Loaded(planes[0], page.plain(), page.orientation, page, planes)
    return Loaded(_frame(data := page.plain(), 0), data, page.orientation, page)


def _opened(data: Array) -> Image:
    from PIL import Image

    image = Image.open(io.BytesIO(data.data), formats=_FORMATS)
    require_within_limit(image.height, image.width)
    return image


def _loads(data: Array) -> bool:
    try:
        _opened(data).load()
    except Exception:
        return False
    return True


def _orientation(image: Image) -> int:
    """Damaged EXIF data counts as upright, as it does in viewers."""
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    except Exception:
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


@contextmanager
def _explained() -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        yield
    except (DataError, Warning):  # the latter where the user has made warnings errors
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
