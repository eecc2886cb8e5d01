"""Builds the document after each edit, fills in every node's status, and serves the panels' requests."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.data import Failure
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.inspection.preview.cache import ResultCache
from feedline.runtime.scheduling.processes import ProcessPool
from feedline_studio.editing.session import Session
from feedline_studio.preview import node_status
from feedline_studio.preview.node_status import Outline, Thumbnails
from feedline_studio.preview.requests import Requests, Token
from feedline_studio.preview.snapshot import EngineSession, Snapshot, Target

T = TypeVar("T")
RUN_CHANNEL, SAMPLES_CHANNEL = "run", "samples"
CACHE_BYTES = 256 * 2**20
SMALL_GRAPH = 40
"""In a graph of more nodes than this, only those in view get thumbnails."""
_MOST_IN_VIEW = 80
"""With more nodes in view, thumbnails would be too small to see."""
_THUMBNAIL_DELAY_MS = 60
_HEAD_START_SECONDS = 1.0
"""For so long, thumbnails leave the processor to the samples that the user is looking at."""


class Bridge(QObject):
    changed = Signal()
    """Rows may differ from those shown. Moving nodes does not send it, nor do edits while `held`."""
    stopped = Signal()
    """`stop` has cancelled all requests, whose handlers will not be called."""
    busy_changed = Signal(bool)
    held_changed = Signal(bool)

    def __init__(self, session: Session, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session = session
        self.cache = ResultCache(CACHE_BYTES)
        self.processes = ProcessPool()
        self.held = False
        """Live preview is off, and there are edits that no preview shows yet."""
        self.busy = False
        self._engine_session = EngineSession(session.trusted, self.cache, self.processes)
        self.snapshot = Snapshot(session.document, self._engine_session)
        self._requests = Requests(self)
        self._outlines: dict[str, Outline] = {}
        self._outlined: Snapshot | None = None
        self._with_thumbnails: dict[str, tuple[str, int]] = {}
        self._faults: dict[str, tuple[str, dict[str, Any]]] = {}
        self._early_faults: list[tuple[Target, FeedlineError]] = []
        self._visible: list[str] = []
        self._working_on = ""
        self._halted = False
        self._thumbnails_due = 0.0
        self._thumbnail_timer = QTimer(self, singleShot=True, interval=_THUMBNAIL_DELAY_MS)
        self._thumbnail_timer.timeout.connect(self._fetch_thumbnails)

        self._requests.settled.connect(self._update_busy)
        session.document_changed.connect(self._follow_edit)
        session.was_reset.connect(self.refresh)
        session.trusted_changed.connect(self.refresh)
        session.output_changed.connect(self._follow_setting)
        session.epoch_changed.connect(self._follow_setting)
        session.live_changed.connect(self._follow_live)
        session.selection_changed.connect(self._follow_selection)
        self._update()

    def target(self, node: str, port: str | None = None) -> Target:
        return Target(node, port, self.session.output, self.session.epoch)

    def submit(
        self,
        channel: Hashable,
        job: Callable[[Snapshot, Token], T],
        on_result: Callable[[T], object],
        on_progress: Callable[[Any], object] | None = None,
        on_error: Callable[[FeedlineError], object] | None = None,
    ) -> int:
        """Run `job` on a background thread, cancelling the channel's older request. Returns its number.

        The handlers run on the GUI thread, and only while theirs is the channel's latest request. The job
        must hold no widget. `token.report(value)` reaches `on_progress`; errors default to the status bar.
        """
        snapshot = self.snapshot
        number = self._requests.submit(
            channel, lambda token: job(snapshot, token), on_result, on_progress, on_error or self._say
        )
        self._update_busy()
        return number

    def cancel(self, channel: Hashable) -> None:
        self._requests.cancel(channel)

    @property
    def idle(self) -> bool:
        """Nothing is running, winding down or about to start."""
        return self._requests.idle and not self._thumbnail_timer.isActive()

    def set_visible(self, nodes: Iterable[str]) -> None:
        """Say which nodes are in view, so that they get their thumbnails first."""
        visible = list(nodes)
        self._visible = visible if len(visible) <= _MOST_IN_VIEW else []
        self._thumbnail_timer.start()

    def refresh(self) -> None:
        """Read the data afresh and show the document as it is, even with live preview off."""
        self.cache.clear()
        self._with_thumbnails.clear()
        self._faults.clear()
        self._engine_session = EngineSession(self.session.trusted, self.cache, self.processes)
        self._update(force=True)

    def stop(self) -> None:
        """Cancel all previews, ending any Python code in them. The next edit or refresh starts them again."""
        self._halted |= self._thumbnail_timer.isActive() or bool({*self._requests.pending()} - {RUN_CHANNEL})
        self._thumbnail_timer.stop()
        for channel in self._requests.pending():
            self.cancel(channel)
        self._working_on = ""
        for node in self.session.document.nodes:
            self.session.update_status(node, busy=False)
        self.stopped.emit()

    def shutdown(self) -> None:
        self._halted = True
        self._thumbnail_timer.stop()
        self._requests.shutdown()
        self.processes.close()
        self.cache.clear()

    def report_failures(self, snapshot: Snapshot, target: Target, failures: Iterable[Failure]) -> None:
        """Bad rows mark their nodes, unless the Output skips them."""
        firsts = {failure.origin: failure for failure in reversed(list(failures))}
        build = snapshot.peek()
        if (
            firsts
            and build
            and build.pipeline_at(target.node, target.port, target.output).options.on_error == "raise"
        ):
            for failure in firsts.values():
                self.report_error(snapshot, target, failure.error())

    def report_error(self, snapshot: Snapshot, target: Target, error: FeedlineError) -> None:
        """Mark the node at fault, until something changes that could mend it."""
        if snapshot is not self.snapshot:
            return
        if snapshot is not self._outlined:
            self._early_faults.append((target, error))
            return
        node = error.origin if error.origin in self._outlines else target.node
        if node in self._outlines and self._outlines[node].key and self._outlines[target.node].key:
            self._faults.setdefault(node, (self._outlines[node].key, node_status.fault_fields(error)))
            self._show_statuses()

    def _say(self, error: FeedlineError) -> None:
        self.session.message.emit(str(error))

    def _update_busy(self) -> None:
        if self.busy != bool(self._requests.pending()):
            self.busy = not self.busy
            self.busy_changed.emit(self.busy)

    def _follow_edit(self, old: Document, new: Document) -> None:
        if self._engine_session.builder.trusted != self.session.trusted:
            self.refresh()
        elif not _builds_alike(old, new):
            self._update()

    def _follow_selection(self) -> None:
        if self.session.current not in (*self._with_thumbnails, self._working_on):
            self._stop_thumbnails()
        self._thumbnail_timer.start()

    def _follow_setting(self) -> None:
        self._update()

    def _follow_live(self, live: bool) -> None:
        if live and self.held:
            self._update()

    def _update(self, force: bool = False) -> None:
        snapshot = self.snapshot = Snapshot(self.session.document, self._engine_session)
        self._halted, self._early_faults = False, []
        self._stop_thumbnails()
        if self.held != (not self.session.live and not force):
            self.held = not self.held
            self.held_changed.emit(self.held)
        if not self.held:
            self.changed.emit()
        output, scans = self.session.output, not self.held

        def take(outlines: dict[str, Outline]) -> None:
            self._take_outlines(snapshot, outlines)

        self.submit(
            "outline", lambda _, token: node_status.outline(snapshot, token, output, scans), take, take
        )

    def _take_outlines(self, snapshot: Snapshot, outlines: dict[str, Outline]) -> None:
        self._outlined, self._outlines = snapshot, outlines
        keys = {node: each.key for node, each in outlines.items()}
        self._faults = {node: fault for node, fault in self._faults.items() if keys.get(node) == fault[0]}
        self._with_thumbnails = {
            node: seen for node, seen in self._with_thumbnails.items() if keys.get(node) == seen[0]
        }
        self._show_statuses()
        early, self._early_faults = self._early_faults, []
        for target, error in early:
            self.report_error(snapshot, target, error)
        self._thumbnail_timer.start()

    def _show_statuses(self) -> None:
        document = self.snapshot.document
        blocked = {node for faulty in self._faults for node in document.downstream(faulty)} - set(
            self._faults
        )
        for node, outline in self._outlines.items():
            fields = {**outline.fields, **self._faults.get(node, ("", {}))[1]}
            fields["blocked"] = fields["blocked"] or node in blocked
            fields["busy"] = fields["busy"] or node == self._working_on
            if not outline.key:
                fields |= {"thumbnails": (), "sample_text": ""}
            elif node in self._with_thumbnails:
                del fields["schema"], fields["size"]  # its rows have told more
            self.session.update_status(node, **fields)

    def _stop_thumbnails(self) -> None:
        self._thumbnail_timer.stop()
        self._thumbnails_due = time.monotonic() + _HEAD_START_SECONDS
        self.cancel("thumbnails")
        self._work_on("")

    def _work_on(self, node: str) -> None:
        self.session.update_status(self._working_on, busy=False)
        self._working_on = node
        self.session.update_status(node, busy=True)

    def _fetch_thumbnails(self) -> None:
        if self.held or self._halted or self._outlined is not self.snapshot:
            return
        if SAMPLES_CHANNEL in self._requests.pending() and time.monotonic() < self._thumbnails_due:
            self._thumbnail_timer.start()
            return
        document, current = self.snapshot.document, self.session.current
        wanted = {*self._visible, *([current] if current else ())}
        if len(document.nodes) <= SMALL_GRAPH or not self._visible:
            wanted.update(document.order[:SMALL_GRAPH])
        # What feeds the current node is computed on the way to it, and still shows if that node hangs.
        first = {current, *document.upstream(current)} if current else set()
        ordered = sorted(
            (node for node in document.order if node in wanted), key=lambda node: node not in first
        )
        targets = [
            self.target(node)
            for node in ordered
            if self._outlines[node].key
            and self._with_thumbnails.get(node) != (self._outlines[node].key, self.session.epoch)
        ]
        if targets and "thumbnails" not in self._requests.pending():
            batch = targets[:SMALL_GRAPH]
            self.submit(
                "thumbnails",
                lambda s, token: node_status.make_thumbnails(s, token, batch),
                self._go_on,
                self._take_thumbnails,
            )

    def _go_on(self, _: None) -> None:
        self._work_on("")
        self._fetch_thumbnails()

    def _take_thumbnails(self, news: Thumbnails | str) -> None:
        if isinstance(news, str):
            self._work_on(news)
            return
        target = news.target
        self._with_thumbnails[target.node] = self._outlines[target.node].key, target.epoch
        self.session.update_status(target.node, **news.fields)
        self.report_failures(self.snapshot, target, news.failures)
        if news.error is not None:
            self.report_error(self.snapshot, target, news.error)


def _builds_alike(old: Document, new: Document) -> bool:
    """Whether they differ only in where things lie, and in notes and frames."""
    if old.wires != new.wires or old.nodes.keys() != new.nodes.keys():
        return False
    return all(
        node is (before := old.nodes[key]) or node.replace(position=before.position) == before
        for key, node in new.nodes.items()
    )
