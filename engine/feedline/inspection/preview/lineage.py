"""Following one row back through a plan."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from feedline.data import Array, Chunk
from feedline.data.chunk import MEMBERS, SOURCE, SOURCE_ROW_ID
from feedline.data.columns import cell
from feedline.inspection.preview.evaluator import Evaluator
from feedline.inspection.preview.spreading import Thinned, is_indices
from feedline.inspection.views.rendering import members
from feedline.plan import Cache, Node, Repeat, Source, walk
from feedline.plan.batching import Batching
from feedline.plan.row_maps import Interleaved, OneToMany, OneToOne, SideBySide
from feedline.plan.selecting import Selection
from feedline.plan.source import Records
from feedline.runtime.iteration import Iteration

_MOST_MEMBERS = 16
"""That a trace follows of one row. A block of text can hold hundreds of documents."""


@dataclass(eq=False)
class Hop:
    """Where a row is at one node."""

    node: Node
    iteration: Iteration
    position: int
    item: int
    """Which member it is, if the row is a batch."""
    row: Chunk
    inputs: list[Hop] = field(default_factory=list)


def lineage(evaluator: Evaluator, node: Node, iteration: Iteration, position: int, item: int) -> list[Hop]:
    """Each hop after those that lead to it. Empty if there is no such row."""
    hops = _hop(evaluator, node, iteration, position, item)
    stack, order = list(hops), []
    while stack:
        order.append(hop := stack.pop())
        hop.inputs = _inputs(evaluator, hop)
        stack += hop.inputs
    return order[::-1]


def member_tags(evaluator: Evaluator, node: Node, iteration: Iteration, position: int) -> Array | None:
    """The tags of each row in a batch, where that is quick to tell."""
    while node.row_wise:
        node = node.input
    hops = _hop(evaluator, node, iteration, position, 0)
    if hops and MEMBERS in hops[0].row.columns:
        tags: Array = cell(hops[0].row.columns[MEMBERS], 0)[:, 1:]
        return tags
    if (
        not hops
        or evaluator.runs_whole(node)
        or isinstance(node, Thinned)
        or isinstance(node.row_map, OneToMany)
    ):
        return None
    earlier = _inputs(evaluator, hops[0])
    return (
        member_tags(evaluator, earlier[0].node, earlier[0].iteration, earlier[0].position)
        if earlier
        else None
    )


def _hop(evaluator: Evaluator, node: Node, iteration: Iteration, position: int, item: int) -> list[Hop]:
    rows = evaluator.rows(node, iteration, position, position + 1) if position >= 0 else []
    return [Hop(node, iteration, position, item, row) for row in rows]


def _inputs(evaluator: Evaluator, hop: Hop) -> list[Hop]:
    node, rows = hop.node, hop.node.row_map
    if evaluator.runs_whole(node) and not isinstance(rows, OneToOne | SideBySide):
        return _searched(evaluator, hop)
    if rows.has_members:
        return _members(evaluator, hop)
    if (earlier := rows.came_from(hop.position, hop.row.cursors[0].tolist())) is None:
        return _searched(evaluator, hop)
    hops = []
    for each in earlier[: len(node.inputs)]:
        iteration = Iteration() if isinstance(node, Cache) else hop.iteration
        if each.repetition and isinstance(node, Repeat):
            iteration = iteration.within(node.repetition_key(each.repetition))
        hops += _hop(evaluator, node.inputs[each.input], iteration, each.position, hop.item)
    if isinstance(rows, Interleaved):
        return [found for found in hops if _has_sources_of(hop.row, found.row)][:1]
    return hops


def _has_sources_of(row: Chunk, earlier: Chunk) -> bool:
    sources = earlier.tags[0, SOURCE:]
    return np.array_equal(sources, row.tags[0, SOURCE : SOURCE + len(sources)])


def _members(evaluator: Evaluator, hop: Hop) -> list[Hop]:
    """In a batch, the sample's own row. In any other row made of several, all of them."""
    node, item = hop.node, hop.item
    positions = cell(hop.row.columns[MEMBERS], 0)[:, 0].tolist()
    if isinstance(node, Batching):
        values = {name: cell(hop.row.columns[name], 0) for name in node.schema}
        inner = max(sum(1 for _ in members(values, node.schema)) // len(positions), 1)
        outer, item = divmod(item, inner)
        positions = [positions[min(outer, len(positions) - 1)]]
    distinct = list(dict.fromkeys(positions))[:_MOST_MEMBERS]
    return [found for at in distinct for found in _hop(evaluator, node.input, hop.iteration, at, item)]


def _searched(evaluator: Evaluator, hop: Hop) -> list[Hop]:
    """A shuffle or a sampler does not say where a row was, so its input is read until the row turns up."""
    node = hop.node
    only_chooses = all(
        isinstance(each, Selection | Repeat | Thinned | Source | Records) for each in walk(node)
    )
    if only_chooses or is_indices(node) or len(node.inputs) != 1:
        return []
    position, wanted = 0, hop.row.tags[0]
    for chunk in evaluator.pieces(node.input, hop.iteration, 0, 0):
        same = chunk.tags[:, SOURCE_ROW_ID] == wanted[SOURCE_ROW_ID]
        exact = same & (chunk.identities == hop.row.identities[0])
        for found in np.flatnonzero(same if getattr(node, "renews_identities", False) else exact)[
            :1
        ].tolist():
            return _hop(evaluator, node.input, hop.iteration, position + found, hop.item)
        position += len(chunk)
    return []
