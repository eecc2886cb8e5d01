"""Reading a compressed file as the plain one."""

from __future__ import annotations

import io
import zlib
from importlib import import_module
from typing import Any, BinaryIO

from feedline.errors import DataError

COMPRESSIONS = {".gz": "gzip", ".tgz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}


def unpacked(file: BinaryIO, compression: str, place: str) -> BinaryIO:
    """It cannot seek. Closing it closes `file`, and damage is a DataError at `place`."""
    return io.BufferedReader(_Unpacked(file, compression, place), 2**16)


class _Unpacked(io.RawIOBase):
    def __init__(self, file: BinaryIO, compression: str, place: str) -> None:
        from lzma import LZMAError

        self._file, self._compression, self._place = file, compression, place
        self._damage = (EOFError, OSError, zlib.error, LZMAError)
        self._position = 0
        if compression == "zstd":
            self._read = import_module("pyarrow").CompressedInputStream(file, "zstd").readinto
        else:
            self._read = import_module("lzma" if compression == "xz" else compression).open(file).readinto1

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._read(buffer)
        except self._damage as error:
            if getattr(error, "errno", None):  # the disk's fault, not the file's
                raise
            reason = f"it is not a whole {self._compression} file. Copy or pack it again."
            if "too much memory" in str(error):
                reason = "it was packed with zstd --long, past a window of 128 MiB. Pack it again without."
            raise DataError(reason, place=self._place) from None
        self._position += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()
