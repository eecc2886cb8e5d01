"""COCO's annotation file, and its relatives such as LVIS."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from feedline.errors import DataError
from feedline.formats.annotations.coco_masks import extent
from feedline.formats.annotations.objects import Picture, Thing
from feedline.formats.tables.lines import wrong_encoding

SNIFFED_BYTES = 2**16
_LARGEST_COORDINATE = 1e9
_BETWEEN = re.compile(r"[\s,:]*")


class Category(NamedTuple):
    name: str
    points: Any
    """The names of its keypoints, as the file has them."""
    skeleton: Any


def is_coco(start: bytes, end: bytes) -> bool:
    """From both ends of a file, whose middle may be hundreds of megabytes."""
    marks = (b'"images"', b'"annotations"', b'"categories"', b'"category_id"', b'"file_name"', b'"coco_url"')
    start, end = start.replace(b"\0", b""), end.replace(b"\0", b"")  # so that UTF-16 is refused by name
    seen = [mark in start or mark in end for mark in marks]
    return start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] != b"[" and sum(seen[:4]) + any(seen[4:]) >= 3


def read_coco(
    file: BinaryIO, place: str, encoding: str, segmentations: bool = False, keypoints: bool = False
) -> tuple[list[Picture], dict[Any, Category]]:
    """The images in the file's order, and the categories in the order of their ids."""
    text, content = _load(file, place, encoding, segmentations, keypoints)
    faulty: dict[int, Picture] = {}
    try:
        categories = _by_id(content, "categories", "name")
        pictures = {
            key: Picture(_file_name(image), image.get("height"), image.get("width"))
            for key, image in _by_id(content, "images", "file_name", "coco_url").items()
        }
        order = sorted(categories, key=lambda key: (isinstance(key, str), key))
        positions = {key: position for position, key in enumerate(order)}
        for number, entry in enumerate(_entries(content, "annotations")):
            if (picture := pictures.get(_id(entry.get("image_id")))) is None:
                found = reprlib.repr(entry.get("image_id"))
                place += f", line {_lines(text, number)[-1]}"
                raise ValueError(f"annotations[{number}] has the image_id {found}, which no image has")
            try:
                picture.things.append(_thing(entry, positions, keypoints))
            except ValueError as error:
                if not picture.fault:
                    picture.fault, faulty[number] = (
                        f"annotations[{number}] {error}. Correct or remove it.",
                        picture,
                    )
    except ValueError as error:
        raise DataError(f"{error}. Correct the file, or export it again as COCO.", place=place) from None
    lines = _lines(text, max(faulty)) if faulty else []
    for number, picture in faulty.items():
        picture.line = lines[number]
    described = ((key, categories[key]) for key in order)
    return list(pictures.values()), {
        key: Category(entry["name"].strip(), entry.get("keypoints"), entry.get("skeleton"))
        for key, entry in described
    }


def _load(file: BinaryIO, place: str, encoding: str, segmentations: bool, keypoints: bool) -> tuple[str, Any]:
    unwanted = ["segmentation"] * (not segmentations) + ["keypoints"] * (not keypoints)

    def lighter(entry: dict[str, Any]) -> dict[str, Any]:
        for key in unwanted if entry.get("bbox") else ():
            entry.pop(key, None)  # most of a file's memory
        return entry

    try:
        text = file.read().decode(encoding)
        return text, json.loads(text, object_hook=lighter if unwanted else None)
    except UnicodeError:
        raise DataError(wrong_encoding(encoding), place=place) from None
    except json.JSONDecodeError as error:
        place = f"{place}, line {error.lineno}, column {error.colno}"
        raise DataError(f"this is not valid JSON ({error.msg}). Correct the file.", place=place) from None
    except (ValueError, RecursionError):
        raise DataError(
            "its JSON is too deep or has an endless number. Check the file.", place=place
        ) from None


def _lines(text: str, last: int) -> list[int]:
    """The line on which each annotation starts, up to this one. The text is known to be valid."""
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: None)

    def members(at: int) -> Iterator[tuple[int, Any]]:
        while True:
            gap = _BETWEEN.match(text, at)
            if gap is None or text[gap.end()] in "]}":
                return
            value, at = decoder.raw_decode(text, gap.end())
            yield gap.end(), value

    keys = (
        at
        for n, (at, value) in enumerate(members(text.index("{") + 1))
        if value == "annotations" and n % 2 == 0
    )
    lines, line, before = [], 1, 0
    for _, (at, _) in zip(range(last + 1), members(text.index("[", next(keys)) + 1), strict=False):
        line, before = line + text.count("\n", before, at), at
        lines.append(line)
    return lines + [line] * (last + 1 - len(lines))


def _file_name(image: dict[str, Any]) -> str:
    """LVIS gives only a URL, whose last two parts are the folder and the file in COCO's own download."""
    if isinstance(name := image.get("file_name"), str) and name:
        return name.replace("\\", "/")
    return "/".join(image["coco_url"].split("/")[-2:])


def _entries(content: Any, key: str) -> Sequence[dict[str, Any]]:
    entries = content.get(key) if isinstance(content, dict) else None
    if entries is None and key == "annotations" and key not in map(str.lower, content):
        return []  # a test set
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f'it has no list of objects under "{key}"')
    return entries


def _by_id(content: Any, key: str, *text_keys: str) -> dict[Any, dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for number, entry in enumerate(_entries(content, key)):
        identity = _id(entry.get("id"))
        if identity is None or not any(isinstance(entry.get(k), str) and entry[k] for k in text_keys):
            raise ValueError(f'{key}[{number}] needs an "id" and a "{text_keys[0]}"')
        if found.setdefault(identity, entry) is not entry:
            raise ValueError(f"{key}[{number}] has the id {identity!r}, like one before it")
    return found


def _id(value: Any) -> int | str | None:
    """Exporters write one id as 7, 7.0 or "7"."""
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) < 20 and value == str(int(value)) else value
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else None


def _thing(entry: dict[str, Any], categories: dict[Any, int], keypoints: bool) -> Thing:
    category, bbox = categories.get(_id(entry.get("category_id"))), entry.get("bbox")
    if category is None:
        raise ValueError(
            f"has the category_id {reprlib.repr(entry.get('category_id'))}, which no category has"
        )
    try:
        x, y, width, height = map(float, (bbox if isinstance(bbox, list) else ()) or _box_around(entry))
    except (TypeError, ValueError, OverflowError, KeyError, IndexError):
        x = y = width = height = -1
    if not (width >= 0 and height >= 0 and abs(x) + abs(y) + width + height < _LARGEST_COORDINATE):
        raise ValueError(f"has the bbox {reprlib.repr(bbox)}, which is not [x, y, width, height]")
    if (crowd := _id(entry.get("iscrowd") or 0)) not in (0, 1):
        raise ValueError(f"has the iscrowd {reprlib.repr(entry['iscrowd'])}, which is neither 0 nor 1")
    points = _points(entry.get("keypoints") or []) if keypoints else None
    return Thing((x, y, x + width, y + height), category, crowd == 1, entry.get("segmentation"), points)


def _box_around(entry: dict[str, Any]) -> Sequence[float]:
    """Tools for outlines and poses may leave the box out."""
    if entry.get("bbox"):
        return ()
    points = _points(entry.get("keypoints") or [])
    seen = [n for x, y, shown in zip(*[iter(points)] * 3, strict=True) if shown for n in (x, y)]
    return extent(entry.get("segmentation") or [seen])


def _points(points: Any) -> list[float]:
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(points, list) and len(points) % 3 == 0:
            if not all(isinstance(n, int | float) for n in points):  # whole numbers take less memory
                points = list(map(float, points))
            if all(abs(n) < _LARGEST_COORDINATE for n in points):
                return list(points)
    raise ValueError(f"has the keypoints {reprlib.repr(points)}, which are not x, y, visibility in turn")
