"""What is measured of an image, and the flags that follow from it."""

from __future__ import annotations

import hashlib
from contextlib import suppress

import cv2
import numpy as np
import simplejpeg

from feedline.data import Array, TensorSpec
from feedline.errors import DataError
from feedline.formats.images.decoding import decode_image, turned_upright
from feedline.formats.images.loading import whole_jpeg_header
from feedline.inspection.views import pictures

SKETCH_SIDE = 32
RECORD = np.dtype(
    [
        ("digest", "<u8"),
        ("bytes", "<i8"),
        ("width", "<i4"),
        ("height", "<i4"),
        ("brightness", "<f4"),
        ("shadows", "<f4"),
        ("highlights", "<f4"),
        ("contrast", "<f4"),
        ("sharpness", "<f4"),
        ("sketch", "u1", (SKETCH_SIDE, SKETCH_SIDE)),
    ]
)
"""Grey levels run from 0 to 1. `shadows` and `highlights` are the 1st and 99th percentile."""
MEASURES = ("width", "height", "brightness", "shadows", "highlights", "contrast", "sharpness")

_SIDE = 192
"""Images are judged with their shorter side at most this long, which is near what models see."""
_LEAST_DECODED = 160
_TILES = (6, 6)
_ROUNDING_NOISE = 16.0
"""What 8-bit steps and JPEG blocks add to the mean square of a second derivative."""
_LEVELS = np.arange(256) / 255


def measure(value: Array, spec: TensorSpec) -> Array:
    """The record of one image, encoded or not."""
    grey, width, height = _decoded(value) if value.ndim == 1 else _grey(_pixels(value, spec))
    if (scale := _SIDE / min(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shares = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel() / grey.size
    mean = float(shares @ _LEVELS)
    contrast = float(shares @ (_LEVELS - mean) ** 2) ** 0.5
    shadows, highlights = np.searchsorted(shares.cumsum(), (0.01, 0.99)) / 255
    sketch = cv2.resize(grey, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    content = hashlib.sha256(np.ascontiguousarray(value).data)
    content.update(repr(value.shape).encode())
    digest = int.from_bytes(content.digest()[:8], "little")
    levels = mean, shadows, highlights, contrast
    return np.array([(digest, value.nbytes, width, height, *levels, _sharpness(grey), sketch)], RECORD)


def _pixels(value: Array, spec: TensorSpec) -> Array:
    if not pictures.is_image(value, spec.replace(role="image")):
        raise DataError(f"it is no image, but {value.dtype} of the shape {value.shape}.")
    return pictures.image_picture("", value, spec).rgb


def _grey(rgb: Array) -> tuple[Array, int, int]:
    return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY), rgb.shape[1], rgb.shape[0]


def _decoded(data: Array) -> tuple[Array, int, int]:
    """A JPEG gives its grey levels at a half, a quarter or an eighth of its size for much less work."""
    data = np.ascontiguousarray(data)
    header = whole_jpeg_header(data)
    if header is not None and header.components in (1, 3):
        width, height = header.width, header.height
        shrink = next((n for n in (8, 4, 2) if min(width, height) >= n * _LEAST_DECODED), 1)
        with suppress(ValueError, KeyError):  # at any doubt, the verdict is that of training's decoder
            size = {"min_height": -(-height // shrink), "min_width": -(-width // shrink)}
            grey = simplejpeg.decode_jpeg(data.data, "GRAY", strict=True, **size)[..., 0]
            width, height = (height, width) if header.orientation >= 5 else (width, height)
            return np.ascontiguousarray(turned_upright(grey, header.orientation)), width, height
    return _grey(decode_image(data))


def _sharpness(grey: Array) -> float:
    """How much of its finest detail a slight blur would take away: from 1 for none to about 6 for a photo.

    It is that of the most detailed part, so a soft background does not count, and of the softer direction,
    so a shaken camera does. Contrast cancels out.
    """
    sharp = grey.astype(np.float32)
    soft = cv2.GaussianBlur(sharp, (9, 9), 1.5)

    def detail(pixels: Array, across: int, down: int) -> float:
        curvature = cv2.Sobel(pixels, -1, across, down, ksize=3)
        return float(cv2.resize(curvature * curvature, _TILES, interpolation=cv2.INTER_AREA).max())

    ratios = [
        max(detail(sharp, *way) - _ROUNDING_NOISE, 0) / (detail(soft, *way) + 1) for way in ((2, 0), (0, 2))
    ]
    return float(min(ratios) ** 0.5)


def flags(records: Array) -> dict[str, Array]:
    """Of readable rows. What is tiny, oddly shaped or mostly white is judged beside the other rows."""
    width, height = records["width"].astype(float), records["height"].astype(float)
    side, aspect = np.sqrt(width * height), np.maximum(width / height, height / width)
    brightness = records["brightness"]
    blank = records["contrast"] < 0.01
    dark = records["highlights"] < 0.3
    washed_out = records["shadows"] > 0.5
    tiny = ((side <= 96) & (side <= np.median(side) / 2)) | (side < 8)
    return {
        "blurry": (records["sharpness"] < 3) & ~(blank | dark | tiny),
        "dark": dark,
        "bright": washed_out | (brightness > max(0.85, np.median(brightness) + 0.1)),
        "blank": blank,
        "tiny": tiny,
        "odd_aspect": aspect > max(2.8, 1.75 * np.median(aspect)),
    }
