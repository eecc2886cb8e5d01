"""Finding and loading the compiled library. The build reads this file too, so it imports nothing of ours."""

from __future__ import annotations

import ctypes
import os
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

SWITCH = "FEEDLINE_NATIVE"
"""The environment variable that turns the library off, if it is 0."""

_ARGUMENTS = {
    "bind_jpeg": "pn",
    "read_headers": "pnp",
    "place_each": "pnp",
    "look_up_planes": "pnnpp",
    "adjust_each": "ppnp",
    "measure_files": "pnp",
    "read_files": "pnpp",
    "hash_each": "pnnnnnp",
}
"""Pointers and numbers."""
_QUICK = ("read_headers", "hash_each")
"""They keep the GIL: beside a busy training loop, getting it back takes milliseconds."""
_number_at, _HEAD = ctypes.c_size_t.from_address, object.__basicsize__


def sources() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.[ch]"))


def path() -> Path:
    """It is named after its sources, so that a checkout never loads what an older one built."""
    digest = zlib.crc32(b"".join(source.read_bytes() for source in sources()))
    return Path(__file__).with_name(f"kernels-{digest:08x}.so")


def is_off() -> bool:
    return os.environ.get(SWITCH) == "0"


@cache
def load() -> ctypes.CDLL | None:
    if is_off():
        return None
    try:
        library = ctypes.CDLL(file := str(path()))
        keeping = ctypes.PyDLL(file)
    except OSError:
        return None
    for name in _QUICK:
        setattr(library, name, getattr(keeping, name))
    for name, kinds in _ARGUMENTS.items():
        getattr(library, name).argtypes = [ctypes.c_void_p if k == "p" else ctypes.c_int64 for k in kinds]
    return library


def address(array: Any) -> int:
    """Of an array's first byte. NumPy keeps it right after the object's head; `ctypes.data` is slow."""
    return _number_at(id(array) + _HEAD).value


def addresses(arrays: Iterable[Any]) -> list[int]:
    """0 for None."""
    return [0 if array is None else _number_at(id(array) + _HEAD).value for array in arrays]
