"""Class numbers given to a transform that mixes labels. That is an error, but one with a plain fix."""

from __future__ import annotations

from collections.abc import Sequence

from feedline.checks import fixes
from feedline.checks.checked_pipeline import label_column
from feedline.checks.finding import Finding, Fix
from feedline.checks.row_reader import RowReader
from feedline.errors import FeedlineError
from feedline.plan import Node

_ADVICE = "Add OneHot first."
_WHY = "Class numbers cannot be blended, so the pipeline does not run."


def missing(
    error: FeedlineError, rows: Node, columns: Sequence[str], reader: RowReader | None
) -> Finding | None:
    """`rows` are those that reach the node with the error, and `columns` those that it lists."""
    column = columns[-1] if columns else label_column(rows.schema)
    if column is None or column not in rows.schema:
        return None
    if not error.reason.endswith(_ADVICE) or rows.schema[column].is_text:
        return None
    fix = None
    if classes := len(rows.schema[column].class_names or ()) or _counted_classes(rows, column, reader):
        edit = fixes.adding_before(error.origin, "OneHot", num_classes=classes, columns=[column])
        fix = Fix(f"Add OneHot for {classes:,} classes", edit)
    message = f"It blends labels, but {column!r} holds class numbers. {_ADVICE}"
    return Finding("mixing-needs-one-hot", "warning", error.node, error.origin, message, _WHY, fix=fix)


def _counted_classes(rows: Node, column: str, reader: RowReader | None) -> int:
    labels = reader and reader.labels(rows, column)
    if not labels or not labels.complete or labels.values.dtype.kind not in "iu":
        return 0
    return int(labels.values.max()) + 1 if labels.values.min() >= 0 else 0
