"""Where the images, annotations, masks and splits of a Pascal VOC set are."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from itertools import islice

from feedline.errors import DataError
from feedline.formats.annotations.voc import is_voc
from feedline.sources._listing import Lister, named, split_folders, stem, subfolder, visible_folders, within
from feedline.storage import Location
from feedline.storage.finding import files_in

_IMAGES = ("jpegimages", "images", "image", "img", "imgs", "pngimages")
_ANNOTATIONS = ("annotations", "annotation", "annots", "xmls", "xml", "labels")
_PROBED = 4


@dataclass(frozen=True)
class Folders:
    """Each is a path from the root with a last "/", or empty for the root itself."""

    images: str
    annotations: str
    classes: str | None = None
    """Of the masks with a number for each class."""
    objects: str | None = None


def voc_root(place: Location) -> Location:
    """Inside VOCdevkit and its year, if it is those that were given."""
    if devkit := subfolder(place, "vocdevkit"):
        place /= devkit
    years = [name for name in visible_folders(place) if name.upper().startswith("VOC")]
    years = [name for name in years if subfolder(place / name, *_IMAGES)]
    if len(years) > 1:
        reason = f"it holds the sets {' and '.join(years)}. Give one of them; concat joins several."
        raise DataError(reason, place=str(place))
    return place / years[0] if years else place


def parts_of(root: Location) -> dict[str, Folders]:
    """By split where each has folders of its own, and otherwise under ""."""
    whole = _folders(root, "")
    if not whole.images and (splits := split_folders(visible_folders(root))):
        return {name: _folders(root, name + "/") for name in splits}
    if whole.images and (splits := split_folders(visible_folders(within(root, whole.images)))):
        return {name: _in_subfolders(root, whole, name + "/") for name in splits}
    return {"": whole}


def _folders(root: Location, prefix: str) -> Folders:
    there = visible_folders(within(root, prefix))

    def find(*wanted: str) -> str | None:
        return (name := named(there, *wanted)) and f"{prefix}{name}/"

    images = find(*_IMAGES) or prefix
    return Folders(
        images, find(*_ANNOTATIONS) or images, find("segmentationclass"), find("segmentationobject")
    )


def _in_subfolders(root: Location, whole: Folders, split: str) -> Folders:
    def inner(folder: str) -> str:
        return folder + split if within(root, folder + split).is_dir() else folder

    masks = (folder and inner(folder) for folder in (whole.classes, whole.objects))
    return Folders(whole.images + split, inner(whole.annotations), *masks)


def is_voc_set(root: Location) -> bool:
    for part in parts_of(root).values():
        groups = Lister(root, (".xml",)).walk(part.annotations, recursive=part.annotations != part.images)
        files = (root / (group.prefix + name) for group in islice(groups, _PROBED) for name in group.names)
        if part.classes or any(is_voc(file.read_bytes(0, 4096)) for file in islice(files, _PROBED)):
            return True
    return False


def split_lists(root: Location, for_masks: bool) -> dict[str, Location]:
    """The files in ImageSets, but not those for one class, such as cat_train.txt."""
    if (sets := subfolder(root, "imagesets")) is None:
        return {}
    tasks = [subfolder(root / sets, task) for task in ("segmentation", "main")[not for_masks :]]
    for folder in [*(root / sets / task for task in tasks if task), root / sets]:
        files = {stem(file.name): file for file in files_in(folder, (".txt",))}
        if files:
            return {name: file for name, file in files.items() if name == _last_word(name, files)}
    return {}


def _last_word(name: str, known: Container[str]) -> str:
    return word if (word := name.rpartition("_")[2]) in known else name
