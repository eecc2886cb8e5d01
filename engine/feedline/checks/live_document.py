"""Pipelines in memory as a document and back, so that the fixes, which edit documents, apply to them too.

Nothing is saved on the way: arrays, functions and classes stay the very objects that they were.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

from feedline.checks.checked_pipeline import one_step_each, step_of
from feedline.checks.finding import UNSAVED
from feedline.document.building.builder import chosen_columns
from feedline.document.building.built import digest
from feedline.document.files.loading import Provenance
from feedline.document.model.catalog import node_type, part_port
from feedline.document.model.graph import IN, OUT, OUTPUT, DocNode, Document, Wire
from feedline.document.model.values import from_json, make_op, to_json
from feedline.inspection.preview.cache import content_keys
from feedline.ops import Op, Transform
from feedline.ops.stored_function import StoredFunction
from feedline.passes.pipeline import Pipeline
from feedline.plan import Map, Node, Split, Step, walk
from feedline.plan.node import rewrite
from feedline.plan.streams import settle_streams

_HELD = "$held"


def with_ids(pipelines: Sequence[Pipeline]) -> dict[str, Pipeline]:
    """By an id for its Output, each pipeline with an origin on every node.

    A new origin follows from what the node and its inputs are, so a fix finds it again in any dataset that
    shares the node. It then stays, so that the fixes of one check can be applied one after another.
    """
    contents: dict[str, str] = {}

    def named(node: Node) -> Node:
        alone = (node.replace(part=0) if isinstance(node, Split) else node).over()
        own = content_keys(alone)[id(alone)]
        content = digest(own, [(each.origin, _port(each)) for each in node.inputs])
        is_free = node.origin and contents.setdefault(node.origin, content) == content
        return node if is_free else _with_origin(node, UNSAVED + content)

    found: dict[str, Pipeline] = {}
    purposes: Counter[str] = Counter()
    for each in pipelines:
        purposes[purpose := each.options.purpose] += 1
        output = each.provenance.output if isinstance(each.provenance, Provenance) else ""
        output = output if output and output not in found else f"{UNSAVED}{purpose}{purposes[purpose]}"
        found[output] = each.over(rewrite(rewrite(settle_streams(each.plan), one_step_each), named))
    return found


def _with_origin(node: Node, origin: str) -> Node:
    if isinstance(node, Map):
        return node.replace(steps=[replace(step, origin=origin) for step in node.steps], origin=origin)
    return node.replace(origin=origin)


def _port(node: Node) -> str:
    return part_port(node.part) if isinstance(node, Split) else OUT


class LiveDocument:
    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = with_ids(pipelines)
        self._held: list[tuple[Any, dict[str, Any]]] = []
        """Each object that the document refers to by number, and the parameters that were shown of it."""
        nodes: dict[str, DocNode] = {}
        wires: list[Wire] = []
        for output, pipeline in self._pipelines.items():
            for node in walk(pipeline.plan):
                if node.origin not in nodes:
                    nodes[node.origin] = self._drawn(node)
                    wires += [Wire(each.origin, _port(each), node.origin, IN) for each in node.inputs]
            nodes[output] = DocNode(output, OUTPUT, to_json(pipeline.options.arguments()))
            wires.append(Wire(pipeline.plan.origin, _port(pipeline.plan), output, IN))
        self.document = Document(nodes, tuple(wires))

    def pipelines(self, edited: Document) -> list[Pipeline]:
        """What has become of each in an edit of `document`."""
        plans: dict[str, Node] = {}

        def fed(node_id: str) -> list[Node]:
            return [_at_port(plans[wire.source], wire.source_port) for wire in edited.wires_into(node_id)]

        for node in (edited.nodes[each] for each in edited.order):
            if node.type != OUTPUT:
                origin = node.id if node.id in self.document.nodes else UNSAVED + digest(node.id, node.params)
                plans[node.id] = _with_origin(self._node(node), origin).over(*fed(node.id))
        return [
            replace(each, plan=fed(output)[0], options=each.options.replace(**edited.nodes[output].params))
            for output, each in self._pipelines.items()
        ]

    def _drawn(self, node: Node) -> DocNode:
        op: Op = node
        columns: dict[str, Any] = {}
        if isinstance(node, Map) and len(node.steps) == 1:
            step = step_of(node)
            op, columns = step.transform, {"columns": [*step.columns], "output_columns": [*step.outputs]}
        shown = self._shown(op)
        return DocNode(node.origin, op.kind, {**shown["params"], **columns}, extra={_HELD: shown[_HELD]})

    def _node(self, node: DocNode) -> Node:
        params = dict(node.params)
        held = self._held[node.extra[_HELD]][0] if _HELD in node.extra else None
        if not (isinstance(held, Transform) or (held is None and node_type(node.type).is_a(Transform))):
            op = self._op(node.type, params, node.extra)
            assert isinstance(op, Node)
            return op
        params = {name: v for name, v in params.items() if name not in ("columns", "output_columns")}
        transform = self._op(node.type, params, node.extra)
        assert isinstance(transform, Transform)
        return Map([Step(transform, *chosen_columns(node))])

    def _shown(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str | Enum | Path):
            return to_json(value)
        if isinstance(value, tuple | list):
            return [self._shown(item) for item in value]
        params = {k: self._shown(v) for k, v in value.arguments().items()} if isinstance(value, Op) else {}
        self._held.append((value, params))
        return {_HELD: len(self._held) - 1} | (
            {"type": value.kind, "params": params} if isinstance(value, Op) else {}
        )

    def _op(self, kind: str, params: Mapping[str, Any], marks: Mapping[str, Any]) -> Op:
        held, shown = self._held[marks[_HELD]] if _HELD in marks else (None, dict[str, Any]())
        if not isinstance(held, Op) or held.kind != kind:
            declared = node_type(kind).op
            assert declared is not None
            return make_op(declared, params, StoredFunction)
        changes = {
            each.name: self._value(params[each.name], each.annotation)
            for each in held.params()
            if each.name in params and (each.name not in shown or params[each.name] != shown[each.name])
        }
        return held.replace(**changes) if changes else held

    def _value(self, value: Any, annotation: Any) -> Any:
        if isinstance(value, list) and any(isinstance(item, dict) and _HELD in item for item in value):
            return [self._value(item, Transform) for item in value]
        if not isinstance(value, dict) or _HELD not in value:
            return from_json(value, annotation, StoredFunction)
        if "type" in value:
            return self._op(value["type"], value["params"], value)
        return self._held[value[_HELD]][0]


def _at_port(node: Node, port: str) -> Node:
    if not isinstance(node, Split):
        return node
    return node.replace(part=next(k for k in range(len(node.fractions)) if part_port(k) == port))
