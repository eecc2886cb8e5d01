"""What can be wrong with a file whatever its format."""

from __future__ import annotations

from feedline.errors import DataError

POINTER_BYTES = range(100, 1024)
"""The sizes that a Git LFS pointer can have."""
POINTER = (
    "it is a Git LFS pointer, not the data that it stands for. "
    "Run `git lfs pull` in its repository, or download the file itself."
)


class StorageError(DataError):
    """The bytes cannot be had. It is no OSError, so that a format does not report it as damage."""


class FileChangedError(StorageError):
    def __init__(self, reason: str = "", **where: str) -> None:
        advice = "Let the writer finish, then build the dataset again."
        super().__init__(reason or f"the file has changed since it was listed. {advice}", **where)


def is_pointer(head: bytes) -> bool:
    return head.startswith(b"version https://git-lfs.github.com/spec/") and b"\noid " in head
