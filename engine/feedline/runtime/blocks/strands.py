"""Fetching the rows of a `block_shuffle`. Each strand is read forwards, and holds its rows for one round."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import cast

import numpy as np

from feedline.data import Array, Chunk
from feedline.notices import Notice
from feedline.plan import Source
from feedline.plan.blocks import RowRun, Span
from feedline.runtime.blocks.catalog import WHOLE_FILE, Catalog
from feedline.runtime.blocks.feeds import Feed, Item, Readers
from feedline.runtime.blocks.lanes import LEAST_HELD_BYTES, Layout, Order, layout_of_files
from feedline.runtime.context import Context
from feedline.runtime.scheduling.pool import Task
from feedline.storage.faults import FileChangedError
from feedline.storage.waiting import READ_AHEAD

_REMOTE_THREADS, _LOCAL_THREADS = 96, 4
_FIRST_STEP, _MOST_ROWS_IN_A_STEP, _STEP_BYTES = 256, 2**15, 2**22
_SMALLEST_RUN, _LARGEST_RUN = 2**13, 2**20
_TASK_BYTES = 2**18
_COSTLY_BYTES = 2**30
_STALE = (
    "its rows are not where its index says. If it was replaced by a file of the same size, delete the "
    ".feedline-index file beside it."
)


class Blocks:
    """A source's files with all their indexes."""

    def __init__(self, source: Source, catalog: Catalog, columns: Sequence[str]) -> None:
        self._source, self._catalog, self._columns = source, catalog, columns
        self._indexes = catalog.complete()
        self._firsts = np.cumsum([0, *(index.rows for index in self._indexes)])
        self.count = int(self._firsts[-1])
        self._row_bytes = max(sum(index.size for index in self._indexes) / max(self.count, 1), 1)

    def layout(self, rows: range, window: int, lanes: int | None) -> Layout:
        files = zip(self._indexes, self._firsts, strict=False)
        marks = np.concatenate([index.marks[: -1 if index.rows else 0, 0] + first for index, first in files])
        return layout_of_files(marks, self._firsts, self._row_bytes, rows, window, lanes)

    def chunks(
        self, order: Order, positions: range, parse: Callable[[int, RowRun], Chunk], context: Context
    ) -> Iterator[Chunk]:
        """The rows at these positions. `parse` takes a run and its first row."""
        layout, is_remote, stretches = order.layout, self._catalog.is_remote, order.stretches(positions)
        self._warn_of_waste(layout, positions.step, context)
        window = layout.window * self._row_bytes
        # Short runs cost more to parse, so a small window gets some room beyond its own size.
        room = min(max(LEAST_HELD_BYTES, min(4 * window, 4 * LEAST_HELD_BYTES)), context.memory // 8)
        size = max(window / (layout.lanes * layout.strands), room / len(stretches))
        run_bytes = int(min(max(size, _SMALLEST_RUN), _LARGEST_RUN))
        threads = _REMOTE_THREADS if is_remote else _LOCAL_THREADS
        with Readers(self._source, threads, context.check_stop) as readers:
            strands = {}
            for number, places in stretches.items():
                feed = Feed(readers, self._items(order, places, run_bytes))
                feed.quota = run_bytes if is_remote else 1
                feed.wake()
                strands[number] = _Strand(feed, places.start)
            step = _FIRST_STEP
            while positions:
                now, positions = positions[:step], positions[step:]
                chunk = _gathered(order, np.arange(now.start, now.stop, now.step), strands, parse, context)
                sample = chunk.slice(0, 8)
                fitting = min(_STEP_BYTES, context.memory // 8) * len(sample) // sample.nbytes
                step = max(min(8 * step, fitting, _MOST_ROWS_IN_A_STEP), 1)
                yield chunk

    def _items(self, order: Order, places: range, run_bytes: int) -> Generator[Item, None, None]:
        while places:
            rows = order.block_at(places.start)[: len(places)]
            yield from self._block(rows, run_bytes)
            places = places[len(rows) :]

    def _block(self, rows: range, run_bytes: int) -> Iterator[Item]:
        """Its last run is held back until the count of rows is seen to be the index's."""
        number = int(np.searchsorted(self._firsts, rows.start, side="right")) - 1
        index, first, file = self._indexes[number], int(self._firsts[number]), self._catalog.files[number]
        start, stop = index.before(rows.start - first), index.after(rows.stop - first)
        row, end = first + start.row, first + (stop.row if stop else index.rows)
        is_small = (end - row) * self._row_bytes <= 2 * run_bytes
        READ_AHEAD.set(WHOLE_FILE if end == rows.stop and not stop and len(index.marks) == 2 else 0)
        span = Span(number, self._columns, self._source.by_chunk, start, stop, run_bytes)
        last = None
        with closing(cast(Generator[RowRun, None, None], self._catalog.reader.runs(span))) as runs:
            for run in runs:
                wanted = range(max(rows.start - row, 0), min(rows.stop - row, run.rows))
                item, row = Item(run, row, wanted), row + run.rows
                if wanted and row < rows.stop:
                    yield item._replace(may_pause=not is_small)
                elif wanted:
                    last = item
                    if rows.stop < end:
                        break
        if last is None or (rows.stop == end and row != end) or file.size() != index.size:
            raise FileChangedError(_STALE, place=str(file))
        yield last

    def _warn_of_waste(self, layout: Layout, ranks: int, context: Context) -> None:
        times = ranks // int(np.gcd(ranks, layout.lanes))
        if times > 1 and layout.rows * self._row_bytes > _COSTLY_BYTES:
            message = (
                f"Each of the {ranks} ranks reads {times} times its share, since block_shuffle has "
                f"{layout.lanes} lanes. Set lanes to a multiple of {ranks} before a run starts."
            )
            context.skip_log.notices.add("lanes", Notice(message, self._source.kind, self._source.origin))


class _Strand:
    def __init__(self, feed: Feed, start: int) -> None:
        self.feed = feed
        self.start = self.stop = start
        """The places of the rows that it has taken from the feed."""
        self.parts: list[Chunk] = []


def _gathered(
    order: Order,
    positions: Array,
    strands: dict[int, _Strand],
    parse: Callable[[int, RowRun], Chunk],
    context: Context,
) -> Chunk:
    numbers, places, floors = order.picks(positions)
    by_strand = np.argsort(numbers, kind="stable")
    numbers, places, floors = numbers[by_strand], places[by_strand], floors[by_strand]
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))
    touched = [strands[number] for number in numbers[edges[:-1]].tolist()]

    def parsed(items: list[tuple[_Strand, Item]]) -> list[tuple[_Strand, Chunk]]:
        return [(s, parse(first, run).slice(rows.start, rows.stop)) for s, (run, first, rows, _) in items]

    tasks: list[Task[list[tuple[_Strand, Chunk]]]] = []
    waiting: list[tuple[_Strand, Item]] = []
    size = 0
    for strand, last in zip(touched, np.maximum.reduceat(places, edges[:-1]).tolist(), strict=True):
        while strand.stop <= last and (item := strand.feed.take()):
            strand.stop += len(item.wanted)
            waiting.append((strand, item))
            if (size := size + item.run.nbytes) >= _TASK_BYTES:
                tasks.append(task := Task(partial(parsed, waiting)))
                context.pool.submit(task)
                waiting, size = [], 0
    rest = parsed(waiting)
    with context.monitor.own_time() if context.monitor else nullcontext():
        for strand, part in [*(each for task in tasks for each in task.result(context.check_stop)), *rest]:
            strand.parts.append(part)
    found = []
    for strand, start, stop in zip(touched, edges.tolist(), edges[1:].tolist(), strict=False):
        held = Chunk.concat(strand.parts)
        found.append(held.take(places[start:stop] - strand.start))
        floor = int(floors[stop - 1])
        strand.parts, strand.start = [held.slice(floor - strand.start)], floor
    back = np.empty_like(by_strand)
    back[by_strand] = np.arange(len(back))
    return Chunk.concat(found).take(back)
