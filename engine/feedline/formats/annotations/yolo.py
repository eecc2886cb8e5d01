"""YOLO's label files, and the data.yaml that describes a set of them."""

from __future__ import annotations

import re
import reprlib
from dataclasses import dataclass, field
from typing import Any

from feedline.data.skeleton import Skeleton
from feedline.errors import DataError, PlanError
from feedline.formats.annotations.objects import LineError, Thing

_SLACK = 0.01
"""How far rounding may take a fraction outside 0 to 1."""
_HAIR = 1e-3
_MOST_CLASSES = 100_000
_MOST_POINTS = 10_000
_SPLIT_KEY = re.compile(r"train|val|valid|validation|test|minival")
_PERSON_FLIP = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)
_PERSON_PAIRS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_PERSON_LIMBS = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))


@dataclass
class Description:
    root: str = ""
    """The folder that the splits start from, as it is written."""
    splits: dict[str, list[str]] = field(default_factory=dict)
    """For each, its folders of images and its lists of them."""
    class_names: tuple[str, ...] | None = None
    points: tuple[int, int] | None = None
    """How many keypoints an object has, and how many numbers each of them."""
    skeleton: Skeleton | None = None


def is_description(content: bytes) -> bool:
    keys = set(re.findall(rb"""(?m)(?:^|[{,\r]|\xef\xbb\xbf) ?["']?(\w+)["']? *:""", content))
    # The file of a model has nc too.
    return bool(keys & {b"names", b"nc"}) and not keys & {b"backbone", b"head"}


def read_description(content: bytes, place: str) -> Description:
    """Nothing in the file is run or fetched: its `download` is not looked at."""
    import yaml

    try:
        # This loader makes only text, lists and dicts, so a class named "no" or "007" keeps its name.
        entries = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = f"this is not valid YAML ({getattr(error, 'problem', None) or type(error).__name__})"
        raise DataError(
            f"{reason}. Correct it.", place=f"{place}, line {mark.line + 1}" if mark else place
        ) from None
    if not isinstance(entries, dict):
        raise DataError("it has no entries such as names and train. Choose the set's data.yaml.", place=place)
    entries = {key: value for key, value in entries.items() if value not in ("", "null", "~", [])}
    found, key = Description(), "path"
    try:
        (found.root,) = _texts(entries.get(key, ""))
        for key in filter(_SPLIT_KEY.fullmatch, entries):
            found.splits[key] = _texts(entries[key])
        key = "names" if "names" in entries else "nc"
        found.class_names = _class_names(entries.get("names"), entries.get("nc"))
        if (key := "kpt_shape") in entries:
            count, numbers = found.points = _pair(entries[key])
            if not 0 < count <= _MOST_POINTS or numbers not in (2, 3):
                raise ValueError("it must be the number of points, and 2 or 3")
            key = "flip_idx" if "flip_idx" in entries else "kpt_names"
            found.skeleton = _skeleton(entries, count)
    except (ValueError, PlanError) as error:
        at = re.search(rb"(?m)^\W{0,4}" + key.encode() + rb"\b", content)
        place += f", line {len(content[: at.end()].splitlines())}" if at else ""
        raise DataError(f"{key} is wrong: {str(error).rstrip('.')}. Correct it.", place=place) from None
    return found


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError("it must be text, or a list of texts")
    return values


def _pair(value: Any) -> tuple[int, int]:
    if len(numbers := _texts(value)) != 2:
        raise ValueError("it must be two numbers, such as [17, 3]")
    return int(numbers[0]), int(numbers[1])


def _class_names(names: Any, stated: Any) -> tuple[str, ...] | None:
    count = None if stated is None else int(_texts(stated)[0])
    if isinstance(names, dict):
        numbered = dict(zip(map(int, names), _texts(list(names.values())), strict=True))
    else:
        numbered = dict(enumerate(_texts(names or [])))
    if numbered and count not in (None, len(numbered)):
        raise ValueError(f"it names {len(numbered)} classes, but nc is {count}")
    count = max(numbered) + 1 if numbered else count or 0
    if count > _MOST_CLASSES or min(numbered, default=0) < 0:
        raise ValueError(f"classes must be numbered from 0 to {_MOST_CLASSES - 1:,}")
    return tuple(numbered.get(number, str(number)).strip() for number in range(count)) or None


def _skeleton(entries: dict[str, Any], count: int) -> Skeleton:
    by_class = entries.get("kpt_names", [])
    lists = {
        tuple(_texts(each)) for each in (by_class.values() if isinstance(by_class, dict) else [by_class])
    }
    names = lists.pop() if len(lists) == 1 else ()
    flip = tuple(map(int, _texts(entries.get("flip_idx", []))))
    if {len(flip), len(names)} - {0, count}:
        raise ValueError(f"it must have an entry for each of the {count} points")
    if flip != _PERSON_FLIP:
        return Skeleton.of(names, (), flip)
    # These are COCO's points of a person, whose limbs the file does not repeat.
    names = names or ("nose", *(f"{side}_{part}" for part in _PERSON_PAIRS for side in ("left", "right")))
    return Skeleton.of(names, [limb[k : k + 2] for limb in _PERSON_LIMBS for k in range(len(limb) - 1)], flip)


def read_labels(content: bytes, classes: int | None, points: tuple[int, int] | None) -> list[Thing]:
    """The objects of one image, in fractions of its width and height. A LineError if one is wrong."""
    things = []
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if words := line.split():
            try:
                things.append(_thing(_numbers(words, line), classes or _MOST_CLASSES, points))
            except ValueError as error:
                raise LineError(f"{error}. Correct or remove the line.", number) from None
    return things


def _numbers(words: list[bytes], line: bytes) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError:
        shown = reprlib.repr(line.decode("utf-8", "replace"))
        cause = "it is UTF-16, not UTF-8" if b"\0" in line else "it has commas" if b"," in line else shown
        raise ValueError(f"a line must be numbers with decimal points and spaces between ({cause})") from None


def _thing(numbers: list[float], classes: int, points: tuple[int, int] | None) -> Thing:
    label, *places = numbers
    if not (label.is_integer() and 0 <= label < classes):
        raise ValueError(f"the class {label:g} is not a whole number from 0 to {classes - 1}")
    if points is None and len(places) >= 6 and len(places) % 2 == 0:
        xs, ys = _fractions(places)[::2], places[1::2]
        return Thing((min(xs), min(ys), max(xs), max(ys)), int(label), segmentation=[places])
    if len(places) not in (4, 4 + (points[0] * points[1] if points else 0)):
        raise ValueError(_wrong_count(len(numbers), points))
    x, y, width, height = _fractions(places[:4])
    if width < 0 or height < 0:
        raise ValueError("the box has a negative width or height")
    left, top, right, bottom = map(_snapped, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return Thing(
        (left, top, right, bottom),
        int(label),
        keypoints=_keypoints(places[4:], points[1]) if points else None,
    )


def _snapped(side: float) -> float:
    """A centre and a size that were each rounded put a box at the edge a hair outside its image."""
    return min(max(side, 0.0), 1.0) if -_HAIR < side < 1 + _HAIR else side


def _wrong_count(count: int, points: tuple[int, int] | None) -> str:
    if points:
        return f"it has {count} numbers, but kpt_shape {list(points)} takes {5 + points[0] * points[1]}"
    reason = f"it has {count} numbers, but a box takes 5, and a polygon its class and 3 or more x y pairs"
    if count > 5:
        reason += ". The last may be a confidence" if count == 6 else ". Poses need kpt_shape in data.yaml"
    return reason


def _fractions(numbers: list[float]) -> list[float]:
    for number in numbers:
        if not -_SLACK <= number <= 1 + _SLACK:
            raise ValueError(f"{number:g} is not a fraction of the image's size, from 0 to 1")
    return numbers


def _keypoints(numbers: list[float], step: int) -> list[float]:
    """Without a visibility, a point that is missing is written as negative, or as 0 0."""
    flat: list[float] = []
    for at in range(0, len(numbers), step):
        x, y = numbers[at : at + 2]
        shown = numbers[at + 2] if step == 3 else 0 if x < 0 or y < 0 or x == y == 0 else 2
        if not 0 <= shown <= 2:
            raise ValueError(f"the visibility {shown:g} is not from 0 to 2")
        flat += [*_fractions([x, y]), shown] if shown else [0, 0, 0]
    return flat


def looks_like_labels(start: bytes) -> bool:
    """From the start of a text file, which may as well be a caption."""
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t,;]++-?[\d.]++([eE][-+]?\d+)?){4}", start[:400]))
