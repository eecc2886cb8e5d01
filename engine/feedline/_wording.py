"""Pieces of messages."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    """As in "1 row", "1,024 rows" and "2 batches"."""
    plural = plural or noun + ("es" if noun.endswith(("s", "x", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def some(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b", or "a, b and 7 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
