"""MNIST, and the sets that share its files, such as Fashion-MNIST."""

from __future__ import annotations

import gzip
import math
import re
import struct
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from feedline import limits
from feedline.data import Array, Schema, TensorSpec
from feedline.errors import DataError
from feedline.notices import notify
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._fields import locate_in
from feedline.sources._paths import as_param
from feedline.storage import Location

_PREFIXES = {"train": ("train",), "test": ("t10k",), "all": ("t10k", "train")}
_SUBFOLDERS = ("", "raw", "MNIST/raw", "FashionMNIST/raw")
_NAME = re.compile(r"(train|t10k)-(images[-.]idx3|labels[-.]idx1)-ubyte(\.gz)?")
_DIGITS = tuple("0123456789")
_CLOTHES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)


class Mnist(Source, kind="mnist"):
    """Grey images and their labels from MNIST's idx files, plain or gzipped."""

    path: PathLike = param("The folder with train-images-idx3-ubyte and its fellows.", editor="folder")
    usage: Literal["train", "test", "all"] = param('"all" gives the test rows first.', default="train")

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if (place := Location(path)).is_file() and (match := _NAME.fullmatch(place.name)):
            return {"path": as_param(place.parent), "usage": "train" if match[1] == "train" else "test"}
        return next(iter(cls.splits(path).values()), None)

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        usages = (
            usage for usage in ("train", "test") if _find(Location(path), _PREFIXES[usage][0], "images-idx3")
        )
        return {usage: {"path": path, "usage": usage} for usage in usages}

    def open(self) -> IndexedReader:
        folder, prefixes = Location(self.path), _PREFIXES[self.usage]
        prefixes = tuple(prefix for prefix in prefixes if _find(folder, prefix, "images-idx3")) or prefixes
        images = [_IdxFile(folder, prefix, "images-idx3", rank=3) for prefix in prefixes]
        labels = [_IdxFile(folder, prefix, "labels-idx1", rank=1) for prefix in prefixes]
        for pictures, numbers in zip(images, labels, strict=True):
            if pictures.shape != (*numbers.shape, *images[0].shape[1:]):
                reason = (
                    f"its shape {pictures.shape} does not go with the other files. Download the set again."
                )
                raise DataError(reason, place=str(pictures.path))
        return _Reader(images, labels)


def _find(folder: Location, prefix: str, kind: str) -> Location | None:
    names = [f"{prefix}-{k}-ubyte{end}" for end in ("", ".gz") for k in (kind, kind.replace("-", "."))]
    for place in (folder / sub if sub else folder for sub in _SUBFOLDERS):
        there = place.listing().files if place.is_dir() else ()
        if name := next((name for name in names if name in there), None):
            return place / name
    return None


class _IdxFile:
    """A header of big-endian sizes, then bytes."""

    def __init__(self, folder: Location, prefix: str, kind: str, rank: int) -> None:
        path = _find(folder, prefix, kind)
        if path is None:
            raise DataError(
                f"there is no {prefix}-{kind}-ubyte here. Check the path and usage.", place=str(folder)
            )
        self.path = path.pinned()
        self._header = struct.Struct(f">{1 + rank}I")
        with self._opened() as file:
            magic, *shape = self._header.unpack(file.read(self._header.size).ljust(self._header.size, b"\0"))
        self.shape: tuple[int, ...] = tuple(shape)
        if magic != 0x800 + rank:
            raise DataError("it is not an idx file of bytes. Download it again.", place=str(path))
        if math.prod(max(size, 1) for size in shape) > limits.MAX_RECORD_BYTES:
            reason = f"its shape is {self.shape}, and the limit is {limits.MAX_RECORD_BYTES:,} bytes."
            raise DataError(reason, place=str(path))

    def load(self) -> Array:
        size = math.prod(self.shape)
        data = bytearray()
        with self._opened() as file:
            file.seek(self._header.size)
            while len(data) <= size and (block := file.read(2**22)):
                data += block
        if len(data) < size:
            reason = f"the file is cut off: its header promises {self.shape[0]} rows. Download it again."
            raise DataError(reason, place=f"{self.path}, offset {self._header.size + len(data)}")
        if len(data) > size:
            notify(
                "rest",
                f"{self.path} goes on after the {self.shape[0]} rows of its header. The rest is not read.",
            )
        return np.frombuffer(data, np.uint8, size).reshape(self.shape)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO | gzip.GzipFile]:
        with self.path.open() as file:
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            try:
                yield gzip.GzipFile(fileobj=file) if is_packed else file
            except (gzip.BadGzipFile, EOFError, zlib.error):
                reason = "the compressed data is damaged or cut off. Download the file again."
                raise DataError(reason, place=str(self.path)) from None


class _Reader(IndexedReader):
    def __init__(self, images: Sequence[_IdxFile], labels: Sequence[_IdxFile]) -> None:
        self._files = {"image": images, "label": labels}
        self._first_rows = list(accumulate((file.shape[0] for file in images), initial=0))
        self._loaded: dict[str, Array] = {}
        self._loading = threading.Lock()
        self.count = self._first_rows[-1]
        # The files do not say which set they are.
        folder = images[0].path.parent
        names = _CLOTHES if "fashion" in (folder.name + folder.parent.name).lower() else _DIGITS
        image = TensorSpec(np.dtype(np.uint8), (*images[0].shape[1:], 1), "image", "HWC", "L", (0, 255))
        self.schema = Schema(
            {"image": image, "label": TensorSpec(np.dtype(np.uint32), (), "label", class_names=names)}
        )

    def files(self) -> Sequence[Location]:
        return [file.path for files in self._files.values() for file in files]

    def locate(self, index: int) -> str:
        return locate_in([file.path for file in self._files["image"]], self._first_rows, index, "row")

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        return {name: self._column(name).take(indices, axis=0) for name in columns}

    def _column(self, name: str) -> Array:
        with self._loading:
            if name not in self._loaded:
                whole = np.concatenate([file.load() for file in self._files[name]])
                self._loaded[name] = whole[..., None] if name == "image" else whole.astype(np.uint32)
            return self._loaded[name]
