"""What any annotation format says about one image."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Thing:
    """One annotated object. Its box is x1, y1, x2, y2, and `category` a position among the classes."""

    box: tuple[float, float, float, float]
    category: int
    is_crowd: bool = False
    segmentation: Any = None
    """As COCO has it: a list of polygons, or run lengths."""
    keypoints: Any = None
    """A flat list of x, y and visibility."""


@dataclass(slots=True)
class Picture:
    file_name: str
    height: Any = None
    width: Any = None
    """The size that the annotations were made at, if the file gives one."""
    things: list[Thing] = field(default_factory=list)
    fault: str = ""
    """Why its annotations cannot be trusted."""
    line: int = 0
    """Of the fault."""


class LineError(ValueError):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line
