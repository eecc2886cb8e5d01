"""Detection and segmentation data in Pascal VOC's format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Array, Failure, Schema, TensorSpec
from feedline.errors import DataError
from feedline.formats.annotations import voc
from feedline.formats.annotations.coco_masks import resized
from feedline.formats.annotations.objects import LineError, Picture, Thing
from feedline.formats.images.decoding import Colour, ColouredMaskError, stored_mask
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.ops import PathLike, param
from feedline.plan.source import IndexedReader
from feedline.sources import _voc_layout as layout
from feedline.sources._annotated import (
    CLASS_NAMES_HELP,
    INSTANCES_HELP,
    SPLIT_HELP,
    AnnotatedReader,
    Fitted,
    SizedSource,
    lines_of,
    splits_to_read,
)
from feedline.sources._listing import Lister, files_at, left_out, named, places, stem
from feedline.storage import Location

_NAME_FILES = ("labelmap.txt", "class_names.txt", "classes.txt", "labels.txt", "label_list.txt")
_NO_CLASS = ("background", "_background_", "__background__", "__ignore__", "ignored")
_COLOURED_CLASS = re.compile(r"(.+?):(?:(\d{1,3}),(\d{1,3}),(\d{1,3}))?:.*")
_AT_ONCE = 256


class Voc(SizedSource, kind="voc"):
    """Images with their boxes or masks, from a Pascal VOC folder or from images with an XML file each.

    The columns are "image" (encoded), "boxes" (x1, y1, x2, y2 in pixels) and "labels".
    """

    path: PathLike = param("The set's folder, such as VOCdevkit/VOC2012.", editor="folder")
    split: str | None = param(SPLIT_HELP, default=None)
    masks: bool | None = param(
        'Add the column "mask" from SegmentationClass, and read the images that have one. By default, if '
        "there are no XML files.",
        default=None,
        kw_only=True,
    )
    instances: bool = param(f"{INSTANCES_HELP} They are in SegmentationObject.", default=False, kw_only=True)
    keep_difficult: bool = param("Keep the objects that are marked difficult.", default=True, kw_only=True)
    one_based: bool = param(
        "The files count pixels from 1, as VOC does, so a box starts at xmin - 1 and ymin - 1.",
        default=True,
        kw_only=True,
    )
    class_names: Sequence[str] = param(CLASS_NAMES_HELP, default=(), kw_only=True)

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if not (place := Location(path)).is_dir():
            return None
        try:
            root = layout.voc_root(place)
        except DataError:  # opening it names the years
            return {"path": path}
        return {"path": path} if layout.is_voc_set(root) else None

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        with suppress(DataError):
            root = layout.voc_root(Location(path))
            names = layout.split_lists(root, False) or layout.split_lists(root, True) or layout.parts_of(root)
            return {name: {"path": path, "split": name} for name in names if name}
        return {}

    def open(self) -> IndexedReader:
        return _Reader(self, layout.voc_root(Location(self.path)))


class _Reader(AnnotatedReader):
    def __init__(self, source: Voc, root: Location) -> None:
        self._source, self.folder = source, root
        self._pinned: list[Location] = []
        self._colours: list[Colour] = voc.colours()
        self._xml: dict[str, str] = {}
        """By image, as are the masks of each column."""
        self.ignored: list[str] = []
        parts = layout.parts_of(root)
        self._annotations = {part: self._by_key(part.annotations, (".xml",)) for part in parts.values()}
        every_xml = sorted({path for files in self._annotations.values() for path in files.values()})
        has_masks = any(part.classes for part in parts.values())
        wanted = {"mask": has_masks and not every_xml if source.masks is None else source.masks}
        wanted["instances"] = source.instances
        if not every_xml and (source.instances or not wanted["mask"]):
            raise DataError("it holds no XML annotations. Choose a folder such as VOC2012.", place=str(root))
        self._masks: dict[str, dict[str, str]] = {name: {} for name in wanted if wanted[name]}
        self._has_boxes = bool(every_xml)
        super().__init__(source, root, self._images(parts))
        names = tuple(source.class_names) or self._listed_classes()
        self._class_names = names or self._found_classes(every_xml, has_masks)
        self._labels = {name: label for label, name in enumerate(self._class_names)}
        specs = dict(self.describe(self._class_names, masks=wanted["mask"], instances=source.instances))
        if wanted["mask"]:
            # Nothing tells which number a class has in the masks if its name was only found in XML files.
            is_known = names or self._class_names == voc.CLASSES
            shown = ("background", *self._class_names) if is_known else None
            specs["mask"] = TensorSpec(
                np.dtype(np.uint8), (-1, -1), "mask", "HW", class_names=shown, ignore_value=voc.VOID
            )
        self.schema = Schema(
            {n: spec for n, spec in specs.items() if every_xml or n not in ("boxes", "labels")}
        )

    def _by_key(self, prefix: str, suffixes: tuple[str, ...]) -> dict[str, str]:
        """A key is a path from the folder without its ending, as in the lists of the splits."""
        return {stem(path[len(prefix) :]): path for path in Lister(self.folder, suffixes).paths(prefix)}

    def _images(self, parts: dict[str, layout.Folders]) -> list[str]:
        lists = layout.split_lists(self.folder, bool(self._masks)) if "" in parts else {}
        chosen, notices = splits_to_read(self._source.split, lists or parts)
        self.notices: list[str] = notices
        if not lists:
            images = [image for split in chosen for image in self._paired(parts[split], None)]
        else:
            self._pinned += (files := [lists[split].pinned() for split in chosen])
            images = self._paired(
                parts[""],
                list(dict.fromkeys(line for file in files for line in lines_of(file) if line[:2] != "# ")),
            )
        if not images:
            reason = "no image in it has an annotation of its name. Check the split, and the files' names."
            raise DataError(reason, place=str(self.folder))
        return images

    def _paired(self, part: layout.Folders, listed: list[str] | None) -> list[str]:
        root, lister, xml = self.folder, Lister(self.folder, IMAGE_SUFFIXES), self._annotations[part]
        paths = [
            p
            for p in lister.paths(part.images)
            if not p.startswith((part.classes or "/", part.objects or "/"))
        ]
        images = {stem(path[len(part.images) :]): path for path in reversed(paths)}
        masks: dict[str, dict[str, str]] = {}
        for column, folder in (("mask", part.classes), ("instances", part.objects)):
            if column not in self._masks:
                self.ignored += places(root, [folder[:-1]] if folder else [])
            elif folder is None:
                name = "SegmentationClass" if column == "mask" else "SegmentationObject"
                raise DataError(
                    f"it has no folder {name}. Turn {column.replace('mask', 'masks')} off.", place=str(root)
                )
            else:
                masks[column] = self._by_key(folder, IMAGE_SUFFIXES)
        twins = sorted(set(paths) - set(images.values()))
        bare, orphans = list[str](), list[str]()
        if listed is None:
            needed = [*masks.values(), *([xml] if self._has_boxes else [])]
            keys = sorted(key for key in images if all(key in files for files in needed))
            bare = [images[key] for key in images.keys() - keys]
            is_shared = part.images.count("/") > part.annotations.count("/")  # by several splits
            orphans = [] if is_shared else [xml[key] for key in xml.keys() - images.keys()]
        else:
            keys = [_key_of(line, images) for line in listed]
        self.notices += lister.notices("image")
        self.notices += left_out(
            root, twins, "image", "named like another", "Rename them and their annotations."
        )
        self.notices += left_out(root, bare, "image", "with no annotation", "Annotate or remove them.")
        self.notices += left_out(root, orphans, "annotation", "with no image", "Add or rename the images.")
        others = set(lister.ignored) - set(xml.values())
        self.ignored += places(root, sorted({*others, *twins, *bare, *orphans}))
        names = [images.get(key, f"{part.images}{key}.jpg") for key in keys]
        for found, files in ((self._xml, xml), *((self._masks[column], masks[column]) for column in masks)):
            found.update({name: files[key] for name, key in zip(names, keys, strict=True) if key in files})
        return names

    def _listed_classes(self) -> tuple[str, ...]:
        """CVAT's labelmap.txt also gives the colour of each class in the masks."""
        if (name := named(self.folder.listing().files, *_NAME_FILES)) is None:
            return ()
        self._pinned.append((self.folder / name).pinned())
        lines = [line for line in lines_of(self._pinned[-1]) if line[0] != "#"]
        if not lines or not all(found := list(map(_COLOURED_CLASS.fullmatch, lines))):
            return tuple(line for line in lines if line.lower() not in _NO_CLASS)
        colours = {each[1]: (int(each[2]), int(each[3]), int(each[4])) for each in found if each and each[2]}
        names = tuple(each[1] for each in found if each and each[1].lower() not in _NO_CLASS)
        if len(colours) == len(lines) <= voc.VOID:
            ground = next((colours[name] for name in colours if "background" in name.lower()), (0, 0, 0))
            self._colours = [ground, *(colours[name] for name in names)]
            self._colours += [ground] * (voc.VOID - len(self._colours)) + voc.colours()[-1:]
        return names

    def _found_classes(self, every_xml: list[str], has_masks: bool) -> tuple[str, ...]:
        """Those of all splits, so that their labels agree. VOC's own twenty keep their usual numbers."""
        is_like_voc = has_masks or re.fullmatch(r"VOC20\d\d", self.folder.name, re.IGNORECASE)
        if is_like_voc and len(every_xml) > 4 * _AT_ONCE:
            sampled = set(self._names_in(every_xml[:: len(every_xml) // _AT_ONCE]))
            if sampled == set(voc.CLASSES):
                return voc.CLASSES
        # The labels depend on all of these, so a cache must too.
        self._pinned += [
            file.pinned()
            for file in map(self.folder.__truediv__, every_xml)
            if file.is_remote or file.exists()
        ]
        names = set(self._names_in(every_xml))
        return voc.CLASSES if is_like_voc and names <= set(voc.CLASSES) else tuple(sorted(names))

    def _names_in(self, paths: Sequence[str]) -> Iterator[str]:
        for start in range(0, len(paths), _AT_ONCE):
            for content in self.folder.read_files(paths[start : start + _AT_ONCE], self.advice):
                with suppress(LineError):  # its own row says so
                    if not isinstance(content, Failure):
                        yield from (each.name for each in voc.read_voc(content.tobytes())[2])

    def pictures(self, indices: Sequence[int]) -> list[Picture]:
        pictures = [Picture(self.names[index]) for index in indices]
        paths = [self._xml[picture.file_name] for picture in pictures if picture.file_name in self._xml]
        files = iter(self.folder.read_files(paths, self.advice))
        for picture in pictures if self._has_boxes else ():
            if picture.file_name not in self._xml:
                picture.fault = (
                    "the split lists it, but it has no XML file. Add one, or take it off the list."
                )
            elif isinstance(content := next(files), Failure):
                picture.fault = content.reason
            else:
                try:
                    picture.height, picture.width, objects = voc.read_voc(content.tobytes())
                    picture.things = list(self._things(objects))
                except LineError as error:
                    picture.fault, picture.line = str(error), error.line
        return pictures

    def _things(self, objects: Sequence[voc.VocObject]) -> Iterator[Thing]:
        for number, each in enumerate(objects, 1):
            if each.name not in self._labels:
                raise LineError(
                    f"the class {each.name!r} is not among the set's. List all in class_names.", each.line
                )
            if self._source.keep_difficult or not each.is_difficult:
                left, top = (max(n - 1, min(n, 0)) if self._source.one_based else n for n in each.box[:2])
                yield Thing((left, top, *each.box[2:]), self._labels[each.name], segmentation=number)

    def pixels(self, row: Fitted, name: str, height: int, width: int) -> Array | Failure:
        if (path := self._masks[name].get(row.picture.file_name)) is None:
            return Failure("the split lists it, but it has no mask. Add one, or take it off the list.")
        (content,), (place,) = self.folder.read_files([path], self.advice), places(self.folder, [path])
        if isinstance(content, Failure):
            return content
        try:
            try:
                mask = stored_mask(content, False, None).shown()
            except ColouredMaskError:
                mask = stored_mask(
                    content, False, None, self._colours if name == "mask" else voc.colours()
                ).shown()
        except DataError as error:
            return Failure(error.reason, place)
        if mask.shape not in ((height, width), (round(height / row.scale[1]), round(width / row.scale[0]))):
            sizes = f"its image is {height} x {width}, but the mask is {mask.shape[0]} x {mask.shape[1]}"
            return Failure(
                f"{sizes}. Give them one size or, if EXIF turns the image, set annotated_on.", place
            )
        mask = resized(mask, height, width)
        if name == "mask":
            return mask
        numbers = np.array([thing.segmentation for thing in row.picture.things], np.int64)
        if self._source.keep_difficult and mask[mask != voc.VOID].max(initial=0) > len(numbers):
            return Failure(
                f"it shows more objects than the {len(numbers)} in its XML file. Correct either.", place
            )
        return np.asarray(mask == numbers[:, None, None], np.uint8)

    def annotation_place(self, picture: Picture) -> str:
        return places(self.folder, [self._xml.get(picture.file_name, picture.file_name)])[0]

    def files(self) -> Sequence[str | Location]:
        masks = (path for files in self._masks.values() for path in files.values())
        return [*self._pinned, *files_at(self.folder, [*self.names, *self._xml.values(), *masks])]


def _key_of(line: str, images: dict[str, str]) -> str:
    """Lists of other tools give the image's ending or folder too, or a second word."""
    line = line.replace("\\", "/")
    word = line.split()[0]
    forms = (line, stem(line), word, stem(word), stem(word).rpartition("/")[2])
    return next((form for form in forms if form in images), line.strip('"'))
