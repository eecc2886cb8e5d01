"""What each kind of server provides, and trying again when it fails."""

from __future__ import annotations

import os
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from feedline.storage.faults import StorageError
from feedline.storage.urls import without_secrets
from feedline.storage.waiting import pause, stoppably

T = TypeVar("T")

_RETRIES = 9
"""With the pauses between them, about 20 seconds in which no byte arrives."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 60.0
_CLASSES = {"http": "web.Web", "https": "web.Web", "s3": "s3.S3", "gs": "gcs.Gcs", "hf": "hub.Hub"}


class Stat(NamedTuple):
    size: int | None
    tag: str
    """The server's name for this content, such as an ETag. It may be empty."""


Entries: TypeAlias = dict[str, Stat | None]
"""By path below a folder. A folder's ends with a slash. A web page's links come without a Stat."""


class Reply(NamedTuple):
    stat: Stat
    start: int
    """Where its bytes begin. A server that ignores ranges begins at 0."""
    stop: int | None
    read: Callable[[int], bytes]
    """Up to so many bytes, and none at the end."""
    close: Callable[[], object]
    is_ranged: bool = True
    marks_its_end: bool = True
    """Otherwise a cut connection looks like the end."""


class PassingError(Exception):
    """A failure that another try may not meet. Its text holds no secret."""

    def __init__(self, reason: str, wait: float = 0.0, most_retries: int | None = None) -> None:
        super().__init__(reason)
        self.wait, self.most_retries = wait, most_retries


class Service(ABC):
    """Its methods take whole URLs. They raise FileNotFoundError, StorageError, or PassingError."""

    @abstractmethod
    def stat(self, url: str) -> Stat | None:
        """None for a folder. Where folders are only prefixes, one may be not found."""

    @abstractmethod
    def entries(self, url: str, deep: bool) -> Entries:
        """What a folder holds, at any depth if `deep`. It does its own retrying."""

    def is_folder(self, url: str) -> bool:
        try:
            return bool(self.entries(url, deep=False))
        except FileNotFoundError:
            return False

    @abstractmethod
    def get(self, url: str, start: int, stop: int | None) -> Reply: ...

    @abstractmethod
    def put(self, url: str, file: Path) -> None:
        """Nobody sees the new file until all of it is there."""

    @abstractmethod
    def delete(self, url: str) -> None: ...


_services: dict[str, Service] = {}
_inherited: list[Service] = []
_lock = threading.Lock()


def service_for(protocol: str) -> Service:
    with _lock:
        if protocol not in _services:
            module, name = _CLASSES[protocol].split(".")
            _services[protocol] = getattr(import_module(f"{__package__}.{module}"), name)()
        return _services[protocol]


def _forget_services() -> None:
    """A forked process must not share its parent's connections, nor close them by freeing their owners."""
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_services.values())
    _services.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_services)


def back_off(error: PassingError, failures: int, url: str) -> None:
    """Pause after so many failures in a row, or give up."""
    setting = os.environ.get("FEEDLINE_RETRIES", "")
    if failures > (int(setting) if setting.isdigit() else error.most_retries or _RETRIES):
        reason = f"{error}, {failures} times in a row. Check the address and the network, then try again."
        raise StorageError(reason, place=without_secrets(url)) from None
    growing = _FIRST_PAUSE * 2 ** min(failures - 1, 20) * random.SystemRandom().uniform(0.5, 1)
    pause(min(max(growing, error.wait), _LONGEST_PAUSE))


def retried(call: Callable[[], T], url: str) -> T:
    failures = 0
    while True:
        try:
            return stoppably(call)
        except PassingError as error:
            back_off(error, failures := failures + 1, url)


def refusal(status: int, url: str, advice: str, wait: float = 0.0) -> Exception:
    """The error for an HTTP status. `advice` says where credentials go."""
    place = without_secrets(url)
    if status in (404, 410):
        return FileNotFoundError(2, "There is no such file or folder", place)
    if status in (408, 429) or (status >= 500 and status != 501):
        return PassingError(f"the server answered {status}", wait)
    if status in (401, 403):
        return StorageError(f"the server refuses access ({status}). {advice}", place=place)
    return StorageError(f"the server answered {status}. Check the address.", place=place)
