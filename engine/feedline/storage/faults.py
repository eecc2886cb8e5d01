"""What can be wrong with a file whatever its format."""

from __future__ import annotations

from feedline.errors import DataError

POINTER_BYTES = range(100, 1024)
"""The sizes that a Git LFS pointer can have."""
POINTER = (
    "it is a Git LFS pointer, not the data that it stands for. "
    "Run `git lfs pull` in its repository, or download the file itself."
)
PLACEHOLDER = (
    b"\0Feedline began to replace the shards of this name and was interrupted. "
    b"Some of the others are old and some are new. Write them again.\n"
)
_INTERRUPTED = "the writing of these shards was interrupted, or is still going on. Write them again."


class StorageError(DataError):
    """The bytes cannot be had. It is no OSError, so that a format does not report it as damage."""


class FileChangedError(StorageError):
    def __init__(self, reason: str = "", **where: str) -> None:
        advice = "Let the writer finish, then build the dataset again."
        super().__init__(reason or f"the file has changed since it was listed. {advice}", **where)


def refuse_stand_in(head: bytes, place: str) -> None:
    """For a file whose size is among POINTER_BYTES."""
    if is_pointer(head) or head == PLACEHOLDER:
        raise StorageError(POINTER if is_pointer(head) else _INTERRUPTED, place=place)


def is_pointer(head: bytes) -> bool:
    return head.startswith(b"version https://git-lfs.github.com/spec/") and b"\noid " in head
