"""Scattered rows of a probe, made without those that lie between them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from feedline.data import Chunk
from feedline.inspection.preview.evaluator import Evaluator, without_members
from feedline.inspection.preview.sampling import Member, Probe, values_of
from feedline.inspection.preview.spreading import is_indices
from feedline.plan import ENDLESS, Node
from feedline.plan.row_maps import Kept


def picked(probe: Probe, positions: Sequence[int], identities: Sequence[int] = ()) -> list[Member]:
    """For each position its row, or one with no values past the end. The probe must not give batches.

    With each row's identity from an earlier scan, a filter need not run again to tell where the row is.
    """
    with probe.evaluator() as evaluator:
        base, steps = _base(probe.plan, past_filters=bool(identities))
        at = list(positions)
        if identities and base is not _base(probe.plan, past_filters=False)[0]:
            if is_indices(base) and base.size != ENDLESS:
                at = _positions_of(identities, evaluator, probe, base)
            else:
                base, steps = _base(probe.plan, past_filters=False)
        found = {each: evaluator.rows(base, probe.iteration, each, each + 1) for each in sorted(set(at))}
        present = [each for each, chunks in found.items() if chunks]
        chunks = [Chunk.concat([without_members(found[each][0]) for each in present])] if present else []
        for node in steps:
            chunks = evaluator.applied(node, probe.iteration, chunks)
        rows = (chunk.slice(row, row + 1) for chunk in chunks for row in range(len(chunk)))
        made = {
            each: (values_of(row), evaluator.context.place(row.tags[0]))
            for each, row in zip(present, rows, strict=True)
        }
    return [
        Member(values, position, 0, place)
        for position, (values, place) in zip(
            positions, (made.get(each, ({}, "")) for each in at), strict=True
        )
    ]


def _base(plan: Node, past_filters: bool) -> tuple[Node, list[Node]]:
    """The last node that chooses rows, and the row-wise ones after it."""
    steps = []
    while plan.row_wise or (past_filters and isinstance(plan.row_map, Kept)):
        steps += [plan] * plan.row_wise
        plan = plan.input
    return plan, steps[::-1]


def _positions_of(identities: Sequence[int], evaluator: Evaluator, probe: Probe, base: Node) -> list[int]:
    every = np.concatenate([chunk.identities for chunk in evaluator.rows(base, probe.iteration, 0, 2**62)])
    where = {int(every[at]): at for at in np.flatnonzero(np.isin(every, identities)).tolist()}
    return [where.get(identity, len(every)) for identity in identities]
