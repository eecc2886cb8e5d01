"""Handing colour jitter to the compiled kernels. `tones.py` is the reference, and does the rest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from feedline.data import Array
from feedline.native.colors import Recipe, adjust
from feedline.native.images import sample_image
from feedline.transforms.vision import tones
from feedline.transforms.vision.tones import Tones

Steps: TypeAlias = Sequence[tuple[str, float]]

JITTERS = {
    "brightness": tones.brightness,
    "contrast": tones.contrast,
    "saturation": tones.saturation,
    "hue": tones.hue,
}


def jittered(image: Array, meaning: Tones, steps: Steps) -> Array:
    for name, amount in steps:
        image = JITTERS[name](image, meaning, amount)
    return image


def jittered_each(images: Sequence[Array], meaning: Tones, steps: Sequence[Steps]) -> list[Array]:
    """What `jittered` gives for each image. No step comes twice for one image."""
    results = _compiled(images, meaning, steps) if can_jitter() else {}
    return [
        results[n] if n in results else jittered(image, meaning, steps[n]) for n, image in enumerate(images)
    ]


def _compiled(images: Sequence[Array], meaning: Tones, steps: Sequence[Steps]) -> dict[int, Array]:
    """OpenCV takes each image back from HSV, since its versions differ in how they round on the way."""
    before, after = dict[int, Recipe](), dict[int, Steps]()
    for n, (image, own) in enumerate(zip(images, steps, strict=True)):
        if own and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.flags.c_contiguous:
            if "hue" in (names := [name for name, _ in own]):
                at = names.index("hue")
                after[n] = own[at + 1 :]
                own = [*own[:at], ("hsv", tones.hue_shift(meaning, own[at][1]))]
            before[n] = Recipe(image, np.empty_like(image), own)
    results = adjust(before, meaning.is_bgr)
    del before  # so that each HSV image is freed once it is converted
    rest = {}
    for n in after.keys() & results.keys():
        image = cv2.cvtColor(results.pop(n), cv2.COLOR_HSV2RGB_FULL)
        if after[n]:
            rest[n] = Recipe(image, image, after[n])
        else:
            results[n] = image
    return results | adjust(rest, meaning.is_bgr)


@cache
def can_jitter() -> bool:
    """At this factor, each other way to add up a blend rounds this colour otherwise."""
    images = [sample_image(), np.full((7, 13, 3), (110, 223, 247), np.uint8)] * len(JITTERS)
    steps = [[(name, 0.3 if name == "hue" else 1.1)] for name in JITTERS for _ in range(2)]
    meaning = Tones(0, 255, True, False)
    results = _compiled(images, meaning, steps)
    return len(results) == len(images) and all(
        np.array_equal(result, jittered(images[n], meaning, steps[n])) for n, result in results.items()
    )
