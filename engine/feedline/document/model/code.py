"""Moved to `feedline.ops.stored_function`."""

from feedline.ops.stored_function import StoredFunction, failing_line, parse, result_of

__all__ = ["StoredFunction", "failing_line", "parse", "result_of"]
