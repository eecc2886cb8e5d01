"""What `audit` does and prints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import feedline
from feedline._wording import counted
from feedline.cli.opening import opened
from feedline.cli.terminal import Exit, progress, say, say_json
from feedline.document.building.builder import Builder
from feedline.document.building.built import choose_output
from feedline.document.model.graph import output_name
from feedline.errors import PlanError
from feedline.inspection.audit import auditing
from feedline.inspection.audit.listing import TITLES, by_fault
from feedline.layouts import only_layout
from feedline.passes.pipeline import Pipeline
from feedline.storage import Location

_LISTED = 10


def pipelines(
    data: str, output: str | None, settings: Sequence[str] | None, workers: int | None, trust: bool
) -> dict[str, Pipeline]:
    """Those of a document's Outputs, or of each split in a folder or file of data."""
    if not data.lower().endswith(".feedline"):
        if output or settings:
            raise PlanError("--output and --set are for a .feedline file.", node="audit")
        options = {"workers": workers} if workers else {}
        splits = only_layout(Location(data)).splits
        return {name: feedline.open(data, name or None).with_options(**options)._pipeline for name in splits}
    document = opened(Path(data), settings, None, workers)
    outputs = document.outputs if output is None and document.outputs else [choose_output(document, output)]
    build = Builder(trust).build(document, only=[each.id for each in outputs])
    return {output_name(each): build.pipeline_at(each.id) for each in outputs}


def audit(
    pipelines: Mapping[str, Pipeline], column: str | None, page: Path | None, strict: bool, as_json: bool
) -> Exit | None:
    with progress("Auditing", None) as advance:
        seen = 0

        def report(done: int, total: int | None) -> None:
            nonlocal seen
            advance(done - seen)
            seen = done

        found = auditing.audit(pipelines, column, progress=report)
    rows = found.flagged()
    if page is not None:
        from feedline.inspection.audit.report import write_report

        write_report(found, page)
    faults = by_fault(rows)
    if as_json:
        counts = {fault: len(each) for fault, each in faults.items()}
        totals = {"rows": len(found.table), "rows_read": found.rows_read, "counts": counts}
        say_json({**totals, "remarks": found.remarks, "flagged": list(map(asdict, rows))})
    else:
        for fault, each in faults.items():
            say(f"{TITLES[fault]}: {len(each):,}")
            for row in each[:_LISTED]:
                remark = " · ".join(filter(None, (row.error, row.side))) if row.error else row.remark(fault)
                say(f"    {row.path}  {remark}".replace("\n", "\\n"))
            if rest := each[_LISTED:]:
                say(f"    and {len(rest):,} more")
        say(*found.remarks, f"{len(rows):,} of {counted(len(found.table), 'row')} flagged.")
    return Exit.FINDINGS if strict and rows else None
