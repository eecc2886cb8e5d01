"""Nodes with which one pipeline's work is divided among processes. No user draws them."""

from __future__ import annotations

from feedline.ops import param
from feedline.plan.control import Repeat
from feedline.plan.node import Node
from feedline.plan.selecting import Selection


class Window(Selection, kind="window", internal=True):
    """The rows from `start` to before `stop`, dealt `run` at a time into `count` hands. It keeps one."""

    start: int = param(default=0)
    stop: int | None = param(default=None)
    run: int = param(default=1)
    count: int = param(default=1)
    index: int = param(default=0)

    def infer_size(self) -> int | None:
        return None


class FixedWindow(Node, kind="fixed_window", internal=True):
    """The rows from `start` to before `stop`, counted where it stands, since no pass moves it."""

    changes_count = True
    start: int = param()
    stop: int = param()
    only_good: bool = param("Bad rows end here, and are not counted.")

    def infer_size(self) -> int | None:
        return None


class LastRepetition(Repeat, kind="last_repetition", internal=True):
    """Only the last of a repeat's passes, with the draws that it has there."""

    def infer_size(self) -> int | None:
        return self.input.size
