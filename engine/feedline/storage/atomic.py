"""Writing a file so that a full disk or a kill leaves the old one whole."""

from __future__ import annotations

import errno
import hashlib
import os
import platform
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_WINDOWS_IN_USE = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_PAUSES = (0.0, 0.02, 0.1, 0.3)
"""Before each try. Virus scanners and indexers hold a new file open for a moment."""
_TEMPORARY = re.compile(r"\..{1,40}\.(?:([0-9a-f]{8})-(\d{1,9})-)?[0-9a-f]{12}\.tmp", re.DOTALL)
_STALE_SECONDS = 7 * 24 * 3600


class FileInUseError(PermissionError):
    """Windows replaces no file that is open or mapped."""


@contextmanager
def atomic_path(target: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty, hidden sibling of `target` that takes its place if the block ends well.

    Close the file inside the block: Windows cannot move an open one. A link is followed, not replaced.
    """
    with temporary_beside(target) as temporary:
        remove_leftovers(temporary.parent)
        yield temporary
        sync(temporary)
        put_in_place(temporary, target)


@contextmanager
def temporary_beside(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Its name says which process made it, so that a later one can tell that it was left behind."""
    final = Path(target).resolve()
    if os.path.isdir(final):  # noqa: PTH112 (Path's raises for a long name)
        raise IsADirectoryError(
            errno.EISDIR, "It is a folder, where the name of a file is needed", str(target)
        )
    # The name is cut so that it fits wherever the target's does.
    temporary = final.with_name(f".{final.name[:40]}.{_machine()}-{os.getpid()}-{secrets.token_hex(6)}.tmp")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    try:
        yield temporary
    finally:
        _remove(temporary)


def sync(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())


def put_in_place(temporary: Path, target: str | os.PathLike[str]) -> None:
    final = Path(target).resolve()
    with suppress(OSError):  # there may be no old file, and network shares may have no permissions
        shutil.copymode(final, temporary)
    _replace(temporary, final)


def remove_leftovers(folder: Path) -> None:
    """Those of processes that were killed. Of another machine's, only their age can tell."""
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (a Path for each of many files is slow)
            if name[0] == "." and (found := _TEMPORARY.fullmatch(name)):
                with suppress(OSError):
                    is_old = time.time() - (folder / name).stat().st_mtime > _STALE_SECONDS
                    if _has_ended(int(found[2])) if found[1] == _machine() and os.name == "posix" else is_old:
                        _remove(folder / name)


@cache
def _machine() -> str:
    """The same for all processes whose ids mean the same, which a container's do not."""
    space = ""
    with suppress(OSError):
        space = str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(f"{platform.node()} {space}".encode()).hexdigest()[:8]


def _has_ended(process: int) -> bool:
    try:
        os.getpgid(process)
    except ProcessLookupError:
        return True
    return False


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.chmod(0o600)  # Windows deletes no read-only file
    with suppress(OSError):
        file.unlink()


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
