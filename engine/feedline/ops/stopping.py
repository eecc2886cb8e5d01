"""How code deep in a call learns what its thread's work is for, and that it was cancelled."""

from contextvars import ContextVar

from feedline.storage.waiting import STOP_WANTED, Stopped

__all__ = ["ONLY_LOOKING", "STOP_WANTED", "Stopped"]

ONLY_LOOKING: ContextVar[bool] = ContextVar("only_looking", default=False)
"""Whether the rows are for a schema, a check or a preview, and so must still be there for training."""
