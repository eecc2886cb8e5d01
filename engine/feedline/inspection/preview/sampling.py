"""Samples of a pipeline, by position."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from feedline.data import Chunk, Failure, Row, Schema, TensorSpec
from feedline.data.columns import cell, spec_of, to_public
from feedline.data.spec import is_batched
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache, content_keys
from feedline.inspection.preview.evaluator import Evaluator, PreviewContext, without_members
from feedline.inspection.preview.lineage import member_tags
from feedline.inspection.preview.spreading import spread as spread_over
from feedline.inspection.views.rendering import Sample, members, render
from feedline.notices import COLLECTING, Notice
from feedline.ops.stopping import ONLY_LOOKING, STOP_WANTED
from feedline.passes.order import pass_named
from feedline.passes.pipeline import Pipeline
from feedline.plan import Batch, Cache, DeviceQueue, IndexedReader, Map, Node, Project, Repeat, Source, walk
from feedline.plan.batching import Padding
from feedline.plan.node import rewrite
from feedline.plan.options import Options
from feedline.plan.streams import settle_streams
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.runtime.context import source_notice
from feedline.runtime.iteration import Iteration
from feedline.runtime.scheduling.pool import usable_cpus

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

_MOST_WORKERS = 4


@dataclass(frozen=True)
class Member:
    """One sample: a row, or one of the rows in a batch."""

    values: Mapping[str, Any]
    position: int
    item: int
    place: str
    """Its file or source row, if known."""


@dataclass(frozen=True)
class Entry:
    """One row or batch. Its arrays are shared with the cache, so they must not be changed."""

    position: int
    values: Mapping[str, Any]
    """A cell that could not be made is a Failure."""
    members: Sequence[Member]

    @property
    def failures(self) -> list[Failure]:
        return [value for value in self.values.values() if isinstance(value, Failure)][:1]

    def row(self) -> Row:
        """As training gets it. Raises the error of a bad row."""
        for failure in self.failures:
            raise failure.error()
        return {name: to_public(value) for name, value in self.values.items()}


class Probe:
    """Reads a pipeline's rows by position. It holds no thread or file between calls.

    The rows are, bit for bit, those that training gets in `epoch`, with a failed cell for each bad one.
    With `spread` they come from all over the sources instead, and batches are made of those rows.
    Probes that share a `cache` make again only what lies downstream of where their plans differ.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        epoch: int = 0,
        *,
        spread: bool = False,
        cache: ResultCache | None = None,
        processes: ProcessPool | None = None,
        cancel: Cancel | None = None,
    ) -> None:
        self.pipeline, self.iteration = pipeline, Iteration(epoch)
        self.cache, self.cancel = cache or ResultCache(), cancel or Cancel()
        self._processes = processes
        self.plain_plan = _plain(pipeline)
        """The rows in order, from a plan that all passes can still work on."""
        plan = _prepared(self.plain_plan, pipeline.options)
        self.plan = spread_over(plan) if spread else plan
        self.schema = self.plan.schema
        self.size = self.plan.size
        """A count, ENDLESS or None. Where bad rows are skipped it is an upper bound."""
        self.is_batched = is_batched(self.schema)

    def with_options(self, options: Options) -> Probe:
        """Of the same rows in order, with the same cache."""
        pipeline = replace(self.pipeline, options=options)
        shared: dict[str, Any] = {"cache": self.cache, "processes": self._processes, "cancel": self.cancel}
        return Probe(pipeline, self.iteration.epoch, **shared)

    @cached_property
    def key(self) -> Hashable:
        """Equal for probes that give the same."""
        options = self.pipeline.options
        settings = options.seed, options.on_error, options.max_skipped, options.timeout
        return content_keys(self.plan)[id(self.plan)], settings, self.iteration

    @contextmanager
    def evaluator(self) -> Iterator[Evaluator]:
        options = self.pipeline.options
        workers = min(options.workers or usable_cpus(), _MOST_WORKERS)
        context = PreviewContext(self.plan, options.replace(workers=workers), self._processes)
        notices = context.skip_log.notices
        outer, collecting = STOP_WANTED.set(lambda: context.stopped), COLLECTING.set(notices)
        looking = ONLY_LOOKING.set(True)
        try:
            with (
                closing(Evaluator(self.plan, context, self.cache)) as evaluator,
                self.cancel.calling(context.stop),
            ):
                yield evaluator
        finally:
            STOP_WANTED.reset(outer)
            COLLECTING.reset(collecting)
            ONLY_LOOKING.reset(looking)
            for key, notice in list(notices.found.items()):  # cached rows will not give them again
                kept = self._notice_keys.get(notice.origin, ("notices", self.key))
                self.cache.put(kept, {key: notice, **(self.cache.get(kept) or {})})

    def notices(self) -> list[Notice]:
        """What its sources passed over, and what its ops have said of the rows made so far."""
        sources = (source_notice(node) for node in walk(self.pipeline.plan) if isinstance(node, Source))
        kept = (self.cache.get(key) or {} for key in (*self._notice_keys.values(), ("notices", self.key)))
        return list(dict.fromkeys([*filter(None, sources), *(n for each in kept for n in each.values())]))

    @cached_property
    def _notice_keys(self) -> dict[str, Hashable]:
        """Where each document node's notices are cached."""
        keys = content_keys(self.plan)
        return {
            part.origin: ("notices", keys[id(node)])
            for node in walk(self.plan)
            for part in (node.steps if isinstance(node, Map) else [node])
            if part.origin
        }

    def chunks(self, start: int, stop: int) -> list[Chunk]:
        """The rows from `start` up to `stop`, or to the end, by column."""
        with self.evaluator() as evaluator:
            return [
                without_members(chunk) for chunk in evaluator.rows(self.plan, self.iteration, start, stop)
            ]

    def entries(self, start: int, stop: int) -> list[Entry]:
        """The rows from `start` up to `stop`, or to the end."""
        with self.evaluator() as evaluator:
            chunks = evaluator.rows(self.plan, self.iteration, start, stop)
            rows = (chunk.slice(row, row + 1) for chunk in chunks for row in range(len(chunk)))
            return [self._entry(evaluator, position, row) for position, row in enumerate(rows, start)]

    def first_members(self, count: int) -> list[Member]:
        """So many samples, from as many batches as that takes."""
        found: list[Member] = []
        while len(found) < count:
            start = found[-1].position + 1 if found else 0
            entries = self.entries(start, start + (1 if self.is_batched else count - len(found)))
            if not entries or not entries[-1].members:
                break
            found += islice((member for entry in entries for member in entry.members), count - len(found))
        return found

    def forerunners(self, count: int) -> list[Sample]:
        """The first rows of a larger first batch, which are ready long before it is. Else none."""
        node = self.plan
        while isinstance(node, Repeat):
            node = node.input
        if not isinstance(node, Batch) or node.batch_size < 2 * count or is_batched(node.input.schema):
            return []
        with self.evaluator() as evaluator:
            chunks = evaluator.rows(node.input, self.iteration, 0, count)
        rows = (chunk.slice(row, row + 1) for chunk in chunks for row in range(len(chunk)))
        return [render(values_of(row), node.input.schema) for row in rows if not row.failures()]

    def render(self, member: Member) -> Sample:
        return render(member.values, self.schema, self._pad_values)

    def refined_schema(self, entries: Sequence[Entry]) -> Schema:
        """The schema, with what inference cannot know taken from these rows."""
        good = [entry.values for entry in entries if not entry.failures]
        return Schema(
            (name, _refined(spec, [row[name] for row in good])) for name, spec in self.schema.items()
        )

    @cached_property
    def _pad_values(self) -> dict[str, Any]:
        return pad_values(self.plan)

    def _entry(self, evaluator: Evaluator, position: int, row: Chunk) -> Entry:
        values, place = values_of(row), evaluator.context.place
        if not self.is_batched:
            return Entry(position, values, [Member(values, position, 0, place(row.tags[0]))])
        parts, tags = (
            list(members(values, self.schema)),
            member_tags(evaluator, self.plan, self.iteration, position),
        )
        places = [""] * len(parts) if tags is None or len(tags) != len(parts) else list(map(place, tags))
        return Entry(position, values, [Member(part, position, k, places[k]) for k, part in enumerate(parts)])


def values_of(row: Chunk) -> dict[str, Any]:
    return {name: cell(column, 0) for name, column in without_members(row).columns.items()}


def pad_values(plan: Node) -> dict[str, Any]:
    """What the last batching upstream pads with, for each column whose length varies."""
    while plan.inputs and not isinstance(plan, Padding):
        plan = plan.input
    if not isinstance(plan, Padding):
        return {}
    padded, shaped = {}, getattr(plan, "pad_shape", {})
    for name, spec in plan.input.schema.items():
        if spec.shape is None or -1 in spec.shape or name in shaped:
            value = None if spec.dtype is None else plan.value_for(name, spec.dtype)
            padded[name] = value if value is not None else "" if spec.is_text else 0
    return padded


def _refined(spec: TensorSpec, values: Sequence[Any]) -> TensorSpec:
    if not values or (spec.dtype is not None and spec.shape is not None):
        return spec
    seen = [spec_of(value) for value in values]
    shapes = {each.shape or () for each in seen}
    shape = spec.shape
    if shape is None and len({len(each) for each in shapes}) == 1:
        shape = tuple(sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes, strict=True))
    return spec.replace(dtype=seen[0].dtype if spec.dtype is None else spec.dtype, shape=shape)


def _plain(pipeline: Pipeline) -> Node:
    """The same rows, from a plan whose transforms stay apart, so that each has its own cached rows.

    Exact passes change no byte, so the pipeline's own are run only if one of them may.
    """
    own = pipeline.passes or ()
    if any(each.approximate or not type(each).__module__.startswith("feedline.") for each in own):
        plan = pipeline.optimized()
    else:
        plan = settle_streams(pipeline.plan)
    return rewrite(plan, _simplified)


def _prepared(plan: Node, options: Options) -> Node:
    passes = tuple(map(pass_named, ("push_down", "whole_chunks")))
    return rewrite(Pipeline(plan, options, passes).optimized(), _by_index)


def _simplified(node: Node) -> Node:
    if isinstance(node, VocabularyBuilder):
        return Project(list(node.schema), origin=node.origin).over(node.input)
    if isinstance(node, Cache):  # a preview must neither wait for a cache to fill nor write one
        freezes = any(each.is_random for each in walk(node))
        return Cache(origin=node.origin).over(node.input) if freezes else node.input
    return node.input if isinstance(node, DeviceQueue) or (node.does_nothing and not node.row_wise) else node


def _by_index(node: Node) -> Node:
    return Map.reading(node) if isinstance(node, Source) and isinstance(node.reader, IndexedReader) else node
