"""Indexing a pipeline's files ahead of a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from feedline.errors import DataError
from feedline.plan import Node, Source, walk
from feedline.plan.blocks import BlockReader
from feedline.runtime.blocks.catalog import catalog_of
from feedline.runtime.blocks.index import FileIndex
from feedline.runtime.operators.sources import blamed
from feedline.storage import Location

Indexes: TypeAlias = Sequence[tuple[Source, Sequence[FileIndex]]]


class Indexed(NamedTuple):
    files: int
    rows: int
    published: list[Location]


def build_index(plan: Node, publish: bool = False) -> Indexed:
    """With `publish`, each folder of the data gets a hidden file from which other machines take its index."""
    files = rows = 0
    published: list[Location] = []
    for node in walk(plan):
        if isinstance(node, Source) and isinstance(node.reader, BlockReader):
            with blamed(node):
                indexes = catalog_of(node.reader).complete()
                published += catalog_of(node.reader).publish() if publish else []
            files, rows = files + len(indexes), rows + sum(index.rows for index in indexes)
    return Indexed(files, rows, published)


def indexes_of(plan: Node) -> Indexes:
    """For the tasks of a cluster, which then seek to their rows on machines that have scanned nothing."""
    build_index(plan)
    sources = (node for node in walk(plan) if isinstance(node, Source))
    return [(s, catalog_of(s.reader).complete()) for s in sources if isinstance(s.reader, BlockReader)]


def adopt(indexes: Indexes) -> None:
    for source, found in indexes:
        assert isinstance(source.reader, BlockReader)
        catalog = catalog_of(source.reader)
        if len(found) != len(catalog.files):
            reason = "this machine finds other files than the one that started the job. Check the path."
            raise DataError(reason, node=source.kind, origin=source.origin)
        catalog.indexes.update(enumerate(found))
