"""Automatic layout: data flows to the right, branches get lanes, and a long graph wraps into rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from feedline.document.model.graph import PASSES, Document, Point
from feedline.document.model.placing import GAP, NODE_WIDTH, USUAL_HEIGHT

NODE_SIZE = (NODE_WIDTH, USUAL_HEIGHT)
_ROW_GAP = 70.0
_MIN_COLUMNS = 5
_MIN_BRANCHED_WIDTH = 10 * (NODE_SIZE[0] + GAP[0])
_ASPECT = 1.7
"""Of the screen that the graph should fill."""


def layout(
    document: Document, sizes: Mapping[str, Point] | None = None, ids: Iterable[str] | None = None
) -> dict[str, Point]:
    """The top left corner of each node, or of these alone, for `edits.move`. `sizes` are (width, height)."""
    chosen = set(document.nodes if ids is None else ids)
    order = [node_id for node_id in document.order if node_id in chosen]
    rank = {node_id: position for position, node_id in enumerate(order)}
    # A chain of passes is set apart from the data, and a wire that closes a cycle does not count.
    feeds = {
        node_id: [
            wire.source
            for wire in document.wires_into(node_id)
            if wire.target_port != PASSES and rank.get(wire.source, math.inf) < rank[node_id]
        ]
        for node_id in order
    }
    size = {node_id: (sizes or {}).get(node_id, NODE_SIZE) for node_id in order}
    area = sum((width + GAP[0]) * (height + _ROW_GAP) for width, height in size.values())
    widest = max(math.sqrt(area * _ASPECT), _MIN_COLUMNS * (NODE_SIZE[0] + GAP[0]))
    positions: dict[str, Point] = {}
    top = 0.0
    for component in _components(order, feeds):
        columns = _columns(component, feeds)
        lanes = _lanes(columns, feeds)
        # Wrapped branches interleave and are hard to follow, so they get longer rows.
        room = max(widest, _MIN_BRANCHED_WIDTH) if any(lanes.values()) else widest
        for row in _rows(columns, size, room):
            top = _place(row, lanes, size, top, positions) + _ROW_GAP - GAP[1]
    return positions


def _components(order: list[str], feeds: Mapping[str, list[str]]) -> list[list[str]]:
    neighbours = {node_id: list(feeds[node_id]) for node_id in order}
    for node_id in order:
        for source in feeds[node_id]:
            neighbours[source].append(node_id)
    leader: dict[str, str] = {}
    components: dict[str, list[str]] = {}
    for node_id in order:
        pending = [node_id]
        while pending:
            if (each := pending.pop()) not in leader:
                leader[each] = node_id
                pending += neighbours[each]
        components.setdefault(leader[node_id], []).append(node_id)
    return list(components.values())


def _columns(order: list[str], feeds: Mapping[str, list[str]]) -> list[list[str]]:
    """Each node right of its inputs. A side branch, such as a second source, moves up to where it is used."""
    column: dict[str, int] = {}
    for node_id in order:
        column[node_id] = 1 + max((column[source] for source in feeds[node_id]), default=-1)
    first_use: dict[str, int] = {}
    for node_id in reversed(order):
        column[node_id] = first_use.get(node_id, column[node_id] + 1) - 1
        for source in feeds[node_id]:
            first_use[source] = min(first_use.get(source, column[node_id]), column[node_id])
    columns: list[list[str]] = [[] for _ in range(max(column.values()) + 1)]
    for node_id in order:
        columns[column[node_id]].append(node_id)
    return columns


def _lanes(columns: list[list[str]], feeds: Mapping[str, list[str]]) -> dict[str, int]:
    """A node stays in its input's lane if it can. A wire that skips columns keeps its lane free of nodes."""
    last_use = {source: k for k, column in enumerate(columns) for each in column for source in feeds[each]}
    lanes: dict[str, int] = {}
    free_from: dict[int, int] = {}
    for k, column in enumerate(columns):
        wanted = {each: min((lanes[source] for source in feeds[each]), default=math.inf) for each in column}
        lane = 0
        for node_id in sorted(column, key=wanted.__getitem__):
            lane = max(lane, int(wanted[node_id])) if feeds[node_id] else lane
            while free_from.get(lane, 0) > k:
                lane += 1
            lanes[node_id] = lane
            free_from[lane] = last_use.get(node_id, k + 1)
    return lanes


def _rows(columns: list[list[str]], size: Mapping[str, Point], widest: float) -> list[list[list[str]]]:
    """Rows of about equal length."""
    width = sum(max((size[each][0] for each in column), default=0) + GAP[0] for column in columns)
    per_row = math.ceil(len(columns) / max(round(width / widest + 0.25), 1))
    return [columns[start : start + per_row] for start in range(0, len(columns), per_row)]


def _place(
    row: list[list[str]],
    lanes: Mapping[str, int],
    size: Mapping[str, Point],
    top: float,
    into: dict[str, Point],
) -> float:
    """Returns where the next lane would start."""
    heights: dict[int, float] = {}
    for node_id in (each for column in row for each in column):
        heights[lanes[node_id]] = max(heights.get(lanes[node_id], 0), size[node_id][1])
    tops = {}
    for lane in sorted(heights):
        tops[lane], top = top, top + heights[lane] + GAP[1]
    left = 0.0
    for column in row:
        into.update((node_id, (left, tops[lanes[node_id]])) for node_id in column)
        left += max((size[node_id][0] for node_id in column), default=0) + GAP[0]
    return top
