"""The order of `block_shuffle`: arithmetic from a position in the epoch to a row of the source.

The blocks are dealt into one sequence, which is cut into lanes of equal length, and each lane into a few
strands. A round of a lane takes the next rows of each of its strands, and shuffles them. The epoch takes one
row from each lane in turn. A change to any number here changes users' epochs and voids their states.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from feedline.data import Array
from feedline.ops.dice import key_of, scramble

_LANES = (8, 24, 48, 96, 192, 384, 512, 1536)
"""Most counts of ranks divide these."""
_MOST_STRANDS_IN_A_LANE = 8
_USUAL_STRANDS, _MOST_OPEN_FILES = 96, 512
LEAST_HELD_BYTES = 2**23
_SMALL_BLOCK, _LARGE_BLOCK = 2**18, 2**20
_MOST_BLOCKS_OF_INDICES = 2**18


class Layout(NamedTuple):
    """What is the same in every epoch."""

    edges: Array
    """The first source row of each block, and then the end."""
    lanes: int
    strands: int
    """In each lane."""
    window: int

    @property
    def rows(self) -> int:
        return int(self.edges[-1] - self.edges[0])


def layout_of_files(
    marks: Array, files: Array, row_bytes: float, rows: range, window: int, lanes: int | None
) -> Layout:
    """`marks` are the source rows at which reading can start, and `files` those at which a file does."""
    starts = np.append(rows.start, marks[(marks > rows.start) & (marks < rows.stop)])
    smallest = len(rows) * row_bytes / len(starts)
    held = max(window * row_bytes, LEAST_HELD_BYTES)
    affordable = int(min(held, len(rows) * row_bytes / 4) / min(max(smallest, _SMALL_BLOCK), _LARGE_BLOCK))
    most = min(max(affordable, _USUAL_STRANDS), _LANES[-1] if smallest <= _LARGE_BLOCK else _MOST_OPEN_FILES)
    lanes, strands = _lanes_and_strands(len(starts), most, window, lanes)
    count = lanes * strands
    # A few strands can each keep a file open and read it bit by bit. Many must read a block in one go.
    block_bytes = _LARGE_BLOCK if count <= _MOST_OPEN_FILES // 2 else min(held / count, _LARGE_BLOCK)
    size = min(len(rows) / (2 * count), block_bytes / row_bytes)
    kept = np.diff(starts // max(int(size), 1), prepend=-1) > 0
    kept[np.searchsorted(starts, files[(files > rows.start) & (files < rows.stop)])] = True
    return Layout(np.append(starts[kept], rows.stop), lanes, strands, window)


def layout_of_indices(rows: range, window: int, lanes: int | None) -> Layout:
    edges = np.append(np.arange(rows.start, rows.stop, len(rows) // _MOST_BLOCKS_OF_INDICES + 1), rows.stop)
    return Layout(edges, *_lanes_and_strands(len(edges) - 1, _LANES[-1], window, lanes), window)


def _lanes_and_strands(blocks: int, most: int, window: int, lanes: int | None) -> tuple[int, int]:
    """A lane starts inside a block, whose head is then read twice, so it should have several blocks."""
    most = min(most, blocks, window // 4)
    lanes = lanes or max((count for count in _LANES if count <= min(most, blocks // 4)), default=_LANES[0])
    return lanes, min(max(most // lanes, 1), _MOST_STRANDS_IN_A_LANE)


class Picks(NamedTuple):
    """For some positions of the epoch."""

    strands: Array
    places: Array
    """In the dealt sequence."""
    floors: Array
    """No later position has a place below this in the same strand."""


class Order:
    """One pass."""

    def __init__(self, layout: Layout, key: int) -> None:
        self.layout, self._key = layout, key
        edges, lanes, strands, window = layout
        dealt = _dealt(len(edges) - 1, lanes * strands, key)
        self._lengths = lengths = (layout.rows - np.arange(lanes) + lanes - 1) // lanes
        ends = np.cumsum(lengths)[:, None]
        self._first_rows, offsets = _cut_near_heads(edges[dealt], np.diff(edges)[dealt], ends[:-1, 0])
        self._offsets = offsets
        self._cuts = ends - lengths[:, None] + lengths[:, None] * np.arange(strands + 1) // strands
        even = self._cuts[:, 1:-1]
        above = np.searchsorted(offsets, even).clip(1, len(offsets) - 1)
        nearest = offsets[above - (even - offsets[above - 1] < offsets[above] - even)]
        self._cuts[:, 1:-1] = nearest.clip(self._cuts[:, :1], ends)
        self._sizes = np.diff(self._cuts)
        self._rounds = max(-(-int(lengths[0]) // max(window // lanes, 1)), 1)

    def picks(self, positions: Array) -> Picks:
        turns, lanes = np.divmod(positions, self.layout.lanes)
        rounds, before, after = self._round_of(lanes, turns)
        ends, rows = np.cumsum(after - before, axis=1), np.arange(len(positions))
        keys = scramble(rounds * self.layout.lanes + lanes, key_of(self._key, 3))
        slots = _permuted(turns - before.sum(axis=1), ends[:, -1], keys)
        strands = (ends <= slots[:, None]).sum(axis=1)
        starts = self._cuts[lanes, strands]
        places = starts + after[rows, strands] - (ends[rows, strands] - slots)
        return Picks(lanes * self.layout.strands + strands, places, starts + before[rows, strands])

    def source_rows(self, places: Array) -> Array:
        blocks = np.searchsorted(self._offsets, places, side="right") - 1
        rows: Array = self._first_rows[blocks] + places - self._offsets[blocks]
        return rows

    def stretches(self, positions: range) -> dict[int, range]:
        """For each strand that these positions may touch, the places that they may have in it."""
        count = self.layout.lanes
        period = count // int(np.gcd(positions.step, count))
        firsts = np.array(positions[:period], np.int64)
        lasts = firsts + (positions[-1] - firsts) // (period * positions.step) * (period * positions.step)
        lanes = firsts % count
        starts = self._cuts[lanes, :-1] + self._round_of(lanes, firsts // count)[1]
        stops = self._cuts[lanes, :-1] + self._round_of(lanes, lasts // count)[2]
        strands = lanes[:, None] * self.layout.strands + np.arange(self.layout.strands)
        found = zip(*(each.ravel().tolist() for each in (strands, starts, stops)), strict=True)
        return {strand: range(start, stop) for strand, start, stop in found if start < stop}

    def block_at(self, place: int) -> range:
        """The source rows from a place to the end of its block."""
        block = int(np.searchsorted(self._offsets, place, side="right")) - 1
        shift = int(self._first_rows[block] - self._offsets[block])
        return range(place + shift, int(self._offsets[block + 1]) + shift)

    def _round_of(self, lanes: Array, turns: Array) -> tuple[Array, Array, Array]:
        """The round of each lane's n-th row, and the rows that each strand has given before and after it."""
        sizes = self._sizes[lanes]
        rounds = turns * self._rounds // self._lengths[lanes]  # rounding can only have put it too early
        after = (rounds[:, None] + 1) * sizes // self._rounds
        late = np.flatnonzero(after.sum(axis=1) <= turns)
        while len(late):
            rounds[late] += 1
            after[late] = (rounds[late, None] + 1) * sizes[late] // self._rounds
            late = late[after[late].sum(axis=1) <= turns[late]]
        return rounds, rounds[:, None] * sizes // self._rounds, after


def _dealt(blocks: int, hands: int, key: int) -> Array:
    """The blocks, hand after hand. Those in use at one time are spread evenly over the source."""
    depth = -(-blocks // hands)
    cells = np.arange(hands * depth, dtype=np.int64).reshape(hands, depth)
    grid = np.full(hands * depth, -1, np.int32)
    grid[np.arange(blocks) * len(grid) // blocks] = np.arange(blocks)
    table = grid.reshape(hands, depth)
    for axis in (1, 0):
        table = np.take_along_axis(table, np.argsort(scramble(cells, key_of(key, axis)), axis), axis)
    dealt: Array = table[table >= 0]
    return dealt


def _cut_near_heads(first_rows: Array, sizes: Array, cuts: Array) -> tuple[Array, Array]:
    """The blocks' first rows and places, where each that two lanes share gives the smaller part its head.

    Whoever needs the tail of a compressed file must read its head too, so that part is fetched twice.
    """
    offsets = np.append(0, np.cumsum(sizes))
    cuts = cuts[cuts < offsets[-1]]
    blocks, firsts, counts = np.unique(np.searchsorted(offsets, cuts, side="right") - 1, True, False, True)
    cuts = cuts[firsts]
    heads = offsets[blocks + 1] - cuts
    is_turned = (counts == 1) & (2 * heads < sizes[blocks])
    blocks, cuts, heads = blocks[is_turned], cuts[is_turned], heads[is_turned]
    starts = first_rows[blocks]
    first_rows[blocks] += heads
    return np.insert(first_rows, blocks + 1, starts), np.insert(offsets, blocks + 1, cuts)


def _permuted(numbers: Array, sizes: Array, keys: Array) -> Array:
    """Each key's own permutation of the numbers below its size, with no table of it.

    The steps permute the numbers of so many bits, and are repeated for those that land past the size.
    """
    bits: Array = np.maximum(np.frexp(sizes)[1], 4).astype(np.uint64)
    masks: Array = (np.uint64(1) << bits) - np.uint64(1)
    shifts: Array = bits >> np.uint64(1)
    result: Array = numbers.astype(np.uint64)
    todo: Array = np.arange(len(numbers))
    while len(todo):
        values, key, mask, shift = result[todo], keys[todo], masks[todo], shifts[todo]
        for turn in map(np.uint64, (0, 11, 22, 33)):
            values = (values * (key >> turn + np.uint64(5) | np.uint64(1)) + (key >> turn)) & mask
            values ^= values >> shift
        result[todo] = values
        todo = todo[values.view(np.int64) >= sizes[todo]]
    return result.view(np.int64)
