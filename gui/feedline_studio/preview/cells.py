"""Samples made ready to paint, off the GUI thread."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtGui import QImage

from feedline.data import Array
from feedline.inspection.views.rendering import Sample

_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


@dataclass(frozen=True)
class Cell:
    sample: Sample
    """Its pictures' pixels are in `images`."""
    images: tuple[QImage, ...]
    heading: str = ""
    place: str = ""
    """The file or source row that it came from."""
    details: tuple[str, ...] = ()
    """More lines under a picture, such as the random values drawn."""
    node: str = ""
    """In a trace, the node at which it was seen."""

    @classmethod
    def of(cls, sample: Sample, side: int, heading: str = "", place: str = "") -> Cell:
        small = sample.thumbnail(side)
        images = tuple(to_image(picture.tinted()) for picture in small.pictures)
        bare = tuple(replace(picture, rgb=_NO_PIXELS, mask=None) for picture in small.pictures)
        return cls(replace(small, pictures=bare), images, heading, place)

    @property
    def nbytes(self) -> int:
        texts = sum(200 + len(field.text) + 150 * len(field.tokens) for field in self.sample.fields)
        return 1000 + texts + sum(image.sizeInBytes() for image in self.images)


def to_image(rgb: Array) -> QImage:
    """A copy in the format that Qt paints quickest."""
    rgb = np.ascontiguousarray(rgb)
    view = QImage(rgb.data, rgb.shape[1], rgb.shape[0], 3 * rgb.shape[1], QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)
