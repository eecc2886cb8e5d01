"""Handing moves to the compiled kernels. `moves.py` is the reference, and does whatever they cannot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from feedline.data import Array
from feedline.limits import MAX_IMAGE_PIXELS
from feedline.native.images import Job, Method, can_scale_linear, cubic_method, place
from feedline.transforms.vision.images import Inter
from feedline.transforms.vision.moves import Cut, Mirror, Move, Scale, moved

Plan: TypeAlias = tuple[Job, Sequence[Move]]


def job_for(source: Array, size: tuple[int, int], moves: Sequence[Move]) -> Plan:
    """One job for the first moves (a cut, a scale, a cut and a mirror, each optional), and the rest."""
    rest = list(moves)
    region, method, mirror = (0, 0, *size), Method.LINEAR, False
    if rest and type(move := rest[0]) is Cut:
        region = move.top, move.left, move.height, move.width
        del rest[0]
    scaled = region[2:]
    if rest and type(move := rest[0]) is Scale:
        size_after = move.height, move.width
        if (found := method_for(move.interpolation, scaled, size_after)) is not None:
            method, scaled = found, size_after
            del rest[0]
    window = 0, 0, *scaled
    if rest and type(move := rest[0]) is Cut:
        window = move.top, move.left, move.height, move.width
        del rest[0]
    if rest and type(move := rest[0]) is Mirror and move.horizontal:
        mirror = True
        del rest[0]
    return Job(source, size, region, method, scaled, window, mirror), rest


def method_for(interpolation: Inter, size: tuple[int, int], scaled: tuple[int, int]) -> Method | None:
    if scaled[0] * scaled[1] > MAX_IMAGE_PIXELS:
        return None
    if interpolation is Inter.PILCUBIC:
        return cubic_method(size, scaled)
    return Method.LINEAR if interpolation is Inter.LINEAR and can_scale_linear() else None


def finished(
    plans: Sequence[Plan | None], plain: Callable[[int], Array], check_stop: Callable[[], None]
) -> list[Array]:
    """Each plan's pixels. `plain` is given the position of each that is missing or declined."""
    results = []
    placed = place([plan and plan[0] for plan in plans], check_stop)
    for n, (plan, pixels) in enumerate(zip(plans, placed, strict=True)):
        if plan is None or pixels is None or plan[1]:
            check_stop()
            pixels = plain(n) if plan is None or pixels is None else moved(pixels, plan[1])
        results.append(pixels)
    return results


def moved_each(
    images: Sequence[Array], moves: Sequence[Sequence[Move]], check_stop: Callable[[], None] = lambda: None
) -> list[Array]:
    """What `moved` gives for each image."""
    return finished(list(map(_plan, images, moves)), lambda n: moved(images[n], moves[n]), check_stop)


def _plan(image: Array, moves: Sequence[Move]) -> Plan | None:
    if not (moves and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.flags.c_contiguous):
        return None
    job, rest = job_for(image, (len(image), image.shape[1]), moves)
    return (job, rest) if job.mirror or job.scaled != job.region[2:] else None
