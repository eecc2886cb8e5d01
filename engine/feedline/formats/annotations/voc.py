"""Pascal VOC's XML file for an image, and the colours of its masks."""

from __future__ import annotations

import math
import reprlib
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from feedline.formats.annotations.objects import LineError

CLASSES = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable",
    "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip
VOID = 255
_LARGEST_COORDINATE = 1e9


class VocObject(NamedTuple):
    name: str
    box: tuple[float, float, float, float]
    """xmin, ymin, xmax and ymax, as they are written."""
    is_difficult: bool
    line: int


@dataclass(slots=True)
class _Element:
    line: int
    text: str = ""
    children: dict[str, list[_Element]] = field(default_factory=dict)

    def get(self, name: str) -> _Element:
        return self.children.get(name, [_Element(self.line)])[0]


def is_voc(start: bytes) -> bool:
    return b"<annotation>" in start or b"<annotation " in start


def read_voc(content: bytes) -> tuple[int | None, int | None, list[VocObject]]:
    """The image's height and width if they are given, and its objects. A LineError if the file is wrong."""
    root = _parsed(content)
    if "annotation" not in root.children:
        raise LineError("it has no <annotation>, so it is not Pascal VOC. Replace or remove it.", 1)
    annotation = root.get("annotation")
    height, width = (_size(annotation.get("size").get(side).text) for side in ("height", "width"))
    return height, width, [_object(element) for element in annotation.children.get("object", ())]


def colours() -> list[tuple[int, int, int]]:
    """Of each number in a mask. Its bits are dealt out to red, green and blue, from the top down."""
    planes = (
        [
            sum((number >> (3 * level + plane) & 1) << (7 - level) for level in range(3))
            for number in range(256)
        ]
        for plane in range(3)
    )
    return list(zip(*planes, strict=True))


def _parsed(content: bytes) -> _Element:
    parser, open_elements = expat.ParserCreate(), [_Element(1)]

    def start(name: str, attributes: object) -> None:
        element = _Element(parser.CurrentLineNumber)
        open_elements[-1].children.setdefault(name.lower(), []).append(element)
        open_elements.append(element)

    def text(piece: str) -> None:
        if not open_elements[-1].children:
            open_elements[-1].text += piece

    def refuse(*declaration: object) -> None:
        raise LineError(
            "it declares XML entities, which are not read. Remove them.", parser.CurrentLineNumber
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda name: open_elements.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = text, refuse
    try:
        parser.Parse(content, True)
    except LineError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two for an unknown encoding
        reason = (
            f"this is not valid XML ({str(error).partition(': line')[0]}). Correct it, and save it as UTF-8."
        )
        raise LineError(reason, parser.CurrentLineNumber) from None
    return open_elements[0]


def _size(text: str) -> int | None:
    """Tools that did not know it write 0."""
    try:
        return max(round(float(text)), 0) or None
    except (ValueError, OverflowError):
        return None


def _object(element: _Element) -> VocObject:
    """Its parts, such as a hand, have names and boxes of their own, which are not the object's."""
    if not (name := element.get("name").text.strip()):
        raise LineError("an object has no <name>. Correct or remove it.", element.line)
    box = element.get("bndbox")
    left, top, right, bottom = (_coordinate(box, side) for side in ("xmin", "ymin", "xmax", "ymax"))
    if right < left or bottom < top:
        raise LineError("a box has its xmax or ymax below its xmin or ymin. Correct or remove it.", box.line)
    is_difficult = element.get("difficult").text.strip().lower() in ("1", "true")
    return VocObject(name, (left, top, right, bottom), is_difficult, element.get("name").line)


def _coordinate(box: _Element, side: str) -> float:
    element = box.get(side)
    try:
        number = float(element.text)
    except ValueError:
        number = math.nan
    if not abs(number) < _LARGEST_COORDINATE:
        found = f"is {reprlib.repr(element.text)}, not a number" if side in box.children else "is missing"
        raise LineError(f"the <{side}> of a <bndbox> {found}. Correct or remove the object.", element.line)
    return number
