"""COCO's annotation file."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feedline.errors import DataError
from feedline.formats.tables.lines import wrong_encoding

_SNIFFED_BYTES = 2**16
_LARGEST_COORDINATE = 1e9


@dataclass(slots=True)
class Thing:
    """One annotated object. `category` is a position among the file's categories."""

    box: tuple[float, float, float, float]
    category: int
    is_crowd: bool
    segmentation: Any


@dataclass(slots=True)
class Picture:
    file_name: str
    height: Any
    width: Any
    things: list[Thing] = field(default_factory=list)
    fault: str = ""
    """Why its annotations cannot be trusted."""


def is_coco(path: Path) -> bool:
    """A quick look at both ends of a file, whose middle may be hundreds of megabytes."""
    try:
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
            file.seek(max(path.stat().st_size - _SNIFFED_BYTES, 0))
            seen = start + file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    marks = (b'"images"', b'"annotations"', b'"categories"', b'"file_name"', b'"category_id"')
    return start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{" and sum(mark in seen for mark in marks) >= 3


def read_coco(path: Path, encoding: str, segmentations: bool) -> tuple[list[Picture], dict[Any, str]]:
    """The images in the file's order, and the name of each category in the order of their ids."""
    content = _load(path, encoding, segmentations)
    try:
        categories = _by_id(content, "categories", "name")
        images = _by_id(content, "images", "file_name")
        pictures = {
            key: Picture(image["file_name"].replace("\\", "/"), image.get("height"), image.get("width"))
            for key, image in images.items()
        }
        order = sorted(categories, key=lambda key: (isinstance(key, str), key))
        positions = {key: position for position, key in enumerate(order)}
        for number, entry in enumerate(_entries(content, "annotations")):
            if (picture := pictures.get(_id(entry.get("image_id")))) is None:
                found = reprlib.repr(entry.get("image_id"))
                raise ValueError(f"annotations[{number}] has the image_id {found}, which no image has")
            try:
                picture.things.append(_thing(entry, positions))
            except ValueError as error:
                picture.fault = picture.fault or f"annotations[{number}] {error}. Correct or remove it."
    except ValueError as error:
        raise DataError(f"{error}. Correct the file, or export it again as COCO.", place=str(path)) from None
    return list(pictures.values()), {key: categories[key]["name"].strip() for key in order}


def _load(path: Path, encoding: str, segmentations: bool) -> Any:
    def lighter(entry: dict[str, Any]) -> dict[str, Any]:
        entry.pop("segmentation", None)  # most of a file's memory
        return entry

    try:
        return json.loads(path.read_text(encoding), object_hook=None if segmentations else lighter)
    except UnicodeError:
        raise DataError(wrong_encoding(encoding), place=str(path)) from None
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise DataError(f"this is not valid JSON ({error.msg}). Correct the file.", place=place) from None
    except (ValueError, RecursionError):
        raise DataError(
            "its JSON is too deep or has an endless number. Check the file.", place=str(path)
        ) from None


def _entries(content: Any, key: str) -> Sequence[dict[str, Any]]:
    entries = content.get(key) if isinstance(content, dict) else None
    if entries is None and key == "annotations" and key not in map(str.lower, content):
        return []  # a test set
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f'it has no list of objects under "{key}"')
    return entries


def _by_id(content: Any, key: str, text_key: str) -> dict[Any, dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for number, entry in enumerate(_entries(content, key)):
        identity, text = _id(entry.get("id")), entry.get(text_key)
        if identity is None or not isinstance(text, str) or not text:
            raise ValueError(f'{key}[{number}] needs an "id" and a "{text_key}"')
        if found.setdefault(identity, entry) is not entry:
            raise ValueError(f"{key}[{number}] has the id {identity!r}, like one before it")
    return found


def _id(value: Any) -> int | str | None:
    """Exporters write one id as 7, 7.0 or "7"."""
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) < 20 and value == str(int(value)) else value
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else None


def _thing(entry: dict[str, Any], categories: dict[Any, int]) -> Thing:
    category, bbox = categories.get(_id(entry.get("category_id"))), entry.get("bbox")
    if category is None:
        raise ValueError(
            f"has the category_id {reprlib.repr(entry.get('category_id'))}, which no category has"
        )
    try:
        x, y, width, height = map(float, bbox if isinstance(bbox, list) else ())
    except (TypeError, ValueError, OverflowError):
        x = y = width = height = -1
    if not (width >= 0 and height >= 0 and abs(x) + abs(y) + width + height < _LARGEST_COORDINATE):
        raise ValueError(f"has the bbox {reprlib.repr(bbox)}, which is not [x, y, width, height]")
    if (crowd := _id(entry.get("iscrowd") or 0)) not in (0, 1):
        raise ValueError(f"has the iscrowd {reprlib.repr(entry['iscrowd'])}, which is neither 0 nor 1")
    return Thing((x, y, x + width, y + height), category, crowd == 1, entry.get("segmentation"))
