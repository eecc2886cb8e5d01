"""The walk that both targets make: each Output's plan, from its sources down, as statements of `build()`."""

from __future__ import annotations

import ast
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from feedline.data import Schema
from feedline.document.building.builder import Builder, options_of
from feedline.document.building.built import Product
from feedline.document.files.loading import code_of
from feedline.document.model.graph import OUT, DocNode, Document, output_name
from feedline.document.model.vocabularies import VocabularySource
from feedline.errors import DocumentError
from feedline.export.graph import items_for
from feedline.export.portable import known, sources
from feedline.export.portable.library import Inexpressible, Library, by_rule, refusal, require
from feedline.export.portable.selections import SELECTIONS, source_column
from feedline.export.portable.values import parts_in
from feedline.export.script import Script
from feedline.export.syntax import INDENT, Code, call, lines, literal, prefixed
from feedline.ops.function import Python
from feedline.ops.signatures import is_text, takes_rng
from feedline.ops.stored_function import StoredFunction
from feedline.passes import Pass
from feedline.plan import ENDLESS, BuildVocab, Cache, Map, Node, Source, Split, Step, walk
from feedline.plan.combining import Combining
from feedline.plan.mapping import WithRoles
from feedline.plan.options import Options
from feedline.plan.selecting import has_fixed_members
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.transforms.text.vocab import Vocab

_MAX_NODES = 20_000
"""A node is written once for each path through it, so nested branches multiply."""


class _InertBuilder(Builder):
    """The script counts the tokens, so a stand-in for the vocabulary is enough to learn the columns."""

    def vocabulary_product(
        self, plan: VocabularyBuilder, key: str, options: Options | None, build: bool
    ) -> Product:
        if not isinstance(plan, BuildVocab):
            return super().vocabulary_product(plan, key, options, build)
        return Product(key, {OUT: Vocab(plan.special_tokens)}, reads=plan)


@dataclass
class Flow:
    """The variables that hold one chain. While it has `records`, choosing rows is work on indices."""

    name: str
    records: str = ""
    order: str = ""
    """Empty for all records in their order."""
    waiting: list[Any] = field(default_factory=list)
    """Work on each row that is not written yet, so that choices of rows can go ahead of it."""

    @property
    def indices(self) -> str:
        return self.order or f"range(len({self.records}))"


class Writer(ABC):
    title: ClassVar[str]
    imports: ClassVar[tuple[str, ...]]
    returns: ClassVar[str]
    seeding: ClassVar[str]
    """The function that seeds the target's own randomness."""

    def __init__(self, document: Document, outputs: Sequence[DocNode], path: Path) -> None:
        self._document, self._outputs = document, outputs
        self._lacks: dict[tuple[str, str, str], None] = {}
        needed = {key for output in outputs for key in document.upstream(output.id)}
        for node in (each for each in document.nodes.values() if each.id in needed and not each.bypassed):
            with self.blaming(node.id, node.type):
                known.require_local(node)
        if self._lacks:  # before any host is asked for its data
            raise refusal(self.title, self._lacks)
        items = items_for(document, outputs)
        self._library = Library(type(self).__module__.rpartition(".")[0], self.imports)
        self.script = Script(path, self._library.statements, [s for i in items for s in code_of(i.node)])
        self._build = _InertBuilder(inert=True).build(
            document, [each.id for each in outputs], vocabularies=False
        )
        products = (each for each in self._build.results.values() if isinstance(each, Product))
        self._counted = {id(p.ports[OUT]): p.reads for p in products if isinstance(p.reads, BuildVocab)}
        self._names: dict[str, str] = {}
        self._listed: dict[Vocab, str] = {}
        self._used: list[str] = []
        self._written = 0
        self._depth = 1 if len(outputs) == 1 else 2
        self.options = Options()
        for item in items:
            if not issubclass(item.op_type, Pass | VocabularySource):
                with self.blaming(item.node.id, item.node.type):
                    known.require_known_op(item.node.type, item.arguments)
        self._unknown = {origin for origin, _, _ in self._lacks}

    def write(self) -> str:
        functions = {output_name(each): self._write_output(each) for each in self._outputs}
        if self._lacks:
            raise refusal(self.title, self._lacks)
        self._library.supply(self.script, "\n".join(["def build():", *self.script.body]))
        if len(functions) > 1:
            self.script.return_one_of(functions)
            self.script.body[-1] += "()"
        return self.script.text(f"An input pipeline for {self.title}, exported from Feedline.", self.returns)

    def _write_output(self, output: DocNode) -> str:
        self.options, self._used = options_of(output), []
        with self.blaming(output.id, output.type):
            require(self.options.on_error == "raise", 'it cannot skip bad rows, as on_error="skip" asks')
        name = self.script.name(output_name(output)) if self._depth > 1 else ""
        self.script.body += ["", f"{INDENT}def {name}():"] if name else []
        start = len(self.script.body)
        if problem := self._build.problem_at(output.id):
            self._write_the_rest(output, problem.node_id)
            return name
        plan = self._build.plan_at(output.id)
        self.finish(plan)
        if any(each.is_random for each in walk(plan)):
            seeding = call(self.seeding, str(self.options.seed % 2**32))
            self.script.body[start:start] = lines(seeding, self._depth)
        self.script.body += [""] * (bool(name) and output is self._outputs[-1])
        return name

    def _write_the_rest(self, output: DocNode, at_fault: str) -> None:
        """No plan reaches this Output. Missing data is an error of its own; a trained tokenizer is a lack."""
        problem = self._build.problem_at(output.id)
        assert problem is not None
        if at_fault in self._unknown or (self._unknown and problem.kind != "deferred"):
            return
        if problem.kind != "deferred":
            raise problem.error
        self._lacks[at_fault, self._document.nodes[at_fault].type, "it has no such op"] = None
        for wire in self._document.wires_into(at_fault):
            self.flow_of(self._build.plan_at(wire.source, wire.source_port))

    @contextmanager
    def blaming(self, origin: str, kind: str) -> Iterator[None]:
        try:
            yield
        except Inexpressible as lack:
            self._lacks[origin, kind, str(lack)] = None

    # Statements

    def variable(self, wanted: str) -> str:
        """A name that this Output's statements do not use yet."""
        key = f"{wanted} {self._used.count(wanted)}"
        self._used.append(wanted)
        if key not in self._names:
            self._names[key] = self.script.name(wanted)
        return self._names[key]

    def emit(self, lead: str, code: Code) -> None:
        self.script.body += lines(prefixed(lead, code), self._depth)

    def assign(self, name: str, code: Code) -> str:
        self.emit(f"{name} = ", code)
        return name

    def comment(self, text: str) -> None:
        self.script.body += [f"{INDENT * self._depth}# {line}" for line in textwrap.wrap(text, 76)]

    def python(self, op: Python) -> Code:
        require(not op.output_names, "it takes a tuple from a function, not a dict")
        return self.function(op.function)

    def function(self, function: Any) -> Code:
        """The user's code, which gets copies and, if it asks for one, a generator."""
        assert isinstance(function, StoredFunction)
        arguments = function.definition.args.args if function.definition else []
        require(
            not any(each.annotation and is_text(ast.unparse(each.annotation)) for each in arguments),
            "it gives a function its text as an array, not as str",
        )
        caller = "called_with_rng" if takes_rng(function) else "called_on_copies"
        return call("partial", caller, self.script.function(function.source))

    def vocabulary(self, vocab: Vocab) -> str:
        """The variable that holds it as a dict from token to id, or as `count_tokens` gives it."""
        if (plan := self._counted.get(id(vocab))) is not None:
            return self.assign(self.variable("vocab"), self.count_tokens(self.flow_of(plan.input), plan))
        if vocab not in self._listed:
            self._listed[vocab] = name = self.script.name("VOCAB", keep_case=True)
            self.script.define(lines(prefixed(f"{name} = ", literal(vocab.vocab())), 0))
        return self.listed_tokens(self._listed[vocab])

    # The walk

    def flow_of(self, plan: Node) -> Flow:
        chain = [plan]
        while not isinstance(chain[-1], Source | Combining):
            chain.append(chain[-1].input)
        self._written += len(chain)
        if self._written > _MAX_NODES:
            reason = f"its branches would take over {_MAX_NODES:,} statements. Export it to python."
            raise DocumentError(reason, node=plan.kind, origin=plan.origin)
        flow = Flow(self.variable("data"))
        for node in reversed(chain):
            with self.blaming(node.origin, node.kind):
                self._add(flow, node)
        return flow

    def _add(self, flow: Flow, node: Node) -> None:
        if node.origin in self._unknown and not isinstance(node, Map):
            for child in node.inputs if isinstance(node, Combining) else ():
                self.flow_of(child)
            flow.records = flow.records or "unknown" * isinstance(node, Source)
            return
        if isinstance(node, Source | WithRoles):
            known.require_known_columns(node.schema)
        if isinstance(node, Source):
            if "paths" in node.arguments():
                known.require_known_files(node)
            self._read(flow, node)
        elif isinstance(node, Combining):
            inputs = [self.flow_of(each) for each in node.inputs]
            drawing = [each.origin for child in node.inputs for each in walk(child) if each.is_random]
            require(len(set(drawing)) == len(drawing), "it cannot give two branches the same random draws")
            self.combine(flow, node, inputs)
        elif isinstance(node, Map):
            for step, before, _ in node.bound_steps:
                with self.blaming(step.origin, step.name):
                    if step.origin not in self._unknown:
                        self._add_step(flow, step, before)
        elif isinstance(node, Cache):
            is_random = any(each.is_random for each in walk(node))
            require(not is_random, "it has no cache that would keep the first epoch's random draws")
            self.comment("Feedline caches here. The rows are the same, but are made anew each epoch.")
        elif isinstance(node, Split):
            self._split(flow, node)
        elif node.kind in SELECTIONS and flow.records:
            for function, *arguments in by_rule(SELECTIONS[node.kind], node, Choice(self, flow, node)):
                holder = "Stream" if node.size == ENDLESS else "Order"
                self._reorder(flow, call(holder, function, flow.indices, *arguments))
        elif not isinstance(node, WithRoles):
            self.operate(flow, node)

    def _add_step(self, flow: Flow, step: Step, before: Schema) -> None:
        """A transform that stands for several is written as those."""
        parts = parts_in(step.transform)
        if not parts:
            self.transform(flow, step, before)
        for part in parts:
            inner = Step(part, step.columns, step.outputs if part is parts[-1] else (), step.origin)
            with self.blaming(step.origin, step.name):
                self._add_step(flow, inner, before)
            before = inner.infer(before)

    def _read(self, flow: Flow, source: Source) -> None:
        if source.kind != "arrays" and source.kind not in sources.INDEXED:
            self.stream(flow, source)
            return
        flow.records = self.variable("records")
        if source.kind == "arrays":
            saved = self._document.nodes[source.origin].params["data"]
            self.assign(flow.records, sources.arrays(self.script, source.arguments()["data"], saved))
        else:
            self.assign(flow.records, by_rule(sources.INDEXED[source.kind], source, self.script, source))

    def _reorder(self, flow: Flow, code: Code) -> None:
        flow.order = self.assign(flow.order or self.variable("order"), code)

    def _split(self, flow: Flow, node: Split) -> None:
        is_fixed = flow.records and has_fixed_members(node.input, once=False)
        require(is_fixed, "it keeps a split's members only over one source read by index, with no filter")
        named = {"part": str(node.part), "key": hex(node.membership_key)}
        if node.stratify:
            named["labels"] = Choice(self, flow, node).labels(node.stratify)
        members = call("split_members", flow.indices, literal(list(node.fractions)), **named)
        self._reorder(flow, call("Order", "among", flow.order, members) if flow.order else members)

    # What differs between the targets

    @abstractmethod
    def stream(self, flow: Flow, source: Source) -> None:
        """Start from a source that no helper reads by index."""

    @abstractmethod
    def combine(self, flow: Flow, node: Node, inputs: Sequence[Flow]) -> None: ...

    @abstractmethod
    def transform(self, flow: Flow, step: Step, before: Schema) -> None: ...

    @abstractmethod
    def operate(self, flow: Flow, node: Node) -> None:
        """Add any other node."""

    @abstractmethod
    def count_tokens(self, flow: Flow, node: BuildVocab) -> Code: ...

    @abstractmethod
    def listed_tokens(self, constant: str) -> str: ...

    @abstractmethod
    def finish(self, plan: Node) -> None:
        """Write the plan, and return its result."""


@dataclass(frozen=True)
class Choice:
    """What a rule for choosing rows may ask of the script."""

    writer: Writer
    flow: Flow
    node: Node

    def rng(self, renewed: bool = True) -> str:
        """It depends on nothing but the seed and the node, so that shards deal from the same order."""
        stream = getattr(self.node, "stream", None)
        position = sum(each.is_random for each in walk(self.node.input))
        seed = f"[{self.writer.options.seed}, {position if stream is None else stream}]"
        return f"np.random.default_rng({seed})" if renewed else seed

    def labels(self, column: str) -> str:
        require(self.flow.records, "it needs a source read by index, with no filter or batch in between")
        return f"{self.flow.records}.columns[{literal(source_column(self.node.input, column))}]"
