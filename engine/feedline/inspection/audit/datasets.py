"""What `ds.audit()` does."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import pyarrow as pa

from feedline.errors import DataWarning
from feedline.inspection.audit.auditing import audit
from feedline.ops import PathLike
from feedline.passes.pipeline import Pipeline


def audited(pipelines: Sequence[Pipeline], column: str | None, page: PathLike | None) -> pa.Table:
    found = audit({f"dataset {number}": each for number, each in enumerate(pipelines, 1)}, column)
    for remark in found.remarks:
        warnings.warn(f"audit: {remark}", DataWarning, stacklevel=3)
    if page is not None:
        from feedline.inspection.audit.report import write_report

        write_report(found, page)
    return found.table
