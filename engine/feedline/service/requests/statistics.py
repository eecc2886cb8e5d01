"""Statistics of a node's rows, or of those that a run delivers."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from feedline._wording import counted
from feedline.data import Chunk
from feedline.errors import DataError, FeedlineError
from feedline.inspection.finding.blocks import Measuring
from feedline.inspection.preview.sampling import pad_values
from feedline.inspection.profiling.profile import rows_in
from feedline.inspection.statistics.cards import Card, cards, non_finite
from feedline.inspection.statistics.mixes import mix_cards
from feedline.inspection.statistics.normalize import (
    Moments,
    Placement,
    moments,
    placement,
    without_augmentation,
)
from feedline.inspection.statistics.scan import Cap, Coverage, Scan, pieces_of
from feedline.inspection.statistics.summaries import MOST_COLUMNS, Statistics
from feedline.plan import Node
from feedline.service.job import Job
from feedline.service.request import Request, Target
from feedline.service.requests.finding import single_rows, stream_of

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
    share: float | None = None
    """How much of a reading of all rows is done, if that is known."""

    @classmethod
    def of(cls, statistics: Statistics, scope: str, is_complete: bool = False) -> Summary:
        columns = statistics.columns.values()
        faults = [non_finite(sum(c.nans for c in columns), sum(c.infinities for c in columns))]
        faults += [f"{counted(statistics.bad_rows, 'bad row')} left out"] * bool(statistics.bad_rows)
        scope = scope.format(counted(statistics.rows, "row"))
        scope += f", the first {MOST_COLUMNS} columns" * (len(statistics.schema) > MOST_COLUMNS)
        said = ", ".join(filter(None, faults))
        return cls(cards(statistics), scope, said, moments(statistics), is_complete)


@dataclass(frozen=True)
class Gather(Request[Summary]):
    """Reports where the numbers for a Normalize belong, and then ever larger summaries."""

    reports = Summary | Placement | None
    target: Target
    everything: bool

    def answer(self, job: Job) -> Summary:
        target = self.target
        job.report(placement(job.build_for(target.node), target.node, target.port, target.output))
        due, size = time.monotonic() + _FIRST_REPORT_SECONDS, job.pipeline(target).plan.size

        def report(statistics: Statistics, coverage: Coverage) -> None:
            nonlocal due
            if time.monotonic() >= due:
                share = min(statistics.entries / size, 1) if size and size > 0 else None
                job.report(replace(Summary.of(statistics, _SCOPES[coverage]), share=share))
                due = time.monotonic() + _REPORT_SECONDS

        scan = Scan(job.pipeline(target), job, target.epoch, job.processes, report)
        if self.everything:
            summary = _of_all_rows(job, target, scan)
        else:
            statistics, coverage = scan.sample(CAP)
            summary = Summary.of(statistics, _SCOPES[coverage], coverage == "all")
        mixes = mix_cards(scan.pipeline, target.epoch, None if self.everything else CAP, job, job.processes)
        return replace(summary, cards=[*mixes, *summary.cards])


def _of_all_rows(job: Job, target: Target, scan: Scan) -> Summary:
    """Each row's measures are kept too, so that a click on a plot need not read anything."""
    measuring = Measuring(job.probe(target))
    if not measuring.probe.is_batched:
        summary = Summary.of(replace(scan, observe=measuring.observe).in_order()[0], _SCOPES["all"], True)
        measuring.keep()
        return summary
    job.report(summary := Summary.of(scan.in_order()[0], _SCOPES["all"], True))
    with suppress(FeedlineError):  # then a click says why
        rows = single_rows(job, target)
        measuring = Measuring(job.probe(rows))
        columns = list(dict.fromkeys(field.column for field in measuring.measures))
        deque(measuring.blocks(columns, stream_of(job, rows)), maxlen=0)
    return summary


@dataclass(frozen=True)
class MeasureInput(Request[Summary]):
    """Of the rows that go into a Normalize, as they are without augmentation."""

    target: Target
    place: Placement
    everything: bool

    def answer(self, job: Job) -> Summary:
        wire, column = self.place.wire, self.place.column
        source = replace(self.target, node=wire.source, port=wire.source_port)
        pipeline = job.pipeline(source)
        scan = Scan(pipeline.over(without_augmentation(pipeline.plan)), job, source.epoch, job.processes)
        statistics, coverage = scan.in_order() if self.everything else scan.sample(replace(CAP, seconds=5))
        summary = Summary.of(statistics, _SCOPES[coverage])
        if column not in summary.moments:
            raise DataError(f"{column!r} holds no decoded images to measure. Check the nodes before it.")
        return summary


class RunTap:
    """The run's thread adds to it, and any other reads only `latest`."""

    def __init__(self, plan: Node) -> None:
        self.latest: Summary | None = None
        self._statistics = Statistics(plan.schema, pad_values(plan))
        self._rows = 0
        self._start = time.monotonic()
        self._due = self._spent = 0.0

    def add(self, chunk: Chunk, is_watched: bool) -> None:
        """While nobody watches, it leaves all the time to the run."""
        now = time.monotonic()
        self._rows += rows_in(chunk, self._statistics.schema)
        for piece in pieces_of(chunk) if is_watched else ():
            if self._spent + time.monotonic() - now > _FREE_SECONDS + _RUN_SHARE * (now - self._start):
                break
            self._statistics.add(piece)
        if now >= self._due:
            self.sum_up()
            self._due = now + _REPORT_SECONDS
        self._spent += time.monotonic() - now

    def sum_up(self) -> None:
        statistics = self._statistics
        scope = "{} of the run" if statistics.rows == self._rows else f"{{}} of the run's {self._rows:,}"
        self.latest = Summary.of(statistics, scope)
