from __future__ import annotations

from dataclasses import replace

from feedline.passes.base import NodePass
from feedline.plan import Map, Node, Source, StreamReader
from feedline.plan.source import Parse


class ParseByChunk(NodePass):
    """Let a source of records parse many of them at once, with array operations."""

    def leave_source(self, node: Source) -> Source | None:
        if node.by_chunk or not isinstance(node.reader, StreamReader) or not node.parses_by_chunk:
            return None
        self.note(f"{node.kind} parses its records a chunk at a time.")
        return node.replace(by_chunk=True)

    def leave_map(self, node: Map) -> Node | None:
        """Where push_down has made the parsing a step, it is its map's first."""
        parse = node.steps[0].transform if node.steps else None
        if not isinstance(parse, Parse) or (source := self.leave_source(parse.source)) is None:
            return None
        return node.replace(steps=[replace(node.steps[0], transform=Parse(source)), *node.steps[1:]])
