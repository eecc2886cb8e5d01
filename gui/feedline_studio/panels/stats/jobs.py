"""The Stats panel's work off the GUI thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from feedline._wording import counted
from feedline.data import Chunk, Schema
from feedline.errors import DataError
from feedline.inspection.preview.sampling import pad_values
from feedline.inspection.profiling.profile import rows_in
from feedline.inspection.statistics.cards import Card, cards, non_finite
from feedline.inspection.statistics.normalize import Moments, Placement, moments, placement
from feedline.inspection.statistics.scan import Cap, Coverage, Scan, pieces_of
from feedline.inspection.statistics.summaries import MOST_COLUMNS, Statistics
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot, Target

CAP = Cap()
_FIRST_REPORT_SECONDS, _REPORT_SECONDS = 0.15, 0.8
_FREE_SECONDS, _RUN_SHARE = 0.3, 0.15
"""Statistics may take so long, and then such a share of a run's time, so that they do not set its pace."""
_SCOPES = {"spread": "{} from across the source", "first": "the first {}", "all": "all {}"}


@dataclass(frozen=True)
class Summary:
    cards: list[Card]
    scope: str
    """Which rows it is of."""
    faults: str
    moments: Mapping[str, Moments]
    is_complete: bool = False

    @classmethod
    def of(cls, statistics: Statistics, scope: str, is_complete: bool = False) -> Summary:
        columns = statistics.columns.values()
        faults = [non_finite(sum(c.nans for c in columns), sum(c.infinities for c in columns))]
        faults += [f"{counted(statistics.bad_rows, 'bad row')} left out"] * bool(statistics.bad_rows)
        scope = scope.format(counted(statistics.rows, "row"))
        scope += f", the first {MOST_COLUMNS} columns" * (len(statistics.schema) > MOST_COLUMNS)
        return cls(
            cards(statistics), scope, ", ".join(filter(None, faults)), moments(statistics), is_complete
        )


def gather(snapshot: Snapshot, token: Token, target: Target, everything: bool) -> Summary:
    """Reports where the numbers for a Normalize belong, and then ever larger summaries."""
    token.report(placement(snapshot.build_for(target.node, token), target.node, target.port, target.output))
    due = time.monotonic() + _FIRST_REPORT_SECONDS

    def report(statistics: Statistics, coverage: Coverage) -> None:
        nonlocal due
        if time.monotonic() >= due:
            token.report(Summary.of(statistics, _SCOPES[coverage]))
            due = time.monotonic() + _REPORT_SECONDS

    scan = Scan(snapshot.pipeline(target, token), token, target.epoch, snapshot.processes, report)
    statistics, coverage = scan.in_order() if everything else scan.sample(CAP)
    return Summary.of(statistics, _SCOPES[coverage], coverage == "all")


def measure_input(
    snapshot: Snapshot, token: Token, target: Target, place: Placement, everything: bool
) -> Summary:
    source = replace(target, node=place.wire.source, port=place.wire.source_port)
    scan = Scan(snapshot.pipeline(source, token), token, target.epoch, snapshot.processes)
    statistics, coverage = scan.in_order() if everything else scan.sample(replace(CAP, seconds=5))
    summary = Summary.of(statistics, _SCOPES[coverage])
    if place.column not in summary.moments:
        raise DataError(f"{place.column!r} holds no decoded images to measure. Check the nodes before it.")
    return summary


class RunTap:
    """A chunk hook. The run's thread adds to it, and the GUI thread reads only `latest`."""

    def __init__(self, snapshot: Snapshot, target: Target) -> None:
        self.target = target
        self.latest: Summary | None = None
        self.is_watched = True
        """Otherwise it leaves all the time to the run."""
        self._snapshot = snapshot
        self._statistics: Statistics | None = None
        self._rows = 0
        self._lock = threading.Lock()
        self._start = self._due = self._spent = 0.0

    def __call__(self, chunk: Chunk, schema: Schema) -> None:
        now = time.monotonic()
        if self._statistics is None:
            build = self._snapshot.peek()
            pads = pad_values(build.plan_at(self.target.node, self.target.port)) if build else {}
            self._statistics, self._start = Statistics(schema, pads), now
        self._rows += rows_in(chunk, schema)
        for piece in pieces_of(chunk) if self.is_watched else ():
            if self._spent + time.monotonic() - now > _FREE_SECONDS + _RUN_SHARE * (now - self._start):
                break
            with self._lock:
                self._statistics.add(piece)
        if now >= self._due:
            self.latest, self._due = self.summary(), now + _REPORT_SECONDS
        self._spent += time.monotonic() - now

    def summary(self) -> Summary | None:
        if (statistics := self._statistics) is None:
            return None
        scope = "{} of the run" if statistics.rows == self._rows else f"{{}} of the run's {self._rows:,}"
        with self._lock:
            return Summary.of(statistics, scope)
