"""A folder of image files, with a subfolder per class or none."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from feedline.data import Array, Column, Failure
from feedline.errors import DataError, PlanError
from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader
from feedline.sources._class_folders import ADVICE, FILE_SPEC, ClassFolders, FolderReader, Listed
from feedline.sources._listing import Group, Lister, files_at, left_out, places, stem
from feedline.storage import Location


class ImageFolder(ClassFolders, kind="image_folder"):
    """Images from a folder, labelled by the subfolder that each is in.

    It gives the columns "image" (the file's bytes: add Decode) and "label". A folder with no subfolders of
    images gives no labels. Classes and files are sorted as text. Hidden files and other kinds are ignored.
    """

    suffixes = IMAGE_SUFFIXES
    noun = "image"

    masks: PathLike | None = param(
        'A folder with a mask named like each image. It adds the column "mask": list it in Decode too.',
        default=None,
        editor="folder",
        kw_only=True,
    )
    mask_suffix: str = param(
        "What a mask's name ends in, such as _mask. With it, masks may be the folder of the images.",
        default="",
        kw_only=True,
    )
    image_suffix: str = param(
        "What an image's name ends in and its mask's does not, such as _leftImg8bit.",
        default="",
        kw_only=True,
    )

    def validate(self) -> None:
        super().validate()
        if self.masks is None and (self.mask_suffix or self.image_suffix):
            raise PlanError("mask_suffix and image_suffix pair images with masks. Set masks to their folder.")
        if self.masks == self.path and not self.mask_suffix:
            raise PlanError(
                "masks is the folder of the images itself. Put the masks in a folder of their own, or set "
                "mask_suffix."
            )

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        return next(iter(cls._beside_masks(path).values()), None) or super().recognize(path)

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        return {name: params for name, params in cls._beside_masks(path).items() if name}

    @staticmethod
    def _beside_masks(path: Path) -> dict[str, dict[str, Any]]:
        from feedline.sources._mask_layouts import mask_layouts

        with suppress(OSError):
            return mask_layouts(Location(path))
        return {}

    def open(self) -> IndexedReader:
        image = FILE_SPEC.replace(role="encoded_image")
        if self.masks is None:
            return FolderReader(self.listed(), {"image": image}, self.paths)
        listed = self.listed(excluded=Location(self.masks))
        if self.masks == self.path and self.metadata is None:
            listed.groups = [
                Group(g.prefix, [n for n in g.names if not stem(n).endswith(self.mask_suffix)], g.label)
                for g in listed.groups
            ]
        return _MaskedReader(self, listed)


class _MaskedReader(FolderReader):
    """It finds an image's mask by its path without the ending, or else by its name alone."""

    def __init__(self, source: ImageFolder, listed: Listed) -> None:
        columns = {"image": FILE_SPEC.replace(role="encoded_image"), "mask": FILE_SPEC.replace(role="mask")}
        super().__init__(listed, columns, source.paths)
        self._masks = Location(source.masks or "")
        self._mask_suffix, self._image_suffix = source.mask_suffix, source.image_suffix
        self._by_path: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in Lister(self._masks, IMAGE_SUFFIXES, Location(source.path)).paths():
            if stem(path).endswith(source.mask_suffix):
                key = stem(path).removesuffix(source.mask_suffix)
                self._by_path.setdefault(key, []).append(path)
                self._by_name.setdefault(key.rpartition("/")[2], []).append(path)
        self._is_flat = self._by_path.keys() == self._by_name.keys()
        self._check_pairs(is_all=not (source.classes or source.extensions) and Location(source.path).is_dir())

    def _check_pairs(self, is_all: bool) -> None:
        owners: dict[str, str] = {}
        shared = ""
        for image in self.all_paths():
            for mask in self._candidates(image):
                if owners.setdefault(mask, image) != image:
                    shared = shared or f"The images {owners[mask]} and {image} both get the mask {mask}."
        if not owners:
            reason = (
                "no mask here is named like an image. The mask of cat.jpg must be named cat.png, or else set "
                "mask_suffix."
            )
            raise DataError(reason, place=str(self._masks))
        unused = [mask for masks in self._by_path.values() for mask in masks if mask not in owners]
        self.ignored = [*self.ignored, *places(self._masks, unused)]
        notices = [f"{shared} Give each a mask of its own, at the same path."] if shared else []
        # One folder of masks often serves several splits, each in a folder named for it.
        if is_all and self.root.parent in (self._masks.parent, self._masks.parent.parent):
            notices += left_out(
                self._masks, unused, "mask", "with no image", "Add the images, or remove them."
            )
        self.notices = [*self.notices, *notices]

    def _key(self, image: str) -> str:
        return stem(image).removesuffix(self._image_suffix)

    def _candidates(self, image: str) -> list[str]:
        folder, _, name = (key := self._key(image)).rpartition("/")
        # Between two trees only the path counts, or cats/1.jpg could get the mask dogs/1.png.
        return self._by_path.get(key, self._by_name.get(name, []) if self._is_flat or not folder else [])

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        found = super().read(indices, [name for name in columns if name != "mask"])
        if "mask" in columns:
            found["mask"] = self._read_masks(self.paths(indices))
        return {name: found[name] for name in columns}

    def _read_masks(self, images: Sequence[str]) -> Column:
        found = list(map(self._candidates, images))
        files = iter(self._masks.read_files([masks[0] for masks in found if len(masks) == 1], ADVICE))
        return [
            next(files) if len(masks) == 1 else self._failure(image, masks)
            for image, masks in zip(images, found, strict=True)
        ]

    def _failure(self, image: str, masks: Sequence[str]) -> Failure:
        if masks:
            return Failure(
                f"it has several masks: {' and '.join(places(self._masks, masks[:2]))}. Keep only one."
            )
        name = self._key(image).rpartition("/")[2] + self._mask_suffix
        return Failure(f"it has no mask: add one named {name!r} to {self._masks}, or remove the image.")

    def files(self) -> Sequence[str | Location]:
        masks = (mask for image in self.all_paths() for mask in self._candidates(image))
        return [*super().files(), *files_at(self._masks, masks)]
