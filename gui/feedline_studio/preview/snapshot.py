"""One version of the document, built by whichever background job needs it first."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from feedline.document.building.builder import Builder
from feedline.document.building.built import Build
from feedline.document.model.catalog import title_of
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.sampling import Probe
from feedline.passes.pipeline import Pipeline
from feedline.runtime.context import Stopped
from feedline.runtime.scheduling.processes import ProcessPool

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Target:
    """Whose rows to look at."""

    node: str
    port: str | None = None
    output: str | None = None
    """The Output whose seed and passes apply, if the node leads to it."""
    epoch: int = 0


class EngineSession:
    """What outlives edits: opened sources, cached rows and warm worker processes."""

    def __init__(self, trusted: bool, cache: ResultCache, processes: ProcessPool) -> None:
        self.cache, self.processes = cache, processes
        self.builder = Builder(trusted, overrides={"processes": True}, processes=processes)
        self.lock = threading.Lock()


class Snapshot:
    """Only `document`, `title` and `explain` may be used on the GUI thread."""

    def __init__(self, document: Document, engine_session: EngineSession) -> None:
        self.document = document
        self._engine_session = engine_session
        self._build: Build | None = None
        self._deferred: frozenset[str] = frozenset()

    @property
    def processes(self) -> ProcessPool:
        return self._engine_session.processes

    def build(self, cancel: Cancel, vocabularies: bool = True) -> Build:
        """Every node's plan or problem. Without `vocabularies`, none is built that would take a scan."""
        while self._build is None or (vocabularies and self._deferred):
            cancel.check()
            if self._engine_session.lock.acquire(timeout=_POLL_SECONDS):
                try:
                    self._advance(cancel, vocabularies)
                finally:
                    self._engine_session.lock.release()
        return self._build

    def _advance(self, cancel: Cancel, vocabularies: bool) -> None:
        if self._build is not None and not (vocabularies and self._deferred):
            return
        builder, ended = self._engine_session.builder, threading.Event()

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
            self._deferred |= deferred
            self._build = build
            self._deferred = deferred

    def build_for(self, node: str, cancel: Cancel) -> Build:
        """A build that has this node, waiting for vocabularies only if it needs one."""
        self.build(cancel, vocabularies=False)
        return self.build(cancel, vocabularies=node in self._deferred)

    def pipeline(self, target: Target, cancel: Cancel) -> Pipeline:
        """Raises the error of the node at fault, whose id is its `origin`."""
        return self.build_for(target.node, cancel).pipeline_at(target.node, target.port, target.output)

    def probe(self, target: Target, cancel: Cancel, spread: bool = False) -> Probe:
        pipeline, shared = self.pipeline(target, cancel), self._engine_session
        return Probe(
            pipeline,
            target.epoch,
            spread=spread,
            cache=shared.cache,
            processes=shared.processes,
            cancel=cancel,
        )

    def peek(self) -> Build | None:
        """What has been built so far, without waiting."""
        return self._build

    def title(self, node: str) -> str:
        return title_of(self.document.nodes[node]) if node in self.document.nodes else ""

    def explain(self, target: Target, error: FeedlineError) -> tuple[str, bool]:
        """Why a node shows nothing, and whether that is a fault."""
        build = self._build
        product = build.results.get(target.node) if build is not None else None
        if getattr(product, "ports", None) and build is not None and not gives_rows(build, target.node):
            return f"{self.title(target.node)} gives no rows. Select a node that gives a dataset.", False
        culprit = self.title(error.origin) or error.node or self.title(target.node)
        lead = (
            f"{culprit}, upstream, has a problem.\n"
            if error.origin not in ("", target.node)
            else f"{culprit}: "
        )
        return lead + sentence(error), True


def gives_rows(build: Build, node: str) -> bool:
    try:
        build.plan_at(node)
    except FeedlineError:
        return False
    return True


def sentence(error: FeedlineError) -> str:
    """The file or line, and the reason. The node is left out, since this is shown on it."""
    return ": ".join(filter(None, (error.place, error.reason)))
