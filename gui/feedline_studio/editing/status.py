"""What the engine found out about a node, as opposed to what the user wrote in the document."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from PySide6.QtGui import QImage

from feedline.data import Schema


@dataclass(frozen=True)
class NodeStatus:
    schema: Schema | None = None
    size: int | None = None
    """Rows in one pass: a count, ENDLESS, or None if it is not known."""
    error: str = ""
    """A sentence that says what to do."""
    error_line: int | None = None
    """The line at fault in a Python node, counted from 1."""
    blocked: bool = False
    """A node upstream has an error."""
    findings: tuple[Any, ...] = ()
    """The checker's findings."""
    thumbnails: tuple[QImage, ...] = ()
    sample_text: str = ""
    """A few lines that stand in for thumbnails where the rows hold no pictures."""
    busy: bool = False
    time_share: float | None = None
    """The node's part of a run's working time, from 0 to 1."""
    queue_fill: float | None = None
    """How full its output queue is, from 0 to 1."""
