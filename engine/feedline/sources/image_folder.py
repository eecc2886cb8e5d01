"""A folder of image files, with a subfolder per class or none."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Array, Failure, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._paths import PATH_SPEC, PATHS_HELP, path_column
from feedline.storage.whole_file import read_whole

HIDDEN = (".", "__MACOSX", "@eaDir")
_ENTRIES_TO_RECOGNIZE = 2000
_MAX_NAMED_LABEL = 1_000_000
_BYTES = TensorSpec(np.dtype(np.uint8), (-1,))
_ADVICE = "Restore or remove it."


class ImageFolder(Source, kind="image_folder"):
    """Images from a folder, labelled by the subfolder that each is in.

    It gives the columns "image" (the file's bytes: add Decode) and "label". A folder with no subfolders of
    images gives no labels. Classes and files are sorted as text. Hidden files and other kinds are ignored.
    """

    suffixes = IMAGE_SUFFIXES
    path: PathLike = param("The folder, or a single image.", editor="folder")
    masks: PathLike | None = param(
        'A folder with a mask named like each image. It adds the column "mask": list it in Decode too.',
        default=None,
        editor="folder",
        kw_only=True,
    )
    classes: Sequence[str] | Mapping[str, int] | None = param(
        "The class names in the order of their labels, or the label of each name. Give several folders the "
        "same classes so that their labels agree. Subfolders that are not named are left out.",
        default=None,
        kw_only=True,
    )
    extensions: Sequence[str] = param(
        "Read only files with these endings, in any case. Empty for all images.", default=(), kw_only=True
    )
    recursive: bool = param("Also read the folders within a class's folder.", default=True, kw_only=True)
    labels: bool = param("Take subfolders as classes. Off, there are no labels.", default=True, kw_only=True)
    paths: bool = param(PATHS_HELP, default=False, kw_only=True)

    def validate(self) -> None:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise PlanError("classes names a class twice. Remove one of them.")
        if self.classes and not self.labels:
            raise PlanError("classes has no effect while labels is off. Remove one of the two.")
        if isinstance(self.classes, Mapping) and any(abs(n) >= 2**31 for n in self.classes.values()):
            raise PlanError("a label in classes does not fit in an int32. Use smaller numbers.")

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if not path.is_dir():
            return super().recognize(path)
        for _, folders, files in islice(os.walk(path, followlinks=True), _ENTRIES_TO_RECOGNIZE):
            if any(name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(HIDDEN) for name in files):
                return {"path": path}
            folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        return None

    def open(self) -> IndexedReader:
        root = Path(self.path)
        if root.is_file():
            return _Reader(root.parent, [_Group("", [root.name])], self._mask_index(), [], None, self.paths)
        suffixes = tuple("." + ending.lstrip("*.").lower() for ending in self.extensions)
        lister = _Lister(root, suffixes or IMAGE_SUFFIXES, None if self.masks is None else Path(self.masks))
        loose, folders = lister.scan("")
        numbers = self._numbers(folders)
        groups = []
        for folder in folders:
            label = numbers.get(_composed(folder))
            if label is None or not (self.labels or self.recursive):
                lister.ignore(folder)
            else:
                groups += lister.walk(folder + os.sep, label, self.recursive)
        filed = sum(group.count for group in groups)
        labelled = self.labels and bool(filed or self.classes)
        if labelled and len(loose) > filed and not self.classes:
            raise DataError(
                f"it holds {len(loose)} images of its own and {filed} in subfolders, so it is unclear "
                "whether the subfolders are classes. Set labels=False to read all images, or set classes.",
                place=str(root),
            )
        if labelled:
            lister.ignore(*loose)
        else:
            groups.insert(0, _Group("", loose))
        if not (filed if labelled else filed + len(loose)):
            raise DataError(self._nothing_found(folders), place=str(root))
        names = _class_names(numbers) if labelled else None
        return _Reader(root, groups, self._mask_index(), sorted(lister.ignored), names, self.paths)

    def _numbers(self, folders: Sequence[str]) -> dict[str, int]:
        if self.classes and isinstance(self.classes, Mapping):
            numbers = {_composed(name): number for name, number in self.classes.items()}
        else:
            numbers = {_composed(name): number for number, name in enumerate(self.classes or folders)}
        present = list(map(_composed, folders))
        left_out = {folder.strip().casefold(): folder for folder in present if folder not in numbers}
        for name in sorted(numbers.keys() - present):
            if folder := left_out.get(name.strip().casefold()):
                raise PlanError(f"classes names {name!r}, but the folder is {folder!r}. Spell them alike.")
        return numbers

    def image_counts(self) -> dict[tuple[str, ...], int]:
        """How many rows come from each folder that is read, by the parts of its path below `path`."""
        reader = self.reader
        assert isinstance(reader, _Reader)
        return {Path(_composed(group.prefix)).parts: group.count for group in reader.groups}

    def _nothing_found(self, folders: Sequence[str]) -> str:
        if self.classes:
            there = ", ".join(map(repr, folders[:10])) or "none"
            return f"it has no images of the given classes. Check their names. Its subfolders are: {there}."
        endings = ", ".join(self.extensions or IMAGE_SUFFIXES)
        return f"it holds no images. Choose a folder with files that end in {endings}."

    def _mask_index(self) -> _Masks | None:
        return None if self.masks is None else _Masks(Path(self.masks), Path(self.path))


def _composed(name: str) -> str:
    """macOS stores accented letters in two parts."""
    return unicodedata.normalize("NFC", name)


def _class_names(numbers: Mapping[str, int]) -> tuple[str, ...]:
    """By label. Labels that several classes share join their names, and unused ones are named by number."""
    named: dict[int, list[str]] = {}
    for name, number in numbers.items():
        named.setdefault(number, []).append(name)
    count = max(named) + 1 if max(named) <= _MAX_NAMED_LABEL else 0
    return tuple("/".join(named.get(number, [str(number)])) for number in range(count))


class _Group:
    """The images of one folder. A million files cost a million short strings and nothing more."""

    def __init__(self, prefix: str, names: list[str], label: int = 0) -> None:
        self.prefix, self.label, self.count = prefix, label, len(names)
        self._names, self._is_sorted = names, False

    @property
    def names(self) -> list[str]:
        """Sorted on first use, since the first batch needs few of the folders."""
        if not self._is_sorted:
            self._names = sorted(self._names)  # a copy: another thread may be reading the list
            self._is_sorted = True
        return self._names


class _Lister:
    def __init__(self, root: Path, suffixes: tuple[str, ...], excluded: Path | None) -> None:
        self._root = str(root).rstrip(os.sep) + os.sep
        self._real_root = os.path.realpath(root)
        self._suffixes = suffixes
        self._excluded = str(excluded)
        self.ignored: list[str] = []

    def ignore(self, *relative_paths: str) -> None:
        self.ignored += [self._root + path for path in relative_paths]

    def scan(self, prefix: str) -> tuple[list[str], list[str]]:
        """The names of a folder's images, and the sorted ones of its subfolders. Only links cost a stat."""
        files, folders = [], []
        with os.scandir(self._root + prefix) as entries:
            for entry in entries:
                if entry.is_file():
                    files.append(entry.name)
                elif entry.is_dir() and not entry.name.startswith(HIDDEN):
                    if entry.path != self._excluded:
                        folders.append(entry.name)
                elif not Path(entry.path).exists():
                    files.append(entry.name)  # a broken link is a bad row, not one that silently goes missing
                else:
                    self.ignored.append(entry.path)
        return self._images_among(files, prefix), sorted(folders)

    def _images_among(self, files: list[str], prefix: str) -> list[str]:
        # Most folders hold one kind of image and nothing else, which two searches show for all names at once.
        joined = "/".join(["", *files, ""]).lower()
        ending = next((each for each in self._suffixes if joined.endswith(each + "/")), None)
        if ending and "/." not in joined and joined.count(ending + "/") == len(files):
            return files
        images = []
        for name in files:
            if name.lower().endswith(self._suffixes) and name[0] != ".":
                images.append(name)
            else:
                self.ignore(prefix + name)
        return images

    def walk(self, start: str, label: int, recursive: bool) -> list[_Group]:
        """A folder's own images come before those of its subfolders."""
        groups = []
        pending: list[tuple[str, tuple[str, ...]]] = [(start, (self._real_root,) if start else ())]
        while pending:
            prefix, above = pending.pop()
            real = os.path.realpath(self._root + prefix)
            if real in above or (prefix != start and not recursive):
                self.ignore(prefix[:-1])
                continue
            images, folders = self.scan(prefix)
            groups.append(_Group(prefix, images, label))
            pending += [(prefix + folder + os.sep, (*above, real)) for folder in reversed(folders)]
        return groups


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


class _Masks:
    """Finds an image's mask by its path without the ending, or else by its name alone."""

    def __init__(self, root: Path, images: Path) -> None:
        if root == images:
            raise PlanError(
                "masks is the folder of the images itself. Put the masks in a folder of their own."
            )
        self.root = root
        self._by_path: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for group in _Lister(root, IMAGE_SUFFIXES, images).walk("", 0, recursive=True):
            for name in group.names:
                path = f"{root}{os.sep}{group.prefix}{name}"
                self._by_path.setdefault(group.prefix + _stem(name), []).append(path)
                self._by_name.setdefault(_stem(name), []).append(path)
        self._is_flat = self._by_path.keys() == self._by_name.keys()

    def candidates(self, prefix: str, name: str) -> list[str]:
        # Between two trees only the path counts, or cats/1.jpg could get the mask dogs/1.png.
        by_name = self._by_name.get(_stem(name), []) if self._is_flat or not prefix else []
        return self._by_path.get(prefix + _stem(name), by_name)

    def read(self, prefix: str, name: str) -> Array | Failure:
        found = self.candidates(prefix, name)
        if not found:
            return Failure(
                f"it has no mask: add one named {_stem(name)!r} to {self.root}, or remove the image."
            )
        if len(found) > 1:
            return Failure(f"it has several masks: {found[0]} and {found[1]}. Keep only one.")
        return read_whole(found[0], _ADVICE)


class _Reader(IndexedReader):
    def __init__(
        self,
        root: Path,
        groups: Sequence[_Group],
        masks: _Masks | None,
        ignored: Sequence[str],
        class_names: tuple[str, ...] | None,
        paths: bool,
    ) -> None:
        self._root = str(root).rstrip(os.sep) + os.sep
        self.groups = groups
        self._masks = masks
        self._starts = np.cumsum([0, *(group.count for group in groups)])
        self._labels = np.array([group.label for group in groups], np.int32)
        self.count = int(self._starts[-1])
        self.ignored = ignored
        columns = {"image": _BYTES.replace(role="encoded_image")}
        if masks is not None:
            if not any(masks.candidates(group.prefix, name) for group in groups for name in group.names):
                reason = "no mask here is named like an image. The mask of cat.jpg must be named cat.png."
                raise DataError(reason, place=str(masks.root))
            columns["mask"] = _BYTES.replace(role="mask")
        if class_names is not None:
            columns["label"] = TensorSpec(np.dtype(np.int32), (), "label", class_names=class_names or None)
        if paths:
            columns["path"] = PATH_SPEC
        self.schema = Schema(columns)

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        groups = self._starts.searchsorted(indices, side="right") - 1
        found: Columns = {"label": self._labels[groups]}
        if "image" in columns:
            paths = (self._root + prefix + name for prefix, name in self._names(indices, groups))
            found["image"] = [read_whole(path, _ADVICE) for path in paths]
        if "mask" in columns and self._masks is not None:
            found["mask"] = [self._masks.read(*name) for name in self._names(indices, groups)]
        if "path" in columns:
            names = self._names(indices, groups)
            found["path"] = path_column(prefix.replace(os.sep, "/") + name for prefix, name in names)
        return {name: found[name] for name in columns}

    def _names(self, indices: Array, groups: Array) -> list[tuple[str, str]]:
        places = zip(groups.tolist(), (indices - self._starts[groups]).tolist(), strict=True)
        return [(self.groups[group].prefix, self.groups[group].names[row]) for group, row in places]

    def locate(self, index: int) -> str:
        number = int(self._starts.searchsorted(index, side="right")) - 1
        group = self.groups[number]
        return self._root + group.prefix + group.names[index - int(self._starts[number])]

    def files(self) -> Sequence[str | Path]:
        names = [(group.prefix, name) for group in self.groups for name in group.names]
        masks = [] if self._masks is None else [self._masks.candidates(*name) for name in names]
        return [*(self._root + prefix + name for prefix, name in names), *chain.from_iterable(masks)]
