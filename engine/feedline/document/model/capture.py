"""Moved to `feedline.capturing`."""

from feedline.capturing import source_of, source_of_rows

__all__ = ["source_of", "source_of_rows"]
