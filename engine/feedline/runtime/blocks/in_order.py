"""A source's rows in their plain order, from any row on, with the next files already on their way."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing

from feedline.plan import Source
from feedline.plan.blocks import FILE_START, RowRun, Span
from feedline.runtime.blocks.catalog import WHOLE_FILE, Catalog
from feedline.runtime.blocks.feeds import Feed, Item, Readers
from feedline.runtime.context import Context
from feedline.storage.waiting import AT_ONCE

_FIRST_BYTES = 2**17
_LOCAL_FILES_AHEAD, _LOCAL_BYTES_AHEAD = 4, 2**19
_SLOW_DISK_SECONDS = 0.02


def runs_in_order(
    source: Source, catalog: Catalog, columns: Sequence[str], rows: range, context: Context
) -> Generator[tuple[int, RowRun], None, None]:
    """Each run with its first row. The first run may begin before `rows`, and the last end after them.

    How far it reads ahead grows with what has been used, so that a look at the first rows fetches little.
    """
    start, is_remote = rows.start, catalog.is_remote
    (number, row, mark), (count, last_mark) = catalog.seek(start), catalog.end_of(rows.stop)
    feeds: deque[Feed] = deque()
    used = finished = 0

    def items(span: Span, indexing: bool) -> Generator[Item, None, None]:
        with closing(catalog.runs(span, indexing)) as runs:
            yield from (Item(run) for run in runs if run.rows)

    def look_ahead() -> None:
        if is_remote:
            ahead = min(3 * finished + used // 2**20, AT_ONCE)
        else:  # the system reads ahead within a file, and threads would only hold up a quick disk
            ahead = _LOCAL_FILES_AHEAD * (readers.waited > _SLOW_DISK_SECONDS)
        while len(feeds) <= ahead and (file := number + len(feeds)) < count:
            ends = FILE_START if finished or feeds else mark, last_mark if file == count - 1 else None
            span = Span(file, columns, source.by_chunk, *ends)
            indexing = is_remote or row + span.start.row < start
            feeds.append(Feed(readers, items(span, indexing), min(_FIRST_BYTES + 2 * used, WHOLE_FILE)))
        budget = min(_FIRST_BYTES + 4 * used, context.memory // 4)
        for place, feed in enumerate(feeds):
            share = budget // (2 * len(feeds) if place else 2) + 1
            feed.quota = share if is_remote else min(share, _LOCAL_BYTES_AHEAD) * bool(place)
            feed.wake()

    with Readers(source, AT_ONCE + 1 if is_remote else _LOCAL_FILES_AHEAD, context.check_stop) as readers:
        while number < count:
            catalog.starts_at(number, row)
            look_ahead()
            row += 0 if finished else mark.row
            while item := feeds[0].take():
                context.check_stop()
                if row + item.run.rows > start:
                    yield row, item.run
                row, used = row + item.run.rows, used + item.run.nbytes
                look_ahead()
            feeds.popleft()
            number, finished = number + 1, finished + 1
