"""The audit of all that a document reads, and the pictures of the rows that it flags."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from feedline.document.model.excluding import past_excludes
from feedline.document.model.graph import output_name
from feedline.errors import FeedlineError
from feedline.inspection.audit.listing import Flagged
from feedline.service.job import Job, gives_rows
from feedline.service.request import Request
from feedline.service.tiles import Tile

if TYPE_CHECKING:
    from feedline.inspection.audit.auditing import Audit

_REPORT_SECONDS = 0.2


@dataclass(frozen=True)
class Audited:
    flagged: list[Flagged]
    sources: list[str]
    """The node of each `Flagged.source`."""
    rows: int
    rows_read: int
    remarks: tuple[str, ...]


def _audit(job: Job) -> Audit:
    """Of the Outputs, as the sides of a split. While none is ready, of the sources."""
    from feedline.inspection.audit.auditing import audit

    if "audit" not in job.kept:
        build, document, due = job.build(), job.document, 0.0
        ready = [key for key in document.nodes if not build.problem_at(key) and gives_rows(build, key)]
        ends = {node.id: output_name(node) for node in document.outputs if node.id in ready}
        sources = {key: past_excludes(document, key) for key in ready if not document.wires_into(key)}
        ends = ends or {cleaned if cleaned in ready else key: key for key, cleaned in sources.items()}
        if not ends:
            raise FeedlineError("There is no data to audit. Drop a folder or a file on the canvas.")

        def progress(done: int, total: int | None) -> None:
            nonlocal due
            if job.request.reports and (time.monotonic() >= due or done == total):
                job.report((done, total))
                due = time.monotonic() + _REPORT_SECONDS

        pipelines = {name: build.pipeline_at(key) for key, name in ends.items()}
        job.kept["audit"] = audit(pipelines, None, job, job.processes, progress)
    kept: Audit = job.kept["audit"]
    return replace(kept, stream=replace(kept.stream, cancel=job))


@dataclass(frozen=True)
class RunAudit(Request[Audited]):
    """It reports how many rows are done, and of how many."""

    reports = tuple[int, int | None]

    def answer(self, job: Job) -> Audited:
        found = _audit(job)
        sources = [each.source.origin for each in found.sources]
        return Audited(found.flagged(), sources, len(found.table), found.rows_read, found.remarks)


@dataclass(frozen=True)
class FlaggedTiles(Request[list[Tile]]):
    rows: tuple[Flagged, ...]
    side: int

    def answer(self, job: Job) -> list[Tile]:
        tiles = {
            (row.source, row.row): Tile.of(sample, self.side, row.path, place)
            for row, sample, place in _audit(job).samples(self.rows, job.cache)
        }
        return [tiles[row.source, row.row] for row in self.rows]


@dataclass(frozen=True)
class AuditReport(Request[bytes]):
    def answer(self, job: Job) -> bytes:
        from feedline.inspection.audit.report import report

        return report(_audit(job))
