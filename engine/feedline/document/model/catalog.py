"""The types of node that a document can hold, derived from the declared ops."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import count
from typing import Any, NamedTuple

from feedline.document.model.graph import IN, OUT, OUTPUT, PASSES, DocNode, Document, Point, output_name
from feedline.document.model.values import takes_code, takes_vocabulary, to_json
from feedline.document.model.vocabularies import VOCABULARY_SOURCES, VocabularySource
from feedline.ops import Op, Transform, param
from feedline.ops.op import DECLARED
from feedline.ops.params import UNSET, Param
from feedline.passes import Pass
from feedline.plan import Node, Split
from feedline.plan.options import Options
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.registry import all_ops

_FIRST_CODE = {
    "filter": "def keep(*values):\n    return True\n",
    "flat_map": "def expand(*values):\n    yield values\n",
    "generator": 'def rows():\n    for number in range(100):\n        yield {"number": number}\n',
}
_FIRST_TRANSFORM = "def transform(value):\n    return value\n"
_TITLES = {
    "tfrecord": "TFRecord", "mindrecord": "MindRecord", "csv": "CSV", "jsonl": "JSON Lines", "coco": "COCO",
    "mnist": "MNIST", "cifar": "CIFAR", "webdataset": "WebDataset", "yolo": "YOLO", "voc": "Pascal VOC",
    "sentencepiece_file": "SentencePiece file", "build_sentencepiece_vocab": "Build SentencePiece vocab",
}  # fmt: skip


class PortType(Enum):
    DATASET = "dataset"
    VOCABULARY = "vocabulary"
    PASSES = "passes"

    @property
    def described(self) -> str:
        return "passes" if self is PortType.PASSES else f"a {self.value}"


@dataclass(frozen=True)
class Port:
    name: str
    type: PortType = PortType.DATASET
    label: str = ""
    """Empty where the port needs no words beside it."""
    many: bool = False
    """It takes any number of wires, in order."""
    required: bool = True


class Ports(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True, eq=False)
class NodeType:
    kind: str
    title: str
    category: str
    summary: str
    params: tuple[Param, ...] = ()
    """What a form shows. Parameters that are ports are not among them."""
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    """Those of a new node. `ports_of` gives a given node's."""
    op: type[Op] | None = None
    """None for a placeholder."""

    @property
    def is_placeholder(self) -> bool:
        return self.op is None

    def is_a(self, base: type[Op]) -> bool:
        return self.op is not None and issubclass(self.op, base)

    def param(self, name: str) -> Param | None:
        return next((each for each in self.params if each.name == name), None)


class Output(Options, kind=OUTPUT, internal=True):
    """The end of a pipeline: what is run, loaded and exported."""

    category = "Delivery"
    name: str = param("What `load` and `build` call it, among several Outputs.", default=OUTPUT)
    optimize: bool = param("Run the passes: those wired in, or else the default ones.", default=True)


COLUMN_PARAMS = tuple(
    Param(name, Sequence[str], sentence, default=(), editor="column", kw_only=True)
    for name, sentence in (
        ("columns", "The columns it works on. Empty chooses them by what they hold."),
        ("output_columns", "Names for its results. Empty writes them back to its columns."),
    )
)
_TYPES: dict[type[Op], NodeType] = {}
_OWN_OPS: dict[str, type[Op]] = {op.kind: op for op in (Output, *VOCABULARY_SOURCES)}


def node_types() -> dict[str, NodeType]:
    """All that the palette offers, by kind."""
    return {kind: _described(op) for kind, op in {**all_ops(), **_OWN_OPS}.items()}


def node_type(kind: str) -> NodeType:
    """The type of this name, or a placeholder if no installed op has it."""
    op = _OWN_OPS.get(kind) or DECLARED.get(kind) or all_ops().get(kind)
    if op is None:
        return NodeType(kind, kind, "Unknown", "This version of Feedline does not know this type of node.")
    return _described(op)


def _described(op: type[Op]) -> NodeType:
    if op not in _TYPES:
        _TYPES[op] = _describe(op)
    return _TYPES[op]


def _describe(op: type[Op]) -> NodeType:
    params = [each for each in op.params() if not takes_vocabulary(each)]
    inputs: tuple[Port, ...] = (Port(IN),)
    outputs: tuple[Port, ...] = (Port(OUT),)
    if op is Output:
        params.sort(key=lambda each: each.name != "name")
        inputs, outputs = (Port(IN), Port(PASSES, PortType.PASSES, PASSES, required=False)), ()
    elif issubclass(op, Pass):
        inputs, outputs = (Port(IN, PortType.PASSES, required=False),), (Port(OUT, PortType.PASSES),)
    elif issubclass(op, Transform):
        params += COLUMN_PARAMS
    elif issubclass(op, VocabularyBuilder | VocabularySource):
        inputs, outputs = inputs if issubclass(op, Node) else (), (Port(OUT, PortType.VOCABULARY),)
    elif issubclass(op, Split):
        outputs = _split_ports(list(op.params()[0].initial))
    elif issubclass(op, Node) and op.input_count != 1:
        inputs = () if op.input_count == 0 else (Port(IN, many=True),)
    inputs += tuple(
        Port(each.name, PortType.VOCABULARY, each.name, required=each.required)
        for each in op.params()
        if takes_vocabulary(each)
    )
    title = _TITLES.get(op.kind) or (
        op.kind if op.kind[0].isupper() else op.kind.replace("_", " ").capitalize()
    )
    return NodeType(op.kind, title, op.category, op.summary(), tuple(params), inputs, outputs, op)


def part_port(part: int) -> str:
    """The output port of a split that gives this part, counted from 0."""
    return f"part{part}"


def _split_ports(fractions: list[Any]) -> tuple[Port, ...]:
    return tuple(Port(part_port(part), label=str(share)[:8]) for part, share in enumerate(fractions))


def ports_of(document: Document, node_id: str) -> Ports:
    """A node's ports. A placeholder has those that its wires use, with the types of their other ends."""
    node = document.nodes[node_id]
    kind = node_type(node.type)
    if kind.is_placeholder:
        into = {
            w.target_port: _type_at(document, w.source, w.source_port) for w in document.wires_into(node_id)
        }
        out = {
            w.source_port: _type_at(document, w.target, w.target_port) for w in document.wires_out_of(node_id)
        }
        return Ports(
            tuple(
                Port(name, carried, name, len(document.wires_into(node_id, name)) > 1)
                for name, carried in into.items()
            ),
            tuple(Port(name, carried, name) for name, carried in out.items()),
        )
    fractions = node.params.get("fractions")
    if kind.is_a(Split) and isinstance(fractions, list) and len(fractions) > 1:
        return Ports(kind.inputs, _split_ports(fractions))
    return Ports(kind.inputs, kind.outputs)


def _type_at(document: Document, node_id: str, port: str) -> PortType:
    kind = node_type(document.nodes[node_id].type)
    return next((each.type for each in (*kind.inputs, *kind.outputs) if each.name == port), PortType.DATASET)


def title_of(node: DocNode) -> str:
    return node.title or node_type(node.type).title


def new_node(document: Document, kind: str, position: Point = (0.0, 0.0), **params: Any) -> DocNode:
    """A node that is not yet in the document. `params` are JSON values that override the initial ones."""
    described = node_type(kind)
    initial: dict[str, Any] = {}
    for each in described.params:
        if each.initial is not UNSET:
            initial[each.name] = to_json(each.initial)
        elif each.required and takes_code(each):
            initial[each.name] = _FIRST_CODE.get(kind, _FIRST_TRANSFORM)
    if described.param("stream"):
        initial["stream"] = next_stream(document)
    if kind == OUTPUT:
        initial["name"] = fresh_name(OUTPUT, {output_name(node) for node in document.outputs})
    return DocNode(fresh_name(id_stem(kind), document), kind, {**initial, **params}, position)


def next_stream(document: Document) -> int:
    streams = (node.params.get("stream") for node in document.nodes.values())
    return 1 + max((stream for stream in streams if isinstance(stream, int)), default=-1)


def id_stem(kind: str) -> str:
    """A kind in snake case. `--set node.param=value` goes by ids, so they should be easy to guess."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W", "_", kind).lower()


def fresh_name(wanted: str, taken: Container[str], reached: dict[str, int] | None = None) -> str:
    """`wanted`, or else its stem with the first free number.

    While `taken` only grows, one `reached` for all calls keeps each from counting up from the start.
    """
    if wanted not in taken:
        return wanted
    stem = re.sub(r"_\d+$", "", wanted)
    reached = {} if reached is None else reached
    reached[stem] = next(n for n in count(reached.get(stem, 2)) if f"{stem}_{n}" not in taken)
    return f"{stem}_{reached[stem]}"
