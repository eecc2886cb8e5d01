"""The binary versions of CIFAR-10 and CIFAR-100."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Schema, TensorSpec
from feedline.errors import DataError
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._fields import locate_in
from feedline.sources._paths import as_param
from feedline.storage import Location

_IMAGE_BYTES = 3 * 32 * 32
_TEN_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_PICKLES = ("data_batch_1", "test_batch", "cifar-10-batches-py", "cifar-100-python")


@dataclass(frozen=True)
class _Edition:
    subfolder: str
    patterns: dict[str, str]
    name_files: dict[str, str]
    """For each label, in the order of their bytes in a record, the file that names its classes."""

    def files(self, folder: Location, usage: str) -> list[Location]:
        patterns = self.patterns.values() if usage == "all" else [self.patterns[usage]]
        folder = folder / self.subfolder if (folder / self.subfolder).is_dir() else folder
        return sorted(path for pattern in patterns for path in folder.glob(pattern))


_EDITIONS = {
    10: _Edition(
        "cifar-10-batches-bin",
        {"train": "data_batch*.bin", "test": "test_batch*.bin"},
        {"label": "batches.meta.txt"},
    ),
    100: _Edition(
        "cifar-100-binary",
        {"train": "train.bin", "test": "test.bin"},
        {"coarse_label": "coarse_label_names.txt", "fine_label": "fine_label_names.txt"},
    ),
}


class Cifar(Source, kind="cifar"):
    """32x32 colour images and their labels from the binary version of CIFAR-10 or CIFAR-100.

    CIFAR-10 has the column "label"; CIFAR-100 has "coarse_label" and "fine_label".
    """

    path: PathLike = param("The folder with the .bin files.", editor="folder")
    usage: Literal["train", "test", "all"] = param('"all" takes the files in order of name.', default="train")
    classes: Literal[10, 100] | None = param("Which set it is. Empty tells it from the files.", default=None)

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        place = Location(path)
        folder = place if place.is_dir() else place.parent
        for edition in _EDITIONS.values():
            # Language models have a train.bin too, so the size must fit.
            size = len(edition.name_files) + _IMAGE_BYTES
            for usage in edition.patterns:
                files = [file for file in edition.files(folder, usage) if place in (folder, file)]
                if files and all(file.size() % size == 0 for file in files):
                    return {"path": as_param(folder), "usage": usage}
        return {"path": path} if place.is_dir() and _is_pickled(place) else None

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        folder = Location(path)
        editions = _EDITIONS.values() if folder.is_dir() else ()
        usages = (usage for edition in editions for usage in edition.patterns if edition.files(folder, usage))
        return {usage: {"path": path, "usage": usage} for usage in usages}

    def open(self) -> IndexedReader:
        folder = Location(self.path)
        for edition in [_EDITIONS[self.classes]] if self.classes else _EDITIONS.values():
            if files := edition.files(folder, self.usage):
                return _Reader([file.pinned() for file in files], edition)
        reason = (
            "there are no CIFAR files such as data_batch_1.bin or train.bin here. Check the path and usage."
        )
        if _is_pickled(folder):
            reason = "this is CIFAR's Python version, and pickles are never read. Get the binary version."
        raise DataError(reason, place=str(folder))


def _is_pickled(folder: Location) -> bool:
    hundred = all((folder / name).is_file() for name in ("train", "meta"))
    return hundred or any((folder / name).exists() for name in _PICKLES)


def _class_names(path: Location) -> tuple[str, ...] | None:
    if path.is_file():
        return tuple(path.read_bytes().decode("utf-8-sig", "replace").split()) or None
    return _TEN_CLASSES if path.name == _EDITIONS[10].name_files["label"] else None


class _Reader(IndexedReader):
    def __init__(self, files: Sequence[Location], edition: _Edition) -> None:
        self._files = files
        self._labels = list(edition.name_files)
        self._record_bytes = len(self._labels) + _IMAGE_BYTES
        self._first_rows = list(accumulate(map(self._rows_in, files), initial=0))
        self.count = self._first_rows[-1]
        specs = {"image": TensorSpec(np.dtype(np.uint8), (32, 32, 3), "image", "HWC", "RGB", (0, 255))}
        for label, name in edition.name_files.items():
            names = _class_names(files[0].with_name(name))
            specs[label] = TensorSpec(np.dtype(np.uint32), (), "label", class_names=names)
        self.schema = Schema(specs)

    def files(self) -> Sequence[Location]:
        return self._files

    def locate(self, index: int) -> str:
        return locate_in(self._files, self._first_rows, index, "row")

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        records = np.empty((len(indices), self._record_bytes), np.uint8)
        numbers = np.searchsorted(self._first_rows, indices, "right") - 1
        for number in np.unique(numbers).tolist():
            path, positions = self._files[number], np.flatnonzero(numbers == number)
            first, end = self._first_rows[number : number + 2]
            mapped = np.memmap(path.local(), np.uint8, "r", shape=(end - first, self._record_bytes))
            records[positions] = mapped[indices[positions] - first]
        return {name: self._column(name, records) for name in columns}

    def _column(self, name: str, records: Array) -> Array:
        if name in self._labels:
            return records[:, self._labels.index(name)].astype(np.uint32)
        planes = records[:, len(self._labels) :].reshape(len(records), 3, 32, 32)
        return np.stack([planes[:, channel] for channel in range(3)], axis=-1)

    def _rows_in(self, path: Location) -> int:
        rows, left_over = divmod(path.size(), self._record_bytes)
        if left_over:
            path.open().close()  # names a Git LFS pointer
            reason = f"the file ends within a record of {self._record_bytes} bytes. Download it again."
            raise DataError(reason, place=f"{path}, offset {rows * self._record_bytes}")
        return rows
