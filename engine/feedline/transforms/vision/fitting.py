"""Whether the annotations that Decode is given fit the image that it has decoded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.formats.images.decoding import Stored, turned_back
from feedline.notices import notify
from feedline.roles import role_of
from feedline.roles.boxes import Boxes, question_size


def fitted(
    values: Sequence[Any], specs: Sequence[TensorSpec], files: Mapping[int, Stored], upright: bool
) -> list[Any]:
    """The row, with the decoded `files` in their places. The first image is the one that is annotated."""
    row = [files[n].shown(upright) if n in files else value for n, value in enumerate(values)]
    images = [n for n in files if not role_of(specs[n]).is_mask]
    if not images:
        return row
    image, (height, width) = files[images[0]], row[images[0]].shape[:2]
    is_settled = image.orientation == 1 or specs[images[0]].detail("annotated_upright")
    if image.orientation != 1 and is_settled and not upright:
        notify(
            "not-upright",
            "an image is annotated as EXIF shows it, so with upright=False its annotations are misplaced. "
            "Leave upright on.",
        )
    if any(files[n].has_palette for n in images[1:]):
        notify(
            "palette",
            "a second image has a palette, as masks do, and its numbers were turned into RGB colours. If it "
            "is a mask, give its column the role 'mask' with with_roles. If not, decode it in a Decode of "
            "its own.",
        )
    for n, spec in enumerate(specs):
        if not (role := role_of(spec)).annotates or not isinstance(row[n], np.ndarray) or not row[n].size:
            continue
        is_sure = is_settled or (n in files and files[n].orientation != 1)
        if (
            role.is_mask
            and not is_sure
            and n in files
            and (mask := _turned(files[n], image, upright)) is not None
        ):
            row[n] = mask
        elif upright and not is_sure and not (role.is_mask and image.orientation >= 5 and height != width):
            notify(
                "exif",
                f"EXIF turned an image, and nothing tells whether its {spec.role} must turn too. If the "
                "annotator saw the stored pixels, set upright=False. If not, list only the image in this "
                "Decode.",
            )
        if role.is_mask and row[n].ndim == 2 and row[n].shape != (height, width):
            notify(
                "mask-size",
                f"an image is {height} x {width}, but its mask is {row[n].shape[0]} x {row[n].shape[1]}. "
                "Check that they belong together, and resize each to one size.",
            )
        elif isinstance(role, Boxes) and spec.box_format is None:
            question_size(row[n], height, width)
    return row


def _turned(mask: Stored, image: Stored, upright: bool) -> Array | None:
    """A mask with no EXIF of its own, lying as the image does. None if their sizes do not tell how."""
    stored = image.pixels.shape[:2]
    if image.orientation < 5 or stored == stored[::-1] or mask.pixels.shape not in (stored, stored[::-1]):
        return None
    pixels = mask.pixels if mask.pixels.shape == stored else turned_back(mask.pixels, image.orientation)
    return Stored(pixels, image.orientation).shown(upright)
