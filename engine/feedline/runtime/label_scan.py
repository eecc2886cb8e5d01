"""A look at all rows' identities and labels ahead of a pass, for splits and class-balanced sampling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorList
from feedline.data.chunk import SOURCE_ROW_ID
from feedline.errors import PlanError
from feedline.ops.dice import scramble
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Project, Split, Take
from feedline.plan.selecting import Selection
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration


@dataclass(frozen=True)
class LabelScan:
    source_row_ids: Array
    """Each distinct row once, sorted."""
    classes: Array
    """The number of each one's class."""
    counts: Array
    """How often each one occurs in a pass."""
    labels: Sequence[Any] = ()
    """The label of each class."""

    def find(self, source_row_ids: Array) -> tuple[Array, Array]:
        """Where these rows are in the scan, and whether they are in it at all."""
        if not len(self.source_row_ids):
            return np.zeros(len(source_row_ids), np.int64), np.zeros(len(source_row_ids), bool)
        positions = np.searchsorted(self.source_row_ids, source_row_ids).clip(
            max=len(self.source_row_ids) - 1
        )
        return positions, self.source_row_ids[positions] == source_row_ids


def label_scan_plan(node: Selection) -> Node:
    """The least that must run to scan a node's input."""
    plan, column = node.scanned_input or node.input, node.label_column
    # Taking all of the rows makes the passes put the reading last, where it can be left off.
    plan = Pipeline(Take(2**62).over(Project([column or next(iter(plan.schema))]).over(plan))).optimized()
    while column is None and plan.row_wise:
        plan = plan.input
    return plan


def scan_labels(node: Selection, context: Context) -> LabelScan:
    """Taken at seed 0 and epoch 0, so that it is the same for every dataset made from the same input."""
    from feedline.runtime.building import build_operator

    options, column = context.options.replace(seed=0), node.label_column
    source_row_ids, labels = [np.empty(0, np.int64)], []
    with context.aside(options) as aside:
        for chunk in build_operator(label_scan_plan(node), aside).chunks(Iteration()):
            source_row_ids.append(chunk.tags[:, SOURCE_ROW_ID].copy())
            labels += [] if column is None else labels_of(chunk.columns[column], column)
    distinct, firsts, counts = np.unique(
        np.concatenate(source_row_ids), return_index=True, return_counts=True
    )
    if column is None:
        return LabelScan(distinct, np.zeros(len(distinct), np.int64), counts)
    ordered = sorted(set(labels), key=lambda label: (type(label).__name__, label))
    numbers = {label: number for number, label in enumerate(ordered)}
    return LabelScan(
        distinct, np.array([numbers[label] for label in labels], np.int64)[firsts], counts, ordered
    )


def labels_of(column: Column, name: str) -> list[Any]:
    """Rows that failed, or have NaN, form a class of their own."""
    if isinstance(column, list) and not any(isinstance(c, TensorList) for c in column):
        return [
            label
            for c in column
            for label in ([None] if isinstance(c, Failure) else labels_of(c[None], name))
        ]
    if isinstance(column, list) or column.size != len(column):
        raise PlanError(
            f"{name!r} has several values in a row, so it names no class or group. Choose another column."
        )
    return [label if label == label else None for label in column.ravel().tolist()]


class Membership:
    """Which part of a split each row belongs to: a function of the row alone."""

    def __init__(self, split: Split, rows: LabelScan) -> None:
        self._rows, self._key, self._edges = rows, split.membership_key, split.edges[1:-1]
        if split.by is not None:
            self.of_scanned = split.parts_by(rows.labels)[rows.classes]
            return
        order = np.lexsort((scramble(rows.source_row_ids, self._key), rows.classes))
        split.require_rows(int(rows.counts.sum()))
        sizes = np.array(split.part_sizes(np.bincount(rows.classes).tolist()), np.int64).ravel()
        self.of_scanned = np.zeros(len(order), np.int64)
        self.of_scanned[order] = np.repeat(np.arange(len(sizes)) % len(split.fractions), sizes)

    def parts(self, source_row_ids: Array) -> Array:
        positions, known = self._rows.find(source_row_ids)
        if known.all():
            return self.of_scanned.take(positions)
        # Rows that only other epochs bring fall by their hash.
        parts: Array = np.searchsorted(
            self._edges, scramble(source_row_ids, self._key) / 2.0**64, side="right"
        )
        parts[known] = self.of_scanned[positions[known]]
        return parts
