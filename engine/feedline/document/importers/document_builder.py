"""Putting a document together node by node, in time that grows with its size alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

from feedline.document.building.builder import Builder
from feedline.document.building.built import Problem, Product
from feedline.document.files.file_format import check_count
from feedline.document.model.catalog import id_stem, next_stream, node_type
from feedline.document.model.edits import move
from feedline.document.model.graph import IN, OUT, DocNode, Document, Wire
from feedline.document.model.layout import layout
from feedline.plan import Node

End: TypeAlias = tuple[str, str]
"""A node's id and one of its output ports."""


class DocumentBuilder:
    def __init__(self) -> None:
        self._nodes: dict[str, DocNode] = {}
        self._wires: dict[str, list[Wire]] = {}
        self._builder = Builder()
        self._results: dict[str, Product | Problem] = {}
        self._stems: Counter[str] = Counter()

    def add(self, kind: str, params: Mapping[str, Any], inputs: Sequence[End] = (), **fields: Any) -> End:
        stem = node_id = id_stem(kind) or "node"
        while node_id in self._nodes:
            self._stems[stem] += 1
            node_id = f"{stem}_{self._stems[stem] + 1}"
        self._nodes[node_id] = DocNode(node_id, kind, params, **fields)
        check_count(len(self._nodes))
        for end in inputs:
            self.wire(end, node_id)
        return node_id, OUT

    def wire(self, source: End, target: str, port: str = IN) -> None:
        self._wires.setdefault(target, []).append(Wire(*source, target, port))

    def plan_at(self, end: End) -> Node | None:
        """What leaves a port, or None if that cannot be built. It opens the sources added so far."""
        for node in islice(self._nodes.values(), len(self._results), None):
            wires = tuple(self._wires.get(node.id, ()))
            around = Document(
                {wire.source: self._nodes[wire.source] for wire in wires} | {node.id: node}, wires
            )
            self._results[node.id] = self._builder.result(around, node, self._results, vocabularies=False)
        result = self._results[end[0]]
        return result.ports[end[1]] if isinstance(result, Product) else None

    def finish(self) -> Document:
        """Laid out, and with a stream for each op that has none and can be random."""
        stream = next_stream(Document(self._nodes))
        for node in self._nodes.values():
            if node_type(node.type).param("stream") and "stream" not in node.params:
                self._nodes[node.id] = node.replace(params={**node.params, "stream": stream})
                stream += 1
        document = Document(self._nodes, tuple(wire for wires in self._wires.values() for wire in wires))
        return move(document, layout(document))
