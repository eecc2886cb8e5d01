"""The part of a document that a script needs, with its values checked, whether or not its data is at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from feedline.document.building.builder import Builder, chosen_columns
from feedline.document.building.built import Build, Product
from feedline.document.building.columns import carries_annotations
from feedline.document.model.catalog import node_type
from feedline.document.model.edits import through_wire
from feedline.document.model.graph import IN, OUTPUT, PASSES, DocNode, Document, Wire, reached
from feedline.document.model.values import from_json
from feedline.errors import DocumentError, FeedlineError
from feedline.ops import Op, Transform
from feedline.ops.compose import Compose, leaves
from feedline.ops.stored_function import StoredFunction
from feedline.plan import Map, Node, Shuffle, Zip, walk
from feedline.plan.streams import drop_default_streams, settle_streams
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.transforms.foreign.transform import Foreign


@dataclass(eq=False)
class Item:
    """A node that is not bypassed."""

    node: DocNode
    op_type: type[Op]
    arguments: dict[str, Any]
    """The checked values that differ from their defaults, in order."""
    op: Op | None
    """None if it needs a vocabulary, which an export does not build."""
    feeds: dict[str, list[Feed]] = field(default_factory=dict)
    """By input port."""
    columns: tuple[str, ...] = ()
    output_columns: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[Feed]:
        return self.feeds.get(IN, [])

    @property
    def is_random(self) -> bool:
        return "stream" in self.arguments if self.op is None else getattr(self.op, "is_random", False)


@dataclass(frozen=True)
class Feed:
    item: Item
    port: str


def items_for(document: Document, outputs: Sequence[DocNode]) -> list[Item]:
    """These Outputs and all that they need, each after its inputs. Raises the first problem that matters."""
    build = Builder(inert=True).build(document, [each.id for each in outputs], vocabularies=False)
    items: dict[str, Item] = {}
    wires: dict[str, list[Wire]] = {}
    stack = [each.id for each in reversed(outputs)]
    while stack:
        node = document.nodes[stack[-1]]
        if node.id not in wires:
            _raise_fault(build, node.id)
            wires[node.id] = [_unbypassed(build, wire) for wire in document.wires_into(node.id)]
            wires[node.id] = [wire for wire in wires[node.id] if _counts(document, node, wire)]
            stack += [wire.source for wire in reversed(wires[node.id]) if wire.source not in wires]
        elif stack.pop() not in items:
            items[node.id] = _item(node, wires[node.id], items)
    for item in items.values():
        if issubclass(item.op_type, Transform):
            item.columns, item.output_columns = chosen_columns(item.node)
            item.columns = item.columns or _automatic_columns(build, item)
    _drop_default_streams(list(items.values()))
    return list(items.values())


def _raise_fault(build: Build, node_id: str) -> None:
    """Data that is elsewhere, code and unbuilt vocabularies are no obstacle to writing a script."""
    problem = build.problem_at(node_id)
    if problem and problem.kind not in ("data", "untrusted", "deferred"):
        raise problem.error


def _unbypassed(build: Build, wire: Wire) -> Wire:
    document = build.document
    while document.nodes[wire.source].bypassed:
        _raise_fault(build, wire.source)
        if (through := through_wire(document, wire.source)) is None:
            break
        wire = Wire(through.source, through.source_port, wire.target, wire.target_port)
    return wire


def _counts(document: Document, node: DocNode, wire: Wire) -> bool:
    """Not so for the bypassed head of a chain of passes, or for passes that are switched off."""
    switched_off = node.type == OUTPUT and wire.target_port == PASSES and node.params.get("optimize") is False
    return not switched_off and not document.nodes[wire.source].bypassed


def _item(node: DocNode, wires: Sequence[Wire], items: Mapping[str, Item]) -> Item:
    op_type = node_type(node.type).op
    assert op_type is not None
    feeds: dict[str, list[Feed]] = {}
    for wire in wires:
        feeds.setdefault(wire.target_port, []).append(Feed(items[wire.source], wire.source_port))
    try:
        values = {
            each.name: each.checked(from_json(node.params[each.name], each.annotation, StoredFunction))
            for each in op_type.params()
            if each.name in node.params and each.name not in feeds
        }
        op = None if feeds.keys() - {IN, PASSES} else op_type(**values)
    except FeedlineError as error:
        raise error.at(node.type, node.id) from None
    defaults = {each.name: each.default for each in op_type.params()}
    arguments = op.arguments() if op else {name: v for name, v in values.items() if v != defaults[name]}
    return Item(node, op_type, arguments, op, feeds)


def upstream(item: Item) -> list[Item]:
    """Those whose rows lead to it."""
    return reached(item, lambda each: (feed.item for feed in each.inputs))


def _automatic_columns(build: Build, item: Item) -> tuple[str, ...]:
    """Empty where the schema is out of reach and `map` would choose the same."""
    problem = build.problem_at(item.node.id)
    if problem is None:
        plan = build.plan_at(item.node.id)
        assert isinstance(plan, Map)
        return plan.steps[0].columns
    if isinstance(item.op, Transform) and carries_annotations(item.op):
        for each in upstream(item):
            result = build.results[each.node.id]
            if isinstance(result, Product):
                roles = [spec.role for spec in build.plan_at(each.node.id).schema.values()]
            elif result.kind == "data":
                raise result.error
            else:
                roles = list(each.arguments.get("roles", {}).values())
            if {"boxes", "mask"} & set(roles):
                reason = "its columns cannot be told without running the pipeline. Choose them."
                raise DocumentError(reason, node=item.node.type, origin=item.node.id)
    return ()


def _drop_default_streams(items: Sequence[Item]) -> None:
    """Leave a stream only where some Output or vocabulary would otherwise get another number for it."""
    skeleton: dict[Item, Node] = {}
    needed: set[str] = set()
    for item in items:
        node = Shuffle(stream=item.arguments.get("stream")) if item.is_random else Zip()
        skeleton[item] = node.replace(origin=item.node.id).over(
            *(skeleton[feed.item] for feed in item.inputs)
        )
        if item.node.type == OUTPUT or issubclass(item.op_type, VocabularyBuilder):
            plan = drop_default_streams(skeleton[item])
            needed |= {each.origin for each in walk(plan) if getattr(each, "stream", None) is not None}
    # Whether another library's transform draws may show only in its object, and that would shift the rest.
    parts = (part for item in items if isinstance(item.op, Transform) for part in leaves(item.op))
    is_unsure = any(isinstance(part, Foreign) and part.is_unsure for part in parts)
    for item in items:
        if is_unsure and item.is_random:
            item.arguments.setdefault("stream", _settled(skeleton, items, item))
        elif isinstance(item.op, Compose) and (item.is_random or item.op.output_count(1) is None):
            # Without a stream, `map` would take it apart.
            item.arguments.setdefault("stream", _settled(skeleton, items, item))
        elif item.node.id not in needed:
            item.arguments.pop("stream", None)


def _settled(skeleton: Mapping[Item, Node], items: Sequence[Item], item: Item) -> int:
    plans = (settle_streams(skeleton[each]) for each in reversed(items))
    found = next(node for plan in plans for node in walk(plan) if node.origin == item.node.id)
    return getattr(found, "stream", 0)
