"""Messages on a pipe: each has a kind, a request's number, a limited size and checksums."""

from __future__ import annotations

import struct
import threading
import zlib
from contextlib import suppress
from typing import IO, Any

from feedline.limits import MAX_MESSAGE_BYTES
from feedline.service.codec import Names, NotPlainError, decode, encode

_KEPT_NAMES_BYTES = 2**25
"""Past it, both ends forget the names that they share before the next message."""
_KINDS = (
    *("names", "forget names"),
    *("lossy", "snapshot", "forget", "submit", "steer", "cancel"),  # from the editor
    *("progress", "result", "error", "cancelled"),  # from the engine
)
_HEAD = struct.Struct("<B?QII")
"""The kind, whether it is compressed, the number, and the body's length and checksum."""
_CHECK = struct.Struct("<I")
"""Of the head, or a damaged length would have the reader wait for bytes that never come."""
_COMPRESSED_FROM = 512


class DamagedError(Exception):
    """Nothing more can be read from this pipe."""


class Sender:
    """Any thread may send. A send waits while the pipe is full."""

    def __init__(self, pipe: IO[bytes], over_network: bool = False) -> None:
        self.over_network = over_network
        self._pipe, self._lock = pipe, threading.Lock()
        self._shared: dict[Names, int] = {}
        self._shared_bytes = 0

    def send(self, kind: str, number: int, value: Any = None) -> None:
        with self._lock:
            if self._shared_bytes > _KEPT_NAMES_BYTES:
                self._shared, self._shared_bytes = {}, 0
                self._write("forget names", 0, b"")
            body = encode(value, self._share, lossy=self.over_network)
            _check_size(len(body))
            self._write(kind, number, body)
            self._pipe.flush()

    def _share(self, names: Names) -> int:
        if (number := self._shared.get(names)) is None:
            _check_size(self._shared_bytes + len(body := encode(names)))
            self._write("names", 0, body)
            self._shared_bytes += len(body)
            number = self._shared[names] = len(self._shared)
        return number

    def _write(self, kind: str, number: int, body: bytes) -> None:
        compressed = False
        if self.over_network and len(body) >= _COMPRESSED_FROM:
            compressed = len(smaller := zlib.compress(body, 1)) < len(body)
            body = smaller if compressed else body
        head = _HEAD.pack(_KINDS.index(kind), compressed, number, len(body), zlib.crc32(body))
        self._pipe.write(head + _CHECK.pack(zlib.crc32(head)))
        self._pipe.write(body)


def _check_size(count: int) -> None:
    if count > MAX_MESSAGE_BYTES:
        raise NotPlainError(
            f"it takes {count >> 20:,} MiB, and at most {MAX_MESSAGE_BYTES >> 20} MiB pass between "
            "editor and engine at once. Look at it after a node that makes it smaller."
        )


class Receiver:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._shared: list[Names] = []
        self._shared_bytes = 0
        self.in_message = False

    def receive(self) -> tuple[str, int, bytes]:
        """The next kind, number and body. Raises EOFError once the pipe is closed."""
        while True:
            kind, number, body = self._frame()
            if kind == "forget names":
                self._shared, self._shared_bytes = [], 0
            elif kind != "names":
                return kind, number, body
            else:
                self._shared_bytes += len(body)
                if self._shared_bytes > MAX_MESSAGE_BYTES:
                    raise DamagedError
                try:
                    self._shared.append(decode(body, Names))
                except NotPlainError as error:
                    raise DamagedError from error

    def decode(self, body: bytes, annotation: Any) -> Any:
        """Call it before the next `receive`."""
        return decode(body, annotation, self._shared)

    def _frame(self) -> tuple[str, int, bytes]:
        head, check = self._read(_HEAD.size), self._read(_CHECK.size)
        kind, compressed, number, length, checksum = _HEAD.unpack(head)
        if check != _CHECK.pack(zlib.crc32(head)) or kind >= len(_KINDS) or length > MAX_MESSAGE_BYTES:
            raise DamagedError
        self.in_message = True
        body = self._read(length)
        self.in_message = False
        if zlib.crc32(body) != checksum:
            raise DamagedError
        if not compressed:
            return _KINDS[kind], number, body
        inflater = zlib.decompressobj()
        with suppress(zlib.error):
            body = inflater.decompress(body, MAX_MESSAGE_BYTES)
        if not inflater.eof:
            raise DamagedError
        return _KINDS[kind], number, body

    def _read(self, count: int) -> bytes:
        if len(data := self._pipe.read(count)) < count:
            raise EOFError
        return data
