"""Sorting, searching and filtering a node's rows, and what follows from that: a Filter, or an Exclude."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from feedline.data import Array
from feedline.data.chunk import SOURCE
from feedline.data.spec import is_batched
from feedline.document.model.graph import IN, OUTPUT
from feedline.errors import FeedlineError
from feedline.inspection.finding.blocks import Measuring
from feedline.inspection.finding.filter_code import filter_code
from feedline.inspection.finding.matching import Matches
from feedline.inspection.finding.query import PATHS, Field, Query
from feedline.inspection.preview.picking import tags_at
from feedline.inspection.reading import RowStream
from feedline.plan import ENDLESS, Map
from feedline.plan.excluding import has_file_per_row, row_name, sources_of
from feedline.service.job import Job
from feedline.service.request import Request, Target

_MOST_ROWS = 5_000_000
"""A search ends there, since the editor gets the position of every row that it finds."""
_FIRST_REPORT_SECONDS, _REPORT_SECONDS = 0.25, 1.0


@dataclass(frozen=True, eq=False)
class Found:
    target: Target
    """Whose rows these are: the node itself, or the last one before its batch."""
    positions: Array
    identities: Array
    rows_seen: int
    total: int | None
    is_complete: bool


def single_rows(job: Job, target: Target) -> Target:
    """The last node on the way to this one whose rows are not batches, and after which a Filter can go."""
    while is_batched(job.pipeline(target).plan.schema) or job.document.nodes[target.node].type == OUTPUT:
        wires = job.document.wires_into(target.node, IN)
        if len(wires) != 1:
            raise FeedlineError("Batches cannot be sorted or filtered. Select a node before the batch.")
        target = replace(target, node=wires[0].source, port=wires[0].source_port)
    return target


def matched(job: Job, target: Target, query: Query) -> tuple[Found, Matches, Measuring]:
    """It reports what it has found so far."""
    rows = single_rows(job, target)
    _refuse_other_units(job, target, query)
    probe = job.probe(rows)
    measuring = Measuring(probe)
    matches, total = Matches(query, measuring.measures), None if probe.size == ENDLESS else probe.size
    due = time.monotonic() + _FIRST_REPORT_SECONDS
    for block in measuring.blocks(matches.columns, stream_of(job, rows)):
        matches.add(block)
        if matches.rows_seen > _MOST_ROWS:
            return Found(rows, *matches.in_order(), matches.rows_seen, total, False), matches, measuring
        if (start := time.monotonic()) >= due and matches.rows_seen != total:
            job.report(Found(rows, *matches.in_order(), matches.rows_seen, total, False))
            due = start + max(_REPORT_SECONDS, 8 * (time.monotonic() - start))
    return Found(rows, *matches.in_order(), matches.rows_seen, matches.rows_seen, True), matches, measuring


def stream_of(job: Job, target: Target) -> RowStream:
    return RowStream(job.pipeline(target).options, job, job.processes, target.epoch)


def _refuse_other_units(job: Job, target: Target, query: Query) -> None:
    """A range from a plot of batches says nothing of the rows before them if a transform lies between."""
    ranged = {each.field.column for each in query.conditions if not each.values}
    plan = job.pipeline(target).plan
    while plan.inputs and is_batched(plan.schema):
        for step, _, _ in plan.bound_steps if isinstance(plan, Map) else ():
            if changed := ranged.intersection(step.written):
                reason = f"{step.name} changes {min(changed)!r} after the batch."
                raise FeedlineError(f"{reason} To filter by that column, select a node before it.")
        plan = plan.input


@dataclass(frozen=True)
class FindRows(Request[Found]):
    reports = Found
    target: Target
    query: Query

    def answer(self, job: Job) -> Found:
        return matched(job, self.target, self.query)[0]


@dataclass(frozen=True)
class ListMeasures(Request[list[Field]]):
    """What the rows can be sorted by."""

    target: Target

    def answer(self, job: Job) -> list[Field]:
        probe = job.probe(single_rows(job, self.target))
        has_files = any(map(has_file_per_row, sources_of(probe.plan))) and PATHS.measure not in probe.schema
        return [*[PATHS] * has_files, *Measuring(probe).measures]


@dataclass(frozen=True)
class WriteFilter(Request[tuple[Target, str, list[str]]]):
    """After which node the Filter goes, its code and its columns."""

    reports = Found
    target: Target
    query: Query
    drop: bool

    def answer(self, job: Job) -> tuple[Target, str, list[str]]:
        rows = single_rows(job, self.target)
        measures = Measuring(job.probe(rows)).measures
        matches = Matches(self.query, measures)
        if self.query.search:
            _, matches, _ = matched(job, self.target, Query(search=self.query.search))
            if matches.by_path_alone or not matches.columns:
                raise FeedlineError(
                    "A Filter sees only columns. Turn on Paths in the source, or exclude these rows."
                )
        return rows, *filter_code(self.query, measures, self.drop)


@dataclass(frozen=True)
class NameRows(Request[dict[str, list[str]]]):
    """For each source's node, what an Exclude calls the samples at these addresses."""

    target: Target
    spread: bool
    addresses: tuple[tuple[int, int], ...]
    identities: tuple[int, ...] = ()

    def answer(self, job: Job) -> dict[str, list[str]]:
        names: dict[str, dict[str, None]] = {}
        for tags, source_of in tags_at(job.probe(self.target, self.spread), self.addresses, self.identities):
            number, row = tags[SOURCE : SOURCE + 2].tolist()
            if (source := source_of(number)) is None:
                raise FeedlineError("It is not known which source row this is. Select an earlier node.")
            names.setdefault(source.origin, {})[row_name(source, row)] = None
        return {node: list(each) for node, each in names.items()}
