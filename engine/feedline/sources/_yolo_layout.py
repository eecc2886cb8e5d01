"""Where the images, labels and class names of a YOLO set are, as each tool lays them out."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from feedline.errors import DataError
from feedline.formats.annotations.yolo import Description, is_description, looks_like_labels, read_description
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.limits import MAX_DESCRIPTION_BYTES
from feedline.sources._annotated import lines_of
from feedline.sources._listing import (
    Lister,
    is_split_name,
    named,
    split_folders,
    stem,
    subfolder,
    visible_folders,
    within,
)
from feedline.storage import Location
from feedline.storage.finding import files_in

YAML_SUFFIXES = (".yaml", ".yml")
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_IMAGE_FOLDERS = ("images", "jpegimages")
_DARKNET_FOLDER = re.compile(r"obj_(\w+)_data")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_PROBED = 8


@dataclass
class YoloSet:
    root: Location
    splits: dict[str, list[str]]
    """The folders and lists of images of each, from `root`. A set without splits has one named ""."""
    description: Description = field(default_factory=Description)
    files: list[Location] = field(default_factory=list)
    """Those that were read to learn this, pinned."""
    missing: dict[str, str] = field(default_factory=dict)
    """For a split that data.yaml names, a folder of it that is not there."""
    notices: list[str] = field(default_factory=list)


def yolo_set(place: Location) -> YoloSet:
    if not place.is_dir():
        return _described(place)
    files = descriptions(place) or [file for file in [place / "data.yaml"] if file.is_file()]
    if len(files) > 1:
        reason = f"it holds both {files[0].name} and {files[1].name}. Give the one to read."
        raise DataError(reason, place=str(place))
    if files:
        return _described(files[0])
    found = YoloSet(place, undescribed_splits(place))
    if is_split_name(place.name) and len(above := descriptions(place.parent)) == 1:
        found.files.append(above[0].pinned())
        found.description = _read(found.files[0])
    return found


def descriptions(folder: Location) -> list[Location]:
    files = list(filter(describes_a_set, files_in(folder, YAML_SUFFIXES)[: 4 * _PROBED]))
    return [file for file in files if file.stem.lower() == "data"][:1] or files


def describes_a_set(file: Location) -> bool:
    return file.suffix.lower() in YAML_SUFFIXES and is_description(file.read_bytes(0, MAX_DESCRIPTION_BYTES))


def _read(file: Location) -> Description:
    if file.size() > MAX_DESCRIPTION_BYTES:
        reason = f"it is past the limit of {MAX_DESCRIPTION_BYTES:,} bytes. Choose the set's data.yaml."
        raise DataError(reason, place=str(file))
    return read_description(file.read_bytes(), str(file))


def _described(file: Location) -> YoloSet:
    """Its paths are often those of the machine that it was written on, so their ends are tried too."""
    description, folder = _read(file := file.pinned()), file.parent
    entries = [entry for entries in description.splits.values() for entry in entries]
    stated = [within(folder, path) for path in _endings(folder, description.root)]
    roots = [
        root for root in [*stated, folder] if any(_found_in(root, entry) is not None for entry in entries)
    ]
    if not roots and (splits := undescribed_splits(folder, strict=True)):
        notice = f"The folders that {file} names are not there, so those beside it are read."
        return YoloSet(folder, splits, description, [file], notices=[notice] if entries else [])
    if not roots:
        which = f"its images, such as {entries[0]}, are not there" if entries else "it names no train or val"
        raise DataError(f"{which}. Correct its path, train and val. Nothing is downloaded.", place=str(file))
    found = YoloSet(roots[0], {}, description, [file])
    for split, written in description.splits.items():
        paths = [_found_in(found.root, entry) for entry in written]
        if None in paths:
            found.missing[split] = written[paths.index(None)]
        else:
            found.splits[split] = [path or "" for path in paths]
    read, near = (
        {within(root, path).resolve() for path in paths if within(root, path).exists()}
        for root, paths in ((found.root, found.splits.get("train", [])), (folder, _tails(description)))
    )
    if read and near and not read & near:
        found.notices.append(
            f"{file} leads to {min(read)}, which is read, and not to {min(near)} beside it. If that is "
            "meant, correct its path and train."
        )
    return found


def _tails(description: Description) -> list[str]:
    return [
        path
        for entry in description.splits.get("train", [])
        for path in _endings(None, entry)
        if path[:2] != ".."
    ]


def _found_in(root: Location, written: str) -> str | None:
    """The path from `root` of what is written, or of its longest end that is there."""
    return next((path for path in _endings(root, written) if within(root, path).exists()), None)


def _endings(root: Location | None, written: str) -> Iterator[str]:
    """The shortest still tells the split, or one split could be taken for another."""
    path = posixpath.normpath(written.replace("\\", "/"))
    if not _ABSOLUTE.match(path):
        yield "" if path == "." else path
    elif root is not None and not root.is_remote and not path.startswith("//"):  # the last names a host
        yield path.removeprefix(root.resolve().address.replace("\\", "/") + "/")
    parts = [part for part in path.split("/") if part not in ("", ".", "..") and ":" not in part]
    least = 2 if any(is_split_name(part) for part in parts[-2:-1]) else 1
    yield from ("/".join(parts[start:]) for start in range(len(parts) - least + 1))
    if not parts:
        yield ""


def undescribed_splits(root: Location, strict: bool = False) -> dict[str, list[str]]:
    """By the folders' names. With `strict`, none unless label files lie where they would."""
    folders = visible_folders(root)
    if images := named(folders, *_IMAGE_FOLDERS):
        inner = split_folders(visible_folders(root / images))
        splits = {name: f"{images}/{name}" for name in inner} or {"": images}
    else:
        splits = {found[1]: found[0] for found in map(_DARKNET_FOLDER.fullmatch, folders) if found}
        for name in () if splits else split_folders(folders):
            splits[name] = posixpath.join(name, subfolder(root / name, *_IMAGE_FOLDERS) or "").rstrip("/")
    splits = splits or {"": ""}
    if strict and not any(_has_labels(root, path) for path in splits.values()):
        return {}
    return {name: [path] for name, path in splits.items()}


def _has_labels(root: Location, path: str) -> bool:
    groups = islice(Lister(root, IMAGE_SUFFIXES).walk(path and path + "/", recursive=bool(path)), _PROBED)
    if (group := next((group for group in groups if group.count), None)) is None:
        return False
    folder, labels = label_files(root, group.prefix)
    if folder != group.prefix:
        return any(stem(name) in labels for name in group.names)
    paired = islice((labels[stem(name)] for name in group.names if stem(name) in labels), 8 * _PROBED)
    starts = ((root / (folder + name)).read_bytes(0, 4096) for name in paired)
    return any(map(looks_like_labels, islice(filter(bytes.strip, starts), _PROBED)))


def label_files(root: Location, prefix: str) -> tuple[str, dict[str, str]]:
    """Where the labels of a folder of images are, and their names by stem.

    As in YOLO's trainers, the last "images" in its path becomes "labels". Or else they lie beside the images.
    """
    parts, folders = prefix.split("/"), [prefix]
    if places := [at for at, part in enumerate(parts) if part.lower() in _IMAGE_FOLDERS]:
        above = "".join(part + "/" for part in parts[: places[-1]])
        if within(root, above).is_dir() and (labels := subfolder(within(root, above), "labels")):
            folders.insert(0, "/".join([above + labels, *parts[places[-1] + 1 :]]))
    elif not prefix and root.name.lower() in _IMAGE_FOLDERS and (labels := subfolder(root.parent, "labels")):
        folders.insert(0, f"../{labels}/")
    for folder in folders:
        names = within(root, folder).listing().files if within(root, folder).is_dir() else []
        if found := {
            stem(name): name for name in sorted(names) if name[0] != "." and name[-4:].lower() == ".txt"
        }:
            return folder, found
    return folders[0], {}


def listed_images(root: Location, file: Location, path: str) -> list[str]:
    """From a list of them, which is at `path`. Its lines start from its own folder, or from the root."""
    folders: dict[str, str] = {}
    images, own = [], posixpath.dirname(path)
    for line in lines_of(file):
        folder, _, name = line.replace("\\", "/").rpartition("/")
        if folder not in folders:
            near = _found_in(within(root, own), folder) if own else None
            found = _found_in(root, folder) if near is None else posixpath.normpath(posixpath.join(own, near))
            folders[folder] = folder.lstrip("/") if found is None else found
        images.append(posixpath.join(folders[folder], name))
    return images
