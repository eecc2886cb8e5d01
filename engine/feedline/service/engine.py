"""Answers requests on background threads of this process."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias
from weakref import WeakKeyDictionary

from feedline.inspection.cancel import Cancelled
from feedline.inspection.preview.cache import ResultCache
from feedline.runtime.scheduling.processes import ProcessPool
from feedline.service.job import EngineSession, Job, Version
from feedline.service.request import EngineError, Outcome, Request, Snapshot
from feedline.storage.waiting import PROGRESS, STOP_WANTED, using

Deliver: TypeAlias = Callable[[int, Outcome, Any], object]
"""Called on any thread with a request's number, and what came of it."""
_CACHE_BYTES = 256 * 2**20
_SHUTDOWN_SECONDS = 3.0


class Transport(Protocol):
    """The editor's way to an engine. Only `close` waits."""

    def submit(self, channel: str, number: int, snapshot: Snapshot, request: Request[Any]) -> None: ...

    def steer(self, number: int, request: Request[Any]) -> None: ...

    def cancel(self, number: int) -> None: ...

    def close(self) -> None: ...


class Engine:
    """A Transport. Each channel works on one job at a time, on a thread that lives only while it has work."""

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._cache, self._processes = ResultCache(_CACHE_BYTES), ProcessPool()
        self._session: tuple[int, EngineSession] | None = None
        self._versions: WeakKeyDictionary[Snapshot, Version] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._jobs: dict[int, Job] = {}
        self._waiting: dict[str, list[int]] = {}
        self._threads: dict[str, threading.Thread] = {}

    def submit(self, channel: str, number: int, snapshot: Snapshot, request: Request[Any]) -> None:
        job = Job(request, self._version(snapshot), lambda value: self._deliver(number, "progress", value))
        with self._lock:
            self._jobs[number] = job
            self._waiting.setdefault(channel, []).append(number)
            if channel not in self._threads:
                thread = threading.Thread(
                    target=self._serve, args=(channel,), name="feedline-preview", daemon=True
                )
                self._threads[channel] = thread
                thread.start()

    def steer(self, number: int, request: Request[Any]) -> None:
        if (job := self._jobs.get(number)) is not None:
            job.request = request
            job.on_steer()

    def cancel(self, number: int) -> None:
        if (job := self._jobs.get(number)) is not None:
            job.cancel()

    def close(self) -> None:
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        with self._lock:
            jobs, threads = list(self._jobs.values()), list(self._threads.values())
        for job in jobs:
            job.cancel()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._processes.close()
        self._cache.clear()

    def _version(self, snapshot: Snapshot) -> Version:
        if snapshot not in self._versions:
            if self._session is None or snapshot.generation > self._session[0]:
                self._cache.clear()
                self._session = snapshot.generation, self._new_session(snapshot)
            generation, session = self._session
            if (generation, session.builder.trusted) != (snapshot.generation, snapshot.trusted):
                session = self._new_session(snapshot)
            self._versions[snapshot] = Version(snapshot.document, session)
        return self._versions[snapshot]

    def _new_session(self, snapshot: Snapshot) -> EngineSession:
        return EngineSession(snapshot.trusted, self._cache, self._processes)

    def _serve(self, channel: str) -> None:
        while True:
            with self._lock:
                if not self._waiting[channel]:
                    del self._threads[channel], self._waiting[channel]
                    return
                number = self._waiting[channel].pop(0)
            outcome = _answered(self._jobs[number])
            with self._lock:
                del self._jobs[number]
            self._deliver(number, *outcome)


def _answered(job: Job) -> tuple[Outcome, Any]:
    try:
        job.check()
        with using(PROGRESS, job.show_activity), using(STOP_WANTED, lambda: job.cancelled):
            reply = job.request.answer(job)
        job.check()
    except Cancelled:
        return "cancelled", None
    except BaseException as error:
        return ("cancelled", None) if job.cancelled else ("error", EngineError.of(error))
    return "result", reply
