"""The audit of one or more datasets: a row for each row of their sources, with its measures and flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from feedline.data import Array
from feedline.data.chunk import INDEX
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.inspection.audit import images, similar_images, texts
from feedline.inspection.audit.grouping import Groups
from feedline.inspection.audit.listing import Flagged
from feedline.inspection.audit.measuring import Scanned, scanned
from feedline.inspection.audit.sources import AuditedSource, audited_source, excluded, members, sides_of
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.picking import picked
from feedline.inspection.reading import RowStream
from feedline.inspection.views.rendering import Sample, class_name, file_name
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Project
from feedline.plan.excluding import row_name, sources_of

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

FLAGS = (
    "unreadable", "duplicate", "near_duplicate", "blurry", "dark", "bright", "blank", "tiny", "odd_aspect",
)  # fmt: skip
_AT_ONCE = 16
_MOST_SIDES = 62
"""Each is a bit of one number."""
Progress = Callable[[int, int | None], object]
"""It gets the rows that are done, and of how many if that is known."""


@dataclass(frozen=True)
class Audit:
    table: pa.Table
    sources: Sequence[AuditedSource]
    """By the table's column `source`."""
    rows_read: int
    """The others were known from an earlier audit."""
    remarks: tuple[str, ...]
    """Sentences on what it could not look at."""
    stream: RowStream

    def flagged(self) -> list[Flagged]:
        has_flags = np.diff(self.table["flags"].combine_chunks().offsets.to_numpy()) > 0
        measures = (images if self.sources[0].is_image else texts).MEASURES
        return [Flagged.of(row, measures) for row in self.table.filter(pa.array(has_flags)).to_pylist()]

    def samples(self, rows: Sequence[Flagged], cache: ResultCache) -> Iterator[tuple[Flagged, Sample, str]]:
        """Each with its image or text and its file, in the order of the sources."""
        for number, audited in enumerate(self.sources):
            probe = self.stream.probe(Project(audited.columns).over(audited.plan), cache)
            own = sorted((row for row in rows if row.source == number), key=lambda row: row.row)
            for start in range(0, len(own), _AT_ONCE):
                part = own[start : start + _AT_ONCE]
                for row, member in zip(part, picked(probe, [row.row for row in part]), strict=True):
                    yield row, probe.render(member), member.place


def audit(
    pipelines: Mapping[str, Pipeline],
    column: str | None = None,
    cancel: Cancel | None = None,
    processes: ProcessPool | None = None,
    progress: Progress = lambda done, total: None,
) -> Audit:
    """Several datasets, by their names, are taken as the sides of a split."""
    stream = RowStream(next(iter(pipelines.values())).options, cancel or Cancel(), processes)
    plans = {name: each.plan for name, each in pipelines.items()}
    chosen, remarks = _audited_sources(plans, column, stream)
    sizes = [each.source.size for each in chosen]
    total = None if None in sizes else sum(size or 0 for size in sizes)
    scans: list[Scanned] = []
    for audited in chosen:
        before = sum(len(each.measured.done) for each in scans)
        scans.append(scanned(audited, stream, lambda done, before=before: progress(before + done, total)))  # type: ignore[misc]
        if error := scans[-1].ended_by:
            remarks.append(f"{error} The rows after that are not audited.")
    sides = dict(list(sides_of(plans).items())[:_MOST_SIDES])
    parts = [_rows(*each, plans, sides, stream) for each in zip(chosen, scans, strict=True)]
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    rows["source"] = np.repeat(np.arange(len(parts)), [len(part["row"]) for part in parts])
    table = _table(rows, chosen[0].is_image, list(sides), stream.cancel)
    return Audit(table, chosen, sum(each.rows_read for each in scans), tuple(remarks), stream)


def _audited_sources(
    plans: Mapping[str, Node], column: str | None, stream: RowStream
) -> tuple[list[AuditedSource], list[str]]:
    """Images go before text, since the captions zipped to them are no copies."""
    sources = {id(source.reader): (source, plan) for plan in plans.values() for source in sources_of(plan)}
    found = [(source, audited_source(source, plan, column, stream)) for source, plan in sources.values()]
    has_images = any(each and each.is_image for _, each in found)
    chosen = [each for _, each in found if each and each.is_image == has_images]
    if not chosen:
        what = "no source has a column" if column is None else f"no source has a column {column!r}"
        raise PlanError(f"{what} of images or text. Say which holds images with with_roles.", node="audit")
    kind = "images" if has_images else "text"
    left = [source for source, each in found if not each or each.is_image != has_images]
    return chosen, [f"{each.origin or each.kind} has no {kind}, so it is not audited." for each in left]


def _rows(
    audited: AuditedSource,
    scan: Scanned,
    plans: Mapping[str, Node],
    sides: Mapping[str, Node],
    stream: RowStream,
) -> dict[str, Array]:
    measured, source = scan.measured, audited.source
    count = len(measured.done)
    kept = np.flatnonzero(measured.done & ~excluded(plans, source, count))
    known = [DataError] if scan.ended_by else []  # they meet the same damage
    on_sides, labels = np.zeros(count, np.int64), np.full(count, None, object)
    with suppress(*known):
        for chunk in stream.chunks(Project([audited.label]).over(audited.plan)) if audited.label else ():
            spec, (values,) = audited.plan.schema[audited.label or ""], chunk.columns.values()
            for row, value in zip(chunk.tags[:, INDEX].tolist(), cells(values), strict=True):
                if isinstance(value, np.ndarray) and row < count:
                    labels[row] = class_name(value.item(), spec)
    with suppress(*known):
        for bit, side in enumerate(sides.values()):
            on_sides |= members(side, source, count, stream).astype(np.int64) << bit
    return {
        "path": np.array([row_name(source, row) for row in kept.tolist()], object),
        "row": kept,
        "label": labels[kept],
        "sides": on_sides[kept],
        "error": np.array([measured.errors.get(row) for row in kept.tolist()], object),
        "records": measured.records[kept],
    }


def _table(rows: Mapping[str, Array], is_image: bool, sides: Sequence[str], cancel: Cancel) -> pa.Table:
    kind, records = images if is_image else texts, rows["records"]
    bad = np.array([error is not None for error in rows["error"]], bool)
    flags = {name: np.zeros(len(bad), bool) for name in FLAGS} | {"unreadable": bad}
    for name, found in kind.flags(records[~bad]).items() if not bad.all() else ():
        flags[name][~bad] = found
    compared = np.flatnonzero(~bad & ~flags["blank"])
    _, firsts, copies, counts = np.unique(
        records["digest"][compared], return_index=True, return_inverse=True, return_counts=True
    )
    distinct, groups = compared[firsts], Groups()
    if len(distinct) > 1:
        (similar_images if is_image else texts).join_similar(records, np.sort(distinct), groups, cancel.check)
    leaders = groups.firsts(len(bad))
    flags["duplicate"][compared] = counts[copies] > 1
    leaders[compared] = leaders[distinct][copies]
    flags["near_duplicate"][compared] = (
        np.bincount(leaders[distinct], minlength=len(bad))[leaders[compared]] > 1
    )
    marks = np.stack([flags[name] for name in FLAGS], axis=1)
    offsets = np.concatenate([[0], marks.sum(axis=1).cumsum()]).astype(np.int32)
    side_names = {
        mask: ", ".join(name for bit, name in enumerate(sides) if mask >> bit & 1) or None
        for mask in np.unique(rows["sides"]).tolist()
    }
    size = records["width"].astype(np.int64) * records["height"] if is_image else records["characters"]
    # Of two copies of one size, the smaller file has lost more, such as its colours.
    weight = records["bytes"] if is_image else size
    # Of equal files, the copy is the one whose name has grown, as "a (1).jpg" has.
    name_length = np.array([len(file_name(path)) if is_image else 0 for path in rows["path"]], np.int64)
    best_first = np.lexsort((name_length, -weight, -size, marks[:, 3:].sum(axis=1)))
    return pa.table(
        {
            "path": _texts(rows["path"]),
            "flags": pa.ListArray.from_arrays(offsets, pa.array(FLAGS).take(np.nonzero(marks)[1])),
            "label": _texts(rows["label"]),
            "side": _texts([side_names[mask] for mask in rows["sides"].tolist()]),
            **{name: pa.array(np.ascontiguousarray(records[name]), mask=bad) for name in kind.MEASURES},
            **_group_columns(leaders, flags, rows, best_first),
            "error": _texts(rows["error"]),
            "source": rows["source"],
            "row": rows["row"],
        }
    )


def _texts(values: Any) -> pa.Array:
    """Arrow holds only Unicode, so a file name that is not gets its odd bytes as escapes."""
    clean = [each and each.encode(errors="backslashreplace").decode() for each in values]
    return pa.array(clean, pa.string())


def _group_columns(
    leaders: Array, flags: Mapping[str, Array], rows: Mapping[str, Array], best_first: Array
) -> dict[str, Any]:
    grouped = flags["duplicate"] | flags["near_duplicate"]
    numbers: dict[int, int] = {}
    members_of: dict[int, list[int]] = {}
    group = np.zeros(len(grouped), np.int64)
    for row in np.flatnonzero(grouped).tolist():
        group[row] = numbers.setdefault(int(leaders[row]), len(numbers) + 1)
    for row in best_first[grouped[best_first]].tolist():
        members_of.setdefault(int(group[row]), []).append(row)
    is_copy, labels_differ, crosses = (np.zeros(len(grouped), bool) for _ in range(3))
    for each in members_of.values():
        is_copy[each[1:]] = True
        labels_differ[each] = len(set(rows["label"][each].tolist()) - {None}) > 1
        crosses[each] = len(set(rows["sides"][each].tolist()) - {0}) > 1
    return {
        "group": pa.array(group, mask=~grouped),
        "is_copy": is_copy,
        "labels_differ": labels_differ,
        "crosses_split": crosses,
    }
