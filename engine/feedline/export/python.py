"""The `python` target: a Feedline script that gives the preview's batches bit for bit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, get_origin

import numpy as np

from feedline.document.building.builder import options_of, vocabulary_options
from feedline.document.files.loading import code_of
from feedline.document.model.catalog import part_port, ports_of
from feedline.document.model.graph import IN, OUT, OUTPUT, PASSES, DocNode, Document, output_name
from feedline.document.model.values import ARRAYS
from feedline.document.model.vocabularies import SentencePieceFile, VocabFile, VocabularySource
from feedline.errors import DocumentError
from feedline.export.graph import Feed, Item, items_for, upstream
from feedline.export.script import Script
from feedline.export.syntax import (
    Brackets,
    Code,
    call,
    chain_lines,
    lines,
    listed,
    literal,
    mapping,
    prefixed,
)
from feedline.ops import Op, Transform
from feedline.ops.function import Python
from feedline.ops.params import Param, alternatives
from feedline.ops.stored_function import StoredFunction
from feedline.passes import Pass
from feedline.passes.order import default_passes, switched
from feedline.plan import Mix, Source, Split
from feedline.plan.combining import Combining
from feedline.plan.samplers import Sampler
from feedline.plan.vocabulary import VocabularyBuilder
from feedline.transforms.text.vocab import SentencePieceVocab, Vocab, Vocabulary, vocabulary_to_json

_LIBRARIES = (
    "import feedline as fl",
    "import numpy as np",
    "from feedline import audio, text, transforms, vision as v",
)
_PUBLIC_MODULES = {
    "fl": "feedline",
    "transforms": "feedline.transforms",
    "v": "feedline.vision",
    "text": "feedline.text",
    "audio": "feedline.audio",
}
_CALLS_PER_STATEMENT = 40
"""Python's compiler recurses over a chain."""


def generate(document: Document, outputs: Sequence[DocNode], script_path: Path) -> str:
    return _Writer(document, items_for(document, outputs), script_path).write()


class _Chain:
    """`start.method(...).method(...)`, where neighbouring transforms gather into one map."""

    def __init__(self, start: Code, name: str) -> None:
        self.start = start
        self.name = name
        self.methods: list[Brackets] = []
        self.mapped: list[tuple[Item, Code]] = []

    def add(self, method: Brackets) -> None:
        self.methods.append(method)
        self.mapped = []


class _Writer:
    def __init__(self, document: Document, items: Sequence[Item], path: Path) -> None:
        self._document = document
        self._items = [item for item in items if not issubclass(item.op_type, Pass)]
        self._script = Script(path, _LIBRARIES, [source for item in items for source in code_of(item.node)])
        self._uses = Counter(feed for item in items for feeds in item.feeds.values() for feed in feeds)
        self._readers = {feed: item for item in reversed(items) for feed in item.inputs}
        self._chains: dict[Feed, _Chain] = {}
        self._variables: dict[Feed, str] = {}

    def write(self) -> str:
        ends = [item for item in self._items if item.node.type == OUTPUT]
        results: dict[str, Code] = {}
        for item in self._items:
            if item.node.type != OUTPUT:
                self._write(item)
                continue
            chain = self._with_settings(item)
            if len(ends) == 1:
                self._script.body += chain_lines(None, chain.start, chain.methods)
            else:
                results[output_name(item.node)] = self._assign(chain, output_name(item.node))
        if results:
            self._script.return_one_of(results)
        returns = "The dataset that `output` names." if results else "The dataset."
        return self._script.text(
            "An input pipeline, exported from Feedline.", f"{returns} Each loop over it is an epoch."
        )

    # Statements

    def _write(self, item: Item) -> None:
        kind, op_type = item.node.type, item.op_type
        if issubclass(op_type, VocabularySource):
            self._variables[Feed(item, OUT)] = self._vocabulary(item)
            return
        if issubclass(op_type, Source):
            chain = _Chain(self._call(f"{self._script.use('fl')}.{kind}", item), "rows")
        elif issubclass(op_type, Combining):
            chain = _Chain(self._combination(item), "combined")
        else:
            ports = {name: self._variable(feeds[0]) for name, feeds in item.feeds.items() if name != IN}
            chain = self._continued(item.inputs[0])
            if issubclass(op_type, Transform):
                self._map(chain, item, ports)
            else:
                self._method(chain, item)
        chain.name = item.node.title or chain.name
        if issubclass(op_type, Split):
            self._unpack(chain, item)
        elif issubclass(op_type, VocabularyBuilder):
            self._variables[Feed(item, OUT)] = self._assign(chain, item.node.title or "vocab")
        elif len(chain.methods) >= _CALLS_PER_STATEMENT:
            self._variables[Feed(item, OUT)] = self._assign(chain, chain.name)
        else:
            self._chains[Feed(item, OUT)] = chain

    def _continued(self, feed: Feed) -> _Chain:
        """A chain goes on until its rows are used twice."""
        if feed in self._chains and self._uses[feed] == 1:
            return self._chains.pop(feed)
        variable = self._variable(feed)
        return _Chain(variable, variable)

    def _variable(self, feed: Feed) -> str:
        if feed not in self._variables:
            chain = self._chains.pop(feed)
            self._variables[feed] = self._assign(chain, chain.name)
        return self._variables[feed]

    def _assign(self, chain: _Chain, wanted: str) -> str:
        if isinstance(chain.start, str) and not chain.methods:
            return chain.start
        name = self._script.name(wanted)
        self._script.body += chain_lines(name, chain.start, chain.methods)
        return name

    def _unpack(self, chain: _Chain, item: Item) -> None:
        names = []
        for part in range(len(ports_of(self._document, item.node.id).outputs)):
            feed = Feed(item, part_port(part))
            names.append(self._script.name(self._part_name(feed, part)) if self._uses[feed] else "_")
            self._variables[feed] = names[-1]
        split = chain.methods.pop()
        before = prefixed(f"{self._assign(chain, chain.name)}.", split)
        self._script.body += lines(prefixed(f"{', '.join(names)} = ", before))

    def _part_name(self, feed: Feed, part: int) -> str:
        """After the Output that it leads to, if there is a choice."""
        ends = self._document.outputs_of(self._readers[feed].node.id)
        return (
            f"{output_name(ends[0])}_rows" if len(ends) == 1 < len(self._document.outputs) else f"part{part}"
        )

    def _combination(self, item: Item) -> Code:
        if not item.op_type.__module__.startswith("feedline."):
            raise _inexpressible(item)
        inputs = [self._variable(feed) for feed in item.inputs]
        function = f"{self._script.use('fl')}.{item.node.type}"
        if issubclass(item.op_type, Mix):
            return call(function, listed(inputs), **self._values(item))
        return call(function, *inputs)

    def _method(self, chain: _Chain, item: Item) -> None:
        if issubclass(item.op_type, Sampler):
            chain.add(call("sample", self._call(self._class(item.op_type), item)))
            return
        if not item.op_type.__module__.startswith("feedline."):
            chain.add(call("apply", self._call(self._class(item.op_type), item)))
            return
        if issubclass(item.op_type, VocabularyBuilder):
            is_random = any(each.is_random for each in upstream(item))
            if options := vocabulary_options(self._document, item.node.id, is_random):
                chain.add(call("with_options", **{name: literal(value) for name, value in options.items()}))
        chain.add(self._call(item.node.type, item))

    def _map(self, chain: _Chain, item: Item, ports: Mapping[str, str]) -> None:
        settings: dict[str, Code] = {}
        if item.op_type is Python and (file := item.arguments.get("file")):
            named = {**item.arguments, "function": item.arguments["function"].source.strip()}
            values = {name: self._value(value) for name, value in named.items() if name != "file"}
            transform: Code = _arranged(
                self._class(Python), Python, {**values, "file": self._script.path(file)}
            )
        elif item.op_type is Python:
            settings = self._values(item)
            transform = settings.pop("function")
        else:
            transform = self._call(self._class(item.op_type), item, ports)
        group = [*chain.mapped, (item, transform)]
        # A dict's keys are spelled out, since a running script may not be able to read its own source.
        outputs = item.output_columns or (item.op.output_names if isinstance(item.op, Python) else ())
        # With output names, `map` would put a function and all that follows it into one Compose.
        regrouped = outputs and any(code_of(each.node) for each, _ in chain.mapped)
        if chain.mapped and chain.mapped[0][0].columns == item.columns and not settings and not regrouped:
            chain.methods.pop()
        else:
            group = group[-1:]
        arguments = [transform if len(group) == 1 else listed(code for _, code in group)]
        arguments += [_names(item.columns)] if item.columns else []
        named = {"output_columns": _names(outputs)} if outputs else {}
        chain.add(call("map", *arguments, **named, **settings))
        chain.mapped = [] if named or settings else group

    def _with_settings(self, item: Item) -> _Chain:
        chain = self._continued(item.inputs[0])
        if options := options_of(item.node).arguments():
            chain.add(call("with_options", **{name: literal(value) for name, value in options.items()}))
        if not item.arguments.get("optimize", True):
            chain.add(call("with_passes", optimize="False"))
        elif self._document.wires_into(item.node.id, PASSES):
            last = [feed.item for feed in item.feeds.get(PASSES, [])]
            wired = [each.op for end in last for each in (end, *upstream(end)) if isinstance(each.op, Pass)]
            if method := self._passes(wired[::-1]):
                chain.add(method)
        return chain

    def _passes(self, passes: Sequence[Pass]) -> Brackets | None:
        def written(chosen: Sequence[Pass]) -> Code:
            return listed(self._value(each) if each.arguments() else literal(each.kind) for each in chosen)

        defaults, kinds = default_passes(), {each.kind for each in passes}
        enable = [each for each in passes if each not in defaults]
        disable = [each for each in defaults if each.kind not in kinds]
        if len(enable + disable) >= len(passes) or switched(
            defaults, enable, [p.kind for p in disable]
        ) != tuple(passes):
            return call("with_passes", written(passes))
        changes = {
            name: written(chosen) for name, chosen in (("enable", enable), ("disable", disable)) if chosen
        }
        return call("with_passes", **changes) if changes else None

    def _vocabulary(self, item: Item) -> str:
        text = self._script.use("text")
        if item.op_type in (VocabFile, SentencePieceFile):
            loader = f"{text}.{'Vocab' if item.op_type is VocabFile else 'SentencePieceVocab'}.from_file"
            return self._assign(_Chain(self._call(loader, item), ""), item.node.title or "vocab")
        name = self._script.name(f"{item.node.title or 'vocab'}".upper(), keep_case=True)
        self._script.define(lines(prefixed(f"{name} = ", self._call(f"{text}.Vocab", item)), 0))
        return name

    # Expressions

    def _class(self, cls: type) -> str:
        for alias, module in _PUBLIC_MODULES.items():
            if vars(import_module(module)).get(cls.__name__) is cls:
                return f"{self._script.use(alias)}.{cls.__name__}"
        return self._script.imported(cls.__module__, cls.__name__)

    def _values(self, item: Item) -> dict[str, Code]:
        declared = {each.name: each for each in item.op_type.params()}
        return {
            name: self._value(value, declared[name], item.node.params.get(name))
            for name, value in item.arguments.items()
        }

    def _call(self, function: str, item: Item, ports: Mapping[str, str] | None = None) -> Brackets:
        return _arranged(function, item.op_type, {**self._values(item), **(ports or {})})

    def _value(self, value: Any, param: Param | None = None, saved: Any = None) -> Code:
        """`saved` is the same value in the document, which alone says where arrays came from."""
        if isinstance(saved, dict) and ARRAYS in saved:
            return (
                f"list({self._script.use('np')}.load({self._script.path(saved[ARRAYS], 'arrays')}).values())"
            )
        if isinstance(value, Path):
            return self._script.path(value)
        if isinstance(value, Enum):
            public = type(value).__name__ in {
                name for m in _PUBLIC_MODULES.values() for name in vars(import_module(m))
            }
            return f"{self._class(type(value))}.{value.name}" if public else literal(value.value)
        if isinstance(value, StoredFunction):
            return self._script.function(value.source)
        if isinstance(value, Op):
            declared = {each.name: each for each in value.params()}
            values = {name: self._value(each, declared[name]) for name, each in value.arguments().items()}
            return _arranged(self._class(type(value)), type(value), values)
        if isinstance(value, Vocabulary):
            return self._inline_vocabulary(value)
        if isinstance(value, Mapping):
            return mapping((literal(key), self._entry(key, value[key], param, saved)) for key in value)
        if isinstance(value, tuple) and value and all(isinstance(each, Path) for each in value):
            return self._script.path(value)
        if isinstance(value, tuple | list):
            fixed = param is not None and any(get_origin(a) is tuple for a in alternatives(param.annotation))
            return listed(map(self._value, value), "()" if fixed else "[]")
        if isinstance(value, slice):
            return call("slice", *map(literal, (value.start, value.stop, value.step)))
        return literal(str(value) if isinstance(value, np.dtype) else value)

    def _entry(self, key: Any, value: Any, param: Param | None, saved: Any) -> Code:
        if param is not None and param.editor == "file" and isinstance(value, str):
            return self._script.path(value, str(key))
        return self._value(value, saved=saved.get(key) if isinstance(saved, dict) else None)

    def _inline_vocabulary(self, vocabulary: Vocabulary) -> Code:
        if isinstance(vocabulary, SentencePieceVocab):
            return call(self._class(SentencePieceVocab), literal(vocabulary.model))
        return call(self._class(Vocab), *map(literal, vocabulary_to_json(vocabulary).values()))


def _arranged(function: str, op_type: type[Op], values: dict[str, Code]) -> Brackets:
    """Values need no names if they are required, or come first and are no flag."""
    positional: list[Code] = []
    for position, each in enumerate(op_type.params()):
        obvious = each.required or (
            position == 0 and each.annotation is not bool and not issubclass(op_type, Sampler)
        )
        if each.kw_only or each.name not in values or not obvious:
            break
        positional.append(values.pop(each.name))
    return call(function, *positional, **values)


def _names(columns: Sequence[str]) -> Code:
    return literal(columns[0] if len(columns) == 1 else list(columns))


def _inexpressible(item: Item) -> DocumentError:
    reason = "a Dataset has no method for this plugin's op. Open the document with feedline.load instead."
    return DocumentError(reason, node=item.node.type, origin=item.node.id)
