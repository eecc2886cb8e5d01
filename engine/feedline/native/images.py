"""Decoding a region, scaling, mirroring and looking up, for many 8-bit RGB images in one call.

The bytes to match are those of the installed OpenCV, Pillow and simplejpeg, which may change between versions
and processors. So each kernel is compared with its counterpart on first use, and is not used if it differs.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from feedline.data import Array
from feedline.native import library
from feedline.native.library import address, addresses

Size: TypeAlias = tuple[int, int]
Box: TypeAlias = tuple[int, int, int, int]
"""Top, left, height and width."""

_JOB = np.dtype(
    [
        ("source", "i8"), ("length", "i8"), ("size", "i8", 2), ("out", "i8"), ("region", "i8", 4),
        ("method", "i8"), ("scaled", "i8", 2), ("window", "i8", 4), ("mirror", "i8"), ("shrink", "i8"),
    ]
)  # fmt: skip
"""As kernels.h has it."""
_SAMPLE_SIZE = (46, 62)
_BINDING = threading.Lock()
"""Workers ask at the same moment, and `bind_jpeg` has one place to jump back to."""


class Method(IntEnum):
    """OpenCV's linear, and Pillow's bicubic in its two orders."""

    LINEAR = 0
    CUBIC = 1
    CUBIC_DOWN_FIRST = 2


class Job(NamedTuple):
    """Cut `region` out of an image, scale it to `scaled`, and give the `window` of that."""

    source: Array
    """Contiguous: HWC pixels, or the bytes of a JPEG file with one scan."""
    size: Size
    region: Box
    method: Method
    scaled: Size
    window: Box
    mirror: bool = False
    shrink: int = 1
    """1, 2, 4 or 8, for decoding a JPEG at a smaller size. `size` is then that one."""


def place(jobs: Sequence[Job | None], check_stop: Callable[[], None] = lambda: None) -> list[Array | None]:
    """None for no job, and for each one that the plain path must do, such as that of a damaged file."""
    if not any(jobs):
        return [None] * len(jobs)
    results, numbers = [], list[int]()
    for source, size, region, method, scaled, window, mirror, shrink in filter(None, jobs):
        results.append(out := np.empty((window[2], window[3], 3), np.uint8))
        length = len(source) if source.ndim == 1 else 0
        numbers += address(source), length, *size, address(out), *region, method, *scaled, *window
        numbers += mirror, shrink
    made = iter(_placed(np.array(numbers, np.int64).view(_JOB), results, check_stop))
    return [next(made) if job else None for job in jobs]


def place_regions(
    files: Sequence[Array | None],
    sizes: Array,
    regions: Array,
    methods: Any,
    size: Size,
    mirrors: Any,
    check_stop: Callable[[], None],
) -> list[Array | None]:
    """As `place`, with an entry for each JPEG file in each array, so that little Python runs for each."""
    results = [np.empty((*size, 3), np.uint8) for _ in files]
    jobs = np.empty(len(files), _JOB)
    jobs["source"], jobs["length"], jobs["shrink"] = *_spans(files), 1
    jobs["size"], jobs["out"], jobs["region"] = sizes, addresses(results), regions
    jobs["method"], jobs["scaled"], jobs["window"], jobs["mirror"] = methods, size, (0, 0, *size), mirrors
    return _placed(jobs, results, check_stop)


def _placed(jobs: Array, results: list[Array], check_stop: Callable[[], None]) -> list[Array | None]:
    done, at, kernels = np.zeros(len(jobs), np.bool_), 0, library.load()
    while kernels is not None and at < len(jobs):
        check_stop()
        at += kernels.place_each(address(jobs) + at * jobs.itemsize, len(jobs) - at, address(done) + at)
    return [result if is_done else None for result, is_done in zip(results, done.tolist(), strict=True)]


def _spans(files: Sequence[Array | None]) -> tuple[list[int], list[int]]:
    return addresses(files), [0 if file is None else len(file) for file in files]


def read_headers(files: Sequence[Array | None]) -> Array:
    """Height, width, components and the offsets of the height and the scan; zeros for an unusual file."""
    if (kernels := library.load()) is None:
        return np.zeros((len(files), 5), np.int64)
    table, headers = np.array(_spans(files), np.int64), np.empty((len(files), 5), np.int64)
    kernels.read_headers(address(table), len(files), address(headers))
    return headers


def look_up_planes(images: list[Array] | Array, entries: Array, out: Array) -> bool:
    """Tells whether it was done. The images have one shape, and `out` is contiguous."""
    if (kernels := library.load()) is None or entries.shape != (3, 256) or entries.itemsize != 4:
        return False
    if isinstance(images, list):
        images = list(map(np.ascontiguousarray, images))
        starts = np.array(addresses(images), np.int64)
    else:
        images = np.ascontiguousarray(images)
        starts = address(images) + np.arange(len(images)) * images[0].size
    kernels.look_up_planes(address(starts), len(images), images[0].size // 3, address(entries), address(out))
    return True


@cache
def can_scale_linear() -> bool:
    import cv2

    return _scales_like(lambda image, size: cv2.resize(image, size[::-1]), lambda *_: Method.LINEAR)


def cubic_method(size: Size, scaled: Size) -> Method | None:
    """None where it is left to Pillow, whose version 12 has a rule of its own for very tall images."""
    rule = cubic_rule()
    return None if rule is None or size[0] > 100 * size[1] else rule(size, scaled)


@cache
def cubic_rule() -> Callable[[Size, Size], Method] | None:
    from PIL import Image

    def expected(image: Array, size: Size) -> Array:
        return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))

    def from_pillow_13(size: Size, scaled: Size) -> Method:
        is_down_first = size[0] - scaled[0] > max(2 * (size[1] - scaled[1]), 0)
        return Method.CUBIC_DOWN_FIRST if is_down_first else Method.CUBIC

    rules: list[Callable[[Size, Size], Method]] = [from_pillow_13, lambda *_: Method.CUBIC]
    return next((rule for rule in rules if _scales_like(expected, rule)), None)


def _scales_like(expected: Callable[[Array, Size], Array], method: Callable[[Size, Size], Method]) -> bool:
    image, size = sample_image(), _SAMPLE_SIZE
    sizes = [(23, 31), (17, 101), (45, 63), (47, 90), (75, 13), (26, 52), (25, 52), (3, 5)]
    results = place([Job(image, size, (0, 0, *size), method(size, to), to, (0, 0, *to)) for to in sizes])
    return all(_same(result, expected(image, to)) for result, to in zip(results, sizes, strict=True))


@cache
def can_decode() -> bool:
    if (kernels := library.load()) is None:
        return False
    pillow = import_module("PIL._imaging")
    # huffman.c takes the place of a private stage of the library, which a major version may lay out anew.
    is_known = getattr(pillow, "libjpeg_turbo_version", "").startswith(("2.", "3."))
    with _BINDING:
        if not kernels.bind_jpeg(os.fsencode(pillow.__file__ or ""), is_known):
            return False
    import simplejpeg

    for sampling in ("420", "422", "444"):
        file = simplejpeg.encode_jpeg(sample_image(), colorsubsampling=sampling)
        job = Job(
            np.frombuffer(file, np.uint8),
            _SAMPLE_SIZE,
            (19, 21, 24, 27),
            Method.LINEAR,
            (24, 27),
            (0, 0, 24, 27),
        )
        if not _same(place([job])[0], simplejpeg.decode_jpeg(file)[19:43, 21:48]):
            return False
    return True


def sample_image() -> Array:
    height, width = _SAMPLE_SIZE
    numbers = np.arange(height * width * 3, dtype=np.uint32)
    return (numbers * numbers * np.uint32(2654435761) >> 24).astype(np.uint8).reshape(height, width, 3)


def _same(result: Array | None, expected: Array) -> bool:
    return result is not None and np.array_equal(result, expected)
