"""Each node's schema, size, error and thumbnails."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from feedline.data import Schema
from feedline.document.building.built import Build
from feedline.document.files.loading import code_of
from feedline.errors import DataError, FeedlineError
from feedline.inspection.preview.sampling import Entry, Probe
from feedline.inspection.views.rendering import Sample
from feedline.notices import Notice
from feedline.runtime import probing
from feedline.service.job import Job, fatal, gives_rows
from feedline.service.request import EngineError, Request, Target
from feedline.service.tiles import Thumbnail, Tile

_THUMBNAILS = 4
_THUMBNAIL_SIDE, _MOST_SKIPPED = 96, 16


@dataclass(frozen=True)
class Outline:
    """What building tells about a node, without reading a row."""

    key: str
    """It changes whenever the node's rows may. Empty for a node that gives none."""
    schema: Schema | None = None
    size: int | None = None
    error: EngineError | None = None
    blocked: bool = False
    busy: bool = False
    """It waits for a vocabulary to be built."""


@dataclass(frozen=True)
class FirstRows:
    """What a node's first rows tell."""

    target: Target
    thumbnails: tuple[Thumbnail, ...] = ()
    text: str = ""
    """It stands in where there are no pictures."""
    schema: Schema | None = None
    """None if no row could be read."""
    size: int | None = None
    errors: tuple[EngineError, ...] = ()
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Outlines(Request[dict[str, Outline]]):
    """A first answer is sent ahead, since the `scans` that build vocabularies may take long."""

    reports = dict[str, Outline]
    output: str | None
    scans: bool

    def answer(self, job: Job) -> dict[str, Outline]:
        if any(map(code_of, job.document.nodes.values())):
            job.processes.warm()
        found = _outlines(job.build(vocabularies=False), self.output, self.scans)
        if any(each.busy for each in found.values()):
            job.report(found)
            found = _outlines(job.build(), self.output, self.scans)
        return found


@dataclass(frozen=True)
class Thumbnails(Request[None]):
    """For each node, it reports the id on starting, and then what it found."""

    reports = str | FirstRows
    targets: tuple[Target, ...]

    def answer(self, job: Job) -> None:
        for target in self.targets:
            job.report(target.node)
            try:
                job.report(_first_rows(job, target))
            except FeedlineError as error:
                job.report(FirstRows(target, errors=(EngineError.of(error),)))


def _outlines(build: Build, output: str | None, scans: bool) -> dict[str, Outline]:
    found, problems = {}, build.problems
    # Where a node leads to several Outputs the chosen one matters; that is cheaper said once than per node.
    settings = repr((output, [(options, passes) for options, passes in build.settings.values()]))
    for node in build.results:
        if (own := problems.get(node)) is not None:
            found[node] = Outline("", error=EngineError.of(own.error))
        elif (held_up := build.problem_at(node)) is not None:
            busy = held_up.kind == "deferred" and scans
            found[node] = Outline("", blocked=not busy, busy=busy)
        elif gives_rows(build, node):
            plan = build.plan_at(node)
            found[node] = Outline(build.product_at(node).key + settings, plan.schema, plan.size)
        else:
            found[node] = Outline("")
    return found


def _first_rows(job: Job, target: Target) -> FirstRows:
    probe = job.probe(target)
    cache_key = ("thumbnails", probe.key)
    if (kept := probe.cache.get(cache_key)) is None:
        entries, errors = _first_entries(probe)
        members = [member for entry in entries for member in entry.members][:_THUMBNAILS]
        tiles = [Tile.of(probe.render(member), _THUMBNAIL_SIDE) for member in members]
        images = tuple(tile.images[0] for tile in tiles if tile.images)
        text = "" if images else "\n".join(_summary(tile.sample) for tile in tiles[:3])
        text = text if tiles or errors else "no rows"
        kept = images, text, probe.refined_schema(entries), probing.size(probe.pipeline), errors
        probe.cache.put(cache_key, kept, sum(tile.nbytes for tile in tiles))
    return replace(FirstRows(target, *kept), notices=tuple(probe.notices()))


def _first_entries(probe: Probe) -> tuple[list[Entry], tuple[EngineError, ...]]:
    """Past any bad rows, and their errors. One bad file must not blank the nodes after it."""
    count = 1 if probe.is_batched else _THUMBNAILS
    try:
        entries = probe.entries(0, count)
        errors = fatal(probe, (failure for entry in entries for failure in entry.failures))
    except DataError as error:
        entries, errors = [], (EngineError.of(error),)
    if errors and all(entry.failures for entry in entries):
        lenient = probe.with_options(
            probe.pipeline.options.replace(on_error="skip", max_skipped=_MOST_SKIPPED)
        )
        with suppress(DataError):
            found = lenient.entries(0, 1 if probe.is_batched else _MOST_SKIPPED)
            entries = [entry for entry in found if not entry.failures] or entries
    return entries, errors


def _summary(sample: Sample) -> str:
    text = "bad row" if sample.failure else " · ".join(field.text[:80] for field in sample.fields[:6])
    return " ".join(text.split())[:120]
