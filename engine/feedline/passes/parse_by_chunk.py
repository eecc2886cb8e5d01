from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.plan import Node, Source, StreamReader


class ParseByChunk(NodePass):
    """Let a source of records parse many of them at once, with array operations."""

    def leave_source(self, node: Source) -> Node | None:
        if node.by_chunk or not isinstance(node.reader, StreamReader) or not node.parses_by_chunk:
            return None
        self.note(f"{node.kind} parses its records a chunk at a time.")
        return node.replace(by_chunk=True)
