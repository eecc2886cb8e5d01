"""Measuring every row of a source that has not been measured in its present version."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data import Chunk, Column, TensorSpec
from feedline.data.chunk import INDEX
from feedline.data.columns import cells, stacked
from feedline.errors import DataError
from feedline.inspection.audit import images, texts
from feedline.inspection.audit.sources import AuditedSource
from feedline.inspection.audit.store import Measured, Store
from feedline.inspection.reading import RowStream
from feedline.ops import Call, Transform
from feedline.ops.transform import Draws
from feedline.plan import IndexedReader, Map, Node, Project, Step
from feedline.plan.node import rewrite
from feedline.plan.samplers import SubsetSampler

_RECORD = "#audit"


class _Measuring(Transform, kind="audit", internal=True):
    """Gives the bytes of a record."""

    def output_count(self, inputs: int) -> int:
        return 1

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        return [TensorSpec(np.dtype(np.uint8), (-1,))]


class _MeasureImage(_Measuring, kind="audit", internal=True):
    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return [images.measure(values[0], specs[0]).view(np.uint8)]


class _MeasureText(_Measuring, kind="audit", internal=True):
    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        rows = ["\n".join(map(str, row)) for row in zip(*map(cells, columns), strict=True)]
        return [texts.measure(rows).view(np.uint8).reshape(len(rows), -1)]


@dataclass(frozen=True)
class Scanned:
    measured: Measured
    rows_read: int
    ended_by: DataError | None
    """Damage in a stream, past which no row can be found."""


def scanned(audited: AuditedSource, stream: RowStream, report: Callable[[int], object]) -> Scanned:
    """`report` gets the number of rows known so far. What was measured is kept even after a cancel."""
    reader = audited.source.reader
    is_indexed, record = (
        isinstance(reader, IndexedReader),
        images.RECORD if audited.is_image else texts.RECORD,
    )
    count = reader.count or 0 if is_indexed else 0
    store = Store(audited, stream.cancel.check)
    found = store.load(Measured(np.zeros(count, record), np.zeros(count, bool), {}))
    known = at_first = int(found.done.sum())
    report(known)
    if known == len(found.done) and (known or is_indexed):
        return Scanned(found, 0, None)
    unreached: list[int] = []
    ended_by, is_complete = None, False
    try:
        for chunk in stream.chunks(_plan(audited, found)):
            unreached += _add(chunk, found)
            report(known := known + len(chunk))
        is_complete = True
    except DataError as error:
        ended_by = error
    finally:
        if not is_indexed:
            found.records, found.done = found.records[:known], found.done[:known]
        lasting = found.done.copy()
        lasting[unreached] = False
        store.save(found, lasting, is_complete and not (unreached and is_indexed))
    return Scanned(found, known - at_first, ended_by)


def _plan(audited: AuditedSource, found: Measured) -> Node:
    plan = audited.plan
    if found.done.any():
        missing = SubsetSampler(np.flatnonzero(~found.done).tolist())
        plan = rewrite(plan, lambda node: node if node.inputs else missing.over(node))
    step = Step(_MeasureImage() if audited.is_image else _MeasureText(), audited.columns, (_RECORD,))
    return Map([step]).over(Project(audited.columns).over(plan))


def _add(chunk: Chunk, found: Measured) -> list[int]:
    """Returns the rows that failed before they could be measured."""
    rows, failures = chunk.tags[:, INDEX], chunk.failures()
    if (missing := int(rows.max()) + 1 - len(found.done)) > 0:
        more = max(missing, len(found.done))
        found.records = np.concatenate([found.records, np.zeros(more, found.records.dtype)])
        found.done = np.concatenate([found.done, np.zeros(more, bool)])
    found.done[rows] = True
    found.errors |= {int(rows[at]): failure.reason for at, failure in failures.items()}
    good = chunk.take(np.delete(np.arange(len(chunk)), list(failures))) if failures else chunk
    if len(good):
        measured = np.ascontiguousarray(stacked(good.columns[_RECORD]))
        found.records[good.tags[:, INDEX]] = measured.view(found.records.dtype)[:, 0]
    return [int(rows[at]) for at, failure in failures.items() if failure.node != _Measuring.kind]
