"""Builds the document after each edit, fills in every node's status, and serves the panels' requests."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from feedline.document.model.graph import Document
from feedline.notices import Notice
from feedline.service.request import EngineError, Request, Snapshot, Target, sentence
from feedline.service.requests.status import FirstRows, Outline, Outlines, Thumbnails
from feedline_studio.editing.session import Session
from feedline_studio.preview.cells import to_image

T = TypeVar("T")
RUN_CHANNEL, SAMPLES_CHANNEL, MACHINE_CHANNEL = "run", "samples", "machine"
SMALL_GRAPH = 40
"""In a graph of more nodes than this, only those in view get thumbnails."""
_MOST_IN_VIEW = 80
"""With more nodes in view, thumbnails would be too small to see."""
_THUMBNAIL_DELAY_MS = 60
_HEAD_START_SECONDS = 1.0
"""For so long, thumbnails leave the processor to the samples that the user is looking at."""


@dataclass(frozen=True)
class Prepared(Generic[T]):
    """A handler for a reply that is too large to convert on the GUI thread."""

    first: Callable[[T], Any]
    """It runs on another thread, so it must hold no widget."""
    then: Callable[[Any], object]


class Bridge(QObject):
    changed = Signal()
    """Rows may differ from those shown. Moving nodes does not send it, nor do edits while `held`."""
    stopped = Signal()
    """`stop` has cancelled all requests, whose handlers will not be called."""
    notices_changed = Signal()
    busy_changed = Signal(bool)
    held_changed = Signal(bool)

    def __init__(self, session: Session, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session = session
        self.held = False
        """Live preview is off, and there are edits that no preview shows yet."""
        self.busy = False
        self.snapshot = Snapshot(session.document, session.trusted)
        self._generation = 0
        self._requests = session.requests
        self._outlines: dict[str, Outline] = {}
        self._outlined: Snapshot | None = None
        self._with_thumbnails: dict[str, tuple[str, int]] = {}
        self._faults: dict[str, tuple[str, EngineError]] = {}
        self.notices: dict[Notice, str] = {}
        """What ops have said of their rows, each with its node's key at the time."""
        self._early_faults: list[tuple[Target, EngineError]] = []
        self._visible: list[str] = []
        self._working_on = ""
        self._halted = self._is_down = self._stopping = False
        self._thumbnails_due = 0.0
        self._thumbnail_timer = QTimer(self, singleShot=True, interval=_THUMBNAIL_DELAY_MS)
        self._thumbnail_timer.timeout.connect(self._fetch_thumbnails)

        self._requests.settled.connect(self._update_busy)
        self._requests.connection.changed.connect(self._follow_connection)
        self._requests.stuck_changed.connect(self._end_stuck_work)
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
        channel: str,
        request: Request[T],
        on_result: Callable[[T], object] | Prepared[T],
        on_progress: Callable[[Any], object] | None = None,
        on_error: Callable[[EngineError], object] | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        """Ask the engine, cancelling the channel's older request. `snapshot` defaults to the current one.

        The handlers run on the GUI thread, and only while theirs is the channel's latest request.
        `job.report(value)` reaches `on_progress`; errors default to the status bar.
        """
        self._stopping &= channel != RUN_CHANNEL
        first, then = (
            (on_result.first, on_result.then) if isinstance(on_result, Prepared) else (None, on_result)
        )
        self._requests.submit(
            channel, snapshot or self.snapshot, request, then, on_progress, on_error or self._say, first
        )
        self._update_busy()

    def steer(self, channel: str, request: Request[Any]) -> None:
        """Change the fields of a request that is under way. Its job sees them as `job.request`."""
        self._requests.steer(channel, request)

    def cancel(self, channel: str) -> None:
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
        self._generation += 1
        self._with_thumbnails.clear()
        self._faults.clear()
        self._set_notices({})
        self._update(force=True)

    def stop(self) -> None:
        """Cancel all previews, ending any Python code in them. The next edit or refresh starts them again."""
        self._halted |= self._thumbnail_timer.isActive() or bool({*self._requests.pending()} - {RUN_CHANNEL})
        self._thumbnail_timer.stop()
        for channel in self._requests.pending():
            if channel != MACHINE_CHANNEL:
                self.cancel(channel)
        self._stopping = True
        self._show_idle()
        self.stopped.emit()
        self._end_stuck_work()

    def _show_idle(self) -> None:
        self._working_on = ""
        for node in self.session.document.nodes:
            self.session.update_status(node, busy=False)

    def shutdown(self) -> None:
        self._halted = True
        self._thumbnail_timer.stop()
        self._requests.shutdown()

    def report_error(self, snapshot: Snapshot, target: Target, error: EngineError) -> None:
        """Mark the node at fault, until something changes that could mend it."""
        if snapshot is not self.snapshot or error.is_lost:
            return
        if snapshot is not self._outlined:
            self._early_faults.append((target, error))
            return
        node = error.origin if error.origin in self._outlines else target.node
        if node in self._outlines and self._outlines[node].key and self._outlines[target.node].key:
            self._faults.setdefault(node, (self._outlines[node].key, error))
            self._show_statuses()

    def report_notices(self, snapshot: Snapshot, notices: Iterable[Notice]) -> None:
        """They stay until their nodes' rows may have changed."""
        if snapshot is self._outlined:
            known = self._outlines
            self._set_notices(self.notices | {n: known[n.origin].key for n in notices if n.origin in known})

    def _set_notices(self, notices: dict[Notice, str]) -> None:
        if notices != self.notices:
            self.notices = notices
            self.notices_changed.emit()

    def _say(self, error: EngineError) -> None:
        if not error.is_lost:  # the banner says so
            self.session.message.emit(str(error))

    def _follow_connection(self) -> None:
        """Requests wait for an engine that is starting, unless it is likely to fail again."""
        connection = self._requests.connection
        was_down, self._is_down = self._is_down, connection.state != "ready" and connection.ending is not None
        if connection.state == "lost":
            self._show_idle()
        elif (
            not self._is_down
            and not self._stopping
            and (was_down or connection.state == "connecting" or not connection.address)
        ):
            self.refresh()

    def _end_stuck_work(self) -> None:
        """Stop must stop, even if that takes a new engine."""
        if self._requests.is_stuck and self._stopping:
            self._requests.connection.restart()

    def _update_busy(self) -> None:
        if self.busy != bool(self._requests.pending()):
            self.busy = not self.busy
            self.busy_changed.emit(self.busy)

    def _follow_edit(self, old: Document, new: Document) -> None:
        if self.snapshot.trusted != self.session.trusted:
            self.refresh()
        elif not _builds_alike(old, new):
            self._requests.connection.follow_edit()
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
        snapshot = self.snapshot = Snapshot(self.session.document, self.session.trusted, self._generation)
        self._halted, self._stopping, self._early_faults = False, False, []
        self._stop_thumbnails()
        if self.held != (not self.session.live and not force):
            self.held = not self.held
            self.held_changed.emit(self.held)
        if not self.held:
            self.changed.emit()
        output, scans = self.session.output, not self.held

        def take(outlines: dict[str, Outline]) -> None:
            self._take_outlines(snapshot, outlines)

        self.submit("outline", Outlines(output, scans), take, take)

    def _take_outlines(self, snapshot: Snapshot, outlines: dict[str, Outline]) -> None:
        outlines = {node: outlines.get(node, Outline("")) for node in snapshot.document.nodes}
        self._outlined, self._outlines = snapshot, outlines
        keys = {node: each.key for node, each in outlines.items()}
        self._faults = {node: fault for node, fault in self._faults.items() if keys.get(node) == fault[0]}
        self._with_thumbnails = {
            node: seen for node, seen in self._with_thumbnails.items() if keys.get(node) == seen[0]
        }
        self._set_notices({each: key for each, key in self.notices.items() if keys.get(each.origin) == key})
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
            error = self._faults[node][1] if node in self._faults else outline.error
            fields: dict[str, Any] = {
                "error": ""
                if error is None
                else _with_line(error)
                if node in self._faults
                else sentence(error),
                "error_line": error and error.line,
                "blocked": outline.blocked or node in blocked,
                "busy": outline.busy or node == self._working_on,
            }
            if not outline.key:
                fields |= {"thumbnails": (), "sample_text": ""}
            if not outline.key or node not in self._with_thumbnails:  # or else its rows have told more
                fields |= {"schema": outline.schema, "size": outline.size}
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
            request = Thumbnails(tuple(targets[:SMALL_GRAPH]))
            self.submit("thumbnails", request, self._go_on, self._take_thumbnails)

    def _go_on(self, _: None) -> None:
        self._work_on("")
        self._fetch_thumbnails()

    def _take_thumbnails(self, news: FirstRows | str) -> None:
        if isinstance(news, str):
            self._work_on(news)
            return
        target = news.target
        self._with_thumbnails[target.node] = self._outlines[target.node].key, target.epoch
        images = tuple(to_image(each.rgb) for each in news.thumbnails)
        told = {} if news.schema is None else {"schema": news.schema, "size": news.size}
        self.session.update_status(target.node, thumbnails=images, sample_text=news.text, **told)
        self.report_notices(self.snapshot, news.notices)
        for error in news.errors:
            self.report_error(self.snapshot, target, error)


def _with_line(error: EngineError) -> str:
    is_new = error.line is not None and f"line {error.line}" not in sentence(error)
    return sentence(error) + f" (line {error.line})" * is_new


def _builds_alike(old: Document, new: Document) -> bool:
    """Whether they differ only in where things lie, and in notes and frames."""
    if old.wires != new.wires or old.nodes.keys() != new.nodes.keys():
        return False
    return all(
        node is (before := old.nodes[key]) or node.replace(position=before.position) == before
        for key, node in new.nodes.items()
    )
