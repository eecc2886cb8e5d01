"""Writing a file so that a full disk or a kill leaves the old one whole."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WINDOWS_IN_USE = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_PAUSES = (0.0, 0.02, 0.1, 0.3)
"""Before each try. Virus scanners and indexers hold a new file open for a moment."""


class FileInUseError(PermissionError):
    """Windows replaces no file that is open or mapped."""


@contextmanager
def atomic_path(target: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty, hidden sibling of `target` that takes its place if the block ends well.

    Close the file inside the block: Windows cannot move an open one. A link is followed, not replaced.
    """
    final = Path(target).resolve()
    if os.path.isdir(final):  # noqa: PTH112 (Path's raises for a long name)
        raise IsADirectoryError(
            errno.EISDIR, "It is a folder, where the name of a file is needed", str(target)
        )
    # The name is cut so that it fits wherever the target's does.
    temporary = final.with_name(f".{final.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no old file, and network shares may have no permissions
            shutil.copymode(final, temporary)
        _replace(temporary, final)
    except BaseException:
        with suppress(OSError):
            temporary.chmod(0o600)  # Windows deletes no read-only file
        with suppress(OSError):
            temporary.unlink()
        raise


def _replace(temporary: Path, final: Path) -> None:
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            temporary.replace(final)
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE:
                raise OSError(error.errno, error.strerror, str(final)) from None
    raise FileInUseError(errno.EACCES, "The file is read-only, or a program has it open", str(final))


def write_atomically(target: str | os.PathLike[str], data: bytes) -> None:
    with atomic_path(target) as temporary:
        temporary.write_bytes(data)
