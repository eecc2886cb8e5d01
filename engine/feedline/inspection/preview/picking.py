"""Scattered rows of a probe, made without those that lie between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from feedline.data import Array, Chunk
from feedline.data.chunk import SOURCE
from feedline.errors import DataError
from feedline.inspection.preview.evaluator import Evaluator, without_members
from feedline.inspection.preview.lineage import member_tags
from feedline.inspection.preview.sampling import Member, Probe, values_of
from feedline.inspection.preview.spreading import is_indices
from feedline.plan import ENDLESS, Node, Source
from feedline.plan.row_maps import Kept

_AHEAD_BYTES = 2**26


def picked(probe: Probe, positions: Sequence[int], identities: Sequence[int] = ()) -> list[Member]:
    """For each position its row, or one with no values past the end. The probe must not give batches.

    With each row's identity from an earlier scan, a filter need not run again to tell where the row is.
    """
    with probe.evaluator() as evaluator:
        found, steps = _chosen(evaluator, probe, positions, identities)
        chunks = [Chunk.concat(list(found.values()))] if found else []
        for node in steps:
            chunks = evaluator.applied(node, probe.iteration, chunks)
        rows = (chunk.slice(row, row + 1) for chunk in chunks for row in range(len(chunk)))
        made = {
            position: Member(values_of(row), position, 0, evaluator.context.place(row.tags[0]))
            for position, row in zip(found, rows, strict=True)
        }
    return [made.get(position) or Member({}, position, 0, "") for position in positions]


def tags_at(
    probe: Probe, addresses: Sequence[tuple[int, int]], identities: Sequence[int] = ()
) -> list[tuple[Array, Callable[[int], Source | None]]]:
    """Of the samples at these addresses of the grid, each with what tells the sources in them."""
    with probe.evaluator() as evaluator:
        if not probe.is_batched:
            found, _ = _chosen(evaluator, probe, [index for _, index in addresses], identities)
            return [(row.tags[0], evaluator.context.source_of) for row in found.values()]
        numbers = sorted({number for number, _ in addresses})
        batches = {number: member_tags(evaluator, probe.plan, probe.iteration, number) for number in numbers}
        tags = [(batches[number], index) for number, index in addresses]
        unknown = np.full(SOURCE + 2, -1)
        return [
            (unknown if each is None or index >= len(each) else each[index], evaluator.context.source_of)
            for each, index in tags
        ]


def read_ahead(probe: Probe) -> None:
    """Cache a small stream's rows, or each pick would read it from its start."""
    base, held = _base(probe.plan, past_filters=False)[0], 0
    if not is_indices(_base(probe.plan, past_filters=True)[0]):
        with suppress(DataError), probe.evaluator() as evaluator:
            for chunk in evaluator.pieces(base, probe.iteration, 0, 0):
                if (held := held + chunk.nbytes) > _AHEAD_BYTES:
                    break


def _chosen(
    evaluator: Evaluator, probe: Probe, positions: Sequence[int], identities: Sequence[int]
) -> tuple[dict[int, Chunk], list[Node]]:
    """By position, the rows as they are before the last row-wise nodes. Also returns those nodes."""
    base, steps = _base(probe.plan, past_filters=False)
    early, all_steps = _base(probe.plan, past_filters=True)
    at = positions
    if identities and early is not base and is_indices(early) and early.size != ENDLESS:
        base, steps, at = early, all_steps, _positions_of(identities, evaluator, probe, early)
    found = {
        position: without_members(row)
        for each, position in sorted(zip(at, positions, strict=True))
        for row in evaluator.rows(base, probe.iteration, each, each + 1)
    }
    return found, steps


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
