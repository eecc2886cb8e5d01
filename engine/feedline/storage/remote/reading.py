"""A file on a server, read by ranges."""

from __future__ import annotations

import io
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from feedline.storage.faults import FileChangedError
from feedline.storage.remote.service import PassingError, Reply, back_off, retried
from feedline.storage.waiting import READ_AHEAD, check_stop, timed_wait

if TYPE_CHECKING:
    from feedline.storage.remote.location import RemoteLocation

_FIRST_REQUEST, _LARGEST_REQUEST = 2**14, 2**28
_LARGEST_READ = 2**20
_WORTH_SKIPPING = 2**20
"""Reading past fewer bytes than this is quicker than a new request."""


class RangedFile(io.RawIOBase):
    """Requests grow while the reading goes on in order, so that a look at the head fetches little.

    Only the size that the server gave ends the file. After any failure it asks again from where it was.
    """

    def __init__(self, location: RemoteLocation, start: int, stop: int | None) -> None:
        self._location, self._wanted_until = location, stop
        self._position = self._reached = start
        self._request = _FIRST_REQUEST
        self._reply: Reply | None = None
        self._copy: BinaryIO | None = None
        self._unmarked_end = -1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = self._location.size() if whence == io.SEEK_END else self._position * whence
        if base + offset < 0:
            raise OSError(22, "Invalid argument")
        self._position = base + offset
        return self._position

    def readall(self) -> bytes:
        self._request = _LARGEST_REQUEST
        return b"".join(iter(partial(self._next, _LARGEST_READ), b""))

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        memoryview(buffer).cast("B")[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._hang_up()
        if self._copy is not None:
            self._copy.close()
        super().close()

    def _next(self, count: int) -> bytes:
        failures = 0
        while True:
            check_stop()
            try:
                data = self._read(count)
            except PassingError as error:
                self._hang_up()
                back_off(error, failures := failures + 1, self._location.address)
            else:
                self._position += len(data)
                return data

    def _read(self, count: int) -> bytes:
        if (size := self._location.known_size) is not None and self._position >= size:
            return b""
        reply, gap = self._reply, self._position - self._reached
        if reply and (
            gap < 0 or (reply.is_ranged and (gap > _WORTH_SKIPPING or self._position >= (reply.stop or 0)))
        ):
            self._hang_up()
            self._request = _FIRST_REQUEST if gap else self._request
            reply = None
        if self._copy is None and reply is None:
            reply = self._ask(count, has_jumped=gap != 0 or self._request == _FIRST_REQUEST)
        if self._copy is not None:
            self._copy.seek(self._position)
            return self._copy.read(count)
        assert reply is not None
        while reply.start != reply.stop:
            skipped = self._position - self._reached
            with timed_wait():
                data = reply.read(min(skipped or count, _LARGEST_READ))
            self._reached += len(data)
            if data and not skipped:
                return data
            if not data:
                self._require_end(reply)
                break
        self._hang_up()
        return b""

    def _ask(self, count: int, has_jumped: bool) -> Reply | None:
        location, start = self._location, self._position
        size = max(count, self._request, READ_AHEAD.get())
        stop = start + size
        if self._wanted_until is not None and start < self._wanted_until:
            stop = self._wanted_until
        growth = 4 if READ_AHEAD.get() or size < _WORTH_SKIPPING // 4 else 2
        self._request = min(size * growth, _LARGEST_REQUEST)
        if not (location.ignores_ranges and has_jumped and start):
            self._reply = reply = retried(
                partial(location.service.get, location.address, start, stop), str(location)
            )
            self._reached = reply.start
            location.require_version(reply.stat, reply.is_ranged)
            if reply.start > start:
                raise PassingError("the server sent other bytes than those asked for")
            if reply.start == reply.stop and start < (location.known_size or 0):
                raise FileChangedError(place=str(location))
            if reply.is_ranged or not (has_jumped and start):
                return reply
            self._hang_up()
        self._copy = location.local().open("rb")  # or each jump would fetch the file from its start
        return None

    def _require_end(self, reply: Reply) -> None:
        """A reply has run dry. Where no size or mark says that this is the end, a second reply must."""
        if reply.stop is not None or self._location.known_size is not None:
            if self._reached != self._location.known_size:
                raise PassingError("the connection was cut")
        elif not reply.marks_its_end and self._unmarked_end != self._reached:
            self._unmarked_end = self._reached
            raise PassingError("the connection was cut")

    def _hang_up(self) -> None:
        if self._reply is not None:
            self._reply.close()
            self._reply = None
