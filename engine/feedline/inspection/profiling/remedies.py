"""The edits of a document that follow a profile's advice."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, PASSES, Wire
from feedline.document.model.placing import STEP, free_place, spliced
from feedline.passes.order import ORDER
from feedline.plan import Cache

if TYPE_CHECKING:
    from feedline.document.model.graph import Document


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


def pass_chain(document: Document, output: str) -> list[str]:
    """The pass nodes that are wired into an Output, in the order in which they run."""
    wires = document.wires_into(output, PASSES)
    return [wires[0].source, *document.upstream(wires[0].source)][::-1] if wires else []


def _enabled(document: Document, output: str, kind: str) -> Document:
    """A bypassed node is switched on. A new one goes to its place in the usual order."""
    chain = [document.nodes[each] for each in pass_chain(document, output)]
    if present := [node.id for node in chain if node.type == kind]:
        return edits.bypass(document, present, False)
    later = next((node for node in chain if node.type in ORDER[ORDER.index(kind) :]), None)
    wires = document.wires_into(later.id, IN) if later else document.wires_into(output, PASSES)
    if wires:
        return spliced(document, kind, wires[0])[0]
    left, top = chain[0].position
    node = new_node(document, kind, free_place(document, (left - STEP, top)))
    return edits.connect(edits.add(document, node), Wire(node.id, OUT, chain[0].id, IN))
