"""The column "path", which every source with a file per row offers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.storage import Location

PATHS_HELP = 'Add the column "path": each row\'s file, relative to the folder of the data, with "/".'
PATH_SPEC = TensorSpec(np.dtype(str), ())


def path_column(relative_paths: Iterable[str]) -> Array:
    return np.array(list(relative_paths), object)


def as_param(place: Location) -> Path | str:
    """As a source's parameter holds it."""
    return place.address if place.is_remote else Path(place.address)
