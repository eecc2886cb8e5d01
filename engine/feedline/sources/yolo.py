"""Detection, segmentation and pose data in YOLO's format."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from feedline.data import Failure
from feedline.errors import DataError
from feedline.formats.annotations.objects import LineError, Picture, Thing
from feedline.formats.annotations.yolo import read_labels
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.notices import notify
from feedline.ops import PathLike, param
from feedline.plan.source import IndexedReader
from feedline.sources import _yolo_layout as layout
from feedline.sources._annotated import (
    CLASS_NAMES_HELP,
    INSTANCES_HELP,
    KEYPOINTS_HELP,
    MASKS_HELP,
    SPLIT_HELP,
    AnnotatedReader,
    AnnotatedSource,
    lines_of,
    splits_to_read,
)
from feedline.sources._listing import (
    Lister,
    files_at,
    is_split_name,
    left_out,
    named,
    places,
    stem,
    within,
)
from feedline.sources._splits import in_order
from feedline.storage import Location

_SAMPLED = 32


class Yolo(AnnotatedSource, kind="yolo"):
    """Images with their boxes, polygons or poses, from a YOLO folder or its data.yaml.

    The columns are "image" (encoded), "boxes" (x1, y1, x2, y2 in pixels) and "labels". An image without a
    label file has no objects.
    """

    path: PathLike = param("The set's folder, or its data.yaml.", editor="folder")
    split: str | None = param(SPLIT_HELP, default=None)
    masks: bool = param(MASKS_HELP, default=False, kw_only=True)
    instances: bool | None = param(
        f"{INSTANCES_HELP} By default, if the labels are polygons.", default=None, kw_only=True
    )
    keypoints: bool | None = param(
        f"{KEYPOINTS_HELP} By default, if data.yaml has a kpt_shape.", default=None, kw_only=True
    )
    class_names: Sequence[str] = param(CLASS_NAMES_HELP, default=(), kw_only=True)

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if not (place := Location(path)).is_dir():
            return {"path": path} if layout.describes_a_set(place) else None
        is_set = layout.descriptions(place) or layout.undescribed_splits(place, strict=True)
        return {"path": path} if is_set else None

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        with suppress(DataError):  # opening it says what is wrong
            found = layout.yolo_set(Location(path))
            names = [*found.splits, *(name for name in found.missing if name != "test")]
            return {name: {"path": path, "split": name} for name in names if name}
        return {}

    def open(self) -> IndexedReader:
        return _Reader(self, layout.yolo_set(Location(self.path)))


class _Reader(AnnotatedReader):
    """Label files are read with their images, so opening a large set costs only its listing."""

    in_fractions = True

    def __init__(self, source: Yolo, found: layout.YoloSet) -> None:
        self._pinned, self._points = list(found.files), found.description.points
        chosen, notices = splits_to_read(source.split, [*found.splits, *found.missing])
        if source.split == "all" and found.splits:  # exports name a test split even if they have none
            chosen = in_order(found.splits)
        self.notices: list[str] = found.notices + notices
        self.ignored: list[str] = []
        super().__init__(source, found.root, self._images(found, chosen))
        self._labels: dict[str, str] = {}
        self._pair([path for split in chosen for path in found.splits[split]], chosen)
        self._class_names = (
            tuple(source.class_names) or found.description.class_names or self._listed_classes()
        )
        if source.keypoints and not self._points:
            reason = "it has no data.yaml with a kpt_shape, such as [17, 3]. Add one, or turn keypoints off."
            raise DataError(reason, place=str(Location(source.path)))
        instances = self._has_polygons() if source.instances is None else source.instances
        points = self._points[0] if self._points and source.keypoints is not False else 0
        self.schema = self.describe(
            self._class_names,
            masks=source.masks,
            instances=instances,
            points=points,
            skeleton=found.description.skeleton,
        )

    def _images(self, found: layout.YoloSet, chosen: Sequence[str]) -> list[str]:
        root, lister, images = found.root, Lister(found.root, IMAGE_SUFFIXES), list[str]()
        for split in chosen:
            if split in found.missing:
                reason = f"its {split} is {found.missing[split]}, which is not there. Correct it."
                raise DataError(reason, place=str(found.files[0]))
            for path in found.splits[split]:
                if within(root, path).is_dir():
                    images += lister.paths(path and path + "/")
                else:
                    self._pinned.append((root / path).pinned())
                    images += layout.listed_images(root, self._pinned[-1], path)
        if not images:
            where = within(root, found.splits[chosen[0]][0])
            raise DataError("it holds no images. Choose a YOLO folder or its data.yaml.", place=str(where))
        self.notices += lister.notices("image")
        self.ignored += places(root, lister.ignored)
        return list(dict.fromkeys(images)) if len(chosen) > 1 else images

    def _pair(self, entries: Sequence[str], splits: Sequence[str]) -> None:
        orphans, owners, shared = list[str](), dict[str, str](), ""
        # A list names some of a folder's images, so the labels of the others are not missed.
        is_whole = all(within(self.folder, path).is_dir() for path in entries)
        for prefix, images in groupby(sorted(self.names, key=_prefix), _prefix):
            folder, files = layout.label_files(self.folder, prefix)
            for image in images:
                if name := files.get(stem(image[len(prefix) :])):
                    self._labels[image] = folder + name
                    if owners.setdefault(folder + name, image) != image:
                        shared = (
                            f"{owners[folder + name]} and {image} both get the labels in {folder + name}."
                        )
            orphans += [folder + name for name in files.values() if is_whole and folder + name not in owners]
        read = set(places(self.folder, owners))
        self.ignored = sorted({*self.ignored, *places(self.folder, orphans)} - read)
        orphans = [path for path in orphans if not _describes_the_set(path.rpartition("/")[2])]
        self.notices += left_out(
            self.folder, orphans, "label file", "with no image", "Add or rename the images."
        )
        self.notices += [f"{shared} Rename or remove one."] if shared else []
        if not self._labels and not all(split.lower().startswith("test") for split in splits):
            self.notices.append(
                f"No image has a label file, so none has objects. The labels of {self.names[0]} would be in "
                "a .txt file of its name, beside it or in a folder labels in place of images."
            )

    def _listed_classes(self) -> tuple[str, ...] | None:
        label = next(iter(self._labels.values()), "")
        folders = [self.folder, *(within(self.folder, _prefix(path)) for path in (label, self.names[0]))]
        folders += [self.folder.parent] if is_split_name(self.folder.name) else []
        for folder in filter(lambda each: each.is_dir(), dict.fromkeys(folders)):
            if name := named(folder.listing().files, *layout.NAME_FILES):
                self._pinned.append((folder / name).pinned())
                self.ignored = [path for path in self.ignored if path != str(folder / name)]
                return tuple(lines_of(self._pinned[-1])) or None
        return None

    def _has_polygons(self) -> bool:
        labelled = list(self._labels)
        sample = self._pictures(labelled[:: len(labelled) // _SAMPLED + 1])
        return {thing.segmentation is not None for each in sample for thing in each.things} == {True}

    def pictures(self, indices: Sequence[int]) -> list[Picture]:
        return self._pictures([self.names[index] for index in indices])

    def _pictures(self, names: Sequence[str]) -> list[Picture]:
        pictures = [Picture(name) for name in names]
        labelled = [picture for picture in pictures if picture.file_name in self._labels]
        files = self.folder.read_files([self._labels[each.file_name] for each in labelled], self.advice)
        for picture, content in zip(labelled, files, strict=True):
            try:
                if isinstance(content, Failure):
                    picture.fault = content.reason
                else:
                    picture.things = read_labels(
                        content.tobytes(), len(self._class_names or ()), self._points
                    )
            except LineError as error:
                picture.fault, picture.line = str(error), error.line
        return pictures

    def outline(self, picture: Picture, thing: Thing) -> Any:
        if thing.segmentation:
            return thing.segmentation
        notify(
            "box-as-mask",
            f"{self.annotation_place(picture)} has a box and no polygon, so the whole box is that "
            "object's mask. Draw its polygon, or turn masks and instances off.",
        )
        left, top, right, bottom = thing.box
        return [[left, top, right, top, right, bottom, left, bottom]]

    def annotation_place(self, picture: Picture) -> str:
        return places(self.folder, [self._labels.get(picture.file_name, picture.file_name)])[0]

    def files(self) -> Sequence[str | Location]:
        return [*self._pinned, *files_at(self.folder, [*self.names, *self._labels.values()])]


def _prefix(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _describes_the_set(name: str) -> bool:
    name = name.lower()
    return name in layout.NAME_FILES or name.startswith(("readme", "licen")) or is_split_name(stem(name))
