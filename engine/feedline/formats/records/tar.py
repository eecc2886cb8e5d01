"""Reading the files in a tar archive in turn, with any damage reported."""

from __future__ import annotations

import lzma
import tarfile
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, Self

from feedline import limits
from feedline.errors import DataError

_DAMAGE = (
    tarfile.TarError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    OSError,
    ValueError,
    OverflowError,
    MemoryError,
)


class _StrictInfo(tarfile.TarInfo):
    """After the first member, `tarfile` takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from None


def read_members(path: Path, wanted: Callable[[str], bool]) -> Generator[tuple[str, bytes], None, None]:
    """The name and bytes of each regular file. Those not `wanted` are skipped over and given no bytes."""
    offset = 0
    with path.open("rb") as file:
        try:
            with tarfile.open(
                fileobj=file, tarinfo=_StrictInfo, encoding="utf-8", errors="replace"
            ) as archive:
                while (member := archive.next()) is not None:
                    archive.members.clear()  # type: ignore[attr-defined]  # it would remember every one
                    offset = member.offset
                    if not 0 <= member.size <= limits.MAX_RECORD_BYTES:
                        reason = (
                            f"it has {member.size:,} bytes, and the limit is {limits.MAX_RECORD_BYTES:,}."
                        )
                        raise DataError(reason, place=f"{path}, {member.name}")
                    if member.isreg():
                        content = archive.extractfile(member) if wanted(member.name) else None
                        yield member.name, content.read() if content else b""
                archive.fileobj.read(2**20)  # a compressed file's checksum follows the padding
        except _DAMAGE:
            reason = "it is not a tar archive, or is damaged or cut off here. Copy or write the file again."
            raise DataError(reason, place=f"{path}, offset {offset}") from None
