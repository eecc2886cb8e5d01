"""Saying aloud what was passed over or looks wrong, where a run can still go on."""

from __future__ import annotations

import warnings
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass

from feedline.errors import DataWarning


@dataclass(frozen=True)
class Notice:
    message: str
    node: str = ""
    origin: str = ""

    def __str__(self) -> str:
        return f"{self.node}: {self.message}" if self.node else self.message


class Notices:
    """Those of one run: the first for each node and key. Any thread may add one."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, str, str], Notice] = {}
        self._unsaid: deque[Notice] = deque()
        self.objects: deque[tuple[str, str, int, int]] | None = None
        """While statistics drain it: each op's name and origin, with a row's objects before and after it."""

    def add(self, key: str, notice: Notice) -> None:
        if self.found.setdefault((notice.node, notice.origin, key), notice) is notice:
            self._unsaid.append(notice)

    def warn(self) -> None:
        """Call it on the user's thread, where a filter that makes warnings errors can raise them."""
        while self._unsaid:
            warnings.warn(str(self._unsaid.popleft()), DataWarning, stacklevel=2)


COLLECTING: ContextVar[Notices | None] = ContextVar("collecting", default=None)
RUNNING_NODE: ContextVar[tuple[str, str]] = ContextVar("running_node", default=("", ""))
"""The name and origin of the op that is at work on this thread."""


def count_objects(before: int, after: int) -> None:
    if (notices := COLLECTING.get()) is not None and notices.objects is not None:
        notices.objects.append((*RUNNING_NODE.get(), before, after))


def notify(key: str, message: str) -> None:
    """Warn once a run for each op and `key`, and show it on the op's node. Outside a run it warns at once."""
    if (notices := COLLECTING.get()) is None:
        warnings.warn(message, DataWarning, stacklevel=2)
    else:
        notices.add(key, Notice(message, *RUNNING_NODE.get()))
