"""Handing moves to the compiled kernels. `moves.py` is the reference, and does whatever they cannot."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from feedline.data import Array
from feedline.limits import MAX_IMAGE_PIXELS
from feedline.native.images import Job, Method, can_scale_linear, cubic_method, place
from feedline.transforms.vision.images import Inter
from feedline.transforms.vision.moves import Cut, Mirror, Move, Scale, moved


def job_for(source: Array, size: tuple[int, int], moves: Sequence[Move]) -> tuple[Job, Sequence[Move]]:
    """One job for the first moves (a cut, a scale, a cut and a mirror, each optional), and the rest."""
    rest = list(moves)
    region, method, mirror = (0, 0, *size), Method.LINEAR, False
    if rest and type(move := rest[0]) is Cut:
        region = move.top, move.left, move.height, move.width
        del rest[0]
    scaled = region[2:]
    if rest and type(move := rest[0]) is Scale and (found := _method(move, scaled)) is not None:
        method, scaled = found, (move.height, move.width)
        del rest[0]
    window = 0, 0, *scaled
    if rest and type(move := rest[0]) is Cut:
        window = move.top, move.left, move.height, move.width
        del rest[0]
    if rest and type(move := rest[0]) is Mirror and move.horizontal:
        mirror = True
        del rest[0]
    return Job(source, size, region, method, scaled, window, mirror), rest


def _method(scale: Scale, size: tuple[int, int]) -> Method | None:
    if scale.height * scale.width > MAX_IMAGE_PIXELS:
        return None
    if scale.interpolation is Inter.PILCUBIC:
        return cubic_method(size, (scale.height, scale.width))
    return Method.LINEAR if scale.interpolation is Inter.LINEAR and can_scale_linear() else None


def moved_each(
    images: Sequence[Array], moves: Sequence[Sequence[Move]], check_stop: Callable[[], None] = lambda: None
) -> list[Array]:
    """What `moved` gives for each image."""
    planned = {}
    for n, (image, own) in enumerate(zip(images, moves, strict=True)):
        if own and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.flags.c_contiguous:
            job, rest = job_for(image, (len(image), image.shape[1]), own)
            if job.mirror or job.scaled != job.region[2:]:
                planned[n] = job, rest
    work = list(zip(images, moves, strict=True))
    for (n, (_, rest)), pixels in zip(planned.items(), place([j for j, _ in planned.values()]), strict=True):
        if pixels is not None:
            work[n] = pixels, rest
    results = []
    for image, rest in work:
        if rest:
            check_stop()
        results.append(moved(image, rest))
    return results
