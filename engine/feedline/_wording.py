"""Pieces of messages."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """As in "1 row", "1,024 rows" and "2 batches"."""
    plural = plural or noun + ("es" if noun.endswith(("s", "x", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"
