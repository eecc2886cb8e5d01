"""A look at all rows' identities and labels ahead of a pass, for splits and class-balanced sampling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data import Array, Column, Failure, TensorList
from feedline.data.chunk import HOME
from feedline.errors import PlanError
from feedline.ops.dice import scramble
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Project, Split, Take
from feedline.plan.selecting import Selection
from feedline.runtime.context import Context
from feedline.runtime.lap import Lap


@dataclass(frozen=True)
class Survey:
    homes: Array
    """Each distinct row once, sorted."""
    classes: Array
    """The number of each one's class."""
    counts: Array
    """How often each one occurs in a pass."""

    def find(self, homes: Array) -> tuple[Array, Array]:
        """Where these rows are in the survey, and whether they are in it at all."""
        if not len(self.homes):
            return np.zeros(len(homes), np.int64), np.zeros(len(homes), bool)
        positions = np.searchsorted(self.homes, homes).clip(max=len(self.homes) - 1)
        return positions, self.homes[positions] == homes


def survey_plan(node: Selection) -> Node:
    """The least that must run to survey a node's input."""
    plan, column = node.census or node.input, node.surveyed_column
    # Taking all of the rows makes the passes put the reading last, where it can be left off.
    plan = Pipeline(Take(2**62).over(Project([column or next(iter(plan.schema))]).over(plan))).optimized()
    while column is None and plan.row_wise:
        plan = plan.input
    return plan


def survey(node: Selection, context: Context) -> Survey:
    """Taken at seed 0 and epoch 0, so that it is the same for every dataset made from the same input."""
    from feedline.runtime.building import build_operator

    options, column = context.options.replace(seed=0), node.surveyed_column
    homes, labels = [np.empty(0, np.int64)], []
    with context.aside(options) as aside:
        for chunk in build_operator(survey_plan(node), aside).chunks(Lap()):
            homes.append(chunk.tags[:, HOME].copy())
            labels += [] if column is None else _labels(chunk.columns[column], column)
    distinct, firsts, counts = np.unique(np.concatenate(homes), return_index=True, return_counts=True)
    if column is None:
        return Survey(distinct, np.zeros(len(distinct), np.int64), counts)
    ordered = sorted(set(labels), key=lambda label: (type(label).__name__, label))
    numbers = {label: number for number, label in enumerate(ordered)}
    return Survey(distinct, np.array([numbers[label] for label in labels], np.int64)[firsts], counts)


def _labels(column: Column, name: str) -> list[Any]:
    """Rows that failed, or have NaN, form a class of their own."""
    if isinstance(column, list) and not any(isinstance(c, TensorList) for c in column):
        return [
            label for c in column for label in ([None] if isinstance(c, Failure) else _labels(c[None], name))
        ]
    if isinstance(column, list) or column.size != len(column):
        raise PlanError(
            f"{name!r} has several values in a row, so it cannot name a class. Choose a label column."
        )
    return [label if label == label else None for label in column.ravel().tolist()]


class Membership:
    """Which part of a split each row belongs to: a function of the row alone."""

    def __init__(self, split: Split, rows: Survey) -> None:
        self._rows, self._key, self._edges = rows, split.membership_key, split.edges[1:-1]
        order = np.lexsort((scramble(rows.homes, self._key), rows.classes))
        split.require_rows(int(rows.counts.sum()))
        sizes = np.array(split.part_sizes(np.bincount(rows.classes).tolist()), np.int64).ravel()
        self.of_surveyed = np.zeros(len(order), np.int64)
        self.of_surveyed[order] = np.repeat(np.arange(len(sizes)) % len(split.fractions), sizes)

    def parts(self, homes: Array) -> Array:
        positions, known = self._rows.find(homes)
        if known.all():
            return self.of_surveyed.take(positions)
        # Rows that only other epochs bring fall by their hash.
        parts: Array = np.searchsorted(self._edges, scramble(homes, self._key) / 2.0**64, side="right")
        parts[known] = self.of_surveyed[positions[known]]
        return parts
