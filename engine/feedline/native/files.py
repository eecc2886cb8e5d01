"""Reading many whole files with two calls in all."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from feedline.data import Array
from feedline.data.budget import spend
from feedline.native import library
from feedline.native.library import address, addresses


def read_files(paths: Sequence[str], most_bytes: int) -> list[Array | None]:
    """None for each file that is left to the plain reader, which can also say what is wrong with it."""
    try:
        joined = os.fsencode("\0".join(paths))
    except ValueError:
        return [None] * len(paths)
    if (kernels := library.load()) is None or joined.count(0) != len(paths) - 1:
        return [None] * len(paths)
    sizes = np.empty(len(paths), np.int64)
    kernels.measure_files(joined, len(paths), address(sizes))
    sizes[sizes > most_bytes] = -1
    spend(int(sizes.sum()))
    contents = [np.empty(max(size, 0), np.uint8) for size in sizes.tolist()]
    starts = np.array(addresses(contents), np.int64)
    kernels.read_files(joined, len(paths), address(sizes), address(starts))
    for content in contents:
        content.setflags(write=False)
    return [None if size < 0 else content for size, content in zip(sizes.tolist(), contents, strict=True)]
