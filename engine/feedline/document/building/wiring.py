"""What can be wrong with a node before its parameters are even looked at."""

from __future__ import annotations

from collections.abc import Container

from feedline.document.building.built import Problem, ProblemKind
from feedline.document.model.catalog import NodeType, PortType, ports_of
from feedline.document.model.edits import through_wire
from feedline.document.model.graph import IN, OUTPUT, DocNode, Document, Wire, output_name
from feedline.errors import DocumentError, PlanError


class Blocked(Exception):
    """Raised while a node is built, and turned into its problem."""

    def __init__(self, kind: ProblemKind, reason: str) -> None:
        self.kind: ProblemKind = kind
        self.reason = reason

    def problem(self, node: DocNode) -> Problem:
        error = PlanError if self.kind in ("wiring", "parameter") else DocumentError
        return Problem(node.id, self.kind, error(self.reason, node=node.type, origin=node.id))


def checked_wires(document: Document, node: DocNode, kind: NodeType, built: Container[str]) -> list[Wire]:
    """The wires that a node's result depends on. `built` holds the nodes that come before it."""
    wires = document.wires_into(node.id)
    if any(wire.source not in built for wire in wires):
        raise Blocked("wiring", "it is part of a cycle. Remove one of the wires that lead back to it.")
    inputs, outputs = ports_of(document, node.id)
    if node.bypassed and node.type != OUTPUT:
        through = through_wire(document, node.id)
        if through is None and not all(port.type is PortType.PASSES for port in outputs):
            raise Blocked("wiring", "it is bypassed, and has no input to hand on. Switch the bypass off.")
        wires, inputs = (
            [through] if through else [],
            tuple(p for p in inputs if through and p.name == through.target_port),
        )
    else:
        wired = {wire.target_port for wire in wires}
        if lost := [
            text for name, text in node.lost.items() if name not in node.params and name not in wired
        ]:
            raise Blocked("lost", " ".join(dict.fromkeys(lost)))
        if kind.is_placeholder:
            reason = (
                f"the type {node.type!r} is not known. Install the plugin that has it, or replace the node."
            )
            raise Blocked("unknown_type", reason)
    by_name = {port.name: port for port in inputs}
    for wire in wires:
        given = next((p for p in ports_of(document, wire.source).outputs if p.name == wire.source_port), None)
        if given is None or wire.target_port not in by_name:
            port = wire.source_port if given is None else wire.target_port
            raise Blocked(
                "wiring",
                f"its wire from {wire.source!r} uses a port, {port!r}, that is not there. Wire it again.",
            )
        if given.type is not (wanted := by_name[wire.target_port].type):
            raise Blocked(
                "wiring",
                f"it takes {wanted.described}, but is wired to {given.type.described}. Wire it again.",
            )
    for each in inputs:
        count = sum(wire.target_port == each.name for wire in wires)
        if count > 1 and not each.many:
            raise Blocked(
                "wiring", "several wires lead into a port that takes one. Join them with zip or concat."
            )
        if count == 0 and each.required and (each.name == IN or each.name not in node.params):
            what = "input" if each.name == IN else each.name
            raise Blocked("wiring", f"it has no {what}. Connect {each.type.described} to it.")
    if (
        node.type == OUTPUT
        and next(o for o in document.outputs if output_name(o) == output_name(node)) is not node
    ):
        raise Blocked("parameter", f"another Output is named {output_name(node)!r}. Rename one of them.")
    return wires
