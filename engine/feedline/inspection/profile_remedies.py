"""The edits of a document that follow a profile's advice."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from feedline.document import edits
from feedline.document.catalog import new_node
from feedline.document.model import IN, OUT, PASSES, Wire
from feedline.passes.order import ORDER
from feedline.plan import Cache

if TYPE_CHECKING:
    from feedline.document.model import Document

_BELOW, _BESIDE = 170.0, 260.0


@dataclass(frozen=True)
class SetParam:
    label: str
    node: str | None
    """None for the Output."""
    name: str
    value: Any

    def apply(self, document: Document, output: str) -> Document:
        node = self.node or output
        return edits.set_param(document, node, self.name, self.value) if node in document.nodes else document


@dataclass(frozen=True)
class AddCache:
    label: str
    after: str

    def apply(self, document: Document, output: str) -> Document:
        if self.after not in document.nodes:
            return document
        leading = {output, *document.upstream(output)}
        wire = next((each for each in document.wires_out_of(self.after) if each.target in leading), None)
        if wire is None or document.nodes[wire.target].type == Cache.kind:
            return document
        return spliced(document, Cache.kind, wire)[0]


@dataclass(frozen=True)
class EnablePasses:
    label: str
    kinds: tuple[str, ...]

    def apply(self, document: Document, output: str) -> Document:
        if output not in document.nodes:
            return document
        if not document.wires_into(output, PASSES):
            document = edits.lay_out_default_passes(document, output)[0]
        for kind in self.kinds:
            document = _enabled(document, output, kind)
        return document


Remedy: TypeAlias = SetParam | AddCache | EnablePasses
"""`apply` gives the document as it is where there is nothing left to do."""


def spliced(document: Document, kind: str, wire: Wire) -> tuple[Document, str]:
    """Lead a wire through a new node, and also return its id. In a row, the nodes after it move over."""
    (left, top), (right, level) = document.nodes[wire.source].position, document.nodes[wire.target].position
    if right > left and abs(level - top) < _BELOW:
        later = (document.nodes[each] for each in (wire.target, *document.downstream(wire.target)))
        in_row = (n for n in later if n.position[0] >= right and abs(n.position[1] - level) < _BELOW / 2)
        shifted = {n.id: (n.position[0] + _BESIDE, n.position[1]) for n in in_row}
        document, place = edits.move(document, shifted), (right, level)
    else:
        place = free_place(document, left + _BESIDE, top)
    node = new_node(document, kind, place)
    return edits.insert_on_wire(edits.add(document, node), node.id, wire), node.id


def pass_chain(document: Document, output: str) -> list[str]:
    """The pass nodes that are wired into an Output, in the order in which they run."""
    wires = document.wires_into(output, PASSES)
    return [wires[0].source, *document.upstream(wires[0].source)][::-1] if wires else []


def free_place(document: Document, x: float, y: float) -> tuple[float, float]:
    for top in sorted(
        node.position[1] for node in document.nodes.values() if abs(node.position[0] - x) < 220
    ):
        if abs(top - y) < _BELOW:
            y = top + _BELOW + 50
    return x, y


def _enabled(document: Document, output: str, kind: str) -> Document:
    """A bypassed node is switched on. A new one goes to its place in the usual order."""
    chain = [document.nodes[each] for each in pass_chain(document, output)]
    if present := [node.id for node in chain if node.type == kind]:
        return edits.bypass(document, present, False)
    later = next((node for node in chain if node.type in ORDER[ORDER.index(kind) :]), None)
    wires = document.wires_into(later.id, IN) if later else document.wires_into(output, PASSES)
    if wires:
        return spliced(document, kind, wires[0])[0]
    node = new_node(
        document, kind, free_place(document, chain[0].position[0] - _BESIDE, chain[0].position[1])
    )
    return edits.connect(edits.add(document, node), Wire(node.id, OUT, chain[0].id, IN))
