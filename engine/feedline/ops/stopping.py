"""How code deep in a call learns that its thread's work was cancelled."""

from collections.abc import Callable
from contextvars import ContextVar

STOP_WANTED: ContextVar[Callable[[], bool]] = ContextVar("stop_wanted", default=lambda: False)
"""Set by a thread whose work can be cancelled, for code that it calls which cannot be handed the means."""
