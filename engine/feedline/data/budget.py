"""The memory that one job may fill: it is sized by the rows seen so far, and its own may be far larger."""

from __future__ import annotations

from contextvars import ContextVar


class OverBudget(BaseException):
    """The job is done again in parts. It is no Exception, so that it passes the handlers of row errors."""


BYTES_LEFT: ContextVar[list[int] | None] = ContextVar("bytes_left", default=None)


def spend(size: int) -> None:
    """Called by loops over rows whose size nothing foretells, for each row that they make."""
    if (left := BYTES_LEFT.get()) is not None:
        left[0] -= size
        if left[0] < 0:
            raise OverBudget
