"""What a recipe must know about the rows that it is attached to."""

from __future__ import annotations

from dataclasses import dataclass

from feedline.document.building.recipes import Rows
from feedline.document.model.excluding import before_excludes
from feedline.document.model.values import to_json
from feedline.plan import Source, walk
from feedline.plan.source import IndexedReader
from feedline.service.job import Job
from feedline.service.request import Request


@dataclass(frozen=True)
class DescribeRows(Request[Rows]):
    node: str
    port: str

    def answer(self, job: Job) -> Rows:
        from feedline.layouts import validation_params

        plan = job.build_for(self.node).plan_at(self.node, self.port)
        sources = [node for node in walk(plan) if isinstance(node, Source)]
        is_stream = not all(isinstance(source.reader, IndexedReader) for source in sources)
        other = None
        if len(sources) == 1 and sources[0].origin == before_excludes(job.document, self.node):
            other = validation_params(type(sources[0]), sources[0].arguments())
        return Rows(plan.schema, is_stream, other and to_json(other))
