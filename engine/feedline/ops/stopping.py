"""How code deep in a call learns what its thread's work is for, and that it was cancelled."""

from collections.abc import Callable
from contextvars import ContextVar

STOP_WANTED: ContextVar[Callable[[], bool]] = ContextVar("stop_wanted", default=lambda: False)
"""Set by a thread whose work can be cancelled, for code that it calls which cannot be handed the means."""
ONLY_LOOKING: ContextVar[bool] = ContextVar("only_looking", default=False)
"""Whether the rows are for a schema, a check or a preview, and so must still be there for training."""
