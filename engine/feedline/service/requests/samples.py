"""Pages of samples, as the grid shows them."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import TypeAlias

from feedline.data import Failure, Schema
from feedline.errors import DataError
from feedline.inspection.preview.picking import picked
from feedline.inspection.preview.sampling import Entry, Member, Probe
from feedline.inspection.views.rendering import Sample, shape_text
from feedline.notices import Notice
from feedline.plan import ENDLESS
from feedline.service.job import Job, fatal
from feedline.service.request import EngineError, Request, Target
from feedline.service.tiles import PAGE, Tile

PageKey: TypeAlias = tuple[int, int]
"""A batch and a page of its members, or 0 and a page of rows."""


@dataclass(frozen=True)
class Page:
    key: PageKey
    tiles: tuple[Tile, ...]
    schema: Schema
    batched: bool
    total: int | None
    """There are no more rows or batches than this."""
    group_size: int = 0
    title: str = ""
    errors: tuple[EngineError, ...] = ()
    """Of the bad rows that would end a run."""
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class LoadPages(Request[None]):
    """Reports each page as it is made."""

    reports = Page | list[Tile]
    target: Target
    spread: bool
    keys: tuple[PageKey, ...]
    side: int
    hurried: bool = False
    """Report the first rows of a large batch ahead of it, as a list."""

    def answer(self, job: Job) -> None:
        probe = job.probe(self.target, self.spread)
        if self.hurried and (tiles := _early_tiles(probe, self.side)):
            job.report(tiles)
        for key in self.keys:
            job.report(replace(_load_page(probe, key, self.side), notices=tuple(probe.notices())))


@dataclass(frozen=True)
class LoadRows(Request[None]):
    """Pages of the rows that a search has found. It reports each as it is made."""

    reports = Page
    target: Target
    pages: tuple[tuple[int, tuple[int, ...], tuple[int, ...]], ...]
    """Of each its number, and its rows' positions and identities."""
    side: int

    def answer(self, job: Job) -> None:
        probe = job.probe(self.target)
        for number, positions, identities in self.pages:
            key = "tiles", probe.key, positions, self.side
            if (tiles := job.cache.get(key)) is None:
                members = picked(probe, positions, identities)
                tiles = tuple(_tile(probe, member, self.side, member.position) for member in members)
                job.cache.put(key, tiles, sum(tile.nbytes for tile in tiles))
            job.report(Page((0, number), tiles, probe.schema, False, None))


def _load_page(probe: Probe, key: PageKey, side: int) -> Page:
    """Thumbnails are kept as well as rows, so going back to an earlier state decodes and scales nothing."""
    cache_key = ("page", probe.key, key, side)
    page: Page | None = probe.cache.get(cache_key)
    if page is None:
        page = _make_page(probe, key, side)
        probe.cache.put(cache_key, page, sum(tile.nbytes for tile in page.tiles))
    return page


def _early_tiles(probe: Probe, side: int) -> list[Tile]:
    """What can be shown of the first page while a large batch is still being made."""
    if probe.cache.get(("page", probe.key, (0, 0), side)) is not None:
        return []
    return [Tile.of(sample, side, str(number)) for number, sample in enumerate(probe.forerunners(PAGE))]


def _make_page(probe: Probe, key: PageKey, side: int) -> Page:
    batched = probe.is_batched
    first = key[1] * PAGE
    start, count = (key[0], 1) if batched else (first, PAGE)
    try:
        entries = probe.entries(start, start + count)
    except DataError as error:
        if not start:
            raise
        # The rows before it stay in view, and a failed cell marks where an epoch would end.
        failure = Failure(error.reason, error.place, error.node, error.origin, error.__cause__)
        failed = Tile(Sample(failure=failure), (), str(start), error.place)
        return Page(
            key, (failed,), probe.schema, batched, start + 1, 1, f"Batch {start}", fatal(probe, [failure])
        )
    total = start + len(entries) if len(entries) < count else None if probe.size == ENDLESS else probe.size
    if not entries and probe.size is None:  # a jump past the end, which is known by now
        total = bisect_left(range(start), True, key=lambda row: not probe.chunks(row, row + 1))
    if probe.size not in (None, ENDLESS) and total is not None:
        total = min(total, probe.size or 0)
    members = [member for entry in entries for member in entry.members]
    shown = members[first : first + PAGE] if batched else members
    tiles = tuple(_tile(probe, member, side, first + number) for number, member in enumerate(shown))
    errors = fatal(probe, (failure for entry in entries for failure in entry.failures))
    title = _batch_title(entries[0]) if batched and entries else ""
    schema = probe.refined_schema(entries)
    return Page(key, tiles, schema, batched, total, len(members), title, errors)


def _tile(probe: Probe, member: Member, side: int, position: int) -> Tile:
    probe.cancel.check()
    return Tile.of(probe.render(member), side, str(position), member.place)


def _batch_title(entry: Entry) -> str:
    shapes = "    ".join(f"{name}: {shape_text(value)}" for name, value in entry.values.items())
    return f"Batch {entry.position}    {shapes}"


def member_at(probe: Probe, group: int, index: int) -> Member | None:
    """The sample at an address of the grid."""
    position, item = (group, index) if probe.is_batched else (index, 0)
    members = [member for entry in probe.entries(position, position + 1) for member in entry.members]
    return members[item] if item < len(members) else None
