"""A shuffle for data that does not fit in memory. It changes how a source is read."""

from __future__ import annotations

from feedline.data import Schema
from feedline.errors import PlanError
from feedline.ops import param
from feedline.plan.blocks import BlockReader
from feedline.plan.mapping import Map
from feedline.plan.node import Node, RandomNode, chain
from feedline.plan.row_maps import Chosen, Kept, Span
from feedline.plan.selecting import Selection
from feedline.plan.source import IndexedReader, Source, Unread

MOST_LANES = 2**14


class BlockShuffle(Selection, RandomNode, kind="block_shuffle"):
    """Shuffle files too large for memory, by reading blocks from all over them at once."""

    changes_count = False
    reorders = True
    has_lanes = True
    window: int = param("How many rows are held and mixed at a time.", initial=10_000, minimum=1)
    lanes: int | None = param(
        "Each rank reads only its share where the number of ranks divides this. It is part of the order, so "
        "keep it when the ranks change. Empty chooses one from the window and the files.",
        default=None,
        minimum=1,
        maximum=MOST_LANES,
    )

    def infer_schema(self) -> Schema:
        self.parts()
        return self.input.schema

    def parts(self) -> tuple[Source | Unread, list[Node], list[Node]]:
        """Its source, the skips and takes of that, and the other nodes on the way, which can run after it."""
        spans: list[Node] = []
        later: list[Node] = []
        node = self.input
        while not isinstance(node, Source | Unread):
            if isinstance(node.row_map, Span):
                spans.append(node)
            elif node.row_wise or (not spans and _keeps_rows_in_any_order(node)):
                later.append(node)
            else:
                advice = "Give each input its own" if len(node.inputs) > 1 else f"Put it before {node.kind}"
                raise PlanError(f"it changes how files are read, so it cannot follow {node.kind}. {advice}.")
            node = node.input
        source = node if isinstance(node, Source) else node.source
        if not isinstance(source.reader, BlockReader | IndexedReader):
            raise PlanError(f"{source.kind} can only be read from its start. Use shuffle with a buffer_size.")
        return node, spans[::-1], later[::-1]

    def at_its_source(self) -> Node:
        """With the nodes that can run after it moved there."""
        leaf, spans, later = self.parts()
        return chain(leaf, [*spans, self, *later]) if later else self

    def as_run(self) -> Node:
        """A source with random access is read after it, even where no pass has seen to that."""
        leaf, spans, _ = self.parts()
        if isinstance(leaf, Source) and isinstance(leaf.reader, IndexedReader):
            reading = Map.reading(leaf)
            return chain(reading.input, [*spans, self, reading])
        return self.at_its_source()


def _keeps_rows_in_any_order(node: Node) -> bool:
    """As a filter, a split and an exclude do."""
    return isinstance(rows := node.row_map, Kept | Chosen) and not (rows.by_position or node.reorders)


def can_block_shuffle(node: Node) -> bool:
    try:
        BlockShuffle(1).over(node).parts()
    except PlanError:
        return False
    return True
