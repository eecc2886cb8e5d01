"""Samples made small enough to send by the page."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from feedline.data import Array
from feedline.inspection.views.rendering import Sample

PAGE = 16
_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


@dataclass(frozen=True)
class Thumbnail:
    """Pixels to look at, not to read values from: on a network they travel as a JPEG."""

    rgb: Array

    def __post_init__(self) -> None:
        if self.rgb.dtype != np.uint8 or self.rgb.shape[2:] != (3,):
            raise ValueError("a thumbnail is height x width x 3 bytes")


@dataclass(frozen=True)
class Tile:
    sample: Sample
    """Its pictures' pixels are in `images`."""
    images: tuple[Thumbnail, ...] = ()
    heading: str = ""
    place: str = ""
    """The file or source row that it came from."""
    details: tuple[str, ...] = ()
    """More lines under a picture, such as the random values drawn."""
    node: str = ""
    """In a trace, the node at which it was seen."""

    def __post_init__(self) -> None:
        if len(self.images) != len(self.sample.pictures):
            raise ValueError("a tile has one thumbnail for each picture")

    @classmethod
    def of(cls, sample: Sample, side: int, heading: str = "", place: str = "") -> Tile:
        small = sample.thumbnail(side)
        images = tuple(Thumbnail(picture.tinted()) for picture in small.pictures)
        bare = tuple(replace(picture, rgb=_NO_PIXELS, mask=None) for picture in small.pictures)
        return cls(replace(small, pictures=bare), images, heading, place)

    @property
    def nbytes(self) -> int:
        texts = sum(200 + len(field.text) + 150 * len(field.tokens) for field in self.sample.fields)
        return 1000 + texts + sum(image.rgb.nbytes for image in self.images)
