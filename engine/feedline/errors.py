"""Every error and warning that Feedline raises on purpose."""

from __future__ import annotations

from typing import Self


class FeedlineError(Exception):
    """`reason` says what is wrong and what to do; the other attributes say where.

    `node` is the name of the op at fault and `origin` its id in a document, if it came from one.
    """

    def __init__(self, reason: str, *, node: str = "", origin: str = "", place: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.node = node
        self.origin = origin
        self.place = place

    def at(self, node: str, origin: str = "") -> Self:
        """Blame a node, unless a more exact one is blamed already."""
        if not self.node:
            self.node = node
        self.origin = self.origin or origin
        return self

    def __str__(self) -> str:
        return ": ".join(part for part in (self.node, self.place, self.reason) if part)


class PlanError(FeedlineError, ValueError):
    """A parameter, a column or the wiring is wrong."""


class DataError(FeedlineError):
    """A file or a row cannot be read or transformed."""


class DocumentError(FeedlineError):
    """A pipeline cannot be opened, saved or exported."""


class StateError(FeedlineError):
    """A resume state is damaged or belongs to another pipeline."""


class UnknownLengthError(FeedlineError, TypeError):
    """The length is endless or would take a scan. As a TypeError it lets `list(ds)` work."""


class DataWarning(UserWarning):
    """Data was passed over, or may not mean what the pipeline takes it to mean."""


class MissingExtraError(FeedlineError, ImportError):
    """An optional library is not installed."""
