"""Object detection data in COCO's format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from feedline._wording import counted
from feedline.data import Failure
from feedline.data.skeleton import Skeleton
from feedline.errors import DataError, PlanError
from feedline.formats.annotations.coco import SNIFFED_BYTES, Category, is_coco, read_coco
from feedline.formats.annotations.objects import Picture
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.formats.tables.lines import check_encoding
from feedline.ops import PathLike, param
from feedline.plan.source import IndexedReader
from feedline.sources._annotated import (
    INSTANCES_HELP,
    KEYPOINTS_HELP,
    MASKS_HELP,
    AnnotatedReader,
    SizedSource,
)
from feedline.sources._lines import ENCODING_HELP
from feedline.sources._listing import (
    Lister,
    files_at,
    is_split_name,
    named,
    places,
    split_folders,
    visible_folders,
)
from feedline.sources._paths import as_param
from feedline.sources._splits import in_order
from feedline.storage import Location
from feedline.storage.finding import files_in

_LARGEST_ID = 100_000
_PROBED = 20
_OTHER_TASKS = ("captions", "panoptic")
_POINTS = re.compile(rb'"keypoints"\s*:\s*\[\s*[^\s\]]')


class Coco(SizedSource, kind="coco"):
    """Images with their boxes and labels, from a COCO or LVIS annotation file.

    The columns are "image" (encoded), "boxes" (x1, y1, x2, y2 in pixels) and "labels".
    """

    annotations: PathLike = param("The annotation file, such as instances_val2017.json.", editor="file")
    images: PathLike | None = param(
        "The folder of the images. By default it is looked for near the annotations.",
        default=None,
        editor="folder",
    )
    masks: bool = param(MASKS_HELP, default=False, kw_only=True)
    keypoints: bool = param(KEYPOINTS_HELP, default=False, kw_only=True)
    instances: bool = param(INSTANCES_HELP, default=False, kw_only=True)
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

    def validate(self) -> None:
        check_encoding(self.encoding)
        if self.class_names and self.labels == "id":
            raise PlanError("class_names and labels='id' both say how to number the classes. Keep one.")

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        found = _annotation_files(Location(path))
        return found[in_order(found)[0]] if found else None

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        found = _annotation_files(Location(path))
        return found if len(found) > 1 or split_folders(found) else {}

    def open(self) -> IndexedReader:
        return _Reader(self)


def _annotation_files(place: Location) -> dict[str, dict[str, Any]]:
    """The parameters that read each, by its split or else its name. Of one split, instances come first."""
    files, found = [place], {}
    if place.is_dir():
        inner = named(visible_folders(place), "annotations")
        files = [
            file
            for folder in [place, *([place / inner] if inner else [])]
            for file in files_in(folder, (".json",))
        ]
    files.sort(key=lambda file: not file.name.startswith("instances"))
    for file in [file for file in files if file.suffix.lower() == ".json"][:_PROBED]:
        split = next(iter(filter(is_split_name, re.split(r"[_.]", file.stem))), file.stem)
        if split in found or (file != place and file.name.startswith(_OTHER_TASKS)):
            continue
        with suppress(OSError):
            start, end = file.read_bytes(0, SNIFFED_BYTES), file.read_bytes(-SNIFFED_BYTES)
            if is_coco(start, end):
                has_points = _POINTS.search(start) or _POINTS.search(end)
                found[split] = {"annotations": as_param(file)} | ({"keypoints": True} if has_points else {})
    return found


class _Reader(AnnotatedReader):
    fills_by_centres = True
    advice = "The annotations list it. Check images."

    def __init__(self, source: Coco) -> None:
        if Location(source.annotations).is_dir():
            reason = "this is a folder. Give the annotation file first, and then the folder of the images."
            raise DataError(reason, place=str(Location(source.annotations)))
        self._file = Location(source.annotations).pinned()
        with self._file.open(unpack=True) as file:
            outlines = source.masks or source.instances
            pictures, categories = read_coco(
                file, str(self._file), source.encoding, outlines, source.keypoints
            )
        folder = _image_folder(source, pictures)
        labels, names = _numbering(source, {key: category.name for key, category in categories.items()})
        points, skeleton = (
            self._points(pictures, list(categories.values())) if source.keypoints else (0, None)
        )
        crowds = (
            0 if source.keep_crowds else sum(thing.is_crowd for each in pictures for thing in each.things)
        )
        for picture in pictures:
            picture.things = [thing for thing in picture.things if source.keep_crowds or not thing.is_crowd]
            for thing in picture.things:
                thing.category = labels[thing.category]
        self._pictures = [p for p in pictures if source.keep_empty or p.things or p.fault]
        self._crowds = crowds
        super().__init__(source, folder, [picture.file_name for picture in self._pictures])
        self.schema = self.describe(
            names, masks=source.masks, instances=source.instances, points=points, skeleton=skeleton
        )

    @cached_property
    def ignored(self) -> Sequence[str]:  # type: ignore[override]
        """Crowds, and the images that are no rows. Several files often share a folder, so nothing warns."""
        lister, there = Lister(self.folder, IMAGE_SUFFIXES), list[str]()
        for prefix in sorted({name[: name.rfind("/") + 1] for name in self.names}):
            with suppress(OSError, DataError):  # a web server need not list its folders
                there += [prefix + name for name in lister.scan(prefix)[0]]
        crowds = [f"{self._file}: {counted(self._crowds, 'crowd annotation')}"] if self._crowds else []
        return crowds + places(self.folder, sorted(set(there) - set(self.names)))

    def _points(
        self, pictures: Sequence[Picture], categories: Sequence[Category]
    ) -> tuple[int, Skeleton | None]:
        """The most keypoints that an object has, and their skeleton if all categories share one."""
        counts = [len(each.points) if isinstance(each.points, list) else 0 for each in categories]
        most = max(counts, default=0)
        for picture in pictures:
            for thing in picture.things:
                own, stated = len(thing.keypoints) // 3, counts[thing.category]
                if own and stated and own != stated:
                    reason = f"an object has {own} keypoints, but its category names {stated}."
                    picture.fault = picture.fault or f"{reason} Correct or remove it."
                else:
                    most = max(most, own)
        if not most and (faulty := next((each for each in pictures if each.fault), None)):
            raise self.failure(faulty, faulty.fault).error()
        if not most:
            reason = (
                "it has no keypoints. Choose a file such as person_keypoints_val2017.json, or turn them off."
            )
            raise DataError(reason, place=str(self._file))
        posed = [category for category, count in zip(categories, counts, strict=True) if count]
        if any(category.points != posed[0].points for category in posed):
            self.notices = ["Its categories have different keypoints, so a flip cannot swap left and right."]
        if not posed or self.notices or len(posed[0].points) != most:
            return most, None
        try:
            edges = [(int(a), int(b)) for a, b in posed[0].skeleton or ()]
            first = min(1, *map(min, edges)) if edges else 1  # COCO counts from 1, and some tools from 0
            return most, Skeleton.of(posed[0].points, [(a - first, b - first) for a, b in edges])
        except (TypeError, ValueError):
            reason = (
                f"the skeleton of {posed[0].name!r} is not pairs of its points, from 1 to {most}. Correct it."
            )
            raise DataError(reason, place=str(self._file)) from None

    def pictures(self, indices: Sequence[int]) -> list[Picture]:
        return [self._pictures[index] for index in indices]

    def annotation_place(self, picture: Picture) -> str:
        return str(self._file)

    def failure(self, picture: Picture, reason: str) -> Failure:
        return Failure(reason, f"{super().failure(picture, reason).place}, image {picture.file_name}")

    def files(self) -> Sequence[str | Location]:
        return [self._file, *files_at(self.folder, self.names)]


def _image_folder(source: Coco, pictures: Sequence[Picture]) -> Location:
    """Where the file's own folders lead nowhere, as in Label Studio's, the pictures get their bare names."""
    path = Location(source.annotations)
    if source.images is None:
        split = path.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
        near = (split, f"images/{split}", "images", "data", "")
        folders = [
            root / place if place else root for root in (path.parent, path.parent.parent) for place in near
        ]
    else:
        folders = [Location(source.images)]
    names = [picture.file_name for picture in pictures]
    # A web server need not list its folders, or even admit to them.
    folders = [folder for folder in dict.fromkeys(folders) if folder.is_dir()] or folders
    if (folder := _holding(folders, names)) is not None:
        return folder
    bare = [name.rpartition("/")[2] for name in names]
    if (
        bare != names
        and len(set(bare)) == len(set(names))
        and (folder := _holding(folders, bare)) is not None
    ):
        for picture, name in zip(pictures, bare, strict=True):
            picture.file_name = name
        return folder
    if source.images is not None and not folders[0].is_dir():
        raise DataError("there is no such folder. Check images.", place=str(folders[0]))
    if names and source.images is None:
        raise DataError(
            f"its images, such as {names[0]}, are not near it. Set images to their folder.", place=str(path)
        )
    return folders[0]


def _holding(folders: Sequence[Location], names: Sequence[str]) -> Location | None:
    """The first of the folders that hold the most of a sample."""
    probed = names[:: max(len(names) // (3 if folders[0].is_remote else _PROBED), 1)]
    found = [sum((folder / name).is_file() for name in probed) for folder in folders]
    return folders[found.index(max(found))] if any(found) else None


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
