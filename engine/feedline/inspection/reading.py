"""One pass over all rows of a plan, for a scan that a bad row must not end."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from feedline.data import Array, Chunk
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.sampling import Probe
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Project, Source, Take
from feedline.plan.control import without_caches
from feedline.plan.options import Options
from feedline.runtime.tree import ExecutionTree

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

SourceOf: TypeAlias = Callable[[int], Source | None]
"""From the number in a row's tags to its source."""


@dataclass(frozen=True)
class RowStream:
    """Bad rows come as failed cells. No cache is filled."""

    options: Options
    cancel: Cancel
    processes: ProcessPool | None = None
    epoch: int = 0

    def chunks(self, plan: Node) -> Iterator[Chunk]:
        return (chunk for chunk, _ in self.read(self.pipeline(plan)))

    def tags(self, plan: Node) -> Iterator[tuple[Array, SourceOf]]:
        """Which rows it gives, with as little reading as that takes."""
        # Taking all of the rows makes the passes put the reading last, where it can be left off.
        bare = self.pipeline(Take(2**62).over(Project(list(plan.schema)[:1]).over(plan))).optimized()
        while bare.row_wise:
            bare = bare.input
        return ((chunk.tags, source_of) for chunk, source_of in self.read(self.pipeline(bare, passes=False)))

    def probe(self, plan: Node, cache: ResultCache) -> Probe:
        return Probe(
            self.pipeline(plan), self.epoch, cache=cache, processes=self.processes, cancel=self.cancel
        )

    def read(self, pipeline: Pipeline) -> Generator[tuple[Chunk, SourceOf], None, None]:
        tree = ExecutionTree(pipeline, start=self.epoch, keep_failures=True, processes=self.processes)
        with tree, self.cancel.calling(tree.close):
            for chunk in tree.chunks():
                yield chunk, tree.context.source_of

    def pipeline(self, plan: Node, passes: bool = True) -> Pipeline:
        options = self.options.replace(on_error="skip", max_skipped=2**62, purpose="train")
        return Pipeline(without_caches(plan), options, None if passes else ())
