"""Samples made ready to paint."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QImage

from feedline.data import Array
from feedline.inspection.views.rendering import Sample
from feedline.service.tiles import Thumbnail, Tile


@dataclass(frozen=True)
class Cell:
    """A Tile with its thumbnails in Qt's form."""

    sample: Sample
    images: tuple[QImage, ...]
    heading: str = ""
    place: str = ""
    details: tuple[str, ...] = ()
    node: str = ""

    @classmethod
    def of(cls, tile: Tile) -> Cell:
        return cls(**{**vars(tile), "images": tuple(to_image(each.rgb) for each in tile.images)})


def to_image(rgb: Array) -> QImage:
    """A copy in the format that Qt paints quickest."""
    rgb = np.ascontiguousarray(Thumbnail(rgb).rgb)  # checked, since Qt would read past a smaller array
    view = QImage(rgb.data, rgb.shape[1], rgb.shape[0], 3 * rgb.shape[1], QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)
