"""The engine's end of a pipe."""

from __future__ import annotations

import pkgutil
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

from feedline.service import requests
from feedline.service.codec import NotPlainError
from feedline.service.engine import Engine
from feedline.service.request import EngineError, Outcome, Request, Snapshot
from feedline.service.wire import DamagedError, Receiver, Sender


def import_requests() -> None:
    for module in pkgutil.iter_modules(requests.__path__, f"{requests.__name__}."):
        import_module(module.name)


class Server:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._receiver, self._sender = Receiver(incoming), Sender(outgoing)
        self._engine = Engine(self._reply)
        self._snapshots: dict[int, Snapshot | NotPlainError] = {}

    def run(self) -> None:
        """Until the pipe closes."""
        import_requests()
        try:
            with suppress(EOFError, DamagedError, OSError):
                while True:
                    self._take(*self._receiver.receive())
        finally:
            self._engine.close()

    def _take(self, kind: str, number: int, body: bytes) -> None:
        decode = self._receiver.decode
        try:
            if kind == "lossy":
                self._sender.over_network = True
            elif kind == "snapshot":
                self._snapshots[number] = decode(body, Snapshot)
            elif kind == "forget":
                self._snapshots.pop(number, None)
            elif kind == "cancel":
                self._engine.cancel(number)
            elif kind == "steer":
                self._engine.steer(number, decode(body, Request))
            elif kind == "submit":
                channel, version, request = decode(body, tuple[str, int, Request])  # type: ignore[type-arg]
                snapshot = self._snapshots.get(version) or NotPlainError("the document was not sent.")
                if isinstance(snapshot, NotPlainError):
                    raise snapshot
                self._engine.submit(channel, number, snapshot, request)
        except NotPlainError as error:
            if kind == "snapshot":
                self._snapshots[number] = error
            elif kind == "submit":
                self._reply(number, "error", EngineError.of(error))

    def _reply(self, number: int, outcome: Outcome, value: Any) -> None:
        with suppress(OSError, ValueError):  # the editor is gone, which `run` is about to notice
            try:
                self._sender.send(outcome, number, value)
            except NotPlainError as error:
                if outcome == "progress":
                    raise  # into the job, which ends with it
                self._sender.send("error", number, EngineError.of(error))
