"""Image files of any format as pixels. The format is taken from the bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.images import jpeg, tiff
from feedline.formats.images.loading import Loaded, load, whole_jpeg_header
from feedline.formats.images.loading import require_within_limit as require_within_limit
from feedline.native.images import Job, Method, can_decode, place
from feedline.notices import notify

if TYPE_CHECKING:
    from PIL.Image import Image

Alpha: TypeAlias = Literal["warn", "drop", "white", "black"]
Colour: TypeAlias = tuple[int, int, int]
_TOP_16, _STEP_16_TO_8 = 2**16 - 1, 257


class Stored(NamedTuple):
    """Pixels in the order of the file."""

    pixels: Array
    orientation: int
    has_palette: bool = False

    def shown(self, upright: bool = True) -> Array:
        return np.ascontiguousarray(turned_upright(self.pixels, self.orientation if upright else 1))


def decode_image(data: Array, *, upright: bool = True, keep_16_bit: bool = False) -> Array:
    """RGB pixels as (height, width, 3): uint8, or uint16 with `keep_16_bit`. Alpha is dropped."""
    return stored_image(data, keep_16_bit, "drop", 0).shown(upright)


def stored_image(data: Array, keep_16_bit: bool, alpha: Alpha, page: int | None) -> Stored:
    header = whole_jpeg_header(data)
    pixels = None if header is None or page else _whole_jpeg(data, header)
    orientation, has_palette = 1 if header is None else header.orientation, False
    if pixels is None:
        loaded = load(data, header, page)
        pixels, orientation, has_palette = (
            _rgb(loaded, keep_16_bit),
            loaded.orientation,
            loaded.image.mode == "P",
        )
        if alpha != "drop" and (opacity := _opacity(loaded)) is not None:
            pixels = _flattened(pixels, opacity, alpha)
    if keep_16_bit and pixels.dtype == np.uint8:
        pixels = pixels.astype(np.uint16) * np.uint16(_STEP_16_TO_8)
    elif not keep_16_bit and pixels.dtype == np.uint16:
        pixels = _to_8_bit(pixels)
    return Stored(pixels, orientation, has_palette)


def _whole_jpeg(data: Array, header: jpeg.Header) -> Array | None:
    (pixels,) = whole_jpegs([data], [header[:2]]) if has_regions(header) else [None]
    return jpeg.decode(data, header) if pixels is None else pixels


def whole_jpegs(files: Sequence[Array | None], sizes: Sequence[tuple[int, int]]) -> list[Array | None]:
    """By the compiled kernels. None for each file that they decline, or whose size is given as zeros."""
    jobs: list[Job | None] = []
    for data, size in zip(files, sizes, strict=True):
        whole = 0, 0, *size
        job = None if data is None else Job(data, size, whole, Method.LINEAR, size, whole)
        jobs.append(job if size[0] else None)
    return place(jobs)


def has_regions(header: jpeg.Header) -> bool:
    """Whether the compiled kernels can decode the file, or a part of it alone."""
    return header.single_scan and header.components in (1, 3) and can_decode()


def stored_mask(data: Array, keep_16_bit: bool, page: int | None, colours: Sequence[Colour] = ()) -> Stored:
    """Class numbers as (height, width): a palette's indices or the grey levels, never scaled.

    With `colours`, a pixel's number is the position of its colour among them.
    """
    loaded = load(data, whole_jpeg_header(data), page)
    if loaded.is_lossy:
        notify(
            "lossy-mask",
            f"a mask is stored with lossy compression ({loaded.image.format}), which invents class numbers "
            "along every edge. Save the masks as PNG from their source.",
        )
    numbers = _numbered_by_colour(_rgb(loaded, False), colours) if colours else _numbers(loaded)
    mask = numbers.astype(np.uint16 if keep_16_bit else np.uint8)
    if not np.array_equal(mask, numbers):
        advice = "Renumber its classes." if keep_16_bit else "Set keep_16_bit=True."
        raise DataError(f"the mask holds values up to {numbers.max()} that {mask.dtype} cannot. {advice}")
    opacity = _opacity(loaded) if mask.min() == mask.max() else None
    if opacity is not None and opacity.min() != opacity.max():
        notify(
            "mask-alpha",
            "a mask is drawn in its transparency alone, and so comes out as one class. Save its alpha "
            "channel as a grey PNG.",
        )
    return Stored(mask, loaded.orientation)


def _numbered_by_colour(pixels: Array, colours: Sequence[Colour]) -> Array:
    pixels = pixels if pixels.dtype == np.uint8 else _to_8_bit(pixels)
    weights = np.array([2**16, 2**8, 1], np.int32)
    packed, (known, numbers) = pixels @ weights, np.unique(np.array(colours) @ weights, return_index=True)
    places = known.searchsorted(packed).clip(max=len(known) - 1)
    if (unknown := known[places] != packed).any():
        colour = tuple(pixels[unknown][0].tolist())
        raise DataError(
            f"the mask holds the colour {colour}, which no class has. Add it, or repaint the mask."
        )
    return np.asarray(numbers[places])


def turned_upright(pixels: Array, orientation: int) -> Array:
    """A view of the pixels as EXIF says to show them."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def turned_back(pixels: Array, orientation: int) -> Array:
    return turned_upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def without_orientation(data: Array) -> Array:
    """A file of the same pixels that asks for no turn: a JPEG with one byte changed, or else a PNG."""
    if jpeg.is_jpeg(data):
        return jpeg.without_orientation(data)
    import cv2

    loaded = load(data, None, None)
    pixels, opacity = _rgb(loaded, True)[..., ::-1], _opacity(loaded)
    if opacity is not None:
        pixels = np.dstack([pixels, opacity.astype(pixels.dtype) * (np.iinfo(pixels.dtype).max // 255)])
    return np.ravel(cv2.imencode(".png", pixels)[1])


def _to_8_bit(pixels: Array) -> Array:
    return ((pixels.astype(np.uint32) + _STEP_16_TO_8 // 2) // _STEP_16_TO_8).astype(np.uint8)


def _rgb(loaded: Loaded, wants_16_bit: bool) -> Array:
    """uint8, or uint16 for a file with more than 8 bits a value."""
    image = loaded.image
    if image.mode == "F" or image.mode.startswith("I"):
        colours = loaded.planes[: loaded.page.colours] if loaded.page and loaded.planes else [image]
        pixels = np.stack([_deep_grey(plane, loaded) for plane in colours], axis=2)
        if len(colours) == 4:
            inks = 1 - pixels / _TOP_16
            pixels = np.rint(inks[..., :3] * inks[..., 3:] * _TOP_16).astype(np.uint16)
        pixels = pixels.repeat(3 // pixels.shape[2], axis=2)
    # Pillow keeps only the high byte of PNG and TIFF, and rounds the other formats.
    elif (wants_16_bit or image.format in ("PNG", "TIFF")) and (deep := _deep_colour(loaded)) is not None:
        pixels = deep if loaded.top == _TOP_16 else np.rint(deep * (_TOP_16 / loaded.top)).astype(np.uint16)
    else:
        # Straight to RGB, Pillow warns about a palette with transparency.
        image = image.convert("RGBA") if image.mode == "P" else image
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return ~pixels if loaded.is_inverted else pixels


def _deep_grey(image: Image, loaded: Loaded) -> Array:
    grey = np.asarray(image)
    top = 1 if image.mode == "F" else min(loaded.top, _TOP_16) if loaded.page else _TOP_16
    if not (grey.min() >= 0 and grey.max() <= top):
        raise DataError(f"the image's values do not lie from 0 to {top}. Save it with 8 or 16 bits.")
    return (grey if top == _TOP_16 else np.rint(grey * (_TOP_16 / top))).astype(np.uint16)


def _deep_colour(loaded: Loaded) -> Array | None:
    """The values of a file with more than 8 bits for each colour."""
    if not 255 < loaded.top <= _TOP_16 or (loaded.page and loaded.page.photometric == tiff.CMYK):
        return None
    import cv2

    pixels = cv2.imdecode(loaded.data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
    return None if pixels is None or pixels.dtype != np.uint16 else pixels[..., ::-1]


def _opacity(loaded: Loaded) -> Array | None:
    """From 0 to 255 for each pixel, or None if the file has no transparency."""
    image = loaded.image
    if loaded.page and loaded.planes:
        return _to_8_bit(_deep_grey(loaded.planes[-1], loaded)) if loaded.page.has_alpha else None
    if not image.has_transparency_data:
        return None
    if image.mode.startswith("I"):
        return np.where(np.asarray(image) == image.info["transparency"], 0, 255).astype(np.uint8)
    return np.asarray((image if image.mode in ("RGBA", "LA") else image.convert("RGBA")).getchannel("A"))


def _flattened(pixels: Array, opacity: Array, alpha: Alpha) -> Array:
    if alpha == "warn":
        if opacity.min() != opacity.max():
            notify(
                "alpha",
                "an image has transparent parts. Its alpha is dropped, so they show whatever colour is "
                "stored beneath. Set alpha to 'white' or 'black' for a background, or to 'drop' to go on "
                "like this.",
            )
        return pixels
    ground = np.iinfo(pixels.dtype).max if alpha == "white" else 0
    share = opacity[..., None].astype(np.uint32)
    flat: Array = (pixels * share + ground * (255 - share) + 127) // 255
    return flat.astype(pixels.dtype)


def _numbers(loaded: Loaded) -> Array:
    image, top = loaded.image, loaded.top
    if loaded.page and loaded.planes:
        numbers = np.stack(list(map(np.asarray, loaded.planes[: loaded.page.colours])), axis=2)
    elif len(image.getbands()) > 1 and (deep := _deep_colour(loaded)) is not None:
        numbers = deep
    else:
        numbers = np.asarray(image)
        if image.mode == "1":
            return np.asarray(numbers != loaded.is_inverted, np.uint8)  # white is the object
        # Pillow stretches values of other widths to fill 8 or 16 bits.
        filled = (
            255 if image.mode in ("L", "RGB") else top if loaded.page or image.mode[0] != "I" else _TOP_16
        )
        if top < filled:
            numbers = np.rint(numbers * (top / filled)).astype(np.uint16)
    if numbers.ndim == 3:
        colours, numbers = numbers[..., : 1 if numbers.shape[2] == 2 else 3], numbers[..., 0]
        if (colours != numbers[..., None]).any():
            raise ColouredMaskError(
                "the mask holds colours, not class numbers. Give each class's colour in Decode's "
                "mask_colors, or save it as a palette or grey PNG."
            )
    return numbers


class ColouredMaskError(DataError):
    pass
