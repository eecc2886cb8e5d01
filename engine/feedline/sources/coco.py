"""Object detection data in COCO's format."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Failure, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.annotations.coco import Picture, is_coco, read_coco
from feedline.formats.annotations.coco_masks import region
from feedline.formats.tables.lines import check_encoding
from feedline.limits import MAX_IMAGE_PIXELS
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._files import files_in
from feedline.sources._lines import ENCODING_HELP
from feedline.sources._paths import PATH_SPEC, PATHS_HELP
from feedline.storage.whole_file import read_whole

_LARGEST_ID = 100_000
_PROBED = 20


class Coco(Source, kind="coco"):
    """Images with their boxes and labels, from a COCO annotation file.

    The columns are "image" (encoded), "boxes" (x1, y1, x2, y2 in pixels) and "labels".
    """

    annotations: PathLike = param("The annotation file, such as instances_val2017.json.", editor="file")
    images: PathLike | None = param(
        "The folder of the images. By default it is looked for near the annotations.",
        default=None,
        editor="folder",
    )
    masks: bool = param(
        'Add the column "mask", in which a pixel is 0 or its object\'s label plus 1.',
        default=False,
        kw_only=True,
    )
    keep_crowds: bool = param("Keep the boxes around crowds of objects.", default=False, kw_only=True)
    keep_empty: bool = param("Keep the images that have no boxes.", default=True, kw_only=True)
    labels: Literal["index", "id"] = param(
        "Number the categories from 0 in the order of their ids, or use the ids.",
        default="index",
        kw_only=True,
    )
    class_names: Sequence[str] = param(
        "The categories in the order to number them, so that several files agree.", default=(), kw_only=True
    )
    encoding: str = param(ENCODING_HELP, default="utf-8-sig", kw_only=True)
    paths: bool = param(PATHS_HELP, default=False, kw_only=True)

    def validate(self) -> None:
        check_encoding(self.encoding)
        if self.class_names and self.labels == "id":
            raise PlanError("class_names and labels='id' both say how to number the classes. Keep one.")

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        folders = [folder for folder in (path, path / "annotations") if folder.is_dir()]
        files = [file for folder in folders for file in files_in(folder, (".json",))] if folders else [path]
        files.sort(key=lambda file: not file.name.startswith("instances"))
        found = (file for file in files[:_PROBED] if file.suffix.lower() == ".json" and is_coco(file))
        return next(({"annotations": file} for file in found), None)

    def open(self) -> IndexedReader:
        return _Reader(self)


class _Reader(IndexedReader):
    def __init__(self, source: Coco) -> None:
        self._path = Path(source.annotations)
        if self._path.is_dir():
            reason = "this is a folder. Give the annotation file first, and then the folder of the images."
            raise DataError(reason, place=str(self._path))
        pictures, categories = read_coco(self._path, source.encoding, source.masks)
        for picture in () if source.keep_crowds else pictures:
            picture.things = [thing for thing in picture.things if not thing.is_crowd]
        self._pictures = [p for p in pictures if source.keep_empty or p.things or p.fault]
        self._folder = _image_folder(source, pictures)
        self._labels, names = _numbering(source, categories)
        self._mask_dtype = np.dtype(np.uint8 if len(names) < 256 else np.int32)
        self.count = len(self._pictures)
        specs = {
            "image": TensorSpec(np.dtype(np.uint8), (-1,), "encoded_image"),
            "boxes": TensorSpec(np.dtype(np.float32), (-1, 4), "boxes"),
            "labels": TensorSpec(np.dtype(np.int32), (-1,), "label", class_names=names),
        }
        if source.masks:
            specs["mask"] = TensorSpec(self._mask_dtype, (-1, -1), "mask", "HW")
        if source.paths:
            specs["path"] = PATH_SPEC
        self.schema = Schema(specs)

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        pictures = [self._pictures[index] for index in indices.tolist()]
        return {name: [self._cell(picture, name) for picture in pictures] for name in columns}

    def _cell(self, picture: Picture, name: str) -> Array | Failure:
        if name == "image":
            return read_whole(str(self._folder / picture.file_name), "The annotations list it. Check images.")
        if name == "path":
            return np.array(picture.file_name, object)
        if picture.fault:
            return self._failure(picture, picture.fault)
        if name == "boxes":
            return np.array([thing.box for thing in picture.things], np.float32).reshape(-1, 4)
        if name == "labels":
            return np.array([self._labels[thing.category] for thing in picture.things], np.int32)
        return self._mask(picture)

    def _mask(self, picture: Picture) -> Array | Failure:
        height, width = picture.height, picture.width
        if not all(
            isinstance(size, int | float) and 1 <= size <= MAX_IMAGE_PIXELS for size in (height, width)
        ):
            return self._failure(picture, "a mask needs the image's height and width. Add them to the file.")
        if height * width > MAX_IMAGE_PIXELS:
            return self._failure(picture, f"its mask would pass the limit of {MAX_IMAGE_PIXELS:,} pixels.")
        mask = np.zeros((int(height), int(width)), self._mask_dtype)
        for thing in picture.things:
            if not thing.segmentation:
                return self._failure(picture, "an object has no segmentation. Turn masks off.")
            try:
                mask[region(thing.segmentation, int(height), int(width))] = self._labels[thing.category] + 1
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                return self._failure(picture, f"a segmentation is malformed ({error}). Correct or remove it.")
        return mask

    def _failure(self, picture: Picture, reason: str) -> Failure:
        return Failure(reason, f"{self._path}, image {picture.file_name}")

    def locate(self, index: int) -> str:
        return str(self._folder / self._pictures[index].file_name)

    def files(self) -> Sequence[Path]:
        return [self._path, *(self._folder / picture.file_name for picture in self._pictures)]


def _image_folder(source: Coco, pictures: Sequence[Picture]) -> Path:
    if source.images is not None:
        if not Path(source.images).is_dir():
            raise DataError("there is no such folder. Check images.", place=str(source.images))
        return Path(source.images)
    path = Path(source.annotations)
    split = path.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
    places = (split, f"images/{split}", "images", "data", "")
    folders = [root / place for root in (path.parent, path.parent.parent) for place in places]
    probed = pictures[:: max(len(pictures) // _PROBED, 1)]
    found = [sum(os.path.isfile(folder / p.file_name) for p in probed) for folder in folders]  # noqa: PTH113 (never raises)
    if probed and not any(found):
        reason = f"its images, such as {probed[0].file_name}, are not near it. Set images to their folder."
        raise DataError(reason, place=str(path))
    return folders[found.index(max(found))]


def _numbering(source: Coco, categories: dict[Any, str]) -> tuple[list[int], tuple[str, ...]]:
    """The label of each of the file's categories, and the name of each label."""
    if source.class_names:
        numbers = {name: number for number, name in enumerate(source.class_names)}
        if unlisted := [name for name in categories.values() if name not in numbers]:
            raise PlanError(f"the file has the category {unlisted[0]!r}. Add it to class_names.")
        return [numbers[name] for name in categories.values()], tuple(source.class_names)
    if source.labels == "index":
        return list(range(len(categories))), tuple(categories.values())
    if not all(isinstance(key, int) and 0 <= key < _LARGEST_ID for key in categories):
        raise PlanError(f"the category ids are not all numbers below {_LARGEST_ID:,}. Set labels='index'.")
    return list(categories), tuple(categories.get(key, "") for key in range(max(categories, default=-1) + 1))
