"""What to try against a bottleneck, told from the op's traits and its place in the pipeline."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from feedline.data import Schema
from feedline.inspection.profiling.remedies import AddCache, EnablePasses, Remedy, SetParam
from feedline.ops import Transform
from feedline.ops.function import Python
from feedline.passes.order import default_passes, switched
from feedline.passes.pipeline import Pipeline
from feedline.plan import (
    ENDLESS,
    Cache,
    Filter,
    IndexedReader,
    Map,
    Node,
    Repeat,
    Shuffle,
    Skip,
    Source,
    Take,
    walk,
)
from feedline.plan.batching import Batching, PaddedBatch
from feedline.plan.block_shuffle import BlockShuffle
from feedline.plan.mapping import FunctionNode
from feedline.roles import role_of
from feedline.runtime.monitor import NodeStats
from feedline.runtime.scheduling.pool import usable_cpus
from feedline.storage import Location

_SCALED_DECODE = "scaled_decode"


@dataclass(frozen=True)
class Advice:
    text: str
    remedy: Remedy | None = None
    """The edit of the document that follows it, if there is just one way."""


CONSUMER_ADVICE = Advice("A faster pipeline would gain nothing. Speed up what reads the rows.")


@dataclass(frozen=True, eq=False)
class Site:
    """An op as the user drew it: a node, or one step of a map."""

    name: str
    origin: str
    op: Node | Transform
    columns: tuple[str, ...]
    before: Schema
    after: Schema
    inputs: tuple[Site, ...]

    def upstream(self) -> list[Site]:
        found, seen = [self], {self}
        for site in found:
            fresh = [each for each in dict.fromkeys(site.inputs) if each not in seen]
            seen.update(fresh)
            found += fresh
        return found[1:]


class Advisor:
    def __init__(self, pipeline: Pipeline) -> None:
        self._options = pipeline.options
        self._sites = _sites(pipeline.plan)
        self._by_origin = {site.origin: site for site in self._sites if site.origin}
        self._positions = {site: position for position, site in enumerate(self._sites)}
        self._next = {feeding: site for site in self._sites for feeding in site.inputs}
        self._unused = _unused_passes(pipeline)

    def site_of(self, stats: NodeStats) -> Site | None:
        return self._by_origin.get(stats.origin) or next(
            (s for s in self._sites if s.name == stats.name), None
        )

    def position(self, stats: NodeStats) -> int:
        site = self.site_of(stats)
        return len(self._sites) if site is None else self._positions[site]

    def advice(self, stats: NodeStats, workers: int) -> tuple[Advice, ...]:
        """The most promising first."""
        site = self.site_of(stats)
        found = list(self._passes())
        if site is not None:
            rules = self._function, self._decoding, self._resizing, self._caching, self._moving_rows
            found += [each for rule in rules for each in rule(site)]
            found[:0] = self._filling(site)
        cpus = usable_cpus()
        if stats.parallel and workers < cpus:
            text = f"Use more workers: {workers} of {cpus} CPUs are at work."
            found.insert(0, Advice(text, SetParam(f"Use {cpus} workers", None, "workers", cpus)))
        elif stats.parallel and not found:
            found.append(
                Advice("Every CPU has a worker, so it takes a cheaper op or more CPUs to go faster.")
            )
        return tuple(found)

    def storage_advice(self, stats: NodeStats) -> tuple[Advice, ...]:
        site = self.site_of(stats)
        if site is None or not isinstance(site.op, Source):
            return ()
        reader, found = site.op.reader, list(self._filling(site))
        is_remote = any(Location(file).is_remote for file in reader.files()[:1])
        if is_remote and not self._options.local_copy_mb:
            remedy = SetParam("Keep up to 10 GB", None, "local_copy_mb", 10_240)
            found.append(Advice("Keep a local copy, so that later epochs read this machine's disk.", remedy))
        if isinstance(reader, IndexedReader):
            found.append(Advice("Each row is fetched on its own. Write the rows as a few large shards."))
        return (*found, Advice("Run nearer to the data, or copy it to a faster disk."))

    def _downstream(self, site: Site) -> list[Site]:
        found = []
        while site in self._next:
            found.append(site := self._next[site])
        return found

    def _passes(self) -> Iterator[Advice]:
        if exact := tuple(kind for kind in self._unused if kind != _SCALED_DECODE):
            text = f"Enable the default passes that are off and would apply here: {', '.join(exact)}."
            yield Advice(f"{text} They change no output.", EnablePasses("Enable them", exact))

    def _filling(self, site: Site) -> Iterator[Advice]:
        caches = (each.op for each in self._downstream(site) if isinstance(each.op, Cache))
        if any(cache.input.size != ENDLESS for cache in caches):
            yield Advice(f"This run had to fill the cache. Once it is full, epochs skip {site.name}.")

    def _function(self, site: Site) -> Iterator[Advice]:
        if not isinstance(site.op, Python | FunctionNode):
            return
        if not (site.op.processes or self._options.processes or self._options.timeout):
            yield Advice(
                "Set processes=True. In training it runs in threads, where Python code takes turns.",
                SetParam("Use processes", site.origin, "processes", True),
            )
        dropping = next((s for s in self._downstream(site) if isinstance(s.op, Filter | Skip | Take)), None)
        if not site.op.pure:
            gain = (
                f"skip it for the rows that {dropping.name} drops" if dropping else "move or skip its calls"
            )
            yield Advice(
                f"If its result depends on its arguments alone, set pure=True, so that passes may {gain}.",
                SetParam("Mark as pure", site.origin, "pure", True),
            )
        yield Advice(
            "Where a built-in transform does the same, use it: it needs no Python call for each row."
        )

    def _decoding(self, site: Site) -> Iterator[Advice]:
        # A resize that is fused with the decoding shares its cost.
        if not (_decodes(site) or (_shrinks(site) and any(map(_decodes, site.inputs)))):
            return
        if _SCALED_DECODE in self._unused:
            yield Advice(
                "Enable scaled_decode, to decode large JPEG files at a reduced size. It changes pixels.",
                EnablePasses("Enable scaled_decode", (_SCALED_DECODE,)),
            )
        yield Advice("Store the images at about the size that you train on: decoding costs by the pixel.")

    def _resizing(self, site: Site) -> Iterator[Advice]:
        if _pixels(site.before, site.columns) is None or _shrinks(site):
            return
        later = (s for s in self._downstream(site) if s.columns[:1] == site.columns[:1] and _shrinks(s))
        if (shrinking := next(later, None)) is not None:
            yield Advice(
                f"Move {shrinking.name} ahead of {site.name}, to work on fewer pixels. It changes results."
            )

    def _caching(self, site: Site) -> Iterator[Advice]:
        """Of a random op, only the decoding before it can be saved."""
        if not _is_steady(site):
            site = next(filter(_decodes, site.upstream()), site)
        if isinstance(site.op, Batching | Shuffle):
            return
        part = [site, *site.upstream()]
        shuffles = [each for each in part if isinstance(each.op, Shuffle)]
        later = self._downstream(site)
        if not all(_is_steady(each) for each in part if each not in shuffles) or any(
            isinstance(each.op, Cache | BlockShuffle) for each in (*part, *later)
        ):
            return
        last = site
        # Going on while the dtype stays keeps a resized image, but not one grown into floats.
        for each in later:
            if not (isinstance(each.op, Transform) and _is_steady(each) and _keeps_dtypes(each)):
                break
            last = each
        text = f"Add a cache after {last.name}, if its rows fit in memory or on disk"
        if shuffles:
            yield Advice(
                f"{text}, and move {shuffles[0].name} after that. Later epochs then start from there."
            )
        else:
            yield Advice(
                f"{text}. Nothing up to there is random, so later epochs start from there.",
                AddCache("Add a cache", last.origin),
            )

    def _moving_rows(self, site: Site) -> Iterator[Advice]:
        if isinstance(site.op, Source):
            yield Advice("Keep only the columns that you need with project, and the data on a local disk.")
        elif isinstance(site.op, PaddedBatch):
            yield Advice("Use bucket_by_length, which leaves less padding to write.")
        elif isinstance(site.op, Batching):
            yield Advice("Batching copies each byte. Use smaller dtypes, or for tiny rows larger batches.")
        elif isinstance(site.op, Shuffle):
            yield Advice(f"Move {site.name} right after the source, where it has the least to hold and move.")


def _sites(plan: Node) -> list[Site]:
    sites: list[Site] = []
    last: dict[int, tuple[Site, ...]] = {}
    for node in walk(plan):
        feeding = tuple(site for child in node.inputs for site in last[id(child)])
        if isinstance(node, Map):
            for step, before, after in node.bound_steps:
                feeding = (
                    Site(step.name, step.origin, step.transform, step.columns, before, after, feeding),
                )
                sites += feeding
        else:
            before = node.input.schema if node.inputs else Schema()
            feeding = (Site(node.kind, node.origin, node, (), before, node.schema, feeding),)
            sites += feeding
        last[id(node)] = feeding
    return sites


def _unused_passes(pipeline: Pipeline) -> list[str]:
    """The passes that are off, and would change this plan."""
    defaults = default_passes()
    chosen = defaults if pipeline.passes is None else pipeline.passes
    present = {each.kind for each in chosen}
    off = [kind for kind in (*(each.kind for each in defaults), _SCALED_DECODE) if kind not in present]
    stages = replace(pipeline, passes=switched(chosen, off, ())).stages()
    return [stage.applied.kind for stage in stages if stage.applied.kind in off and stage.result.modified]


def _is_steady(site: Site) -> bool:
    """Whether it gives the same rows in every epoch, and they end."""
    if isinstance(site.op, Node) and (isinstance(site.op, Repeat) or site.op.size == ENDLESS):
        return False
    return not site.op.is_random and site.op.is_pure


def _decodes(site: Site) -> bool:
    return isinstance(site.op, Transform) and site.op.accepts[:1] == ("encoded_image",)


def _keeps_dtypes(site: Site) -> bool:
    return [spec.dtype for spec in site.before.values()] == [spec.dtype for spec in site.after.values()]


def _pixels(schema: Schema, columns: tuple[str, ...]) -> float | None:
    """The values in the image that a step works on: infinite if that varies, and None if it is no image."""
    spec = schema.get(columns[0]) if columns else None
    if spec is None or not role_of(spec).is_decoded_image:
        return None
    shape = (spec.shape or (-1,))[spec.batch_dims :]
    return math.inf if -1 in shape else math.prod(shape)


def _shrinks(site: Site) -> bool:
    before, after = _pixels(site.before, site.columns), _pixels(site.after, site.columns)
    return before is not None and after is not None and after < before
