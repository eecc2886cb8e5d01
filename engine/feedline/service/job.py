"""What a request works with: the built document, the caches, and a way to report and be cancelled."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from feedline.data import Failure
from feedline.document.building.builder import Builder
from feedline.document.building.built import Build
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.sampling import Probe
from feedline.passes.pipeline import Pipeline
from feedline.runtime.context import Stopped
from feedline.runtime.scheduling.processes import ProcessPool
from feedline.service.request import Activity, EngineError, Request, Target

_POLL_SECONDS = 0.02
_QUIET_SECONDS, _ACTIVITY_SECONDS = 0.3, 0.1


class EngineSession:
    """What outlives edits: opened sources, cached rows and warm worker processes."""

    def __init__(self, trusted: bool, cache: ResultCache, processes: ProcessPool) -> None:
        self.cache, self.processes = cache, processes
        self.builder = Builder(trusted, overrides={"processes": True}, processes=processes)
        self.lock = threading.Lock()


class Version:
    """The engine's side of a Snapshot, built by whichever job needs it first."""

    def __init__(self, document: Document, session: EngineSession) -> None:
        self.document, self.session = document, session
        self.kept: dict[Hashable, Any] = {}
        self.deferred: frozenset[str] = frozenset()
        self._build: Build | None = None

    def build(self, cancel: Cancel, vocabularies: bool) -> Build:
        while self._build is None or (vocabularies and self.deferred):
            cancel.check()
            if self.session.lock.acquire(timeout=_POLL_SECONDS):
                try:
                    self._advance(cancel, vocabularies)
                finally:
                    self.session.lock.release()
        return self._build

    def _advance(self, cancel: Cancel, vocabularies: bool) -> None:
        if self._build is not None and not (vocabularies and self.deferred):
            return
        builder, ended = self.session.builder, threading.Event()

        def call_off() -> None:
            while not ended.is_set():  # a build forgets a cancel that came just before it began
                builder.cancel()
                ended.wait(_POLL_SECONDS)

        with cancel.calling(call_off):
            try:
                build = builder.build(self.document, vocabularies=vocabularies)
            except Stopped:
                return  # if the cancel was meant for an earlier job, the caller tries again
            finally:
                ended.set()
            problems = {node: build.problem_at(node) for node in build.results}
            deferred = frozenset(
                node for node, found in problems.items() if found and found.kind == "deferred"
            )
            # In this order, a job that does not hold the lock never takes a deferred node for a built one.
            self.deferred |= deferred
            self._build = build
            self.deferred = deferred


class Job(Cancel):
    """One request at work. Pass it wherever a Cancel is wanted."""

    def __init__(self, request: Request[Any], version: Version, send: Callable[[Any], object]) -> None:
        super().__init__()
        self.request = request
        """As last steered."""
        self.document, self.is_trusted = version.document, version.session.builder.trusted
        self.cache, self.processes = version.session.cache, version.session.processes
        self.kept = version.kept
        """For what a later request about this version of the document needs. A restart loses it."""
        self.on_steer: Callable[[], object] = lambda: None
        self._version, self._send = version, send
        self._activity_due = time.monotonic() + _QUIET_SECONDS
        self._shows_activity = False

    def show_activity(self, doing: str, done: int, total: int | None) -> None:
        """From any thread. A quick job shows none."""
        is_due = time.monotonic() >= self._activity_due or (done == total and self._shows_activity)
        if is_due and not self.cancelled:
            self._shows_activity = done != total
            self._activity_due = time.monotonic() + _ACTIVITY_SECONDS
            self._send(Activity(doing, done, total))

    def report(self, progress: Any) -> None:
        """Send the editor a value of the request's `reports` type, ahead of the reply."""
        self.check()
        self._send(progress)

    def build(self, vocabularies: bool = True) -> Build:
        """Every node's plan or problem. Without `vocabularies`, none is built that would take a scan."""
        return self._version.build(self, vocabularies)

    def build_for(self, node: str) -> Build:
        """A build that has this node, waiting for vocabularies only if it needs one."""
        self.build(vocabularies=False)
        return self.build(vocabularies=node in self._version.deferred)

    def pipeline(self, target: Target) -> Pipeline:
        """Raises the error of the node at fault, whose id is its `origin`."""
        build = self.build_for(target.node)
        if build.problem_at(target.node) is None and not gives_rows(build, target.node):
            reason = "it gives no rows. Choose a node that gives a dataset."
            raise EngineError(reason, origin=target.node, is_fault=False)
        return build.pipeline_at(target.node, target.port, target.output)

    def probe(self, target: Target, spread: bool = False) -> Probe:
        return Probe(
            self.pipeline(target),
            target.epoch,
            spread=spread,
            cache=self.cache,
            processes=self.processes,
            cancel=self,
        )


def gives_rows(build: Build, node: str) -> bool:
    try:
        build.plan_at(node)
    except FeedlineError:
        return False
    return True


def fatal(probe: Probe, failures: Iterable[Failure]) -> tuple[EngineError, ...]:
    """The first bad row of each node, unless the Output skips them."""
    if probe.pipeline.options.on_error != "raise":
        return ()
    firsts = {failure.origin: failure for failure in reversed(list(failures))}
    return tuple(EngineError.of(failure.error()) for failure in firsts.values())
