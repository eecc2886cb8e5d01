"""From a document to plans. The editor keeps one Builder, which rebuilds only what an edit has touched."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from feedline.data import Row
from feedline.document.building.built import Build, Problem, Product, digest
from feedline.document.building.columns import automatic_columns
from feedline.document.building.wiring import Blocked, checked_wires
from feedline.document.model.catalog import (
    COLUMN_PARAMS,
    NodeType,
    Output,
    PortType,
    node_type,
    part_port,
    ports_of,
)
from feedline.document.model.graph import IN, OUT, OUTPUT, PASSES, DocNode, Document, Wire
from feedline.document.model.hosts import hosts_of
from feedline.document.model.values import make_op
from feedline.document.model.vocabularies import VocabularySource
from feedline.errors import DataError, DocumentError, FeedlineError, PlanError
from feedline.ops import Op, Transform
from feedline.ops.stopping import STOP_WANTED
from feedline.ops.stored_function import StoredFunction
from feedline.passes import Pass
from feedline.passes.pipeline import Pipeline
from feedline.plan import DeviceQueue, Map, Node, Source, Split, Step, walk
from feedline.plan.options import Options
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.runtime.context import Stopped
from feedline.runtime.tree import ExecutionTree

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool

T = TypeVar("T")
_KEPT_BEYOND_USE = 8
"""How many opened sources and vocabularies are kept for undo, besides those in the document."""
_SAY_SO = (
    "If you trust this file, say so: in the editor's prompt, with --trust, or with load(path, trust=True)."
)
_UNTRUSTED = f"it holds Python code, which has not been run. {_SAY_SO}"


class _InertFunction(StoredFunction):
    def require_trust(self) -> None:
        raise DocumentError(_UNTRUSTED)


@dataclass(frozen=True)
class _Remembered:
    params: Mapping[str, Any]
    params_key: str
    key: str
    feeds: list[Product]
    product: Product


class Builder:
    """One thread builds at a time; any may cancel.

    Untrusted code is a problem at its node, unless `inert`: then it is built into functions that can be read,
    as an export does, and refuse to be called. `overrides` are options that win over an Output's.
    """

    def __init__(
        self,
        trusted: bool = False,
        *,
        overrides: Mapping[str, Any] | None = None,
        processes: ProcessPool | None = None,
        inert: bool = False,
    ) -> None:
        self._trusted = trusted
        self._inert = inert and not trusted
        self._overrides = dict(overrides or {})
        self._processes = processes
        self._generation = 0
        self._remembered: dict[str, _Remembered] = {}
        self._costly: dict[str, Any] = {}  # by content, the latest used last
        self._tree: ExecutionTree | None = None
        self._cancelled = False

    @property
    def trusted(self) -> bool:
        return self._trusted

    def refresh(self) -> None:
        """Forget the opened sources and built vocabularies, since the data may have changed."""
        self._generation += 1
        self._remembered, self._costly = {}, {}

    def cancel(self) -> None:
        """Make the build in progress raise `Stopped`, even in the middle of a vocabulary."""
        self._cancelled = True
        if (tree := self._tree) is not None:
            tree.close()

    def build(
        self, document: Document, only: Iterable[str] | None = None, vocabularies: bool = True
    ) -> Build:
        """Build every node, or `only` these and what they need.

        Without `vocabularies`, one that would take a scan of its dataset is left with a `deferred` problem.
        """
        self._cancelled = False
        wanted = document.nodes if only is None else _needed(document, only)
        results: dict[str, Product | Problem] = {}
        token = STOP_WANTED.set(lambda: self._cancelled)
        try:
            for node in (document.nodes[node_id] for node_id in document.order if node_id in wanted):
                if self._cancelled:
                    raise Stopped
                results[node.id] = self.result(document, node, results, vocabularies)
        finally:
            STOP_WANTED.reset(token)
        self._remembered = {key: kept for key, kept in self._remembered.items() if key in document.nodes}
        in_use = {kept.key for kept in self._remembered.values()}
        for key in [key for key in self._costly if key not in in_use][:-_KEPT_BEYOND_USE]:
            self._costly.pop(key, None)
        settings = {each.id: self._settings(document, each, results) for each in document.outputs}
        return Build(document, results, {"": (Options(**self._overrides), None), **settings})

    def result(
        self, document: Document, node: DocNode, results: Mapping[str, Product | Problem], vocabularies: bool
    ) -> Product | Problem:
        """Build one node, given the results of those that feed it."""
        kind = node_type(node.type)
        try:
            wires = checked_wires(document, node, kind, results)
            feeds = [results[wire.source] for wire in wires]
            if held_up := next((each for each in feeds if isinstance(each, Problem)), None):
                if not node.bypassed and not any(port.type is PortType.VOCABULARY for port in kind.inputs):
                    self._op(node, kind, {})  # its own faults show too
                return held_up
            return self._product(document, node, kind, wires, cast(list[Product], feeds), vocabularies)
        except Stopped:
            raise
        except Blocked as blocked:
            return blocked.problem(node)
        except FeedlineError as error:
            error.at(node.type, node.id)
            at_fault = error.origin if error.origin in document.nodes else node.id
            if error.reason == _UNTRUSTED:
                return Problem(at_fault, "untrusted", error)
            return Problem(at_fault, "data" if isinstance(error, DataError) else "parameter", error)
        except Exception as error:  # a plugin's bug, or a value that no form would let through
            reason = f"it failed with {type(error).__name__}: {error}. Check its parameters."
            failure = PlanError(reason, node=node.type, origin=node.id)
            failure.__cause__ = error
            return Problem(node.id, "parameter", failure)

    def _product(
        self,
        document: Document,
        node: DocNode,
        kind: NodeType,
        wires: Sequence[Wire],
        feeds: list[Product],
        vocabularies: bool,
    ) -> Product:
        values: dict[str, list[Any]] = {}
        for wire, feed in zip(wires, feeds, strict=True):
            values.setdefault(wire.target_port, []).append(feed.ports[wire.source_port])
        links = [
            (wire.target_port, feed.key, wire.source_port) for wire, feed in zip(wires, feeds, strict=True)
        ]
        if node.bypassed and node.type != OUTPUT:
            value = values[wires[0].target_port][0] if wires else ()
            key = (
                feeds[0].key
                if wires and wires[0].source_port == OUT
                else digest([link[1:] for link in links])
            )
            return Product(key, {port.name: value for port in ports_of(document, node.id).outputs})
        options = (
            self._vocabulary_options(document, node, values[IN][0]) if kind.is_a(VocabularyBuilder) else None
        )
        last = self._remembered.get(node.id)
        params_key = (
            last.params_key if last and last.params is node.params else digest(sorted(node.params.items()))
        )
        key = digest(self._generation, node.type, params_key, links, options and options.arguments())
        # Plan nodes name their origins, so they are reused only over the very same inputs.
        if last and last.key == key and _are_same(last.feeds, feeds):
            return last.product
        op = self._op(node, kind, {name: fed[0] for name, fed in values.items() if name not in (IN, PASSES)})
        if isinstance(op, VocabularyBuilder):
            product = self.vocabulary_product(
                op.replace(origin=node.id).over(*values[IN]), key, options, vocabularies
            )
        elif isinstance(op, Output):
            passes = next(iter(values.get(PASSES, ())), None) if op.optimize else ()
            product = Product(key, pipeline=Pipeline(values[IN][0], self._options(node), passes))
        else:
            product = Product(key, self._ports(node, op, key, values.get(IN, [])))
        self._remembered[node.id] = _Remembered(node.params, params_key, key, feeds, product)
        return product

    def _op(self, node: DocNode, kind: NodeType, vocabularies: Mapping[str, Any]) -> Op:
        assert kind.op is not None
        if not self._trusted and (hosts := hosts_of(node)):
            raise Blocked("untrusted", f"it reads from {hosts[0]}, which has not been contacted. {_SAY_SO}")
        own = {each.name for each in COLUMN_PARAMS} if kind.is_a(Transform) else set()
        params = {name: value for name, value in node.params.items() if name not in own}
        return make_op(kind.op, params, self._function, **vocabularies)

    def _function(self, source: str) -> StoredFunction:
        if not self._trusted and not self._inert:
            raise Blocked("untrusted", _UNTRUSTED)
        return StoredFunction(source) if self._trusted else _InertFunction(source)

    def _ports(self, node: DocNode, op: Op, key: str, inputs: list[Any]) -> dict[str, Any]:
        if isinstance(op, Pass):
            return {OUT: (*next(iter(inputs), ()), op)}
        if isinstance(op, VocabularySource):
            return {OUT: self._once(key, op.load)}
        if queue := next((each for each in inputs if isinstance(each, DeviceQueue)), None):
            raise PlanError(
                "it must be the last op. Move it to the end.", node=queue.kind, origin=queue.origin
            )
        if isinstance(op, Transform):
            columns, outputs = chosen_columns(node)
            step = Step(op, columns or automatic_columns(op, inputs[0].schema), outputs, node.id)
            op = Map(steps=[step])
        elif isinstance(op, Source):
            source = op.replace(isolated=bool(self._overrides.get("processes")))
            op = self._once(key, lambda: _checked(source.replace(origin=node.id)))
        assert isinstance(op, Node)
        plan = op.replace(origin=node.id).over(*inputs)
        if isinstance(plan, Split):
            return {part_port(k): _checked(plan.replace(part=k)) for k in range(len(plan.fractions))}
        return {OUT: _checked(plan)}

    def _once(self, key: str, make: Callable[[], T]) -> T:
        made: T = self._costly.pop(key) if key in self._costly else make()
        self._costly[key] = made
        return made

    def vocabulary_product(
        self, plan: VocabularyBuilder, key: str, options: Options | None, build: bool
    ) -> Product:
        """A subclass may give a stand-in, and so spare the scan."""
        _checked(plan)
        if not build and key not in self._costly:
            raise Blocked("deferred", "its vocabulary is not built yet.")
        if self._inert and any(map(_holds_code, walk(plan))):
            raise Blocked("untrusted", "building its vocabulary would run the file's Python code.")
        pipeline = Pipeline(plan, options or Options())
        return Product(key, {OUT: self._once(key, lambda: plan.build(self._rows(pipeline)))}, reads=plan)

    def _rows(self, pipeline: Pipeline) -> Iterator[Row]:
        try:
            with ExecutionTree(pipeline, processes=self._processes) as self._tree:
                for chunk in () if self._cancelled else self._tree.chunks():
                    yield from map(chunk.row, range(len(chunk)))
        finally:
            self._tree = None
        if self._cancelled:
            raise Stopped

    def _vocabulary_options(self, document: Document, node: DocNode, plan: Node) -> Options:
        """Only those that can change it, so that it outlives edits of the others."""
        chosen = vocabulary_options(document, node.id, any(each.is_random for each in walk(plan)))
        return Options(**{**chosen, **self._overrides})

    def _options(self, output: DocNode) -> Options:
        return options_of(output).replace(**self._overrides)

    def _settings(
        self, document: Document, output: DocNode, results: Mapping[str, Product | Problem]
    ) -> tuple[Options, tuple[Pass, ...] | None]:
        """As far as they are sound, so that nodes upstream of a fault still preview."""
        chains = [results.get(wire.source) for wire in document.wires_into(output.id, PASSES)]
        passes = next((each.ports.get(OUT) for each in chains if isinstance(each, Product)), None)
        passes = passes if isinstance(passes, tuple) else None
        return self._options(output), () if output.params.get("optimize") is False else passes


def chosen_columns(node: DocNode) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A transform's `columns` and `output_columns`."""
    given = (node.params.get(each.name) or () for each in COLUMN_PARAMS)
    columns, outputs = (
        each.checked([value] if isinstance(value, str) else value)
        for each, value in zip(COLUMN_PARAMS, given, strict=True)
    )
    return columns, outputs


def options_of(output: DocNode) -> Options:
    """An Output's options. One that is wrong has its default here, and is the Output's problem."""
    options = Options()
    for each in Options.params():
        if each.name in output.params:
            try:
                options = options.replace(**{each.name: output.params[each.name]})
            except (PlanError, OverflowError):
                continue
    return options


def vocabulary_options(document: Document, node_id: str, is_random: bool) -> dict[str, Any]:
    """What a vocabulary's scan takes from the first Output downstream."""
    outputs = document.outputs_of(node_id)
    given = options_of(outputs[0]).arguments() if outputs else {}
    names = ["seed"] * is_random + ["on_error", "max_skipped", "processes", "timeout"]
    return {name: given[name] for name in names if name in given}


def _needed(document: Document, only: Iterable[str]) -> set[str]:
    """These nodes, what feeds them, and the passes that they preview with."""
    roots = set(only)
    outputs = {output.id for root in roots for output in document.outputs_of(root)}
    roots |= {wire.source for output in outputs for wire in document.wires_into(output, PASSES)}
    return roots.union(*map(document.upstream, roots))


def _are_same(before: Sequence[Product], now: Sequence[Product]) -> bool:
    """A bypassed node makes a new product at each build, around the same values."""
    old, new = ([value for each in feeds for value in each.ports.values()] for feeds in (before, now))
    return len(old) == len(new) and all(a is b for a, b in zip(old, new, strict=True))


def _checked(plan: Node) -> Node:
    _ = plan.schema, plan.size
    return plan


def _holds_code(thing: Any) -> bool:
    if isinstance(thing, Step):
        return _holds_code(thing.transform)
    parts = thing.arguments().values() if isinstance(thing, Op) else thing if isinstance(thing, tuple) else ()
    return isinstance(thing, StoredFunction) or any(map(_holds_code, parts))
