"""The editor's end of a pipe to an engine in another process."""

from __future__ import annotations

import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast

from feedline.service.address import GREETING, Address, Ending, build_name
from feedline.service.codec import NotPlainError
from feedline.service.engine import Deliver
from feedline.service.request import EngineError, Outcome, Request, Snapshot
from feedline.service.wire import DamagedError, Receiver, Sender

_MOST_NOISE_BYTES = 2**20
_KEPT_LINES = 40
_EXIT_SECONDS = 1.0


class Link:
    """A Transport. Threads do all its reading and writing, so that a dead peer holds up no caller.

    `tell` is called with None once the engine has greeted, and with an Ending once it is gone. After that,
    and after `close`, nothing is delivered.
    """

    def __init__(
        self,
        address: Address,
        process: subprocess.Popen[bytes],
        deliver: Deliver,
        tell: Callable[[Ending | None], object],
    ) -> None:
        self.address, self.process = address, process
        self._deliver, self._tell = deliver, tell
        self._outbox: SimpleQueue[tuple[str, int, Any] | None] = SimpleQueue()
        self._expected: dict[int, type[Request[Any]]] = {}
        self._sent: weakref.WeakSet[Snapshot] = weakref.WeakSet()
        self._printed: deque[str] = deque(maxlen=_KEPT_LINES)
        self._receiver = Receiver(cast(IO[bytes], process.stdout))
        self._closed = False
        if address.host:
            self._outbox.put(("lossy", 0, None))
        self._writer, self._relay, self._reader = threads = [
            threading.Thread(target=work, name="feedline-link", daemon=True)
            for work in (self._write, self._relay_stderr, self._read)
        ]
        for thread in threads:
            thread.start()

    @property
    def is_receiving(self) -> bool:
        return self._receiver.in_message

    def submit(self, channel: str, number: int, snapshot: Snapshot, request: Request[Any]) -> None:
        if snapshot not in self._sent:
            self._sent.add(snapshot)
            self._outbox.put(("snapshot", snapshot.number, snapshot))
            weakref.finalize(snapshot, self._outbox.put, ("forget", snapshot.number, None))
        self._expected[number] = type(request)
        self._outbox.put(("submit", number, (channel, snapshot.number, request)))

    def steer(self, number: int, request: Request[Any]) -> None:
        self._outbox.put(("steer", number, request))

    def cancel(self, number: int) -> None:
        self._outbox.put(("cancel", number, None))

    def close(self, patience: float = _EXIT_SECONDS) -> None:
        """The engine ends by itself once its input does, which lets a job remove its half-written files."""
        self._closed = True
        self._end_process(patience)
        self._reader.join(patience)

    def _end_process(self, patience: float) -> int | None:
        """Its exit code, if it ended by itself."""
        self._outbox.put(None)
        try:
            return self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            return None

    def _write(self) -> None:
        pipe = cast(IO[bytes], self.process.stdin)
        sender = Sender(pipe, over_network=bool(self.address.host))
        with suppress(OSError, ValueError), pipe:
            while message := self._outbox.get():
                try:
                    sender.send(*message)
                except NotPlainError as error:
                    if message[0] == "submit":
                        self._pass_on(message[1], "error", EngineError.of(error))
                del message  # or the latest snapshot would never be forgotten

    def _relay_stderr(self) -> None:
        """What user code prints shows where it would without a pipe."""
        with cast(IO[bytes], self.process.stderr) as pipe:
            while line := pipe.readline(4096):
                text = "".join(c for c in line.decode(errors="replace") if c.isprintable() or c in "\n\t")
                self._printed.append(text)
                with suppress(OSError, ValueError, AttributeError):
                    sys.stderr.write(text)

    def _read(self) -> None:
        ending, greeted = None, False
        with cast(IO[bytes], self.process.stdout) as pipe:
            try:
                theirs = _greeting(pipe)
                if self.address.host and theirs != build_name():
                    ending = self.address.other_build(theirs)
                else:
                    greeted = True
                    self._tell(None)
                    self._read_replies(self._receiver)
            except DamagedError:
                what = "sent a damaged message" if greeted else "printed much, but is not 'feedline serve'"
                ending = Ending(f"The engine {what}.", greeted)
            except (EOFError, OSError):
                pass
        code = self._end_process(_EXIT_SECONDS)
        self._relay.join(_EXIT_SECONDS)
        if not self._closed:
            self._tell(ending or self.address.ended(code, "".join(self._printed.copy()), greeted))

    def _read_replies(self, receiver: Receiver) -> None:
        while True:
            kind, number, body = receiver.receive()
            if (request := self._expected.get(number)) is None:
                continue
            if kind not in (types := request.outcome_types()):
                raise DamagedError
            try:
                value = receiver.decode(body, types[kind])
            except NotPlainError as error:
                self.cancel(number)
                kind, value = (
                    "error",
                    EngineError(f"the engine's reply to {request.__name__} is unusable: {error}"),
                )
            self._pass_on(number, cast(Outcome, kind), value)

    def _pass_on(self, number: int, outcome: Outcome, value: Any) -> None:
        if outcome != "progress":
            self._expected.pop(number, None)
        if not self._closed:
            self._deliver(number, outcome, value)


def _greeting(pipe: IO[bytes]) -> str:
    """The engine's build."""
    skipped = 0
    while GREETING not in (line := pipe.readline(_MOST_NOISE_BYTES)):
        if not line:
            raise EOFError
        if (skipped := skipped + len(line)) >= _MOST_NOISE_BYTES:
            raise DamagedError
    return line.partition(GREETING)[2].decode(errors="replace").strip()[:80]
