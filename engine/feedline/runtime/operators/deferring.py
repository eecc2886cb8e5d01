"""Row references, and the reading that they put off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from feedline.data import Array, Chunk, Column
from feedline.data import columns as col
from feedline.data.chunk import IDENTITY, INDEX, SOURCE
from feedline.plan import Map, Node, Project
from feedline.plan.deferring import ReadReferences, RowReference, reference_column
from feedline.plan.source import INDEX_COLUMN
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Operator
from feedline.runtime.operators.mapping import Pooled
from feedline.runtime.steps import apply_step

_BRANCH = 1  # a reference is a row's tags, with the branch in place of its source row id


class RowReferenceOperator(Operator[RowReference], runs=RowReference):
    """A reference keeps the row's identity as it is here, so its draws are those it would have got here."""

    self_timed = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for chunk in self.input.chunks(iteration, cursor):
            references = chunk.tags[:, [IDENTITY, _BRANCH, SOURCE, INDEX]]
            references[:, IDENTITY], references[:, _BRANCH] = (
                iteration.identify(chunk.identities),
                self.node.branch,
            )
            yield chunk.with_columns({reference_column(0): references})


class ReadReferencesOperator(Pooled[ReadReferences], runs=ReadReferences):
    def __init__(self, node: ReadReferences, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        maps = [n for group in node.groups for nodes in group.values() for n in nodes if isinstance(n, Map)]
        self.prepare([(step, before) for each in maps for step, before, _ in each.bound_steps])

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return self.transformed(iteration, cursor)

    def work(self, chunk: Chunk, iteration: Iteration, out: Array | None = None) -> Chunk:
        columns: dict[str, Column] = {}
        for number, branches in enumerate(self.node.groups):
            references = np.asarray(chunk.columns[reference_column(number)])
            parts = [
                self._made(
                    references[references[:, _BRANCH] == branch], branches[branch], Iteration(iteration.epoch)
                )
                for branch in np.unique(references[:, _BRANCH]).tolist()
            ]
            order = np.argsort(np.argsort(references[:, _BRANCH], kind="stable"))
            for name, column in Chunk.concat(parts).columns.items():
                columns[name] = col.take(column, order) if len(parts) > 1 else column
        return chunk.with_columns(columns)

    def _made(self, references: Array, nodes: Sequence[Node], iteration: Iteration) -> Chunk:
        chunk = Chunk({INDEX_COLUMN: references[:, INDEX]}, references, references[:, :0])
        for node in nodes:
            if isinstance(node, Map):
                for step, before, _ in node.bound_steps:
                    chunk = apply_step(step, before, chunk, self.context, iteration, node.whole_chunks)
            elif isinstance(node, Project):
                chunk = chunk.with_columns({name: chunk.columns[name] for name in node.columns})
            else:
                chunk = chunk.with_columns(dict(zip(node.schema, chunk.columns.values(), strict=True)))
        return chunk
