"""Recognizing a folder in which images lie beside their masks."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from feedline.formats.images.names import IMAGE_SUFFIXES
from feedline.sources._listing import Lister, is_split_name, split_folders, stem, visible_folders
from feedline.sources._paths import as_param
from feedline.storage import Location

_IMAGES = r"images?|imgs?|img_dir|photos?|rgb|frames|jpegimages|leftimg8bit"
_MASKS = r"masks?|labels?|annotations?|annot|ann_dir|seg(mentations?|s)?|gt(fine)?|ground_?truths?|trimaps?"
_MASK_SUFFIX = re.compile(rf"[ _.-]({_MASKS})$", re.IGNORECASE)
_FOLDERS_LOOKED_INTO = 8


def mask_layouts(root: Location) -> dict[str, dict[str, Any]]:
    """The parameters of image_folder for each split, or under "" where there are none."""
    if not root.is_dir():
        return {}
    found: dict[str, dict[str, Any] | None] = {}
    for split, (images, masks) in _folder_pairs(root).items():
        if (own := visible_folders(masks)) and not _first_stems(masks, 1):
            masks = next((masks / name for name in own if re.fullmatch(_MASKS, name, re.I)), masks)
        if not split and (splits := split_folders(visible_folders(images))):
            for name in splits:
                if name in own or _first_stems(masks, 1):  # not COCO's panoptic_train, which holds no classes
                    found[name] = _paired(images / name, masks / name if name in own else masks)
        else:
            found[split] = _paired(images, masks)
    layouts = {split: params for split, params in found.items() if params}
    return layouts or ({"": params} if (params := _in_one_folder(root)) else {})


def _folder_pairs(root: Location) -> dict[str, tuple[Location, Location]]:
    """Such as images and masks, or train and train_masks."""
    folders, pairs = visible_folders(root), dict[str, tuple[Location, Location]]()
    for masks in folders if len(folders) < 100 else ():
        if found := re.fullmatch(rf"(.*?)[ _-]?({_MASKS})", masks, re.IGNORECASE):
            wanted = rf"{re.escape(found[1])}([ _-]?({_IMAGES}))?"
            if images := next((name for name in folders if re.fullmatch(wanted, name, re.IGNORECASE)), None):
                pairs.setdefault(found[1] if is_split_name(found[1]) else "", (root / images, root / masks))
    return pairs


def _first_stems(folder: Location, folders: int = _FOLDERS_LOOKED_INTO) -> list[str]:
    groups = islice(Lister(folder, IMAGE_SUFFIXES).walk(""), folders)
    return [stem(name) for group in groups for name in group.names]


def _paired(images: Location, masks: Location) -> dict[str, Any] | None:
    names, others = _first_stems(images), _first_stems(masks)
    if not names or not others:
        return None
    params = {"path": as_param(images), "masks": as_param(masks), "labels": False}
    if 2 * len(set(names) & set(others)) >= min(len(names), len(others)):
        return params
    for image_suffix in dict.fromkeys(["", _common_ending(names)]):
        keys = {name.removesuffix(image_suffix) for name in names}
        # Cityscapes has several masks for an image, of which labelIds holds the classes.
        endings = {other[len(key) :] for key in sorted(keys)[:3] for other in others if other.startswith(key)}
        for ending in sorted(endings, key=lambda each: ("label" not in each.lower(), len(each), each)):
            if not ending[:1].isalnum() and 2 * len({key + ending for key in keys} & set(others)) >= len(
                keys
            ):
                suffixes = {"mask_suffix": ending, "image_suffix": image_suffix}
                return params | {name: value for name, value in suffixes.items() if value}
    return None


def _common_ending(names: list[str]) -> str:
    found = re.search(r"[ _.-][^ _.-]+$", names[0])
    return found[0] if found and all(name.endswith(found[0]) for name in names) else ""


def _in_one_folder(root: Location) -> dict[str, Any] | None:
    """As in cat.jpg and cat_mask.png."""
    names = set(_first_stems(root, 1))
    ending = next((found[0] for name in sorted(names)[:100] if (found := _MASK_SUFFIX.search(name))), "")
    if ending and 4 * sum(name + ending in names for name in names) >= len(names):
        return {"path": as_param(root), "masks": as_param(root), "mask_suffix": ending, "labels": False}
    return None
