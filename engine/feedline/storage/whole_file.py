"""A file's bytes as one cell."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence

import numpy as np

from feedline.data import Array, Failure
from feedline.data.budget import spend
from feedline.limits import MAX_RECORD_BYTES
from feedline.native.files import read_files
from feedline.storage.faults import POINTER, POINTER_BYTES, is_pointer

_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def read_each(paths: Sequence[str], advice: str) -> list[Array | Failure]:
    found = read_files(paths, MAX_RECORD_BYTES)
    return [
        read_whole(path, advice) if content is None or len(content) in POINTER_BYTES else content
        for path, content in zip(paths, found, strict=True)
    ]


def read_whole(path: str, advice: str) -> Array | Failure:
    """`advice` says what to do about a path that leads to no readable file.

    It takes half the system calls of open().read(), each of which hands the GIL over.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            return Failure(f"it is not a file. {advice}", path)
        if (size := status.st_size) > MAX_RECORD_BYTES:
            return Failure(f"the file is past the limit of {MAX_RECORD_BYTES:,} bytes. Leave it out.", path)
        spend(size)
        file = os.open(path, _FLAGS)
        try:
            content = os.read(file, size)
            while len(content) < size and (more := os.read(file, size - len(content))):
                content += more
        finally:
            os.close(file)
    except (OSError, ValueError) as error:  # the latter for a NUL in the name
        return Failure(f"the file cannot be read: {getattr(error, 'strerror', error)}. {advice}", path)
    if size in POINTER_BYTES and is_pointer(content):
        return Failure(POINTER, path)
    return np.frombuffer(content, np.uint8)
