"""Keeps a grid filled with the pages that are in view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from PySide6.QtCore import QObject, Signal

from feedline.data import Schema
from feedline.inspection.finding.query import Query
from feedline.service.request import EngineError, Snapshot, Target
from feedline.service.requests.closer_looks import Picked
from feedline.service.requests.finding import Found, NameRows
from feedline.service.requests.samples import LoadPages, LoadRows, Page, PageKey
from feedline.service.tiles import PAGE, Tile
from feedline_studio.panels.samples.grid import Address, Grid, Group
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.cells import Cell

_KEPT_PAGES = 24
_FARTHEST = {False: 2**31, True: 200_000}
"""That a jump goes, among rows and among batches."""
_BATCHES_AHEAD = 5000
"""Each batch is laid out, so the scroll bar reaches only so far past the last one seen."""


@dataclass(frozen=True)
class Shown:
    """One node of one version of the document."""

    snapshot: Snapshot
    target: Target
    spread: bool
    query: Query = field(default_factory=Query)
    found: Found | None = None
    """The rows to show in place of all, if there is a query."""

    def at(self, address: Address) -> Picked:
        if self.found is not None and address[1] < len(self.found.positions):
            address = 0, int(self.found.positions[address[1]])
        return Picked(self.target, self.spread, address)

    def naming(self, addresses: Sequence[Address]) -> NameRows:
        if self.found is None:
            return NameRows(self.target, self.spread, tuple(addresses))
        at = [index for _, index in addresses if index < len(self.found.positions)]
        rows = tuple((0, position) for position in self.found.positions[at].tolist())
        return NameRows(self.target, False, rows, tuple(self.found.identities[at].tolist()))

    def loading(self, keys: Sequence[PageKey], side: int, hurried: bool) -> LoadPages | LoadRows:
        if (found := self.found) is None:
            return LoadPages(self.target, self.spread, tuple(keys), side, hurried)
        spans = {number: slice(number * PAGE, (number + 1) * PAGE) for _, number in keys}
        pages = tuple(
            (number, tuple(found.positions[span].tolist()), tuple(found.identities[span].tolist()))
            for number, span in spans.items()
        )
        return LoadRows(self.target, pages, side)


class Feed(QObject):
    page_arrived = Signal()
    failed = Signal(object)

    def __init__(self, grid: Grid, bridge: Bridge, channel: str) -> None:
        super().__init__(grid)
        self.grid, self._bridge, self._channel = grid, bridge, channel
        self.shown: Shown | None = None
        self.schema: Schema | None = None
        self._side = 0
        self._subject: object = None
        self._pages: dict[PageKey, list[Cell]] = {}
        self._asked: list[PageKey] = []
        self._outdated: dict[Address, Cell] = {}
        self._batches: dict[int, Group] = {}
        self._batched = False
        self._total: int | None = None
        self._reached = 0
        self._stuck = False
        grid.scrolled.connect(self._fill)

    def show(self, shown: Shown, side: int) -> None:
        """After an edit the old cells stay until new ones replace them, so that the change can be seen."""
        old, subject = self.shown, (shown.target.node, shown.spread, shown.query)
        same_rows, self._subject = subject == self._subject and bool(self.grid.groups), subject
        if old is None or not same_rows or old.snapshot is not shown.snapshot or _is_reordered(old, shown):
            self.grid.selected = set()
        self.clear()
        self._outdated = dict(self.grid.cells) if same_rows else {}
        if not same_rows:
            self.grid.current = None
            self.grid.verticalScrollBar().setValue(0)
        self.shown, self._side = shown, side
        self.grid.expect_cells()
        if shown.found is not None:
            self._total = len(shown.found.positions)
        wanted = self._missing() if same_rows else []
        self._ask([key for key in wanted if shown.found is None or not key[0]] or [(0, 0)])

    def jump(self, number: int) -> Address | None:
        """Make room for the row or batch with this number, and tell where it is or would be last."""
        if self.shown is None or not self._pages or self._total == 0:
            return None
        if (found := self.shown.found) is not None:
            return next(((0, int(at)) for at in (found.positions == number).nonzero()[0]), None)
        number = min(number, (self._total or number + 1) - 1, _FARTHEST[self._batched])
        self._reached = max(self._reached, number + 1)
        self.grid.show_cells(self._groups(), self._cells())
        return (number, 0) if self._batched else (0, number)

    def clear(self) -> None:
        self._bridge.cancel(self._channel)
        self.shown = self.schema = self._total = None
        self._pages, self._batches, self._asked, self._reached, self._stuck = {}, {}, [], 0, False

    def interrupt(self) -> None:
        """The request was stopped from outside, and must not come back by itself."""
        self._stuck, self._asked = self._stuck or bool(self._asked), []

    @property
    def waiting(self) -> bool:
        """Nothing of the subject has arrived yet."""
        return self.shown is not None and not self._pages and not self._stuck

    def _in_view(self) -> list[PageKey]:
        addresses = self.grid.in_view(margin=self.grid.viewport().height() // 4)
        return list(dict.fromkeys((group, index // PAGE) for group, index in addresses))

    def _missing(self) -> list[PageKey]:
        return [key for key in self._in_view() if key not in self._pages]

    def _fill(self) -> None:
        if self._pages and not self._stuck:
            missing = self._missing()
            if missing and not set(missing) & set(self._asked):
                self._ask(missing)

    def _ask(self, keys: list[PageKey]) -> None:
        shown, side = self.shown, self._side
        assert shown is not None
        hurried = keys[0] == (0, 0) and not self._pages and self._batched and (0, 0) in self._outdated

        self._asked = keys
        request = shown.loading(keys, side, hurried)
        self._bridge.submit(self._channel, request, self._finish, self._take, self._fail, shown.snapshot)

    def _finish(self, _: None) -> None:
        self._asked = []
        self._fill()

    def _fail(self, error: EngineError) -> None:
        self._asked, self._stuck = [], True
        self.failed.emit(error)

    def _take(self, news: Page | list[Tile]) -> None:
        if isinstance(news, Page):
            self._add(news)
        else:
            self._outdated |= {(0, index): Cell.of(tile) for index, tile in enumerate(news)}
            self.grid.show_cells(self.grid.groups, self._cells())

    def _add(self, page: Page) -> None:
        assert self.shown is not None
        if page.batched != self._batched:
            self._batched, self._outdated = page.batched, {}
        is_first = not any(self._pages.values())
        has_rows = any(cell.sample.failure is None for each in self._pages.values() for cell in each)
        cells = self._pages[page.key] = list(map(Cell.of, page.tiles))
        if page.total is not None:
            self._total = page.total if self._total is None else min(self._total, page.total)
        if page.batched and page.group_size:
            self._batches[page.key[0]] = Group(page.group_size, page.title)
        self._reached = max(self._reached, page.key[0] + 1 if page.batched else (page.key[1] + 1) * PAGE)
        if cells and not has_rows:
            self.grid.fit_to(cells)
        if is_first:
            self.schema = page.schema
        self._bridge.report_notices(self.shown.snapshot, page.notices)
        for error in page.errors:
            self._bridge.report_error(self.shown.snapshot, self.shown.target, error)
        self._forget_distant(page.key)
        if self._total == 0:
            self.grid.show_message(
                "No rows come out of this node. Check the source and any filter, take or skip."
            )
        else:
            self.grid.show_cells(self._groups(), self._cells())
        self.page_arrived.emit()

    def _forget_distant(self, near: PageKey) -> None:
        spare = [key for key in self._pages if key not in {near, *self._in_view()}]
        spare.sort(key=lambda key: (abs(key[0] - near[0]), abs(key[1] - near[1])))
        for key in spare[_KEPT_PAGES:]:
            del self._pages[key]

    def _groups(self) -> list[Group]:
        """Where the end is not known, there is always room for a little more."""
        if not self._batched:
            return [Group(self._reached + PAGE if self._total is None else self._total)]
        count = self._reached + 1 if self._total is None else min(self._reached + _BATCHES_AHEAD, self._total)
        usual = next(iter(self._batches.values()), Group(1)).count
        unseen = Group(usual, "Batch")
        return [self._batches.get(number, unseen) for number in range(count)]

    def _cells(self) -> dict[Address, Cell]:
        awaited = (at for at in self.grid.in_view() if (at[0], at[1] // PAGE) not in self._pages)
        self._outdated = {at: self._outdated[at] for at in awaited if at in self._outdated}
        fresh = (
            (((group, number * PAGE + offset), cell) for offset, cell in enumerate(page))
            for (group, number), page in self._pages.items()
        )
        return dict(chain(self._outdated.items(), chain.from_iterable(fresh)))


def _is_reordered(old: Shown, new: Shown) -> bool:
    """A scan that goes on only adds rows at the end, unless it sorts them."""
    return old.found is not new.found and new.query.order is not None
